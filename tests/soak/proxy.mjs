// Serves the checkout page, and passes its API calls to the real server with the planned faults.

import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { attemptTimeout } from './page/settings.js'

const sendResponse = (response, { status, headers, body }) =>
  response.writeHead(status, headers).end(body)

const sendErrorPage = (response, status) =>
  sendResponse(response, {
    status,
    headers: { 'content-type': 'text/html' },
    body: `<h1>${status}</h1>`,
  })

/** `forward()` sends the request to the server, and gives its response. */
const faults = {
  none: async (forward, response) => sendResponse(response, await forward()),
  'drop-request': async (_, response) => response.destroy(),
  unavailable: async (_, response) => sendErrorPage(response, 503),
  'rate-limit': async (_, response) => sendErrorPage(response, 429),
  async 'drop-response'(forward, response) {
    await forward()
    response.destroy()
  },
  async 'truncate-response'(forward, response) {
    const { status, headers, body } = await forward()
    response.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) })
    response.write(body.slice(0, 10), () => response.destroy())
  },
  async 'corrupt-response'(forward, response) {
    sendResponse(response, { ...(await forward()), body: '{"id":' })
  },
  async 'gateway-timeout'(forward, response) {
    await forward()
    sendErrorPage(response, 504)
  },
  async duplicate(forward, response) {
    const [, second] = await Promise.all([forward(), forward()])
    sendResponse(response, second)
  },
  async slow(forward, response) {
    const upstreamResponse = await forward()
    await waitForDelay(250)
    sendResponse(response, upstreamResponse)
  },
  hang: (forward) => forward(),
  async 'late-request'(forward, response) {
    await waitForDelay(attemptTimeout + 300)
    sendResponse(response, await forward())
  },
}

const pickHeaders = (read, names) =>
  Object.fromEntries(names.map((name) => [name, read(name)]).filter(([, value]) => value))

/** `files` maps a path to `{ type, body }`. */
export function createProxy({ upstream, files, purchases }) {
  const createQueues = (field) =>
    new Map(structuredClone(purchases.flatMap((purchase) => Object.entries(purchase[field]))))
  const remainingFaults = createQueues('faults')
  const remainingLookupFaults = createQueues('lookupFaults')
  const referencesByKey = new Map()
  const sendIds = new Set()
  const firstSeenAt = new Map()
  const injected = []
  const pendingRequests = new Set()
  const errors = []
  const servers = []

  function chooseFault(request, body) {
    const { reference, key = request.headers['idempotency-key'] } = JSON.parse(body)
    if (request.url === '/api/resolve') {
      return remainingLookupFaults.get(referencesByKey.get(key))?.shift() ?? 'none'
    }
    if (!firstSeenAt.has(key)) firstSeenAt.set(key, Date.now())
    referencesByKey.set(key, reference)
    const fault = remainingFaults.get(reference).shift() ?? 'none'

    // A page sees only the last of the copies that a browser resends by itself, so no client can
    // detect that a 429 for that copy hides an earlier effect.
    const send = request.headers['x-send']
    const isBrowserResend = sendIds.has(send)
    sendIds.add(send)
    return isBrowserResend && fault === 'rate-limit' ? 'unavailable' : fault
  }

  async function handleRequest(request, response) {
    if (!request.url.startsWith('/api/')) {
      const file = files[request.url]
      if (!file) return sendErrorPage(response, 404)
      const headers = { 'content-type': file.type, 'cache-control': 'max-age=3600' }
      return sendResponse(response, { status: 200, headers, body: file.body })
    }
    const body = await text(request).catch(() => undefined)
    if (body === undefined) return
    const fault = chooseFault(request, body)
    if (fault !== 'none') injected.push(fault)
    await faults[fault](async () => {
      const upstreamResponse = await fetch(upstream + request.url, {
        method: 'POST',
        headers: pickHeaders(
          (name) => request.headers[name],
          ['content-type', 'idempotency-key', 'idempotency-scope'],
        ),
        body,
      })
      const forwardedHeaders = ['content-type', 'retry-after', 'idempotent-replayed']
      const headers = pickHeaders((name) => upstreamResponse.headers.get(name), forwardedHeaders)
      return { status: upstreamResponse.status, headers, body: await upstreamResponse.text() }
    }, response)
  }

  return {
    /** When each key first arrived, in epoch ms. */
    firstSeenAt,
    /** The faults that were applied. */
    injected,

    /** Opens one more port: to the browser, an origin with its own storage and connections. */
    async listen() {
      const server = createServer((request, response) => {
        const work = handleRequest(request, response)
          .catch((error) => errors.push(error))
          .finally(() => pendingRequests.delete(work))
        pendingRequests.add(work)
      })
      servers.push(server)
      await once(server.listen(0, '127.0.0.1'), 'listening')
      return `http://127.0.0.1:${server.address().port}`
    },

    /** Resolves once every delayed request has reached the server. */
    async drain() {
      await Promise.all(pendingRequests)
      if (errors.length > 0) throw new Error('The proxy failed', { cause: errors[0] })
    },

    close() {
      for (const server of servers) server.close().closeAllConnections()
    },
  }
}
