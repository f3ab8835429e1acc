export interface AbortListener {
  cancelCall(reason: unknown): void
}

// Calls that share a signal share one listener on it. Browsers take time proportional to a signal's
// listener count to add another, and Node warns at the eleventh.
const listenersBySignal = new WeakMap<AbortSignal, Set<AbortListener>>()

/** Polyfilled signals have no `reason`. */
const getAbortReason = (signal: AbortSignal): unknown =>
  signal.reason === undefined ? AbortSignal.abort().reason : signal.reason

/** Cancels `listener` when `signal` aborts, immediately if it already has. */
export function addAbortListener(signal: AbortSignal, listener: AbortListener): void {
  if (signal.aborted) {
    listener.cancelCall(getAbortReason(signal))
    return
  }
  let listeners = listenersBySignal.get(signal)
  if (!listeners) {
    listeners = new Set()
    listenersBySignal.set(signal, listeners)
  }
  if (!listeners.size) signal.addEventListener('abort', dispatchAbort)
  listeners.add(listener)
}

export function removeAbortListener(signal: AbortSignal, listener: AbortListener): void {
  const listeners = listenersBySignal.get(signal)
  if (listeners?.delete(listener) && !listeners.size) {
    signal.removeEventListener('abort', dispatchAbort)
  }
}

function dispatchAbort(this: AbortSignal): void {
  for (const listener of listenersBySignal.get(this) ?? [])
    listener.cancelCall(getAbortReason(this))
}
