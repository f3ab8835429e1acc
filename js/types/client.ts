// The client, and the options and handles that refer to it. They are mutually recursive.

import type { Progress, RouteStats, SteadfetchEvent } from './events.js'
import type { OperationOptions, OperationState, UnresolvedOperation } from './operation.js'
import type {
  BreakerOptions,
  HeadersOption,
  Hooks,
  Input,
  KeyLookup,
  KeyResolution,
  MaybePromise,
  RateLimitOptions,
  Replacement,
  RetryOptions,
  SearchParams,
} from './request.js'
import type { ResponsePromise } from './response.js'

export interface IdempotencyOptions {
  /**
   * The header that carries the key.
   * @default 'Idempotency-Key'
   * @example { header: 'PayPal-Request-Id' }
   */
  header?: string | undefined
  /**
   * The field of a `json` or form body that carries the key, in place of a header. In `json`, dots
   * separate nested fields.
   * @example { bodyField: 'idempotency_key' }
   */
  bodyField?: string | undefined
  /**
   * The query parameter that carries the key, in place of a header.
   * @example { searchParam: 'requestId' }
   */
  searchParam?: string | undefined
  /**
   * Sends generated keys in double quotes, as the IETF draft specifies.
   * @default false
   * @example { quoted: true }
   */
  quoted?: boolean | undefined
  /**
   * How long the server retains a key, in ms. Nothing is resent after that.
   * @default 86_400_000
   * @example { ttl: 6 * 3_600_000 }
   */
  ttl?: number | undefined
  /**
   * Interprets a server's own conventions: `'in-progress'` polls with the same key, and `'final'`
   * marks the response as the key's stored result.
   * @example { classify: (response) => (response.status === 409 ? 'final' : undefined) }
   */
  classify?: ((response: Response) => MaybePromise<'in-progress' | 'final' | undefined>) | undefined
  /**
   * Where to look a key up when a write would end `unknown`: the path of the server's resolve
   * endpoint, or a function for another backend. It needs `scope`.
   * @example { resolve: 'idempotency/resolve' }
   */
  resolve?: string | ((lookup: KeyLookup, http: Client) => MaybePromise<KeyResolution>) | undefined
}

/** Options for a client or for one call, where the call's take precedence. `RequestInit` fields reach `fetch`. */
export interface SharedOptions extends Omit<RequestInit, 'headers'> {
  /**
   * What relative URLs are appended to, with or without a leading slash. Other origins are refused.
   * @example { baseUrl: '/api' }
   */
  baseUrl?: string | URL | undefined
  /**
   * A body to send as JSON. It implies `Accept: application/json`.
   * @example { json: { amount: 499 } }
   */
  json?: unknown
  /**
   * Merged into the URL's query, name by name.
   * @example { searchParams: { page: 2, tag: ['a', 'b'] } }
   */
  searchParams?: SearchParams | Replacement<SearchParams> | undefined
  /**
   * Serializes an object in `searchParams`, which may then have nested values.
   * @example { stringifySearchParams: (params) => qs.stringify(params) }
   */
  stringifySearchParams?:
    | ((params: Record<string, unknown>) => string | URLSearchParams)
    | undefined
  /**
   * Replaces `JSON.stringify` for `json`.
   * @example { stringifyJson: JSONbig.stringify }
   */
  stringifyJson?: ((value: unknown) => string | undefined) | undefined
  /**
   * Replaces `JSON.parse` for `.json()`, `.toResult()` and an error's `data`.
   * @example { parseJson: JSONbig.parse }
   */
  parseJson?: ((text: string) => unknown) | undefined
  /**
   * Merged over the client's. A function is called before each attempt.
   * @example { headers: async () => ({ Authorization: `Bearer ${await getToken()}` }) }
   */
  headers?: HeadersOption | Replacement<HeadersOption> | undefined
  /**
   * Replaces the global `fetch`, which is otherwise looked up for each attempt.
   * @example { fetch: createFaultyFetch(fetch, ['drop-response']) }
   */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined
  /**
   * Fields for `fetch` that are not in `RequestInit` or a known platform extension.
   * @example { fetchOptions: { proxy: process.env.HTTPS_PROXY } }
   */
  fetchOptions?: Record<string, unknown> | undefined
  /**
   * The time limit for one attempt, body included, in ms; `false` for none.
   * @default 10_000 without progress
   * @example { timeout: 2000 }
   */
  timeout?: number | false | undefined
  /**
   * The time limit for the whole call, delays and callbacks included, in ms; `false` for none.
   * @default 3 x `timeout`, at least 30_000, extended while a transfer or a queue makes progress
   * @example { totalTimeout: 5000 }
   */
  totalTimeout?: number | false | undefined
  /**
   * Resolves at the headers, and leaves the body to the caller.
   * @default false
   * @example api.get('events', { stream: true })
   */
  stream?: boolean | undefined
  /**
   * The time limit for each read of a streamed body, in ms; `false` for none.
   * @default 120_000
   * @example { stream: true, idleTimeout: 45_000 }
   */
  idleTimeout?: number | false | undefined
  /**
   * Exponential backoff with full jitter. A number is the count of retries; `false` sends once.
   * @example { retry: { attempts: 5 } }
   */
  retry?: RetryOptions | number | false | undefined
  /**
   * Declares that the server supports idempotency keys, so that POST and PATCH can be retried.
   * `false` never generates a key.
   * @example { idempotency: { header: 'PayPal-Request-Id', ttl: 6 * 3_600_000 } }
   */
  idempotency?: boolean | IdempotencyOptions | undefined
  /**
   * `true` marks a POST as a read: it is retried, and has no key.
   * @example api.post('graphql', { json: { query }, safe: true })
   */
  safe?: boolean | undefined
  /**
   * Delays calls to a failing URL or route, and enforces the retry budget. `false` does neither.
   * @default true
   * @example { breaker: { failures: 10 } }
   */
  breaker?: boolean | BreakerOptions | undefined
  /**
   * A known rate limit for each origin. Without it, a limit is inferred from 429s and headers.
   * @example { rateLimit: { perSecond: 10, burst: 20 } }
   */
  rateLimit?: RateLimitOptions | undefined
  /**
   * The maximum number of requests in flight to each origin. Further calls wait, in order.
   * @example { maxConcurrency: 4 }
   */
  maxConcurrency?: number | undefined
  /**
   * Lets identical concurrent reads share one request.
   * @default false
   * @example { dedupe: true }
   */
  dedupe?: boolean | undefined
  /**
   * Sends a second copy of a read that is slower than the route's p95, or than the given ms.
   * @default false
   * @example { hedge: 200 }
   */
  hedge?: boolean | number | undefined
  /**
   * A header to carry the ms that each attempt has left, so that the server can stop first.
   * @example { deadlineHeader: 'Request-Timeout-Ms' }
   */
  deadlineHeader?: string | false | undefined
  /**
   * Whether a status of 400 or more rejects. A write whose outcome is unknown always rejects.
   * @default true
   * @example { throwHttpErrors: (status) => status !== 404 }
   */
  throwHttpErrors?: boolean | ((status: number) => boolean) | undefined
  /**
   * Refreshes credentials after a 401, through a client that is exempt from it. One run serves all
   * the calls that receive a 401, and each is then resent once.
   * @example { onUnauthorized: async (http) => { token = await http.post('refresh').text() } }
   */
  onUnauthorized?: ((http: Client) => unknown) | false | undefined
  /**
   * Marks other responses than a 401 as unauthorized.
   * @example { isUnauthorized: (response) => new URL(response.url).pathname === '/login' }
   */
  isUnauthorized?: ((response: Response) => MaybePromise<boolean>) | false | undefined
  /**
   * Code to run around each attempt, and before a rejection.
   * @example { hooks: { beforeAttempt: ({ headers }) => headers.set('X-Request-Id', createId()) } }
   */
  hooks?: Hooks | Replacement<Hooks> | undefined
  /**
   * Receives every attempt, wait, breaker change and result. Its exceptions are ignored.
   * @example { onEvent: createLogger() }
   */
  onEvent?: ((event: SteadfetchEvent) => void) | false | undefined
  /**
   * Called as each attempt's body is sent. In browsers, the call then uses XMLHttpRequest.
   * @example { onUploadProgress: ({ loaded, total }) => setProgress(loaded / (total ?? loaded)) }
   */
  onUploadProgress?: ((progress: Progress) => void) | false | undefined
  /**
   * Called as the body of a successful response arrives. Its exceptions are ignored.
   * @example { onDownloadProgress: ({ loaded }) => setByteCount(loaded) }
   */
  onDownloadProgress?: ((progress: Progress) => void) | false | undefined
  /**
   * The maximum number of bytes to read inside an attempt; `false` for none. Streams have no limit.
   * @default 268_435_456
   * @example { maxResponseSize: 1_000_000 }
   */
  maxResponseSize?: number | false | undefined
}

export interface ClientOptions extends SharedOptions {
  /**
   * Names the signed-in user. Operations and `onUnauthorized` runs belong to it, and a call stops
   * retrying if it changes.
   * @example { scope: () => session.user?.id }
   */
  scope?: string | (() => string | null | undefined) | undefined
  /**
   * Names the API that operation records belong to, in place of `baseUrl`. Set it if a deploy can
   * change that URL.
   * @example { apiId: 'billing' }
   */
  apiId?: string | undefined
}

export interface CallOptions extends SharedOptions {
  /**
   * The caller's own key. It is sent unchanged, and declares that the server supports it.
   * @example { idempotencyKey: `refund:${payment.id}` }
   */
  idempotencyKey?: string | undefined
  /**
   * Runs this one request as an operation.
   * @example { operation: `checkout:${cart.id}` }
   */
  operation?: string | OperationOptions | undefined
}

export type Send = (input: Input, options?: CallOptions) => ResponsePromise

export interface Client extends Send {
  get: Send
  head: Send
  post: Send
  put: Send
  patch: Send
  delete: Send
  query: Send
  /** A drop-in `fetch`: it streams, and resolves with the last response whatever its status. */
  fetch: (input: Input, init?: RequestInit) => Promise<Response>
  /** A client with more options, which shares this one's operations, breakers and queues. */
  extend(options?: ClientOptions): Client
  /** A handle on one action that the user intends to perform once. A name makes it durable. */
  operation<T = unknown>(nameOrOptions?: string | OperationOptions): Operation<T>
  /** This API's named operations, in the current scope, that are `unknown` or `applied`. */
  unresolved(): Promise<UnresolvedOperation[]>
  /** The number of running calls, on this client and those that share its state. */
  readonly inFlight: number
  /** Calls `listener` when `inFlight` changes. Returns a function that unsubscribes it. */
  subscribe(listener: (inFlight: number) => void): () => void
  /** Counts, latency and breaker state for the routes used most recently. */
  stats(): RouteStats[]
}

/** The client that an operation's function receives. */
export interface OperationClient extends Client {
  /**
   * Returns the value that `compute` returned in the first run, on every rerun in this page, so
   * that a write which contains it stays identical.
   * @example http.post('orders', { json: { cart, placedAt: http.memoizeValue(Date.now) } })
   */
  memoizeValue<T>(compute: () => T): T
  extend(options?: ClientOptions): OperationClient
}

/** One action that the user intends to perform once. Its methods work unbound. */
export interface Operation<T = unknown> {
  readonly state: OperationState<T>
  /** Calls `listener` when `state` changes. Returns a function that unsubscribes it. */
  subscribe(listener: (state: OperationState<T>) => void): () => void
  /**
   * Calls `fn` with a client bound to the operation, and settles as `fn` does. A start that the
   * guard refuses rejects as `busy` or `done`, and does not change the state.
   */
  run<R extends T>(fn: (http: OperationClient) => R | PromiseLike<R>): Promise<R>
  /** Runs the same `fn` again. Each write that is identical to a retained one reuses its key. */
  retry(): Promise<T>
  /** Ends the run, in whichever tab it is. The outcome of a write that was sent stays unknown. */
  cancel(): void
  /** Records that the operation took effect. Rejects as `busy` while it is pending. */
  settle(data: T): Promise<void>
  /** Releases the keys and resets the operation. Rejects as `busy` while it is pending. */
  discard(): Promise<void>
}
