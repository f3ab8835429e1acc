// One call from start to result: it loads the core, runs the executor, and settles.

import {
  createCallbackError,
  createError,
  createInternalError,
  createLoadError,
} from '../errors/create-error.js'
import { isSteadfetchError, type SteadfetchError } from '../errors/steadfetch-error.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import { cancelBody } from '../response/body.js'
import { withTimeout } from '../utils/timers.js'
import { isFunction } from '../utils/type-guards.js'
import type { CallResult } from '../wasm/generated/client.js'
import { LOAD_TIMEOUT, loadCore } from '../wasm/loader.js'
import { createCallError, createFailure, throwCallError } from './call-error.js'
import { type CallState, createCallState, emitEvent, hasListeners } from './call-state.js'
import { CompletedCall, isCancelledByRun, rethrowsReason } from './completed-call.js'
import type { CallContext } from './context.js'
import { CallExecutor, createHostFailure, type Execution } from './executor.js'
import { isFrameworkSignal } from './global-fetch.js'

/** Waits for the fallback chunk. Until the core runs the call, nothing else would end it. */
function waitForCore(state: CallState, loading: Promise<void>): Promise<void> {
  const { cancellation, request } = state
  const timeout = request.config.totalTimeout ?? LOAD_TIMEOUT
  const loaded = new Promise<void>((resolve, reject) => {
    cancellation.setListener((reason) => reject(createFailure(state, cancellation.kind, reason)))
    loading.then(resolve, (cause) => reject(createLoadError(cause)))
  })
  return withTimeout(loaded, timeout, () => {
    throw createError('timeout', `Loading steadfetch exceeded \`totalTimeout\` (${timeout} ms).`)
  })
}

/** Returns true if the caller receives the last response rather than an error. Throws `callback`. */
function shouldResolve({ request, replacement, status }: CallState, result: CallResult): boolean {
  if (result.kind && !result.isResponseDeliverable) return false
  const finalStatus = replacement?.response.status ?? (status as number)
  if (request.delivery === 'fetch' || ((replacement || !result.kind) && finalStatus < 400))
    return true
  const { throwHttpErrors = true } = request.config
  try {
    return !(isFunction(throwHttpErrors) ? throwHttpErrors(finalStatus) : throwHttpErrors)
  } catch (cause) {
    throw createCallbackError('throwHttpErrors', cause)
  }
}

/** The error that says why the call failed. */
function getFailure(state: CallState, { result, error }: Execution): SteadfetchError {
  const { reason } = state.cancellation
  // A run that is cancelled or refused, or whose storage fails, ends its calls with its own error.
  if (isCancelledByRun(state) && isSteadfetchError(reason)) return reason
  return error ?? createFailure(state, result.kind ?? 'http', reason, result)
}

/** Resolves once the call has a response for its caller. */
export async function startCall(
  context: CallContext,
  request: RequestSnapshot,
): Promise<CompletedCall> {
  const { shared } = context
  const state = createCallState(context, request)
  shared.setRunning(state.cancellation, true)
  let execution: Execution
  try {
    const loading = loadCore()
    if (loading) await waitForCore(state, loading)
    execution = await new CallExecutor(state).executeCall()
  } catch (cause) {
    execution = createHostFailure(createInternalError(cause), 'not-sent')
  }

  const { result, transport } = execution
  let resolves = false
  try {
    resolves = shouldResolve(state, result)
  } catch (error) {
    execution.error = error as SteadfetchError
  }
  const isStreaming = resolves && !(state.replacement ?? state.response)?.bytes
  const releaseResources = () => {
    transport?.closeConnections()
    cancelBody(state.replacement)
    state.cancellation.removeListeners()
  }
  if (!isStreaming) releaseResources()
  else if (state.replacement) cancelBody(state.response)

  const reported = state.slot?.reportResult({
    outcome: result.outcome,
    wasSent: state.attemptCount > 0,
    hasFailed: !!result.kind,
    status: state.status,
    isKeyClosed: result.stopReason === 'key-closed',
    isInProgress: result.stopReason === 'in-progress',
  })
  const outcome = (reported instanceof Promise ? await reported : reported) ?? result.outcome
  // A 4xx is not delivered if the journal shows that another tab may have applied the write.
  const isContradicted = outcome !== result.outcome && result.outcome === 'rejected'
  const failure = resolves && !isContradicted ? undefined : getFailure(state, execution)
  if (state.isWrite) shared.joinableReads.clear()
  shared.setRunning(state.cancellation, false)
  if (hasListeners(state)) {
    const kind = failure?.kind ?? result.kind
    const duration = performance.now() - state.startedAt
    emitEvent(state, {
      type: 'result',
      kind,
      outcome: kind || state.isWrite ? outcome : undefined,
      duration,
    })
  }
  if (!failure) return new CompletedCall(state, outcome, transport)
  if (isStreaming) releaseResources()
  if (isFrameworkSignal(state.networkError)) throw state.networkError
  if (rethrowsReason(state)) throw state.cancellation.reason
  return throwCallError(state, createCallError(state, failure, outcome, result))
}
