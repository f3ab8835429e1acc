// The parts of a browser launch that the tests and the benchmarks share.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

// Each function below sets the proxy to a loopback port. Loopback requests bypass the proxy, and
// the server at `proxyPort` rejects all others, so a browser's own traffic never leaves the machine.

/** Returns the arguments of a headless Chromium without a driver. */
export const getChromiumArguments = (profileDirectory, proxyPort) => [
  '--headless',
  '--disable-gpu',
  '--no-first-run',
  '--disable-background-networking',
  `--proxy-server=127.0.0.1:${proxyPort}`,
  `--user-data-dir=${profileDirectory}`,
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
]

/** Writes the profile's preferences, and returns the arguments of a headless Firefox that uses it. */
export function prepareFirefoxProfile(profileDirectory, proxyPort, extraPreferences) {
  const lines = Object.entries({
    'network.proxy.type': 1,
    'network.proxy.http': '127.0.0.1',
    'network.proxy.http_port': proxyPort,
    'network.proxy.ssl': '127.0.0.1',
    'network.proxy.ssl_port': proxyPort,
    'network.proxy.allow_bypass': false,
    'network.proxy.failover_direct': false,
    'network.connectivity-service.enabled': false,
    'network.captive-portal-service.enabled': false,
    ...extraPreferences,
  }).map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`)
  writeFileSync(join(profileDirectory, 'user.js'), lines.join(''))
  return ['--headless', '--no-remote', '--profile', profileDirectory]
}

/** Starts Xvfb for WebKit. `variables` resolves with the environment variables that select it. */
export function startVirtualDisplay(xvfbPath) {
  const child = spawn(xvfbPath, ['-displayfd', '1', '-nolisten', 'tcp'], {
    stdio: ['ignore', 'pipe', 'ignore'],
  })
  const variables = once(child.stdout, 'data', { signal: AbortSignal.timeout(60_000) }).then(
    ([displayNumber]) => ({
      DISPLAY: `:${String(displayNumber).trim()}`,
      WEBKIT_DISABLE_COMPOSITING_MODE: '1',
    }),
  )
  return { child, variables }
}
