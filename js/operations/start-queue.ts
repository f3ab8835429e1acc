// Carries out the core's decision on each start: run, join, wait or refuse.

import { createError, createInvalidError } from '../errors/create-error.js'
import type { OperationOptions } from '../types/operation.js'
import {
  decideStart,
  type PageContext,
  type Refusal,
  type StartDecision,
} from '../wasm/generated/client.js'
import { isCoreLoaded } from '../wasm/loader.js'
import { type Journal, waitForCore } from './journal.js'
import { isEnterHeld } from './page-events.js'
import { type KeyedWrite, queryRecord } from './record.js'
import { createCancelError, createRefusalError } from './refusal-error.js'
import type { Start } from './start.js'

export interface PendingStart extends Start {
  isEnterHeld: boolean
  result: Promise<unknown>
  resolve(value: unknown): void
  reject(error: unknown): void
}

export interface StartQueueOwner {
  readonly scope: string
  readonly name: string | undefined
  readonly options: OperationOptions
  readonly journal: Journal
  readonly run: { start: Start; key: string | undefined } | undefined
  readonly shownWrite: KeyedWrite | undefined
  getContext(apiId: number, start: Start): PageContext
  executeRun(start: PendingStart, context: PageContext): void
  publishState(): void
  refreshRecord(): void
}

export class StartQueue {
  readonly #owner: StartQueueOwner
  #waiting: PendingStart[] = []

  constructor(owner: StartQueueOwner) {
    this.#owner = owner
  }

  get length(): number {
    return this.#waiting.length
  }

  /** Settles as the start's run does. A start that can run does so before this returns. */
  submitStart(start: Start): Promise<unknown> {
    const { name, scope } = this.#owner
    const pending = { ...start, isEnterHeld: isEnterHeld() } as PendingStart
    let callbacks: Pick<PendingStart, 'resolve' | 'reject'> | undefined
    pending.result = new Promise((resolve, reject) => {
      callbacks = { resolve, reject }
    })
    Object.assign(pending, callbacks)
    if (name && !scope && !globalThis.location) {
      pending.reject(createInvalidError('scope', 'one for a named operation on a server'))
    } else this.#admitStart(pending, false)
    return pending.result
  }

  /** Runs or refuses waiting starts, until one has to keep waiting. */
  admitWaitingStarts(): void {
    while (!this.#owner.run && this.#waiting[0]) {
      if (!this.#admitStart(this.#waiting.shift() as PendingStart, true)) break
    }
  }

  /** Returns `start` to the head of the queue if it lost the record to another tab's run. */
  requeueStart(start: PendingStart, refusal: Refusal | undefined): boolean {
    const { concurrency } = this.#owner.options
    const usesQueue = !start.isRetry && (concurrency === 'queue' || concurrency === 'latest')
    return usesQueue && refusal?.reason === 'running' && !!this.#waiting.unshift(start)
  }

  cancelAll(): void {
    for (const start of this.#waiting.splice(0)) start.reject(createCancelError())
  }

  #decideStart(context: PageContext): StartDecision | undefined {
    const owner = this.#owner
    if (isCoreLoaded()) {
      return queryRecord(owner.journal.record, (index) => decideStart(index, context, Date.now()))
    }
    // The latch works without the core, since no record has been read before that has loaded.
    if (!owner.run) return context.isRetry ? undefined : { type: 'run' }
    if (context.concurrency !== 'reject') return undefined
    return { type: 'refuse', refusal: { reason: 'running', outcome: 'unknown' } }
  }

  /** Returns false if `start` has to wait. `isQueued`: it was taken from the head of the queue. */
  #admitStart(start: PendingStart, isQueued: boolean): boolean {
    const owner = this.#owner
    try {
      const loading = waitForCore()
      const { isEnterHeld } = start
      const context = { ...owner.getContext(start.apiId, start), isEnterHeld, isQueued }
      const decision = this.#decideStart(context)
      loading?.then(
        () => decision ?? this.#admitStart(start, isQueued),
        decision ? () => {} : start.reject,
      )
      if (decision?.type === 'run') owner.executeRun(start, context)
      else if (decision?.type === 'refuse') {
        if (!owner.run) owner.refreshRecord()
        start.reject(createRefusalError(decision.refusal, owner.run?.key ?? owner.shownWrite?.key))
        start.onStartEnd?.(context.similarity)
      } else if (decision?.type === 'join') {
        const running = owner.run?.start as PendingStart
        start.onJoin?.(running)
        start.onStartEnd?.(context.similarity, undefined, true)
        start.resolve(running.result)
      } else if (decision) {
        if (isQueued) this.#waiting.unshift(start)
        else this.#enqueueStart(start, decision.type === 'replace')
        return false
      }
    } catch (error) {
      start.reject(error)
    }
    return true
  }

  #enqueueStart(start: PendingStart, replacesOthers: boolean): void {
    for (const other of replacesOthers ? this.#waiting.splice(0) : []) {
      other.reject(createError('superseded', "A later start replaced this one under 'latest'."))
    }
    this.#waiting.push(start)
    start.onWait?.((getResult) => {
      if (!this.#waiting.includes(start)) return
      this.#waiting = this.#waiting.filter((other) => other !== start)
      start.resolve(getResult())
      this.#owner.publishState()
    })
    this.#owner.publishState()
  }
}
