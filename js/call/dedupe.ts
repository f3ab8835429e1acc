// `dedupe: true`: identical concurrent reads share one call.

import { createError } from '../errors/create-error.js'
import { isSteadfetchError } from '../errors/steadfetch-error.js'
import type { ClientConfig } from '../request/config.js'
import { getFingerprint } from '../request/fingerprint.js'
import { isRead, type RequestSnapshot } from '../request/snapshot.js'
import { cancelBody, type ResponseState } from '../response/body.js'
import { withTimeout } from '../utils/timers.js'
import { LOAD_TIMEOUT } from '../wasm/loader.js'
import { computeHeaders } from './attempt-headers.js'
import { startCall } from './call.js'
import { createCallError, createFailure, throwCallError } from './call-error.js'
import { type CallState, createCallState } from './call-state.js'
import { CompletedCall, rethrowsReason } from './completed-call.js'
import type { CallContext } from './context.js'

interface Participant {
  state: CallState
  resolve(call: CompletedCall): void
  reject(error: unknown): void
}

interface SharedRead {
  participants: Set<Participant>
  controller: AbortController
  config: ClientConfig
}

/** The options that would be ignored if a call joined one that has other values for them. */
const UNSHAREABLE_OPTIONS = [
  'fetch',
  'afterResponse',
  'beforeError',
  'onDownloadProgress',
  'onUnauthorized',
  'isUnauthorized',
] as const

export const isDedupedRead = (request: RequestSnapshot): boolean =>
  !!request.config.dedupe && request.delivery !== 'stream' && isRead(request)

/** Calls with other time limits or another treatment of errors could not share a result. */
async function getIdentity(request: RequestSnapshot, headers: Headers): Promise<string> {
  const { config, scope, delivery } = request
  const fingerprint = await getFingerprint(request)
  const { timeout, totalTimeout, maxResponseSize, retry, attempts, throwHttpErrors } = config
  return JSON.stringify([
    [fingerprint, scope, delivery, request.accept, request.body?.type, ...headers],
    [timeout, totalTimeout, maxResponseSize, retry, attempts, throwHttpErrors].map(String),
  ])
}

/** A `fetch` field such as `dispatcher` can select another server or client certificate. */
function hasSameOptions(first: ClientConfig, second: ClientConfig): boolean {
  const fetchFields = Object.keys({ ...first.init, ...second.init }) as Array<keyof RequestInit>
  return (
    UNSHAREABLE_OPTIONS.every((name) => first[name] === second[name]) &&
    fetchFields.every((name) => first.init?.[name] === second.init?.[name])
  )
}

/** Gives each participant a call of its own, with its own body and cancellation. */
function distributeResult(call: CompletedCall, participants: Set<Participant>): void {
  const source = call.responseState
  const stream = source.bytes ? undefined : call.createResponse()
  for (const { state, resolve } of participants) {
    const response: ResponseState = stream ? { response: stream.clone() } : source
    if (!stream) state.cancellation.removeListeners()
    const { attemptCount, status } = call.state
    resolve(new CompletedCall({ ...state, attemptCount, status, response }, call.outcome))
  }
  if (stream) cancelBody({ response: stream })
}

function distributeError(error: unknown, participants: Set<Participant>): void {
  for (const { state, reject } of participants) {
    state.cancellation.removeListeners()
    // A `beforeError` hook may have read the response, which then cannot be cloned.
    const source = isSteadfetchError(error) && error.response
    if (!source || source.bodyUsed || source.body?.locked) reject(error)
    else {
      // Each caller may read the error's response.
      const fields = Object.getOwnPropertyDescriptors(error)
      const response = { ...fields.response, value: source.clone() }
      const copy = Object.setPrototypeOf(new Error(), Object.getPrototypeOf(error))
      reject(Object.defineProperties(copy, { ...fields, response, stack: { value: error.stack } }))
    }
  }
}

/** Joins an identical read that is running, or starts one that others can join. */
export function startDedupedCall(
  context: CallContext,
  request: RequestSnapshot,
): Promise<CompletedCall> {
  const reads = context.shared.joinableReads as Map<string, SharedRead>
  const { createObserver, ...unobserved } = request.config
  const state = createCallState(context, { ...request, config: unobserved })
  const { cancellation } = state
  return new Promise((resolve, reject) => {
    const participant = { state, resolve, reject }
    let leaveRead: (() => void) | undefined
    const rejectParticipant = (failure: Parameters<typeof createCallError>[1]) => {
      cancellation.removeListeners()
      leaveRead?.()
      if (rethrowsReason(state)) return reject(cancellation.reason)
      throwCallError(
        state,
        createCallError(state, failure, leaveRead ? 'unknown' : 'not-sent'),
      ).catch(reject)
    }
    const joinRead = async () => {
      const { config } = request
      const timeout = config.totalTimeout ?? LOAD_TIMEOUT
      const computedHeaders = await withTimeout(
        computeHeaders(request, { contentType: request.body?.type }, 1, undefined),
        timeout,
        () => {
          throw createError(
            'timeout',
            `Computing the headers exceeded \`totalTimeout\` (${timeout} ms).`,
          )
        },
      )
      const identity = await getIdentity(request, computedHeaders)
      if (cancellation.isCancelled) return
      const running = reads.get(identity)
      const canJoin = running && hasSameOptions(running.config, config)
      const read: SharedRead = canJoin
        ? running
        : { participants: new Set(), controller: new AbortController(), config }
      const { participants, controller } = read
      const closeRead = () => reads.get(identity) === read && reads.delete(identity)
      participants.add(participant)
      leaveRead = () => {
        if (!participants.delete(participant) || participants.size) return
        closeRead()
        controller.abort()
      }
      if (canJoin) return
      reads.set(identity, read)
      const sharedConfig = { ...config, signal: [controller.signal] }
      startCall(
        { ...context, run: undefined },
        { ...request, config: sharedConfig, computedHeaders },
      )
        .finally(closeRead)
        .then(
          (call) => distributeResult(call, participants),
          (error) => distributeError(error, participants),
        )
    }
    cancellation.setListener((reason) =>
      rejectParticipant(createFailure(state, cancellation.kind, reason)),
    )
    if (!cancellation.isCancelled) joinRead().catch(rejectParticipant)
  })
}
