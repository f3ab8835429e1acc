// What a run of an operation, or an outbox entry, provides to the calls that are made inside it.

import type { RequestSnapshot } from '../request/snapshot.js'
import type { SteadfetchEvent } from '../types/events.js'
import type { Effect, Outcome, RetryWindow } from '../wasm/generated/client.js'

/** A write, as it would be sent if no key were retained for it. */
export interface WriteClaim {
  effect: Effect
  /** A newly generated key, or the caller's own. */
  key: string | undefined
  /** For how long after its first send the write may be retried, in ms. */
  ttl: number
  /** When the call ends at the latest, in epoch ms. */
  deadline: number
}

/** The key that a write must use, and what earlier calls with that key established. */
export interface KeyGrant {
  key: string | undefined
  priorOutcome: Outcome
  retryWindow?: RetryWindow | undefined
}

/** How a write's call ended. */
export interface WriteReport {
  outcome: Outcome
  /** False if no attempt was sent, in which case `outcome` adds nothing to the prior one. */
  wasSent: boolean
  /** The call ended with an error kind, even if `api.fetch` resolves with its response. */
  hasFailed: boolean
  /** The status of the last response. */
  status: number | undefined
  /** Resolution closed the key, so a further attempt needs a new one. */
  isKeyClosed: boolean
  /** The last response said that the key's first request may be in progress. */
  isInProgress: boolean
}

/** One write of a run. */
export interface WriteSlot {
  /**
   * Records the write before it is sent. It is called at most once. The write is sent in the same
   * task if this returns synchronously. A thrown `SteadfetchError` becomes the call's error.
   */
  claimKey(claim: WriteClaim): KeyGrant | Promise<KeyGrant>
  /**
   * Records how the call ended, and returns the outcome to report. It is called exactly once, even
   * if `claimKey` was never called or is still pending. It must not reject.
   */
  reportResult(report: WriteReport): Outcome | Promise<Outcome>
  /** The call resolved with a streamed body, which then failed. */
  reportBrokenBody(): void
}

export interface RunBinding {
  /** The user who started the run. */
  readonly scope: string
  /** The operation's name, for events. */
  readonly name: string | undefined
  /** Aborts the run's calls. If the reason is a `SteadfetchError`, they reject with its kind. */
  readonly signal: AbortSignal
  handleEvent(event: SteadfetchEvent): void
  /** Called, in call order, for each request that is not a read. The core is loaded by then. */
  beginWrite(request: RequestSnapshot): WriteSlot
  /** Implements `http.memoizeValue`. */
  memoizeValue<T>(compute: () => T): T
}
