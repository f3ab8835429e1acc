// Hedged reads, and the latency statistics that they use.

import {
  assertEqual,
  assertFields,
  assertInRange,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createVirtualTimeClient,
  test,
  trackSettlement,
  waitUntil,
} from '../../harness.js'

/** Makes one stubbed call for each of `durations`, in virtual ms. */
async function recordLatencies({ api, clock }, url, durations) {
  for (const duration of durations) {
    let timerId = false
    const fetch = () =>
      new Promise((resolve) => {
        timerId = setTimeout(() => resolve(new Response()), duration)
      })
    const call = api.get(url, { fetch, hedge: false })
    await waitUntil(() => timerId)
    await clock.advance(duration)
    await call
  }
}

/** Starts a GET with `hedge: 100`, and waits until both requests have reached the server. */
async function startHedgedRead(t, responses, options) {
  const route = await t.addRoute(responses)
  const fixture = createVirtualTimeClient({ hedge: 100 })
  const call = fixture.api.get(route.url, options)
  trackSettlement(call)
  await route.waitForRequests()
  await fixture.clock.advance(99)
  assertEqual(fixture.fetchCalls.length, 1)
  await fixture.clock.advance(2)
  await route.waitForRequests(2)
  return { route, call, ...fixture }
}

test('a slow read is hedged; the first response wins and the other request is aborted', async (t) => {
  const { route, call, getEventsOfType, clock, client } = await startHedgedRead(t, [
    { hang: true },
    { text: 'second' },
  ])
  assertEqual(await call.text(), 'second')
  await route.waitUntilIdle()
  assertEqual(
    getEventsOfType('attempt').map(({ hedge }) => hedge),
    [false, true],
  )
  assertFields(client.stats()[0], { requests: 2, failures: 0 })
  assertEqual(clock.getTimerCount(), 0, 'Remaining timers')
})

test('the original request may still win', async (t) => {
  const { route, call } = await startHedgedRead(t, [
    { gate: 'first', text: 'first' },
    { hang: true },
  ])
  await t.openGate('first')
  assertEqual(await call.text(), 'first')
  await route.waitUntilIdle()
})

for (const [name, failure] of [
  ['a network error', { drop: true }],
  ['a 503', { status: 503 }],
]) {
  test(`${name} on one request does not abort the other`, async (t) => {
    const { route, call } = await startHedgedRead(t, [
      { gate: 'first', text: 'first' },
      failure,
      { text: 'a retry' },
    ])
    await waitUntil(async () => !(await route.getRequests())[1].isOpen)
    await t.openGate('first')
    assertEqual(await call.text(), 'first')
  })
}

test('an abort or a timeout ends both requests', async (t) => {
  const controller = new AbortController()
  const { route, call, api, clock } = await startHedgedRead(
    t,
    { hang: true },
    { signal: controller.signal },
  )
  controller.abort()
  await assertRejects(call, { kind: 'aborted', attempts: 1 })
  await route.waitUntilIdle()

  const timedOut = assertRejects(api.get(route.url, { retry: { attempts: 1 } }), {
    kind: 'timeout',
  })
  await route.waitForRequests(3)
  await clock.advance(10_001)
  await timedOut
  await route.waitUntilIdle()
})

test('a winning stream survives the abort of the other request', async (t) => {
  const responses = [{ hang: true }, { chunks: ['a', { gate: 'rest' }, 'b'] }]
  const response = await (await startHedgedRead(t, responses, { stream: true })).call
  await t.openGate('rest')
  assertEqual(await response.text(), 'ab')
})

test('only reads are hedged, only with the option, and never with retry false', async (t) => {
  const route = await t.addRoute({ gate: 'go' })
  const { api, clock, fetchCalls } = createVirtualTimeClient({ hedge: 100, idempotency: true })
  const calls = [
    ...[api.post, api.put, api.delete].map((sendRequest, index) =>
      sendRequest(`${route.url}/${index}`),
    ),
    api.get(`${route.url}/3`, { hedge: false }),
    api.get(`${route.url}/4`, { retry: false }),
    api.post(`${route.url}/safe`, { safe: true, json: 'query' }),
  ]
  await route.waitForRequests(6)
  await clock.advance(5000)
  assertEqual(
    fetchCalls.slice(6).map(({ url }) => url),
    [`${route.url}/safe`],
  )
  await t.openGate('go')
  await Promise.all(calls)
})

test('hedge true uses the observed p95, once there are enough samples', async (t) => {
  const route = await t.addRoute([{ gate: 'go' }, { hang: true }, {}])
  const fixture = createVirtualTimeClient({ hedge: true })
  const { api, clock, getSendIntervals } = fixture
  const unsampledCall = api.get(route.url)
  await route.waitForRequests()
  await clock.advance(200)
  await t.openGate('go')
  await unsampledCall
  await assertRequestCount(route, 1)

  await recordLatencies(
    fixture,
    route.url,
    createArray(30, () => 200),
  )
  const call = api.get(route.url)
  await route.waitForRequests(2)
  await clock.advance(300)
  assertOk((await call).ok)
  assertInRange(getSendIntervals().at(-1), 180, 250)
})

test('hedges have a budget of their own, separate from the retry budget', async (t) => {
  const fetch = () => new Promise(() => {})
  const { api, clock, getEventsOfType } = createVirtualTimeClient({ hedge: 10 })
  for (const call of createArray(40, () => api.get('/api/slow', { fetch }))) trackSettlement(call)
  await waitUntil(() => getEventsOfType('attempt').length === 40)
  await clock.advance(100)
  assertEqual(getEventsOfType('attempt').filter(({ hedge }) => hedge).length, 20, 'Hedges')
  const route = await t.addRoute([{ status: 500 }, {}])
  const { promise, resolve } = Promise.withResolvers()
  const call = api.get(route.url, { retry: { delay: () => resolve() ?? 0 } })
  await promise
  await clock.advance(1)
  assertOk((await call).ok)
})

test('stats gives counts, percentiles and the breaker state for each route', async (t) => {
  const fixture = createVirtualTimeClient()
  assertEqual(fixture.client.stats(), [])
  await recordLatencies(
    fixture,
    '/timed',
    createArray(100, (index) => (((index * 37) % 100) + 1) * 10),
  )
  const route = await t.addRoute([{ status: 503 }, { drop: true }, { status: 404 }])
  await assertRejects(fixture.api.get(`${route.url}?secret`))
  const getRouteStats = (name) => fixture.client.stats().find((stats) => stats.route === name)
  assertFields(getRouteStats(route.url), { requests: 3, failures: 2, breaker: 'closed' })
  const timedStats = getRouteStats(`${location.origin}/timed`)
  assertFields(timedStats, { requests: 100, failures: 0 })
  for (const [name, ms] of Object.entries({ p50: 500, p95: 950, p99: 990 })) {
    assertInRange(timedStats[name], ms * 0.85, ms * 1.15, name)
  }
})
