// The server that the queues send to. It honours keys, and counts each entry's effects.

import { EventEmitter, once } from 'node:events'
import { finished } from 'node:stream/promises'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { CORS_HEADERS, sendJson, startHttpServer } from '../harness/server.mjs'

/**
 * `modules` holds each library's bundle by name. `getFault(requestNumber)` may return
 * 'unavailable', 'dropped-response' or 'hang'; a hanging request is never applied.
 */
export async function startQueueServer(modules, latencyMs, getFault = () => undefined) {
  const effectCounts = new Map()
  const keys = new Set()
  const events = new EventEmitter()
  let requestCount = 0

  const server = await startHttpServer(async (request, response) => {
    const { pathname } = new URL(request.url, 'http://localhost')
    for (const [name, value] of Object.entries(CORS_HEADERS)) response.setHeader(name, value)
    if (request.method !== 'POST') {
      response.setHeader('Access-Control-Max-Age', 600).setHeader('Content-Type', 'text/javascript')
      return response.end(modules.get(pathname.slice(1)))
    }
    // A reload aborts an upload.
    if (await finished(request.resume()).catch(() => true)) return
    const fault = getFault(++requestCount)
    if (fault === 'hang') return events.emit('hang')
    await waitForDelay(latencyMs)
    if (fault === 'unavailable') return sendJson(response, '{}', 503)
    const key = request.headers['idempotency-key']
    const id = request.headers['x-entry-id']
    const isReplay = keys.has(key)
    if (key) keys.add(key)
    if (!isReplay) effectCounts.set(id, (effectCounts.get(id) ?? 0) + 1)
    // Invalid framing fails the request without making the browser resend it.
    if (fault)
      request.socket.end('HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n')
    else sendJson(response, '{}', 201, { 'Idempotent-Replayed': isReplay })
  })
  return { ...server, effectCounts, waitForHang: () => once(events, 'hang') }
}
