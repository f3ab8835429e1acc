// IndexedDB as promises. One object store holds each record under `[scope, name]`, and the writes
// that do not fit in its row under `[scope, name, index]`.

import { createError } from '../errors/create-error.js'
import { isSteadfetchError } from '../errors/steadfetch-error.js'
import { noop } from '../utils/listeners.js'
import { withTimeout } from '../utils/timers.js'
import { FORMAT_VERSIONS } from './record-format.js'

const STORE_NAME = 'operations'
const AGE_INDEX_NAME = 'age'

/** As `RETENTION` in src/operation/record.rs. */
const RETENTION = 30 * 86_400_000

/** Expired rows are deleted this many at a time, so that no claim waits for a long transaction. */
const CLEANUP_BATCH_SIZE = 50

/** A transaction that has not completed after this many ms has failed. */
const STORAGE_TIMEOUT = 10_000

let connection: Promise<IDBDatabase | undefined> | undefined
let isAvailable: boolean | undefined

/** Returns true if this page has IndexedDB and may use it. */
export function hasStorage(): boolean {
  try {
    if (isAvailable === undefined && globalThis.indexedDB) isAvailable = true
  } catch {
    // A sandboxed frame may throw at the property access.
  }
  return !!isAvailable
}

export const awaitRequest = <T>(request: IDBRequest<T>): Promise<T> =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error)
  })

/** The keys from `[...prefix, ...start]` that begin with `prefix`. An array sorts last. */
export const getKeyRange = (prefix: unknown[], ...start: unknown[]): IDBKeyRange =>
  IDBKeyRange.bound([...prefix, ...start], [...prefix, []])

/** Makes the next transaction open a new connection. */
function dropConnection(): void {
  connection = undefined
}

async function openDatabase(): Promise<IDBDatabase | undefined> {
  try {
    // With no version, a database that a later release has upgraded still opens.
    const request = indexedDB.open('steadfetch')
    request.onupgradeneeded = () =>
      request.result
        .createObjectStore(STORE_NAME)
        .createIndex(AGE_INDEX_NAME, ['version', 'updated'])
    const database = await awaitRequest(request)
    database.onclose = database.onversionchange = () => {
      database.close()
      dropConnection()
    }
    setTimeout(() => {
      for (const version of FORMAT_VERSIONS) deleteExpiredRows(database, version).catch(noop)
    })
    return database
  } catch (error) {
    // In a sandboxed frame, or with cookies blocked, storage is absent rather than failing.
    if ((error as Error | undefined)?.name !== 'SecurityError') throw error
    isAvailable = false
    return undefined
  }
}

type TransactionBody<T> = (store: IDBObjectStore) => Promise<T>

async function commitTransaction<T>(
  database: IDBDatabase,
  body: TransactionBody<T>,
  isStrict?: boolean,
): Promise<T> {
  const durability = isStrict ? 'strict' : 'default'
  const transaction = database.transaction(STORE_NAME, 'readwrite', { durability })
  const completion = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve
    transaction.onabort = () => reject(transaction.error)
  })
  completion.catch(noop)
  try {
    const result = await Promise.race([body(transaction.objectStore(STORE_NAME)), completion])
    transaction.commit()
    await completion
    return result as T
  } catch (error) {
    try {
      transaction.abort()
    } catch {
      // It has already aborted.
    }
    throw error
  }
}

/**
 * Runs `body` in a transaction, and resolves once that has committed: to disk, if `isStrict`. It
 * resolves with `undefined` where storage is absent, and rejects as `storage`.
 */
export async function runTransaction<T>(
  body: TransactionBody<T>,
  isStrict?: boolean,
): Promise<T | undefined> {
  let timeoutError: Error | undefined
  const runBodyInTime: TransactionBody<T> = async (store) => {
    const result = await body(store)
    if (timeoutError) throw timeoutError
    return result
  }
  const attemptTransaction = async () => {
    if (!hasStorage() || timeoutError) return undefined
    connection ??= openDatabase()
    try {
      const database = await connection
      return database && (await commitTransaction(database, runBodyInTime, isStrict))
    } catch (error) {
      dropConnection()
      throw error
    }
  }
  try {
    // Browsers close a connection without an event, so a second attempt opens a new one.
    return await withTimeout(
      attemptTransaction().catch(attemptTransaction),
      STORAGE_TIMEOUT,
      () => {
        dropConnection()
        timeoutError = createError('storage', `IndexedDB did not respond in ${STORAGE_TIMEOUT} ms.`)
        throw timeoutError
      },
    )
  } catch (cause) {
    if (isSteadfetchError(cause)) throw cause
    throw createError('storage', 'IndexedDB failed; see `cause`.', { cause })
  }
}

async function deleteExpiredRows(database: IDBDatabase, version: number): Promise<void> {
  const expired = IDBKeyRange.bound([version, 0], [version, Date.now() - RETENTION])
  const deletedCount = await commitTransaction(database, async (store) => {
    const request = store.index(AGE_INDEX_NAME).getAllKeys(expired, CLEANUP_BATCH_SIZE)
    const keys = await awaitRequest(request)
    for (const key of keys) store.delete(getKeyRange(key as unknown[]))
    return keys.length
  })
  if (deletedCount) await deleteExpiredRows(database, version)
}
