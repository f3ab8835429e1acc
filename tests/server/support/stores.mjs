// Opens each kind of store on its real driver.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import Redis from 'ioredis'
import pg from 'pg'
import { createClient } from 'redis'
import {
  createMemoryStore,
  createPostgresStore,
  createRedisStore,
  createSqliteStore,
} from 'steadfetch/server'
import { getDatabaseSkipReason } from '../../../scripts/databases.mjs'
import { startPostgres, startRedis } from '../../support/database-servers.mjs'

const ORDERS_SCHEMA = 'CREATE TABLE IF NOT EXISTS orders (key text)'
const ignoreError = () => {}

/**
 * `open(locations)` returns `{ store, driver, close }`. A transactional store adds
 * `insertOrder(transaction, key)` and `countOrders(key)`.
 */
export const STORES = {
  memory: { open: () => ({ store: createMemoryStore(), close() {} }) },
  sqlite: {
    isTransactional: true,
    open({ directory }, fileName = 'shared') {
      const database = new Database(join(directory, `${fileName}.db`))
      database.pragma('synchronous = OFF')
      database.exec(ORDERS_SCHEMA)
      const store = createSqliteStore(database)
      return {
        store,
        driver: database,
        insertOrder: (transaction, key) =>
          transaction.prepare('INSERT INTO orders VALUES (?)').run(key),
        countOrders: (key) =>
          database.prepare('SELECT * FROM orders WHERE key = ?').all(key).length,
        close() {
          store.close()
          database.close()
        },
      }
    },
  },
  postgres: {
    isTransactional: true,
    skip: getDatabaseSkipReason('postgres'),
    async open({ postgres }) {
      const pool = new pg.Pool({ connectionString: postgres, max: 20 }).on('error', ignoreError)
      await pool.query(ORDERS_SCHEMA)
      return {
        store: createPostgresStore(pool),
        driver: pool,
        insertOrder: (transaction, key) =>
          transaction.query('INSERT INTO orders VALUES ($1)', [key]),
        countOrders: async (key) =>
          (await pool.query('SELECT FROM orders WHERE key = $1', [key])).rowCount,
        close: () => pool.end(),
      }
    },
  },
  ioredis: {
    skip: getDatabaseSkipReason('redis'),
    open({ redis }) {
      const client = new Redis(redis).on('error', ignoreError)
      return { store: createRedisStore(client), driver: client, close: () => client.disconnect() }
    },
  },
  'node-redis': {
    skip: getDatabaseSkipReason('redis'),
    async open({ redis }) {
      const client = await createClient({ url: redis }).on('error', ignoreError).connect()
      return { store: createRedisStore(client), driver: client, close: () => client.destroy() }
    },
  },
}

/** Starts the installed databases. `locations` is the argument of `open`, in any process. */
export async function startDatabases() {
  const [postgres, redis] = await Promise.all([
    STORES.postgres.skip ? undefined : startPostgres(),
    STORES.ioredis.skip ? undefined : startRedis(),
  ])
  const directory = mkdtempSync(join(tmpdir(), 'steadfetch-sqlite-'))
  return {
    locations: { directory, postgres: postgres?.url, redis: redis?.url },
    async stop() {
      await Promise.all([postgres?.stop(), redis?.stop()])
      rmSync(directory, { recursive: true, force: true })
    },
  }
}

/** Returns `store` with `await onStep(step, key)` before the reservation and after each write. */
export function observeStore(store, onStep) {
  const observed = {
    ...store,
    async insert(id, entry) {
      await onStep('before reservation', id.key)
      const existing = await store.insert(id, entry)
      if (!existing) await onStep('after reservation', id.key)
      return existing
    },
    async swap(id, version, entry) {
      const isSwapped = await store.swap(id, version, entry)
      if (entry?.body) await onStep('after commit', id.key)
      return isSwapped
    },
  }
  if (!store.begin) return observed
  observed.begin = async (timeoutMs) => {
    const transaction = await store.begin(timeoutMs)
    async function commitTransaction(id, version, entry) {
      const result = await transaction.commit(id, version, entry)
      await onStep('after commit', id.key)
      return result
    }
    return { ...transaction, commit: commitTransaction }
  }
  return observed
}

/** Returns a path for a SQLite file, in a directory that is removed after test `t`. */
export function createDatabasePath(t) {
  const directory = mkdtempSync(join(tmpdir(), 'steadfetch-sqlite-'))
  t.after(() => rmSync(directory, { recursive: true, force: true }))
  return join(directory, 'test.db')
}
