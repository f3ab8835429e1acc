// The page's side of sections/outbox.mjs. `library` names a module of bench/outbox.
import { waitForDelay } from './sampling.js'

const RETRY_DELAY_MS = 10
const SMALL_BODY_LIMIT = 1000

async function loadQueueFactory({ origin, library, sendsKey }, isOffline) {
  const module = await import(`${origin}/${library}`)
  const url = `${origin}/entries`
  return () => module.openQueue({ url, retryDelay: RETRY_DELAY_MS, isOffline, sendsKey })
}

/** Large bodies are random, because IndexedDB compresses what it stores. */
function createBody(size) {
  if (size < SMALL_BODY_LIMIT) return JSON.stringify('x'.repeat(size - 2))
  const bytes = new Uint8Array(size)
  for (let offset = 0; offset < size; offset += 65_536) {
    crypto.getRandomValues(bytes.subarray(offset, offset + 65_536))
  }
  return new Blob([bytes])
}

/** Enqueues offline, `groupSize` at a time, until `entryCount` or `timeLimit`. */
export async function enqueueEntries(target, workload, timeLimit) {
  const { entryCount, bodySize, groupSize, partitionCount } = workload
  const queue = await (await loadQueueFactory(target, true))()
  let enqueuedCount = 0
  let duration = 0
  while (enqueuedCount < entryCount && duration < timeLimit) {
    const entries = Array.from({ length: groupSize }, () => ({
      id: `${enqueuedCount}`,
      partition: `${enqueuedCount++ % partitionCount}`,
      body: createBody(bodySize),
    }))
    const startTime = performance.now()
    await queue.enqueueAll(entries)
    duration += performance.now() - startTime
  }
  return { count: enqueuedCount, duration }
}

/** Opens the stored queue online. Resolves with the ms until it is empty, or `timeLimit` has passed. */
export async function drainEntries(target, timeLimit) {
  const openQueue = await loadQueueFactory(target, false)
  const startTime = performance.now()

  const draining = openQueue().then(async ({ drainOnce }) => {
    while (await drainOnce().then(() => false, Boolean)) await waitForDelay(RETRY_DELAY_MS)
  })
  await Promise.race([draining, waitForDelay(timeLimit)])
  return performance.now() - startTime
}

/** Resolves with the heap's growth when a queue that holds one entry receives `entryCount` more. */
export async function measureRetainedBytes(target, { bodySize }, entryCount) {
  if (!performance.memory) return undefined
  const queue = await (await loadQueueFactory(target, true))()
  async function enqueueAndMeasure(count) {
    for (let index = 0; index < count; index++) {
      await queue.enqueueAll([{ id: `${index}`, body: createBody(bodySize) }])
    }
    for (let round = 0; round < 3; round++) await gc({ type: 'major', execution: 'async' })
    return performance.memory.usedJSHeapSize
  }
  const initialSize = await enqueueAndMeasure(1)
  return (await enqueueAndMeasure(entryCount)) - initialSize
}
