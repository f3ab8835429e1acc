// Describes a request to the core.

import { createCallbackError } from '../errors/create-error.js'
import { getBodySize } from '../request/body.js'
import { isStreamBody, type RequestSnapshot } from '../request/snapshot.js'
import { getTextId, hashTexts } from '../utils/hash.js'
import { isString } from '../utils/type-guards.js'
import { type CallRequest, METHOD_TAGS } from '../wasm/generated/client.js'
import {
  getResourceId,
  getUserHash,
  hasHeaderCallbacks,
  identifiesUserByHeaders,
} from './attempt-headers.js'
import { needsCors } from './call-state.js'
import { getRefreshGroup } from './refresh.js'
import { observesUpload } from './transport.js'

/** The limit on the length of a route's name, and of the path that it is made from. */
const MAX_ROUTE_LENGTH = 1024

/** Hashing more than this many characters from each end of a text would delay the call. */
const TEXT_END_LENGTH = 1024

function getTextEnds(value: unknown): string {
  if (!isString(value)) return ''
  if (value.length <= 2 * TEXT_END_LENGTH) return value
  return value.slice(0, TEXT_END_LENGTH) + value.length + value.slice(-TEXT_END_LENGTH)
}

function getRouteName({ config: { route }, url }: RequestSnapshot): string | undefined {
  try {
    return route && `${route(new URL(url))}`.slice(0, MAX_ROUTE_LENGTH)
  } catch (cause) {
    throw createCallbackError('breaker.route', cause)
  }
}

const isPageClosing = (): boolean =>
  globalThis.document?.hidden || /pagehide|unload/.test(`${globalThis.event?.type}`)

/** Throws `callback`. */
export function createCoreRequest(request: RequestSnapshot, isInOperation: boolean): CallRequest {
  const { config, scope, url, origin, callerKey } = request
  const content = request.body?.content
  const name = request.method.toLowerCase()
  const method = METHOD_TAGS.find((tag) => tag === name) ?? 'other'
  const hasHeaderCallback = hasHeaderCallbacks(config)
  // Even with static headers, an ordered write must not pass one whose user is not yet known.
  const isOrdered = method === 'put' || method === 'patch' || method === 'delete'
  const isResourceKnown = !((hasHeaderCallback || isOrdered) && identifiesUserByHeaders(request))
  return {
    method,
    origin,
    // A `data:` URL's path is its content.
    path: origin === 'null' ? '' : url.pathname.slice(0, MAX_ROUTE_LENGTH),
    routeName: getRouteName(request),
    requestHash: getTextId(`${name} ${getTextEnds(url.href)} ${getTextEnds(content)}`),
    userHash: isResourceKnown ? getUserHash(request, request.headers) : undefined,
    uploadSize: getBodySize(content),
    observesUpload: observesUpload(request),
    hasStreamBody: isStreamBody(request),
    // Reading the page's origin is slow, and matters only where nothing is declared.
    needsCors: config.idempotency === undefined && needsCors(request),
    hasScope: !!scope,
    isInOperation,
    expectsRedirect: config.init?.redirect === 'follow',
    isUrgent: !!config.init?.keepalive && isPageClosing(),
    callerKey: callerKey
      ? {
          id: hashTexts(scope, callerKey),
          // A body that is not text is not compared, so it never counts as a repeat.
          fingerprint:
            content && !isString(content)
              ? Math.random()
              : hashTexts(method, url.href, content ?? ''),
        }
      : undefined,
    resource:
      method === 'get' || method === 'post' || origin === 'null'
        ? undefined
        : isResourceKnown
          ? getResourceId(request, request.headers)
          : getTextId(url.href),
    hasProvisionalResource: !isResourceKnown,
    refreshGroup: config.onUnauthorized ? getRefreshGroup(config.onUnauthorized, scope) : undefined,
    connectionPool: request.isOnServer ? undefined : getTextId(origin),
    delivery: request.delivery,
    callbacks: {
      headers: hasHeaderCallback || !isResourceKnown,
      classify: !!config.classify,
      resolve: !!config.resolve,
      afterResponse: !!config.afterResponse.length,
      shouldRetry: !!config.shouldRetry,
      delay: !!config.delay,
    },
  }
}
