// Client loading, and the request that every client sends.
import { assertOrder, createOrder } from './payloads.js'

export const loadClient = (id) => import(`/clients/${id}.js`)

/** The options of a JSON POST. The client adds the key. */
export const createPostOptions = (json, signal = new AbortController().signal) => ({
  method: 'POST',
  json,
  signal,
})

/** Returns the duration of `action`, in ms. */
export async function measureDuration(action) {
  const start = performance.now()
  await action()
  return performance.now() - start
}

const realFetch = globalThis.fetch

/** Runs `action` with another global `fetch`, which is given the real one as a third argument. */
export async function withFetch(replacement, action) {
  const previous = globalThis.fetch
  globalThis.fetch = (input, init) => replacement(input, init, realFetch)
  try {
    return await action()
  } finally {
    globalThis.fetch = previous
  }
}

/** Returns a `fetch` stub that responds with an order of `bytes` bytes and realistic headers. */
export function createFetchStub(bytes) {
  const text = JSON.stringify(createOrder(bytes))
  const headers = { 'Content-Type': 'application/json', 'Content-Length': `${text.length}` }
  return async () => new Response(text, { headers })
}

/** Throws unless the client sends a keyed JSON POST with a signal, and parses the response. */
export async function assertKeyedPost(id, request, bytes) {
  const json = createOrder(bytes)
  const inspectRequest = async (input, init) => {
    const hasSignal = input instanceof Request || init.signal
    const sent = new Request(input, init)
    const isExpected =
      hasSignal &&
      sent.method === 'POST' &&
      sent.headers.has('Idempotency-Key') &&
      sent.headers.get('Content-Type') === 'application/json' &&
      (await sent.text()) === JSON.stringify(json)
    if (!isExpected) throw new Error(`${id} did not send a keyed JSON POST with a signal`)
    return createFetchStub(bytes)()
  }
  assertOrder(
    await withFetch(inspectRequest, () => request('/api/orders', createPostOptions(json))),
    bytes,
  )
}
