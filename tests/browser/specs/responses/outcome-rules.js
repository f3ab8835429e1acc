// The outcome and the request count that each kind of response gives a write.

import { createClient } from 'steadfetch'
import { checkEachCase } from '../../../support/case-table.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  createFastRetryClient,
  createVirtualTimeClient,
  DROPPED_RESPONSE,
  getDistinctValues,
  getRejection,
  test,
  waitUntil,
} from '../../harness.js'

export const runsInNode = true

const REPLAY_HEADERS = [
  'Idempotent-Replayed',
  'Idempotency-Replayed',
  'X-Idempotent-Replayed',
  'idempotent-replayed',
]
const NAME_TAKEN = { status: 409, json: { error: 'name taken' } }

const createKeyedClient = (options) =>
  createVirtualTimeClient({ idempotency: true, breaker: false, ...options }).api

test('a 409 that explains a conflict is rejected after one request', (t) => {
  const api = createKeyedClient()
  const conflicts = {
    'an error field': NAME_TAKEN,
    PostgREST: { status: 409, json: { code: '23505', message: 'duplicate key value' } },
    tRPC: {
      status: 409,
      json: [{ error: { message: 'Slug exists', data: { code: 'CONFLICT' } } }],
    },
    'problem details': {
      status: 409,
      json: { title: 'Conflict', status: 409, detail: 'Seat 4A is booked' },
      headers: { 'Content-Type': 'application/problem+json' },
    },
    'plain text': { status: 409, text: 'Email already registered' },
    'another language': { status: 409, json: { message: '名前は既に使われています' } },
  }
  return checkEachCase(conflicts, async (conflict) => {
    const users = await t.addRoute([conflict, conflict, {}])
    await assertRejects(api.post(users.url), {
      kind: 'http',
      status: 409,
      outcome: 'rejected',
      attempts: 1,
      data: conflict.json ?? conflict.text,
    })
    const response = await api.fetch(users.url, { method: 'POST' })
    assertEqual(response.status, 409)
    assertEqual(await response.text(), conflict.text ?? JSON.stringify(conflict.json))
    assertOk((await api.post(users.url, { json: 'corrected' })).ok)
    await assertRouteCounts(users, 3, 3, 1)
  })
})

test('a first response with an in-progress indicator is polled with the same key', (t) => {
  const api = createKeyedClient()
  const inProgressResponses = {
    'an empty 409': { status: 409, text: '' },
    'a 409 with its reason phrase': { status: 409, text: 'Conflict' },
    'a 409 with an empty object': { status: 409, json: {} },
    'a 409 that restates its status': { status: 409, json: { statusCode: 409, error: 'Conflict' } },
    'a 409 with Retry-After': { ...NAME_TAKEN, headers: { 'Retry-After': 1 } },
    'a 409 with retry-after-ms': { ...NAME_TAKEN, headers: { 'retry-after-ms': 200 } },
    Stripe: { status: 409, json: { error: { code: 'idempotency_key_in_use' } } },
    'Stripe-Should-Retry': { ...NAME_TAKEN, headers: { 'Stripe-Should-Retry': 'true' } },
    'the IETF draft': {
      status: 409,
      json: { title: 'A request is outstanding for this Idempotency-Key' },
    },
    'express-idempotency': {
      status: 409,
      text: 'A previous request is still in progress for this key.',
    },
    'Adyen, 409': { status: 409, json: { errorCode: '704' } },
    'Adyen, 422': {
      status: 422,
      json: { status: 422, errorCode: '704', message: 'request already processed or in progress' },
    },
    'Mercado Pago': { status: 423, json: { message: 'Resource locked' } },
  }
  return checkEachCase(inProgressResponses, async (inProgressResponse) => {
    const orders = await t.addRoute([inProgressResponse, inProgressResponse, { json: 'paid' }])
    assertEqual(await api.post(orders.url).json(), 'paid')
    await assertRouteCounts(orders, 3, 1, 1)
  })
})

test('a write that is still in progress at the deadline is unknown', async (t) => {
  const orders = await t.addRoute({ status: 422, json: { errorCode: '704' } })
  await assertRejects(createKeyedClient({ totalTimeout: 3000 }).post(orders.url), {
    status: 422,
    outcome: 'unknown',
  })
})

test('after an unknown attempt, any unmarked 409 is polled', async (t) => {
  const orders = await t.addRoute([DROPPED_RESPONSE, NAME_TAKEN, NAME_TAKEN, {}], { keys: true })
  assertEqual(await createKeyedClient().post(orders.url).json(), { effect: 1 })
  await assertRouteCounts(orders, 4, 1, 1)
})

test('a replay header overrides every in-progress indicator', (t) => {
  const api = createKeyedClient()
  const createCase = (value, response, headers) => ({
    ...response,
    headers: { 'Idempotent-Replayed': value, ...headers },
  })
  const responses = {
    'an empty 409': createCase('true', { status: 409, text: '' }),
    'a first, stored 409': createCase('false', { status: 409, text: '' }),
    'Retry-After': createCase('true', NAME_TAKEN, { 'Retry-After': 1 }),
    'code 704': createCase('true', { status: 422, json: { errorCode: '704' } }),
  }
  return checkEachCase(responses, async (response) => {
    const orders = await t.addRoute(response)
    await assertRejects(api.post(orders.url), { outcome: 'rejected', attempts: 1 })
  })
})

test('after an unknown attempt, a 4xx with any replay header spelling is final', (t) => {
  const api = createKeyedClient()
  const cases = REPLAY_HEADERS.flatMap((name) =>
    [
      [402, 'true'],
      [400, 'True'],
      [422, 'false'],
    ].map(([status, value]) => [
      `${status} ${name}: ${value}`,
      { status, headers: { [name]: value } },
    ]),
  )
  return checkEachCase(Object.fromEntries(cases), async (response) => {
    const orders = await t.addRoute([{ drop: true }, response])
    await assertRejects(api.post(orders.url), {
      status: response.status,
      outcome: 'rejected',
      attempts: 2,
    })
  })
})

for (const status of [402, 422]) {
  test(`after an unknown attempt, an unmarked ${status} is confirmed with one request`, (t) => {
    const api = createKeyedClient()
    const marked = { status, headers: { 'Idempotent-Replayed': 'true' } }
    const cases = {
      'a gateway in front of the server': [[DROPPED_RESPONSE, { status }], 'unknown', 3],
      'a server that stored it': [[{ drop: true }, { status }, marked], 'rejected', 3],
      'on the last attempt': [[{ drop: true, times: 2 }, { status }, marked], 'rejected', 4],
      'with no unknown attempt': [[{ status }], 'rejected', 1],
    }
    return checkEachCase(cases, async ([responses, outcome, requestCount]) => {
      const orders = await t.addRoute(responses, { keys: true })
      await assertRejects(api.post(orders.url), { status, outcome })
      assertEqual(
        getDistinctValues(await assertRequestCount(orders, requestCount), 'key').length,
        1,
      )
    })
  })
}

test('a confirmation that reaches the server returns the stored success', async (t) => {
  const orders = await t.addRoute([DROPPED_RESPONSE, { status: 402 }, {}], { keys: true })
  assertEqual(await createKeyedClient().post(orders.url).json(), { effect: 1 })
  await assertRouteCounts(orders, 3, 1, 1)
})

test('408 and 499 are unknown for a write, and rejected for a read', async (t) => {
  for (const status of [408, 499]) {
    const orders = await t.addRoute({ commit: true, status })
    const api = createClient({ retry: false })
    for (const method of ['post', 'put', 'patch', 'delete']) {
      await assertRejects(api[method](orders.url), { status, outcome: 'unknown' }, method)
    }
    await assertRejects(api.get(orders.url), { status, outcome: 'rejected' })
  }
})

test('a 408 after the commit is retried with the same key, and only with a key', async (t) => {
  const responses = [{ commit: true, status: 408 }, {}]
  const keyed = await t.addRoute(responses, { keys: true })
  await createFastRetryClient({ idempotency: true }).post(keyed.url)
  await assertRouteCounts(keyed, 2, 1, 1)

  const unkeyed = await t.addRoute(responses)
  await assertRejects(createFastRetryClient().post(unkeyed.url), { outcome: 'unknown' })
  await assertRequestCount(unkeyed, 1, 1)
})

test('a 429 or 425 is retried for any method without idempotency support', (t) => {
  const api = createKeyedClient({ idempotency: undefined })
  const cases = {
    'POST 429': ['POST', 429],
    'POST 425': ['POST', 425],
    'PATCH 429': ['PATCH', 429],
    'a custom method': ['MERGE', 429],
    'idempotency: false': ['POST', 429, { idempotency: false }],
  }
  return checkEachCase(cases, async ([method, status, options]) => {
    const orders = await t.addRoute([{ status, times: 2 }, {}])
    assertOk((await api.fetch(orders.url, { method, ...options })).ok)
    await assertRequestCount(orders, 3, 1)
  })
})

test('without idempotency support, retries after a 429 stop at the first unknown attempt', async (t) => {
  const orders = await t.addRoute([{ status: 429 }, { commit: true, status: 502 }, {}])
  await assertRejects(createFastRetryClient().post(orders.url), { status: 502, outcome: 'unknown' })
  await assertRequestCount(orders, 2, 1)
})

test('a 429 after a redirect is unknown, and is not retried without idempotency support', async (t) => {
  const receipt = await t.addRoute({ status: 429 })
  const orders = await t.addRoute({ commit: true, status: 303, headers: { Location: receipt.url } })
  await assertRejects(createFastRetryClient().post(orders.url), { status: 429, outcome: 'unknown' })
  await assertRequestCount(orders, 1, 1)
})

test('X-RateLimit-Reset on a 503 with no remaining count leaves the normal backoff', async (t) => {
  const { api, getSendIntervals } = createVirtualTimeClient()
  for (const reset of [900, Math.round(Date.now() / 1000) + 900]) {
    const items = await t.addRoute([{ status: 503, headers: { 'X-RateLimit-Reset': reset } }, {}])
    assertOk((await api.get(items.url)).ok)
    assertOk(getSendIntervals().at(-1) <= 1001, `The delay was ${getSendIntervals().at(-1)} ms`)
  }
})

test('a read that fails in its body is not reported as applied', async (t) => {
  const items = await t.addRoute({ chunks: ['{"half":'], end: 'hang' })
  let loadedBytes = 0
  const onDownloadProgress = ({ loaded }) => {
    loadedBytes = loaded
  }
  const { api, clock } = createVirtualTimeClient({ retry: false, onDownloadProgress })
  const timedOut = getRejection(api.get(items.url))
  await waitUntil(() => loadedBytes > 0)
  await clock.advance(600_000)
  assertFields(await timedOut, { kind: 'timeout' })

  await items.setResponses({ text: 'not JSON' })
  const parseError = await assertRejects(api.get(items.url).json(), { kind: 'parse' })
  for (const { outcome } of [await timedOut, parseError]) {
    assertOk(outcome !== 'applied', 'A read was reported as applied')
  }
})

test('a signal that aborts with a TimeoutError gives the kind timeout, with no retry', async (t) => {
  const orders = await t.addRoute({ hang: true })
  const api = createFastRetryClient({ idempotency: true })
  const signal = AbortSignal.timeout(200)
  const error = await assertRejects(api.get(orders.url, { signal }), { kind: 'timeout' })
  assertOk(error.cause === signal.reason, "The cause is not the signal's reason")
  await assertRejects(api.post(orders.url, { signal }), { kind: 'timeout', outcome: 'not-sent' })

  const payments = await t.addRoute({ hang: true })
  const controller = new AbortController()
  const call = api.post(payments.url, { signal: controller.signal })
  await payments.waitForRequests()
  controller.abort(new DOMException('deadline', 'TimeoutError'))
  await assertRejects(call, { kind: 'timeout', outcome: 'unknown', attempts: 1 })
})
