import { createOptionError } from '../settings.js'
import {
  CLEANUP_BATCH_SIZE,
  convertRow,
  createCleanup,
  createClosedTransactionError,
  createInsert,
  createSchema,
  createSelect,
  createSwap,
  type Statement,
  TABLE,
} from './sql.js'
import type { IdempotencyStore, RecordId, StoreTransaction } from './types.js'

/** The SQL that creates the store's table, for a migration. Without it, the first request runs it. */
export const POSTGRES_SCHEMA: string = createSchema('bytea')

const IN_FAILED_SQL_TRANSACTION = '25P02'

/** How long after the handler's timeout PostgreSQL ends the transaction of a stalled process. */
const IDLE_MARGIN_MS = 5000

interface Queryable {
  query(...parameters: unknown[]): Promise<{ rows: unknown[]; rowCount: number | null }>
}

interface PoolClient extends Queryable {
  release(shouldDestroy?: boolean): void
  on(event: 'error', listener: () => void): void
  off(event: 'error', listener: () => void): void
}

interface Pool extends Queryable {
  connect(): Promise<PoolClient>
}

async function createTable(pool: Pool): Promise<void> {
  // A role that may not create tables would fail even with IF NOT EXISTS.
  const { rowCount } = await pool.query(`SELECT WHERE to_regclass('${TABLE}') IS NOT NULL`)
  // IF NOT EXISTS is not safe against a concurrent CREATE, hence the lock.
  if (!rowCount)
    await pool.query(`SELECT pg_advisory_xact_lock(hashtext('${TABLE}')); ${POSTGRES_SCHEMA}`)
}

async function beginTransaction(
  pool: Pool,
  timeoutMs: number,
): Promise<StoreTransaction<Queryable>> {
  const expiresAt = performance.now() + timeoutMs
  const client = await pool.connect()
  let isOpenToHandler = true
  let isReleased = false
  let pendingQueryCount = 0
  // A lost connection fails the next query. Without a listener, it would also end the process.
  const ignoreError = () => {}
  client.on('error', ignoreError)

  function releaseClient(shouldDestroy: boolean): void {
    if (isReleased) return
    isReleased = true
    if (!shouldDestroy) client.off('error', ignoreError)
    client.release(shouldDestroy)
  }

  function runQuery(...parameters: unknown[]) {
    const result = client.query(...parameters)
    // A callback or a cursor returns no promise, so it counts as pending until the end.
    pendingQueryCount++
    const markSettled = () => pendingQueryCount--
    result?.then?.(markSettled, markSettled)
    return result
  }

  /** Closing the connection also rolls back, and does not wait for a running statement. */
  async function rollBackTransaction(): Promise<void> {
    isOpenToHandler = false
    if (isReleased || pendingQueryCount) return releaseClient(true)
    await runQuery('ROLLBACK').then(
      () => releaseClient(false),
      () => releaseClient(true),
    )
  }

  const remainingMs = Math.max(Math.ceil(expiresAt - performance.now()), 1)
  await runQuery(`BEGIN; SET LOCAL statement_timeout = ${remainingMs};
    SET LOCAL idle_in_transaction_session_timeout = ${remainingMs + IDLE_MARGIN_MS}`).catch(
    (error) => {
      releaseClient(true)
      throw error
    },
  )

  return {
    handle: {
      query: (...parameters) =>
        isOpenToHandler ? runQuery(...parameters) : Promise.reject(createClosedTransactionError()),
    },
    rollback: rollBackTransaction,
    async commit(id, expectedVersion, entry) {
      isOpenToHandler = false
      try {
        const { rowCount } = await runQuery(createSwap(id, expectedVersion, entry))
        if (!rowCount) return rollBackTransaction().then(() => 'fenced')
      } catch (error) {
        if ((error as { code?: string }).code !== IN_FAILED_SQL_TRANSACTION) throw error
        return rollBackTransaction().then(() => 'aborted')
      }
      await runQuery('COMMIT')
      releaseClient(false)
      return 'committed'
    },
  }
}

/**
 * Returns a store on a `pg` pool. A handler's `transaction` has the pool's `query` method.
 * @example createIdempotency({ store: createPostgresStore(new pg.Pool()), getScope })
 */
export function createPostgresStore<UserPool extends { query: unknown; connect: unknown }>(
  userPool: UserPool,
): Required<IdempotencyStore<Pick<UserPool, 'query'>>> {
  // A single `Client` would run all requests' statements in one another's transactions.
  if (typeof userPool?.connect !== 'function' || 'connectionParameters' in userPool) {
    throw createOptionError('pool', userPool, 'a pg.Pool')
  }
  const pool = userPool as Pool
  let tableCreation: Promise<void> | undefined

  async function runStatement(statement: Statement) {
    tableCreation ??= createTable(pool).catch((error) => {
      tableCreation = undefined
      throw error
    })
    await tableCreation
    return pool.query(statement)
  }

  const getEntry = async (id: RecordId) =>
    convertRow((await runStatement(createSelect(id))).rows[0])

  return {
    get: getEntry,
    async insert(id, entry) {
      // The loop repeats only if the conflicting record is deleted between the two statements.
      while (!(await runStatement(createInsert(id, entry))).rowCount) {
        const existing = await getEntry(id)
        if (existing) return existing
      }
      return undefined
    },
    swap: async (id, expectedVersion, entry) =>
      !!(await runStatement(createSwap(id, expectedVersion, entry))).rowCount,
    begin: (timeoutMs) => beginTransaction(pool, timeoutMs),
    async deleteExpired(nowMs) {
      while ((await runStatement(createCleanup(nowMs))).rowCount === CLEANUP_BATCH_SIZE);
    },
  }
}
