// Computes each attempt's headers.

import { createCallbackError } from '../errors/create-error.js'
import { type ClientConfig, getScope } from '../request/config.js'
import { applyHeaders, copyHeaders } from '../request/headers.js'
import { createSharedKeyError, getKeyHeader } from '../request/key-location.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import type { AttemptContext } from '../types/request.js'
import { getTextId } from '../utils/hash.js'
import { isFunction } from '../utils/type-guards.js'
import type { CallState } from './call-state.js'
import type { QueuedEvent } from './event-queue.js'

export const hasHeaderCallbacks = (config: ClientConfig): boolean =>
  !!config.beforeAttempt.length || config.headers.some(isFunction)

/** Returns true if only credentials tell one user from another: on a server, with no scope. */
export const identifiesUserByHeaders = ({ scope, isOnServer }: RequestSnapshot): boolean =>
  !scope && isOnServer

/** Identifies the user whom a request with `headers` is for. */
export const getUserIdentity = (request: RequestSnapshot, headers: Headers): string =>
  identifiesUserByHeaders(request)
    ? `${headers.get('authorization')} ${headers.get('cookie')}`
    : request.scope

export const getUserHash = (request: RequestSnapshot, headers: Headers): number =>
  getTextId(getUserIdentity(request, headers))

/** Identifies the URL and user of a request with `headers`. */
export const getResourceId = (request: RequestSnapshot, headers: Headers): number =>
  getTextId(`${request.url.href} ${getUserIdentity(request, headers)}`)

export const createAttemptContext = (
  { method, url }: RequestSnapshot,
  headers: Headers,
  attempt: number,
  key: string | undefined,
): AttemptContext => ({ method, url: url.href, headers, attempt, key })

/** Awaits the caller's code, and reports its exception as a `callback` error. */
export async function runCallback<T>(name: string, callback: () => T): Promise<Awaited<T>> {
  try {
    return await callback()
  } catch (cause) {
    throw createCallbackError(name, cause)
  }
}

/** The headers that the call itself adds. */
export interface OwnHeaders {
  contentType: string | undefined
  /** The body's own type wins, since a form's holds its boundary. */
  overridesContentType?: boolean
  /** The value of the key's header. */
  keyValue?: string | undefined
  /** The request is not a read. */
  isWrite?: boolean
}

function addOwnHeaders(headers: Headers, request: RequestSnapshot, own: OwnHeaders): Headers {
  const { config, scope } = request
  if (own.contentType && (own.overridesContentType || !headers.has('content-type'))) {
    headers.set('content-type', own.contentType)
  }
  if (own.keyValue) headers.set(getKeyHeader(config), own.keyValue)
  if (config.resolve && scope && own.isWrite) headers.set(SCOPE_HEADER, encodeScope(scope))
  return headers
}

const copyStaticHeaders = ({ config, headers }: RequestSnapshot): Headers =>
  new Headers(config.headers.length ? headers : undefined)

export const SCOPE_HEADER = 'Idempotency-Scope'

export const encodeScope = (scope: string): string =>
  scope.replace(/[^!-$&-~]+/g, (text) => encodeURIComponent(text))

/** Calls the `headers` functions and the `beforeAttempt` hooks, unless `isAbandoned`. */
export async function computeHeaders(
  request: RequestSnapshot,
  own: OwnHeaders,
  attempt: number,
  key: string | undefined,
  isAbandoned?: () => boolean,
): Promise<Headers> {
  const { config } = request
  const headers = new Headers()
  const keyHeader = getKeyHeader(config)
  for (const layer of config.headers) {
    if (!isFunction(layer)) applyHeaders(headers, layer)
    else if (!isAbandoned?.()) {
      const keyBefore = headers.get(keyHeader)
      applyHeaders(headers, copyHeaders((await runCallback('headers', layer)) ?? {}))
      if (headers.get(keyHeader) !== keyBefore) throw createSharedKeyError(config)
    }
  }
  addOwnHeaders(headers, request, own)
  const keyBefore = headers.get(keyHeader)
  for (const hook of config.beforeAttempt) {
    if (isAbandoned?.()) break
    const context = createAttemptContext(request, headers, attempt, key)
    await runCallback('hooks.beforeAttempt', () => hook(context))
  }
  if (headers.get(keyHeader) !== keyBefore) throw createSharedKeyError(config)
  return headers
}

export class AttemptHeaders {
  /** The headers to send. */
  current: Headers | undefined
  /** The headers that were prepared last, until the core accepts them. */
  #prepared: Headers | undefined
  readonly #state: CallState
  readonly #own: OwnHeaders

  constructor(state: CallState, own: OwnHeaders) {
    this.#state = state
    this.#own = own
  }

  /** Executes the command `prepare-headers`. With `keepsPrevious`, it runs no callback. */
  prepareHeaders(
    isAbandoned: () => boolean,
    keepsPrevious: boolean,
  ): QueuedEvent | Promise<QueuedEvent> {
    const { request, context, attemptCount, key } = this.#state
    const { config, computedHeaders } = request
    const hasScopeChanged = () => getScope(config) !== request.scope
    if (hasScopeChanged()) return { type: 'scope-changed' }
    if (keepsPrevious || !hasHeaderCallbacks(config) || (computedHeaders && !attemptCount)) {
      // An operation may send the same snapshot again, with another key.
      const base = computedHeaders ?? (context.run ? copyStaticHeaders(request) : request.headers)
      this.#prepared = this.current ?? addOwnHeaders(base, request, this.#own)
      const isIdentityNeeded =
        !attemptCount && this.#state.isWrite && identifiesUserByHeaders(request)
      const userHash = computedHeaders || isIdentityNeeded ? getUserHash(request, base) : undefined
      const resource = isIdentityNeeded ? getResourceId(request, base) : undefined
      return { type: 'headers-prepared', credentials: 'unchanged', userHash, resource }
    }
    return computeHeaders(request, this.#own, attemptCount + 1, key, isAbandoned).then(
      (headers) => {
        if (hasScopeChanged()) return { type: 'scope-changed' }
        this.#prepared = headers
        const credentials = context.shared.refresher.compareCredentials(
          (this.current ?? headers).get('authorization'),
          headers.get('authorization'),
        )
        const resource = this.#state.isWrite ? getResourceId(request, headers) : undefined
        return {
          type: 'headers-prepared',
          credentials,
          resource,
          userHash: getUserHash(request, headers),
        }
      },
    )
  }

  acceptPrepared(): void {
    this.current = this.#prepared
  }

  /** The `Authorization` value that an attempt would have now. */
  async readAuthorization(): Promise<string | null> {
    const { request, attemptCount, key } = this.#state
    return (await computeHeaders(request, this.#own, attemptCount + 1, key)).get('authorization')
  }
}
