// The options that change how a request is encoded, and how its response is delivered.

import { replaceOption } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  createFastRetryClient,
  DROPPED_RESPONSE,
  getRejection,
  test,
} from '../../harness.js'

export const runsInNode = true

const BIG_ID = '9007199254740993'

test('parseJson and stringifyJson keep a 64-bit id, in errors too', async (t) => {
  const headers = { 'Content-Type': 'application/json' }
  const route = await t.addRoute([
    { text: BIG_ID, headers },
    { text: BIG_ID, headers },
    { status: 404, text: BIG_ID, headers },
  ])
  const api = createFastRetryClient({ parseJson: BigInt, stringifyJson: String })
  assertOk((await api.post(route.url, { json: BigInt(BIG_ID) }).json()) === BigInt(BIG_ID))
  assertOk((await api.get(route.url).toResult()).data === BigInt(BIG_ID))
  assertOk((await getRejection(api.get(route.url))).data === BigInt(BIG_ID))
  const [request] = await route.getRequests()
  assertEqual([request.body, request.headers['content-type']], [BIG_ID, 'application/json'])
})

test('an exception in stringifyJson sends nothing, and one in parseJson is applied', async (t) => {
  const route = await t.addRoute({})
  const throwError = () => BigInt('x')
  const api = createFastRetryClient()
  await assertRejects(api.post(route.url, { json: 1, stringifyJson: throwError }), {
    outcome: 'not-sent',
  })
  await assertRejects(api.post(route.url, { parseJson: throwError }).json(), {
    kind: 'parse',
    outcome: 'applied',
  })
  await assertRequestCount(route, 1)
})

test('throwHttpErrors: false resolves with the last response, after retries', async (t) => {
  const route = await t.addRoute([
    { status: 503 },
    { status: 404, json: 'missing' },
    { status: 500 },
  ])
  const api = createFastRetryClient({ throwHttpErrors: false })
  assertEqual(await api.get(route.url).json(), 'missing')
  assertEqual((await api.get(route.url)).status, 500)
  await assertRejects(
    api.get(route.url, { retry: false, throwHttpErrors: (status) => status >= 500 }),
    { status: 500 },
  )
})

test('throwHttpErrors: false still rejects a write whose outcome is unknown', async (t) => {
  const api = createFastRetryClient({ throwHttpErrors: false, idempotency: true })
  for (const responses of [{ status: 502 }, [DROPPED_RESPONSE, { status: 403 }]]) {
    await assertRejects(api.post((await t.addRoute(responses)).url), { outcome: 'unknown' })
  }
  assertEqual((await api.post((await t.addRoute({ status: 422 })).url)).status, 422)
})

test('beforeError hooks run once, in order, and can change or replace the error', async (t) => {
  const route = await t.addRoute([{ status: 503, times: 3 }, { status: 404 }])
  const appendText =
    (text) =>
    ({ error }) => {
      error.message += text
    }
  const api = createFastRetryClient({ hooks: { beforeError: appendText(' a') } })
  const call = api.get(route.url, {
    hooks: { beforeError: async (context) => appendText(' b')(context) },
  })
  await assertRejects(call, { status: 503, message: /[^a] a b$/ })
  const replacement = new RangeError('Replaced')
  assertOk(
    (await getRejection(api.get(route.url, { hooks: { beforeError: () => replacement } }))) ===
      replacement,
  )
})

test('beforeError sees a parse error, and its exception keeps the outcome', async (t) => {
  const route = await t.addRoute([{ text: '{' }, DROPPED_RESPONSE])
  const kinds = []
  const api = createFastRetryClient({
    hooks: { beforeError: ({ error }) => void kinds.push(error.kind) },
  })
  await assertRejects(api.get(route.url).json(), { kind: 'parse' })
  await assertRejects(api.post(route.url, { hooks: { beforeError: () => BigInt('x') } }), {
    outcome: 'unknown',
  })
  assertEqual(kinds, ['parse', 'network'])
})

test('afterResponse replaces what the caller and later hooks receive', async (t) => {
  const route = await t.addRoute({ json: { data: 7 } })
  const unwrapData = async ({ response }) => Response.json((await response.json()).data)
  const doubleValue = async ({ response }) => Response.json(2 * (await response.json()))
  const api = createFastRetryClient({ hooks: { afterResponse: [unwrapData, doubleValue] } })
  assertEqual(await api.get(route.url).json(), 14)
})

test('a replacement response does not change the outcome', async (t) => {
  const createApi = (status) =>
    createFastRetryClient({
      idempotency: true,
      hooks: { afterResponse: () => new Response('{}', { status }) },
    })
  await assertRejects(createApi(400).post((await t.addRoute({})).url), {
    status: 400,
    outcome: 'applied',
  })

  const failingRoute = await t.addRoute({ status: 502, commit: true }, { keys: true })
  const operation = createApi(200).operation()
  await operation.run((http) => http.post(failingRoute.url)).catch(() => {})
  assertFields(operation.state, { status: 'unknown' })
  await assertRouteCounts(failingRoute, 3, 1, 1)
})

test('stringifySearchParams serializes nested values, which are otherwise invalid', async (t) => {
  const route = await t.addRoute({})
  const searchParams = { filter: { status: 'a&b' } }
  const api = createFastRetryClient({ searchParams: { version: 2 } })
  await assertRejects(api.get(route.url, { searchParams }), {
    kind: 'invalid',
    message: /stringifySearchParams/,
  })
  const stringifySearchParams = ({ filter }) =>
    `filter[status]=${encodeURIComponent(filter.status)}`
  await api.get(route.url, { searchParams, stringifySearchParams })
  const [request] = await assertRequestCount(route, 1)
  assertEqual(
    [...new URL(request.url, route.url).searchParams],
    [
      ['version', '2'],
      ['filter[status]', 'a&b'],
    ],
  )
})

test('extend replaces or removes inherited headers and hooks, and does not change its parent', async (t) => {
  const route = await t.addRoute({})
  const setHeader =
    (name) =>
    ({ headers }) =>
      headers.set(name, '1')
  const api = createFastRetryClient({
    headers: () => ({ 'X-A': '1', 'X-B': '1' }),
    hooks: { beforeAttempt: setHeader('X-C') },
  })
  const cases = [
    [{ headers: { 'x-a': undefined } }, 'x-b x-c'],
    [{ headers: replaceOption({ 'X-D': '1' }) }, 'x-c x-d'],
    [{ hooks: { beforeAttempt: replaceOption(setHeader('X-D')) } }, 'x-a x-b x-d'],
    [{ hooks: replaceOption({}) }, 'x-a x-b'],
    [{}, 'x-a x-b x-c'],
  ]
  for (const [options, expected] of cases) {
    await api.extend(options).get(route.url)
    const names = Object.keys((await route.getRequests()).at(-1).headers)
    assertEqual(
      names
        .filter((name) => name.startsWith('x-'))
        .sort()
        .join(' '),
      expected,
    )
  }
})

test('a 413 is retried only with Retry-After', async (t) => {
  const route = await t.addRoute([
    { status: 413, headers: { 'Retry-After': 0 } },
    { status: 413 },
    {},
  ])
  await assertRejects(createFastRetryClient().put(route.url), { status: 413, attempts: 2 })
})

test('isUnauthorized makes a login redirect refresh the session and resend under the key', async (t) => {
  const login = await t.addRoute({
    text: '<!doctype html>',
    headers: { 'Content-Type': 'text/html' },
  })
  const orders = await t.addRoute(
    [{ status: 302, headers: { Location: login.url } }, { json: 'ordered' }],
    { keys: true },
  )
  let refreshCount = 0
  const api = createFastRetryClient({
    idempotency: true,
    isUnauthorized: ({ url }) => url === login.url,
    onUnauthorized: () => refreshCount++,
  })
  assertEqual([await api.post(orders.url, { json: {} }).json(), refreshCount], ['ordered', 1])
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a response that is still unauthorized after the refresh rejects', async (t) => {
  const route = await t.addRoute({ json: { signedOut: true } })
  const isUnauthorized = async (response) => (await response.json()).signedOut
  await assertRejects(createFastRetryClient({ isUnauthorized, onUnauthorized() {} }).get(route.url))
  await assertRequestCount(route, 2)
})
