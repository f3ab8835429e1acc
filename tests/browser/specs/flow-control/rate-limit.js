// The adaptive rate limiter, and `rateLimit`.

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
} from '../../harness.js'

export const runsInNode = true

const POST = { method: 'POST' }

/** A stubbed server that accepts 10 requests in each second, and responds with `headers` past that. */
function createLimitedServer(headers) {
  const server = { acceptedIds: [], rejectionCount: 0 }
  let windowEnd = 0
  let usedCount = 0
  server.fetch = async (url) => {
    if (performance.now() >= windowEnd) [windowEnd, usedCount] = [performance.now() + 1000, 0]
    if (++usedCount > 10) {
      server.rejectionCount++
      return new Response(null, { status: 429, headers })
    }
    server.acceptedIds.push(Number(`${url}`.split('/').at(-1)))
    return new Response(null)
  }
  return server
}

/** Makes `count` POSTs at once through `send`, and asserts that all succeed. */
async function sendBurst(sendRequest, baseUrl, count) {
  const responses = await Promise.all(
    createArray(count, (id) => sendRequest(`${baseUrl}/${id}`, POST)),
  )
  assertOk(responses.every(({ ok }) => ok))
}

for (const method of ['post', 'fetch']) {
  for (const headers of [{ 'Retry-After': 1 }, {}]) {
    test(`api.${method}: 300 POSTs all pass a limit of 10/s, with ${JSON.stringify(headers)}`, async (t) => {
      const { url: baseUrl } = await t.addRoute()
      const server = createLimitedServer(headers)
      const { api, clock, getDelayReasons } = createVirtualTimeClient({ fetch: server.fetch })
      await sendBurst(api[method], baseUrl, 300)
      assertEqual(server.acceptedIds.length, 300)
      assertInRange(server.rejectionCount, 1, 75, '429s')
      assertInRange(clock.now(), 29_000, 36_000, 'The duration')
      assertOk(getDelayReasons().includes('rate-limit'))
      assertEqual(clock.getTimerCount(), 0, 'Remaining timers')
    })
  }

  test(`api.${method}: with rateLimit there is no 429, and calls are served in order`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    const server = createLimitedServer()
    const rateLimit = { perSecond: 10 }
    const { api, clock } = createVirtualTimeClient({ fetch: server.fetch, rateLimit, retry: false })
    await sendBurst(api[method], baseUrl, 60)
    assertFields(server, { rejectionCount: 0 })
    assertEqual(
      server.acceptedIds,
      createArray(60, (id) => id),
    )
    assertInRange(clock.now(), 5900, 6500)
  })

  test(`api.${method}: a 429 pauses its route, and no other route or user`, async (t) => {
    const limited = await t.addRoute([{ status: 429, headers: { 'Retry-After': 5 } }, {}])
    const other = await t.addRoute()
    let user = 'ada'
    const { api, clock, getEventsOfType } = createVirtualTimeClient({ scope: () => user })
    await Promise.allSettled([api[method](limited.url, { ...POST, retry: false })])
    await api[method](other.url, POST)
    user = 'grace'
    await api[method](limited.url, POST)
    assertEqual(clock.now(), 0)
    user = 'ada'
    await api[method](limited.url, POST)
    assertInRange(clock.now(), 5000, 6001)
    assertFields(getEventsOfType('wait')[0], { reason: 'rate-limit' })
    await assertRequestCount(limited, 3, 2)
  })
}

test('a success that leaves no quota pauses the route, but its Retry-After does not', async (t) => {
  const { api, getSendIntervals } = createVirtualTimeClient()
  for (const [headers, delay] of [
    [{ RateLimit: '"api";r=0;t=7' }, 7000],
    [{ 'X-RateLimit-Remaining': 0, 'X-RateLimit-Reset': 7 }, 7000],
    [{ RateLimit: '"api";r=1;t=7' }, 0],
    [{ 'Retry-After': 7 }, 0],
  ]) {
    const route = await t.addRoute([{ status: 202, headers }, {}])
    await api.get(route.url)
    await api.get(route.url)
    assertInRange(getSendIntervals().at(-1), delay, delay + 1, JSON.stringify(headers))
  }
})

test('a pause that exceeds totalTimeout refuses a call without sending it', async (t) => {
  const route = await t.addRoute({ status: 429, headers: { 'Retry-After': 3600 } })
  const { api } = createVirtualTimeClient()
  await assertRejects(api.get(route.url), { status: 429 })
  const { retryAt } = await assertRejects(api.post(route.url), {
    kind: 'circuit-open',
    outcome: 'not-sent',
    message: /rate limit is exhausted/,
  })
  assertEqual(retryAt - Date.now(), 3_600_000)
  await assertRequestCount(route, 1)
})

test('rateLimit.burst is sent at once, and the limit is shared by routes and by extend()', async (t) => {
  const { url: baseUrl } = await t.addRoute()
  const fetch = async () => new Response(null)
  const rateLimit = { perSecond: 1, burst: 3 }
  const { api, client, getEventsOfType } = createVirtualTimeClient({ fetch, rateLimit })
  await client.extend({ timeout: 5000 }).get(baseUrl)
  await Promise.all(['a', 'b', 'c'].map((name) => api.get(`${baseUrl}/${name}`)))
  const [first, second, third] = getEventsOfType('attempt').map(({ timestamp }) => timestamp)
  assertEqual([first, second], [0, 0])
  assertInRange(third, 1000, 1150)
})

test('a paced call outlasts the default totalTimeout, but not one that the caller set', async (t) => {
  const { url: baseUrl } = await t.addRoute()
  const fetch = async () => new Response(null)
  const { api, clock } = createVirtualTimeClient({ fetch, rateLimit: { perSecond: 0.05 } })
  const calls = createArray(5, () => api.post(baseUrl))
  const limitedCall = api.post(baseUrl, { totalTimeout: 30_000 })
  await assertRejects(limitedCall, { kind: 'timeout', outcome: 'not-sent' })
  await Promise.all(calls)
  assertInRange(clock.now(), 80_000, 85_000)
})

test('on a server, credentials separate the limits of users', { only: ['node'] }, async (t) => {
  const route = await t.addRoute([{ status: 429, headers: { 'Retry-After': 5 } }, {}])
  let user = 'ada'
  const { api, clock } = createVirtualTimeClient({ headers: async () => ({ authorization: user }) })
  await assertRejects(api.get(route.url, { retry: false }), { status: 429 })
  user = 'grace'
  await api.get(route.url)
  assertEqual(clock.now(), 0)
  user = 'ada'
  await api.get(route.url)
  assertInRange(clock.now(), 5000, 6001)
})
