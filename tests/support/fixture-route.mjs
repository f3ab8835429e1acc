// One scripted endpoint of the fixture server. It records its requests and which were applied.
//
// `responses` is a list, consumed one per request; the last entry repeats. A response has:
//
//   status, headers     200 and none by default. A header value may be a list
//   json, text, base64  the body. The default is `{ "effect": N }`, N being the effect count
//   size                a body of that many bytes
//   chunks              a streamed body: strings, `{ gate }`, `{ delay }`, `{ size }`
//   end                 after the chunks: 'hang' or 'drop', instead of a clean end
//   gate, delay         block on the named gate, or for ms, before committing and responding
//   commit              whether the request is applied. The default is true for a 2xx to a write
//   drop, hang          no response: fail the connection, or leave it open and idle
//   reset               no response, in the way that makes browsers resend on a reused connection
//   times               use this response for that many requests
//   when                `{ header: value }`: a rule for matching requests, outside the sequence
//
// Options:
//
//   keys        idempotency support: `true`, or `{ header, replayHeader, inProgressResponse }`. A key
//               is applied at most once. Where the script has a 2xx, a known key gets the stored
//               response (with `replayHeader`, unless that is false), `inProgressResponse` (a 409)
//               or, for a different payload, a 422. Scripted faults still occur, as at a gateway
//   cors        serve it from the second origin: `true`, or `{ allowHeaders, exposeHeaders, origin }`
//   keepAlive   reuse connections. Off by default, because browsers resend on reused connections
//   path        replaces the generated path. A route also serves the paths below its own

import { createHash } from 'node:crypto'
import { setTimeout as waitForDelay } from 'node:timers/promises'

const READ_METHODS = ['GET', 'HEAD', 'OPTIONS', 'QUERY']
const MAX_RECORDED_BODY_BYTES = 65_536

const isSuccess = ({ status = 200, drop, reset, hang }) => status < 300 && !(drop || reset || hang)

export class FixtureRoute {
  requests = []
  effects = []
  preflightCount = 0
  #rules
  #sequence
  #reservations = new Map()
  #options
  #server

  /** `server` provides `waitForGate(name)` and `notifyChange()`. */
  constructor(responses, options, server) {
    this.#options = options
    this.#server = server
    this.setResponses(responses)
  }

  /** Replaces the remaining responses. */
  setResponses(responses) {
    const scripted = [responses].flat()
    this.#rules = scripted.filter(({ when }) => when)
    this.#sequence = scripted
      .filter(({ when }) => !when)
      .flatMap((response) => Array(response.times ?? 1).fill(response))
  }

  async handleRequest(request, response) {
    response.setHeader('Cache-Control', 'no-store')
    if (!this.#options.keepAlive) response.setHeader('Connection', 'close')
    if (this.#options.cors && this.#handleCors(request, response)) return

    const entry = await this.#recordRequest(request, response)
    const scripted = await this.#applyRequest(entry, this.#takeResponse(entry))
    this.#server.notifyChange()
    if (scripted.reset) request.socket.destroy()
    else if (scripted.drop) dropConnection(request)
    else if (!scripted.hang) await this.#sendResponse(scripted, response)
  }

  /** Sets the CORS headers. Returns true if the request was a preflight, which is then complete. */
  #handleCors({ method, headers }, response) {
    const { allowHeaders, exposeHeaders = '*', origin = '*' } = this.#options.cors
    if (origin) response.setHeader('Access-Control-Allow-Origin', origin)
    response.setHeader('Access-Control-Expose-Headers', exposeHeaders)
    if (method !== 'OPTIONS' || !headers['access-control-request-method']) return false
    this.preflightCount++
    response.writeHead(204, {
      'Access-Control-Allow-Methods': headers['access-control-request-method'],
      'Access-Control-Allow-Headers':
        allowHeaders ?? headers['access-control-request-headers'] ?? '',
    })
    response.end()
    return true
  }

  async #recordRequest(request, response) {
    const body = Buffer.concat(await request.toArray())
    const entry = {
      method: request.method,
      url: request.url,
      headers: request.headers,
      key: request.headers[(this.#options.keys?.header ?? 'Idempotency-Key').toLowerCase()],
      body: body.toString('utf8', 0, MAX_RECORDED_BODY_BYTES),
      size: body.length,
      hash: createHash('sha256').update(body).digest('hex'),
      timestamp: Date.now(),
      isOpen: !response.destroyed,
    }
    response.on('close', () => {
      entry.isOpen = false
      this.#server.notifyChange()
    })
    this.requests.push(entry)
    this.#server.notifyChange()
    return entry
  }

  #takeResponse({ headers }) {
    const matchesHeaders = ({ when }) =>
      Object.entries(when).every(([name, value]) => headers[name] === value)
    const rule = this.#rules.find(matchesHeaders)
    return rule ?? (this.#sequence.length > 1 ? this.#sequence.shift() : (this.#sequence[0] ?? {}))
  }

  /** Records the effect if the request commits, and returns the response to send. */
  async #applyRequest(entry, scripted) {
    const key = this.#options.keys ? entry.key : undefined
    const existing = this.#reservations.get(key)
    const shouldCommit =
      !existing &&
      (scripted.commit ?? (isSuccess(scripted) && !READ_METHODS.includes(entry.method)))
    const reservation = { fingerprint: `${entry.method} ${entry.url} ${entry.hash}` }
    if (shouldCommit && key !== undefined) this.#reservations.set(key, reservation)

    await this.#waitForGateAndDelay(scripted)
    if (existing && isSuccess(scripted)) return this.#getReplayResponse(existing, reservation)
    if (shouldCommit) this.effects.push(entry)
    const json = { effect: this.effects.length }
    reservation.response =
      isSuccess(scripted) && !scripted.chunks ? { json, ...scripted } : { json }
    return { json, ...scripted }
  }

  #getReplayResponse({ fingerprint, response }, reservation) {
    const { replayHeader = 'Idempotent-Replayed', inProgressResponse = { status: 409 } } =
      this.#options.keys
    if (fingerprint !== reservation.fingerprint) {
      return { status: 422, json: { error: 'key reused with a different payload' } }
    }
    if (!response) return { json: { error: 'request in progress' }, ...inProgressResponse }
    return {
      ...response,
      headers: { ...response.headers, ...(replayHeader && { [replayHeader]: true }) },
    }
  }

  async #waitForGateAndDelay({ gate, delay }) {
    if (gate) await this.#server.waitForGate(gate)
    if (delay) await waitForDelay(delay, undefined, { ref: false })
  }

  async #sendResponse(scripted, response) {
    const { status = 200, headers = {}, chunks, end } = scripted
    const [contentType, body] = chunks ? ['text/plain'] : encodeBody(scripted)
    response.statusCode = status
    response.setHeader('Content-Type', contentType)
    // Without this, browsers buffer the first bytes for MIME sniffing.
    response.setHeader('X-Content-Type-Options', 'nosniff')
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value)
    if (!chunks) return response.end(body)

    // Browsers report truncation only for a body short of Content-Length on a persistent connection.
    if (end === 'drop') {
      response.setHeader('Content-Length', 2 ** 24).setHeader('Connection', 'keep-alive')
    }
    response.flushHeaders()
    for (const chunk of chunks) {
      await this.#waitForGateAndDelay(chunk)
      const bytes = typeof chunk === 'string' ? chunk : Buffer.alloc(chunk.size ?? 0, 'x')
      if (bytes.length > 0) response.write(bytes)
    }
    if (end === 'drop') response.socket?.end()
    else if (end !== 'hang') response.end()
  }
}

/** Returns `[contentType, body]`. */
function encodeBody({ text, base64, size, json }) {
  if (text !== undefined) return ['text/plain; charset=utf-8', text]
  if (base64 !== undefined) return ['application/octet-stream', Buffer.from(base64, 'base64')]
  if (size !== undefined) return ['application/octet-stream', Buffer.alloc(size, 'x')]
  return ['application/json', JSON.stringify(json)]
}

/**
 * Firefox and Chromium may resend automatically when a connection closes before its first byte.
 * A response with invalid framing gives the same network error and keeps the request count exact.
 */
function dropConnection({ headers, socket }) {
  if (!/Firefox|Chrome/.test(headers['user-agent'])) socket.destroy()
  else socket.end('HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n')
}
