/** Retries after the first attempt: three attempts in all, as steadfetch makes by default. */
export const RETRY_COUNT = 2

/** The timeout of one attempt, equal to steadfetch's default. */
export const TIMEOUT_MS = 10_000

/** Full jitter from 1 s, for the retry with the given number, from 1. */
export const getFullJitterDelay = (retry) => Math.random() * 1000 * 2 ** (retry - 1)

/** The header that users of other clients add to a write themselves. */
export const createKeyHeader = (method) =>
  method === 'POST' ? { 'Idempotency-Key': crypto.randomUUID() } : {}

/** Returns a `request` function that calls `fetchLike`, which has the signature of `fetch`. */
export function adaptFetch(fetchLike, createHeaders) {
  return async (url, { method, json, body, signal }) => {
    const headers = createHeaders(method)
    if (json !== undefined) {
      headers['Content-Type'] = 'application/json'
      body = JSON.stringify(json)
    }
    const response = await fetchLike(url, { method, headers, body, signal })
    if (!response.ok) throw new Error(`HTTP ${response.status}`)
    return response.json()
  }
}

/** Adds the minimum work that enforces both a timeout and the caller's signal to `request`. */
export const withTimeout = (request) => async (url, options) => {
  const controller = new AbortController()
  const abortRequest = () => controller.abort()
  const timer = setTimeout(abortRequest, TIMEOUT_MS)
  options.signal.addEventListener('abort', abortRequest)
  try {
    return await request(url, { ...options, signal: controller.signal })
  } finally {
    clearTimeout(timer)
    options.signal.removeEventListener('abort', abortRequest)
  }
}
