// Invalid input, limits, deadlines and store failures, through every adapter.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import { createMemoryStore } from 'steadfetch/server'
import { createDeferred, createThrower, waitUntil } from '../support/utilities.js'
import { ADAPTERS } from './support/adapters.mjs'
import { startFixture } from './support/fixture.mjs'
import { assertFields } from './support/requests.mjs'

const createNestedJson = (depth) => '['.repeat(depth) + ']'.repeat(depth)
const streamText = (text) => ({ body: new Blob([text]).stream(), duplex: 'half' })

const CASES = {
  async 'a missing or invalid key gets 400'(startApp) {
    const app = await startApp()
    const sendKey = (key) => app.sendOrder({ headers: { 'idempotency-key': key } })
    assertFields(await sendKey(null), { status: 400, code: 'key_missing', replayed: null })
    for (const key of ['', '"k', 'k'.repeat(256), 'é', 'a, b']) {
      assertFields(await sendKey(key), { status: 400, code: 'key_invalid' }, key)
    }
    assertFields(await app.resolveKey({ ageMs: -1 }), { status: 400, code: 'query_invalid' })
    assert.equal(app.runs.length, 0)
  },

  async 'a body past a limit is refused, and leaves the key free'(startApp) {
    const body = JSON.stringify(['x'.repeat(300_000)])
    // Each has its own server, because a host may close a connection that has an unread body.
    for (const init of [{ body }, streamText(body)]) {
      const limited = await startApp({ maxRequestBytes: 100_000 })
      assertFields(await limited.sendOrder(init), { status: 413, code: 'body_too_large' })
    }
    const app = await startApp()
    for (const depth of [129, 40_000]) {
      const response = await app.sendOrder({ body: createNestedJson(depth) })
      assertFields(response, { status: 400, code: 'body_too_deep' })
    }
    assertFields(await app.sendOrder({ body: createNestedJson(128) }), { text: 'order 1' })
  },

  async 'a large, chunked or absent body reaches the handler unchanged'(startApp) {
    const text = JSON.stringify(['é'.repeat(1_000_000)])
    const emptyRequest = { body: null, headers: { 'content-type': null } }
    for (const [createInit, expectedText] of [
      [() => ({ body: text }), text],
      [() => streamText(text), text],
      [() => emptyRequest, ''],
    ]) {
      const app = await startApp()
      assertFields(await app.sendOrder(createInit()), { replayed: 'false' })
      assertFields(await app.sendOrder(createInit()), { replayed: 'true' })
      assert.ok(app.runs[0].bodyText === expectedText)
    }
  },

  async 'the fingerprint ignores a multipart boundary, and includes a file'(startApp) {
    const app = await startApp()
    function sendFile(content) {
      const body = new FormData()
      body.set('file', new Blob([content]), 'a.txt')
      return app.sendOrder({ body, headers: { 'content-type': null } })
    }
    assertFields(await sendFile('one'), { replayed: 'false' })
    assertFields(await sendFile('one'), { replayed: 'true' })
    assertFields(await sendFile('two'), { code: 'key_reused' })
  },

  async 'a large integer is compared as the handler can see it'(startApp, adapterName) {
    const app = await startApp()
    await app.sendOrder({ body: '[9007199254740992]' })
    const { status } = await app.sendOrder({ body: '[9007199254740993]' })
    // `express.json()` has already rounded both to the same number.
    assert.equal(status, adapterName === 'Express after a parser' ? 201 : 422)
  },

  async 'the signal follows Request-Timeout-Ms'(startApp) {
    async function createResponse(_, { signal }) {
      if (!signal.aborted) await once(signal, 'abort')
      throw signal.reason
    }
    const app = await startApp({ createResponse })
    const sendWithTimeout = (timeoutMs) =>
      app.sendOrder({ headers: { 'request-timeout-ms': timeoutMs } })
    assertFields(await sendWithTimeout(0), { status: 504, code: 'deadline_exceeded' })
    for (let timeoutMs = 50; !app.runs.length; timeoutMs *= 2) {
      const response = await sendWithTimeout(timeoutMs)
      assertFields(response, { status: 504, code: 'deadline_exceeded', replayed: null })
      assert.match(response.text, new RegExp(`timeout of ${timeoutMs * 0.8} ms`))
    }
    assert.deepEqual(await app.resolveKey(), { state: 'interrupted' })
  },

  async 'a failing store gives 503, and the handler does not run'(startApp) {
    const error = new Error('connection refused')
    const throwError = createThrower(error)
    const app = await startApp({ store: { get: throwError, insert: throwError, swap: throwError } })
    assertFields(await app.sendOrder(), { status: 503, code: 'store_unavailable', replayed: null })
    assertFields(await app.resolveKey(), { status: 503, code: 'store_unavailable' })
    assert.deepEqual([app.runs.length, app.errors[0]], [0, error])
  },

  async 'a reservation that is written after its timeout is released'(startApp) {
    const [store, recovered, released] = [createMemoryStore(), createDeferred(), createDeferred()]
    const app = await startApp({
      storeTimeout: 10,
      store: {
        ...store,
        insert: (...parameters) => recovered.promise.then(() => store.insert(...parameters)),
        swap: (...parameters) => store.swap(...parameters) && (released.resolve() ?? true),
      },
    })
    assertFields(await app.sendOrder(), { status: 503 })
    recovered.resolve()
    await released.promise
    assertFields(await app.sendOrder(), { text: 'order 1', replayed: 'false' })
  },

  async 'a response that could not be stored is sent unmarked, and stored later'(startApp) {
    const store = createMemoryStore()
    let swapCount = 0
    const swapEntry = (...parameters) =>
      swapCount++ ? store.swap(...parameters) : Promise.reject(new Error('connection reset'))
    const app = await startApp({ store: { ...store, swap: swapEntry } })
    assertFields(await app.sendOrder(), { status: 201, replayed: null })
    await waitUntil(() => swapCount > 1)
    assertFields(await app.sendOrder(), { text: 'order 1', replayed: 'true' })
  },

  async 'a record in a newer format is not treated as absent'(startApp) {
    const readRecord = () => ({ version: 'v', data: '{"format":2}', expiresAt: 0 })
    const app = await startApp({
      store: { get: readRecord, insert: readRecord, swap: () => false },
    })
    assertFields(await app.sendOrder(), { status: 503 })
    assertFields(await app.resolveKey(), { status: 503 })
    assert.match(app.errors[0].message, /newer format/)
  },

  async 'a numeric scope is accepted, and an object is not'(startApp) {
    const numeric = await startApp({ getScope: async () => 0 })
    assertFields(await numeric.sendOrder({ headers: { 'idempotency-scope': '0' } }), {
      status: 201,
    })
    const response = await (await startApp({ getScope: () => ({ id: 1 }) })).sendOrder()
    assert.equal(response.status, 500)
    assert.match(response.text, /`getScope` must return a string or a number/)
  },
}

for (const [adapterName, createApp] of Object.entries(ADAPTERS)) {
  for (const [title, runCase] of Object.entries(CASES)) {
    test(`${adapterName}: ${title}`, { timeout: 60_000 }, (t) =>
      runCase(
        ({ store = createMemoryStore(), ...options } = {}) =>
          startFixture(t, { store }, createApp, options),
        adapterName,
      ),
    )
  }
}
