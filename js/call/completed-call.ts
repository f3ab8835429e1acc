// A call that has a response for its caller.

import { createError } from '../errors/create-error.js'
import { isSteadfetchError, type SteadfetchError } from '../errors/steadfetch-error.js'
import type { ResponseState } from '../response/body.js'
import { copyResponse, replaceBody } from '../response/copy.js'
import { guardStream, type StreamFailure, type StreamOwner } from '../response/stream.js'
import type { Outcome } from '../types/outcome.js'
import { createCallError, createFailure, throwCallError } from './call-error.js'
import type { CallState } from './call-state.js'
import { reportDownload, type Transport } from './transport.js'

const DEFAULT_IDLE_TIMEOUT = 120_000

/** Returns true if the call was cancelled by its run, whose reason is the error to report. */
export const isCancelledByRun = ({ cancellation, context }: CallState): boolean =>
  cancellation.isCancelled && cancellation.reason === context.run?.signal.reason

/** `api.fetch` rejects with the caller's own reason for a cancellation, as `fetch` does. */
export const rethrowsReason = (state: CallState): boolean =>
  state.cancellation.isCancelled && state.request.delivery === 'fetch' && !isCancelledByRun(state)

export class CompletedCall implements StreamOwner {
  readonly state: CallState
  readonly outcome: Outcome
  readonly responseState: ResponseState
  readonly #transport: Transport | undefined

  constructor(state: CallState, outcome: Outcome, transport?: Transport) {
    this.state = state
    this.outcome = outcome
    this.responseState = state.replacement ?? (state.response as ResponseState)
    this.#transport = transport
  }

  get status(): number {
    return this.responseState.response.status
  }

  get #idleTimeout(): number {
    return this.state.request.config.idleTimeout ?? DEFAULT_IDLE_TIMEOUT
  }

  /** The response, with a body of its own. A streamed one can be created only once. */
  createResponse(): Response {
    const { response, bytes, isIncomplete } = this.responseState
    if (isIncomplete) {
      const pull = () =>
        Promise.reject(this.handleStreamFailure('network', this.state.networkError))
      return replaceBody(response, new ReadableStream({ pull }))
    }
    return bytes ? copyResponse(this.responseState) : guardStream(response, this, this.#idleTimeout)
  }

  createHttpError(): SteadfetchError {
    return createCallError(this.state, createFailure(this.state, 'http'), this.outcome)
  }

  /** Rejects with the error for a body that a shortcut could not decode. */
  throwDecodeError(cause: unknown): Promise<never> {
    const failure = isSteadfetchError(cause)
      ? cause
      : createError('parse', 'The body could not be parsed; see `cause`.', { cause })
    return throwCallError(this.state, createCallError(this.state, failure, this.outcome))
  }

  handleStreamFailure(kind: StreamFailure, cause?: unknown): unknown {
    const { state } = this
    state.slot?.reportBrokenBody()
    if (kind === 'aborted' && rethrowsReason(state)) return cause
    const failure =
      kind === 'timeout'
        ? createError(kind, `No data arrived within \`idleTimeout\` (${this.#idleTimeout} ms).`)
        : createFailure(state, kind === 'aborted' ? state.cancellation.kind : kind, cause)
    return createCallError(state, failure, this.outcome)
  }

  handleStreamProgress(loaded: number): void {
    reportDownload(this.state, this.responseState.response, loaded)
  }

  releaseStream(aborts?: boolean): void {
    this.state.cancellation.removeListeners()
    if (aborts) this.#transport?.abortConnections()
  }

  watchCancellation(listener: (reason: unknown) => void): void {
    this.state.cancellation.setListener(listener)
  }
}
