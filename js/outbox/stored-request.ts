// Rebuilds an entry's request, with the client's current headers and options.

import type { ClientInternals } from '../client/internals.js'
import { createError } from '../errors/create-error.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import { getTypeTag, isString } from '../utils/type-guards.js'
import { type EntryRecord, hasFieldsOf, type RequestRecord, VERSION } from './record.js'

/** Throws `invalid` if `stored` is damaged, or the client rejects the request. */
export function restoreRequest(
  client: ClientInternals,
  { method, size }: EntryRecord,
  stored: unknown,
): RequestSnapshot {
  const { version, input, query, headers, body, contentType } = Object(stored) as RequestRecord
  const hasBody = isString(body) || getTypeTag(body) === 'ArrayBuffer'
  const isValid =
    version === VERSION &&
    hasFieldsOf(stored, { input: '' }) &&
    [query, headers].every((list) => Array.isArray(list) && list.every(Array.isArray)) &&
    (hasBody || !size)
  if (!isValid) throw createError('invalid', "The outbox entry's stored request is damaged.")

  const request = client.createSnapshot(input, {
    method,
    headers: Object.fromEntries(headers),
    // The names override the client's parameters, and the pairs are sent as they were encoded.
    searchParams: Object.fromEntries(query),
    stringifySearchParams: () => query.flatMap(([, pair]) => pair ?? []).join('&'),
    stream: false,
    throwHttpErrors: true,
  })
  const content = isString(body) ? body : new Uint8Array(body ?? [])
  request.body = hasBody ? { content, type: contentType } : undefined
  if (request.bodyTemplate && request.body) request.bodyTemplate = request.body
  // The client recognises a login page only in response to a request for JSON.
  request.accept = 'application/json'
  // These hooks may replace the error, whose fields determine the entry's status.
  request.config.beforeError = []
  return request
}
