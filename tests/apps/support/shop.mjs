// The order API that every app calls, and assertions on the requests that it received.

import assert from 'node:assert/strict'
import { startFixtureServer } from '../../support/fixture-server.mjs'

const UUID = /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/

/** The write is applied, and a gateway then responds with 503. */
export const APPLIED_THEN_503 = { status: 503, commit: true }

/** Asserts two requests with one key and one body, and one effect. */
export async function assertOneEffect(route) {
  const requests = await route.getRequests()
  assert.deepEqual(
    requests.map(({ method }) => method),
    ['POST', 'POST'],
  )
  assert.match(requests[0].key, UUID)
  assert.equal(requests[1].key, requests[0].key)
  assert.equal(requests[1].hash, requests[0].hash)
  assert.equal((await route.getEffects()).length, 1)
}

/** Starts a server that lives as long as the test. Apps take `url` as their `baseUrl`. */
export async function startOrderServer(t) {
  const server = await startFixtureServer(t)
  const addRoute = (name, responses) =>
    server.addRoute(responses, { path: `/api/${name}`, keys: true, cors: true })

  return {
    url: (await server.addRoute({ status: 404 }, { path: '/api', cors: true })).url,
    addRoute,
    openGate: server.openGate,
    /**
     * Asserts that `placeOrder()` posts `{ "item": "book" }` once, through a 503 after the commit.
     * `placeOrder` resolves with the app's final response body.
     */
    async assertOrderPlaced(placeOrder) {
      const orders = await addRoute('orders', [APPLIED_THEN_503, {}])
      assert.equal((await placeOrder()).trim(), '{"effect":1}')
      await assertOneEffect(orders)
      assert.equal((await orders.getEffects())[0].body, '{"item":"book"}')
    },
  }
}
