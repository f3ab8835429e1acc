// One operation for one user: its pending run, its waiting starts, and the state that views read.

import { createCallbackError, createError } from '../errors/create-error.js'
import { isSteadfetchError, type SteadfetchError } from '../errors/steadfetch-error.js'
import type { OperationOptions, OperationState } from '../types/operation.js'
import type { Outcome } from '../types/outcome.js'
import { noop } from '../utils/listeners.js'
import { startTimer } from '../utils/timers.js'
import { getView, type PageContext, type View } from '../wasm/generated/client.js'
import { isCoreLoaded } from '../wasm/loader.js'
import { IDLE_STATE } from './idle-state.js'
import { Journal, type JournalOwner } from './journal.js'
import { type KeyedWrite, queryRecord } from './record.js'
import { createRefusalError } from './refusal-error.js'
import { RetainedRun } from './retained-run.js'
import { Run, type RunOwner } from './run.js'
import { compareSignatures, type Start } from './start.js'
import { type PendingStart, StartQueue, type StartQueueOwner } from './start-queue.js'

export interface StoreOwner {
  /** The state may have changed. Returns true if the operation has listeners. */
  notifyListeners(): boolean
  /** The record has changed and no run of this page is pending. */
  handleIdleRecord(store: Store): void
  /** This page has changed the stored record. */
  notifyTabs(): void
  /** Keeps `waiter` reachable by messages from other tabs, until the result is called. */
  keepAlive(waiter: object): () => void
}

/** What only this page knows of the last run. */
interface LastRun extends Partial<Pick<OperationState, 'attempt' | 'key' | 'data' | 'error'>> {
  signature?: unknown
}

export class Store implements JournalOwner, RunOwner, StartQueueOwner {
  readonly scope: string
  readonly name: string | undefined
  readonly journal: Journal
  readonly retained = new RetainedRun()
  readonly starts: StartQueue = new StartQueue(this)
  /** Those of all its handles: the latest value given wins. */
  options: OperationOptions = {}
  run: Run | undefined
  readonly #owner: StoreOwner
  #state: OperationState = IDLE_STATE
  #changesAt = 0
  #timer: ReturnType<typeof setTimeout> | undefined
  #observedSince = Date.now()
  #lastRun: LastRun = {}

  constructor(owner: StoreOwner, scope: string, name: string | undefined) {
    this.#owner = owner
    this.scope = scope
    this.name = name
    this.journal = new Journal(this, name ? [scope, name] : undefined)
  }

  get state(): OperationState {
    if (Date.now() >= this.#changesAt) this.#deriveState()
    return this.#state
  }

  get shownWrite(): KeyedWrite | undefined {
    return this.journal.record.writes[this.getView().shownIndex ?? -1]
  }

  /** `apiId` is 0 to accept the record of any API. */
  getContext(apiId: number, start?: Start): PageContext {
    const { run, journal, retained, options } = this
    const lastRun = this.#lastRun
    const previous = run?.start ?? retained.start ?? lastRun
    return {
      apiId,
      once: !!options.once,
      repeatWindow: options.repeatWindow,
      concurrency: options.concurrency ?? 'reject',
      runningApiId: run?.start.apiId,
      lastResult: lastRun.error ? 'threw' : 'data' in lastRun ? 'returned' : 'none',
      observedSince: this.#observedSince,
      wasRead: journal.wasRead,
      isDurable: journal.isDurable,
      hasSnapshots: !run && retained.hasSnapshots(journal.record),
      queueLength: this.starts.length,
      similarity: compareSignatures(start?.signature, previous.signature),
      isEnterHeld: false,
      isRetry: !!start?.isRetry,
      isQueued: false,
      shownSentAt: start?.isRetry ? this.#getShownSentAt() : 0,
    }
  }

  /** Before the core has loaded, the record is empty and only the page's own run is known. */
  getView(apiId = 0): Partial<View> & Pick<View, 'status'> {
    if (!isCoreLoaded()) {
      const outcome = this.journal.wasRead ? 'not-sent' : 'unknown'
      const errorStatus = this.journal.wasRead ? 'failed' : 'unknown'
      const status = this.run ? 'pending' : this.#lastRun.error ? errorStatus : 'idle'
      return { status, outcome, isDisabled: !!this.run }
    }
    const context = this.getContext(apiId)
    return queryRecord(this.journal.record, (index) => getView(index, context, Date.now()))
  }

  /** Notifies listeners now, and again when time next changes the state. */
  publishState(): void {
    this.#changesAt = 0
    this.scheduleChange(this.#owner.notifyListeners() || !!this.starts.length)
  }

  /** Sets the timer for the next change of state, if that `isObserved`. */
  scheduleChange(isObserved: boolean): void {
    clearTimeout(this.#timer)
    if (isObserved && this.state && this.#changesAt < Infinity) {
      this.#timer = startTimer(() => this.handleRecordChange(), this.#changesAt - Date.now())
      // In Node, a key's expiry is no reason to keep the process alive.
      Object(this.#timer).unref?.()
    }
  }

  setOptions(options: OperationOptions): void {
    const { once, concurrency } = this.options
    if (options.once !== once || options.concurrency !== concurrency) this.#changesAt = 0
    this.options = options
  }

  /** Background resolution has found the outcome under `key`, so the last run's error is stale. */
  handleResolution(key: string | undefined): void {
    const { status, outcome } = this.getView()
    const { error: cause, ...lastRun } = this.#lastRun
    if (this.run || status === 'unknown') return
    const details = {
      outcome: status === 'failed' ? 'rejected' : (outcome as Outcome),
      key,
      cause,
    } as const
    const message = 'The run did not finish; `idempotency.resolve` has since found its outcome.'
    const error =
      cause && status !== 'succeeded' ? createError(cause.kind, message, details) : undefined
    this.#lastRun = { ...lastRun, key, data: undefined, error }
    this.retained.releaseUnused(this.journal.record)
    this.publishState()
  }

  /** Frees the last run's data. */
  clearLastRun(): void {
    this.#lastRun = {}
    this.#state = IDLE_STATE
    this.#changesAt = 0
  }

  handleRecordChange(isForeign?: boolean, wasStored?: boolean): void {
    const { run } = this
    if (isForeign) this.#lastRun = {}
    if (wasStored) this.#owner.notifyTabs()
    // Another tab has cancelled the run, or has taken the record over after its lease.
    if (run?.ownsRecord && this.journal.record.header.runId !== run.id) run.abort()
    this.publishState()
    if (!this.run) this.#owner.handleIdleRecord(this)
    this.starts.admitWaitingStarts()
  }

  /** Reads the record again, in case a message from another tab was lost. */
  refreshRecord(): void {
    this.journal.refreshRecord().catch(noop)
  }

  async executeRun(start: PendingStart, context: PageContext): Promise<void> {
    const { retained, journal } = this
    retained.releaseUnused(journal.record)
    // Another request must not be built from the values of the unresolved one.
    const values = context.similarity === 'different' ? [] : retained.memoizedValues
    const run = new Run(this, start, values)
    const startedAt = Date.now()
    const stopKeepingAlive = this.#owner.keepAlive(run)
    this.run = run
    const execution = run.executeTask(context)
    this.publishState()
    const [result] = await Promise.allSettled([execution])
    stopKeepingAlive()
    run.releaseLock()
    this.run = undefined
    this.#changesAt = 0
    retained.releaseUnused(journal.record, run.hasRejection)
    try {
      const { attempt, key, startRefusal } = run
      if (!startRefusal) {
        const error = journal.record.header.hasFailed ? run.unresolvedError : undefined
        const runResult =
          result.status === 'rejected'
            ? { error: this.#toStateError(result.reason, run) }
            : { data: result.value, error }
        this.#observedSince = startedAt
        this.#lastRun = { attempt, key, signature: start.signature, ...runResult }
      }
      if (!this.starts.requeueStart(start, startRefusal)) {
        start.resolve(execution)
        start.onStartEnd?.(context.similarity, startRefusal ? undefined : this.state)
      }
      this.handleRecordChange()
    } catch (error) {
      // The core is trapping.
      start.reject(error)
    }
  }

  /** Ends the pending run, in whichever tab it is, and the waiting starts. */
  cancelRuns(): void {
    const { runId } = this.journal.record.header
    this.starts.cancelAll()
    if (this.run) this.run.abort()
    else if (runId) {
      const getAction = () => ({ type: 'finish', runId }) as const
      this.journal.submitStep({ getAction, isOptimistic: true }).catch(noop)
    }
    this.publishState()
  }

  /** `settle()`, with its data, or else `discard()`. */
  async releaseKeys(apiId: number, settled?: { data: unknown }): Promise<void> {
    const { key, isPending } = this.state
    const context = { ...this.getContext(apiId), shownSentAt: this.#getShownSentAt() }
    const action = { type: 'release', isSuccess: !!settled, context } as const
    const lastRun = settled ? { ...settled, key } : {}
    const startedAt = Date.now()
    const previous = this.#lastRun
    if (!isPending) this.#lastRun = lastRun
    const { refusal } = await this.journal.submitStep({
      getAction: () => action,
      isOptimistic: true,
    })
    if (refusal && this.#lastRun === lastRun) this.#lastRun = previous
    // The first read of the record counts as a foreign change, which clears `lastRun`.
    if (!refusal && !this.run && this.#observedSince <= startedAt) this.#lastRun = lastRun
    if (!this.run) this.retained.releaseUnused(this.journal.record)
    this.publishState()
    if (refusal) throw createRefusalError(refusal, this.shownWrite?.key)
  }

  #getShownSentAt(): number {
    return this.shownWrite?.retryWindow.firstSentAt ?? 0
  }

  /** The state object is replaced only if a field differs. */
  #deriveState(): void {
    const { run, journal } = this
    const { status, isDisabled, canRetry, shownIndex, changesAt } = this.getView()
    const lastRun = run ? {} : this.#lastRun
    const isPending = status === 'pending'
    const storageReason = status === 'idle' && journal.isLoading ? 'storage' : undefined
    const queueReason = this.starts.length ? 'queue' : storageReason
    const next: OperationState = {
      status,
      isPending,
      disabled: !!isDisabled,
      attempt: run?.attempt ?? lastRun.attempt ?? 0,
      retryAt: run?.retryAt ?? lastRun.error?.retryAt,
      waitingFor: run?.waitingFor ?? (isPending && !run ? 'other-tab' : queueReason),
      key: run?.key ?? journal.record.writes[shownIndex ?? -1]?.key ?? lastRun.key,
      data: lastRun.data,
      error: lastRun.error,
      canRetry: !!canRetry,
      durable: journal.isDurable,
    }
    this.#changesAt = changesAt ?? Infinity
    const fields = Object.keys(next) as Array<keyof OperationState>
    if (fields.some((field) => !Object.is(next[field], this.#state[field]))) this.#state = next
  }

  /** The error for the state. One that says nothing of the run's writes takes the run's outcome. */
  #toStateError(thrown: unknown, run: Run): SteadfetchError {
    const error = isSteadfetchError(thrown) ? thrown : createCallbackError('fn', thrown)
    const { outcome = 'not-sent' } = this.getView()
    const hasRetainedWrite = outcome !== 'not-sent'
    const isFromRun = error !== thrown || error === run.signal.reason
    const isFromSentWrite = error.key && error.attempts
    if (isFromRun || (hasRetainedWrite && !isFromSentWrite && error.kind !== 'unresolved')) {
      error.outcome = !hasRetainedWrite && run.hasRejection ? 'rejected' : outcome
      error.key = this.shownWrite?.key ?? run.key
    }
    if (isFromRun) error.attempts = run.attempt
    return error
  }
}
