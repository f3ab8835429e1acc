// The key rules, over HTTP, on both databases.

import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { after, describe, test } from 'node:test'
import { buildServer, launchBinary } from '../../scripts/demo.mjs'
import { startPostgresCluster } from './support/postgres.mjs'
import {
  assertOneCharge,
  assertProblem,
  createSqliteDatabase,
  createUserHeaders,
  getResolvedBody,
  startStack,
} from './support/stack.mjs'
import { waitUntil } from './support/wait-until.mjs'

const VERSION_0_1_DUMP = readFileSync(new URL('support/database-0.1.sql', import.meta.url), 'utf8')

await buildServer({ quiet: true })
const postgres = await startPostgresCluster()

function defineKeyTests(createDatabase) {
  const startServerStack = async (t) => startStack(t, await createDatabase())

  test('a retry gets the stored status and bytes, marked as replayed', async (t) => {
    const { server, provider } = await startServerStack(t)
    const first = await server.sendPayment('k', { amount: 499, reference: 'order-1' })
    const retry = await server.sendPayment('"k"', '{ "reference": "order-1", "amount": 499 }')

    assert.deepEqual([first.status, first.replayed], [201, false])
    assert.deepEqual([retry.status, retry.replayed, retry.bodyText], [201, true, first.bodyText])
    assert.deepEqual(await server.listPayments(), [
      { ...first.body, key: 'k', amount: 499, reference: 'order-1' },
    ])
    assert.deepEqual(provider.receivedKeys, ['demo:k'])
  })

  test('a decline is stored and replayed too', async (t) => {
    const { server, provider } = await startServerStack(t)
    const payment = { amount: 499, card: 'tok_declined' }
    const first = await server.sendPayment('k', payment)
    const retry = await server.sendPayment('k', payment)

    assertProblem(first, 402, 'card_declined')
    assertProblem(retry, 402, 'card_declined')
    assert.deepEqual(
      [first.replayed, retry.replayed, retry.bodyText],
      [false, true, first.bodyText],
    )
    assert.deepEqual(getResolvedBody(await server.resolveKey('k'), 402), first.body)
    assert.deepEqual([await server.listPayments(), provider.receivedKeys.length], [[], 1])
  })

  test('a running key gets 409, and another payload 422 both then and later', async (t) => {
    const { server, provider } = await startServerStack(t)
    const gate = provider.holdResponses()
    const first = server.sendPayment('k')
    await provider.waitForRequest()

    const running = await server.sendPayment('k')
    assertProblem(running, 409, 'key_in_use')
    assert.deepEqual([running.headers.get('retry-after'), running.replayed], ['1', null])
    assertProblem(await server.sendPayment('k', { amount: 500 }), 422, 'key_reused')
    assert.deepEqual(await server.resolveKey('k'), { state: 'running' })

    gate.release()
    assert.equal((await first).status, 201)
    assertProblem(await server.sendPayment('k', { amount: 500 }), 422, 'key_reused')
    assert.equal((await server.listPayments()).length, 1)
  })

  test('an invalid key or body is rejected without consuming the key', async (t) => {
    const { server, provider } = await startServerStack(t)
    assertProblem(await server.sendPayment(undefined), 400, 'key_missing')
    for (const key of ['', 'k'.repeat(256), '"k', 'é']) {
      assertProblem(await server.sendPayment(key), 400, 'key_invalid')
    }
    const amounts = [0, -1, 4.99, '499', 1e8, null].map((amount) => ({ amount }))
    const references = ['', 'a\0b', 'r'.repeat(256)].map((reference) => ({ amount: 1, reference }))
    for (const payment of ['', '{', {}, { amount: 1, amonut: 2 }, ...amounts, ...references]) {
      assertProblem(await server.sendPayment('k', payment), 400, 'payment_invalid')
    }
    assertProblem(await server.sendPayment('k', ' '.repeat(20_000)), 413, 'body_too_large')
    assert.equal((await server.resolveKey('k', { ageMs: -1 })).code, 'query_invalid')
    const invalidUser = { headers: { 'x-demo-user': 'a:b' } }
    assertProblem(await server.sendPayment('k', undefined, invalidUser), 400, 'user_invalid')
    assert.deepEqual(provider.receivedKeys, [])

    assert.equal((await server.sendPayment('k')).status, 201)
    assert.equal((await server.sendPayment('k'.repeat(255))).status, 201)
  })

  test('keys and references are stored as the text that was sent', async (t) => {
    const { server } = await startServerStack(t)
    const [key, reference] = ["it's $1; -- 100% ../?&", "O'Neil <b>Söhne</b> 🧾"]
    const { body: payment } = await server.sendPayment(key, { amount: 499, reference })
    assert.deepEqual(await server.listPayments(), [{ ...payment, key, reference }])
    assert.deepEqual(getResolvedBody(await server.resolveKey(key), 201), payment)
  })

  test('a key belongs to one user, here and at the provider', async (t) => {
    const { server, provider } = await startServerStack(t)
    const [ada, bob] = ['ada', 'bob@example.com'].map(createUserHeaders)
    const adaResponse = await server.sendPayment('k', undefined, { headers: ada })

    // The session changed to Bob's under a page that still declares Ada's scope.
    const headers = { ...bob, 'idempotency-scope': 'ada' }
    assertProblem(await server.sendPayment('k', undefined, { headers }), 401, 'scope_mismatch')
    assert.equal((await server.resolveKey('k', { headers })).code, 'scope_mismatch')

    headers['idempotency-scope'] = 'bob%40example.com'
    const bobResponse = await server.sendPayment('k', undefined, { headers })

    assert.deepEqual([bobResponse.status, bobResponse.replayed], [201, false])
    assert.deepEqual(await server.listPayments(ada), [adaResponse.body])
    assert.deepEqual(await server.listPayments(bob), [bobResponse.body])
    assert.equal((await provider.listChargeIds()).length, 2)
  })

  test('a client that disconnects mid-request gets the stored response on its retry', async (t) => {
    const { server, provider } = await startServerStack(t)
    const gate = provider.holdResponses()
    const controller = new AbortController()
    const first = server.sendPayment('k', undefined, { signal: controller.signal })
    await provider.waitForRequest()
    controller.abort()
    await assert.rejects(first, { name: 'AbortError' })
    assert.deepEqual(await server.resolveKey('k'), { state: 'running' })

    gate.release()
    await waitUntil(
      'the payment is committed',
      async () => (await server.listPayments()).length === 1,
    )
    const retry = await server.sendPayment('k')
    assert.deepEqual([retry.status, retry.replayed, provider.receivedKeys.length], [201, true, 1])
  })

  test('a provider error is neither retried nor stored', async (t) => {
    const { server, provider } = await startServerStack(t)
    provider.overrideResponses({ status: 503 })
    const failure = await server.sendPayment('k')
    assertProblem(failure, 502, 'provider_failed')
    assert.deepEqual([failure.replayed, provider.receivedKeys], [null, ['demo:k']])

    provider.overrideResponses()
    const retry = await server.sendPayment('k')
    assert.deepEqual([retry.status, retry.replayed], [201, false])
    await assertOneCharge(server, provider, retry.body)
  })

  test('resolution resumes a payment that was interrupted after the charge', async (t) => {
    const { server, provider } = await startServerStack(t)
    provider.overrideResponses({ status: 503 })
    await server.sendPayment('k', { amount: 499, reference: 'r' })
    assert.deepEqual(await server.resolveKey('k'), { state: 'interrupted' })

    provider.overrideResponses()
    const payment = getResolvedBody(await server.resolveKey('k'), 201)
    assert.equal(payment.reference, 'r')
    await assertOneCharge(server, provider, payment)
  })

  test('a 402 from the provider is a decline, whatever its body', async (t) => {
    const { server, provider } = await startServerStack(t)
    for (const [index, body] of ['', 'Payment Required', '{"error":{"code":1}}'].entries()) {
      provider.overrideResponses({ status: 402, body })
      const response = await server.sendPayment(`k${index}`, { amount: 1, card: 'tok_declined' })
      assertProblem(response, 402, 'card_declined')
      assert.equal(response.replayed, false)
    }
  })

  test('reports are listed in commit order, once for each key', async (t) => {
    const { server } = await startServerStack(t)
    // fetch generates a new multipart boundary for each request.
    function sendForm(key, fileContent) {
      const form = new FormData()
      form.set('title', 'Pump №2')
      form.set('photo', new Blob([fileContent], { type: 'image/png' }), 'pump.png')
      return server.sendWrite('reports', key, form)
    }
    const first = await sendForm('z', 'x'.repeat(100_000))
    const retry = await sendForm('z', 'x'.repeat(100_000))
    assert.deepEqual([retry.replayed, retry.body], [true, first.body])
    assertProblem(await sendForm('z', 'y'), 422, 'key_reused')
    assertProblem(await server.sendWrite('reports', 'a', {}), 400, 'report_invalid')
    const second = await server.sendWrite('reports', 'a', { title: 'Valve' })

    assert.deepEqual((await server.sendRequest('reports')).body, [first.body, second.body])
    assert.deepEqual([first.body.id, first.body.fields], [1, { title: 'Pump №2' }])
    assert.deepEqual([first.body.files[0].name, first.body.files[0].size], ['pump.png', 100_000])
    assert.deepEqual(getResolvedBody(await server.resolveKey('a'), 201), second.body)
  })

  test('a database of version 0.1 keeps its payments and the state of each key', async (t) => {
    const database = await createDatabase()
    await database.runQuery(`${VERSION_0_1_DUMP}
      UPDATE idempotency_keys SET expires_at = ${Date.now() + 12 * 3_600_000}`)
    const { provider, server, startServer } = await startStack(t, database)
    const [payment] = await server.listPayments()

    const replay = await server.sendPayment('charged', { amount: 499, reference: 'order-1' })
    assert.deepEqual([replay.status, replay.replayed, replay.body], [201, true, payment])
    assertProblem(await server.sendPayment('charged', { amount: 1 }), 422, 'key_reused')
    const decline = await server.sendPayment('declined', { amount: 499, card: 'tok_declined' })
    assertProblem(decline, 402, 'card_declined')
    assertProblem(await server.sendPayment('closed'), 410, 'key_closed')

    const secondServer = await startServer()
    const resumed = getResolvedBody(await secondServer.resolveKey('interrupted'), 201)
    const retry = await server.sendPayment('interrupted', { amount: 499, reference: 'order-2' })
    assert.deepEqual([retry.replayed, retry.body], [true, resumed])
    // The provider deduplicates by this key, so it must equal the one that version 0.1 sent.
    assert.deepEqual(provider.receivedKeys, ['demo:interrupted'])
  })

  test('resolution closes an unused key, so a delayed copy has no effect', async (t) => {
    const { server, provider } = await startServerStack(t)
    assert.deepEqual(await server.resolveKey('k'), { state: 'closed' })
    assert.deepEqual(await server.resolveKey('k'), { state: 'closed' })
    const delayedCopy = await server.sendPayment('k')
    assertProblem(delayedCopy, 410, 'key_closed')
    assert.deepEqual([delayedCopy.replayed, provider.receivedKeys], [true, []])
  })
}

describe('the server', () => {
  after(() => postgres.stop())

  describe('on SQLite', () => defineKeyTests(createSqliteDatabase))

  describe('on PostgreSQL', () => {
    defineKeyTests(() => postgres.createDatabase())

    test('an expired key is reusable, and still resolves from its payment row', async (t) => {
      const database = await postgres.createDatabase()
      const { server, startServer } = await startStack(t, database)
      const { body: payment } = await server.sendPayment('deleted')
      await server.sendPayment('reused')
      await database.runQuery(`UPDATE idempotency_records
        SET expires_at = 1, record = jsonb_set(record::jsonb, '{record,expiresAt}', '1')`)

      // The provider still retains this key, so a second run must not add a payment.
      const secondRun = await server.sendPayment('reused')
      assert.deepEqual([secondRun.status, secondRun.replayed], [201, false])
      assert.equal((await server.listPayments()).length, 2)

      await startServer()
      const listKeys = () => database.runQuery('SELECT key FROM idempotency_records')
      await waitUntil('the start-up cleanup has run', async () => (await listKeys()) === 'reused')
      const ageMs = 25 * 3_600_000
      assert.deepEqual(getResolvedBody(await server.resolveKey('deleted', { ageMs }), 201), payment)
      assert.deepEqual(await server.resolveKey('unused', { ageMs }), { state: 'expired' })
    })

    test('processes that start together on an empty database all start', async (t) => {
      const { url } = await postgres.createDatabase()
      const starts = [1, 2, 3, 4].map(() => launchBinary('payments-server', { DATABASE_URL: url }))
      const results = await Promise.allSettled(starts)
      t.after(() => Promise.all(results.map(({ value }) => value?.stop('SIGKILL'))))
      assert.deepEqual(
        results.filter(({ status }) => status === 'rejected'),
        [],
      )
    })
  })
})
