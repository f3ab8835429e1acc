import type { SteadfetchError } from '../errors/steadfetch-error.js'
import type { Concurrency, OperationStatus } from '../wasm/generated/client.js'
import type { WaitReason } from './outcome.js'

export type { Concurrency, OperationStatus }

export interface OperationOptions {
  /**
   * Makes the operation durable, and the same one in every component and tab.
   * @example { name: `checkout:${cart.id}` }
   */
  name?: string | undefined
  /**
   * Refuses every start after a success, as `done`.
   * @default false
   * @example { name: `checkout:${cart.id}`, once: true }
   */
  once?: boolean | undefined
  /**
   * For how many ms after a success a start is refused as `busy`.
   * @default 500
   * @example { repeatWindow: 0 }
   */
  repeatWindow?: number | undefined
  /**
   * What a start does while a run is pending. `'reject'` refuses it as `busy`. `'join'` gives it
   * the run's result if its arguments are equal. `'queue'` runs it in order. `'latest'` runs only
   * the newest waiting start.
   * @default 'reject'
   * @example { name: `draft:${note.id}`, concurrency: 'latest' }
   */
  concurrency?: Concurrency | undefined
}

/** A snapshot. The object is replaced when a field changes, and only then. */
export interface OperationState<T = unknown> {
  readonly status: OperationStatus
  readonly isPending: boolean
  /** A start would be refused as `busy` or `done`. */
  readonly disabled: boolean
  /** The attempt that the run's latest call has reached; 0 before any. */
  readonly attempt: number
  /** When the current delay ends, or when the `Retry-After` delay ends, in epoch ms. */
  readonly retryAt: number | undefined
  /**
   * Why the run is delayed, or else `'queue'` while starts are waiting. It is `'storage'` while an
   * `idle` operation's record has yet to be read, so that `status` may still change.
   */
  readonly waitingFor: WaitReason | 'other-tab' | 'storage' | undefined
  /** The key of the unresolved write, or else of the latest write. */
  readonly key: string | undefined
  /** What the run returned, or what `settle` was given. It is not stored. */
  readonly data: T | undefined
  /** Why the run failed. What `fn` itself threw is the `cause` of a `callback` error. */
  readonly error: SteadfetchError | undefined
  /** `retry()` can send the retained writes again. */
  readonly canRetry: boolean
  /** The operation outlives the page. */
  readonly durable: boolean
}

/** An entry of `api.unresolved()`. `api.operation(name)` returns its handle. */
export interface UnresolvedOperation {
  name: string
  status: 'unknown' | 'applied'
  key: string | undefined
}
