// Establishes that the request is valid, and that the count follows the writes.

import { setTimeout as waitForDelay } from 'node:timers/promises'
import { CheckerError } from '../checker-error.js'
import { readEffectCount } from '../effect-count.js'
import { createInconclusive, createPass, type Evaluation } from '../evaluation.js'
import { describeResponse, formatExcerpt, isSameBody, isSuccess } from '../responses.js'
import type { Session } from '../session.js'
import { formatUrl, type HttpResponse } from '../transport.js'

const MAX_COUNT_LAG = 3000
const MIN_SETTLE_DELAY = 25

/** Throws unless `response` comes from an endpoint that applied the write. */
function assertApplied(response: HttpResponse, url: URL): void {
  const location = response.headers.get('location')
  if (location && response.status >= 300 && response.status < 400) {
    const target = URL.canParse(location, url.href)
      ? formatUrl(new URL(location, url))
      : 'an invalid URL'
    throw new CheckerError(
      `The write was redirected (${response.status}) to ${formatExcerpt(target)}. Redirects are not followed.`,
      'Pass the final URL or, if that is a login page, a --header that authenticates.',
    )
  }
  if (!isSuccess(response)) {
    throw new CheckerError(
      `The write got ${describeResponse(response)}.`,
      'Pass a --json, --method and --header that succeed. Put {{unique}} in a field that must be unique.',
    )
  }
  if (/^\s*<(!doctype html|html)/i.test(response.body)) {
    throw new CheckerError(
      `The write got ${response.status} with an HTML document.`,
      'Pass the URL of the API, not of a page or its fallback route.',
    )
  }
}

async function sendControlWrite(session: Session): Promise<HttpResponse> {
  const startTime = performance.now()
  let response = await session.send(session.createWrite())
  if (response.status === 400 && !session.requiresQuotedKeys) {
    // The IETF draft specifies a quoted string, and a strict server rejects a bare key.
    session.requiresQuotedKeys = true
    const quotedResponse = await session.send(session.createWrite())
    if (isSuccess(quotedResponse)) response = quotedResponse
  }
  assertApplied(response, session.options.url)
  session.latency = performance.now() - startTime
  return response
}

/** Sends a write, and returns its response and by how much it increased the count. */
async function measureControlWrite(session: Session): Promise<[HttpResponse, number | undefined]> {
  const { options, userHeaders } = session
  if (!options.countUrl && !options.countCommand)
    return [await sendControlWrite(session), undefined]
  const readCount = () => readEffectCount(options, userHeaders)
  const initialCount = await readCount()
  const response = await sendControlWrite(session)
  // An effect that goes through a queue or a replica appears after the response.
  const responseTime = performance.now()
  let lag = 0
  while ((await readCount()) === initialCount && lag < Math.min(MAX_COUNT_LAG, options.timeout)) {
    await waitForDelay(50)
    lag = performance.now() - responseTime
  }
  session.settleDelay = MIN_SETTLE_DELAY + session.latency + (lag < MAX_COUNT_LAG ? 2 * lag : 0)
  await waitForDelay(MIN_SETTLE_DELAY)
  return [response, (await readCount()) - initialCount]
}

export async function checkControl(session: Session): Promise<Evaluation> {
  const [first, firstIncrease] = await measureControlWrite(session)
  const [second, secondIncrease] = await measureControlWrite(session)
  session.hasDistinctResponses = !isSameBody(first.body, second.body)
  const evidence = `2 writes with different keys got ${first.status} and ${second.status}.`
  if (firstIncrease === undefined) return createPass(evidence)
  if (firstIncrease > 0 && firstIncrease === secondIncrease) {
    session.countPerWrite = firstIncrease
    return createPass(`${evidence} Each increased the count by ${firstIncrease}.`)
  }
  return createInconclusive(
    `${evidence} They changed the count by ${firstIncrease} and ${secondIncrease}, so it is not used.`,
    'Count all the effects of this endpoint, with no other traffic. If it merges equal bodies, put {{unique}} in one field.',
  )
}
