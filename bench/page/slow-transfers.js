import { loadClient } from './calls.js'
import { createRange } from './sampling.js'

/** Makes `callCount` calls at once, each uploading `uploadSize` bytes, and counts the successes. */
async function runJob({ clientId, origin, callCount, uploadSize }) {
  const request = (await loadClient(clientId)).createRequester()
  const options = uploadSize ? { method: 'POST', body: 'x'.repeat(uploadSize) } : { method: 'GET' }
  const startTime = performance.now()
  const results = await Promise.allSettled(
    createRange(callCount).map((index) => request(`${origin}/files/${index}`, options)),
  )
  const successCount = results.filter(({ status }) => status === 'fulfilled').length
  return { successCount, duration: performance.now() - startTime }
}

export const runJobs = (jobs) => Promise.all(jobs.map(runJob))
