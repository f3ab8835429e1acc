import type { Awaitable, IdempotencyStore } from './stores/types.js'

/**
 * What a handler does, which determines what happens after a crash, a throw or a 5xx.
 *
 * - `'external'`: the key is `interrupted`, and the handler is not run again.
 * - `'idempotent'`: the handler passes the key on to its provider, so a retry runs it again.
 * - `'transaction'`: the handler's writes roll back, and the key is free.
 */
export type Effects = 'external' | 'idempotent' | 'transaction'

/** What a handler receives beside the request. */
export interface HandlerContext<Transaction = undefined> {
  /**
   * The client's idempotency key, without quotes. It is unique only within `scope`.
   * A PUT or DELETE without a key gets a random one.
   */
  readonly key: string
  /** The result of `getScope`. */
  readonly scope: string
  /** 32 hexadecimal digits derived from `scope` and `key`, for a provider that all users share. */
  readonly scopedKey: string
  /** With `effects: 'transaction'`, the connection whose writes commit with the response. */
  readonly transaction: Transaction
  /** Aborts at the handler's timeout. A client disconnect does not abort it. */
  readonly signal: AbortSignal
}

/** The options of one handler. */
export interface HandlerOptions<Declared extends Effects = Effects> {
  /**
   * What the handler does. The default is `'external'`.
   * @example idempotency.wrapHandler(createOrder, { effects: 'transaction' })
   */
  effects?: Declared | undefined
  /**
   * Overrides the `timeout` of `createIdempotency`, in milliseconds.
   * @example idempotency.wrapHandler(importCatalog, { timeout: 300_000 })
   */
  timeout?: number | undefined
}

/** The options of the Express and Hono middleware. */
export interface MiddlewareOptions extends HandlerOptions {
  /**
   * Serves key resolution instead of protecting a handler.
   * @example app.post('/idempotency/resolve', createExpressMiddleware(idempotency, { resolve: true }))
   */
  resolve?: boolean | undefined
}

/** The options of `createIdempotency`. */
export interface IdempotencyOptions<FrameworkRequest = Request, Transaction = unknown> {
  /**
   * Where records are stored. All processes of an API must share it.
   * @example store: createPostgresStore(pool)
   */
  store: IdempotencyStore<Transaction>
  /**
   * Returns the authenticated user, who owns the key; an empty result gives a 401. It receives the
   * framework's own object: a `Request`, an Express or Fastify request, or a Hono context.
   * A `Request` is followed by the route handler's other arguments, such as Nuxt's event context.
   * @example getScope: (request) => getUserId(request)
   */
  getScope(
    request: FrameworkRequest,
    ...rest: unknown[]
  ): Awaitable<string | number | bigint | null | undefined>
  /**
   * How long a key is retained after its first use, in milliseconds. The default is 24 hours.
   * @example retention: 7 * 24 * 60 * 60 * 1000
   */
  retention?: number | undefined
  /**
   * The handler's timeout in milliseconds, unless `Request-Timeout-Ms` gives a shorter one. The
   * default is 30,000.
   * @example timeout: 8000
   */
  timeout?: number | undefined
  /**
   * The timeout of one store operation, in milliseconds. The default is 5,000.
   * @example storeTimeout: 1000
   */
  storeTimeout?: number | undefined
  /**
   * The largest request body; a larger one gets a 413. The default is 10 MiB.
   * @example maxRequestBytes: 50 * 1024 * 1024
   */
  maxRequestBytes?: number | undefined
  /**
   * The largest response body that is stored. A larger one is sent once, and its replays have no
   * body. The default is 4 MiB.
   * @example maxResponseBytes: 64 * 1024
   */
  maxResponseBytes?: number | undefined
  /**
   * Receives store failures. The default is `console.error`.
   * @example onError: (error) => logger.error(error)
   */
  onError?: ((error: unknown) => void) | undefined
}

/** The result of `createIdempotency`. Its functions need no `this`. */
export interface Idempotency<FrameworkRequest = Request, Transaction = unknown> {
  /**
   * Returns a route handler that runs `handler` once for each key. Further arguments, such as
   * Next's `{ params }`, follow the context. An error from `handler` is rethrown.
   * @example export const POST = idempotency.wrapHandler(createOrder, { effects: 'transaction' })
   */
  wrapHandler: <
    Incoming extends Request & FrameworkRequest,
    Rest extends unknown[],
    Declared extends Effects = 'external',
  >(
    handler: (
      request: Incoming,
      context: HandlerContext<Declared extends 'transaction' ? Transaction : undefined>,
      ...rest: Rest
    ) => Awaitable<Response>,
    options?: HandlerOptions<Declared>,
  ) => (request: Incoming, ...rest: Rest) => Promise<Response>
  /**
   * The route handler for the client's `idempotency.resolve`.
   * @example export const POST = idempotency.handleResolve
   */
  handleResolve: (request: Request & FrameworkRequest, ...rest: unknown[]) => Promise<Response>
}
