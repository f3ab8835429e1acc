// Runs the functions of bench/page in a browser. The page polls for its jobs over HTTP.
import { EventEmitter, once } from 'node:events'
import { json } from 'node:stream/consumers'
import { launchBrowser } from './launch.mjs'
import { sendJson, serveBench } from './server.mjs'

const JOB_TIMEOUT_MS = 180_000

export async function startSession(engine, bundles) {
  const events = new EventEmitter()
  let pendingPoll
  const server = await serveBench(bundles, async (request, response) => {
    pendingPoll = response
    events.emit('report', await json(request))
  })

  async function waitForReport() {
    const [{ value, error }] = await Promise.race([
      once(events, 'report', { signal: AbortSignal.timeout(JOB_TIMEOUT_MS) }),
      browser.exited.then(() => Promise.reject(new Error(`${engine.name} exited`))),
    ])
    if (error) throw new Error(`In ${engine.name}: ${error}`)
    return value
  }

  function sendJob(job) {
    sendJson(pendingPoll, JSON.stringify(job))
    return waitForReport()
  }

  // Each name under .localhost is a site of its own, with its own process, caches and storage.
  let siteCount = 0
  const createSiteUrl = () => `http://site${siteCount++}.localhost:${server.port}/`

  const browser = launchBrowser(engine, createSiteUrl(), server.port)
  function closeSession() {
    browser.close()
    server.close()
  }
  await waitForReport().catch((error) => {
    closeSession()
    throw error
  })

  return {
    browser: engine.name,
    pid: browser.pid,
    version: browser.version,
    close: closeSession,
    /** Replaces the page with a fresh one, on a new site unless given one. Returns the site. */
    async openPage(site = createSiteUrl()) {
      const { isolated } = await sendJob({ goto: site })
      if (!isolated) throw new Error('The page is not cross-origin isolated: its timers are coarse')
      return site
    },
    /** Calls a function that a module of bench/page exports. */
    call: (module, name, ...args) => sendJob({ module, name, args }),
  }
}
