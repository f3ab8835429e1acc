// Default timeouts measure idle time. `fetch` is a model of the network, on the virtual clock.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertInRange,
  assertRejects,
  createArray,
  installVirtualClock,
  test,
} from '../../harness.js'

export const runsInNode = true

const URL = 'http://127.0.0.1/transfers'

const waitForVirtualDelay = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/** Firefox reads any other empty body in a later task, which the virtual clock would overtake. */
const createEmptyResponse = () =>
  new Response(new ReadableStream({ start: (controller) => controller.close() }))

/** A `fetch` whose body is `chunkCount` chunks of `chunkSize` bytes, one a second, then `end`. */
const createDownload =
  (chunkSize, chunkCount, end = 'close') =>
  async () => {
    let sentCount = 0
    const pullChunk = async (controller) => {
      if (sentCount++ === chunkCount)
        return end === 'close' ? controller.close() : new Promise(() => {})
      await waitForVirtualDelay(1000)
      controller.enqueue(new Uint8Array(chunkSize))
    }
    return new Response(new ReadableStream({ pull: pullChunk }, { highWaterMark: 0 }))
  }

/** Runs the clock until `promise` settles, and returns the time at which it did. */
async function runUntilSettled(clock, promise) {
  let endTime
  const recordEnd = () => {
    endTime = clock.now()
  }
  promise.then(recordEnd, recordEnd)
  while (endTime === undefined) await clock.advance(1000)
  return endTime
}

/** A `fetch` with six connections, on which a request takes `getDuration(url)` ms. */
function createSixConnectionFetch(getDuration) {
  const waiting = []
  let freeCount = 6
  return async (url, { signal }) => {
    if (freeCount-- <= 0) await new Promise((resolve) => waiting.push(resolve))
    try {
      await new Promise((resolve, reject) => {
        signal.throwIfAborted()
        signal.addEventListener('abort', () => reject(signal.reason))
        if (getDuration(url) < Infinity) setTimeout(resolve, getDuration(url))
      })
    } finally {
      freeCount++
      waiting.shift()?.()
    }
    return createEmptyResponse()
  }
}

test('a download at 1 kB/s outlasts the default timeout and total timeout', async () => {
  const clock = installVirtualClock()
  const api = createClient({ fetch: createDownload(1000, 50) })
  const call = api.get(URL).bytes()
  assertEqual(await runUntilSettled(clock, call), 50_000)
  assertEqual((await call).length, 50_000)
  assertFields(api.stats()[0], { requests: 1 })
})

for (const [title, fetch, options, earliest, latest] of [
  [
    'a download that stalls ends one timeout after its last byte',
    createDownload(5000, 25, 'hang'),
    {},
    35_000,
    35_000,
  ],
  ['a download that trickles at 100 B/s ends', createDownload(100, 1000), {}, 10_000, 12_000],
  [
    'an explicit timeout ends a moving download',
    createDownload(5000, 50),
    { timeout: 12_500 },
    12_500,
    12_500,
  ],
  [
    'an explicit totalTimeout ends a moving download',
    createDownload(5000, 50),
    { totalTimeout: 20_500 },
    20_500,
    20_500,
  ],
]) {
  test(title, async () => {
    const clock = installVirtualClock()
    const call = createClient({ fetch, retry: false, ...options })
      .get(URL)
      .bytes()
    assertInRange(await runUntilSettled(clock, call), earliest, latest)
    await assertRejects(call, { kind: 'timeout' })
  })
}

test('an unobserved upload at 4 kB/s completes, through api.fetch too', async () => {
  const clock = installVirtualClock()
  const fetch = (_, { body }) =>
    waitForVirtualDelay(body.length / 4).then(() => createEmptyResponse())
  const api = createClient({ fetch })
  const init = { method: 'POST', body: 'x'.repeat(160_000) }
  const calls = Promise.all([api(URL, init), api.fetch(URL, init)])
  assertEqual(await runUntilSettled(clock, calls), 40_000)
  await calls
})

const IN_BROWSERS = { skip: ['node'] }

test("time in the browser's connection queue does not count", IN_BROWSERS, async () => {
  const clock = installVirtualClock()
  const api = createClient({ fetch: createSixConnectionFetch(() => 3000) })
  const calls = Promise.all(createArray(80, (index) => api.fetch(`${URL}/${index}`)))
  assertEqual(await runUntilSettled(clock, calls), 42_000)
  await calls
  assertFields(api.stats()[0], { requests: 80 })
})

test('a queued request that then hangs ends one timeout after it starts', IN_BROWSERS, async () => {
  const clock = installVirtualClock()
  const fetch = createSixConnectionFetch((url) => (url.endsWith('/6') ? Infinity : 4000))
  const api = createClient({ fetch, retry: false })
  const calls = createArray(40, (index) => api.get(`${URL}/${index}`).text())
  assertEqual(await runUntilSettled(clock, calls[6]), 14_000)
  await assertRejects(calls[6], { kind: 'timeout' })
})

test('a server that hangs extends the timeout of no queued request', IN_BROWSERS, async () => {
  const clock = installVirtualClock()
  const api = createClient({ fetch: createSixConnectionFetch(() => Infinity), retry: false })
  const calls = Promise.allSettled(createArray(20, (index) => api.get(`${URL}/${index}`)))
  assertEqual(await runUntilSettled(clock, calls), 10_000)
})

test('a burst of data earns time for a later pause, however late the headers were', async () => {
  const clock = installVirtualClock()
  const sendChunks = async (controller) => {
    for (const [delay, size] of [
      [100, 20_000],
      [6900, 1],
      [4000, 1],
    ]) {
      await waitForVirtualDelay(delay)
      controller.enqueue(new Uint8Array(size))
    }
    controller.close()
  }
  const fetch = async () => {
    await waitForVirtualDelay(5000)
    return new Response(new ReadableStream({ start: (controller) => void sendChunks(controller) }))
  }
  const call = createClient({ fetch, retry: false }).get(URL).bytes()
  assertEqual(await runUntilSettled(clock, call), 16_000)
  assertEqual((await call).length, 20_002)
})
