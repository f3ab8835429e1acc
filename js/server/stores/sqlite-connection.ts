// Uses a better-sqlite3 connection without blocking the event loop on a lock.

import { createClosedTransactionError, type Statement } from './sql.js'

const MAX_BUSY_DELAY_MS = 25

interface PreparedStatement {
  get(parameters: object): unknown
  run(parameters: object): { changes: number }
}

export interface Database {
  name: string
  memory: boolean
  open: boolean
  inTransaction: boolean
  prepare(text: string): PreparedStatement
  exec(text: string): void
  transaction<T>(action: () => T): () => T
  pragma(text: string, options?: { simple: boolean }): unknown
  close(): void
}

/** Returns a function that acquires the mutex, and resolves with the function that releases it. */
export function createMutex(): () => Promise<() => void> {
  let lastRelease = Promise.resolve()
  return () =>
    new Promise((resolve) => {
      lastRelease = lastRelease.then(() => new Promise((unlock) => resolve(unlock)))
    })
}

/** Repeats `action` while another process holds the lock, for up to `timeoutMs`. */
export async function retryWhileBusy<T>(action: () => T, timeoutMs: number): Promise<T> {
  const expiresAt = performance.now() + timeoutMs
  for (let delayMs = 1; ; delayMs = Math.min(delayMs * 2, MAX_BUSY_DELAY_MS)) {
    try {
      return action()
    } catch (error) {
      const isBusy = (error as { code?: string }).code?.startsWith('SQLITE_BUSY')
      if (!isBusy || performance.now() > expiresAt) throw error
    }
    await new Promise((resolve) => setTimeout(resolve, delayMs * Math.random()))
  }
}

/** A connection with a cache of prepared statements. */
export class Connection {
  readonly database: Database
  readonly #statements = new Map<string, PreparedStatement>()

  constructor(database: Database) {
    this.database = database
  }

  #prepareStatement(text: string): PreparedStatement {
    const statement = this.#statements.get(text) ?? this.database.prepare(text)
    this.#statements.set(text, statement)
    return statement
  }

  getRow({ text, values }: Statement): unknown {
    return this.#prepareStatement(text).get(nameParameters(values))
  }

  /** Returns the number of changed rows. */
  runStatement({ text, values }: Statement): number {
    return Number(this.#prepareStatement(text).run(nameParameters(values)).changes)
  }
}

/** SQLite treats `$1` as a parameter named "1". */
const nameParameters = (values: unknown[]) =>
  Object.fromEntries(values.map((value, index) => [index + 1, value]))

/**
 * Returns a view of a database, and of its statements, that throws unless `isOpen()`. A handler that
 * outlives its transaction would otherwise write into the next request's transaction.
 */
export function guardHandle<Target extends object>(target: Target, isOpen: () => boolean): Target {
  const guarded: Target = new Proxy(target, {
    get(_, name) {
      const member = Reflect.get(target, name)
      if (typeof member !== 'function' || name === 'constructor') return member
      return (...parameters: unknown[]) => {
        if (!isOpen()) throw createClosedTransactionError()
        const result = member.apply(target, parameters)
        if (result === target) return guarded
        return name === 'prepare' ? guardHandle(result, isOpen) : result
      }
    },
  })
  return guarded
}
