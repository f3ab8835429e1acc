// Cancellation, and the cleanup of listeners, timers and connections after a call.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createDeferred,
  createFastRetryClient,
  createPendingPromise,
  createVirtualTimeClient,
  test,
} from '../../harness.js'

/** Tracks the listeners added to `signal`. Returns a function that gives their count. */
function countListeners(signal) {
  const activeListeners = new Set()
  const { addEventListener, removeEventListener } = signal
  signal.addEventListener = (type, listener, options) => {
    activeListeners.add(listener)
    options?.signal?.addEventListener('abort', () => activeListeners.delete(listener))
    addEventListener.call(signal, type, listener, options)
  }
  signal.removeEventListener = (type, listener, options) => {
    activeListeners.delete(listener)
    removeEventListener.call(signal, type, listener, options)
  }
  return () => activeListeners.size
}

test('an abort before the first attempt is not-sent', async (t) => {
  const route = await t.addRoute()
  const api = createClient()
  const expected = { kind: 'aborted', outcome: 'not-sent', attempts: 0, cause: 'why' }
  const controller = new AbortController()
  const callDuringStartup = api.post(route.url, { signal: controller.signal })
  controller.abort('why')
  await assertRejects(callDuringStartup, expected)
  await api.get(route.url)
  await assertRejects(api.post(route.url, { signal: controller.signal }), expected)
  await assertRequestCount(route, 1, 0)
})

test('an abort in flight is unknown, keeps its reason, and is never retried', async (t) => {
  const route = await t.addRoute({ hang: true })
  const reasons = [new Error('custom'), new DOMException('mine', 'TimeoutError'), 'text', 0]
  for (const [index, cause] of reasons.entries()) {
    const controller = new AbortController()
    const call = createFastRetryClient({ idempotency: true }).post(route.url, {
      signal: controller.signal,
    })
    await route.waitForRequests(index + 1)
    controller.abort(cause)
    const kind = cause.name === 'TimeoutError' ? 'timeout' : 'aborted'
    await assertRejects(call, { kind, outcome: 'unknown', attempts: 1, cause })
  }
  await route.waitUntilIdle()
  await assertRequestCount(route, reasons.length)
})

test("the client's signal and a Request's signal also abort the call", async (t) => {
  const route = await t.addRoute({ hang: true })
  const controller = new AbortController()
  const { signal } = controller
  const calls = [
    createClient({ signal }).post(route.url),
    createClient().put(new Request(route.url, { signal })),
  ]
  await route.waitForRequests(2)
  controller.abort()
  await Promise.all(
    calls.map((call) => assertRejects(call, { kind: 'aborted', cause: signal.reason })),
  )
})

test('an abort interrupts a retry delay and preserves the last response', async (t) => {
  const route = await t.addRoute({
    status: 429,
    headers: { 'Retry-After': 20 },
    json: { slow: 'down' },
  })
  const controller = new AbortController()
  const { api, clock, waitForDelayEvents } = createVirtualTimeClient(
    { signal: controller.signal },
    { manual: true },
  )
  const call = api.get(route.url)
  await waitForDelayEvents()
  controller.abort('why')
  await assertRejects(call, {
    kind: 'aborted',
    outcome: 'rejected',
    cause: 'why',
    status: 429,
    data: { slow: 'down' },
  })
  assertEqual(clock.getTimerCount(), 0, 'Remaining timers')
  await assertRequestCount(route, 1)
})

test('an abort interrupts a hook that never settles', async () => {
  const controller = new AbortController()
  const hookCalled = createDeferred()
  const call = createClient({ timeout: false }).post('/x', {
    signal: controller.signal,
    headers: () => createPendingPromise(hookCalled.resolve()),
  })
  await hookCalled.promise
  controller.abort()
  await assertRejects(call, { kind: 'aborted', outcome: 'not-sent' })
})

test('an abort in the middle of a body closes the connection', async (t) => {
  const route = await t.addRoute({ chunks: ['half'], end: 'hang' })
  const controller = new AbortController()
  const call = createClient().post(route.url, {
    signal: controller.signal,
    onDownloadProgress: ({ loaded }) => loaded > 0 && controller.abort('why'),
  })
  await assertRejects(call, { kind: 'aborted', outcome: 'applied', cause: 'why' })
  await route.waitUntilIdle()
})

test('an abort after the call has ended leaves its body readable', async (t) => {
  const route = await t.addRoute({ text: 'kept' })
  const controller = new AbortController()
  const response = await createClient().get(route.url, { signal: controller.signal })
  controller.abort()
  assertEqual(await response.text(), 'kept')
})

test('1,000 calls on one signal leave no listener and no timer', async (t) => {
  const controller = new AbortController()
  const getListenerCount = countListeners(controller.signal)
  const { client, clock } = createVirtualTimeClient({ signal: controller.signal, retry: false })
  let fetchCount = 0
  const fetch = async () => new Response('x', { status: fetchCount++ % 3 ? 200 : 404 })
  const readBody = (stream) => client.get('/x', { fetch, stream }).text()
  await Promise.allSettled(createArray(1000, (index) => readBody(index % 2 === 0)))
  assertEqual(
    [fetchCount, getListenerCount(), clock.getTimerCount(), client.inFlight],
    [1000, 0, 0, 0],
  )

  const route = await t.addRoute({ chunks: ['half'], end: 'hang' })
  const onDownloadProgress = ({ loaded }) => loaded > 0 && controller.abort()
  await assertRejects(client.get(route.url, { onDownloadProgress }), { kind: 'aborted' })
})

test('20 calls that time out leave no connection and no timer', async (t) => {
  const route = await t.addRoute({ hang: true })
  const { signal } = new AbortController()
  const getListenerCount = countListeners(signal)
  const { api, clock } = createVirtualTimeClient({ signal, breaker: false })
  const calls = createArray(20, () => assertRejects(api.post(route.url), { kind: 'timeout' }))
  await route.waitForRequests(6)
  await clock.advance(10_001)
  await Promise.all(calls)
  await route.waitUntilIdle()
  assertEqual([getListenerCount(), clock.getTimerCount()], [0, 0])
  assertOk((await api.get((await t.addRoute()).url)).ok)
})

const RETRY_OPTIONS = {
  'by default': { baseDelay: 1 },
  'with retry.delay': { delay: () => 0 },
}
for (const [name, retry] of Object.entries(RETRY_OPTIONS)) {
  test(`discarded response bodies that never end do not block retries, ${name}`, {
    slow: true,
  }, async (t) => {
    const unterminatedResponse = { status: 500, chunks: ['an error page'], end: 'hang', times: 7 }
    const route = await t.addRoute([unterminatedResponse, {}])
    const api = createClient({ retry: { attempts: 8, ...retry }, timeout: false })
    assertOk((await api.get(route.url)).ok)
    await route.waitUntilIdle()
  })
}

for (const attempt of [1, 2]) {
  for (const eventType of ['attempt', 'none']) {
    test(`request ${attempt} is aborted synchronously, with the reason (listener: ${eventType})`, async () => {
      const controller = new AbortController()
      const reason = new Error('navigated away')
      const reasons = []
      const fetch = async (_, { signal }) => {
        if (reasons.length + 1 === attempt && eventType === 'none') controller.abort(reason)
        reasons.push(signal.reason)
        return new Response(null, { status: 503 })
      }
      const onEvent = (event) =>
        event.type === eventType && event.attempt === attempt && controller.abort(reason)
      const api = createFastRetryClient({ fetch, onEvent, signal: controller.signal })
      await assertRejects(api.get('/items'), { kind: 'aborted' })
      assertEqual([reasons.length, reasons.at(-1) === reason], [attempt, true])
    })
  }
}
