// What the parts of one call share, and the events that it emits.

import type { CallObserver } from '../request/config.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import type { ResponseState } from '../response/body.js'
import type { EventDetails, SteadfetchEvent } from '../types/events.js'
import { invokeListener } from '../utils/listeners.js'
import { Cancellation } from './cancellation.js'
import type { CallContext } from './context.js'
import type { WriteSlot } from './run-binding.js'

export interface CallState {
  readonly id: number
  readonly startedAt: number
  readonly context: CallContext
  readonly request: RequestSnapshot
  readonly cancellation: Cancellation
  readonly observer: CallObserver | undefined
  /** The request is not a read. */
  isWrite: boolean
  /** Records the call in its run, if it is a write in one. */
  slot: WriteSlot | undefined
  key: string | undefined
  attemptCount: number
  /** The status of the latest attempt. */
  status: number | undefined
  /** The last response of any attempt. */
  response: ResponseState | undefined
  /** What an `afterResponse` hook returned for that response. */
  replacement: ResponseState | undefined
  /** What the network threw in the latest attempt. */
  networkError: unknown
}

let lastCallId = 0

export function createCallState(context: CallContext, request: RequestSnapshot): CallState {
  const { signal, createObserver } = request.config
  return {
    id: ++lastCallId,
    startedAt: performance.now(),
    context,
    request,
    cancellation: new Cancellation(context.run ? [...signal, context.run.signal] : signal),
    observer: createObserver?.(request),
    isWrite: false,
    slot: undefined,
    key: undefined,
    attemptCount: 0,
    status: undefined,
    response: undefined,
    replacement: undefined,
    networkError: undefined,
  }
}

/** The URL without its query, which is safe to log. A `data:` URL's path is its content. */
export const getLoggableUrl = ({ origin, url }: RequestSnapshot): string =>
  origin === 'null' ? origin : origin + url.pathname

/** Returns true if the request goes from a page to another origin. */
export const needsCors = ({ isOnServer, origin }: RequestSnapshot): boolean =>
  !isOnServer && location.origin !== origin

export const hasListeners = ({ request, context, observer }: CallState): boolean =>
  !!(request.config.onEvent || context.run || observer)

/** `source` has the status to report, where that is not the latest attempt's. */
export function emitEvent(
  state: CallState,
  details: EventDetails,
  source: { status?: number | undefined } = state,
): void {
  if (!hasListeners(state)) return
  const { request, context } = state
  const event: SteadfetchEvent = {
    ...details,
    callId: state.id,
    operation: context.run?.name,
    method: request.method,
    url: getLoggableUrl(request),
    key: state.key,
    attempt: state.attemptCount,
    status: source.status,
  }
  context.run?.handleEvent(event)
  state.observer?.handleEvent(event)
  invokeListener(request.config.onEvent, event)
}
