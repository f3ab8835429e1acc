// Sends one request on a connection of its own. Unlike `fetch`, node:http never follows a redirect
// or resends, and lets a check decide when the last byte is written.

import { type ClientRequest, request as requestHttp } from 'node:http'
import { request as requestHttps } from 'node:https'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { CheckerError } from './checker-error.js'
import { isLocalhostName, lookUpLocalhost } from './loopback.js'

export type HeaderRecord = Record<string, string>

export interface HttpRequest {
  url: URL
  method: string
  headers: HeaderRecord
  body: string
  timeout: number
}

export interface HttpResponse {
  status: number
  headers: Headers
  body: string
}

const MAX_RESPONSE_BYTES = 64 * 2 ** 20

/** A server that accepts one connection at a time never reads the other requests of a batch. */
const MAX_SYNCHRONIZATION_DELAY = 1000

/** Returns `url` without its credentials and query, which can hold secrets. */
export const formatUrl = (url: URL): string => url.origin + url.pathname

function openRequest({ url, method, headers, body, timeout }: HttpRequest): ClientRequest {
  return (url.protocol === 'https:' ? requestHttps : requestHttp)(url, {
    method,
    headers: {
      'user-agent': 'steadfetch-check',
      ...headers,
      'content-length': Buffer.byteLength(body),
    },
    agent: false,
    signal: AbortSignal.timeout(Math.ceil(timeout)),
    ...(isLocalhostName(url) && { lookup: lookUpLocalhost }),
  })
}

async function readResponse(outgoing: ClientRequest, request: HttpRequest): Promise<HttpResponse> {
  try {
    return await new Promise((resolve, reject) => {
      outgoing.on('error', reject).on('response', (incoming) => {
        const headers = new Headers()
        for (const [name, values = []] of Object.entries(incoming.headersDistinct)) {
          for (const value of values) headers.append(name, value)
        }
        const chunks: Buffer[] = []
        let byteCount = 0
        incoming.on('error', reject).on('data', (chunk: Buffer) => {
          byteCount += chunk.length
          if (byteCount <= MAX_RESPONSE_BYTES) chunks.push(chunk)
          else reject(new Error(`the response exceeds ${MAX_RESPONSE_BYTES} bytes`))
        })
        incoming.on('end', () => {
          const body = new TextDecoder().decode(Buffer.concat(chunks))
          resolve({ status: incoming.statusCode as number, headers, body })
        })
      })
    })
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    const reason =
      code === 'ABORT_ERR' ? `it exceeded --timeout (${request.timeout} ms)` : (code ?? message)
    throw new CheckerError(
      `${request.method} ${formatUrl(request.url)} failed: ${reason}.`,
      'Check that the server is running, and read its log.',
    )
  } finally {
    outgoing.destroy()
  }
}

export function sendRequest(request: HttpRequest): Promise<HttpResponse> {
  const outgoing = openRequest(request)
  return readResponse(outgoing.end(request.body), request)
}

/**
 * Writes all but the last byte of each request, and then all the last bytes together, so that the
 * handlers start within microseconds of each other.
 */
export async function sendSimultaneously(requests: HttpRequest[]): Promise<HttpResponse[]> {
  const batch = requests.map((request) => {
    const outgoing = openRequest(request)
    const bytes = Buffer.from(request.body)
    const ready = new Promise((resolve) => {
      if (bytes.length > 1) outgoing.write(bytes.subarray(0, -1), resolve)
      else outgoing.on('socket', (socket) => socket.on('connect', resolve))
    })
    return {
      outgoing,
      ready,
      lastByte: bytes.subarray(-1),
      response: readResponse(outgoing, request),
    }
  })
  const results = Promise.allSettled(batch.map(({ response }) => response))
  await Promise.race([
    Promise.all(batch.map(({ ready }) => ready)),
    results,
    waitForDelay(MAX_SYNCHRONIZATION_DELAY, undefined, { ref: false }),
  ])
  for (const { outgoing, lastByte } of batch) outgoing.end(lastByte)
  await results
  return Promise.all(batch.map(({ response }) => response))
}

/** Writes the first `bodyFraction` of the body, and closes the connection `delay` ms later. */
export async function sendAndDisconnect(
  request: HttpRequest,
  { bodyFraction, delay }: { bodyFraction: number; delay: number },
): Promise<void> {
  const outgoing = openRequest(request)
  const bytes = Buffer.from(request.body)
  await new Promise((resolve) => {
    outgoing.on('error', resolve).write(bytes.subarray(0, bytes.length * bodyFraction), resolve)
  })
  if (delay > 0) await waitForDelay(delay)
  outgoing.destroy()
}
