// Fixtures for the outbox's browser specs.

import * as steadfetch from 'steadfetch'
import * as outboxEntry from 'steadfetch/outbox'
import { waitUntil } from '../../support/utilities.js'

export const OUTBOX_NAME = 'reports'
export const DAY = 86_400_000

/**
 * Adds a keyed route with `responses`, and a route for probes. `openOutbox` and `openTab` create
 * outboxes that send to them; `network.isOffline` makes every request of those outboxes fail.
 */
export async function createFixture(t, responses = { status: 201 }) {
  const route = await t.addRoute(responses, { keys: true })
  const probes = await t.addRoute({ status: 204 })
  const network = { isOffline: false }

  function createOutboxIn(window, [{ createClient }, { createOutbox }], clientOptions, options) {
    const api = createClient({
      baseUrl: location.origin,
      idempotency: true,
      scope: 'alice',
      retry: false,
      breaker: false,
      timeout: 60_000,
      fetch: (url, init) =>
        network.isOffline ? Promise.reject(new TypeError('offline')) : window.fetch(url, init),
      ...clientOptions,
    })
    return createOutbox(api, { name: OUTBOX_NAME, probeUrl: probes.url, ...options })
  }

  return {
    route,
    probes,
    network,
    openOutbox: (...options) => createOutboxIn(globalThis, [steadfetch, outboxEntry], ...options),
    /** Resolves with a second page, which has an `outbox`. `preparePage` runs before that opens. */
    async openTab(clientOptions, preparePage) {
      const page = await t.openPage()
      const modules = await Promise.all(['steadfetch', 'steadfetch/outbox'].map(page.import))
      preparePage?.(page.window)
      return { ...page, outbox: createOutboxIn(page.window, modules, clientOptions) }
    },
  }
}

/** Flushes until every entry has succeeded or is blocked, without waiting for the backoff. */
export const drainOutbox = (outbox) =>
  waitUntil(() =>
    outbox.flush().then(
      () => true,
      () => false,
    ),
  )

export const listStatuses = async (outbox) =>
  (await outbox.listEntries()).map(({ status }) => status)

/** Runs `action` on one of the outbox's object stores, and resolves with its request's result. */
export function accessStore(storeName, action) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open('steadfetch-outbox')
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(storeName, 'readwrite')
      const request = action(transaction.objectStore(storeName))
      transaction.oncomplete = () => resolve(request.result)
      transaction.onabort = () => reject(transaction.error)
      opening.result.close()
    }
  })
}

/** Makes each `put` for which `shouldFail(storeName, value)` is true fail as on a full disk. */
export function injectQuotaErrors(shouldFail) {
  const { put } = IDBObjectStore.prototype
  IDBObjectStore.prototype.put = function (value, key) {
    if (shouldFail(this.name, value)) throw new DOMException('Disk full', 'QuotaExceededError')
    return put.call(this, value, key)
  }
}

/** Makes a page neither send nor receive the outbox's messages. */
export function disableMessages(window) {
  window.BroadcastChannel = class {
    postMessage() {}
    close() {}
  }
}

/** Moves `Date.now` forwards by `duration` ms. */
export function advanceWallClock(duration) {
  const { now } = Date
  Date.now = () => now() + duration
}
