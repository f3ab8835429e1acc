// What is specific to one store.

import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import Database from 'better-sqlite3'
import pg from 'pg'
import { createPostgresStore, createSqliteStore, POSTGRES_SCHEMA } from 'steadfetch/server'
import { startRedis } from '../support/database-servers.mjs'
import { createArray, waitForDelay, waitUntil } from '../support/utilities.js'
import { ADAPTERS } from './support/adapters.mjs'
import { startFixture, TIMEOUT_MS } from './support/fixture.mjs'
import { advanceWallClock, assertFields } from './support/requests.mjs'
import { STORES, startDatabases } from './support/stores.mjs'

const { locations, stop } = await startDatabases()
after(stop)

const createId = (key) => ({ scope: 'ada', key: `${key}` })
const createEntry = (expiresAt) => ({ version: 'v', data: '{}', expiresAt })

/** Defines a test that gets the opened store, and `startApp(options)` for a fixture on it. */
function testStore(name, title, runTest) {
  test(`${name}: ${title}`, { skip: STORES[name].skip, timeout: 60_000 }, async (t) => {
    const openedStore = await STORES[name].open(locations, crypto.randomUUID())
    t.after(openedStore.close)
    const effects = openedStore.store.begin && 'transaction'
    const startApp = (options) =>
      startFixture(t, openedStore, ADAPTERS.wrapHandler, { effects, ...options })
    await runTest({ ...openedStore, startApp }, t)
  })
}

for (const name of ['memory', 'sqlite', 'postgres']) {
  testStore(name, 'a request deletes the expired records', async ({ store, startApp }) => {
    const ids = createArray(1100, createId)
    await Promise.all(ids.map((id) => store.insert(id, createEntry(Date.now() - 1))))
    await store.insert(createId('current'), createEntry(Date.now() + TIMEOUT_MS))
    await (await startApp()).sendOrder()
    for (const id of ids) await waitUntil(async () => !(await store.get(id)))
    assert.ok(await store.get(createId('current')))
  })
}

for (const name of ['ioredis', 'node-redis']) {
  testStore(
    name,
    'a new key takes two commands, and a replay one',
    async ({ driver, startApp }, t) => {
      const app = await startApp()
      await driver.ping()
      const sendCommand = t.mock.method(driver, 'eval').mock
      await app.sendOrder()
      assert.equal(sendCommand.callCount(), 2)
      await app.sendOrder()
      assert.equal(sendCommand.callCount(), 3)
      const timeToLiveSeconds = await driver.ttl(`steadfetch:v1:3:ada:${app.key}`)
      assert.equal(Math.round(timeToLiveSeconds / 3600), 24)
    },
  )

  test(`${name}: a stopped server gives 503`, { skip: STORES[name].skip }, async (t) => {
    const server = await startRedis()
    const openedStore = await STORES[name].open({ redis: server.url })
    t.after(openedStore.close)
    await server.stop()
    const app = await startFixture(t, openedStore, ADAPTERS.wrapHandler, { storeTimeout: 50 })
    assertFields(await app.sendOrder(), { status: 503, code: 'store_unavailable' })
    assert.equal(app.runs.length, 0)
  })
}

testStore(
  'ioredis',
  'a response is stored even if Redis lost its claim',
  async ({ driver, startApp }) => {
    const app = await startApp()
    const resume = await app.sendUntil('after effect')
    await driver.flushall()
    assertFields(await resume(), { replayed: 'false' })
    assertFields(await app.sendOrder(), { text: 'order 1', replayed: 'true' })
  },
)

testStore('postgres', 'statement_timeout follows Request-Timeout-Ms', async ({ startApp }) => {
  async function createResponse(_, { transaction }) {
    const { rows } = await transaction.query(
      "SELECT setting FROM pg_settings WHERE name = 'statement_timeout'",
    )
    return { status: 200, body: rows[0].setting }
  }
  const { text } = await (await startApp({ createResponse })).sendOrder({
    headers: { 'request-timeout-ms': 100_000 },
  })
  assert.ok(Number(text) > 20_000 && Number(text) <= 80_000, text)
})

testStore(
  'postgres',
  'after a failed statement, only a rejection is stored',
  async ({ startApp }) => {
    for (const [status, expected] of [
      [409, { status: 409, replayed: 'false' }],
      [201, { status: 500, replayed: null }],
    ]) {
      const createResponse = (_, { transaction }) =>
        transaction.query('SELECT 1/0').catch(() => ({ status }))
      const app = await startApp({ createResponse })
      assertFields(await app.sendOrder(), expected)
      assert.equal(await app.countOrders(), 0)
    }
  },
)

testStore(
  'postgres',
  'a lost connection sends no success, and frees the key',
  async ({ driver, startApp }) => {
    const app = await startApp()
    const resume = await app.sendUntil('after effect')
    const selectIdle = "FROM pg_stat_activity WHERE state = 'idle in transaction'"
    await driver.query(`SELECT pg_terminate_backend(pid) ${selectIdle}`)
    await waitUntil(async () => !(await driver.query(`SELECT ${selectIdle}`)).rowCount)
    assertFields(await resume(), { status: 503, replayed: null })
    assertFields(await app.sendOrder(), { status: 201, replayed: 'false' })
    assert.equal(await app.countOrders(), 1)
  },
)

testStore(
  'postgres',
  'a stale holder rolls back the writes of its open transaction',
  async ({ startApp }, t) => {
    const app = await startApp()
    const resume = await app.sendUntil('after effect')
    advanceWallClock(t, 2 * TIMEOUT_MS)
    assertFields(await app.sendOrder(), { text: 'order 2', replayed: 'false' })
    assertFields(await resume(), { text: 'order 2', replayed: 'true' })
    assert.equal(await app.countOrders(), 1)
  },
)

testStore('postgres', 'the table is created once, or by a migration', async ({ driver }, t) => {
  await driver.query(`CREATE SCHEMA automatic; CREATE SCHEMA migrated; CREATE ROLE app LOGIN;
    SET LOCAL search_path = migrated; ${POSTGRES_SCHEMA} GRANT USAGE ON SCHEMA migrated TO app;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA migrated TO app`)
  for (const [schema, user] of [
    ['automatic', 'test'],
    ['migrated', 'app'],
  ]) {
    const connectionString = locations.postgres.replace('test@', `${user}@`)
    const pool = new pg.Pool({ connectionString, options: `-c search_path=${schema}` })
    t.after(() => pool.end())
    const insertEntry = () => createPostgresStore(pool).insert(createId('k'), createEntry(1))
    const conflicts = await Promise.all(createArray(8, insertEntry))
    assert.equal(conflicts.filter(Boolean).length, 7)
  }
})

testStore('sqlite', 'transactions that await are serialized', async ({ startApp }) => {
  let activeCount = 0
  async function createResponse(runNumber) {
    assert.equal(++activeCount, 1)
    await waitForDelay(1)
    activeCount--
    return { status: runNumber % 2 ? 201 : 503 }
  }
  const app = await startApp({ createResponse })
  const keys = createArray(20, String)
  const responses = await Promise.all(
    keys.map((key) => app.sendOrder({ headers: { 'idempotency-key': key } })),
  )
  const orderCounts = keys.map((key) => app.countOrders(key))
  assert.deepEqual(
    orderCounts,
    responses.map(({ status }) => (status === 201 ? 1 : 0)),
  )
  assert.equal(orderCounts.filter(Boolean).length, 10)
})

testStore('sqlite', "a rollback does not undo another request's write", async (openedStore) => {
  const { driver, store, insertOrder, countOrders, startApp } = openedStore
  const app = await startApp({ createResponse: () => ({ status: 503 }) })
  const resume = await app.sendUntil('after effect')
  assert.equal(driver.pragma('busy_timeout', { simple: true }), 0)
  assert.throws(() => insertOrder(driver, 'direct'), { code: 'SQLITE_BUSY' })
  const queued = store.runTransaction((transaction) => insertOrder(transaction, 'queued'))
  assertFields(await app.sendOrder(), { code: 'key_in_use' })
  await Promise.all([resume(), queued])
  assert.deepEqual([app.countOrders(), countOrders('queued')], [0, 1])
  assert.equal(driver.pragma('busy_timeout', { simple: true }), 5000)
})

testStore(
  'sqlite',
  "another connection's lock does not block the event loop",
  async ({ driver, startApp }) => {
    const app = await startApp()
    driver.exec('BEGIN EXCLUSIVE')
    const resume = await app.sendUntil('before reservation')
    const response = resume()
    await waitForDelay(20)
    assert.deepEqual([app.runs.length, app.errors], [0, []])
    driver.exec('COMMIT')
    assertFields(await response, { status: 201 })
  },
)

test('sqlite: an in-memory database works until it is closed', async (t) => {
  const database = new Database(':memory:').exec('CREATE TABLE orders (key)')
  const insertOrder = (transaction) => transaction.exec('INSERT INTO orders VALUES (1)')
  const openedStore = { store: createSqliteStore(database), insertOrder }
  const app = await startFixture(t, openedStore, ADAPTERS.wrapHandler, { effects: 'transaction' })
  assert.deepEqual(
    [(await app.sendOrder()).replayed, (await app.sendOrder()).replayed],
    ['false', 'true'],
  )
  assert.equal(database.prepare('SELECT * FROM orders').all().length, 1)
  database.close()
  assertFields(await app.sendOrder(), { status: 503 })
})
