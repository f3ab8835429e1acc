// Starts Chromium, Firefox or WebKitGTK under WebDriver, for tests and benchmarks.

import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { Capabilities, WebDriver } from 'selenium-webdriver'
import http from 'selenium-webdriver/http/index.js'
import { describeMissing, findEngines } from '../../scripts/browsers.mjs'
import { startVirtualDisplay } from './browser-launch.mjs'
import { findFreePort, killProcessGroup } from './processes.mjs'

/** A host name that each engine maps to loopback, and that is therefore not a secure context. */
export const INSECURE_HOST = 'plain.test'

const CHROMIUM_FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--disable-dev-shm-usage',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // Every test has an origin of its own, and a process for each would be slow.
  '--disable-site-isolation-trials',
  '--disable-features=OriginKeyedProcessesByDefault',
  '--js-flags=--expose-gc',
  `--host-resolver-rules=MAP ${INSECURE_HOST} 127.0.0.1`,
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
]

const CAPABILITIES = {
  chromium: (binary, args) => ({
    browserName: 'chrome',
    'goog:chromeOptions': { binary, args: [...CHROMIUM_FLAGS, ...args] },
  }),
  firefox: (binary, args) => ({
    browserName: 'firefox',
    'moz:firefoxOptions': {
      binary,
      args: ['-headless', ...args],
      prefs: {
        'network.dns.localDomains': INSECURE_HOST,
        // Firefox treats a speculative connection as reused, and resends on it automatically.
        'network.http.speculative-parallel-limit': 0,
        'network.http.connection-retry-timeout': 0,
      },
    },
  }),
  webkit: (binary, args) => ({
    browserName: 'MiniBrowser',
    'webkitgtk:browserOptions': { binary, args: ['--automation', ...args] },
  }),
}

const cleanupCallbacks = new Set()
process.on('exit', () => {
  for (const releaseResources of cleanupCallbacks) releaseResources()
})
// The children have their own process groups, which do not receive SIGINT from the terminal.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

async function waitUntilListening(url, child) {
  for (let pollCount = 0; pollCount < 1200 && child.exitCode === null; pollCount++) {
    if (await fetch(`${url}/status`).then(Boolean, () => false)) return
    await waitForDelay(50)
  }
  throw new Error(`${child.spawnfile} did not start listening`)
}

/**
 * @param {'chromium' | 'firefox' | 'webkit'} name
 * @param {{ args?: string[], env?: Record<string, string> }} [options] Added to the browser's.
 * @returns {Promise<{ driver: WebDriver, version: string, quitBrowser(): Promise<void> }>}
 */
export async function launchEngine(name, { args = [], env = {} } = {}) {
  const { present, missing } = findEngines()
  const engine = present.find((candidate) => candidate.name === name)
  if (!engine)
    throw new Error(describeMissing(missing.find((candidate) => candidate.name === name)))

  const homeDirectory = mkdtempSync(join(tmpdir(), 'steadfetch-'))
  const directoryVariables = {
    HOME: homeDirectory,
    TMPDIR: homeDirectory,
    XDG_CACHE_HOME: homeDirectory,
    XDG_DATA_HOME: homeDirectory,
  }
  const environment = { ...process.env, ...directoryVariables, ...env }
  let driverProcess
  let display
  const releaseResources = () => {
    cleanupCallbacks.delete(releaseResources)
    if (driverProcess) killProcessGroup(driverProcess)
    display?.child.kill()
    rmSync(homeDirectory, { recursive: true, force: true, maxRetries: 10 })
  }
  cleanupCallbacks.add(releaseResources)

  try {
    if (engine.display) {
      display = startVirtualDisplay(engine.display)
      Object.assign(environment, await display.variables)
    }
    const port = await findFreePort()
    const url = `http://127.0.0.1:${port}`
    const driverArgs = name === 'firefox' ? [`--websocket-port=${await findFreePort()}`] : []
    driverProcess = spawn(engine.driver, [`--port=${port}`, ...driverArgs], {
      env: environment,
      stdio: 'ignore',
      detached: true,
    })
    await waitUntilListening(url, driverProcess)

    const driver = WebDriver.createSession(
      new http.Executor(new http.HttpClient(url)),
      new Capabilities(CAPABILITIES[name](engine.browser, args)),
    )
    const version = (await driver.getCapabilities()).getBrowserVersion()
    const quitBrowser = () =>
      Promise.race([driver.quit(), waitForDelay(10_000, undefined, { ref: false })]).then(
        releaseResources,
        releaseResources,
      )
    return { driver, version, quitBrowser }
  } catch (error) {
    releaseResources()
    throw error
  }
}
