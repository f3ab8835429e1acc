// The one-request form: `api.post(url, { operation })`.

import { startCall } from '../call/call.js'
import type { CompletedCall } from '../call/completed-call.js'
import { type ResultReader, type ResultSource, readResponse } from '../call/response-promise.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import { noop } from '../utils/listeners.js'
import { getApiId } from './api-id.js'
import type { OperationHost } from './host.js'
import { createRefusalError } from './refusal-error.js'
import { dropAbortedSignals, getCachedFingerprint } from './retained-run.js'
import type { Start } from './start.js'
import type { Store } from './store.js'

/** What a request's run shares with the requests that join it. */
interface SharedCall {
  /** The call of the latest run, once it has a response. */
  call?: CompletedCall
  /** The error with which that run failed, if the response had an error status. */
  httpError?: unknown
  hasJoiners?: boolean
}

interface RequestStart extends Start {
  shared: SharedCall
}

/** The run includes reading the body, so that a body that cannot be parsed retains its key. */
export function runRequest(
  store: Store,
  { context }: OperationHost,
  request: RequestSnapshot,
): ResultSource {
  const { config } = request
  let waiting: AbortController | undefined
  let firstReader: ResultReader<unknown> | undefined
  let shared: SharedCall = {}
  let hasRun = false
  let waitingSince: number | undefined

  const start: RequestStart = {
    context,
    apiId: store.name ? getApiId(config) : 0,
    isSingleWrite: true,
    shared,
    async task(run) {
      let snapshot = hasRun ? dropAbortedSignals(request) : request
      if (waitingSince && config.totalTimeout && !hasRun) {
        const totalTimeout = Math.max(waitingSince + config.totalTimeout - Date.now(), 1)
        snapshot = { ...request, config: { ...config, totalTimeout } }
      }
      hasRun = true
      const call = await startCall({ ...context, run }, snapshot)
      shared.call = call
      // A stream has one reader, and each joined request needs a body of its own.
      if (shared.hasJoiners) {
        call.responseState.bytes ??= new Uint8Array(await call.createResponse().arrayBuffer())
      }
      firstReader ??= readResponse
      if (call.status < 400) return firstReader(call)
      shared.httpError = call.createHttpError()
      throw shared.httpError
    },
    onJoin(running) {
      shared = (running as RequestStart).shared
      shared.hasJoiners = true
      // The run has its response and has begun to stream it, so this repeat is too late.
      if (shared.call && !shared.call.responseState.bytes) {
        throw createRefusalError({ reason: 'running', outcome: 'unknown' }, undefined)
      }
    },
    onWait(cancel) {
      const { totalTimeout = Infinity } = config
      const timeouts = totalTimeout < 2 ** 31 ? [AbortSignal.timeout(Math.ceil(totalTimeout))] : []
      waitingSince = Date.now()
      waiting = new AbortController()
      for (const signal of [...config.signal, ...timeouts]) {
        // A call with an aborted signal sends nothing, and rejects as this request must.
        const createAbortedCall = () =>
          startCall(context, { ...request, config: { ...config, signal: [signal] } })
        const handleAbort = () => cancel(createAbortedCall)
        if (signal.aborted) handleAbort()
        signal.addEventListener('abort', handleAbort, { signal: waiting.signal })
      }
    },
  }

  const submitStart = (signature: unknown) => store.starts.submitStart({ ...start, signature })
  const fingerprint = getCachedFingerprint(request)
  const isHashing = fingerprint instanceof Promise
  if (isHashing) fingerprint.catch(noop)
  const result = (
    isHashing && store.options.concurrency === 'join'
      ? fingerprint.catch(noop).then(submitStart)
      : submitStart(isHashing ? undefined : fingerprint)
  )
    // `api.fetch` resolves with an error status, although the operation has failed.
    .catch((error) => {
      if (shared.call && error === shared.httpError) return readResponse(shared.call)
      throw error
    })
    .finally(() => waiting?.abort())

  return <T>(reader: ResultReader<T>) => {
    firstReader ??= reader
    const readOwnCopy = (value: unknown) =>
      shared !== start.shared || firstReader !== reader
        ? reader(shared.call as CompletedCall)
        : value
    return result.then(readOwnCopy) as Promise<T>
  }
}
