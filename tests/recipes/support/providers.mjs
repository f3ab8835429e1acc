// Local models of the providers' APIs, written from their documentation.

import { createJsonResponse, startBackend } from './backend.mjs'

export const createStripeError = (status, type, code) =>
  createJsonResponse(status, { error: { type, code } })

/**
 * Stripe's v1 API. It stores the response of every request that starts to execute, a 500 included.
 * It responds with 401 and 429 before it reads the key.
 */
export async function startStripe(t) {
  const charges = []
  async function createPaymentIntent(request) {
    const parameters = Object.fromEntries(new URLSearchParams(await request.text()))
    if (!request.url.endsWith('/v1/payment_intents'))
      return createStripeError(404, 'invalid_request_error')
    if (parameters.payment_method === 'pm_declined')
      return createStripeError(402, 'card_error', 'card_declined')
    if (parameters.confirm !== 'true')
      return createJsonResponse(200, { status: 'requires_confirmation' })
    charges.push(parameters)
    if (parameters.payment_method === 'pm_crashes') return createStripeError(500, 'api_error')
    return createJsonResponse(200, { id: `pi_${charges.length}`, status: 'succeeded' })
  }
  const stripe = await startBackend(t, createPaymentIntent, {
    authenticate: ({ headers }) =>
      headers.get('Authorization') === 'Bearer test-secret'
        ? undefined
        : createStripeError(401, 'invalid_request_error'),
    createInProgressResponse: () =>
      createStripeError(409, 'idempotency_error', 'idempotency_key_in_use'),
    createMismatchResponse: () => createStripeError(400, 'idempotency_error'),
    isStored: () => true,
  })
  return Object.assign(stripe, { charges })
}

export const createPayPalError = (status, issue) =>
  createJsonResponse(status, {
    name: status === 409 ? 'RESOURCE_CONFLICT' : 'UNPROCESSABLE_ENTITY',
    details: [{ issue }],
  })

/**
 * PayPal's Orders v2 API, which marks no replay. `approveOrder(id, captureStatus)` is the buyer's
 * approval; a `captureStatus` of INSTRUMENT_DECLINED fails the capture.
 */
export async function startPayPal(t) {
  const orders = new Map()
  const captures = []

  function captureOrder(order) {
    if (order.status === 'CREATED') return createPayPalError(422, 'ORDER_NOT_APPROVED')
    if (order.status === 'COMPLETED') return createPayPalError(422, 'ORDER_ALREADY_CAPTURED')
    if (order.captureStatus === 'INSTRUMENT_DECLINED')
      return createPayPalError(422, order.captureStatus)
    captures.push(order.id)
    order.status = 'COMPLETED'
    order.purchase_units[0].payments = { captures: [{ status: order.captureStatus }] }
    return createJsonResponse(201, order)
  }

  async function routeRequest(request) {
    const { pathname } = new URL(request.url)
    if (pathname === '/v2/checkout/orders') {
      const id = `ORDER${orders.size + 1}`
      const links = [{ rel: 'approve', href: `${paypal.origin}/checkoutnow?token=${id}` }]
      orders.set(id, { ...(await request.json()), id, status: 'CREATED', links })
      return createJsonResponse(201, { id, status: 'CREATED', links })
    }
    const [, id, action] = /^\/v2\/checkout\/orders\/(\w+)(\/capture)?$/.exec(pathname) ?? []
    if (!orders.has(id)) return createJsonResponse(404, { name: 'RESOURCE_NOT_FOUND' })
    return action ? captureOrder(orders.get(id)) : createJsonResponse(200, orders.get(id))
  }

  async function authenticateRequest(request) {
    const authorization = request.headers.get('Authorization')
    if (authorization === 'Bearer access-token') return undefined
    const isGrant =
      request.url.endsWith('/v1/oauth2/token') &&
      authorization === `Basic ${btoa('test-client:test-secret')}` &&
      (await request.text()) === 'grant_type=client_credentials'
    return createJsonResponse(isGrant ? 200 : 401, isGrant ? { access_token: 'access-token' } : {})
  }

  const paypal = await startBackend(t, routeRequest, {
    header: 'PayPal-Request-Id',
    replayHeaders: {},
    authenticate: authenticateRequest,
    createInProgressResponse: () => createPayPalError(409, 'PREVIOUS_REQUEST_IN_PROGRESS'),
    isStored: ({ ok }) => ok,
  })
  const approveOrder = (id, captureStatus = 'COMPLETED') =>
    Object.assign(orders.get(id), { status: 'APPROVED', captureStatus })
  return Object.assign(paypal, { orders, captures, approveOrder })
}
