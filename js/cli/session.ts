// The requests that the checks send, and what the control check measured about the server.

import { randomUUID } from 'node:crypto'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { CheckerError } from './checker-error.js'
import { readEffectCount } from './effect-count.js'
import type { CheckOptions } from './options.js'
import { expandTemplate } from './request-body.js'
import { describeResponse, findReplayHeader, isSuccess } from './responses.js'
import { type HeaderRecord, type HttpRequest, type HttpResponse, sendRequest } from './transport.js'

export const SCOPE_HEADER = 'idempotency-scope'

const MAX_POLL_INTERVAL = 1000
const MAX_SERVER_ERROR_COUNT = 3

export interface WriteOptions {
  /** The value of the key header, exactly as it is sent. */
  key?: string
  body?: string
  /** In place of the first user's headers. */
  userHeaders?: HeaderRecord
}

const encodeScope = (scope: string): string => scope.replace(/[^!-$&-~]+/gu, encodeURIComponent)

const isInProgress = (response: HttpResponse): boolean =>
  [409, 423, 425, 429].includes(response.status) && !findReplayHeader(response)

export class Session {
  /** The server accepts only keys in double quotes. */
  requiresQuotedKeys = false
  /** The duration of a write, in ms. */
  latency = 0
  /** How long after a response an effect may still appear in the count, in ms. */
  settleDelay = 0
  /** By how much one write increases the count; `undefined` if there is no reliable count. */
  countPerWrite: number | undefined
  /** Two writes with different keys get different bodies, so an equal body indicates a replay. */
  hasDistinctResponses = false
  /** A status that means "in progress" on this server, and that the client does not recognise. */
  unrecognizedInProgressStatus: number | undefined
  /** An error prevented a check from reaching its evaluation. */
  hasIncompleteCheck = false
  /** The latest response to a write with each status, for the CORS check. */
  readonly responsesByStatus = new Map<number, HttpResponse>()
  readonly userHeaders: HeaderRecord

  constructor(readonly options: CheckOptions) {
    const { headers, scope } = options
    this.userHeaders = { ...headers, ...(scope && { [SCOPE_HEADER]: encodeScope(scope) }) }
  }

  formatKey(key: string = randomUUID()): string {
    return this.requiresQuotedKeys ? `"${key}"` : key
  }

  /** Returns a write. By default it has a new key and is sent as the first user. */
  createWrite({ key = this.formatKey(), body, userHeaders }: WriteOptions = {}): HttpRequest {
    const { url, method, bodyTemplate, contentType, keyHeader, timeout } = this.options
    const headers = {
      ...(contentType && { 'content-type': contentType }),
      ...this.#createHeaders(userHeaders),
      [keyHeader.toLowerCase()]: key,
    }
    return { url, method, headers, body: body ?? expandTemplate(bodyTemplate), timeout }
  }

  createResolveQuery(url: URL, key: string, userHeaders?: HeaderRecord): HttpRequest {
    const headers = { ...this.#createHeaders(userHeaders), 'content-type': 'application/json' }
    const body = JSON.stringify({ key, ageMs: 0 })
    return { url, method: 'POST', headers, body, timeout: this.options.timeout }
  }

  #createHeaders(userHeaders = this.userHeaders): HeaderRecord {
    const { origin } = this.options
    return { accept: 'application/json, */*;q=0.8', ...(origin && { origin }), ...userHeaders }
  }

  /** Sends `request` once, or again after a 429 until `--timeout`. */
  send(request: HttpRequest): Promise<HttpResponse> {
    return this.#poll(request, () => false)
  }

  /** Sends `write` as a client would: again while it is in progress, and after a few 5xx. */
  sendUntilFinal(write: HttpRequest): Promise<HttpResponse> {
    let serverErrorCount = 0
    return this.#poll(write, (response) =>
      response.status >= 500
        ? ++serverErrorCount < MAX_SERVER_ERROR_COUNT
        : isInProgress(response) || response.status === this.unrecognizedInProgressStatus,
    )
  }

  /** Sends a write with an unused key. A check cannot continue unless that succeeds. */
  async sendFirst(write: HttpRequest): Promise<HttpResponse> {
    const response = await this.send(write)
    if (isSuccess(response)) return response
    throw new CheckerError(
      `A write with a new key got ${describeResponse(response)}.`,
      'Pass a request that succeeds every time. Put {{unique}} in a field that must be unique.',
    )
  }

  async #poll(request: HttpRequest, shouldRetry: (response: HttpResponse) => boolean) {
    const deadline = performance.now() + request.timeout
    for (let interval = 50; ; interval = Math.min(interval * 2, MAX_POLL_INTERVAL)) {
      const response = await sendRequest(request)
      if (request.url === this.options.url && request.method === this.options.method) {
        this.responsesByStatus.set(response.status, response)
      }
      const isRateLimited = response.status === 429
      if (!isRateLimited && !shouldRetry(response)) return response
      const delay =
        (isRateLimited && Number(response.headers.get('retry-after')) * 1000) || interval
      if (performance.now() + delay < deadline) await waitForDelay(delay)
      else if (!isRateLimited) return response
      else
        throw new CheckerError(
          'The server responds with 429.',
          'Raise its rate limit, or --timeout.',
        )
    }
  }

  /**
   * Runs `action`, and returns its result and the number of writes that were applied meanwhile.
   * That number is `undefined` without a reliable count.
   */
  async countEffects<T>(
    action: () => Promise<T>,
    userHeaders = this.userHeaders,
  ): Promise<[result: T, effectCount: number | undefined]> {
    if (!this.countPerWrite) return [await action(), undefined]
    const initialCount = await readEffectCount(this.options, userHeaders)
    const result = await action()
    await waitForDelay(this.settleDelay)
    const finalCount = await readEffectCount(this.options, userHeaders)
    return [result, (finalCount - initialCount) / this.countPerWrite]
  }

  /** Throws unless a new write still increases the count. A paginated list stops growing. */
  async verifyCount(userHeaders = this.userHeaders): Promise<void> {
    const write = this.createWrite({ userHeaders })
    const [, effectCount = 1] = await this.countEffects(() => this.sendFirst(write), userHeaders)
    if (effectCount === 1) return
    throw new CheckerError(
      `A write with a new key changed the count by ${effectCount} effects, so the count is unreliable.`,
      'Count all the effects of this endpoint, with no pagination and no other traffic.',
    )
  }
}
