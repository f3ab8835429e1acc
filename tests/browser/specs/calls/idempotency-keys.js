// Which requests get an idempotency key, and which are retried.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createFastRetryClient,
  createVirtualTimeClient,
  DROPPED_RESPONSE,
  getDistinctValues,
  test,
  UUID_PATTERN,
} from '../../harness.js'

const INVALID = { kind: 'invalid', outcome: 'not-sent' }

test('a payment whose response is dropped is charged once', async (t) => {
  for (const method of ['post', 'patch']) {
    const route = await t.addRoute([DROPPED_RESPONSE, { commit: true, status: 504 }, {}], {
      keys: true,
    })
    const call = createFastRetryClient({ idempotency: true })[method](route.url, {
      json: { amount: 499 },
    })
    assertEqual(await call.json(), { effect: 1 })
    assertEqual(getDistinctValues(await assertRequestCount(route, 3, 1), 'key'), [UUID_PATTERN])
  }
})

test("a browser's own resends carry the key, and charge once", async (t) => {
  const warmupRoute = await t.addRoute({ gate: 'warm' }, { keepAlive: true })
  const warmupRequests = createArray(4, (index) =>
    fetch(`${warmupRoute.url}/${index}`).then((response) => response.text()),
  )
  await warmupRoute.waitForRequests(4)
  await t.openGate('warm')
  await Promise.all(warmupRequests)
  const route = await t.addRoute([{ commit: true, reset: true, times: 2 }, {}], { keys: true })
  assertEqual(await createFastRetryClient({ idempotency: true }).post(route.url).json(), {
    effect: 1,
  })
  assertEqual(getDistinctValues(await assertRequestCount(route, 3, 1), 'key'), [UUID_PATTERN])
})

test('idempotent methods are retried without a key', async (t) => {
  for (const method of ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'QUERY']) {
    for (const idempotency of [undefined, true]) {
      const route = await t.addRoute([{ status: 502 }, {}])
      await createFastRetryClient({ idempotency })(route.url, { method })
      assertEqual(getDistinctValues(await assertRequestCount(route, 2), 'key'), [undefined], method)
    }
  }
})

test('a write without idempotency support has a key but is never retried', async (t) => {
  const responses = [
    { commit: true, status: 502 },
    DROPPED_RESPONSE,
    { status: 503, headers: { 'Retry-After': 0 } },
  ]
  const retry = { baseDelay: 2, statuses: [429, 502, 503], shouldRetry: () => true }
  for (const method of ['post', 'patch']) {
    for (const scripted of responses) {
      const route = await t.addRoute([scripted, {}])
      const { key } = await assertRejects(createClient({ retry })[method](route.url), {
        outcome: 'unknown',
        attempts: 1,
        key: UUID_PATTERN,
      })
      assertFields((await assertRequestCount(route, 1))[0], { key })
    }
  }
})

test('an unknown outcome without idempotency support names the idempotency option', async (t) => {
  await assertRejects(createClient().post((await t.addRoute(DROPPED_RESPONSE)).url), {
    message: /idempotency/,
  })
})

test('an unrecognized method is not retried', async (t) => {
  const route = await t.addRoute({ status: 503 })
  await assertRejects(createFastRetryClient()(route.url, { method: 'MERGE' }), {
    attempts: 1,
    outcome: 'unknown',
  })
})

test('idempotency false sends no key and disables retries of a POST', async (t) => {
  const route = await t.addRoute({ status: 503 })
  await assertRejects(createFastRetryClient({ idempotency: false }).post(route.url), {
    attempts: 1,
    key: undefined,
  })
  assertFields((await assertRequestCount(route, 1))[0], { key: undefined })
})

test('safe marks a POST as a read', async (t) => {
  for (const idempotency of [undefined, true]) {
    const route = await t.addRoute([{ status: 503 }, {}])
    await createFastRetryClient({ idempotency }).post(route.url, {
      safe: true,
      json: { query: '{ me }' },
    })
    assertEqual(getDistinctValues(await assertRequestCount(route, 2), 'key'), [undefined])
  }
})

test("safe false on a call overrides the client's, so the method decides", async (t) => {
  const route = await t.addRoute({ status: 502 })
  const api = createFastRetryClient({ safe: true })
  await assertRejects(api.post(route.url, { safe: false }), { attempts: 1, key: UUID_PATTERN })
  await assertRejects(api.get(route.url, { safe: false }), { attempts: 3 })
})

test("a client's safe does not make its PATCH or PUT a read", async (t) => {
  const route = await t.addRoute({ commit: true, status: 502 })
  const api = createFastRetryClient({ safe: true })
  await assertRejects(api.patch(route.url), { attempts: 1, key: UUID_PATTERN })
  await assertRejects(api.put(route.url, { retry: false }), { message: /may have applied/ })
})

test('every write has a key of its own, even an identical one', async (t) => {
  const route = await t.addRoute([{ status: 402 }, {}], { keys: true })
  const api = createClient({ idempotency: true })
  const createOrder = () => api.post(route.url, { json: { item: 1 } })
  await assertRejects(createOrder(), { outcome: 'rejected' })
  await createOrder()
  await Promise.all(createArray(10, createOrder))
  assertEqual(
    getDistinctValues(await assertRequestCount(route, 12, 11), 'key'),
    createArray(12, () => UUID_PATTERN),
  )
})

test('keys do not come from Math.random', async () => {
  Math.random = () => 0.5
  const keys = new Set()
  const fetch = async (_, { headers }) =>
    Response.json(keys.add(new Headers(headers).get('Idempotency-Key')).size)
  await Promise.all(createArray(300, () => createClient({ fetch }).post('/x')))
  assertEqual(
    [...keys],
    createArray(300, () => UUID_PATTERN),
  )
})

test('the header can be renamed, and the key quoted', async (t) => {
  const header = 'PayPal-Request-Id'
  const route = await t.addRoute([DROPPED_RESPONSE, {}], { keys: { header } })
  const api = createFastRetryClient({ idempotency: { header, quoted: true } })
  await api.post(route.url)
  const requests = await assertRequestCount(route, 2, 1)
  assertEqual(getDistinctValues(requests, 'key'), [/^"[\da-f-]{36}"$/])
  assertEqual(requests[0].headers['idempotency-key'], undefined)
  await api.post(route.url, { idempotencyKey: 'mine' })
  await api.post(route.url, { headers: { 'paypal-request-id': 'also mine' } })
  assertEqual(getDistinctValues(await route.getRequests(), 'key').slice(1), ['mine', 'also mine'])
})

test("the caller's key, in any form, is sent unchanged and enables retries", async (t) => {
  const key = 'Order-7/"A"'
  const senders = [
    (api, url) => api.post(url, { idempotencyKey: key }),
    (api, url) => api.post(url, { headers: { 'IDEMPOTENCY-key': key } }),
    (api, url) => api.post(url, { headers: new Headers({ 'Idempotency-Key': key }) }),
    (api, url) => api.post(url, { headers: [['idempotency-KEY', key]] }),
    (api, url) => api.post(url, { idempotencyKey: key, headers: { 'Idempotency-Key': key } }),
    (api, url) => api(new Request(url, { method: 'POST', headers: { 'idempotency-key': key } })),
    (api, url) => api.fetch(url, { method: 'POST', headers: { 'Idempotency-Key': key } }),
  ]
  for (const idempotency of [undefined, true, false]) {
    for (const sendRequest of senders) {
      const route = await t.addRoute([DROPPED_RESPONSE, {}], { keys: true })
      await sendRequest(createFastRetryClient({ idempotency }), route.url)
      assertEqual(
        getDistinctValues(await assertRequestCount(route, 2, 1), 'key'),
        [key],
        String(sendRequest),
      )
    }
  }
})

test("the caller's key is sent with a PUT or DELETE, and to another origin", async (t) => {
  const route = await t.addRoute({}, { cors: true })
  for (const method of ['put', 'delete', 'post'])
    await createClient()[method](route.url, { idempotencyKey: method })
  assertEqual(getDistinctValues(await route.getRequests(), 'key'), ['put', 'delete', 'post'])
})

test('a key from the client, a headers function or a hook is invalid', async (t) => {
  const route = await t.addRoute()
  const keyHeader = { 'idempotency-KEY': 'shared' }
  const createHookOptions = (beforeAttempt) => ({ hooks: { beforeAttempt } })
  const sources = [
    [{ headers: keyHeader }],
    [{ idempotencyKey: 'shared' }],
    [{ headers: () => keyHeader }],
    [{}, { headers: async () => keyHeader }],
    [{ idempotency: false }, { headers: () => keyHeader }],
    [createHookOptions(({ headers }) => headers.set('Idempotency-Key', 'shared'))],
    [createHookOptions(({ headers }) => headers.append('Idempotency-Key', 'shared'))],
    [{}, { idempotencyKey: 'one', headers: { 'Idempotency-Key': 'another' } }],
  ]
  for (const [index, [client, call]] of sources.entries()) {
    const sendWrite = async () => createClient(client).post(route.url, call)
    await assertRejects(sendWrite(), { ...INVALID, message: /key/i }, `Source ${index}`)
  }
  await assertRequestCount(route, 0)
})

test('a hook cannot drop the key', async (t) => {
  const route = await t.addRoute([DROPPED_RESPONSE, {}], { keys: true })
  const beforeAttempt = ({ attempt, headers }) => attempt > 1 && headers.delete('Idempotency-Key')
  await Promise.allSettled([
    createFastRetryClient({ idempotency: true, hooks: { beforeAttempt } }).post(route.url),
  ])
  assertEqual(getDistinctValues(await route.getRequests(), 'key'), [UUID_PATTERN])
  assertEqual((await route.getEffects()).length, 1)
})

test('no-cors is invalid with idempotency support, and omits the key without it', async (t) => {
  const route = await t.addRoute({}, { cors: true })
  const expected = { ...INVALID, message: /no-cors/ }
  const mode = 'no-cors'
  await assertRejects(createClient({ idempotency: true }).post(route.url, { mode }), expected)
  await assertRejects(createClient({ mode }).post(route.url, { idempotencyKey: 'k' }), expected)
  await assertRejects(
    createClient({ idempotency: true })(new Request(route.url, { method: 'POST', mode })),
    expected,
  )
  await createClient().post(route.url, { mode })
  assertFields((await assertRequestCount(route, 1))[0], { key: undefined })
})

test('CORS that disallows the key header works without idempotency, and is diagnosed with it', async (t) => {
  const route = await t.addRoute({}, { cors: { allowHeaders: 'content-type' } })
  assertOk((await createClient().post(route.url, { json: {} })).ok)
  await assertRejects(createFastRetryClient({ idempotency: true }).post(route.url, { json: {} }), {
    kind: 'network',
    outcome: 'unknown',
    message: /CORS.*Idempotency-Key/i,
  })
  assertFields((await assertRequestCount(route, 1))[0], { key: undefined })
})

test('a cross-origin server with idempotency support receives the key', async (t) => {
  const route = await t.addRoute([{ commit: true, status: 502 }, {}], { cors: true, keys: true })
  await createFastRetryClient({ idempotency: true }).post(route.url, { json: {} })
  assertEqual(getDistinctValues(await assertRequestCount(route, 2, 1), 'key'), [UUID_PATTERN])
})

test('a POST that fails CORS may have arrived', async (t) => {
  const route = await t.addRoute({}, { cors: { origin: false } })
  await assertRejects(createFastRetryClient().post(route.url, { body: 'x' }), {
    kind: 'network',
    outcome: 'unknown',
  })
  await assertRequestCount(route, 1, 1)
})

test('nothing is resent after the ttl', async (t) => {
  const route = await t.addRoute({ status: 503 })
  const { api } = createVirtualTimeClient({
    idempotency: { ttl: 2500 },
    retry: { attempts: 9, delay: () => 1000 },
  })
  await assertRejects(api.post(route.url), { outcome: 'unknown', attempts: 3 })
  await assertRequestCount(route, 3)
})

for (const [hours, requestCount] of [
  [23.9, 2],
  [24.1, 1],
]) {
  test(`after a ${hours}-hour suspend a write has been sent ${requestCount} times`, async (t) => {
    const route = await t.addRoute([DROPPED_RESPONSE, {}], { keys: true })
    let attempts = 0
    // The clock jumps immediately before the send, after every earlier check.
    const headers = () => void (++attempts === 2 && clock.advanceWallClock(hours * 3_600_000))
    const { api, clock } = createVirtualTimeClient({ idempotency: true, timeout: false, headers })
    await Promise.allSettled([api.post(route.url)])
    await assertRequestCount(route, requestCount, 1)
  })
}

test('TanStack Query, with its own retries off, sends 3 requests under one key', async (t) => {
  globalThis.process = { env: {} }
  const { MutationObserver, QueryClient, QueryObserver } = await import(
    '/node_modules/@tanstack/query-core/build/modern/index.js'
  )
  const [reads, writes] = [await t.addRoute({ status: 500 }), await t.addRoute({ status: 500 })]
  const api = createFastRetryClient({ idempotency: true })
  const queries = new QueryClient({ defaultOptions: { queries: { retry: false } } })
  const queryFn = ({ signal }) => api.get(reads.url, { signal }).json()
  const { error } = await new QueryObserver(queries, { queryKey: ['cart'], queryFn }).refetch()
  assertFields(error, { kind: 'http', attempts: 3 })
  await assertRejects(
    new MutationObserver(queries, { mutationFn: () => api.post(writes.url) }).mutate(),
  )
  await assertRequestCount(reads, 3)
  assertEqual(getDistinctValues(await assertRequestCount(writes, 3), 'key'), [UUID_PATTERN])
})
