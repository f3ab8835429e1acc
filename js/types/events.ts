import type { BreakerState, ErrorKind, Outcome, WaitReason } from './outcome.js'

/** The fields that depend on an event's `type`. Times are in ms. */
export type EventDetails =
  | { type: 'attempt'; hedge: boolean }
  /** One for each `attempt` event. `error` is `aborted` for the slower copy of a hedged attempt. */
  | { type: 'attempt-end'; hedge: boolean; duration: number; error: ErrorKind | undefined }
  /** `delay` is 0 where its duration is unknown. */
  | { type: 'wait'; reason: WaitReason; delay: number }
  | { type: 'breaker'; route: string; state: BreakerState }
  /** `kind` is `undefined` on success, and so is `outcome` for a successful read. */
  | { type: 'result'; kind: ErrorKind | undefined; outcome: Outcome | undefined; duration: number }

/** What `onEvent` receives. */
export type SteadfetchEvent = EventDetails & {
  /** The same in every event of one call, and unique in the page or process. */
  callId: number
  /** The name of the operation that the call is part of. */
  operation: string | undefined
  method: string
  /** Without its query, so that events are safe to log. */
  url: string
  key: string | undefined
  /** The number of attempts sent so far. */
  attempt: number
  /** The status of the latest attempt, if it received a response. */
  status: number | undefined
}

export interface Progress {
  /** The bytes of this attempt's body that have been transferred. */
  loaded: number
  /** The size of the body, if it is known. */
  total: number | undefined
}

/** One route's statistics. Times are in ms, and `undefined` until an attempt has been timed. */
export interface RouteStats {
  route: string
  /** The requests sent, retries and hedges included. */
  requests: number
  /** The network errors, timeouts and gateway errors among them. */
  failures: number
  p50: number | undefined
  p95: number | undefined
  p99: number | undefined
  breaker: BreakerState
}
