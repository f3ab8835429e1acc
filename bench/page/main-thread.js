import { createFetchStub, createPostOptions, loadClient, withFetch } from './calls.js'
import { BODY_BYTES, createOrder } from './payloads.js'
import { waitForDelay } from './sampling.js'

/** The Long Tasks API delivers its entries asynchronously, and storage work continues after the last run. */
const SETTLE_MS = 100

/** Starts a message loop. Returns a function that stops it and gives its longest interval in ms. */
function startHeartbeat() {
  const { port1, port2 } = new MessageChannel()
  let lastTime = performance.now()
  let longestInterval = 0
  port1.onmessage = () => {
    const now = performance.now()
    longestInterval = Math.max(longestInterval, now - lastTime)
    lastTime = now
    port2.postMessage(0)
  }
  port2.postMessage(0)
  return () => {
    port1.close()
    return longestInterval
  }
}

/** Returns a function that gives the longest task's ms: 0 below 50, undefined with no such API. */
function observeLongTasks() {
  if (!PerformanceObserver.supportedEntryTypes.includes('longtask')) return () => undefined
  const entries = []
  const observer = new PerformanceObserver((list) => entries.push(...list.getEntries()))
  observer.observe({ type: 'longtask' })
  return () => {
    entries.push(...observer.takeRecords())
    observer.disconnect()
    return Math.max(0, ...entries.map(({ duration }) => duration))
  }
}

/**
 * Makes `count` concurrent requests, starting `batchSize` of them in each task. The client
 * `operation` runs each as a named operation; the others ignore the name.
 */
export async function measureOperations(clientId, count, batchSize) {
  const request = (await loadClient(clientId)).createRequester()
  const json = createOrder(BODY_BYTES.small)
  const startOperation = () => request('/api/orders', createPostOptions(json), crypto.randomUUID())

  return withFetch(createFetchStub(BODY_BYTES.small), async () => {
    await startOperation()
    const getLongestTask = observeLongTasks()
    const stopHeartbeat = startHeartbeat()
    const startTime = performance.now()
    const runs = []
    let longestStart = 0
    while (runs.length < count) {
      await waitForDelay(0)
      const batchStartTime = performance.now()
      runs.push(...Array.from({ length: batchSize }, startOperation))
      longestStart = Math.max(longestStart, performance.now() - batchStartTime)
    }
    await Promise.all(runs)
    const total = performance.now() - startTime
    await waitForDelay(SETTLE_MS)
    return { longestStart, longestStall: stopHeartbeat(), longestTask: getLongestTask(), total }
  })
}
