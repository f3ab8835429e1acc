// Retry-After and the rate-limit headers set the minimum retry delay.

import {
  assertEqual,
  assertInRange,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createVirtualTimeClient,
  test,
} from '../../harness.js'

// Years from the page's clock, so that only the response's Date header gives the right delay.
const DATE = 'Sun, 05 Jan 2020 09:03:00 GMT'
const EPOCH = Date.UTC(2020, 0, 5, 9, 3) / 1000

/** Sends a GET for each set of headers, and asserts the delay after a 503 that has them. */
async function assertRetryDelays(t, cases, reason) {
  const { api, getSendIntervals, getDelayReasons } = createVirtualTimeClient({ breaker: false })
  for (const [headers, minDelay, maxDelay] of cases) {
    const route = await t.addRoute([{ status: 503, headers }, {}])
    await api.get(route.url)
    assertInRange(getSendIntervals().at(-1), minDelay, maxDelay + 1, JSON.stringify(headers))
    if (reason) assertEqual(getDelayReasons().at(-1), reason, JSON.stringify(headers))
  }
}

test('every delay header format is parsed', (t) => {
  const headerSets = [
    { 'Retry-After': 7 },
    { 'Retry-After': [7, 7] },
    { 'Retry-After': 'Sun, 05 Jan 2020 09:03:07 GMT', Date: DATE },
    { 'Retry-After': 'Sunday, 05-Jan-20 09:03:07 GMT', Date: DATE },
    { 'Retry-After': 'Sun Jan  5 09:03:07 2020', Date: DATE },
    { 'retry-after-ms': '7000.0' },
    { 'retry-after-ms': 7000, 'Retry-After': 20 },
    { RateLimit: '"api";r=0;t=7' },
    { RateLimit: '"hour";r=50;t=3000, "burst";r=0;t=7' },
    { RateLimit: 'limit=10, remaining=0, reset=7' },
    { RateLimit: '"api";r=0;t=20', 'Retry-After': 7 },
    { 'RateLimit-Reset': 7 },
    { 'X-RateLimit-Reset': 7 },
    { 'X-RateLimit-Reset': EPOCH + 7, 'X-RateLimit-Remaining': 0, Date: DATE },
  ]
  return assertRetryDelays(
    t,
    headerSets.map((headers) => [headers, 7000, 8400]),
    'server',
  )
})

test('a malformed value, a past date and remaining quota fall back to the backoff', (t) => {
  const values = [
    '-5',
    'soon',
    '',
    '1e3',
    '0x10',
    'NaN',
    'é',
    'Sun, 32 Jan 2090 09:03:07 GMT',
    '2090-01-05',
    DATE,
    '0',
  ]
  const headerSets = [
    ...values.map((value) => ({ 'Retry-After': value })),
    { 'retry-after-ms': '-1' },
    { RateLimit: ';;t=,r' },
    { RateLimit: '"api";r=5;t=20' },
    { 'X-RateLimit-Reset': 20, 'X-RateLimit-Remaining': 5 },
  ]
  return assertRetryDelays(
    t,
    headerSets.map((headers) => [headers, 0, 1000]),
  )
})

test("a date is relative to the page's clock when CORS does not expose Date", async (t) => {
  const { api, getSendIntervals } = createVirtualTimeClient()
  const headers = { 'Retry-After': new Date(Date.now() + 8000).toUTCString(), Date: DATE }
  const route = await t.addRoute([{ status: 503, headers }, {}], {
    cors: { exposeHeaders: 'Retry-After' },
  })
  await api.get(route.url)
  assertInRange(getSendIntervals()[0], 7000, 9601)
})

for (const [seconds, jitter] of [
  [2, 1000],
  [20, 4000],
]) {
  test(`a delay of ${seconds} s has up to ${jitter} ms of jitter`, async () => {
    const fetch = async () =>
      new Response(null, { status: 429, headers: { 'Retry-After': seconds } })
    const { api, getEventsOfType } = createVirtualTimeClient({
      fetch,
      breaker: false,
      retry: { attempts: 2 },
    })
    await Promise.all(
      createArray(80, (index) => assertRejects(api.get(`/route${index}`), { attempts: 2 })),
    )
    const jitterSamples = getEventsOfType('attempt')
      .filter(({ timestamp }) => timestamp > 0)
      .map(({ timestamp }) => timestamp - seconds * 1000)
    assertEqual(jitterSamples.length, 80)
    assertInRange(Math.min(...jitterSamples), 0, jitter / 3)
    assertInRange(Math.max(...jitterSamples), (jitter * 2) / 3, jitter + 1)
  })
}

test('neither maxDelay nor retry.delay shortens a Retry-After delay', async (t) => {
  const { api, getSendIntervals } = createVirtualTimeClient()
  for (const retry of [{ maxDelay: 10 }, { delay: () => 0 }]) {
    const route = await t.addRoute([{ status: 429, headers: { 'Retry-After': 12 } }, {}])
    await api.get(route.url, { retry })
    assertInRange(getSendIntervals().at(-1), 12_000, 14_401)
  }
})

test('a delay past the deadline fails immediately and sets retryAt', async (t) => {
  const { api, clock } = createVirtualTimeClient()
  const cases = [
    [31, {}],
    [6, { totalTimeout: 5000 }],
    [9_999_999_999, {}],
    [301, { timeout: false }],
  ]
  for (const [seconds, options] of cases) {
    const route = await t.addRoute({ status: 429, headers: { 'Retry-After': seconds } })
    const { retryAt } = await assertRejects(api.get(route.url, options), {
      kind: 'http',
      outcome: 'rejected',
      attempts: 1,
    })
    assertInRange(retryAt - Date.now(), seconds * 1000, seconds * 1200 + 1000)
  }
  const overflowRoute = await t.addRoute({
    status: 503,
    headers: { 'Retry-After': '9'.repeat(400) },
  })
  await assertRejects(api.get(overflowRoute.url), { status: 503, attempts: 1 })
  assertEqual(clock.now(), 0)
})

test('a delay within the deadline is honored, even if its jitter could exceed it', async () => {
  const requestedUrls = new Set()
  const fetch = async (url) =>
    requestedUrls.has(url)
      ? new Response()
      : new Response(null, {
          status: 429,
          headers: { 'Retry-After': requestedUrls.add(url) && 28 },
        })
  const { api } = createVirtualTimeClient({ fetch, breaker: false })
  const responses = await Promise.all(createArray(30, (index) => api.get(`/x/${index}`)))
  assertOk(responses.every(({ ok }) => ok))
})

test('the final error has retryAt, even for a write that is not retried', async (t) => {
  const route = await t.addRoute({ status: 503, headers: { 'Retry-After': 2 } })
  const { api } = createVirtualTimeClient()
  for (const sendRequest of [api.get, api.post]) {
    const { retryAt } = await assertRejects(sendRequest(route.url))
    assertInRange(retryAt - Date.now(), 2000, 3000)
  }
  await assertRequestCount(route, 4)
})

test('a 429 with no readable delay header waits at least baseDelay', async (t) => {
  const { api, getSendIntervals } = createVirtualTimeClient({ breaker: false })
  const responses = [{ status: 429, headers: { 'Retry-After': 25 } }, {}]
  const route = await t.addRoute({}, { cors: { exposeHeaders: '' } })
  for (let round = 0; round < 8; round++) {
    await route.setResponses(responses)
    await api.get(route.url)
    assertInRange(getSendIntervals().at(-1), 1000, 2001)
  }
})
