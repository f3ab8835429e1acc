/** A value, or a promise of it. */
export type Awaitable<T> = T | Promise<T>

/** The identity of a record. */
export interface RecordId {
  scope: string
  key: string
}

/** A stored record. A store returns its fields unchanged, and interprets only `expiresAt`. */
export interface StoreEntry {
  /** The fencing token that `swap` and `commit` compare. It differs for every write. */
  version: string
  /** The state of the key, as JSON that includes its format version. */
  data: string
  /** When the record may be deleted, in milliseconds since the Unix epoch. */
  expiresAt: number
  /** The body of the stored response. */
  body?: Uint8Array | undefined
}

/** A database transaction in which a handler's effect and its response commit together. */
export interface StoreTransaction<Transaction> {
  /** What the handler receives as `transaction`. It must fail once the transaction has ended. */
  handle: Transaction
  /**
   * Replaces the record and commits, if the record still has `expectedVersion`. Otherwise it rolls
   * back and returns `'fenced'`, or `'aborted'` if a failed statement had ended the transaction.
   */
  commit(
    id: RecordId,
    expectedVersion: string,
    entry: StoreEntry,
  ): Awaitable<'committed' | 'fenced' | 'aborted'>
  /** Rolls back, unless the transaction has ended. It must not wait for a running statement. */
  rollback(): Awaitable<void>
}

/** Where records are stored. Each method is atomic across all processes, and throws on failure. */
export interface IdempotencyStore<Transaction = unknown> {
  /** Returns the record, if there is one. */
  get(id: RecordId): Awaitable<StoreEntry | undefined>
  /** Writes `entry` if there is no record. Otherwise, returns the existing record. */
  insert(id: RecordId, entry: StoreEntry): Awaitable<StoreEntry | undefined>
  /**
   * If the record has `expectedVersion`, replaces it with `entry`, or deletes it if `entry` is
   * undefined, and returns true.
   */
  swap(id: RecordId, expectedVersion: string, entry: StoreEntry | undefined): Awaitable<boolean>
  /** Starts a transaction that may last `timeoutMs`. `effects: 'transaction'` requires it. */
  begin?(timeoutMs: number): Awaitable<StoreTransaction<Transaction>>
  /** Deletes the records that expired before `nowMs`. It is called at most once a minute. */
  deleteExpired?(nowMs: number): Awaitable<void>
}
