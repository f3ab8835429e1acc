import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { waitUntil } from '../support/utilities.js'
import {
  createPayPalError,
  createStripeError,
  startPayPal,
  startStripe,
} from './support/providers.mjs'
import { importRecipe } from './support/recipe.mjs'

const createEnvironment = ({ origin }, secret = 'test-secret') => ({
  PAYMENTS_URL: origin,
  PAYMENTS_CLIENT_ID: 'test-client',
  PAYMENTS_SECRET: secret,
})

describe('a Stripe-style server', { concurrency: true }, () => {
  /** Returns `chargeCard(paymentMethod, cents)`, in a new process. */
  async function startProcess(t, stripe, secret) {
    const { chargeOrder } = await importRecipe(
      t,
      'A Stripe-style server',
      createEnvironment(stripe, secret),
    )
    return (paymentMethod = 'pm_visa', cents = 499) => chargeOrder('o1', paymentMethod, cents)
  }

  for (const fault of ['drop-response', 'bad-gateway']) {
    test(`${fault} is unconfirmed, and paid once after a restart`, async (t) => {
      const stripe = Object.assign(await startStripe(t), { faults: Array(4).fill(fault) })
      assert.equal(await (await startProcess(t, stripe))(), 'unconfirmed')
      assert.equal(await (await startProcess(t, stripe))(), 'paid')
      assert.equal(stripe.charges.length, 1)
    })
  }

  test('both calls of a double click report paid, with one charge', async (t) => {
    const stripe = await startStripe(t)
    const chargeCard = await startProcess(t, stripe)
    const resumeHandler = stripe.pauseHandler()
    const results = Promise.all([chargeCard(), chargeCard()])
    await waitUntil(() => stripe.requests.length >= 2)
    resumeHandler()
    assert.deepEqual(await results, ['paid', 'paid'])
    assert.equal(stripe.charges.length, 1)
  })

  test('a decline is not paid, even if its response is dropped, and another card works', async (t) => {
    const stripe = Object.assign(await startStripe(t), { faults: ['drop-response'] })
    const chargeCard = await startProcess(t, stripe)
    assert.deepEqual([await chargeCard('pm_declined'), await chargeCard()], ['not paid', 'paid'])
    assert.equal(stripe.charges.length, 1)
  })

  test('a stored 500 is unconfirmed, and its replay ends the retries', async (t) => {
    const stripe = await startStripe(t)
    assert.equal(await (await startProcess(t, stripe))('pm_crashes'), 'unconfirmed')
    assert.deepEqual([stripe.requests.length, stripe.charges.length], [2, 1])
  })

  test("a 401, a 409, a 429 or an idempotency_error does not deny an earlier process's charge", async (t) => {
    const stripe = await startStripe(t)
    assert.equal(await (await startProcess(t, stripe))(), 'paid')
    assert.equal(await (await startProcess(t, stripe, 'revoked-secret'))(), 'unconfirmed')
    assert.equal(await (await startProcess(t, stripe))('pm_visa', 500), 'unconfirmed')
    stripe.faults = [() => createStripeError(409, 'invalid_request_error', 'resource_conflict')]
    assert.equal(await (await startProcess(t, stripe))(), 'unconfirmed')
    const headers = { 'Retry-After': '3600' }
    stripe.faults = [
      () => Response.json({ error: { code: 'rate_limit' } }, { status: 429, headers }),
    ]
    assert.equal(await (await startProcess(t, stripe))(), 'unconfirmed')
    assert.equal(stripe.charges.length, 1)
  })
})

describe('a PayPal-style server', { concurrency: true }, () => {
  async function startCheckout(t) {
    const paypal = await startPayPal(t)
    const recipe = await importRecipe(t, 'A PayPal-style server', createEnvironment(paypal))
    const { id, approvalUrl } = await recipe.createOrder('c1', '4.99')
    assert.equal(approvalUrl, `${paypal.origin}/checkoutnow?token=${id}`)
    return { paypal, recipe, id, captureOrder: () => recipe.captureOrder(id) }
  }

  test('an order is paid only after approval, and a declined instrument can be replaced', async (t) => {
    const { paypal, id, captureOrder } = await startCheckout(t)
    assert.equal(await captureOrder(), 'not paid')
    paypal.approveOrder(id, 'INSTRUMENT_DECLINED')
    assert.equal(await captureOrder(), 'not paid')
    paypal.approveOrder(id)
    assert.equal(await captureOrder(), 'paid')
    assert.deepEqual(paypal.captures, [id])
  })

  for (const fault of ['drop-response', 'bad-gateway']) {
    test(`${fault} creates one order, and its capture is confirmed by a read`, async (t) => {
      const { paypal, recipe } = await startCheckout(t)
      paypal.faults = [fault]
      const { id } = await recipe.createOrder('c2', '9.99')
      assert.equal(paypal.orders.size, 2)
      paypal.approveOrder(id)
      paypal.faults = Array(3).fill(fault)
      assert.equal(await recipe.captureOrder(id), 'paid')
      assert.deepEqual(paypal.captures, [id])
    })
  }

  test('a 409 is retried, and a double click creates and captures once', async (t) => {
    const { paypal, recipe } = await startCheckout(t)
    const [first, second] = await Promise.all([1, 2].map(() => recipe.createOrder('c2', '9.99')))
    assert.deepEqual(second, first)
    paypal.approveOrder(first.id)
    paypal.faults = [() => createPayPalError(409, 'PREVIOUS_REQUEST_IN_PROGRESS')]
    assert.deepEqual(await Promise.all([1, 2].map(() => recipe.captureOrder(first.id))), [
      'paid',
      'paid',
    ])
    assert.deepEqual(paypal.captures, [first.id])
  })

  for (const [captureStatus, expected] of [
    ['PENDING', 'unconfirmed'],
    ['DECLINED', 'not paid'],
  ]) {
    test(`a 201 with a ${captureStatus} capture is ${expected}`, async (t) => {
      const { paypal, id, captureOrder } = await startCheckout(t)
      paypal.approveOrder(id, captureStatus)
      assert.equal(await captureOrder(), expected)
    })
  }
})
