import {
  type AbortListener,
  addAbortListener,
  removeAbortListener,
} from '../utils/abort-listeners.js'

/** Forwards the caller's signals to controllers of the call's own, so they retain nothing of it. */
export class Cancellation implements AbortListener {
  isCancelled = false
  reason: unknown
  readonly #signals: AbortSignal[]
  readonly #controllers: AbortController[] = []
  #listener: ((reason: unknown) => void) | undefined

  constructor(signals: AbortSignal[]) {
    this.#signals = signals
    for (const signal of signals) addAbortListener(signal, this)
  }

  /** Returns a controller that a cancellation aborts. It is retained for as long as the call. */
  createController(): AbortController {
    const controller = new AbortController()
    if (this.isCancelled) controller.abort(this.reason)
    this.#controllers.push(controller)
    return controller
  }

  cancelCall(reason: unknown): void {
    if (this.isCancelled) return
    this.isCancelled = true
    this.reason = reason
    this.#listener?.(reason)
    for (const controller of this.#controllers) controller.abort(reason)
  }

  /** The error kind of a call that ends because of this. */
  get kind(): 'timeout' | 'aborted' {
    return Object(this.reason).name === 'TimeoutError' ? 'timeout' : 'aborted'
  }

  /** Replaces the listener, and calls it now if the call is already cancelled. */
  setListener(listener: ((reason: unknown) => void) | undefined): void {
    this.#listener = listener
    if (this.isCancelled) listener?.(this.reason)
  }

  /** Stops listening to the caller's signals. */
  removeListeners(): void {
    for (const signal of this.#signals) removeAbortListener(signal, this)
  }
}
