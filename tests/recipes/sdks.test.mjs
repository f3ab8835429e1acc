// The real Stripe and OpenAI SDKs over `api.fetch`, each configured with a local server's address.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { installVirtualClock } from '../support/clock.js'
import { waitUntil } from '../support/utilities.js'
import { createJsonResponse, startBackend } from './support/backend.mjs'
import { createStripeError, startStripe } from './support/providers.mjs'
import { importRecipe } from './support/recipe.mjs'

const importSdks = (t) => importRecipe(t, 'SDKs with their own retries')

async function startStripeSdk(t, faults = []) {
  const backend = Object.assign(await startStripe(t), { faults })
  const { hostname: host, port } = new URL(backend.origin)
  const stripe = (await importSdks(t)).createStripe('test-secret', { host, port, protocol: 'http' })
  const parameters = { amount: 499, currency: 'usd', payment_method: 'pm_visa', confirm: true }
  return {
    backend,
    chargeCard: () => stripe.paymentIntents.create(parameters, { idempotencyKey: 'o1' }),
  }
}

async function startOpenAiSdk(t, faults = [], options = {}) {
  const backend = await startBackend(t, () => createJsonResponse(200, { id: 'completion' }))
  backend.faults = faults
  const baseURL = `${backend.origin}/v1`
  const openai = (await importSdks(t)).createOpenAi({ apiKey: 'test-secret', baseURL, ...options })
  return {
    backend,
    createCompletion: () => openai.chat.completions.create({ model: 'test', messages: [] }),
  }
}

describe('one retry layer', { concurrency: true }, () => {
  test('Stripe: a 5xx is sent 3 times, and a dropped response charges once', async (t) => {
    const { backend, chargeCard } = await startStripeSdk(
      t,
      Array(3).fill(() => createStripeError(500, 'api_error')),
    )
    await assert.rejects(chargeCard(), { type: 'StripeAPIError' })
    assert.equal(backend.requests.length, 3)

    backend.faults = ['drop-response']
    assert.equal((await chargeCard()).status, 'succeeded')
    assert.deepEqual([backend.requests.length, backend.charges.length], [5, 1])
  })

  test('Stripe: a double click charges once', async (t) => {
    const { backend, chargeCard } = await startStripeSdk(t)
    const resumeHandler = backend.pauseHandler()
    const results = Promise.all([chargeCard(), chargeCard()])
    await waitUntil(() => backend.requests.length >= 2)
    resumeHandler()
    assert.deepEqual(
      (await results).map(({ id }) => id),
      ['pi_1', 'pi_1'],
    )
  })

  test('Stripe: a business 409 is its typed error', async (t) => {
    const createConflict = () =>
      createStripeError(409, 'invalid_request_error', 'resource_conflict')
    const { backend, chargeCard } = await startStripeSdk(t, Array(3).fill(createConflict))
    await assert.rejects(chargeCard(), { statusCode: 409, code: 'resource_conflict' })
    assert.equal(backend.requests.length, 3)
  })

  for (const status of [409, 429, 500]) {
    test(`OpenAI: a ${status} is sent 3 times, and is its typed error`, async (t) => {
      const createError = () =>
        createJsonResponse(status, { error: { code: 'test' } }, { 'retry-after-ms': '10' })
      const { backend, createCompletion } = await startOpenAiSdk(t, Array(9).fill(createError))
      await assert.rejects(createCompletion(), { status, code: 'test' })
      assert.equal(backend.requests.length, 3)
    })
  }

  test('OpenAI: with maxRetries 0, a dropped response runs one completion', async (t) => {
    const { backend, createCompletion } = await startOpenAiSdk(t, ['drop-response'], {
      maxRetries: 0,
    })
    await assert.rejects(createCompletion(), /Connection error/)
    assert.equal(backend.requests.length, 1)
  })
})

// The virtual clock is global, so this test runs alone.
test('OpenAI: a completion that takes 60 s runs once, and succeeds', async (t) => {
  const { backend, createCompletion } = await startOpenAiSdk(t, [], { maxRetries: 0 })
  const resumeHandler = backend.pauseHandler()
  for (const [target, name] of [
    [globalThis, 'setTimeout'],
    [globalThis, 'clearTimeout'],
    [Date, 'now'],
    [performance, 'now'],
  ]) {
    const original = target[name]
    t.after(() => Object.assign(target, { [name]: original }))
  }
  const clock = installVirtualClock()
  const completion = createCompletion()
  await waitUntil(() => backend.requests.length > 0)
  await clock.advance(60_000)
  resumeHandler()
  assert.deepEqual([(await completion).id, backend.requests.length], ['completion', 1])
})
