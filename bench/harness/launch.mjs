// Starts a browser with no driver attached. The tests' launcher does not suit a benchmark: a
// DevTools session instruments scripts and requests, and its pages share one warm process.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { getChromiumArguments, prepareFirefoxProfile } from '../../tests/support/browser-launch.mjs'
import { killProcessGroup } from '../../tests/support/processes.mjs'

// The benchmark's server is the proxy, so a browser's updates and telemetry do not affect results.
const ARGUMENTS = {
  chromium: (profile, port) => [
    ...getChromiumArguments(profile, port),
    '--disable-component-update',
    '--disable-extensions',
    '--disable-sync',
    '--disable-back-forward-cache',
    '--enable-precise-memory-info',
    '--js-flags=--expose-gc',
  ],
  firefox: (profile, port) =>
    prepareFirefoxProfile(profile, port, {
      'network.trr.mode': 5,
      'browser.newtabpage.enabled': false,
      'browser.newtab.preload': false,
      'browser.sessionhistory.max_total_viewers': 0,
      'datareporting.policy.dataSubmissionEnabled': false,
      'dom.max_script_run_time': 0,
    }),
}

/** Opens `url` in an engine from `findEngines()`, on a new profile. `port` is the server's. */
export function launchBrowser({ name, browser }, url, port) {
  const version = execFileSync(browser, ['--version'], { encoding: 'utf8', stdio: 'pipe' }).trim()
  const profile = mkdtempSync(join(tmpdir(), 'steadfetch-bench-'))
  const child = spawn(browser, [...ARGUMENTS[name](profile, port), url], {
    env: { ...process.env, TMPDIR: profile },
    stdio: 'ignore',
    // A process group of its own lets one signal end all of the browser's processes.
    detached: true,
  })
  const exited = once(child, 'exit')

  function closeBrowser() {
    process.off('exit', closeBrowser)
    killProcessGroup(child)
    rmSync(profile, { recursive: true, force: true, maxRetries: 10 })
  }
  process.on('exit', closeBrowser)
  return { pid: child.pid, version, exited, close: closeBrowser }
}
