// Applies an operation's steps to its record, in order: in IndexedDB transactions if the operation
// has a name and the page has storage, and otherwise in memory.

import { createError, createLoadError } from '../errors/create-error.js'
import { noop } from '../utils/listeners.js'
import { withTimeout } from '../utils/timers.js'
import type { Action } from '../wasm/generated/client.js'
import { isCoreLoaded, LOAD_TIMEOUT, loadCore } from '../wasm/loader.js'
import { hasStorage } from './database.js'
import { type OperationRecord, type Transition, transitionRecord } from './record.js'
import { EMPTY_RECORD } from './record-format.js'
import { watchRunLock } from './run-lock.js'
import { NO_STORED_RECORD, type RecordKey, readRecord, writeRecord } from './stored-record.js'
import {
  dequeueTransaction,
  enqueueTransaction,
  type TransactionMember,
} from './transaction-queue.js'

export interface Step {
  /** Returns the action, if there is one. It runs again if the stored record has changed. */
  getAction(record: OperationRecord): Action | undefined
  /** For a claim: the key to use if none is retained. */
  newKey?: string | undefined
  /** The page may show the change before it is stored. */
  isOptimistic?: boolean
  /** The run whose result this records. It is harmless when late, so it outlasts a failure. */
  reportedRunId?: number
}

/** A step with no action has no result but the record. */
export type StepResult = Partial<Transition> & { record: OperationRecord }

interface QueuedStep extends Step {
  base?: OperationRecord
  result?: StepResult
  resolve(result: StepResult): void
  reject(error: unknown): void
}

export interface JournalOwner {
  /** The page's pending run. */
  readonly run: { id: number; acquireLock(): Promise<unknown> } | undefined
  /** `record` was replaced. `isForeign`: another tab had changed it. `wasStored`: this page did. */
  handleRecordChange(isForeign?: boolean, wasStored?: boolean): void
}

/** Applies `step` to `record`, unless it already has that result. */
function applyStep(record: OperationRecord, step: QueuedStep): OperationRecord {
  if (step.base !== record) {
    const action = step.getAction(record)
    step.result = action ? transitionRecord(record, action, step.newKey) : { record }
    step.base = record
  }
  return (step.result as StepResult).record
}

/** Returns a promise if the core cannot be called yet. */
export const waitForCore = (): Promise<void> | undefined => {
  const loading = loadCore()?.catch((cause) => Promise.reject(createLoadError(cause)))
  const throwTimeout = () => {
    throw createError('storage', `steadfetch did not load within ${LOAD_TIMEOUT} ms.`)
  }
  return loading && withTimeout(loading, LOAD_TIMEOUT, throwTimeout)
}

export class Journal implements TransactionMember {
  /** The committed record, with the optimistic steps since then applied. */
  record = EMPTY_RECORD
  #committed = NO_STORED_RECORD
  #hasCommitted = false
  #hasFailed = false
  #steps: QueuedStep[] = []
  /** The page's run when it last acquired its lock. */
  #lockedRunId: number | undefined
  /** Another tab's run, once its lock has been checked. */
  #foreignRun: { id: number; hasEnded?: boolean } | undefined
  readonly #owner: JournalOwner
  readonly key: RecordKey | undefined

  constructor(owner: JournalOwner, key: RecordKey | undefined) {
    this.#owner = owner
    this.key = key
  }

  get isDurable(): boolean {
    return !!this.key && hasStorage()
  }

  /** `record` reflects storage. Until it does, it could hide an unresolved write. */
  get wasRead(): boolean {
    return this.#hasCommitted || !this.isDurable
  }

  /** The first read of the record has neither completed nor failed. */
  get isLoading(): boolean {
    return !this.wasRead && !this.#hasFailed
  }

  get needsStrictDurability(): boolean {
    return this.#steps.some((step) => !step.isOptimistic)
  }

  /** Resolves with the step's result once that is committed. */
  submitStep(step: Step): Promise<StepResult> {
    return new Promise((resolve, reject) => {
      const queued = Object.assign(step, { resolve, reject })
      this.#steps.push(queued)
      if (!isCoreLoaded()) {
        Promise.resolve(waitForCore()).then(
          () => this.#scheduleCommit(),
          (error) => this.rejectSteps(error),
        )
      } else {
        if (step.isOptimistic && this.isDurable) this.#showRecord(applyStep(this.record, queued))
        this.#scheduleCommit()
      }
    })
  }

  /**
   * Like `submitStep`, but returns the result now if no commit needs to be awaited, or if
   * `isUrgent`. An urgent step is decided on the page's copy of the record.
   */
  submitStepNow(step: Step, isUrgent: boolean): StepResult | Promise<StepResult> {
    const commit = this.submitStep(step)
    if (isUrgent) {
      commit.catch(noop)
      for (const queued of this.#steps) queued.isOptimistic = true
      this.#showOptimisticSteps()
    }
    return (step as QueuedStep).result ?? commit
  }

  /** Reads the record again. */
  async refreshRecord(): Promise<void> {
    if (this.isDurable) await this.submitStep({ getAction: () => undefined, isOptimistic: true })
  }

  async prepareCommit(): Promise<void> {
    const { run } = this.#owner
    await run?.acquireLock()
    this.#lockedRunId = run?.id
  }

  async stageChanges(store: IDBObjectStore, isStrict: boolean): Promise<() => void> {
    const key = this.key as RecordKey
    const known = this.#committed
    let stored = await readRecord(store, key, known)
    const ownRunId = this.#owner.run?.id
    // A run that began meanwhile must hold its lock before another tab can see it.
    if (ownRunId && ownRunId !== this.#lockedRunId) return () => this.#scheduleCommit()
    // No step deletes a row, so a missing one means that storage was cleared. Memory outlives that.
    const isRestored = stored === NO_STORED_RECORD && !known.record.header.isUnreadable
    const base = (isRestored ? known : stored).record
    const { runId } = base.header
    const steps = [...this.#steps]
    // A claim that was submitted after the transaction began must wait for a strict one.
    if (this.needsStrictDurability && !isStrict) return () => this.#scheduleCommit()
    let record = base
    if (runId && runId !== ownRunId && !steps.some((step) => step.reportedRunId === runId)) {
      // A lock cannot be checked inside a transaction, so this takes a second one.
      if (runId !== this.#foreignRun?.id) return () => this.#watchForeignRun(runId)
      if (this.#foreignRun.hasEnded)
        record = transitionRecord(base, { type: 'finish', runId }).record
    }
    record = steps.reduce(applyStep, record)
    const isChanged = record !== stored.record
    if (isChanged) stored = writeRecord(store, key, record, stored)
    return () => {
      this.#committed = stored
      // Steps that arrived before the read are in this commit, and need no other.
      if (steps.length === this.#steps.length) dequeueTransaction(this)
      this.#resolveSteps(steps, base !== known.record, isChanged)
    }
  }

  commitInMemory(): void {
    const steps = [...this.#steps]
    try {
      this.#committed = { record: steps.reduce(applyStep, this.#committed.record) }
    } catch (error) {
      this.rejectSteps(error)
      return
    }
    this.#resolveSteps(steps)
  }

  rejectSteps(error: unknown): void {
    this.#hasFailed = true
    for (const step of this.#steps) step.reject(error)
    this.#steps = this.#steps.filter((step) => step.reportedRunId)
    if (isCoreLoaded()) this.#showOptimisticSteps()
    else this.#showRecord(this.record)
  }

  #scheduleCommit(): void {
    if (this.isDurable) enqueueTransaction(this)
    else this.commitInMemory()
  }

  #resolveSteps(steps: QueuedStep[], isForeign?: boolean, wasStored?: boolean): void {
    this.#hasCommitted = true
    this.#steps.splice(0, steps.length)
    for (const step of steps) step.resolve(step.result as StepResult)
    this.#showOptimisticSteps(isForeign, wasStored)
  }

  #showOptimisticSteps(isForeign?: boolean, wasStored?: boolean): void {
    let { record } = this.#committed
    try {
      for (const step of this.#steps) if (step.isOptimistic) record = applyStep(record, step)
    } catch {
      // The core is trapping. The remaining steps run again at the next commit.
    }
    this.#showRecord(record, isForeign, wasStored)
  }

  #showRecord(record: OperationRecord, isForeign?: boolean, wasStored?: boolean): void {
    this.record = record
    this.#owner.handleRecordChange(isForeign, wasStored)
  }

  async #watchForeignRun(id: number): Promise<void> {
    const foreignRun = { id, hasEnded: false }
    await watchRunLock(id, () => {
      foreignRun.hasEnded = true
      if (this.#foreignRun === foreignRun) this.refreshRecord().catch(noop)
    })
    this.#foreignRun = foreignRun
    this.#scheduleCommit()
  }
}
