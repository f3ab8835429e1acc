import {
  assertKeyedPost,
  createFetchStub,
  createPostOptions,
  loadClient,
  measureDuration,
  withFetch,
} from './calls.js'
import { BODY_BYTES, createOrder } from './payloads.js'
import { createRange, getMedian, waitForDelay } from './sampling.js'
import { interceptInstantiation } from './wasm-spy.js'

const BASE_CALLS = 1000
const json = createOrder(BODY_BYTES.small)
const stub = createFetchStub(BODY_BYTES.small)

/** The memory of each wasm instance on this page, which no library exposes. */
const memories = []
interceptInstantiation({
  mapInstance(instance) {
    const exported = Object.values(instance.exports)
    memories.push(...exported.filter((value) => value instanceof WebAssembly.Memory))
    return instance
  },
})

/** Bytes in use. `heap` needs Chromium, and `wasm` a client that uses WebAssembly. */
async function measureMemory() {
  // Later passes free what finalizers release; the finalizers of 10,000 calls need several passes.
  for (let pass = 0; pass < 8; pass++) {
    globalThis.gc?.()
    await waitForDelay(20)
  }
  return { heap: performance.memory?.usedJSHeapSize, wasm: memories[0]?.buffer.byteLength }
}

/** Runs `action` with a function that makes one call of a warm, fresh client on a shared signal. */
async function withRequester(id, action) {
  const request = (await loadClient(id)).createRequester()
  await assertKeyedPost(id, request, BODY_BYTES.small)
  const { signal } = new AbortController()
  const sendRequest = () => request('/api/orders', createPostOptions(json, signal))
  const result = await withFetch(stub, () => action(sendRequest))
  // The last use keeps the client and the signal alive while memory is read.
  await withFetch(stub, sendRequest)
  return result
}

/** The µs a call, in each of up to `maxRunCount` runs of `callCount` calls. No run starts after `limitMs`. */
async function measureRuns(runCalls, callCount, maxRunCount, limitMs) {
  const deadline = performance.now() + limitMs
  const samples = []
  while (samples.length < maxRunCount && performance.now() < deadline) {
    samples.push(((await measureDuration(() => runCalls(callCount))) * 1000) / callCount)
  }
  return samples
}

/**
 * Bursts of 1,000 and of `callCount`. Memory is read after the first big burst, since wasm memory
 * never shrinks from its peak, and again after the last.
 */
export const measureConcurrent = (id, callCount, limitMs) =>
  withRequester(id, async (sendRequest) => {
    const sendBurst = (count) => Promise.all(createRange(count).map(sendRequest))
    await measureRuns(sendBurst, BASE_CALLS, 3, limitMs / 4)
    const base = getMedian(await measureRuns(sendBurst, BASE_CALLS, 7, limitMs / 4))
    const [first] = await measureRuns(sendBurst, callCount, 1, limitMs)
    if ((first * callCount) / 1000 > limitMs) return { base, scaled: first, calls: callCount }
    const before = await measureMemory()
    const later = await measureRuns(sendBurst, callCount, 2, limitMs)
    return {
      base,
      scaled: getMedian([first, ...later]),
      calls: callCount,
      before,
      after: await measureMemory(),
    }
  })

/** Batches of 1,000 sequential calls, up to `callCount`. `scaled` is the median of the last tenth. */
export const measureSequential = (id, callCount, limitMs) =>
  withRequester(id, async (sendRequest) => {
    const sendSequence = async (count) => {
      for (let index = 0; index < count; index++) await sendRequest()
    }
    await measureRuns(sendSequence, BASE_CALLS, 3, 300)
    const base = getMedian(await measureRuns(sendSequence, BASE_CALLS, 5, 300))
    const before = await measureMemory()
    const blocks = await measureRuns(sendSequence, BASE_CALLS, callCount / BASE_CALLS, limitMs)
    const scaled = getMedian(blocks.slice(-Math.ceil(blocks.length / 10)))
    return { base, scaled, calls: blocks.length * BASE_CALLS, before, after: await measureMemory() }
  })
