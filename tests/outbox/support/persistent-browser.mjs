// Starts an engine with no driver, on a profile that outlives it. Under WebDriver, WebKit stores
// nothing on disk.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import {
  getChromiumArguments,
  prepareFirefoxProfile,
  startVirtualDisplay,
} from '../../support/browser-launch.mjs'

const GET_ARGUMENTS = {
  chromium: getChromiumArguments,
  firefox: (directory, proxyPort) =>
    prepareFirefoxProfile(directory, proxyPort, {
      'browser.sessionstore.resume_from_crash': false,
      'toolkit.startup.max_resumed_crashes': -1,
    }),
  webkit: () => [],
}

/**
 * `engine` is from `findEngines()`. Resolves with `openUrl(url)`, which starts the browser, and
 * `killBrowser()`, which sends SIGKILL to all its processes. Everything ends with the test `t`.
 */
export async function createPersistentBrowser(t, engine, proxyPort) {
  const directory = mkdtempSync(join(tmpdir(), 'steadfetch-outbox-'))
  const env = { ...process.env }
  for (const name of ['HOME', 'TMPDIR', 'XDG_CACHE_HOME', 'XDG_CONFIG_HOME', 'XDG_DATA_HOME']) {
    env[name] = directory
  }
  let browser
  let display

  async function killBrowser() {
    if (!browser || browser.exitCode !== null || browser.signalCode) return
    process.kill(-browser.pid, 'SIGKILL')
    await once(browser, 'exit')
  }

  t.after(async () => {
    await killBrowser()
    display?.child.kill()
    rmSync(directory, { recursive: true, force: true, maxRetries: 10 })
  })
  if (engine.display) {
    display = startVirtualDisplay(engine.display)
    Object.assign(env, await display.variables)
  }

  return {
    killBrowser,
    openUrl(url) {
      const args = [...GET_ARGUMENTS[engine.name](directory, proxyPort), url]
      // A process group of its own lets one signal end all of the browser's processes.
      browser = spawn(engine.browser, args, { env, stdio: 'ignore', detached: true })
    },
  }
}
