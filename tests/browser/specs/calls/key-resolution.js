// With `idempotency.resolve`, a call that would end `unknown` looks its key up first.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertInRange,
  assertRejects,
  assertRequestCount,
  createFastRetryClient,
  createVirtualTimeClient,
  DROPPED_RESPONSE,
  test,
} from '../../harness.js'

export const runsInNode = true

const createCompleted = (response) => ({ json: { state: 'completed', response } })

/** A route that drops every response, a resolve endpoint, and a client that uses it. */
async function createFixture(t, lookupResponses, options) {
  const orders = await t.addRoute(DROPPED_RESPONSE, { keys: true })
  const lookups = await t.addRoute(lookupResponses)
  const idempotency = { resolve: lookups.url }
  return {
    orders,
    lookups,
    api: createFastRetryClient({ scope: 'zoë 1%', idempotency, ...options }),
  }
}

test('a completed key resolves the call with the stored response', async (t) => {
  const stored = { status: 201, headers: { 'x-order': '7' }, body: '{"id":"é"}' }
  const { orders, lookups, api } = await createFixture(t, createCompleted(stored))
  const response = await api.post(orders.url, { json: 1 })
  assertEqual([response.status, response.headers.get('x-order')], [201, '7'])
  assertEqual(await response.json(), { id: 'é' })
  const [write] = await assertRequestCount(orders, 3, 1)
  const [lookup] = await assertRequestCount(lookups, 1)
  const { key, ageMs } = JSON.parse(lookup.body)
  assertEqual([key, lookup.key], [write.key, undefined])
  assertInRange(ageMs, 0, 90_000)
  for (const { headers } of [write, lookup])
    assertEqual(headers['idempotency-scope'], 'zo%C3%AB%201%25')
})

test('api.fetch receives a stored binary body', async (t) => {
  const stored = { status: 200, body: btoa('\xff\x00'), encoding: 'base64' }
  const { orders, api } = await createFixture(t, createCompleted(stored))
  const response = await api.fetch(orders.url, { method: 'POST' })
  assertEqual([...new Uint8Array(await response.arrayBuffer())], [255, 0])
})

for (const [title, lookupResponse, expected] of [
  [
    'a stored decline',
    createCompleted({ status: 402, body: '"no"' }),
    { kind: 'http', status: 402, data: 'no', outcome: 'rejected' },
  ],
  ['a stored 500', createCompleted({ status: 500 }), { kind: 'http', outcome: 'unknown' }],
  ['closed', { json: { state: 'closed' } }, { kind: 'network', outcome: 'rejected' }],
  ['running', { json: { state: 'running' } }, { kind: 'network', outcome: 'unknown' }],
  ['interrupted', { json: { state: 'interrupted' } }, { outcome: 'unknown' }],
  ['expired', { json: { state: 'expired' } }, { outcome: 'unknown' }],
  ['completed without a response', createCompleted(), { outcome: 'unknown' }],
  [
    'a failed look-up',
    { status: 503, json: { state: 'closed' } },
    { kind: 'network', outcome: 'unknown' },
  ],
  ['a login page', { text: '<html>closed' }, { kind: 'network', outcome: 'unknown' }],
]) {
  test(`${title} gives the outcome ${expected.outcome}`, async (t) => {
    const { orders, api } = await createFixture(t, lookupResponse)
    await assertRejects(api.post(orders.url), { attempts: 3, ...expected })
  })
}

test('a function resolves keys for another backend', async (t) => {
  const resolve = async ({ key, scope }) => ({
    state: 'completed',
    response: Response.json({ key, scope }),
  })
  const { orders, api } = await createFixture(t, {}, { idempotency: { resolve } })
  const result = await api.post(orders.url).json()
  assertEqual(result, { key: (await orders.getRequests())[0].key, scope: 'zoë 1%' })
})

test('nothing is looked up after a rejection, a cancellation or a change of user', async (t) => {
  let user = 'ann'
  const { orders, lookups, api } = await createFixture(
    t,
    { json: { state: 'closed' } },
    { scope: () => user },
  )
  const changeUser = ({ type }) => {
    if (type === 'attempt-end') user = 'bob'
  }
  await assertRejects(api.post(orders.url, { retry: false, onEvent: changeUser }), {
    outcome: 'unknown',
  })
  await orders.setResponses([{ status: 400 }, { hang: true }])
  await assertRejects(api.post(orders.url), { outcome: 'rejected' })
  const controller = new AbortController()
  const call = api.post(orders.url, { signal: controller.signal })
  await orders.waitForRequests(3)
  controller.abort()
  await assertRejects(call, { kind: 'aborted', outcome: 'unknown' })
  await assertRequestCount(lookups, 0)
})

test('a look-up that hangs ends at totalTimeout, with the original failure', async (t) => {
  const orders = await t.addRoute(DROPPED_RESPONSE)
  const lookups = await t.addRoute({ hang: true })
  const options = { scope: 'ann', idempotency: { resolve: lookups.url }, retry: false }
  const { api, clock } = createVirtualTimeClient(options, { manual: true })
  const expected = { kind: 'network', outcome: 'unknown' }
  const rejection = assertRejects(api.post(orders.url, { totalTimeout: 2000 }), expected)
  await lookups.waitForRequests()
  await clock.advance(2000)
  await rejection
  await lookups.waitUntilIdle()
})

test('a key is looked up only on the server that received it', async (t) => {
  const billing = await t.addRoute([DROPPED_RESPONSE, { json: { state: 'running' } }])
  const shipping = await t.addRoute({ json: { state: 'closed' } })
  const api = createClient({
    baseUrl: shipping.url,
    scope: 'ann',
    idempotency: { resolve: 'resolve' },
    retry: false,
  })
  await assertRejects(api.post('orders', { baseUrl: billing.url }), { outcome: 'unknown' })
  assertEqual((await assertRequestCount(billing, 2))[1].url, `${billing.path}/resolve`)

  const otherOrigin = await t.addRoute({}, { cors: true })
  const withoutBaseUrl = createClient({ scope: 'ann', idempotency: { resolve: shipping.url } })
  await assertRejects(withoutBaseUrl.post(otherOrigin.url), { kind: 'invalid', message: /resolve/ })
  await assertRequestCount(shipping, 0)
})

test('resolve without scope is invalid', async () => {
  const createUnscopedClient = async () => createClient({ idempotency: { resolve: 'resolve' } })
  await assertRejects(createUnscopedClient(), { kind: 'invalid', message: /scope/ })
})

test('the key can be in the query, and is the same in every attempt', async (t) => {
  const route = await t.addRoute([{ status: 503 }, {}])
  const api = createFastRetryClient({ idempotency: { searchParam: 'request id' } })
  await api.post(`${route.url}?a=b%20c`)
  await api.post(`${route.url}?request+id=own`)
  await api.get(route.url)
  const [first, second, own, read] = await assertRequestCount(route, 4)
  assertFields(first, { url: /\?a=b%20c&request\+id=[\da-f-]{36}$/, key: undefined })
  assertEqual(
    [second.url, own.url, read.url],
    [first.url, `${route.path}?request+id=own`, route.path],
  )
})

test('the key can be in a JSON body, at any depth, or in a form', async (t) => {
  const route = await t.addRoute([{ status: 503 }, {}])
  const api = createFastRetryClient({ idempotency: { bodyField: 'payment.token' } })
  const json = { payment: { amount: 1 } }
  await api.post(route.url, { json })
  await api.post(route.url, { json: { payment: { token: 'own' } } })
  await api.post(route.url, { body: new URLSearchParams({ a: '1' }) })
  await api.post(route.url, { body: new FormData(), idempotencyKey: 'k' })
  await assertRejects(api.post(route.url, { body: 'text' }), {
    kind: 'invalid',
    message: /bodyField/,
  })
  const [first, second, own, encoded, multipart] = await assertRequestCount(route, 5)
  assertFields(first, { body: /^{"payment":{"amount":1,"token":"[\da-f-]{36}"}}$/, key: undefined })
  assertEqual([second.body, own.body], [first.body, '{"payment":{"token":"own"}}'])
  assertEqual(
    [encoded.body, multipart.body],
    [/^a=1&payment.token=[\da-f-]{36}$/, /name="payment.token"\r\n\r\nk\r\n/],
  )
  assertEqual(json, { payment: { amount: 1 } })
})
