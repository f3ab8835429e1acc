// Each layer times out before its caller, at the real limits and under the real client.
// A 504 names the layer that timed out, so these tests read the order and never measure it.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { createClient } from 'steadfetch'
import { buildServer } from '../../scripts/demo.mjs'
import { startPostgresCluster } from './support/postgres.mjs'
import { createSqliteDatabase, startStack } from './support/stack.mjs'
import { waitUntil } from './support/wait-until.mjs'

await buildServer({ quiet: true })
const postgres = await startPostgresCluster()

/** Returns the error of one attempt at a payment. The client's timeout is its default 10 s unless given. */
function getPaymentError(server, options) {
  const api = createClient({ baseUrl: `${server.url}/api`, deadlineHeader: 'Request-Timeout-Ms' })
  const payment = { json: { amount: 499 }, idempotencyKey: 'k', retry: false, ...options }
  return api.post('payments', payment).then(
    () => assert.fail('the payment succeeded'),
    (error) => error,
  )
}

/** Asserts that the client received a response before its own timeout, from `layer`. */
function assertLayerTimedOut(error, layer, maxTimeoutMs) {
  const actual = [error.kind, error.status, error.outcome, error.data?.layer]
  assert.deepEqual(actual, ['http', 504, 'unknown', layer])
  assert.ok(error.data.limitMs <= maxTimeoutMs, `${layer} was given ${error.data.limitMs} ms`)
}

async function assertRetryChargesOnce(server, provider) {
  assert.equal((await server.payUntilFinal('k')).status, 201)
  assert.deepEqual(
    [(await server.listPayments()).length, (await provider.listChargeIds()).length],
    [1, 1],
  )
}

describe('deadlines', { concurrency: true }, () => {
  after(() => postgres.stop())

  test('a query times out within 3 s, before the API, by statement_timeout', async (t) => {
    const database = await postgres.createDatabase()
    const { server, provider } = await startStack(t, database)
    const unlock = await database.lockPaymentsTable()
    assertLayerTimedOut(await getPaymentError(server), 'query', 3000)
    await waitUntil('PostgreSQL has cancelled the query', () =>
      postgres.getLog().includes('statement timeout'),
    )
    await unlock()
    await assertRetryChargesOnce(server, provider)
  })

  test('the provider call times out within 5 s, before the API', async (t) => {
    const { server, provider } = await startStack(t, createSqliteDatabase())
    const gate = provider.holdResponses()
    assertLayerTimedOut(await getPaymentError(server), 'provider', 5000)
    assert.deepEqual(provider.receivedKeys, ['demo:k'])
    gate.release()
    await assertRetryChargesOnce(server, provider)
  })

  test('the API times out within 8 s, before the client', async (t) => {
    const { server } = await startStack(t, createSqliteDatabase())
    const stallUpload = (url, init) => {
      const body = new ReadableStream({ start: (body) => body.enqueue(Buffer.from('{')) })
      return fetch(url, { ...init, body, duplex: 'half' })
    }
    assertLayerTimedOut(await getPaymentError(server, { fetch: stallUpload }), 'api', 8000)
  })

  test('the client times out last, if the API never responds', async (t) => {
    const { server } = await startStack(t, createSqliteDatabase(), { FAULTS: '1' })
    const error = await getPaymentError(server, { headers: { 'X-Demo-Fault': 'hang' } })
    assert.deepEqual([error.kind, error.outcome], ['timeout', 'unknown'])
  })

  test("a client's shorter timeout shortens the provider call", async (t) => {
    const { server, provider } = await startStack(t, createSqliteDatabase())
    provider.holdResponses()
    assertLayerTimedOut(await getPaymentError(server, { timeout: 7000 }), 'provider', 4480)
  })

  test("a client's shorter timeout shortens the query", async (t) => {
    const database = await postgres.createDatabase()
    const { server } = await startStack(t, database)
    const unlock = await database.lockPaymentsTable()
    const { body } = await server.sendPayment('k', undefined, {
      headers: { 'request-timeout-ms': '4500' },
    })
    await unlock()
    assert.equal(body.layer, 'query')
    assert.ok(body.limitMs <= 2880, `the query was given ${body.limitMs} ms`)
  })

  test('a request with no time left is not started', async (t) => {
    const { server, provider } = await startStack(t, createSqliteDatabase())
    const response = await server.sendPayment('k', undefined, {
      headers: { 'request-timeout-ms': '0' },
    })
    assert.deepEqual([response.status, response.body.layer], [504, 'api'])
    assert.deepEqual(
      [await server.resolveKey('k'), provider.receivedKeys],
      [{ state: 'closed' }, []],
    )
  })
})
