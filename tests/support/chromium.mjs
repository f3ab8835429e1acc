// Launches Chromium under Playwright, and collects the errors of its pages.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chromium } from 'playwright-core'
import { findChromium } from '../../scripts/browsers.mjs'

const LOOPBACK_ONLY_FLAG = '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'

/**
 * Launches a Chromium with a persistent profile, so that storage survives a restart. Resolves with
 * `{ context, killAndRestart(), close() }`. Only loopback hosts resolve.
 */
export async function launchChromiumProfile() {
  const profileDirectory = mkdtempSync(join(tmpdir(), 'steadfetch-profile-'))
  const launchContext = () =>
    chromium.launchPersistentContext(profileDirectory, {
      executablePath: findChromium(),
      viewport: { width: 640, height: 240 },
      args: ['--disable-gpu', LOOPBACK_ONLY_FLAG],
    })

  const profile = {
    context: await launchContext(),

    /** Sends SIGKILL to every browser process, so that none can flush storage, then relaunches. */
    async killAndRestart() {
      const session = await profile.context.browser().newBrowserCDPSession()
      const { processInfo } = await session.send('SystemInfo.getProcessInfo')
      const closed = profile.context.waitForEvent('close', { timeout: 0 })
      // Playwright starts the browser as the leader of a process group of its own.
      process.kill(-processInfo.find(({ type }) => type === 'browser').id, 'SIGKILL')
      await closed
      await profile.context.close()
      profile.context = await launchContext()
    },

    async close() {
      await profile.context.close()
      rmSync(profileDirectory, { recursive: true, force: true, maxRetries: 5 })
    },
  }
  return profile
}

/** Launches a Chromium with a temporary profile. Only loopback hosts resolve. */
export const launchChromium = () =>
  chromium.launch({ executablePath: findChromium(), args: [LOOPBACK_ONLY_FLAG] })

/** Appends the uncaught errors, console errors and warnings of `page` to `messages`. */
export function collectConsoleErrors(page, messages) {
  page.on('pageerror', (error) => messages.push(error.stack))
  page.on('console', (message) => {
    // Chromium logs each response of 400 or more, the scripted ones included.
    if (message.text().startsWith('Failed to load resource')) return
    if (['error', 'warning'].includes(message.type())) messages.push(message.text())
  })
}
