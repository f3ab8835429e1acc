// The behaviours of the flow-control benchmark's servers. Each factory returns a new
// `respond({ callId, attempt, isBad, time })`, which gives `{ status, headers }`, or nothing to hang.
import { createHash } from 'node:crypto'

const OK = { status: 200 }

/** Fails `fraction` of the requests. Every client gets the same failures on the same attempts. */
export const createFlakyServer = (fraction, status) => () => (request) => {
  const digest = createHash('sha1').update(`${request.callId} ${request.attempt}`).digest()
  return digest.readUInt32BE() / 2 ** 32 < fraction ? { status } : OK
}

/** Responds with `status` to the requests of calls that are expected to fail, or hangs without one. */
export const createBadRequestServer = (status) => () => (request) =>
  request.isBad ? status && { status } : OK

export const createOutageServer = (status, startTime, endTime) => () => (request) =>
  request.time >= startTime && request.time < endTime ? { status } : OK

/** Allows `perSecond` requests in a second, from a token bucket or in fixed windows. */
export const createLimitedServer =
  (perSecond, { isFixedWindow = false, hasRetryAfter = true } = {}) =>
  () => {
    let tokens = perSecond
    let refilledAt = Number.NEGATIVE_INFINITY
    return ({ time }) => {
      const seconds = (time - refilledAt) / 1000
      if (!isFixedWindow || seconds >= 1) {
        tokens = Math.min(perSecond, tokens + seconds * perSecond)
        refilledAt = time
      }
      if (tokens < 1) return { status: 429, headers: hasRetryAfter ? { 'Retry-After': '1' } : {} }
      tokens--
      return OK
    }
  }
