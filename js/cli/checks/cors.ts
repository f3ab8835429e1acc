// Applies the CORS rules of the Fetch standard to the preflights and to the responses seen so far.

import { createFailure, createInconclusive, createPass, type Evaluation } from '../evaluation.js'
import { findReplayHeader, isSuccess } from '../responses.js'
import { SCOPE_HEADER, type Session } from '../session.js'
import type { HttpRequest, HttpResponse } from '../transport.js'

/** Headers that are safelisted, or that the browser sets itself. */
const UNLISTED_HEADER =
  /^(accept(-language)?|content-language|cookie|host|origin|referer|user-agent|sec-.*)$/

/** The page's origin, and whether it sends cookies, in which case `*` is not a wildcard. */
interface CorsContext {
  origin: string
  hasCredentials: boolean
}

function isListed(
  { headers }: HttpResponse,
  header: string,
  name: string,
  context: CorsContext,
): boolean {
  const names = (headers.get(header) ?? '').toLowerCase().split(/\s*,\s*/)
  const allowsWildcard = !context.hasCredentials && name !== 'authorization'
  return names.includes(name.toLowerCase()) || (allowsWildcard && names.includes('*'))
}

function findMissingOriginHeaders(
  { headers }: HttpResponse,
  { origin, hasCredentials }: CorsContext,
): string[] {
  const allowedOrigin = headers.get('access-control-allow-origin')
  const missing: string[] = []
  if (allowedOrigin !== origin && (allowedOrigin !== '*' || hasCredentials)) {
    missing.push(`Access-Control-Allow-Origin: ${origin}`)
  }
  if (hasCredentials && headers.get('access-control-allow-credentials') !== 'true') {
    missing.push('Access-Control-Allow-Credentials: true')
  }
  return missing
}

async function findPreflightProblems(session: Session, request: HttpRequest, context: CorsContext) {
  const names = new Set(Object.keys(request.headers).filter((name) => !UNLISTED_HEADER.test(name)))
  if (session.options.resolveUrl) names.add(SCOPE_HEADER)
  if (request.headers['content-type'] === 'application/x-www-form-urlencoded')
    names.delete('content-type')
  const headers = {
    origin: context.origin,
    'access-control-request-method': request.method,
    'access-control-request-headers': [...names].sort().join(','),
  }
  const response = await session.send({ ...request, method: 'OPTIONS', headers, body: '' })
  const subject = `The preflight of ${request.url.pathname}`
  if (!isSuccess(response)) return [`${subject} got ${response.status}.`]
  const missing = findMissingOriginHeaders(response, context)
  if (
    request.method !== 'POST' &&
    !isListed(response, 'access-control-allow-methods', request.method, context)
  ) {
    missing.push(`Access-Control-Allow-Methods: ${request.method}`)
  }
  const disallowedNames = [...names].filter(
    (name) => !isListed(response, 'access-control-allow-headers', name, context),
  )
  if (disallowedNames.length > 0)
    missing.push(`Access-Control-Allow-Headers: ${disallowedNames.join(', ')}`)
  return missing.map((header) => `${subject} lacks ${header}.`)
}

function findResponseProblems(response: HttpResponse, context: CorsContext): string[] {
  const missing = findMissingOriginHeaders(response, context)
  for (const name of [findReplayHeader(response), 'Retry-After']) {
    if (!name || !response.headers.has(name)) continue
    if (!isListed(response, 'access-control-expose-headers', name, context)) {
      missing.push(`Access-Control-Expose-Headers: ${name}`)
    }
  }
  return missing.map((header) => `The ${response.status} response lacks ${header}.`)
}

export async function checkCors(session: Session): Promise<Evaluation> {
  const { origin, url, resolveUrl, headers } = session.options
  if (!origin)
    return createInconclusive('Not run.', 'Pass --origin if the page is on another origin.')
  if (origin === url.origin) return createPass('The page and the API have the same origin.')

  const context = { origin, hasCredentials: 'cookie' in headers }
  const requests = [session.createWrite()]
  if (resolveUrl) requests.push(session.createResolveQuery(resolveUrl, ''))
  const responses = [...session.responsesByStatus.values()]
  const problems = responses.flatMap((response) => findResponseProblems(response, context))
  for (const request of requests)
    problems.push(...(await findPreflightProblems(session, request, context)))
  const statuses = [...session.responsesByStatus.keys()].sort().join(', ')
  return problems.length > 0
    ? createFailure(
        problems.join(' '),
        'Add these headers in a CORS layer that runs before authentication and idempotency.',
      )
    : createPass(
        `The preflight permits the key, and ${origin} can read the responses (${statuses}).`,
      )
}
