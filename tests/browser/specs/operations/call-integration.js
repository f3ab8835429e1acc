// Operations combined with the other features of a call.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  DROPPED_RESPONSE,
  getRejection,
  test,
} from '../../harness.js'

test('a token refresh after a 401 takes no write index, and the write keeps its key', async (t) => {
  const sessions = await t.addRoute()
  const orders = await addKeyedRoute(t, [{ status: 401 }, DROPPED_RESPONSE, {}])
  const api = createSingleAttemptClient({
    retry: { attempts: 1 },
    onUnauthorized: (http) => http.post(sessions.url, { json: { nonce: Math.random() } }),
  })
  const operation = api.operation('checkout')
  await assertUnknownOutcome(operation.run(createPostAction(orders)))
  await orders.setResponses([{ status: 401 }, {}])
  await operation.run(createPostAction(orders))
  assertFields(operation.state, { status: 'succeeded' })
  await assertRouteCounts(orders, 4, 1, 1)
  await assertRequestCount(sessions, 2)
})

test('http.fetch resolves with a 504, and the operation stays unknown', async (t) => {
  const orders = await addKeyedRoute(t, [{ commit: true, status: 504 }, {}])
  const operation = createSingleAttemptClient().operation({ name: 'checkout', once: true })
  const submitPayment = async (http) =>
    (await http.fetch(orders.url, { method: 'POST', body: 'x' })).status
  assertEqual(await operation.run(submitPayment), 504)
  assertFields(operation.state, { status: 'unknown', disabled: false })
  assertEqual(await operation.retry(), 200)
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a streamed response can be read after its run has ended', async (t) => {
  const orders = await addKeyedRoute(t, { chunks: ['first ', { gate: 'rest' }, 'last'] })
  const response = await createSingleAttemptClient().post(orders.url, {
    stream: true,
    operation: 'export',
  })
  await t.openGate('rest')
  assertEqual(await response.text(), 'first last')
})

test('a truncated response is applied, and is requested again with the same key', async (t) => {
  const orders = await addKeyedRoute(t, [{ chunks: ['{"half'], end: 'hang' }, {}])
  const operation = createSingleAttemptClient().operation('checkout')
  const onDownloadProgress = operation.cancel
  const run = operation.run(createPostAction(orders, undefined, { onDownloadProgress }))
  await assertRejects(run, { kind: 'aborted', outcome: 'applied' })
  assertFields(operation.state, { status: 'applied' })
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a response that fails its schema is applied, in both forms', async (t) => {
  const schema = { '~standard': { validate: async () => ({ issues: [{ message: 'no' }] }) } }
  const orders = await addKeyedRoute(t)
  const api = createSingleAttemptClient()
  const runStarters = {
    handle: () => api.operation('handle').run((http) => http.post(orders.url).json(schema)),
    option: () => api.post(orders.url, { operation: 'option' }).json(schema),
  }
  for (const [name, startRun] of Object.entries(runStarters)) {
    await assertRejects(startRun(), { kind: 'parse', outcome: 'applied' }, name)
    assertFields(api.operation(name).state, { status: 'applied' }, name)
  }
})

test('an open breaker does not release a retained key', async (t) => {
  const breaker = { failures: 1, cooldown: 1000 }
  const { orders, operation, key } = await createUnresolvedOperation(t, { breaker })
  await orders.setResponses({ status: 503 })
  await assertUnknownOutcome(
    operation.run(createPostAction(orders, undefined, { totalTimeout: 1 })),
  )
  assertFields(operation.state, { status: 'unknown', key })
})

test('a failed read after a write gives the status applied', async (t) => {
  const [orders, receipts] = [await addKeyedRoute(t), await t.addRoute({ status: 404 })]
  const operation = createSingleAttemptClient().operation('checkout')
  await getRejection(
    operation.run((http) => createPostAction(orders)(http).then(() => http.get(receipts.url))),
  )
  assertFields(operation.state, { status: 'applied', key: (await orders.getEffects())[0].key })
})

test('an invalid call does not release a retained key', async (t) => {
  const { orders, operation, key } = await createUnresolvedOperation(t)
  await assertRejects(operation.run(createPostAction(orders, undefined, { timeout: -1 })), {
    kind: 'invalid',
  })
  assertFields(operation.state, { status: 'unknown', key, canRetry: true })
  await operation.retry()
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a run that fails while another write is in flight waits for that write', async (t) => {
  const [orders, coupons] = [
    await addKeyedRoute(t, [{ gate: 'response' }, {}]),
    await addKeyedRoute(t, { status: 400 }),
  ]
  const operation = createSingleAttemptClient().operation('checkout')
  let coupon
  const run = getRejection(
    operation.run((http) => {
      coupon = createPostAction(coupons)(http)
      return Promise.all([coupon, createPostAction(orders)(http)])
    }),
  )
  await Promise.all([getRejection(coupon), orders.waitForRequests()])
  await t.openGate('response')
  await run
  assertFields(operation.state, { status: 'applied' })
})

test('the operation option is invalid inside a run', async (t) => {
  const orders = await addKeyedRoute(t)
  const run = createSingleAttemptClient()
    .operation('checkout')
    .run(createPostAction(orders, undefined, { operation: 'charge' }))
  await assertRejects(run, { kind: 'invalid', message: /operation/ })
  await assertRequestCount(orders, 0)
})

test("a client without idempotency support cannot resend another client's write", async (t) => {
  const { orders, api } = await createUnresolvedOperation(t)
  const operationWithoutIdempotency = api.extend({ idempotency: false }).operation('checkout')
  await assertRejects(operationWithoutIdempotency.run(createPostAction(orders)), {
    kind: 'unresolved',
    outcome: 'unknown',
  })
  await api.operation('checkout').run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a write that was sent with no key is not resent after idempotency is enabled', async (t) => {
  const { orders } = await createUnresolvedOperation(t, { idempotency: false })
  await assertRejects(
    createSingleAttemptClient().operation('checkout').run(createPostAction(orders)),
    { kind: 'unresolved' },
  )
  await assertRequestCount(orders, 1, 1)
})

for (const idempotency of [{ header: 'Request-Id' }, { quoted: true }]) {
  test(`a retained key is not resent in a new format: ${Object.keys(idempotency)}`, async (t) => {
    const { orders } = await createUnresolvedOperation(t)
    const run = createSingleAttemptClient({ idempotency })
      .operation('checkout')
      .run(createPostAction(orders))
    await assertRejects(run, { kind: 'unresolved', outcome: 'unknown' })
    await assertRequestCount(orders, 1, 1)
  })
}
