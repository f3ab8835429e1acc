// Small helpers for promises, lists and scripted responses. They run in pages, workers and Node.

// Captured at load, because tests replace the global.
const nativeSetTimeout = setTimeout

/** A scripted response: the server applies the request, then the connection fails. */
export const DROPPED_RESPONSE = { commit: true, drop: true }

export const UUID_PATTERN = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/

export const waitForDelay = (ms) => new Promise((resolve) => nativeSetTimeout(resolve, ms))

/** Polls until `condition` returns a truthy value. The test's timeout bounds the wait. */
export async function waitUntil(condition) {
  while (!(await condition())) await waitForDelay(5)
}

/** Allocates until three collections have run, which WebKit needs to free an unreferenced signal. */
export async function collectGarbage() {
  let collectionCount = 0
  const registry = new FinalizationRegistry(() => collectionCount++)
  for (let round = 0; round < 3; round++) {
    registry.register({}, round)
    for (let step = 0; step < 2000 && collectionCount <= round; step++) {
      if (globalThis.gc) globalThis.gc()
      else Array.from({ length: 8 }, () => new Uint8Array(2 ** 21))
      await waitForDelay(5)
    }
  }
  if (collectionCount < 3) throw new Error(`Expected 3 garbage collections, got ${collectionCount}`)
}

/** Returns `{ promise, resolve }`. */
export function createDeferred() {
  let resolve
  const promise = new Promise((resolvePromise) => {
    resolve = resolvePromise
  })
  return { promise, resolve }
}

export const createPendingPromise = () => new Promise(() => {})

/** Marks `promise` as handled, and returns a function that reports whether it has settled. */
export function trackSettlement(promise) {
  let isSettled = false
  const markSettled = () => {
    isSettled = true
  }
  promise.then(markSettled, markSettled)
  return () => isSettled
}

export const createArray = (length, createItem) =>
  Array.from({ length }, (_, index) => createItem(index))

/** Returns a function that throws `error`. */
export const createThrower = (error) => () => {
  throw error
}

/** Returns the distinct values of `field` in `items`, in order of first appearance. */
export const getDistinctValues = (items, field) => [...new Set(items.map((item) => item[field]))]

/** Resolves with the body of each request that `route` applied. */
export const listEffectBodies = async (route) => (await route.getEffects()).map(({ body }) => body)

/** Returns a scripted response whose body is the Latin-1 bytes of `text`. */
export const createTypedResponse = (contentType, text) => ({
  base64: btoa(text),
  headers: { 'Content-Type': contentType },
})
