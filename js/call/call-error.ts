// The errors of a call, and their messages.

import { createCallbackError, createError } from '../errors/create-error.js'
import {
  brandError,
  defineHidden,
  type ErrorDetails,
  isSteadfetchError,
  type SteadfetchError,
} from '../errors/steadfetch-error.js'
import { getKeyHeader } from '../request/key-location.js'
import { decodeErrorData } from '../response/body.js'
import { replaceBody } from '../response/copy.js'
import { noop } from '../utils/listeners.js'
import { isString } from '../utils/type-guards.js'
import {
  type CallResult,
  type ErrorKind,
  OUTCOME_TAGS,
  type Outcome,
  type StopReason,
} from '../wasm/generated/client.js'
import { type CallState, getLoggableUrl, needsCors } from './call-state.js'

export const DEFAULT_MAX_RESPONSE_SIZE = 2 ** 28

const STOP_REASONS: Record<StopReason, string> = {
  'in-progress': 'The request may still be in progress; `idempotency.classify` can mark it final.',
  'not-idempotent': 'Not retried: a write needs `idempotency`, and a key within its `ttl`.',
  'delay-too-long': 'Not retried: the `Retry-After` delay exceeds `totalTimeout`; see `retryAt`.',
  'budget-exhausted': 'Not retried: the retry budget is exhausted, since recent retries failed.',
  'user-changed': 'Stopped: `scope` or the signed-in user changed.',
  'key-closed': 'The server confirmed that it did not apply the request.',
}

const OUTCOME_NOTES: Partial<Record<Outcome, string>> = {
  unknown: 'The server may have applied the request.',
  applied: 'The server applied the request.',
}

function describeFailure(
  state: CallState,
  kind: ErrorKind,
  result: CallResult | undefined,
): string {
  const { request, attemptCount, cancellation } = state
  const response = (state.replacement ?? state.response)?.response
  const status = `HTTP ${response?.status} ${response?.statusText ?? ''}`.trim()
  const limit = result?.exceededLimit
  switch (kind) {
    case 'http':
      return `${status}.`
    case 'timeout':
      if (cancellation.isCancelled) return '`signal` aborted with a TimeoutError.'
      if (!limit) return `Attempt ${attemptCount} exceeded its time limit.`
      return `Request exceeded \`${limit.isTotal ? 'totalTimeout' : 'timeout'}\` (${limit.duration} ms) on attempt ${attemptCount}.`
    case 'network': {
      const hasCorsHint = state.key && needsCors(request)
      const corsHint = ` If the server is up, its CORS policy must allow ${getKeyHeader(request.config)}.`
      return `Network error on attempt ${attemptCount}.${hasCorsHint ? corsHint : ''}`
    }
    case 'too-large':
      return `The body exceeds \`maxResponseSize\` (${request.config.maxResponseSize ?? DEFAULT_MAX_RESPONSE_SIZE} bytes); raise it, or use \`stream\`.`
    case 'unexpected-response':
      return response?.redirected
        ? `${status} came from a redirect to ${response.url.replace(/[?#].*/, '')}, not from the API.`
        : `${status} is an HTML document or a login prompt, not the API's JSON.`
    case 'circuit-open':
      return result?.stopReason === 'delay-too-long'
        ? "The route's rate limit is exhausted."
        : 'The circuit breaker is open; call again after `retryAt`.'
    case 'queue-full':
      return 'The queue is full: 100000 calls wait for one limiter, or 10000 writes for one URL.'
    case 'superseded':
      return 'A later PUT or DELETE to this URL was sent.'
    default:
      return 'The call was stopped.'
  }
}

/** An error of `kind` that says only what failed. */
export const createFailure = (
  state: CallState,
  kind: ErrorKind,
  cause?: unknown,
  result?: CallResult,
): SteadfetchError => createError(kind, describeFailure(state, kind, result), { cause })

/** Returns true if printing `cause` would reveal a query string or, in Node, a raw response. */
function revealsSecret(cause: unknown, depth = 0): boolean {
  const { name, message = cause, input, url, cause: next } = Object(cause)
  return (
    name === 'HTTPParserError' ||
    [message, input, url].some((text) => isString(text) && /\?[^\s=?]*=/.test(text)) ||
    (!!next && depth < 4 && revealsSecret(next, depth + 1))
  )
}

/** Returns `error` as `api.fetch` rejects with it: its callers recognise a failure by its class. */
export function convertForFetch(error: SteadfetchError): SteadfetchError {
  const { kind, name: _, ...fields } = error
  // axios assigns to the fields of any `response` that it finds.
  defineHidden(error, 'response', undefined)
  if (kind !== 'network' && kind !== 'invalid') return error
  const original = error.cause as Error | undefined
  const isPlatformError = kind === 'network' && original?.name === 'TypeError'
  const keepsMessage = isPlatformError && !revealsSecret(original.message)
  const converted = new TypeError(keepsMessage ? original.message : error.message)
  // Safari's network errors have no stack, which is how libraries tell them from others.
  if (isPlatformError && !original.stack) Object.assign(converted, { stack: original.stack })
  brandError(converted, kind, { ...fields, cause: (isPlatformError && original.cause) || original })
  return converted as SteadfetchError
}

/** Returns `failure` with everything that the call knows. */
export function createCallError(
  state: CallState,
  failure: SteadfetchError,
  callOutcome: Outcome,
  result?: CallResult,
): SteadfetchError {
  const { request, attemptCount } = state
  const { kind } = failure
  const response = state.replacement ?? state.response
  // A guard's refusal reports the outcome of the write that it guards.
  const isGuarded =
    (kind === 'unresolved' && !result?.stopReason) ||
    OUTCOME_TAGS.indexOf(failure.outcome) > OUTCOME_TAGS.indexOf(callOutcome)
  const outcome = isGuarded ? failure.outcome : callOutcome
  const sentences = [
    `${request.method} ${getLoggableUrl(request)}: ${failure.message}`,
    result?.stopReason && STOP_REASONS[result.stopReason],
    state.isWrite && attemptCount && OUTCOME_NOTES[outcome],
  ]
  const cause = failure.cause ?? state.networkError
  const details: ErrorDetails = {
    outcome,
    attempts: attemptCount,
    key: state.key ?? failure.key ?? request.callerKey,
    status: response?.response.status,
    retryAt: result?.retryAt,
    cause,
  }
  try {
    details.data = response && decodeErrorData(response, request.config.parseJson)
    details.response = response && replaceBody(response.response, response.bytes ?? '')
  } catch {
    // A mock may be too unlike a `Response` to copy.
  }
  const created = createError(kind, sentences.filter(Boolean).join(' '), details)
  const error = request.delivery === 'fetch' ? convertForFetch(created) : created
  const { cause: reportedCause } = error
  // A parser's error quotes the body. Inspection does not call a getter.
  if (kind === 'parse' || revealsSecret(reportedCause)) {
    Object.defineProperty(error, 'cause', { get: () => reportedCause, set: noop })
  }
  return error
}

/** Runs the `beforeError` hooks, and throws the resulting error. */
export async function throwCallError(state: CallState, original: SteadfetchError): Promise<never> {
  const { config, method, url } = state.request
  let error = original
  for (const hook of config.beforeError) {
    try {
      const returned = await hook({ error, method, url: url.href })
      if (!(returned instanceof Error)) continue
      // The caller must still be able to read the outcome. The error's own fields take precedence.
      if (!isSteadfetchError(returned)) {
        const { name: _, response, data, ...fields } = error
        brandError(returned, error.kind, { ...fields, response, data, ...returned })
      }
      error = returned as SteadfetchError
    } catch (cause) {
      throw createCallError(
        state,
        createCallbackError('hooks.beforeError', cause),
        original.outcome,
      )
    }
  }
  throw error
}
