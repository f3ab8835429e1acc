import assert from 'node:assert/strict'
import { listenOnLoopback } from '../../support/fixture-server.mjs'
import { createDeferred } from '../../support/utilities.js'
import { resolveKey, sendRequest } from './requests.mjs'
import { observeStore } from './stores.mjs'

/** Longer than any test, so that only `advanceWallClock` ends a lease. */
export const TIMEOUT_MS = 600_000

/** A server that closes idle connections can reset one just as a slow client reuses it. */
export const SERVER_OPTIONS = { keepAliveTimeout: 0 }

/**
 * Serves a handler on one store through one adapter, until the end of test `t`. The handler records
 * its run, inserts an order if it has a transaction, and returns `createResponse(runNumber, context)`.
 */
export async function startFixture(
  t,
  openedStore,
  createApp,
  { effects, createResponse, ...options } = {},
) {
  const key = crypto.randomUUID()
  const runs = []
  const errors = []
  const pauses = new Map()

  async function reachStep(step) {
    const pause = pauses.get(step)
    pauses.delete(step)
    pause?.reached.resolve()
    await pause?.resumed.promise
  }

  function addPause(step) {
    const pause = { reached: createDeferred(), resumed: createDeferred() }
    pauses.set(step, pause)
    t.after(pause.resumed.resolve)
    return pause
  }

  async function handleOrder(context, bodyText) {
    const runNumber = runs.push({ context, bodyText })
    if (context.transaction) await openedStore.insertOrder(context.transaction, context.key)
    await reachStep('after effect')
    return (
      (await createResponse?.(runNumber, context)) ?? { status: 201, body: `order ${runNumber}` }
    )
  }

  const idempotencyOptions = {
    store: observeStore(openedStore.store, reachStep),
    timeout: TIMEOUT_MS,
    storeTimeout: TIMEOUT_MS,
    onError: (error) => errors.push(error),
    ...options,
  }
  const server = await listenOnLoopback(
    await createApp(idempotencyOptions, { effects }, handleOrder),
    SERVER_OPTIONS,
  )
  t.after(server.close)
  const sendOrder = ({ path = '/orders', ...init } = {}) =>
    sendRequest(server.origin + path, key, init)

  return {
    key,
    runs,
    errors,
    sendOrder,
    resolveKey: (init) => resolveKey(`${server.origin}/resolve`, key, init),
    insertOrder: (transaction) => openedStore.insertOrder(transaction, key),
    countOrders: (orderKey = key) => openedStore.countOrders(orderKey),

    /** Sends a request that stops at `step`. Returns a function that resumes it, and gives its response. */
    async sendUntil(step, init) {
      const pause = addPause(step)
      const response = sendOrder(init).catch((error) => error)
      await pause.reached.promise
      return () => {
        pause.resumed.resolve()
        return response
      }
    },

    /**
     * Gets a 504 for a handler that is paused, and returns the function that resumes it. The timeout
     * doubles until the machine is fast enough to start the handler within it.
     */
    async sendUntilTimeout() {
      const pause = addPause('after effect')
      for (let timeoutMs = 50; ; timeoutMs *= 2) {
        const { code } = await sendOrder({ headers: { 'request-timeout-ms': timeoutMs } })
        if (pauses.has('after effect')) continue
        assert.equal(code, 'deadline_exceeded')
        return pause.resumed.resolve
      }
    },
  }
}
