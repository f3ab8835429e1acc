// A request to run an operation, and how it compares with an earlier one.

import type { CallContext } from '../call/context.js'
import type { RunBinding } from '../call/run-binding.js'
import type { OperationState } from '../types/operation.js'
import { isFunction, isObject } from '../utils/type-guards.js'
import type { Similarity } from '../wasm/generated/client.js'

/** A hook's arguments, as they were at a start. */
export interface ArgumentSignature {
  /** A copy of what they are compared by. */
  content: unknown
  /** There were none, or only events. */
  isEmpty: boolean
  /** Returns true if `other` are equal arguments, or the `content` of equal ones. */
  matchesArguments(other: unknown): boolean
}

/** What a hook adds to `run()` and `retry()`, as a last argument that the public type omits. */
export interface StartObserver {
  /**
   * Equal for starts that mean the same: a hook's arguments, a request's fingerprint, or the
   * function given to a handle.
   */
  signature?: unknown
  /** Called before the start settles. `state` is the run's last, if this start had a run. */
  onStartEnd?:
    | ((similarity: Similarity, state?: OperationState, isJoined?: boolean) => void)
    | undefined
}

export interface Start extends StartObserver {
  /** The run's function. */
  task(run: RunBinding): unknown
  /** The context in which `retry()` resends snapshots. */
  context: CallContext
  apiId: number
  isRetry?: boolean
  /** The run consists of one request. */
  isSingleWrite?: boolean
  /** Called if the start has to wait. If it still waits, `cancel` settles it as `getResult` does. */
  onWait?(cancel: (getResult: () => Promise<unknown>) => void): void
  /** Called if this start shares the result of `running`. */
  onJoin?(running: Start): void
}

export function compareSignatures(signature: unknown, previous: unknown): Similarity {
  if (signature === undefined || typeof signature !== typeof previous) return 'incomparable'
  if (isFunction(signature)) return signature === previous ? 'no-arguments' : 'incomparable'
  if (!isObject(signature)) return signature === previous ? 'equal' : 'different'
  const { matchesArguments, isEmpty } = signature as ArgumentSignature
  if (!matchesArguments((previous as ArgumentSignature).content)) return 'different'
  return isEmpty ? 'no-arguments' : 'equal'
}
