// Turns a call's arguments into a request that is checked, and that the caller cannot change.

import { createInvalidError } from '../errors/create-error.js'
import type { CallOptions } from '../types/client.js'
import type { Input } from '../types/request.js'
import { noop } from '../utils/listeners.js'
import { isFunction, isObject, isString } from '../utils/type-guards.js'
import type { Delivery } from '../wasm/generated/client.js'
import {
  type BodySnapshot,
  createBodySnapshot,
  createJsonSnapshot,
  createRequestBodySnapshot,
  getBodySize,
  isStream,
  JSON_TYPE,
} from './body.js'
import { type ClientConfig, getScope, mergeConfig } from './config.js'
import { applyHeaders, convertToText } from './headers.js'
import {
  createJsonTemplate,
  createSharedKeyError,
  findEmbeddedKey,
  getKeyHeader,
} from './key-location.js'
import { CALL_RULES } from './option-rules.js'
import { resolveUrl } from './url.js'
import { checkKey } from './validators.js'

export interface RequestSnapshot {
  config: ClientConfig
  scope: string
  method: string
  url: URL
  /** `url.origin`, which a browser computes anew at each read. */
  origin: string
  /** There is no page or worker, so calls may be for any number of users. */
  isOnServer: boolean
  body: BodySnapshot | undefined
  /** The JSON body with a placeholder for the key, if that goes in `bodyField`. */
  bodyTemplate?: BodySnapshot
  /** The key that the caller supplied. */
  callerKey: string | undefined
  /** The caller put that key in the query or the body. */
  hasEmbeddedKey: boolean
  /** The headers that come from no function. */
  headers: Headers
  /** The default for `Accept`. A shortcut sets it just after the call starts. */
  accept: string | undefined
  delivery: Delivery
  /** The caller's `Request`. Node stops forwarding to its signal once it has been collected. */
  input: Request | undefined
  /** A `keepalive` request with its body, since a closing page has no time to read one. */
  keepaliveInput?: Request
  /** The first attempt's headers, if `dedupe` has already computed them. */
  computedHeaders?: Headers
}

export interface SnapshotSettings {
  /** The method of the shortcut that was called. */
  method?: string | undefined
  /** The call is through `api.fetch`. */
  isFetch?: boolean | undefined
  /** The scope of the run that the call is in. */
  runScope?: string | undefined
}

/** The maximum size of a `keepalive` body that `fetch` accepts, in bytes. */
const MAX_KEEPALIVE_SIZE = 65_536

const REQUEST_FIELDS =
  'method cache credentials integrity keepalive mode redirect referrer referrerPolicy'

/** Headers of the OpenAI, Anthropic, Stripe and AWS SDKs, which retry and time out by themselves. */
const SDK_HEADERS = [
  'x-stainless-retry-count',
  'x-stripe-client-user-agent',
  'amz-sdk-invocation-id',
]

export const isRequest = (value: unknown): value is Request =>
  isObject(value) && 'url' in value && 'clone' in value

export const isStreamBody = (request: RequestSnapshot): boolean => isStream(request.body?.content)

export const isGetOrHead = (method: string): boolean => method === 'GET' || method === 'HEAD'

export const isRead = ({ method, config }: RequestSnapshot): boolean =>
  /^(GET|HEAD|OPTIONS|QUERY)$/.test(method) || (method === 'POST' && !!config.safe)

/** The fields of `request` that were set, and the options that a library has copied onto it. */
function getRequestOptions(request: Request, includesHeaders: boolean): CallOptions {
  const defaults = new Request('http://a')
  const options: Record<string, unknown> = includesHeaders ? { headers: request.headers } : {}
  const addedNames = Object.keys(request).filter((name) => !(name in defaults))
  for (const name of [...REQUEST_FIELDS.split(' '), ...addedNames] as Array<keyof Request>) {
    const value = request[name]
    if (value !== defaults[name] && value !== 'navigate') options[name] = value
  }
  return options
}

/** Reads `init` as `fetch` does: with inherited fields, and joining header names that differ in case. */
function normalizeInit(init: CallOptions): CallOptions {
  const options = { ...init }
  if (Object.getPrototypeOf(init) !== Object.prototype) {
    for (const name of `${REQUEST_FIELDS} headers body signal`.split(' ') as Array<'body'>) {
      options[name] = init[name] as BodyInit
    }
  }
  const entries = Object.entries(options.headers ?? {})
  if (new Set(entries.map(([name]) => name.toLowerCase())).size < entries.length) {
    options.headers = entries
  }
  return options
}

function checkCombination({ method, origin, body, config }: RequestSnapshot): void {
  const { init, resolve } = config
  // Another server has never seen the key, and would report it as closed. `baseUrl` rules that out.
  if (isString(resolve) && config.idempotency && !config.baseUrl && !isGetOrHead(method)) {
    if (resolveUrl(resolve, undefined, [], 0).origin !== origin) {
      throw createInvalidError('url', 'the origin of `idempotency.resolve`')
    }
  }
  if (/^(CONNECT|TRAC[EK])$/.test(method)) {
    throw createInvalidError('method', `one that fetch accepts, not ${method}`)
  }
  if (body && isGetOrHead(method)) throw createInvalidError('body', `none with ${method}`)
  if (init?.mode === 'no-cors' && !isGetOrHead(method) && method !== 'POST') {
    throw createInvalidError('mode', `"cors" with ${method}, not "no-cors"`)
  }
  const content = body?.content
  if (init?.keepalive && (isStream(content) || getBodySize(content) > MAX_KEEPALIVE_SIZE)) {
    throw createInvalidError('keepalive', `a body of at most ${MAX_KEEPALIVE_SIZE} bytes`)
  }
}

/** Sets the body of `snapshot`. `isInOperation`: the body will be fingerprinted. */
function captureBody(snapshot: RequestSnapshot, isInOperation: boolean): void {
  const { config, url, input } = snapshot
  const { json, body } = config
  const isFetch = snapshot.delivery === 'fetch'
  if (json !== undefined) {
    if (body != null) throw createInvalidError('body', '`json` or `body`, not both')
    snapshot.body = createJsonSnapshot(json, config.stringifyJson)
    snapshot.accept = JSON_TYPE
  } else if (body != null) {
    snapshot.body = createBodySnapshot(body, url, isFetch)
    // Firefox's requests have no `body` property, so only `null` proves that there is none.
  } else if (input && input.body !== null && !isGetOrHead(input.method)) {
    if (input.bodyUsed || input.body?.locked) throw createInvalidError('body', 'an unread Request')
    // `searchParam` changes the URL, so the request cannot be sent as it is.
    if (config.init?.keepalive && !isInOperation && input.url === url.href && !config.searchParam) {
      snapshot.keepaliveInput = input.clone()
    }
    // An operation identifies a form by its fields, and a `Request` has given it a random boundary.
    snapshot.body = createRequestBodySnapshot(isFetch ? input : input.clone(), url, isInOperation)
    // The other branch of a cloned stream would buffer all of it.
    if (!isFetch && isStreamBody(snapshot)) input.body?.cancel().catch(noop)
  }
}

/** Sets the static headers and the caller's key. `inherited` are the client's header layers. */
function captureHeaders(snapshot: RequestSnapshot, inherited: ClientConfig['headers']): void {
  const { config, headers } = snapshot
  const keyHeader = getKeyHeader(config)
  for (const layer of config.headers) {
    if (isFunction(layer)) continue
    applyHeaders(headers, layer)
    if (inherited.includes(layer) && headers.has(keyHeader)) throw createSharedKeyError(config)
  }
  const headerKey = config.headers.length ? headers.get(keyHeader) : null
  // A read that names a key, such as a look-up, is not a request under that key.
  const embeddedKey = isRead(snapshot) ? null : findEmbeddedKey(config, snapshot.url, snapshot.body)
  const key = (embeddedKey ?? headerKey ?? config.idempotencyKey) as string | undefined
  if (key !== undefined) {
    checkKey(key, config.searchParam ?? config.bodyField ?? `headers.${keyHeader}`)
    if (key !== (config.idempotencyKey ?? key)) {
      throw createInvalidError('idempotencyKey', 'the same key as the request already carries')
    }
  }
  snapshot.callerKey = key
  snapshot.hasEmbeddedKey = embeddedKey != null
  if (config.bodyField && (config.json !== undefined || !snapshot.body)) {
    snapshot.bodyTemplate = createJsonTemplate(config)
  }
}

/** Throws `invalid`, or `callback` if one of the caller's functions throws. */
export function createSnapshot(
  client: ClientConfig,
  input: Input,
  init: CallOptions | undefined,
  { method, isFetch, runScope }: SnapshotSettings = {},
): RequestSnapshot {
  const options = isFetch && isObject(init) ? normalizeInit(init) : init
  const request = isRequest(input) ? input : undefined
  const isUrl = isFetch || isString(input) || (input as URL | undefined)?.href
  const urlText = request?.url ?? (isUrl ? convertToText(input) : undefined)
  if (urlText === undefined) throw createInvalidError('url', 'a string, a URL or a Request', input)
  // For `fetch`, the headers in `init` replace those of the request.
  const requestOptions = request && getRequestOptions(request, !(isFetch && options?.headers))
  const base = request ? mergeConfig(client, requestOptions, CALL_RULES, true) : client
  const config = mergeConfig(base, options, CALL_RULES, isFetch)
  if (request && options?.signal === undefined) config.signal = [...config.signal, request.signal]
  const { baseUrl, searchParams } = config
  const inheritedCount = searchParams[0] === client.searchParams[0] ? client.searchParams.length : 0
  const scope = runScope ?? getScope(config)
  const url = resolveUrl(urlText, baseUrl, searchParams, inheritedCount)
  const snapshot: RequestSnapshot = {
    config,
    scope,
    method: method ?? config.method ?? 'GET',
    url,
    origin: url.origin,
    isOnServer: !globalThis.location,
    body: undefined,
    callerKey: undefined,
    hasEmbeddedKey: false,
    headers: new Headers(),
    accept: undefined,
    delivery: isFetch ? 'fetch' : config.stream ? 'stream' : 'buffered',
    input: request,
  }
  captureBody(snapshot, runScope !== undefined || !!config.operation)
  checkCombination(snapshot)
  captureHeaders(snapshot, client.headers)
  // Retries in two layers multiply, and the SDK knows how long its own calls may take.
  if (isFetch && config.headers.length && SDK_HEADERS.some((name) => snapshot.headers.has(name))) {
    config.retry ??= false
    config.timeout ??= Infinity
  }
  return snapshot
}
