// The breaker and the retry budget.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertInRange,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createVirtualTimeClient,
  getDistinctValues,
  test,
  trackSettlement,
  waitUntil,
} from '../../harness.js'

const UNAVAILABLE = { status: 503 }
/** The maximum jitter, in ms, added when a queued call is released. */
const MAX_RELEASE_JITTER_MS = 251
const MAX_RETRY_JITTER_MS = 1001
const NO_RETRY = { retry: false }

const getBreakerState = (client, route) =>
  client.stats().find((stats) => stats.route === route.url)?.breaker

/** Opens a route's breaker with five different requests, which `nextResponses` follow. */
async function openBreaker(t, nextResponses, settings) {
  const route = await t.addRoute([{ ...UNAVAILABLE, times: 5 }, ...nextResponses])
  const fixture = createVirtualTimeClient({}, settings)
  for (let index = 0; index < 5; index++)
    await assertRejects(fixture.api.get(`${route.url}?${index}`, NO_RETRY), UNAVAILABLE)
  assertEqual(getBreakerState(fixture.client, route), 'open')
  return { route, ...fixture }
}

/** Calls a failing route until a call is refused without being sent, and returns that error. */
async function callUntilRefused(api, route) {
  for (let index = 0; index < 50; index++) {
    const errors = await Promise.all(createArray(2, () => assertRejects(api.get(route.url))))
    const error = errors.find(({ kind, attempts }) => kind === 'circuit-open' && attempts === 0)
    if (error) return error
  }
  throw new Error('No call was refused within 50 rounds')
}

test('five consecutive network errors, timeouts, 502s, 503s or 504s open the breaker', async (t) => {
  const route = await t.addRoute([
    { drop: true },
    { status: 502 },
    UNAVAILABLE,
    { status: 504 },
    { hang: true },
  ])
  const { api, client, clock, getEventsOfType } = createVirtualTimeClient({
    ...NO_RETRY,
    timeout: 100,
  })
  for (let index = 0; index < 4; index++) await assertRejects(api.get(route.url))
  assertEqual(getBreakerState(client, route), 'closed')
  const last = assertRejects(api.get(route.url), { kind: 'timeout' })
  await route.waitForRequests(5)
  await clock.advance(100)
  await last
  assertEqual(getBreakerState(client.extend(), route), 'open')
  assertEqual(
    getEventsOfType('breaker').map(({ route, state }) => [route, state]),
    [[route.url, 'open']],
  )
  assertEqual(createClient().stats(), [], 'Another client shares nothing')
})

test('a success, a 4xx or a 500 resets the consecutive failure count', async (t) => {
  const { api, client } = createVirtualTimeClient(NO_RETRY)
  for (const status of [200, 404, 429, 500]) {
    const route = await t.addRoute([{ ...UNAVAILABLE, times: 4 }, { status }, UNAVAILABLE])
    for (let index = 0; index < 9; index++) await Promise.allSettled([api.get(route.url)])
    assertEqual(getBreakerState(client, route), 'closed', `After a ${status}`)
  }
})

test('aborts do not count as failures', async (t) => {
  const route = await t.addRoute({ hang: true })
  const api = createClient({ breaker: { failures: 1 } })
  const controller = new AbortController()
  const call = api.get(route.url, { signal: controller.signal })
  await route.waitForRequests()
  controller.abort()
  await assertRejects(call)
  assertFields(api.stats()[0], { breaker: 'closed', failures: 0 })
})

test('ID-like segments and the query string are normalized to one route', async () => {
  const api = createClient({ fetch: async () => new Response() })
  const ids = [
    '1',
    '987654',
    '3f2b8c1e-7a4d-4e0b-9c55-0d6f1a2b3c4d',
    '507f1f77bcf86cd799439011',
    'cus_NffrFeUfNV2Hib',
  ]
  for (const id of ids) await api.get(`/v1/orders/${id}/items?page=${id}`)
  for (const path of ['/v2/orders/1/items', '/v1/orders/search/items', '/v1/orders'])
    await api.get(path)
  assertEqual(
    api
      .stats()
      .map(({ requests }) => requests)
      .sort(),
    [1, 1, 1, 5],
  )
})

test('failures, cooldown and route can be set', async (t) => {
  const route = await t.addRoute([UNAVAILABLE, UNAVAILABLE, {}])
  const breaker = { failures: 2, cooldown: 5000, route: (url) => url.pathname.slice(0, 4) }
  const { api, client, getSendIntervals } = createVirtualTimeClient({ breaker })
  for (const path of ['/cats', '/dogs']) await assertRejects(api.get(route.url + path, NO_RETRY))
  assertEqual(
    client.stats().map(({ route, breaker }) => [route, breaker]),
    [['/api', 'open']],
  )
  await api.get(`${route.url}/birds`)
  assertInRange(getSendIntervals()[1], 2000, 5000 + MAX_RELEASE_JITTER_MS)
})

test('breaker false bypasses an open breaker', async (t) => {
  const { api, route, clock } = await openBreaker(t, [{}], { manual: true })
  assertOk((await api.get(route.url, { breaker: false })).ok)
  assertEqual(clock.now(), 0)
})

test('a transient outage fails no call: one probe is sent, then the rest with jitter', async (t) => {
  const { api, route, fetchCalls, getEventsOfType, clock } = await openBreaker(t, [
    UNAVAILABLE,
    UNAVAILABLE,
    {},
  ])
  const reads = createArray(10, () => api.get(route.url, { retry: { attempts: 2 } }))
  await Promise.all(reads)
  await assertRequestCount(route, 17)
  const [first, second, third, ...rest] = fetchCalls.slice(5).map(({ timestamp }) => timestamp)
  assertInRange(first, 400, 1000 + MAX_RELEASE_JITTER_MS, 'The first cooldown')
  assertInRange(second - first, 750, 2000 + MAX_RETRY_JITTER_MS, 'The second cooldown')
  assertInRange(third - second, 750, 4000 + MAX_RETRY_JITTER_MS, 'The third cooldown')
  assertOk(new Set(rest).size > 4, `The remaining calls were sent at ${rest}`)
  assertEqual(
    getEventsOfType('breaker')
      .map(({ state }) => state)
      .join(),
    'open,half-open,open,half-open,open,half-open,closed',
  )
  assertEqual(clock.getTimerCount(), 0, 'Remaining timers')
})

test('while a probe is in flight other calls wait, and writes are then sent once', async (t) => {
  const { api, route, clock, fetchCalls, client } = await openBreaker(t, [{ gate: 'probe' }, {}], {
    manual: true,
  })
  const calls = createArray(5, (index) => api.post(route.url, { json: index }))
  await clock.advance(4000)
  assertEqual([fetchCalls.length, getBreakerState(client, route)], [6, 'half-open'])
  await t.openGate('probe')
  await Promise.race(calls)
  await clock.advance(3000)
  await Promise.all(calls)
  await assertRequestCount(route, 10, 5)
})

test('a probe that is a write without idempotency support is not retried', async (t) => {
  const { api, route } = await openBreaker(t, [{ commit: true, status: 502 }, {}])
  await assertRejects(api.post(route.url), { status: 502, outcome: 'unknown' })
  await assertRequestCount(route, 6, 1)
})

test('a queued call that is aborted or times out is not-sent', async (t) => {
  const { api, route, clock, getDelayReasons, waitForDelayEvents } = await openBreaker(
    t,
    [{ hang: true }],
    {
      manual: true,
    },
  )
  trackSettlement(api.get(route.url))
  await clock.advance(1000 + MAX_RELEASE_JITTER_MS)
  const controller = new AbortController()
  const cancelled = api.post(route.url, { signal: controller.signal })
  const shortDeadlineCall = assertRejects(api.post(route.url, { totalTimeout: 500 }), {
    outcome: 'not-sent',
    kind: /circuit-open|timeout/,
  })
  await waitForDelayEvents(2)
  controller.abort()
  await assertRejects(cancelled, { kind: 'aborted', outcome: 'not-sent' })
  await clock.advance(501)
  await shortDeadlineCall
  assertEqual([...new Set(getDelayReasons())], ['breaker'])
})

const PROBE_SCENARIOS = {
  hangs: { scripted: { hang: true }, options: { timeout: 500 } },
  'hangs with no timeout': { scripted: { hang: true }, options: { timeout: false } },
  'is cancelled': { scripted: { hang: true }, cancel: true },
  'gets 404': { scripted: { status: 404 } },
  'is too large': { scripted: {}, options: { maxResponseSize: 1 } },
  'fails in a hook': {
    scripted: {},
    options: { hooks: { beforeAttempt: () => Promise.reject(new Error('a bug')) } },
  },
  'hangs in a hook': {
    scripted: {},
    options: { timeout: false, headers: () => new Promise(() => {}) },
  },
  'is a stream that never ends': {
    scripted: { chunks: ['x'], end: 'hang' },
    options: { stream: true },
  },
}
for (const [scenario, { scripted, options, cancel }] of Object.entries(PROBE_SCENARIOS)) {
  test(`a probe that ${scenario} frees its slot`, async (t) => {
    const { api, route, clock, fetchCalls, client } = await openBreaker(t, [scripted, {}], {
      manual: true,
    })
    await clock.advance(1001)
    const controller = new AbortController()
    const isSettled = trackSettlement(
      api.post(route.url, { ...options, signal: controller.signal }),
    )
    await clock.advance(0)
    await route.waitForRequests(fetchCalls.length)
    if (cancel) controller.abort()
    if (!scripted.hang && !options?.headers) await waitUntil(isSettled)
    await clock.advance(options?.timeout === false ? 5000 : 501)
    const call = api.get(route.url)
    trackSettlement(call)
    await clock.advance(1000 + MAX_RETRY_JITTER_MS)
    assertOk((await call).ok)
    assertEqual(getBreakerState(client, route), 'closed')
  })
}

test('late results of an earlier state are ignored', async (t) => {
  const route = await t.addRoute([
    { gate: 'success' },
    { gate: 'failure', ...UNAVAILABLE },
    { ...UNAVAILABLE, times: 2 },
    {},
  ])
  const { api, client, clock } = createVirtualTimeClient(
    { ...NO_RETRY, breaker: { failures: 1 } },
    { manual: true },
  )
  const lateSuccess = api.post(route.url)
  await route.waitForRequests(1)
  const lateFailure = assertRejects(api.post(route.url))
  await route.waitForRequests(2)
  for (const json of [1, 2]) await assertRejects(api.post(route.url, { json }))
  await Promise.all([t.openGate('success'), lateSuccess])
  assertEqual(getBreakerState(client, route), 'open')
  await clock.advance(1001)
  await api.post(route.url)
  await Promise.all([t.openGate('failure'), lateFailure])
  assertEqual(getBreakerState(client, route), 'closed')
})

test('after 10 s of failure calls wait for one probe, and fail only if it does', async (t) => {
  const { api, route, clock, fetchCalls } = await openBreaker(t, [UNAVAILABLE])
  const error = await callUntilRefused(api, route)
  assertFields(error, { outcome: 'not-sent' })
  assertInRange(clock.now(), 10_000, 20_000)
  assertInRange(error.retryAt - Date.now(), 0, 1000)

  const [sendCount, now] = [fetchCalls.length, clock.now()]
  await Promise.all(
    createArray(50, () => assertRejects(api.get(route.url), { kind: 'circuit-open' })),
  )
  assertEqual(fetchCalls.length, sendCount + 1)
  assertInRange(clock.now() - now, 0, 1000 + 2 * MAX_RELEASE_JITTER_MS)

  await route.setResponses({})
  await Promise.all(createArray(5, () => api.get(route.url)))
  await assertRequestCount(route, sendCount + 6)
})

test('a long outage receives about one probe a second', async (t) => {
  const { api, route, clock, getSendIntervals } = await openBreaker(t, [UNAVAILABLE])
  await callUntilRefused(api, route)
  const initialSendCount = getSendIntervals().length
  while (clock.now() < 30_000) {
    await Promise.all(createArray(3, () => assertRejects(api.get(route.url))))
  }
  const intervals = getSendIntervals().slice(initialSendCount)
  assertInRange(intervals.length, 10, 27, 'Probes')
  for (const interval of intervals) assertInRange(interval, 750, 1000 + MAX_RELEASE_JITTER_MS)
})

test('an unknown outcome stays unknown when the breaker ends the call', async (t) => {
  const route = await t.addRoute({ commit: true, status: 504 }, { keys: true })
  const { api } = createVirtualTimeClient({ idempotency: true, breaker: { failures: 1 } })
  const { key } = await assertRejects(api.post(route.url), { outcome: 'unknown', status: 504 })
  assertEqual(getDistinctValues(await route.getRequests(), 'key'), [key])
})

test('one failing route never blocks a healthy one', async (t) => {
  const { api, route, clock } = await openBreaker(t, [UNAVAILABLE])
  await Promise.all(createArray(30, () => assertRejects(api.get(route.url))))
  await callUntilRefused(api, route)
  const healthy = await t.addRoute([{}, UNAVAILABLE, {}])
  const now = clock.now()
  await api.post(healthy.url)
  assertEqual(clock.now(), now)
  assertOk((await api.get(healthy.url)).ok, 'Its retries are sent too')
})

test('one failing route never delays the retries of another, at any failure threshold', async (t) => {
  const failingRoute = await t.addRoute(UNAVAILABLE)
  const { api, getDelayReasons } = createVirtualTimeClient({
    breaker: { failures: 1, cooldown: 60_000 },
  })
  const flakyRoute = await t.addRoute([{ gate: 'failure', status: 429 }, {}])
  const call = api.get(flakyRoute.url)
  await assertRejects(api.get(failingRoute.url, NO_RETRY))
  await t.openGate('failure')
  assertOk((await call).ok)
  assertEqual(getDelayReasons().includes('breaker'), false)
})

test('many failing routes never block the first attempt on a healthy one', async (t) => {
  const failingRoute = await t.addRoute(UNAVAILABLE)
  const { api, clock } = createVirtualTimeClient()
  await Promise.all(
    [...'ghijklmn'].map((name) => assertRejects(api.get(`${failingRoute.url}/${name}`))),
  )
  const now = clock.now()
  await api.post((await t.addRoute()).url)
  assertEqual(clock.now(), now)
})

test('failed retries have a budget: 20, then one per 2 successes or 5 s', async (t) => {
  const failing = await t.addRoute([{ when: { 'x-healthy': 'true' } }, { status: 500 }])
  const otherRoute = await t.addRoute({ status: 500 })
  const { api, clock } = createVirtualTimeClient({ retry: { attempts: 99, delay: () => 0 } })
  const countAttempts = async (route) =>
    (await assertRejects(api.get(route.url), { kind: 'http', status: 500 })).attempts
  assertEqual([await countAttempts(failing), await countAttempts(failing)], [21, 1])
  await Promise.all(
    createArray(2, () => api.get(failing.url, { headers: { 'x-healthy': 'true' } })),
  )
  assertEqual(await countAttempts(failing), 2, 'After 2 successes')
  await clock.advance(5001)
  assertEqual(await countAttempts(failing), 2, 'After 5 s')
  assertEqual(await countAttempts(otherRoute), 21, 'On another route')
})

test('an exhausted retry budget does not stop in-progress polling', async (t) => {
  const route = await t.addRoute([
    { status: 500, times: 21 },
    { status: 409, headers: { 'Retry-After': 0 }, times: 4 },
    {},
  ])
  const { api } = createVirtualTimeClient({ idempotency: true })
  const retry = { attempts: 99, delay: () => 0 }
  await assertRejects(api.post(route.url, { retry }), { attempts: 21 })
  assertOk((await api.post(route.url)).ok)
})

test('the route table is bounded under thousands of routes', async () => {
  const api = createClient({
    fetch: async () => new Response(),
    breaker: { route: ({ href }) => href },
  })
  await Promise.all(createArray(2000, (index) => api.get(`/x/${index}`)))
  await api.get('/last')
  assertInRange(api.stats().length, 1, 1000)
  assertOk(api.stats().some(({ route }) => route.endsWith('/last')))
})
