// The behaviour of every store with every adapter. Each case is `(startApp, t)`; see fixture.mjs.

import assert from 'node:assert/strict'
import { waitUntil } from '../../support/utilities.js'
import { TIMEOUT_MS } from './fixture.mjs'
import { advanceWallClock, assertFields } from './requests.mjs'

const LEASE_EXPIRY_MS = 2 * TIMEOUT_MS
const DAY_MS = 24 * 60 * 60 * 1000

/** A provider's error can have a status that would otherwise be stored, or free the key. */
const throwWithStatus = (status) => () => {
  throw Object.assign(new Error('provider failed'), { status })
}
const FAILURES = [
  [503, () => ({ status: 503, body: 'provider failed' })],
  ...[500, 429, 404].map((status) => [status, throwWithStatus(status)]),
]
const failOnce = (fail) => (runNumber) => (runNumber === 1 ? fail() : undefined)

/** Sends PUT and DELETE without a key, as the client does. */
async function sendKeylessWrites(app) {
  const sendKeylessWrite = (method, headers) =>
    app.sendOrder({ method, headers: { 'idempotency-key': null, ...headers } })
  for (const [index, method] of ['PUT', 'PUT', 'DELETE'].entries()) {
    assertFields(await sendKeylessWrite(method), {
      status: 201,
      text: `order ${index + 1}`,
      replayed: null,
    })
  }
  assertFields(await sendKeylessWrite('PUT', { 'idempotency-scope': 'eve' }), {
    code: 'scope_mismatch',
  })
  assertFields(await sendKeylessWrite('PATCH'), { code: 'key_missing' })
  assert.equal(app.runs[0].bodyText, '{"amount":5}')
}

export const COMMON_CASES = {
  async 'a PUT or DELETE without a key runs, after the scope check'(startApp) {
    await sendKeylessWrites(await startApp())
  },

  async 'a repeat gets the stored response, without its cookie'(startApp) {
    const body = Buffer.from([0, 255, 254, 10])
    const headers = { location: '/orders/1', 'set-cookie': 'a=1', 'content-type': 'image/png' }
    const app = await startApp({ createResponse: () => ({ status: 201, headers, body }) })
    const [first, second] = [await app.sendOrder(), await app.sendOrder()]
    assertFields(first, { status: 201, replayed: 'false', bytes: body })
    assertFields(second, { status: 201, replayed: 'true', bytes: body })
    const getHeaders = (name) => [first, second].map((response) => response.headers.get(name))
    assert.deepEqual(getHeaders('set-cookie'), ['a=1', null])
    assert.deepEqual(getHeaders('location'), ['/orders/1', '/orders/1'])
    assert.deepEqual(getHeaders('content-type'), ['image/png', 'image/png'])
    assert.ok(getHeaders('x-request-number').reduce((left, right) => right - left) > 0)
    assert.deepEqual(
      app.runs.map((run) => run.bodyText),
      ['{"amount":5}'],
    )
    const { state, response } = await app.resolveKey()
    assert.equal(state, 'completed')
    assertFields(response, { status: 201, body: body.toString('base64'), encoding: 'base64' })
    assertFields(response.headers, { location: '/orders/1', 'set-cookie': undefined })
  },

  async 'a rejection and an empty response are stored'(startApp) {
    for (const [status, body] of [[402, 'déclinée'], [204]]) {
      const app = await startApp({ createResponse: () => ({ status, body }) })
      assertFields(await app.sendOrder(), { status, replayed: 'false' })
      assertFields(await app.sendOrder(), { status, replayed: 'true', text: body ?? '' })
      assertFields((await app.resolveKey()).response, { status, body: body ?? '' })
    }
  },

  async 'a copy gets 409 while the first is in progress, and a disconnect does not abort it'(
    startApp,
  ) {
    const app = await startApp()
    const controller = new AbortController()
    const resume = await app.sendUntil('after effect', { signal: controller.signal })
    controller.abort()
    const copy = await app.sendOrder()
    assertFields(copy, { status: 409, code: 'key_in_use', replayed: null })
    assert.equal(copy.headers.get('retry-after'), '1')
    assert.deepEqual(await app.resolveKey(), { state: 'running' })
    assert.equal(app.runs[0].context.signal.aborted, false)
    await resume()
    await waitUntil(async () => (await app.resolveKey()).state !== 'running')
    assertFields(await app.sendOrder(), { text: 'order 1', replayed: 'true' })
  },

  async 'equivalent requests have one fingerprint, and different ones get 422'(startApp) {
    const app = await startApp()
    await app.sendOrder({ body: '{"a":1,"b":[1.0,"é"]}' })
    const headers = { 'idempotency-key': `"${app.key}"` }
    const equivalent = await app.sendOrder({ headers, body: '{ "b": [1, "\\u00e9"],\r\n"a": 1 }' })
    assertFields(equivalent, { replayed: 'true' })
    const body = '{"a":1,"b":[1,"é"]}'
    for (const init of [{}, { body, path: '/orders?x' }, { body, method: 'PUT' }]) {
      assertFields(await app.sendOrder(init), { status: 422, code: 'key_reused', replayed: null })
    }
    assert.equal(app.runs.length, 1)
  },

  async 'a key belongs to its scope'(startApp) {
    const app = await startApp()
    await app.sendOrder()
    const otherUser = { 'x-user': "é'; --%", 'idempotency-scope': "%C3%A9';%20--%25" }
    assertFields(await app.sendOrder({ headers: otherUser }), {
      text: 'order 2',
      replayed: 'false',
    })
    assert.notEqual(app.runs[0].context.scopedKey, app.runs[1].context.scopedKey)
    for (const [headers, code] of [
      [{ 'x-user': 'eve', 'idempotency-scope': 'ada' }, 'scope_mismatch'],
      [{ 'x-user': null, 'idempotency-scope': 'ada' }, 'scope_missing'],
    ]) {
      assertFields(await app.sendOrder({ headers }), { status: 401, code, replayed: null })
      assertFields(await app.resolveKey({ headers }), { status: 401, code })
    }
    assert.deepEqual(await app.resolveKey({ headers: { 'x-user': 'eve' } }), { state: 'closed' })
    assertFields(await app.sendOrder(), { text: 'order 1', replayed: 'true' })
  },

  async 'an unstored 4xx frees the key, and is never marked'(startApp) {
    const statuses = [400, 401, 403, 408, 429]
    const headers = { 'idempotent-replayed': 'true' }
    const app = await startApp({
      createResponse: (runNumber) => ({
        status: statuses[runNumber - 1] ?? 201,
        headers,
        body: 'text',
      }),
    })
    for (const status of statuses) assertFields(await app.sendOrder(), { status, replayed: null })
    assertFields(await app.sendOrder(), { status: 201, replayed: 'false' })
  },

  async 'an external handler is not run again after a failure'(startApp) {
    for (const [status, createResponse] of FAILURES) {
      const app = await startApp({ createResponse })
      assertFields(await app.sendOrder(), { status, text: 'provider failed', replayed: null })
      assertFields(await app.sendOrder(), { status: 500, code: 'key_interrupted', replayed: null })
      assert.deepEqual(await app.resolveKey(), { state: 'interrupted' })
      assert.equal(app.runs.length, 1)
    }
  },

  async 'an idempotent handler runs again, and is interrupted until it completes'(startApp) {
    const statuses = [502, 429, 201]
    const createResponse = (runNumber) => ({ status: statuses[runNumber - 1], body: 'text' })
    const app = await startApp({ effects: 'idempotent', createResponse })
    for (const status of statuses) {
      assertFields(await app.sendOrder(), { status })
      assertFields(await app.resolveKey(), { state: status === 201 ? 'completed' : 'interrupted' })
    }
  },

  async 'resolution closes an unseen key, even under a request in transit'(startApp) {
    const app = await startApp()
    assert.deepEqual(await app.resolveKey({ ageMs: DAY_MS }), { state: 'expired' })
    const resume = await app.sendUntil('before reservation')
    assert.deepEqual(await app.resolveKey(), { state: 'closed' })
    assertFields(await resume(), { status: 410, code: 'key_closed', replayed: 'true' })
    assert.deepEqual(await app.resolveKey(), { state: 'closed' })
    assert.equal(app.runs.length, 0)
  },

  async 'a stale lease holder cannot replace the stored response'(startApp, t) {
    const app = await startApp({ effects: 'idempotent' })
    const resume = await app.sendUntil('after effect')
    advanceWallClock(t, LEASE_EXPIRY_MS)
    assertFields(await app.sendOrder(), { text: 'order 2', replayed: 'false' })
    assertFields(await resume(), { text: 'order 2', replayed: 'true' })
    assertFields(await app.sendOrder(), { text: 'order 2', replayed: 'true' })
  },

  async 'an external handler that outlives its lease still stores its response'(startApp, t) {
    const app = await startApp()
    const resume = await app.sendUntil('after effect')
    advanceWallClock(t, LEASE_EXPIRY_MS)
    assert.deepEqual(await app.resolveKey(), { state: 'interrupted' })
    assertFields(await app.sendOrder(), { code: 'key_interrupted' })
    assertFields(await resume(), { text: 'order 1', replayed: 'false' })
    assertFields(await app.resolveKey(), { state: 'completed' })
  },

  async 'a key is retained for 24 hours'(startApp, t) {
    const app = await startApp()
    await app.sendOrder()
    advanceWallClock(t, DAY_MS - TIMEOUT_MS)
    assertFields(await app.sendOrder(), { text: 'order 1' })
    t.mock.restoreAll()
    advanceWallClock(t, DAY_MS + LEASE_EXPIRY_MS)
    assert.deepEqual(await app.resolveKey({ ageMs: DAY_MS + LEASE_EXPIRY_MS }), {
      state: 'expired',
    })
    assertFields(await app.sendOrder(), { text: 'order 2' })
  },

  async 'an oversized response is sent once, and its effect stays recorded'(startApp) {
    const app = await startApp({ maxResponseBytes: 6 })
    assertFields(await app.sendOrder(), { status: 201, text: 'order 1', replayed: 'false' })
    const replay = await app.sendOrder()
    assertFields(replay, { status: 201, text: '', replayed: 'true' })
    assert.equal(replay.headers.get('idempotent-body-omitted'), 'true')
  },
}

export const TRANSACTION_CASES = {
  async 'a PUT or DELETE without a key commits its transaction'(startApp) {
    const app = await startApp({ effects: 'transaction' })
    await sendKeylessWrites(app)
    for (const { context } of app.runs) assert.equal(await app.countOrders(context.key), 1)
  },

  async 'a failure rolls back and frees the key'(startApp) {
    for (const [status, fail] of [...FAILURES, [400, () => ({ status: 400, body: 'invalid' })]]) {
      const app = await startApp({ effects: 'transaction', createResponse: failOnce(fail) })
      assertFields(await app.sendOrder(), { status, replayed: null })
      assert.equal(await app.countOrders(), 0)
      assertFields(await app.sendOrder(), { text: 'order 2', replayed: 'false' })
      assertFields(await app.sendOrder(), { text: 'order 2', replayed: 'true' })
      assert.equal(await app.countOrders(), 1)
    }
  },

  async 'a stale lease holder cannot commit after a takeover'(startApp, t) {
    const createResponse = () => ({ status: 201, headers: { 'set-cookie': 'a=1' }, body: 'order' })
    const app = await startApp({ effects: 'transaction', createResponse })
    const resume = await app.sendUntil('after reservation')
    advanceWallClock(t, LEASE_EXPIRY_MS)
    assertFields(await app.sendOrder(), { replayed: 'false' })
    const stale = await resume()
    assertFields(stale, { text: 'order', replayed: 'true' })
    assert.equal(stale.headers.get('set-cookie'), null)
    assert.deepEqual([app.runs.length, await app.countOrders()], [2, 1])
  },

  async 'a stale lease holder cannot commit after resolution closed its key'(startApp, t) {
    const app = await startApp({ effects: 'transaction' })
    const resume = await app.sendUntil('after reservation')
    advanceWallClock(t, LEASE_EXPIRY_MS)
    assert.deepEqual(await app.resolveKey(), { state: 'closed' })
    assertFields(await resume(), { status: 410, code: 'key_closed' })
    assert.deepEqual([app.runs.length, await app.countOrders()], [1, 0])
  },

  async 'a handler that exceeds its timeout is rolled back, and cannot write later'(startApp) {
    const app = await startApp({ effects: 'transaction' })
    const resume = await app.sendUntilTimeout()
    const { signal, transaction } = app.runs.at(-1).context
    assert.equal(signal.reason.name, 'TimeoutError')
    await assert.rejects(async () => app.insertOrder(transaction), /used after it ended/)
    assert.equal(await app.countOrders(), 0)
    resume()
    assertFields(await app.sendOrder(), { status: 201, replayed: 'false' })
    assert.equal(await app.countOrders(), 1)
  },
}
