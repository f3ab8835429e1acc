// A body that the caller reads. Cancellation still ends it, and so does `idleTimeout`.

import { noop } from '../utils/listeners.js'
import { startTimer } from '../utils/timers.js'
import { replaceBody } from './copy.js'

export type StreamFailure = 'aborted' | 'timeout' | 'network'

export interface StreamOwner {
  /** Returns the error for the reader. */
  handleStreamFailure(kind: StreamFailure, cause?: unknown): unknown
  /** `loaded` bytes have arrived. */
  handleStreamProgress(loaded: number): void
  /** Stops listening to the caller's signals and, with `aborts`, closes the connection. */
  releaseStream(aborts?: boolean): void
  /** Calls `listener` if the call is cancelled, immediately if it already is. */
  watchCancellation(listener: (reason: unknown) => void): void
}

// A body that is never read or cancelled would otherwise keep listening to a long-lived signal.
let unreadStreams: FinalizationRegistry<StreamOwner> | undefined

const releaseUnread = (owner: StreamOwner): void => owner.releaseStream()

function isByteStream(stream: ReadableStream): boolean {
  try {
    stream.getReader({ mode: 'byob' }).releaseLock()
    return true
  } catch {
    return false
  }
}

/** Returns `response` with a body that reports to `owner`. */
export function guardStream(response: Response, owner: StreamOwner, idleTimeout: number): Response {
  const { body } = response
  // An opaque response has no body, although WebKit gives it a stream.
  if (!body?.getReader || !response.status) {
    owner.releaseStream()
    return response
  }
  const type = isByteStream(body) ? 'bytes' : undefined
  const reader = body.getReader()
  let loaded = 0
  let timer: ReturnType<typeof startTimer> | undefined
  let failure: { error: unknown } | undefined
  let rejectRead: (error: unknown) => void = noop
  const cancelStream = (reason: unknown) => {
    clearTimeout(timer)
    reader.cancel(reason).catch(noop)
    owner.releaseStream(true)
  }
  const failStream = (kind: StreamFailure, cause?: unknown) => {
    failure ??= { error: owner.handleStreamFailure(kind, cause) }
    rejectRead(failure.error)
    cancelStream(cause)
  }
  const pull = (controller: ReadableByteStreamController) =>
    new Promise<void>((resolve, reject) => {
      // WebKit collects a stream's wrapper even while it is being read.
      unreadStreams?.unregister(owner)
      if (failure) throw failure.error
      rejectRead = reject
      timer = startTimer(() => failStream('timeout'), idleTimeout)
      const forwardChunk = ({ done, value }: ReadableStreamReadResult<Uint8Array<ArrayBuffer>>) => {
        clearTimeout(timer)
        rejectRead = noop
        if (failure) return
        if (done) {
          owner.releaseStream()
          controller.close()
          controller.byobRequest?.respond(0)
        } else {
          // A byte stream detaches the chunk, so it is measured first.
          loaded += value.length
          controller.enqueue(value)
          owner.handleStreamProgress(loaded)
        }
        resolve()
      }
      reader
        .read()
        .then(forwardChunk, (cause) => failStream('network', cause))
        .catch(noop)
    })
  // With no read-ahead, the idle timer runs only while the caller is waiting.
  const source = { type, pull, cancel: cancelStream } as UnderlyingByteSource
  const stream = new ReadableStream(source, { highWaterMark: 0 })
  if (globalThis.FinalizationRegistry) {
    unreadStreams ??= new FinalizationRegistry(releaseUnread)
    unreadStreams.register(stream, owner, owner)
  }
  owner.watchCancellation((reason) => failStream('aborted', reason))
  return replaceBody(response, stream, (error) => {
    throw failure ? failure.error : error
  })
}
