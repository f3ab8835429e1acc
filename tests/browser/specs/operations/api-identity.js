// An operation's record belongs to one API.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createSingleAttemptClient,
  openSecondTab,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  DROPPED_RESPONSE,
  test,
} from '../../harness.js'

const COLLISION = { kind: 'invalid', outcome: 'not-sent', message: /name collision/ }

const postOrder = (http) => http.post('orders', { json: 1 }).json()

const CLIENT_FACTORIES = {
  'derived clients': (_t, billing, options) => billing.extend(options),
  'two tabs': async (t, _billing, options) => (await openSecondTab(t, options)).api,
}

for (const [label, createSecondClient] of Object.entries(CLIENT_FACTORIES)) {
  async function createClients(t, billingResponses) {
    const charges = await addKeyedRoute(t, billingResponses)
    const parcels = await addKeyedRoute(t)
    const billing = createSingleAttemptClient({ baseUrl: charges.url })
    const shipping = await createSecondClient(t, billing, { baseUrl: parcels.url })
    return { charges, parcels, billing, shipping }
  }

  test(`${label}: another API cannot list, show, release or reuse a record`, async (t) => {
    const { charges, parcels, billing, shipping } = await createClients(t, [DROPPED_RESPONSE, {}])
    const { key } = await assertUnknownOutcome(billing.operation('checkout').run(postOrder))
    const otherHandle = shipping.operation('checkout')
    assertEqual(await shipping.unresolved(), [])
    await assertRejects(otherHandle.run(postOrder), COLLISION)
    await assertRejects(otherHandle.discard(), COLLISION)
    await assertRejects(otherHandle.settle('shipped'), COLLISION)
    assertFields(otherHandle.state, { status: 'idle', key: undefined })
    assertEqual(await billing.unresolved(), [{ name: 'checkout', status: 'unknown', key }])
    await billing.operation('checkout').retry()
    await assertRouteCounts(charges, 2, 1, 1)
    await assertRequestCount(parcels, 0)
  })

  test(`${label}: a pending run and a success of another API are collisions`, async (t) => {
    const { charges, parcels, billing, shipping } = await createClients(t, { gate: 'response' })
    const run = billing.operation({ name: 'checkout', once: true }).run(postOrder)
    await charges.waitForRequests()
    await assertRejects(shipping.post('orders', { operation: 'checkout' }), COLLISION)
    shipping.operation('checkout').cancel()
    await t.openGate('response')
    await run
    await assertRejects(shipping.operation('checkout').run(postOrder), COLLISION)
    await assertRequestCount(parcels, 0)
  })

  test(`${label}: a name is free once the other API's guard has opened`, async (t) => {
    const { parcels, billing, shipping } = await createClients(t)
    await billing.operation({ name: 'checkout', repeatWindow: 0 }).run(postOrder)
    await shipping.operation('checkout').run(postOrder)
    await assertRequestCount(parcels, 1, 1)
  })
}

test('apiId keeps a record across a change of baseUrl, as does a trailing slash', async (t) => {
  const charges = await addKeyedRoute(t, DROPPED_RESPONSE)
  const countRecords = async (options) =>
    (await createSingleAttemptClient(options).unresolved()).length
  for (const [name, options] of Object.entries({ byId: { apiId: 'billing' }, byUrl: {} })) {
    const api = createSingleAttemptClient({ baseUrl: charges.url, ...options })
    await assertUnknownOutcome(api.operation(name).run(postOrder))
  }
  assertEqual(await countRecords({ baseUrl: '/v2', apiId: 'billing' }), 1)
  assertEqual(await countRecords({ baseUrl: `${charges.url}/` }), 1)
  assertEqual(await countRecords({ baseUrl: '/v2' }), 0)
})

test('a record is listed by the client that sent its unresolved write', async (t) => {
  const charges = await addKeyedRoute(t, DROPPED_RESPONSE)
  const root = createSingleAttemptClient()
  const billing = root.extend({ baseUrl: charges.url })
  const run = root
    .operation('checkout')
    .run((http) => postOrder(http.extend({ baseUrl: charges.url })))
  await assertUnknownOutcome(run)
  assertEqual([(await root.unresolved()).length, (await billing.unresolved()).length], [0, 1])
  await billing.operation('checkout').settle('charged')
  assertEqual(await billing.unresolved(), [])
})
