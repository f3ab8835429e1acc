// The client against two third-party idempotency libraries from npm.

import assert from 'node:assert/strict'
import { EventEmitter, once } from 'node:events'
import { describe, test } from 'node:test'
import { Idempotency, IdempotencyErrorCodes } from '@node-idempotency/core'
import { MemoryStorageAdapter } from '@node-idempotency/storage-adapter-memory'
import express from 'express'
import expressIdempotency from 'express-idempotency'
import { createClient } from 'steadfetch'

/** Each returns the handlers of a route that calls `chargeCard` once per key. */
const LIBRARIES = {
  'express-idempotency'(chargeCard) {
    const middleware = expressIdempotency.idempotency()
    const service = expressIdempotency.getSharedIdempotencyService()
    return [
      middleware,
      async (request, response) => {
        if (!service.isHit(request)) response.status(201).json(await chargeCard(request.body))
      },
    ]
  },

  // The library leaves the HTTP responses to a framework's plugin. These are the usual ones.
  '@node-idempotency'(chargeCard) {
    const idempotency = new Idempotency(new MemoryStorageAdapter())
    return async ({ method, path, headers, body }, response) => {
      const request = { method, path, headers, body }
      try {
        const stored = await idempotency.onRequest(request)
        if (stored) return response.status(201).set('Idempotent-Replayed', 'true').json(stored.body)
      } catch ({ code }) {
        const isInProgress = code === IdempotencyErrorCodes.REQUEST_IN_PROGRESS
        return response
          .status(isInProgress ? 409 : 422)
          .set('Retry-After', '1')
          .json({ code })
      }
      const payment = await chargeCard(body)
      await idempotency.onResponse(request, { body: payment })
      response.status(201).json(payment)
    }
  },
}

async function startPaymentServer(t, library, { dropFirstResponse, processingGate }) {
  const charges = []
  const keys = []
  const app = express().set('env', 'test').use(express.json())
  app.use((request, response, next) => {
    const isFirst = keys.push(request.get('Idempotency-Key')) === 1
    if (isFirst && dropFirstResponse) response.end = () => request.socket.destroy()
    next()
  })
  const chargeCard = async ({ amount }) => {
    await processingGate
    return { id: charges.push(amount), amount }
  }
  const server = app.post('/payments', LIBRARIES[library](chargeCard)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  t.after(() => server.close().closeAllConnections())
  const api = createClient({
    baseUrl: `http://127.0.0.1:${server.address().port}`,
    idempotency: true,
  })

  return async function assertOneCharge(options) {
    const payment = await api.post('payments', { json: { amount: 499 }, ...options }).json()
    assert.deepEqual(payment, { id: 1, amount: 499 })
    assert.deepEqual(charges, [499])
    assert.equal(new Set(keys).size, 1)
    return keys.length
  }
}

for (const library of Object.keys(LIBRARIES)) {
  describe(library, () => {
    test('a dropped response ends in success, with one effect', async (t) => {
      const assertOneCharge = await startPaymentServer(t, library, { dropFirstResponse: true })
      assert.equal(await assertOneCharge(), 2)
    })

    test('a slow first attempt ends in success, with one effect', async (t) => {
      const progress = new EventEmitter()
      const assertOneCharge = await startPaymentServer(t, library, {
        processingGate: once(progress, 'polled'),
      })
      const requests = await assertOneCharge({
        timeout: 500,
        // On a busy machine any attempt may time out, not only the slow one.
        totalTimeout: 120_000,
        retry: { attempts: 20, baseDelay: 100, maxDelay: 500 },
        breaker: false,
        onEvent: ({ reason, status }) =>
          reason === 'in-progress' && status === 409 && progress.emit('polled'),
      })
      assert.ok(requests >= 3, 'Expected a timeout, a 409, then the stored response')
    })
  })
}
