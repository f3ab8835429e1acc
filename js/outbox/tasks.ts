// Makes an entry's requests through the client, and describes how they ended.

import type { RunBinding } from '../call/run-binding.js'
import type { ClientInternals } from '../client/internals.js'
import { createCallbackError } from '../errors/create-error.js'
import { isSteadfetchError, type SteadfetchError } from '../errors/steadfetch-error.js'
import type { OutboxResult } from '../types/outbox.js'
import { invokeListener, noop } from '../utils/listeners.js'
import { withTimeout } from '../utils/timers.js'
import type { Task, TaskReport } from '../wasm/generated/outbox.js'
import { runTransaction } from './database.js'
import { replaceInherited } from './options.js'
import type { QueueIdentity } from './queue-store.js'
import type { EntryRecord, ResponseRecord } from './record.js'
import { isSignedIn } from './session.js'
import { restoreRequest } from './stored-request.js'
import { serializeResponse } from './stored-response.js'

/** Upload progress requires XMLHttpRequest, which is worthwhile only above this many bytes. */
const MIN_PROGRESS_SIZE = 65_536

/** A first attempt that follows its transaction within this many ms need not check the session. */
const SESSION_MAX_AGE = 250

const RESOLUTION_TIMEOUT = 30_000

/** The age that is reported if the clock was set back. No server retains a key for that long. */
const UNKNOWN_KEY_AGE = 1e12

export interface TaskResult {
  report: TaskReport
  summary: OutboxResult
  response: ResponseRecord | undefined
  error: SteadfetchError | undefined
}

/** What the steps of one task share. */
interface TaskContext {
  task: Task
  record: EntryRecord
  controller: AbortController
  report: TaskReport
}

type ProgressListener = (sequence: number, loaded: number) => void

export class TaskRunner {
  /** The client's options that the state machine needs. */
  readonly settings: { ttl: number | undefined; canResolve: boolean }
  readonly #client: ClientInternals
  readonly #probeUrl: string | undefined
  readonly #identity: QueueIdentity
  readonly #onProgress: ProgressListener

  constructor(
    client: ClientInternals,
    probeUrl: string | undefined,
    identity: QueueIdentity,
    onProgress: ProgressListener,
  ) {
    this.settings = { ttl: client.config.ttl, canResolve: !!client.config.resolve }
    this.#client = client
    this.#probeUrl = probeUrl
    this.#identity = identity
    this.#onProgress = onProgress
  }

  /** It never rejects. `stored` is the entry's stored request. */
  async runTask(
    task: Task,
    record: EntryRecord,
    stored: unknown,
    controller: AbortController,
  ): Promise<TaskResult> {
    const report: TaskReport = {
      outcome: task.priorOutcome,
      attemptCount: 0,
      isUnauthorized: false,
      isInProgress: false,
      retryAt: 0,
      endedAt: 0,
    }
    const context = { task, record, controller, report }
    let response: Response | undefined
    let error: SteadfetchError | undefined
    try {
      if (task.kind === 'probe') response = await this.#probeOrigin(context)
      else if (task.kind === 'send') response = await this.#sendEntry(context, stored)
      else response = await this.#resolveKey(context)
    } catch (cause) {
      error = isSteadfetchError(cause) ? cause : createCallbackError('idempotency.resolve', cause)
      // A failed look-up's response is not the entry's.
      if (task.kind === 'send') response = error.response
    }
    const status = response?.status ?? error?.status
    report.status = status
    report.errorKind = error?.kind
    report.isUnauthorized ||= status === 401
    // A circuit breaker's delay ends with this page, so it is not stored.
    report.retryAt = (status && error?.retryAt) || 0
    report.endedAt = Date.now()
    return {
      report,
      summary: { status, error: error && { kind: error.kind, message: error.message } },
      response: await (response && serializeResponse(response).catch(() => undefined)),
      error,
    }
  }

  async #probeOrigin({ record, controller }: TaskContext): Promise<Response> {
    const http = this.#client.context.createUnboundClient({ onUnauthorized: false })
    const options = {
      signal: controller.signal,
      cache: 'no-store',
      retry: false,
      breaker: false,
      throwHttpErrors: false,
      hooks: { beforeError: replaceInherited([]) },
    } as const
    const url = this.#probeUrl ?? record.url
    try {
      return await http.head(url, options)
    } catch (error) {
      const { kind } = error as SteadfetchError
      // `baseUrl` has moved to another origin since the entry was stored.
      if (kind === 'invalid' && !this.#probeUrl) return http.head('', options)
      // Another origin's error response may lack CORS headers. This mode is not tried first, because
      // Cross-Origin-Resource-Policy blocks it.
      if (kind === 'network') return http.head(url, { ...options, mode: 'no-cors' })
      throw error
    }
  }

  async #sendEntry(context: TaskContext, stored: unknown): Promise<Response> {
    const { task, record, report } = context
    const request = restoreRequest(this.#client, record, stored)
    const { config } = request
    const { isUnauthorized, onUploadProgress } = config
    request.scope = this.#identity.scope
    config.beforeAttempt = [...config.beforeAttempt, () => this.#checkSession(context)]
    if (isUnauthorized) {
      config.isUnauthorized = async (response) => {
        report.isUnauthorized = !!(await isUnauthorized(response))
        return report.isUnauthorized
      }
    }
    if (record.size > MIN_PROGRESS_SIZE) {
      config.onUploadProgress = (progress) => {
        this.#onProgress(task.sequence, progress.loaded)
        invokeListener(onUploadProgress, progress)
      }
    }
    const call = await this.#client.startCall(request, this.#createBinding(context))
    return call.createResponse()
  }

  /** A tab that was frozen can retry before it receives the message that the user signed out. */
  async #checkSession({ record, controller, report }: TaskContext): Promise<void> {
    if (!report.attemptCount && Date.now() - record.state.updatedAt < SESSION_MAX_AGE) return
    const readSession = runTransaction((stores) => isSignedIn(stores, this.#identity), 'readonly')
    if (!(await readSession)) controller.abort()
  }

  #createBinding({ task, record, controller, report }: TaskContext): RunBinding {
    const { key, state } = record
    return {
      scope: this.#identity.scope,
      name: this.#identity.name,
      signal: controller.signal,
      handleEvent({ attempt }) {
        report.attemptCount = Math.max(report.attemptCount, attempt)
      },
      beginWrite: () => ({
        claimKey: () => ({ key, priorOutcome: task.priorOutcome, retryWindow: state.retryWindow }),
        reportResult({ outcome, isKeyClosed, isInProgress }) {
          Object.assign(report, { outcome, isInProgress })
          if (isKeyClosed) report.keyState = 'closed'
          return outcome
        },
        reportBrokenBody: noop,
      }),
      memoizeValue: (compute) => compute(),
    }
  }

  async #resolveKey({ record, controller, report }: TaskContext): Promise<Response | undefined> {
    const age = Date.now() - (record.state.retryWindow?.firstSentAt ?? 0)
    const { signal } = controller
    const { scope } = this.#identity
    const lookup = { key: record.key, ageMs: age < 0 ? UNKNOWN_KEY_AGE : age, scope, signal }
    const resolving = this.#client.resolveKey(lookup).catch((error) => {
      // The user has changed, or the response is malformed. Neither determines the entry's outcome.
      throw error?.kind === 'invalid' ? createCallbackError('idempotency.resolve', error) : error
    })
    const { state, response } = await withTimeout(resolving, RESOLUTION_TIMEOUT, () => {
      controller.abort()
      throw signal.reason
    })
    report.keyState = state
    return response
  }
}
