// retry, settle, discard and cancel.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  startPendingOperation,
  waitForStatus,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  createDeferred,
  DROPPED_RESPONSE,
  freezeWallClock,
  getDistinctValues,
  getRejection,
  installVirtualClock,
  test,
} from '../../harness.js'

for (const [label, name] of Object.entries({ named: 'checkout', unnamed: undefined })) {
  test(`${label}: retry sends the request snapshot if fn builds another request`, async (t) => {
    const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, DROPPED_RESPONSE, {}])
    const operation = createSingleAttemptClient().operation(name)
    const { run, retry } = operation
    let tokenCount = 0
    const submitPayment = async (http) => ({
      order: await createPostAction(orders, { token: ++tokenCount })(http),
    })
    await assertUnknownOutcome(run(submitPayment))
    for (const status of ['unknown', 'applied']) {
      await assertRejects(retry(), { kind: 'unresolved', outcome: 'unknown' })
      assertFields(operation.state, { status })
    }
    assertEqual(tokenCount, 3, 'Calls of fn')
    assertEqual(getDistinctValues(await assertRouteCounts(orders, 3, 1, 1), 'body'), [
      '{"token":1}',
    ])
  })

  test(`${label}: settle is a success, with its data and its repeat window`, async (t) => {
    const advanceWallClock = freezeWallClock()
    const { orders, api, operation } = await createUnresolvedOperation(t, { operation: { name } })
    const settlement = operation.settle({ id: 7 })
    assertFields(operation.state, { status: 'succeeded', data: { id: 7 }, error: undefined })
    await settlement
    assertEqual(await api.unresolved(), [])
    await assertRejects(operation.run(createPostAction(orders)), {
      kind: 'busy',
      outcome: 'applied',
    })
    advanceWallClock(501)
    await operation.run(createPostAction(orders))
    await assertRouteCounts(orders, 2, 2, 2)
  })

  test(`${label}: any start is allowed after discard, even before the discard is stored`, async (t) => {
    const { orders, api, operation } = await createUnresolvedOperation(t, { operation: { name } })
    const discarded = operation.discard()
    assertFields(operation.state, {
      status: 'idle',
      key: undefined,
      error: undefined,
      canRetry: false,
    })
    await Promise.all([operation.run(createPostAction(orders, { card: 'other' })), discarded])
    assertEqual(await api.unresolved(), [])
    await assertRouteCounts(orders, 2, 2, 2)
  })

  test(`${label}: while pending, settle, discard and retry are refused`, async (t) => {
    const { orders, operation, run } = await startPendingOperation(t, { name })
    for (const action of [operation.settle, operation.discard, operation.retry]) {
      await assertRejects(action(), { kind: 'busy' })
      assertFields(operation.state, { status: 'pending' })
    }
    await t.openGate('response')
    await run
    await assertRouteCounts(orders, 1, 1, 1)
  })

  test(`${label}: cancel mid-request leaves the write unresolved, with its key`, async (t) => {
    const { orders, operation, run, key } = await startPendingOperation(t, { name })
    operation.cancel()
    await assertRejects(run, { kind: 'aborted', outcome: 'unknown' })
    assertFields(operation.state, { status: 'unknown', key, disabled: false, canRetry: true })
    await orders.waitUntilIdle()
    await t.openGate('response')
    await orders.waitForEffects()
    assertEqual(await operation.retry(), { effect: 1 })
    await assertRouteCounts(orders, 2, 1, 1)
  })

  test(`${label}: cancel in the tick of the start sends nothing`, async (t) => {
    // A result that is not stored within a second is reported as unknown, so the clock is stopped.
    installVirtualClock()
    const orders = await addKeyedRoute(t)
    const operation = createSingleAttemptClient().operation(name)
    const run = operation.run(createPostAction(orders))
    operation.cancel()
    await assertRejects(run, { kind: 'aborted', outcome: 'not-sent' })
    assertFields(operation.state, { status: 'failed', disabled: false })
    await operation.run(createPostAction(orders, { card: 'other' }))
    await assertRouteCounts(orders, 1, 1, 1)
  })

  test(`${label}: cancel ends a run whose fn never settles, and blocks its later writes`, async (t) => {
    const orders = await addKeyedRoute(t)
    const operation = createSingleAttemptClient().operation(name)
    const dialog = createDeferred()
    let lateWrite
    const run = operation.run((http) => {
      lateWrite = dialog.promise.then(() => createPostAction(orders, { card: 'late' })(http))
      return lateWrite
    })
    operation.cancel()
    await assertRejects(run, { kind: 'aborted' })
    await operation.run(createPostAction(orders))
    dialog.resolve()
    await getRejection(lateWrite)
    assertFields(operation.state, { status: 'succeeded', data: { effect: 1 } })
    await assertRouteCounts(orders, 1, 1, 1)
  })
}

test('retry runs the fn that made the write, not a later one that was refused', async (t) => {
  const { orders, operation } = await createUnresolvedOperation(t)
  const payWithOtherCard = (http) =>
    createPostAction(orders, { card: 'other' })(http).then(() => 'paid by other')
  await assertRejects(operation.run(payWithOtherCard), { kind: 'unresolved' })
  assertFields(operation.state, { canRetry: true })
  assertEqual(await operation.retry(), { effect: 1 })
  assertEqual(getDistinctValues(await assertRouteCounts(orders, 2, 1, 1), 'body'), [
    '{"card":"visa"}',
  ])
})

test('retry replays the retained writes, and sends the later ones for the first time', async (t) => {
  const [orders, charges, mails] = [
    await addKeyedRoute(t),
    await addKeyedRoute(t, [DROPPED_RESPONSE, {}]),
    await addKeyedRoute(t),
  ]
  const operation = createSingleAttemptClient().operation('checkout')
  let runCount = 0
  const runCheckout = async (http) => {
    runCount++
    for (const route of [orders, charges, mails]) {
      await createPostAction(route, { runs: http.memoizeValue(() => runCount) })(http)
    }
  }
  await assertUnknownOutcome(operation.run(runCheckout))
  await operation.retry()
  for (const route of [orders, charges]) {
    assertEqual(getDistinctValues(await assertRouteCounts(route, 2, 1, 1), 'body'), ['{"runs":1}'])
  }
  assertEqual((await assertRequestCount(mails, 1, 1))[0].body, '{"runs":2}')
})

test('retry calls the headers function again', async (t) => {
  let token = 'old'
  const { orders, operation } = await createUnresolvedOperation(t, {
    headers: () => ({ Authorization: token }),
  })
  token = 'new'
  await operation.retry()
  assertEqual((await assertRequestCount(orders, 2, 1))[1].headers.authorization, 'new')
})

test('retry ignores the signal that aborted the first run', async (t) => {
  const orders = await addKeyedRoute(t, [{ commit: true, hang: true }, {}])
  const operation = createSingleAttemptClient().operation('checkout')
  let controller
  const run = operation.run((http) => {
    controller = new AbortController()
    return createPostAction(orders, undefined, { signal: controller.signal })(http)
  })
  await orders.waitForEffects()
  controller.abort()
  await assertUnknownOutcome(run)
  assertEqual(await operation.retry(), { effect: 1 })
})

test('a double click on retry makes one run', async (t) => {
  const { orders, operation } = await createUnresolvedOperation(t)
  await Promise.all([operation.retry(), assertRejects(operation.retry(), { kind: 'busy' })])
  await assertRouteCounts(orders, 2, 1, 1)
})

test('retry with no retained write is invalid, and sends nothing', async (t) => {
  const orders = await addKeyedRoute(t, [{ status: 402 }, DROPPED_RESPONSE])
  const operation = createSingleAttemptClient().operation('checkout')
  await assertRejects(operation.retry(), { kind: 'invalid' })
  await getRejection(operation.run(createPostAction(orders)))
  await assertRejects(operation.retry(), { kind: 'invalid' })
  await assertUnknownOutcome(operation.run(createPostAction(orders)))
  await operation.discard()
  await assertRejects(operation.retry(), { kind: 'invalid' })
  await assertRequestCount(orders, 2)
})

test('retry after a success does not buy again', async (t) => {
  const { orders, operation } = await createUnresolvedOperation(t, {
    operation: { name: 'a', repeatWindow: 0 },
  })
  await operation.retry()
  await getRejection(operation.retry())
  assertFields(operation.state, { status: 'succeeded' })
  await assertRouteCounts(orders, 2, 1, 1)
})

test('under once, settle is final and discard resets the operation', async (t) => {
  const { orders, operation } = await createUnresolvedOperation(t, {
    operation: { name: 'checkout', once: true },
  })
  await operation.settle('found')
  await assertRejects(operation.run(createPostAction(orders)), { kind: 'done' })
  await operation.discard()
  assertFields(operation.state, { status: 'idle', disabled: false, data: undefined })
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 2, 2)
})

test('cancel interrupts a retry delay', async (t) => {
  const orders = await addKeyedRoute(t, { status: 429, headers: { 'Retry-After': '200' } })
  const operation = createSingleAttemptClient({ retry: {} }).operation('checkout')
  const delayStarted = createDeferred()
  operation.subscribe((state) => state.waitingFor && delayStarted.resolve(state))
  const run = operation.run(createPostAction(orders))
  assertFields(await delayStarted.promise, { status: 'pending', waitingFor: 'server', attempt: 1 })
  operation.cancel()
  await assertRejects(run, { kind: 'aborted', outcome: 'rejected' })
  assertFields(operation.state, { status: 'failed', waitingFor: undefined })
})

test('cancel with no run changes nothing, and does not reach the next run', async (t) => {
  const { operation, key } = await createUnresolvedOperation(t)
  operation.cancel()
  assertFields(operation.state, { status: 'unknown', key })
  await operation.retry()
  operation.cancel()
  await waitForStatus(operation, 'succeeded')
})

test('a client that outlives its run cannot bypass the guard', async (t) => {
  const orders = await addKeyedRoute(t)
  const operation = createSingleAttemptClient().operation({ name: 'checkout', once: true })
  let leakedClient
  await operation.run((http) => {
    leakedClient = http
    return createPostAction(orders)(http)
  })
  await getRejection(createPostAction(orders)(leakedClient))
  await assertRouteCounts(orders, 1, 1, 1)
})

test('a repeated write that is cancelled immediately reports applied', async (t) => {
  const orders = await addKeyedRoute(t, { text: 'not JSON' })
  const operation = createSingleAttemptClient().operation('checkout')
  await assertRejects(operation.run(createPostAction(orders)), { outcome: 'applied' })
  let write
  const run = operation.run((http) => {
    write = createPostAction(orders)(http)
    return write
  })
  operation.cancel()
  const expected = { kind: 'aborted', outcome: 'applied' }
  await Promise.all([
    assertRejects(run, expected, 'The run'),
    assertRejects(write, expected, 'The write'),
  ])
})

test('parallel repeated writes that are cancelled immediately still report unknown', async (t) => {
  const [coupons, orders] = [
    await addKeyedRoute(t, { status: 400 }),
    await addKeyedRoute(t, DROPPED_RESPONSE),
  ]
  const operation = createSingleAttemptClient().operation('checkout')
  let writes
  const sendBothWrites = (http) => {
    writes = [coupons, orders].map((route) => createPostAction(route)(http))
    return Promise.allSettled(writes)
  }
  await operation.run(sendBothWrites)
  const run = operation.run(sendBothWrites)
  operation.cancel()
  await Promise.all([assertUnknownOutcome(run), assertUnknownOutcome(writes[1])])
})
