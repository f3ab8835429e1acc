// The commands that run the caller's code between a response and the next attempt.

import { checkDelay } from '../request/validators.js'
import { cancelBody, type ResponseState, readBody } from '../response/body.js'
import { copyResponse } from '../response/copy.js'
import type { Client } from '../types/client.js'
import { noop } from '../utils/listeners.js'
import { getTypeTag } from '../utils/type-guards.js'
import { type ErrorKind, endRefreshRun, type Outcome } from '../wasm/generated/client.js'
import {
  type AttemptHeaders,
  createAttemptContext,
  hasHeaderCallbacks,
  runCallback,
} from './attempt-headers.js'
import { createCallError, createFailure } from './call-error.js'
import type { CallState } from './call-state.js'
import type { QueuedEvent } from './event-queue.js'
import { getRefreshGroup, getSubject } from './refresh.js'

/** Calls `callback` with a copy of a response. The copy itself is never the result. */
async function withResponseCopy<T>(
  name: string,
  source: ResponseState,
  callback: (response: Response) => T,
): Promise<Awaited<T> | undefined> {
  const response = copyResponse(source)
  let result: Awaited<T> | undefined
  try {
    const returned = await runCallback(name, () => callback(response))
    if (returned !== response) result = returned
    return result
  } finally {
    // The unread branch of a cloned stream would buffer the whole body, unless the result has it.
    if (!source.bytes && Object(result).body !== response.body) cancelBody({ response })
  }
}

export async function runClassify({ request, response }: CallState): Promise<QueuedEvent> {
  const classify = request.config.classify as NonNullable<typeof request.config.classify>
  const result = await withResponseCopy('idempotency.classify', response as ResponseState, classify)
  const classification = result === 'final' || result === 'in-progress' ? result : undefined
  return { type: 'classified', classification }
}

export async function runAfterResponse(
  state: CallState,
  headers: Headers,
  isAbandoned: () => boolean,
): Promise<QueuedEvent> {
  const { request, attemptCount, key } = state
  const context = createAttemptContext(request, headers, attemptCount, key)
  for (const hook of request.config.afterResponse) {
    const source = state.replacement ?? (state.response as ResponseState)
    const result = await withResponseCopy('hooks.afterResponse', source, (response) =>
      hook({ ...context, response }),
    )
    const replacement = getTypeTag(result) === 'Response' && { response: result as Response }
    // A hook may return the response of some other call that it made, such as one to a log.
    const isReplacement = replacement && !replacement.response.bodyUsed
    if (isReplacement && source.bytes) {
      await runCallback('hooks.afterResponse', () => readBody(replacement, Infinity))
    }
    if (isAbandoned()) break
    if (isReplacement) state.replacement = replacement
  }
  return { type: 'completed' }
}

export async function runRetryCallbacks(
  state: CallState,
  kind: ErrorKind,
  wouldRetry: boolean,
  outcome: Outcome,
): Promise<QueuedEvent> {
  const { shouldRetry, delay } = state.request.config
  const attempt = state.attemptCount
  const decision = await runCallback('retry.shouldRetry', () =>
    shouldRetry?.({
      error: createCallError(state, createFailure(state, kind), outcome),
      response:
        state.status === undefined ? undefined : copyResponse(state.response as ResponseState),
      attempt,
    }),
  )
  const event: QueuedEvent = { type: 'retry-decided', shouldRetry: !!(decision ?? wouldRetry) }
  if (event.shouldRetry && delay) {
    event.delay = checkDelay(await runCallback('retry.delay', () => delay(attempt)), 'retry.delay')
  }
  return event
}

/** Starts the run `newRun` of `onUnauthorized`, or joins the latest one. */
export async function refreshCredentials(
  { request, context }: CallState,
  headers: AttemptHeaders,
  newRun: number | undefined,
): Promise<QueuedEvent> {
  const { config, scope } = request
  const { refresher, core } = context.shared
  const onUnauthorized = config.onUnauthorized as (http: Client) => unknown
  const group = getRefreshGroup(onUnauthorized, scope)
  if (newRun !== undefined) {
    // With neither a scope nor a JWT, only the run itself shows that the new token is the same user's.
    const isUserKnown = scope || getSubject(headers.current?.get('authorization') ?? null)
    const readAuthorization =
      isUserKnown || !hasHeaderCallbacks(config) ? undefined : () => headers.readAuthorization()
    const runHandler = () =>
      runCallback('onUnauthorized', () =>
        onUnauthorized(context.createUnboundClient({ onUnauthorized: false })),
      )
    const endRun = () => endRefreshRun(core.getId(), group, newRun)
    refresher.startRun(group, runHandler, readAuthorization).then(endRun, endRun).catch(noop)
  }
  await refresher.getLatestRun(group)
  return { type: 'completed' }
}
