// The option types that do not refer to a client.

import type { SteadfetchError } from '../errors/steadfetch-error.js'

export type MaybePromise<T> = T | PromiseLike<T>

export type Input = string | URL | Request

/** An option's value, marked by `replaceOption` to replace the inherited one. */
export interface Replacement<T> {
  readonly [Symbol.toStringTag]: 'Replacement'
  readonly value: T
}

/** Any `HeadersInit`. In an object, `undefined` removes a header that the client set. */
export type HeaderValues = NonNullable<RequestInit['headers']> | Record<string, string | undefined>

/** Headers, or a function that returns them before each attempt. */
export type HeadersOption = HeaderValues | (() => MaybePromise<HeaderValues | undefined>)

type SearchValue = string | number | bigint | boolean | Date | null | undefined

/**
 * A query. In an object, `undefined` and `null` remove the name, an array repeats it and a `Date`
 * is sent in ISO 8601. A nested object needs `stringifySearchParams`.
 */
export type SearchParams =
  | string
  | URLSearchParams
  | ReadonlyArray<readonly SearchValue[]>
  | Record<string, SearchValue | object>

/** What `retry.shouldRetry` receives about a failed attempt. */
export interface RetryContext {
  /** The error that the call would end with now. */
  error: SteadfetchError
  /** A readable copy of this attempt's response, if it received one. */
  response: Response | undefined
  /** The number of the attempt that failed, from 1. */
  attempt: number
}

export interface RetryOptions {
  /**
   * The maximum number of attempts, the first included.
   * @default 3
   * @example { attempts: 5 }
   */
  attempts?: number | undefined
  /**
   * The upper bound of the first delay, in ms. It doubles each time; the delay is a random part of it.
   * @default 1000
   * @example { baseDelay: 250 }
   */
  baseDelay?: number | undefined
  /**
   * Where the doubling stops, in ms. A `Retry-After` delay may be longer.
   * @default 8000
   * @example { maxDelay: 2000 }
   */
  maxDelay?: number | undefined
  /**
   * The statuses to retry, in place of 408, 425, 429, and 5xx except 501 and 505.
   * @example { statuses: [502, 503] }
   */
  statuses?: readonly number[] | undefined
  /**
   * The delay in ms after the given failed attempt, in place of the backoff. A `Retry-After` delay
   * remains the minimum.
   * @example { delay: (attempt) => attempt * 250 }
   */
  delay?: ((attempt: number) => number) | undefined
  /**
   * `false` prevents a retry, `true` adds one, and `undefined` keeps the default. It is called only
   * while attempts remain and the request is safe to repeat.
   * @example { shouldRetry: ({ error }) => (error.status === 423 ? true : undefined) }
   */
  shouldRetry?: ((context: RetryContext) => MaybePromise<boolean | undefined>) | undefined
}

export interface BreakerOptions {
  /**
   * The number of consecutive network errors, timeouts and gateway errors that opens a breaker.
   * @default 5
   * @example { failures: 10 }
   */
  failures?: number | undefined
  /**
   * The longest delay before the first probe, in ms.
   * @default 1000
   * @example { cooldown: 500 }
   */
  cooldown?: number | undefined
  /**
   * Names a URL's route, in place of its origin and its path with ids replaced.
   * @example { route: (url) => url.origin }
   */
  route?: ((url: URL) => string) | undefined
}

export interface RateLimitOptions {
  /**
   * The number of requests that the server accepts each second.
   * @example { perSecond: 10 }
   */
  perSecond: number
  /**
   * The number of requests that may be sent at once after an idle period.
   * @default 1
   * @example { perSecond: 10, burst: 20 }
   */
  burst?: number | undefined
}

/** What a hook receives about an attempt. */
export interface AttemptContext {
  readonly method: string
  readonly url: string
  /** This attempt's headers. `beforeAttempt` may change any but the key. */
  readonly headers: Headers
  /** The attempt's number, from 1. */
  readonly attempt: number
  readonly key: string | undefined
}

export type BeforeAttemptHook = (context: AttemptContext) => unknown
export type AfterResponseHook = (
  context: AttemptContext & { readonly response: Response },
) => unknown
export type BeforeErrorHook = (context: {
  readonly error: SteadfetchError
  readonly method: string
  readonly url: string
}) => unknown

type HookList<Hook> = Hook | readonly Hook[] | Replacement<Hook | readonly Hook[]> | undefined

/** A client's hooks run first, then the call's. One that throws ends the call as `callback`. */
export interface Hooks {
  /**
   * Runs before each attempt.
   * @example { beforeAttempt: ({ headers, attempt }) => headers.set('X-Attempt', `${attempt}`) }
   */
  beforeAttempt?: HookList<BeforeAttemptHook>
  /**
   * Receives a copy of each response, whatever its status. A `Response` that it returns is what the
   * caller receives; retries and `outcome` still follow the original.
   * @example { afterResponse: ({ response }) => (response.status === 404 ? Response.json([]) : undefined) }
   */
  afterResponse?: HookList<AfterResponseHook>
  /**
   * Runs before a call rejects. It may change the error, or return another `Error` to reject with.
   * @example { beforeError: ({ error }) => { error.message += ` (build ${BUILD_ID})` } }
   */
  beforeError?: HookList<BeforeErrorHook>
}

/** The state of a key on the server. */
export type KeyState = 'completed' | 'running' | 'interrupted' | 'closed' | 'expired'

/** A response, as a resolve endpoint returns it. */
export interface StoredResponse {
  status: number
  headers?: Record<string, string> | undefined
  body?: string | null | undefined
  /** Set if `body` is base64 rather than text. */
  encoding?: 'base64' | undefined
}

/** The result of looking a key up. `completed` needs the key's `response`. */
export interface KeyResolution {
  state: KeyState
  response?: Response | StoredResponse | undefined
}

/** The key that `idempotency.resolve` must look up. */
export interface KeyLookup {
  key: string
  /** The time since the key was first sent. */
  ageMs: number
  /** The user who made the write. The server must reject the look-up for anyone else. */
  scope: string
  signal?: AbortSignal | undefined
}
