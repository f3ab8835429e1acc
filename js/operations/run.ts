// One run of an operation: its function, and the writes that the function makes.

import { startCall } from '../call/call.js'
import { isResultPromise } from '../call/response-promise.js'
import type { RunBinding, WriteSlot } from '../call/run-binding.js'
import { createInvalidError } from '../errors/create-error.js'
import type { SteadfetchError } from '../errors/steadfetch-error.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import type { SteadfetchEvent } from '../types/events.js'
import type { Outcome, WaitReason } from '../types/outcome.js'
import { noop } from '../utils/listeners.js'
import { withTimeout } from '../utils/timers.js'
import { isFunction } from '../utils/type-guards.js'
import type { Action, PageContext, Refusal } from '../wasm/generated/client.js'
import type { Journal } from './journal.js'
import { createUniqueId, type KeyedWrite, listUnresolvedWrites } from './record.js'
import { createCancelError, createRefusalError } from './refusal-error.js'
import { dropAbortedSignals, type RetainedRun } from './retained-run.js'
import { holdRunLock } from './run-lock.js'
import type { Start } from './start.js'
import { createWriteSlot, type WriteSlotOwner } from './write-slot.js'

/** For how many ms a result waits to be stored. Until it is, it reads as unknown, which is safe. */
const MAX_REPORT_TIMEOUT = 1000

/** A rejection is reported only once it is stored, so it waits longer, unless cancelled. */
const MAX_REJECTION_TIMEOUT = 5000

/** How long a result waits even if its call has no time left. */
const MIN_REPORT_TIMEOUT = 100

export interface RunOwner {
  readonly scope: string
  readonly name: string | undefined
  readonly journal: Journal
  readonly retained: RetainedRun
  /** The write whose key the state shows. */
  readonly shownWrite: KeyedWrite | undefined
  getContext(apiId: number): PageContext
  publishState(): void
}

export class Run implements WriteSlotOwner {
  readonly id = createUniqueId()
  readonly start: Start
  readonly journal: Journal
  /** The run is known to end with its only write. */
  isSingleWrite: boolean
  /** The journal has given it the record, and it has not yet returned it. */
  ownsRecord = false
  attempt = 0
  key: string | undefined
  retryAt: number | undefined
  waitingFor: WaitReason | undefined
  hasRejection = false
  /** Why the journal refused the start, if it did. */
  startRefusal: Refusal | undefined
  /** The error of the first write that was refused as unresolved. */
  unresolvedError: SteadfetchError | undefined
  readonly #owner: RunOwner
  readonly #controller = new AbortController()
  readonly signal = this.#controller.signal
  readonly #memoizedValues: unknown[]
  #valueCount = 0
  #interrupt: (error: unknown) => void = noop
  #lock: Promise<unknown> | undefined
  #releaseLock: (value?: unknown) => void = noop
  /** Its function has ended. */
  isClosed = false
  /** For each write, a promise that it has been reported. */
  readonly #reports: Promise<void>[] = []
  hashing: Promise<unknown> | undefined

  constructor(owner: RunOwner, start: Start, memoizedValues: unknown[]) {
    this.#owner = owner
    this.start = start
    this.journal = owner.journal
    this.isSingleWrite = !!start.isSingleWrite
    this.#memoizedValues = memoizedValues
  }

  acquireLock(): Promise<unknown> {
    this.#lock ??= holdRunLock(
      this.id,
      new Promise((resolve) => {
        this.#releaseLock = resolve
      }),
    )
    return this.#lock
  }

  /** Must be called once the run is no longer its operation's, so that it acquires no other. */
  releaseLock(): void {
    this.#releaseLock()
  }

  /** Ends the run and its calls. It rejects with `error`. */
  abort(error: unknown = createCancelError()): void {
    this.#interrupt(error)
    this.#controller.abort(error)
  }

  /** Settles as the function does, once the record is released. `context` describes the start. */
  async executeTask(context: PageContext): Promise<unknown> {
    const owner = this.#owner
    const runId = this.id
    let refusalError: unknown
    const interruption = new Promise((_, reject) => {
      this.#interrupt = reject
    })
    const beginStep = owner.journal
      .submitStep({ getAction: () => ({ type: 'begin', runId, context }) })
      .then(({ refusal }) => {
        this.startRefusal = refusal
        if (refusal) refusalError = createRefusalError(refusal, owner.shownWrite?.key)
        if (refusal) throw refusalError
        this.ownsRecord = !this.isClosed
      })
    beginStep.catch((error) => this.abort(error))
    // The function runs now, so that its request is the one at the click. Its writes wait.
    const completion = new Promise((resolve) => {
      const result = this.start.task(this.#createBinding(false))
      this.isSingleWrite ||= this.#reports.length === 1 && isResultPromise(result)
      resolve(result)
    })
    const settlement = Promise.race([interruption, Promise.all([completion, beginStep])])
    const [{ status }] = await Promise.allSettled([settlement])
    this.isClosed = true
    await Promise.all(this.#reports)
    if (this.start.isRetry && this.unresolvedError) await this.#resendUnresolvedWrites()
    this.ownsRecord = false
    const finalContext = status === 'fulfilled' ? owner.getContext(this.start.apiId) : undefined
    await this.storeResult({ type: 'finish', runId, context: finalContext }, Infinity)
    // The refusal may have followed a cancellation, and only it has the true outcome.
    if (refusalError) throw refusalError
    await settlement
    return completion
  }

  /** The function could not repeat the unresolved writes, so their snapshots are sent instead. */
  async #resendUnresolvedWrites(): Promise<void> {
    const { journal, retained } = this.#owner
    const context = { ...this.start.context, run: this.#createBinding(true) }
    try {
      for (const { fingerprint } of listUnresolvedWrites(journal.record)) {
        const request = retained.requests.get(fingerprint)?.request
        if (!request) continue
        await startCall(context, dropAbortedSignals(request))
          .then((call) => call.createResponse().body?.cancel())
          .catch(noop)
      }
    } catch {
      // The core is trapping, and the writes stay unresolved.
    }
  }

  createWriteError(refusal: Refusal): SteadfetchError {
    const error = createRefusalError(refusal, this.#owner.shownWrite?.key)
    if (refusal.reason === 'unresolved') this.unresolvedError ??= error
    return error
  }

  /** Stores a result, and returns the outcome to report: `unknown` if it is not stored in time. */
  storeResult(action: Action, deadline: number): Promise<Outcome> {
    const { journal } = this.#owner
    const getUnknown = (): Outcome => 'unknown'
    const stored = journal
      .submitStep({ getAction: () => action, isOptimistic: true, reportedRunId: this.id })
      .then(({ outcome }) => outcome as Outcome, getUnknown)
    const timeLeft = Math.max(deadline - Date.now(), MIN_REPORT_TIMEOUT)
    const isRejection = action.type === 'report' && action.report.outcome === 'rejected'
    const limit = isRejection && !this.signal.aborted ? MAX_REJECTION_TIMEOUT : MAX_REPORT_TIMEOUT
    return journal.isDurable ? withTimeout(stored, Math.min(timeLeft, limit), getUnknown) : stored
  }

  #createBinding(isResend: boolean): RunBinding {
    const { scope, name } = this.#owner
    return {
      scope,
      name,
      signal: this.signal,
      handleEvent: (event) => this.#handleEvent(event),
      beginWrite: (request) => this.#beginWrite(request, isResend),
      memoizeValue: (compute) => this.#memoizeValue(compute),
    }
  }

  #handleEvent(event: SteadfetchEvent): void {
    if (event.type === 'breaker') return
    const wait = event.type === 'wait' ? event : undefined
    this.attempt = event.attempt
    this.key = event.key ?? this.key
    this.waitingFor = wait?.reason
    this.retryAt = wait?.delay ? Date.now() + wait.delay : undefined
    this.#owner.publishState()
  }

  #memoizeValue<T>(compute: () => T): T {
    if (!isFunction(compute)) throw createInvalidError('compute', 'a function', compute)
    const values = this.#memoizedValues
    const index = this.#valueCount++
    if (!(index in values)) {
      const value = compute()
      values[index] = value
      if (value instanceof Promise) value.catch(() => delete values[index])
    }
    return values[index] as T
  }

  #beginWrite(request: RequestSnapshot, isResend: boolean): WriteSlot {
    const { retained, name } = this.#owner
    const valueCount = this.#valueCount
    const claimId = this.#reports.length
    let onReport = noop
    this.#reports.push(
      new Promise((resolve) => {
        onReport = resolve
      }),
    )
    const onGrant = (fingerprint: number, snapshot: RequestSnapshot | undefined) => {
      if (isResend) return
      retained.start = this.start
      retained.memoizedValues = this.#memoizedValues
      retained.requests.set(fingerprint, { request: snapshot, valueCount })
    }
    return createWriteSlot(this, request, { claimId, isResend, isNamed: !!name, onGrant, onReport })
  }
}
