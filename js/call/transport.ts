// The network side of one call: its requests, their connections and the response's body.

import { createCallbackError, createInvalidError } from '../errors/create-error.js'
import { isStream } from '../request/body.js'
import { isGetOrHead, isStreamBody, type RequestSnapshot } from '../request/snapshot.js'
import { cancelBody, getContentLength, type ResponseState, readBody } from '../response/body.js'
import { collectHeaders, inspectBody } from '../response/inspect.js'
import { invokeListener } from '../utils/listeners.js'
import { createRequestSignal } from '../wasm/core-call.js'
import type { CallCommand, CallEvent, ErrorKind } from '../wasm/generated/client.js'
import { runCallback } from './attempt-headers.js'
import { DEFAULT_MAX_RESPONSE_SIZE } from './call-error.js'
import { type CallState, emitEvent, hasListeners } from './call-state.js'
import type { QueuedEvent } from './event-queue.js'
import { callGlobalFetch, isFrameworkSignal } from './global-fetch.js'
import type { Payload } from './payload.js'
import { canUseXhr, observeBlob, observeStream, sendWithXhr } from './upload-progress.js'

type SendCommand = Extract<CallCommand, { type: 'send' }>

/** One request: an attempt, or its hedge. */
interface Connection {
  controller: AbortController
  /** WebKit collects an `AbortSignal.any` result that nothing holds, and it then never aborts. */
  signal: AbortSignal
  isHedge: boolean
  /** When it was sent, while an `attempt-end` event is due. */
  sentAt: number | undefined
  status?: number
}

/** Returns true if the progress of the request's upload can be, and will be, observed. */
export const observesUpload = (request: RequestSnapshot): boolean =>
  isStreamBody(request) ||
  (!!request.config.onUploadProgress && (request.isOnServer || canUseXhr(request.config)))

/** Reports the progress of a successful response's body to `onDownloadProgress`. */
export function reportDownload({ request }: CallState, response: Response, loaded: number): void {
  const { onDownloadProgress } = request.config
  if (!onDownloadProgress || !response.ok) return
  const total = getContentLength(response)
  invokeListener(onDownloadProgress, { loaded, total: loaded <= total ? total : undefined })
}

export class Transport {
  readonly #state: CallState
  readonly #getTime: () => number
  #connections: Connection[] = []
  /** The progress that the core has not yet been told of. It matters only when a timer fires. */
  #progress: Extract<CallEvent, { type: 'transfer-progress' }> | undefined
  /** Aborts when the call is cancelled. Only a call with a second request has one. */
  #cancelSignal: AbortSignal | undefined
  #accept: string | undefined
  #expectsJson = false

  constructor(state: CallState, getTime: () => number) {
    this.#state = state
    this.#getTime = getTime
  }

  takeProgress(): CallEvent | undefined {
    const progress = this.#progress
    this.#progress = undefined
    return progress
  }

  /** Executes the command `send`. */
  async sendRequest(
    command: SendCommand,
    payload: Payload,
    headers: Headers,
  ): Promise<QueuedEvent> {
    const state = this.#state
    const { request } = state
    const { isHedge } = command
    const [controller, signal] = this.#createRequestSignal()
    const sentAt = hasListeners(state) ? this.#getTime() : undefined
    const connection: Connection = { controller, signal, isHedge, sentAt }
    if (!isHedge) {
      state.attemptCount++
      state.status = state.networkError = this.#progress = undefined
    }
    this.#connections.push(connection)
    emitEvent(state, { type: 'attempt', hedge: isHedge })
    const init = this.#createInit(command, payload, headers, signal)
    let response: Response
    try {
      const callFetch = () => this.#callFetch(payload, init)
      response = await (state.observer?.wrapSend(init.headers as Headers, callFetch) ?? callFetch())
    } catch (cause) {
      if (!signal.aborted) state.networkError = cause
      if (isFrameworkSignal(cause)) throw createCallbackError('fetch', cause)
      return { type: 'network-error', isHedge }
    }
    if (!response?.headers?.get) throw createInvalidError('fetch', 'a Response from it', response)
    connection.status = response.status
    const { onUploadProgress, isUnauthorized } = request.config
    if (onUploadProgress && payload.size && !observesUpload(request)) {
      invokeListener(onUploadProgress, { loaded: payload.size, total: payload.size })
    }
    const event = this.createResponseEvent(response)
    if (isUnauthorized) {
      const copy = response.clone()
      const decision = runCallback('isUnauthorized', () => isUnauthorized(copy))
      event.head.isUnauthorized ||= !!(await decision.finally(() => cancelBody({ response: copy })))
    }
    event.isHedge = isHedge
    return event
  }

  createResponseEvent(response: Response): Extract<QueuedEvent, { type: 'response-received' }> {
    const { config, delivery } = this.#state.request
    const { status, redirected, headers } = response
    // Outside an operation, `api.fetch` resolves with whatever `fetch` would.
    this.#expectsJson &&= delivery !== 'fetch' || !!this.#state.slot
    const hasUnexpectedType = this.#expectsJson && /html/i.test(headers.get('content-type') ?? '')
    const needsAllHeaders = status >= 300 || redirected || hasUnexpectedType || !!config.classify
    const head = {
      status,
      isRedirected: redirected,
      isUnauthorized: status === 401,
      hasUnexpectedType,
      isListedStatus: config.statuses?.includes(status),
      headers: collectHeaders(response, needsAllHeaders),
    }
    return { type: 'response-received', head, response }
  }

  /** Executes the command `read-body`. */
  async readResponseBody(): Promise<QueuedEvent> {
    const state = this.#state
    const { config, method } = state.request
    const responseState = state.response as ResponseState
    const signal = this.#connections[0]?.signal
    // The Content-Length of a response to HEAD describes a body that is not sent.
    const maxSize =
      method === 'HEAD' ? Infinity : (config.maxResponseSize ?? DEFAULT_MAX_RESPONSE_SIZE)
    const handleChunk = (byteCount: number, loaded: number) => {
      this.#recordProgress(byteCount)
      reportDownload(state, responseState.response, loaded)
    }
    this.#progress = undefined
    try {
      const fits = await readBody(responseState, maxSize, handleChunk, !!config.onDownloadProgress)
      if (!fits) return { type: 'body-too-large' }
      return { type: 'body-read', body: inspectBody(responseState, this.#expectsJson) }
    } catch (cause) {
      if (!signal?.aborted) state.networkError = cause
      return { type: 'network-error' }
    }
  }

  /** Closes the attempt's first copy or its hedge, which the other copy has made redundant. */
  closeCopy(isHedge: boolean, error: ErrorKind): void {
    this.#connections = this.#connections.filter((connection) => {
      if (connection.isHedge !== isHedge) return true
      this.#emitEnd(connection, error)
      connection.controller.abort()
      return false
    })
  }

  /** Emits `attempt-end` for each request that has not had one. */
  endAttempt(error: ErrorKind | undefined): void {
    for (const connection of this.#connections) this.#emitEnd(connection, error)
  }

  /** Frees the connections. Six unread responses would block their origin. */
  closeConnections(): void {
    const { response } = this.#state
    // A body that was read to its end has already freed its connection.
    const isComplete = this.#state.status !== undefined && response?.bytes && !response.isIncomplete
    cancelBody(response)
    if (!isComplete) this.abortConnections()
    this.#connections = []
  }

  abortConnections(): void {
    for (const { controller } of this.#connections) controller.abort()
  }

  /**
   * Most calls make one request, which the cancellation aborts directly. Later requests have no
   * limit on their number, so they use `AbortSignal.any`, which is slower but retains none of them.
   */
  #createRequestSignal(): [AbortController, AbortSignal] {
    const { cancellation, attemptCount } = this.#state
    if (attemptCount) {
      this.#cancelSignal ??= cancellation.createController().signal
      return createRequestSignal(this.#cancelSignal)
    }
    const controller = cancellation.createController()
    return [controller, controller.signal]
  }

  #emitEnd(connection: Connection, error: ErrorKind | undefined): void {
    const { sentAt, isHedge, status } = connection
    if (sentAt === undefined) return
    connection.sentAt = undefined
    const duration = this.#getTime() - sentAt
    emitEvent(this.#state, { type: 'attempt-end', hedge: isHedge, duration, error }, { status })
  }

  #recordProgress(byteCount: number, endsUpload = false): void {
    this.#progress = {
      type: 'transfer-progress',
      byteCount: byteCount + (this.#progress?.byteCount ?? 0),
      time: this.#getTime(),
      endsUpload: endsUpload || !!this.#progress?.endsUpload,
    }
  }

  #createInit(
    command: SendCommand,
    payload: Payload,
    base: Headers,
    signal: AbortSignal,
  ): RequestInit {
    const { request, observer } = this.#state
    const { config, method } = request
    // A shortcut that is called late must not change a retry.
    if (this.#state.attemptCount === 1 && !command.isHedge) this.#accept = request.accept
    const accept = this.#accept
    const { deadlineHeader } = config
    const headers = deadlineHeader || observer ? new Headers(base) : base
    if (deadlineHeader && command.timeLeft < Infinity) {
      headers.set(deadlineHeader, `${Math.floor(command.timeLeft)}`)
    }
    const explicitAccept = headers.get('accept')
    if (accept && explicitAccept === null) headers.set('accept', accept)
    const expectedType = explicitAccept ?? accept ?? headers.get('content-type') ?? ''
    this.#expectsJson = expectedType.includes('json') && !expectedType.includes('html')
    const init: RequestInit = { ...config.init, method, headers, signal }
    if (payload.body !== undefined) init.body = payload.body
    // Only browsers cache a failure, and Next.js throws on `no-store` in a static route. On other
    // methods, it would defeat the preflight cache.
    if (command.bypassesCache && !request.isOnServer && isGetOrHead(method)) {
      if (init.cache !== 'only-if-cached') init.cache = 'no-store'
    }
    return init
  }

  #callFetch(
    { url, body, size }: Payload,
    init: RequestInit & { duplex?: string },
  ): Promise<Response> {
    const { request, context } = this.#state
    const { config, input, keepaliveInput } = request
    if (body !== undefined && observesUpload(request)) {
      let uploaded = 0
      let downloaded = 0
      const isStreamed = isStream(body)
      const handleUpload = (sentCount: number) => {
        // WebKit keeps counting when a redirect resends the body.
        const loaded = isStreamed ? sentCount : Math.min(sentCount, size)
        if (loaded <= uploaded || init.signal?.aborted) return
        const total = isStreamed ? undefined : size
        this.#recordProgress(loaded - uploaded, loaded === total)
        uploaded = loaded
        invokeListener(config.onUploadProgress, { loaded, total })
      }
      const handleDownload = (loaded: number) => {
        this.#recordProgress(loaded - downloaded)
        downloaded = loaded
      }
      if (isStreamed) {
        init.body = observeStream(body, handleUpload)
        init.duplex = 'half'
      } else if (!request.isOnServer) return sendWithXhr(url, init, handleUpload, handleDownload)
      else init.body = observeBlob(body, handleUpload)
    }
    // Node's `Request` can hold a `dispatcher`, which only the request itself passes on.
    const carriesState = request.isOnServer && !config.fetch && input?.url === url
    const target = keepaliveInput?.clone() ?? (carriesState ? (input as Request) : url)
    const { fetch } = config
    return fetch
      ? fetch(target as string, init)
      : callGlobalFetch(target, init, context.shared.platformFetch)
  }
}
