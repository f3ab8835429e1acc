// The loopback server for the benchmark pages and their API calls.
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createOrder } from '../page/payloads.js'

const PAGE =
  '<!doctype html><link rel="icon" href="data:,"><script type="module" src="/page/main.js"></script>'

/** Cross-origin isolation gives the page high-resolution timers. */
const ISOLATION_HEADERS = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
}

export const CORS_HEADERS = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers': '*',
  'Access-Control-Expose-Headers': '*',
}

export async function startHttpServer(handler) {
  // A connection that the server closed while idle would make the browser resend by itself.
  const server = createServer({ keepAliveTimeout: 600_000 }, handler).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  const closeServer = () => server.close().closeAllConnections()
  return { port, origin: `http://127.0.0.1:${port}`, close: closeServer }
}

function sendBody(response, type, body, status, headers) {
  response.writeHead(status, {
    'Content-Type': type,
    'Content-Length': Buffer.byteLength(body),
    'Cache-Control': 'no-store',
    ...headers,
  })
  response.end(body)
}

export const sendJson = (response, body, status = 200, headers = {}) =>
  sendBody(response, 'application/json', body, status, headers)

function countBodyBytes(request) {
  let bytes = 0
  request.on('data', (chunk) => {
    bytes += chunk.length
  })
  return new Promise((resolve) => request.on('end', () => resolve(bytes)))
}

const orders = new Map()

function getOrderJson(bytes) {
  if (!orders.has(bytes)) orders.set(bytes, Buffer.from(JSON.stringify(createOrder(bytes))))
  return orders.get(bytes)
}

/** Serves the page, the `bundles` and the API, and passes `/control` requests to `onControl`. */
export function serveBench(bundles, onControl) {
  const directory = new URL('../page/', import.meta.url)
  const scripts = new Map([
    ...readdirSync(directory).map((name) => [
      `/page/${name}`,
      readFileSync(new URL(name, directory)),
    ]),
    ...[...bundles].map(([id, code]) => [`/clients/${id}.js`, code]),
  ])
  return startHttpServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://localhost')
    if (pathname === '/control') return onControl(request, response)
    const received = await countBodyBytes(request)
    if (pathname === '/') return sendBody(response, 'text/html', PAGE, 200, ISOLATION_HEADERS)
    if (scripts.has(pathname))
      return sendBody(response, 'text/javascript', scripts.get(pathname), 200)
    if (pathname === '/api/upload') return sendJson(response, JSON.stringify({ received }))
    if (pathname === '/api/orders') {
      return sendJson(response, getOrderJson(Number(searchParams.get('bytes'))))
    }
    return sendJson(response, '{}', 404)
  })
}
