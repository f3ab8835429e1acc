import { createOptionError } from '../settings.js'
import {
  CLEANUP_BATCH_SIZE,
  convertRow,
  createCleanup,
  createInsert,
  createSchema,
  createSelect,
  createSwap,
} from './sql.js'
import {
  Connection,
  createMutex,
  type Database,
  guardHandle,
  retryWhileBusy,
} from './sqlite-connection.js'
import type { Awaitable, IdempotencyStore, RecordId } from './types.js'

/** The SQL that creates the store's table, for a migration. Without it, the first request runs it. */
export const SQLITE_SCHEMA: string = createSchema('blob')

/** How long an operation waits for another process's lock. */
const BUSY_TIMEOUT_MS = 30_000

/** The per-connection settings that the store's connections copy from the application's. */
const INHERITED_PRAGMAS = ['foreign_keys', 'recursive_triggers', 'synchronous']

/** The options of `createSqliteStore`. */
export interface SqliteStoreOptions<UserDatabase> {
  /**
   * Opens another connection to the same file. Set it if handlers need extensions, custom functions
   * or an encryption key on `transaction`.
   * @example createSqliteStore(openDatabase(), { openConnection: openDatabase })
   */
  openConnection?: (() => UserDatabase) | undefined
}

/** The result of `createSqliteStore`. */
export interface SqliteStore<UserDatabase> extends Required<IdempotencyStore<UserDatabase>> {
  /**
   * Runs `callback` in a transaction that is serialized with those of the handlers. Use it for the
   * application's other writes, if a handler awaits I/O in its transaction.
   * @example await store.runTransaction((transaction) => transaction.exec('DELETE FROM carts'))
   */
  runTransaction<T>(callback: (transaction: UserDatabase) => Awaitable<T>): Promise<T>
  /** Closes the store's own connections. */
  close(): void
}

function openSimilarDatabase(database: Database): Database {
  const similar = new (database.constructor as new (name: string) => Database)(database.name)
  for (const name of INHERITED_PRAGMAS) {
    similar.pragma(`${name} = ${database.pragma(name, { simple: true })}`)
  }
  return similar
}

/**
 * Returns a store in the file of a better-sqlite3 database. It opens its own connections, because on
 * a shared one a handler's rollback would also undo other requests' writes.
 * @example createIdempotency({ store: createSqliteStore(new Database('shop.db')), getScope })
 */
export function createSqliteStore<UserDatabase extends { prepare: unknown; pragma: unknown }>(
  userDatabase: UserDatabase,
  options: SqliteStoreOptions<UserDatabase> = {},
): SqliteStore<UserDatabase> {
  if (typeof userDatabase?.pragma !== 'function') {
    throw createOptionError('database', userDatabase, 'a better-sqlite3 Database')
  }
  const database = userDatabase as unknown as Database
  const lockWriter = createMutex()
  const connections: { reader?: Connection; writer?: Connection } = {}
  let hasSchema = false

  function closeConnections(): void {
    for (const connection of Object.values(connections)) {
      if (connection.database !== database) connection.database.close()
    }
  }

  function getConnection(role: 'reader' | 'writer'): Connection {
    if (!database.open) {
      closeConnections()
      throw new Error('The SQLite database is closed.')
    }
    if (!connections[role]) {
      // An in-memory database cannot have a second connection.
      const opened = database.memory
        ? database
        : ((options.openConnection?.() as Database | undefined) ?? openSimilarDatabase(database))
      opened.pragma('busy_timeout = 0')
      connections[role] = new Connection(opened)
    }
    if (!hasSchema) connections[role].database.exec(SQLITE_SCHEMA)
    hasSchema = true
    return connections[role]
  }

  async function withWriter<T>(action: (writer: Connection) => T): Promise<T> {
    const unlock = await lockWriter()
    return retryWhileBusy(() => action(getConnection('writer')), BUSY_TIMEOUT_MS).finally(unlock)
  }

  /** A replay or a 409 does not wait for the writer. */
  async function getEntry(id: RecordId) {
    const readEntry = (connection: Connection) => convertRow(connection.getRow(createSelect(id)))
    return database.memory || !hasSchema
      ? withWriter(readEntry)
      : retryWhileBusy(() => readEntry(getConnection('reader')), BUSY_TIMEOUT_MS)
  }

  async function beginTransaction(timeoutMs: number) {
    const unlock = await lockWriter()
    let busyTimeout: unknown
    const writer = await retryWhileBusy(() => {
      const connection = getConnection('writer')
      busyTimeout = database.pragma('busy_timeout', { simple: true })
      connection.database.exec('BEGIN IMMEDIATE')
      return connection
    }, timeoutMs).catch((error) => {
      unlock()
      throw error
    })
    // This thread holds the lock, so a write on `database` could only block until it failed.
    database.pragma('busy_timeout = 0')
    let phase: 'open' | 'committing' | 'ended' = 'open'
    const isActive = () => phase !== 'ended' && writer.database.inTransaction

    function rollBackTransaction(): void {
      if (phase === 'ended') return
      try {
        if (isActive()) writer.database.exec('ROLLBACK')
        if (database.open) database.pragma(`busy_timeout = ${busyTimeout}`)
      } finally {
        phase = 'ended'
        unlock()
      }
    }

    async function commitTransaction(): Promise<void> {
      phase = 'committing'
      await retryWhileBusy(() => {
        if (!isActive()) throw new Error('The SQLite transaction was rolled back.')
        writer.database.exec('COMMIT')
      }, BUSY_TIMEOUT_MS).finally(rollBackTransaction)
    }

    const handle = guardHandle(writer.database, () => phase === 'open' && isActive())
    return {
      writer,
      handle: handle as unknown as UserDatabase,
      isActive,
      commitTransaction,
      rollBackTransaction,
    }
  }

  return {
    get: getEntry,
    close: closeConnections,
    insert: async (id, entry) =>
      (await getEntry(id)) ??
      withWriter((writer) => {
        // One transaction, so that the conflicting record cannot be deleted before it is read.
        const insertOrRead = writer.database.transaction(() =>
          writer.runStatement(createInsert(id, entry))
            ? undefined
            : convertRow(writer.getRow(createSelect(id))),
        )
        return insertOrRead()
      }),
    swap: (id, expectedVersion, entry) =>
      withWriter((writer) => writer.runStatement(createSwap(id, expectedVersion, entry)) > 0),
    async begin(timeoutMs) {
      const { writer, handle, isActive, commitTransaction, rollBackTransaction } =
        await beginTransaction(timeoutMs)
      return {
        handle,
        rollback: rollBackTransaction,
        async commit(id, expectedVersion, entry) {
          const wasActive = isActive()
          if (wasActive && writer.runStatement(createSwap(id, expectedVersion, entry))) {
            return commitTransaction().then(() => 'committed')
          }
          rollBackTransaction()
          return wasActive ? 'fenced' : 'aborted'
        },
      }
    },
    async runTransaction(callback) {
      const { handle, commitTransaction, rollBackTransaction } =
        await beginTransaction(BUSY_TIMEOUT_MS)
      try {
        const result = await callback(handle)
        await commitTransaction()
        return result
      } finally {
        rollBackTransaction()
      }
    },
    async deleteExpired(nowMs) {
      const deleteBatch = (writer: Connection) => writer.runStatement(createCleanup(nowMs))
      while ((await withWriter(deleteBatch)) === CLEANUP_BATCH_SIZE) {
        await new Promise((resolve) => setTimeout(resolve))
      }
    },
  }
}
