import { loadClient } from './calls.js'
import { createRange, mapConcurrently, waitForDelay } from './sampling.js'

const GET = { method: 'GET' }

async function measureCall(request, url) {
  const start = performance.now()
  const ok = await request(url, GET).then(
    () => true,
    () => false,
  )
  return { ok, ms: performance.now() - start }
}

/** Starts a call every `intervalMs`, offset by `phase` intervals, without awaiting earlier calls. */
function runOnSchedule(urls, intervalMs, phase, sendRequest) {
  return Promise.all(
    urls.map(async (url, index) => {
      if (intervalMs) await waitForDelay((index + phase) * intervalMs)
      return sendRequest(url)
    }),
  )
}

/** Makes the calls from `workerCount` workers, each of which has one call in flight. */
async function runWithWorkers(urls, workerCount, sendRequest) {
  const callResults = []
  const queue = urls.entries()
  await Promise.all(
    createRange(workerCount).map(async () => {
      for (const [index, url] of queue) callResults[index] = await sendRequest(url)
    }),
  )
  return callResults
}

/**
 * Sends a GET for each of `paths` from all clients concurrently, each to its own server.
 * Returns each call's `{ ok, ms }`, by client.
 */
export function generateTraffic(targets, { paths, intervalMs, workerCount, hasClientPerCall }) {
  const ids = Object.keys(targets)
  return mapConcurrently(ids, async (id) => {
    const { module, options, origin } = targets[id]
    const { createRequester } = await loadClient(module)
    const sharedRequester = createRequester(options)
    const sendRequest = (url) =>
      measureCall(hasClientPerCall ? createRequester(options) : sharedRequester, url)
    // The query keeps calls to one path from queueing behind each other in the HTTP cache.
    const urls = paths.map((path, index) => `${origin}${path}?call=${index}`)
    if (workerCount) return runWithWorkers(urls, workerCount, sendRequest)
    // Each client has its own offset within the interval, so that none is always queued last.
    return runOnSchedule(urls, intervalMs, ids.indexOf(id) / ids.length, sendRequest)
  })
}

/** Runs `generateTraffic` for all `jobs` concurrently. */
export const runTrafficJobs = (jobs) =>
  Promise.all(jobs.map(([targets, plan]) => generateTraffic(targets, plan)))
