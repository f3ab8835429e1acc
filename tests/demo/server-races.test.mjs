// One charge for concurrent copies of a request, and one charge across a crash.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { buildServer } from '../../scripts/demo.mjs'
import { startPostgresCluster } from './support/postgres.mjs'
import { assertOneCharge, createSqliteDatabase, startStack } from './support/stack.mjs'
import { waitUntil } from './support/wait-until.mjs'

await buildServer({ quiet: true })
const postgres = await startPostgresCluster()

async function sendConcurrentCopies(servers, provider) {
  // The lease holder is delayed until all the other requests are rejected, so they overlap.
  const gate = provider.holdResponses()
  const rejectedCallers = new Set()
  let timeoutCount = 0
  const finalResponses = await Promise.all(
    Array.from({ length: 200 }, (_, caller) =>
      servers[caller % servers.length].payUntilFinal('k', ({ status }) => {
        if (status === 504) timeoutCount++
        if (rejectedCallers.add(caller).size === 199) gate.release()
      }),
    ),
  )

  assert.deepEqual(new Set(finalResponses.map(({ status }) => status)), new Set([201]))
  assert.equal(new Set(finalResponses.map(({ bodyText }) => bodyText)).size, 1)
  // The provider would hide a second call by replaying it, so count calls as well as charges.
  // Only a deadline, which an overloaded machine may hit, lets another request take the key over.
  assert.ok(
    provider.receivedKeys.length <= 1 + timeoutCount,
    `${provider.receivedKeys.length} provider calls`,
  )
  assert.ok(finalResponses.filter(({ replayed }) => replayed).length >= 199)
  await assertOneCharge(servers[0], provider, finalResponses[0].body)
}

describe('races', () => {
  after(() => postgres.stop())

  describe('200 concurrent requests under one key make one charge', () => {
    test('across two processes on PostgreSQL', async (t) => {
      const { server, startServer, provider } = await startStack(t, await postgres.createDatabase())
      await sendConcurrentCopies([server, await startServer()], provider)
    })

    test('in one process on SQLite', async (t) => {
      const { server, provider } = await startStack(t, createSqliteDatabase())
      await sendConcurrentCopies([server], provider)
    })
  })

  describe('a kill between the charge and the commit makes one charge', { concurrency: 3 }, () => {
    const databases = { SQLite: createSqliteDatabase, PostgreSQL: () => postgres.createDatabase() }
    for (const [name, createDatabase] of Object.entries(databases)) {
      test(`before the provider's response arrives, on ${name}`, async (t) => {
        const { server, startServer, provider } = await startStack(t, await createDatabase())
        const gate = provider.holdResponses()
        const disconnection = assert.rejects(server.sendPayment('k'))
        await provider.waitForRequest()
        await server.stop('SIGKILL')
        await disconnection
        gate.release()

        const restarted = await startServer()
        assert.equal((await provider.listChargeIds()).length, 1)
        assert.deepEqual(await restarted.listPayments(), [])
        const retry = await restarted.payUntilFinal('k')
        assert.equal(retry.status, 201)
        await assertOneCharge(restarted, provider, retry.body)
      })
    }

    test('inside the transaction, with the retry going to another process', async (t) => {
      const database = await postgres.createDatabase()
      const { server, startServer, provider } = await startStack(t, database)
      const secondServer = await startServer()
      const unlock = await database.lockPaymentsTable()
      // If the query's deadline ends an attempt before the kill does, the next attempt blocks instead.
      const disconnection = assert.rejects(server.payUntilFinal('k'))
      const blockedInsertQuery = `SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
        AND wait_event_type = 'Lock' AND query LIKE 'INSERT INTO payments%'`
      await waitUntil('the insert is blocked', () => database.runQuery(blockedInsertQuery))
      await server.stop('SIGKILL')
      await disconnection
      await unlock()

      assert.deepEqual(await secondServer.listPayments(), [])
      const retry = await secondServer.payUntilFinal('k')
      assert.equal(retry.status, 201)
      await assertOneCharge(secondServer, provider, retry.body)
    })
  })

  test('a process that outlives its lease cannot commit over its successor', async (t) => {
    const database = await postgres.createDatabase()
    const { server, startServer, provider } = await startStack(t, database)
    const successor = await startServer()
    const gate = provider.holdResponses()
    const staleResponse = server.payUntilFinal('k')
    await provider.waitForRequest()
    gate.bypassGate()
    await database.runQuery(`UPDATE idempotency_records
      SET record = jsonb_set(record::jsonb, '{record,state,running,leaseExpiresAt}', '1')`)
    const successorResponse = await successor.sendPayment('k')
    gate.release()

    assert.deepEqual([successorResponse.status, successorResponse.replayed], [201, false])
    assert.deepEqual(
      [(await staleResponse).bodyText, (await staleResponse).replayed],
      [successorResponse.bodyText, true],
    )
    await assertOneCharge(server, provider, successorResponse.body)
  })

  test('SIGTERM lets a payment in progress finish', async (t) => {
    const { server, startServer, provider } = await startStack(t, createSqliteDatabase())
    const gate = provider.holdResponses()
    const response = server.sendPayment('k')
    await provider.waitForRequest()
    const exited = server.stop('SIGTERM')
    await waitUntil('the server has received the signal', () =>
      server.getLog().includes('stopping'),
    )
    gate.release()

    assert.deepEqual([(await response).status, await exited], [201, 0])
    await assertOneCharge(await startServer(), provider, (await response).body)
  })
})
