// On a server, one client serves many users.

import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { startFixtureServer } from '../support/fixture-server.mjs'

async function createFixture(t, responses, options) {
  const server = await startFixtureServer(t)
  const orders = await server.addRoute(responses, { keys: true })
  const api = createClient({ idempotency: true, retry: false, timeout: 100_000, ...options })
  const submitPayment = (http, options) => http.post(orders.url, { json: {}, ...options }).json()
  return { orders, api, submitPayment }
}

for (const [label, scope] of Object.entries({ none: undefined, empty: () => undefined })) {
  test(`a named operation is invalid where the scope is ${label}`, async (t) => {
    const { orders, api, submitPayment } = await createFixture(t, {}, { scope })
    const operation = api.operation('checkout')
    assert.equal(operation.state.status, 'idle')
    const invalid = { kind: 'invalid', outcome: 'not-sent', message: /scope/ }
    await assert.rejects(operation.run(submitPayment), invalid)
    await assert.rejects(submitPayment(api, { operation: 'checkout' }), invalid)
    assert.deepEqual(await orders.getRequests(), [])
    // One user's error state must not be rendered for the next user.
    assert.equal(api.operation('checkout').state.status, 'idle')
  })
}

test('an unnamed operation needs no scope', async (t) => {
  const { api, submitPayment } = await createFixture(t, {})
  assert.deepEqual(await api.operation().run(submitPayment), { effect: 1 })
})

test('with a scope, each user has an operation of their own, in memory', async (t) => {
  const user = new AsyncLocalStorage()
  const droppedResponse = { commit: true, drop: true, times: 2 }
  const { orders, api, submitPayment } = await createFixture(t, [droppedResponse, {}], {
    scope: () => user.getStore(),
  })
  const runAsEachUser = (action) =>
    Promise.all(['ann', 'bob'].map((name) => user.run(name, action)))

  await runAsEachUser(() =>
    assert.rejects(api.operation('checkout').run(submitPayment), { outcome: 'unknown' }),
  )
  const keys = await runAsEachUser(async () => {
    const { key, durable } = api.operation('checkout').state
    assert.equal(durable, false)
    assert.deepEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown', key }])
    return key
  })
  const results = await runAsEachUser(() => api.operation('checkout').run(submitPayment))
  assert.deepEqual(results.map(({ effect }) => effect).sort(), [1, 2])
  assert.deepEqual((await orders.getEffects()).map(({ key }) => key).sort(), keys.sort())
})
