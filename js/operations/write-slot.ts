// One write of a run: claims its key before it is sent, and records how its call ended.

import type { KeyGrant, WriteClaim, WriteReport, WriteSlot } from '../call/run-binding.js'
import { createInvalidError } from '../errors/create-error.js'
import type { SteadfetchError } from '../errors/steadfetch-error.js'
import { isStreamBody, type RequestSnapshot } from '../request/snapshot.js'
import type { Outcome } from '../types/outcome.js'
import type { Action, Refusal } from '../wasm/generated/client.js'
import { getApiId } from './api-id.js'
import type { Journal, StepResult } from './journal.js'
import { isPageUnloading } from './page-events.js'
import { isRetained, type KeyedWrite } from './record.js'
import { createCancelError } from './refusal-error.js'
import { getCachedFingerprint } from './retained-run.js'

export interface WriteSlotOwner {
  readonly id: number
  readonly journal: Journal
  readonly signal: AbortSignal
  readonly isClosed: boolean
  readonly isSingleWrite: boolean
  readonly startRefusal: Refusal | undefined
  /** The server has rejected one of the run's writes. */
  hasRejection: boolean
  /** Set once a body is hashed asynchronously, so that claims still reach the journal in order. */
  hashing: Promise<unknown> | undefined
  abort(error: unknown): void
  createWriteError(refusal: Refusal): SteadfetchError
  storeResult(action: Action, deadline: number): Promise<Outcome>
}

export interface WriteSlotOptions {
  /** The write's ordinal in its run. */
  claimId: number
  /** `retry()` is resending the snapshot, after the function failed to repeat it. */
  isResend: boolean
  /** The operation has a name, so its record names the API. */
  isNamed: boolean
  /** Called with the key's grant. `snapshot` is absent if the request cannot be repeated. */
  onGrant(fingerprint: number, snapshot: RequestSnapshot | undefined): void
  onReport(): void
}

export function createWriteSlot(
  run: WriteSlotOwner,
  request: RequestSnapshot,
  { claimId, isResend, isNamed, onGrant, onReport }: WriteSlotOptions,
): WriteSlot {
  const { id: runId, journal, signal } = run
  const isLate = run.isClosed && !isResend
  // An unloading page has no time to commit the key first, or to read a Blob.
  const isUrgent = !!request.config.init?.keepalive && isPageUnloading()
  const hash = getCachedFingerprint(request)
  const isHashing = hash instanceof Promise
  const isRepeatable = !isStreamBody(request) && !(isHashing && isUrgent)
  const hashing = isHashing || run.hashing ? Promise.all([hash, run.hashing]) : undefined
  let fingerprint = isHashing ? (isUrgent ? Math.random() : 0) : hash
  let deadline = Infinity
  let wasGranted = false
  let lastReport: WriteReport | undefined
  run.hashing = hashing && Promise.allSettled([hashing, run.hashing])

  function grantKey({ refusal, outcome, record, changedIndex }: StepResult): KeyGrant {
    if (refusal) throw run.createWriteError(refusal)
    // The claim was skipped, since its call had ended or its run was cancelled.
    if (!outcome) throw signal.reason ?? createCancelError()
    wasGranted = true
    onGrant(fingerprint, isRepeatable ? request : undefined)
    const { key, retryWindow } = record.writes[changedIndex as number] as KeyedWrite
    return { key, priorOutcome: outcome, retryWindow }
  }

  function submitClaim({ key: newKey, effect, ttl }: WriteClaim): KeyGrant | Promise<KeyGrant> {
    const apiId = isNamed ? getApiId(request.config) : 0
    const getAction = (): Action | undefined => {
      const { isSingleWrite } = run
      const claim = {
        runId,
        claimId,
        fingerprint,
        apiId,
        effect,
        ttl,
        deadline,
        isResend,
        isSingleWrite,
      }
      return lastReport || signal.aborted ? undefined : { type: 'claim', claim }
    }
    const result = journal.submitStepNow({ getAction, newKey }, isUrgent)
    if (!(result instanceof Promise)) return grantKey(result)
    return result.then(grantKey, (error) => {
      // The run no longer knows which of its writes are stored.
      run.abort(error)
      throw error
    })
  }

  function storeReport(writeReport: WriteReport): Promise<Outcome> {
    const { isSingleWrite } = run
    const status = writeReport.status ?? 0
    const report = {
      ...writeReport,
      status,
      runId,
      claimId,
      fingerprint,
      wasGranted,
      isSingleWrite,
    }
    return run.storeResult({ type: 'report', report }, deadline)
  }

  return {
    claimKey(claim) {
      if (isLate) throw createInvalidError('http', 'no write after its run has ended')
      deadline = claim.deadline
      if (!hashing || isUrgent) return submitClaim(claim)
      return hashing.then(([value]) => {
        fingerprint = value
        return submitClaim(claim)
      })
    },

    reportResult(writeReport) {
      const { outcome, wasSent } = writeReport
      lastReport = writeReport
      onReport()
      if (isLate && !signal.aborted) return 'not-sent'
      run.hasRejection ||= wasSent && outcome === 'rejected'
      const stored = storeReport(writeReport)
      if (wasSent && isRetained(writeReport)) return outcome
      // Only the journal knows whether another tab has taken the key over and sent it again.
      return stored.then(
        (storedOutcome) =>
          run.startRefusal?.outcome ?? (journal.wasRead ? storedOutcome : 'unknown'),
      )
    },

    reportBrokenBody() {
      if (lastReport && !run.isClosed) storeReport({ ...lastReport, hasFailed: true })
    },
  }
}
