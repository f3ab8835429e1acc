// Isolation between users who share one server-side client.

import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { startFixtureServer } from '../support/fixture-server.mjs'
import { createDeferred } from '../support/utilities.js'

test('a subscriber stays with the scope that it subscribed in', async (t) => {
  const orders = await (await startFixtureServer(t)).addRoute()
  const context = new AsyncLocalStorage()
  // With `once`, no repeat window ends during the test to notify subscribers again.
  const checkout = createClient({ scope: () => context.getStore() }).operation({
    name: 'checkout',
    once: true,
  })
  const receivedData = { alice: [], bob: [] }
  for (const user of Object.keys(receivedData)) {
    t.after(
      context.run(user, () => checkout.subscribe(({ data }) => receivedData[user].push(data))),
    )
  }
  const submitPayment = (user) =>
    context.run(user, () => checkout.run((http) => http.post(orders.url).then(() => user)))
  await submitPayment('bob')
  assert.deepEqual(receivedData.alice, [])
  await submitPayment('alice')
  assert.deepEqual(
    [receivedData.alice.filter(Boolean), receivedData.bob.filter(Boolean)],
    [['alice'], ['bob']],
  )
})

test('a scope function that gives a promise or an object is invalid', async (t) => {
  const orders = await (await startFixtureServer(t)).addRoute()
  for (const scope of [async () => 'alice', () => ({ id: 'alice' })]) {
    const call = createClient({ scope }).post(orders.url, { operation: 'checkout' })
    await assert.rejects(call, { kind: 'invalid', outcome: 'not-sent', message: /scope/ })
  }
  assert.deepEqual(await orders.getRequests(), [])
})

for (const header of ['authorization', 'cookie']) {
  for (const [second, expected] of Object.entries({ alice: 'superseded', bob: 200 })) {
    test(`with no scope, alice's PUT ends ${expected} after one with ${second}'s ${header}`, async (t) => {
      const profile = await (await startFixtureServer(t)).addRoute([{ status: 503 }, {}])
      const api = createClient({ timeout: 60_000 })
      const [firstPutFailed, secondPutDone] = [createDeferred(), createDeferred()]
      const shouldRetry = () => {
        firstPutFailed.resolve()
        return secondPutDone.promise
      }
      const first = api
        .put(profile.url, { headers: { [header]: 'alice' }, retry: { baseDelay: 0, shouldRetry } })
        .then(
          ({ status }) => status,
          ({ kind }) => kind,
        )
      await firstPutFailed.promise
      await api.put(profile.url, { headers: { [header]: second } })
      secondPutDone.resolve(true)
      assert.equal(await first, expected)
    })
  }
}
