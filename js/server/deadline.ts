import { createTimeoutError } from './timers.js'

/** A handler's deadline. Its signal and timer are created only if the handler uses them. */
export class Deadline {
  readonly timeoutMs: number
  readonly #expiresAt: number
  #controller: AbortController | undefined
  #timer: ReturnType<typeof setTimeout> | undefined
  #isExpired = false
  #isCancelled = false

  constructor(timeoutMs: number) {
    this.timeoutMs = timeoutMs
    this.#expiresAt = performance.now() + timeoutMs
  }

  getRemainingMs(): number {
    return this.#isExpired ? 0 : Math.max(Math.ceil(this.#expiresAt - performance.now()), 0)
  }

  getSignal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController()
      const remainingMs = this.getRemainingMs()
      if (!remainingMs) this.expire()
      else if (!this.#isCancelled) this.#timer = setTimeout(() => this.expire(), remainingMs)
    }
    return this.#controller.signal
  }

  expire(): void {
    this.#isExpired = true
    this.#controller?.abort(createTimeoutError('The handler', this.timeoutMs))
  }

  /** Stops the timer, once the handler has ended. */
  cancel(): void {
    this.#isCancelled = true
    clearTimeout(this.#timer)
  }
}
