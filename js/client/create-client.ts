import { startCall } from '../call/call.js'
import { convertForFetch } from '../call/call-error.js'
import type { CallContext } from '../call/context.js'
import { isDedupedRead, startDedupedCall } from '../call/dedupe.js'
import { isOwnAttempt } from '../call/global-fetch.js'
import { resolveKey } from '../call/resolution.js'
import { LazyResponse, type ResultSource, readResponse } from '../call/response-promise.js'
import type { RunBinding } from '../call/run-binding.js'
import { SharedClientState } from '../call/shared-state.js'
import { createError } from '../errors/create-error.js'
import {
  defineHidden,
  isSteadfetchError,
  type SteadfetchError,
} from '../errors/steadfetch-error.js'
import { OperationRegistry } from '../operations/registry.js'
import {
  type ClientConfig,
  checkOperationOptions,
  EMPTY_CONFIG,
  getScope,
  mergeConfig,
} from '../request/config.js'
import { getFingerprint } from '../request/fingerprint.js'
import { applyHeaders } from '../request/headers.js'
import { encodeMultipart } from '../request/multipart.js'
import { CLIENT_RULES } from '../request/option-rules.js'
import { createSnapshot, isRequest, type RequestSnapshot } from '../request/snapshot.js'
import { getApiIdentity } from '../request/url.js'
import type { Client, ClientOptions, OperationClient, Send } from '../types/client.js'
import type { RouteStats } from '../types/events.js'
import { noop } from '../utils/listeners.js'
import { isFunction } from '../utils/type-guards.js'
import { getRouteMetrics } from '../wasm/generated/client.js'
import { loadCore } from '../wasm/loader.js'
import { type ClientInternals, INTERNALS } from './internals.js'

/**
 * Creates a client. There is nothing to await and nothing to free. A bad option throws `invalid`.
 *
 * @example
 * const api = createClient({ baseUrl: '/api', idempotency: true })
 * const order = await api.post('orders', { json: cart }).json<Order>()
 */
export function createClient(options?: ClientOptions): Client {
  const config = deriveConfig(EMPTY_CONFIG, options)
  // If this fails, the first call tries again and reports the error.
  loadCore()?.catch(noop)
  return buildClient(config, new SharedClientState(), new OperationRegistry(), undefined, true)
}

function deriveConfig(parent: ClientConfig, options: ClientOptions | undefined): ClientConfig {
  const config = mergeConfig(parent, options, CLIENT_RULES)
  for (const layer of config.headers) if (!isFunction(layer)) applyHeaders(new Headers(), layer)
  return config
}

/** A getter among the options may throw anything. */
const toInputError = (cause: unknown): SteadfetchError =>
  isSteadfetchError(cause)
    ? cause
    : createError('invalid', 'The options or the body could not be read; see `cause`.', { cause })

/** `isUserCreated`: the client comes from `createClient` or `extend`, so the app holds it. */
function buildClient(
  config: ClientConfig,
  shared: SharedClientState,
  operations: OperationRegistry,
  run?: RunBinding,
  isUserCreated?: boolean,
): OperationClient {
  const context: CallContext = {
    shared,
    run,
    createUnboundClient: (overrides) =>
      buildClient({ ...config, ...overrides }, shared, operations),
  }
  const internals: ClientInternals = {
    config,
    context,
    operations,
    getScope: () => getScope(config),
    getApiIdentity: () => getApiIdentity(config),
    createSnapshot: (input, options) => createSnapshot(config, input, options),
    bindRun: (binding) => buildClient(config, shared, operations, binding),
    startCall: (request, binding) => startCall({ ...context, run: binding }, request),
    getFingerprint,
    encodeMultipart,
    resolveKey: (lookup) => resolveKey(context, config, lookup),
  }

  function startRequest(request: RequestSnapshot): ResultSource {
    if (request.config.operation) return operations.runRequest(internals, request)
    const call = (isDedupedRead(request) ? startDedupedCall : startCall)(context, request)
    return (reader) => call.then(reader)
  }

  const createSender =
    (method?: string): Send =>
    (input, options) => {
      try {
        // A run's calls belong to the user who started it.
        const request = createSnapshot(config, input, options, { method, runScope: run?.scope })
        return new LazyResponse(startRequest(request), request, !!run)
      } catch (cause) {
        const rejection = Promise.reject(toInputError(cause))
        return new LazyResponse(() => rejection, undefined, false)
      }
    }

  const members: Omit<Client, 'inFlight'> = {
    get: createSender('GET'),
    head: createSender('HEAD'),
    post: createSender('POST'),
    put: createSender('PUT'),
    patch: createSender('PATCH'),
    delete: createSender('DELETE'),
    query: createSender('QUERY'),
    async fetch(input, init) {
      if (isOwnAttempt(input, init)) return shared.platformFetch.call(globalThis, input, init)
      if (isRequest(init)) return members.fetch(new Request(input, init))
      try {
        const request = createSnapshot(config, input, init, { isFetch: true, runScope: run?.scope })
        return startRequest(request)(readResponse)
      } catch (cause) {
        throw convertForFetch(toInputError(cause))
      }
    },
    extend: (options) => buildClient(deriveConfig(config, options), shared, operations, run, !run),
    // `owner` is for the bindings: a hook keeps its operation when it receives a new client.
    operation: (options, owner?: object) =>
      operations.createHandle(internals, checkOperationOptions(options), Object(owner)),
    unresolved: () => operations.listUnresolved(internals),
    subscribe(listener) {
      const ownListener = (inFlight: number) => listener(inFlight)
      shared.listeners.add(ownListener)
      return () => void shared.listeners.delete(ownListener)
    },
    stats() {
      const id = shared.core.currentId
      return id === undefined ? [] : (getRouteMetrics(id) as RouteStats[])
    },
  }
  const memoizer = run && { memoizeValue: <T>(compute: () => T) => run.memoizeValue(compute) }
  const client = defineHidden(
    Object.assign(createSender(), members, memoizer),
    INTERNALS,
    internals,
  )
  if (isUserCreated && config.resolve) operations.attachClient(internals)
  return Object.defineProperty(client, 'inFlight', {
    get: () => shared.runningCalls.size,
  }) as OperationClient
}
