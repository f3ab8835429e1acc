import {
  assertKeyedPost,
  createFetchStub,
  createPostOptions,
  loadClient,
  measureDuration,
  withFetch,
} from './calls.js'
import { createOrder } from './payloads.js'
import { sampleInterleaved, waitForDelay } from './sampling.js'

const WARM_UP_LIMIT_MS = 1000

/** Calls sequentially for about `ms` or `maxCalls` calls, and returns the µs per call. */
async function measureBatch(request, json, ms, maxCalls = Infinity) {
  const sendRequest = () => request('/api/orders', createPostOptions(json))
  // Excludes the previous batch's pending timers and cold caches from this measurement.
  await waitForDelay(0)
  await sendRequest()
  const deadline = performance.now() + ms
  let callCount = 0
  const elapsed = await measureDuration(async () => {
    for (; callCount === 0 || (callCount < maxCalls && performance.now() < deadline); callCount++)
      await sendRequest()
  })
  return (elapsed * 1000) / callCount
}

/** The µs a call in each round, by client. */
export async function measurePerCall(ids, { bytes, warmUpCalls, rounds, batchMs }) {
  const json = createOrder(bytes)
  const requests = {}
  for (const id of ids) {
    requests[id] = (await loadClient(id)).createRequester()
    await assertKeyedPost(id, requests[id], bytes)
  }
  return withFetch(createFetchStub(bytes), async () => {
    await sampleInterleaved(ids, 2, (id) =>
      measureBatch(requests[id], json, WARM_UP_LIMIT_MS / 2, warmUpCalls / 2),
    )
    return sampleInterleaved(ids, rounds, (id) => measureBatch(requests[id], json, batchMs))
  })
}
