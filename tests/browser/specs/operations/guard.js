// The duplicate-run guard: which starts are refused, and the state after a refusal.

import { isSteadfetchError } from 'steadfetch'
import {
  addKeyedRoute,
  createPostAction,
  createSingleAttemptClient,
  DAY_MS,
  startPendingOperation,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRouteCounts,
  createDeferred,
  DROPPED_RESPONSE,
  freezeWallClock,
  getRejection,
  test,
  waitForDelay,
  waitUntil,
} from '../../harness.js'

for (const [label, name] of Object.entries({ named: 'checkout', unnamed: undefined })) {
  test(`${label}: starts now, in a microtask and in a zero timer make one effect`, async (t) => {
    const orders = await addKeyedRoute(t, { gate: 'response' })
    const operation = createSingleAttemptClient().operation(name)
    let invocationCount = 0
    const startRun = () =>
      operation.run((http) => {
        invocationCount++
        return createPostAction(orders)(http)
      })
    const first = startRun()
    assertFields(operation.state, { status: 'pending', isPending: true, disabled: true })
    assertEqual(invocationCount, 1, 'Calls of fn before any await')
    const laterRuns = [startRun(), Promise.resolve().then(startRun), waitForDelay(0).then(startRun)]
    await Promise.all(
      laterRuns.map((run) => assertRejects(run, { kind: 'busy', outcome: 'unknown' })),
    )
    await t.openGate('response')
    assertEqual(await first, { effect: 1 })
    assertEqual(invocationCount, 1, 'Calls of fn')
    await assertRouteCounts(orders, 1, 1, 1)
  })

  test(`${label}: a refused start does not change the state`, async (t) => {
    const { orders, operation, run } = await startPendingOperation(t, { name })
    const previousState = operation.state
    await assertRejects(operation.run(createPostAction(orders, { card: 'other' })), {
      kind: 'busy',
    })
    assertOk(operation.state === previousState, 'The state was replaced')
    await t.openGate('response')
    await run
    assertFields(operation.state, { status: 'succeeded', data: { effect: 1 }, error: undefined })
  })

  test(`${label}: a start is busy for 500 ms after a success, then a new purchase`, async (t) => {
    const advanceWallClock = freezeWallClock()
    const orders = await addKeyedRoute(t)
    const operation = createSingleAttemptClient().operation(name)
    await operation.run(createPostAction(orders))
    advanceWallClock(499)
    await assertRejects(operation.run(createPostAction(orders)), {
      kind: 'busy',
      outcome: 'applied',
    })
    assertFields(operation.state, { status: 'succeeded', disabled: true, data: { effect: 1 } })
    advanceWallClock(2)
    assertEqual(await operation.run(createPostAction(orders)), { effect: 2 })
    await assertRouteCounts(orders, 2, 2, 2)
  })

  test(`${label}: once refuses every start after a success, but not after a failure`, async (t) => {
    const advanceWallClock = freezeWallClock()
    const orders = await addKeyedRoute(t, [{ status: 402 }, {}])
    const operation = createSingleAttemptClient().operation({ name, once: true })
    await assertRejects(operation.run(createPostAction(orders)), { status: 402 })
    assertFields(operation.state, { status: 'failed', disabled: false })
    await operation.run(createPostAction(orders))
    for (const elapsedMs of [0, 1000, 29 * DAY_MS]) {
      advanceWallClock(elapsedMs)
      await assertRejects(operation.run(createPostAction(orders)), {
        kind: 'done',
        outcome: 'applied',
      })
      assertFields(operation.state, { status: 'succeeded', disabled: true })
    }
    await assertRouteCounts(orders, 2, 2, 1)
  })

  test(`${label}: subscribers are notified when the repeat window ends`, async (t) => {
    const operation = createSingleAttemptClient().operation({ name, repeatWindow: 150 })
    const states = []
    operation.subscribe((state) => states.push(state))
    const startTime = Date.now()
    await operation.run(createPostAction(await addKeyedRoute(t)))
    await waitUntil(() => states.at(-1).disabled === false)
    assertOk(Date.now() - startTime >= 150, 'The window ended early')
    assertFields(states.at(-1), { status: 'succeeded', data: { effect: 1 } })
  })

  test(`${label}: fn cannot start its own operation again`, async (t) => {
    const orders = await addKeyedRoute(t)
    const operation = createSingleAttemptClient().operation(name)
    await operation.run(async (http) => {
      await assertRejects(operation.run(createPostAction(orders)), { kind: 'busy' })
      return createPostAction(orders)(http)
    })
    await assertRouteCounts(orders, 1, 1, 1)
  })

  test(`${label}: a listener that starts a run cannot duplicate the write`, async (t) => {
    freezeWallClock()
    const orders = await addKeyedRoute(t)
    const operation = createSingleAttemptClient().operation(name)
    const starts = []
    operation.subscribe(() => {
      if (starts.length < 50)
        starts.push(assertRejects(operation.run(createPostAction(orders)), { kind: 'busy' }))
    })
    await Promise.allSettled([operation.run(createPostAction(orders))])
    assertOk((await Promise.all(starts)).length >= 2, 'The listener was called fewer than 2 times')
    await assertRouteCounts(orders, 1, 1, 1)
  })
}

test('repeatWindow: 0 allows the next start immediately', async (t) => {
  const orders = await addKeyedRoute(t)
  const operation = createSingleAttemptClient().operation({ name: 'like', repeatWindow: 0 })
  for (const effect of [1, 2, 3])
    assertEqual(await operation.run(createPostAction(orders)), { effect })
  await assertRouteCounts(orders, 3, 3, 3)
})

test('a clock that is set back does not keep the button disabled', async (t) => {
  const advanceWallClock = freezeWallClock()
  const orders = await addKeyedRoute(t)
  const operation = createSingleAttemptClient().operation('checkout')
  await operation.run(createPostAction(orders))
  advanceWallClock(-DAY_MS)
  assertEqual(await operation.run(createPostAction(orders)), { effect: 2 })
})

test('handles of one name share a guard, across extend and separate clients', async (t) => {
  const { orders, api, run } = await startPendingOperation(t)
  for (const other of [api, api.extend({ timeout: 90_000 }), createSingleAttemptClient()]) {
    await assertRejects(other.operation('checkout').run(createPostAction(orders)), { kind: 'busy' })
  }
  assertFields(api.operation('checkout').state, { status: 'pending' })
  await t.openGate('response')
  await run
  await assertRouteCounts(orders, 1, 1, 1)
})

test('two clients that start one name in the same tick make one effect', async (t) => {
  const orders = await addKeyedRoute(t, { gate: 'response' })
  const runs = [createSingleAttemptClient(), createSingleAttemptClient()].map((api) =>
    api.operation('checkout').run(createPostAction(orders)),
  )
  await assertRejects(Promise.race(runs), { kind: 'busy' })
  await t.openGate('response')
  assertEqual(await Promise.any(runs), { effect: 1 })
  await assertRouteCounts(orders, 1, 1, 1)
})

test('other names and unnamed handles do not guard each other', async (t) => {
  const orders = await addKeyedRoute(t)
  const api = createSingleAttemptClient()
  const names = ['a', 'b', '__proto__', 'constructor', '-ü\u0000', undefined, undefined]
  await Promise.all(names.map((name) => api.operation(name).run(createPostAction(orders))))
  await assertRouteCounts(orders, 7, 7, 7)
})

test('plain calls are never merged or refused, even beside a pending operation', async (t) => {
  const { orders, api, run } = await startPendingOperation(t)
  await Promise.all([createPostAction(orders)(api), createPostAction(orders)(api)])
  await t.openGate('response')
  await run
  await assertRouteCounts(orders, 3, 3, 3)
})

test('the operation option guards one request, and shares the handle of its name', async (t) => {
  const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
  const api = createSingleAttemptClient()
  const submitPayment = () =>
    createPostAction(orders, undefined, { operation: { name: 'checkout', once: true } })(api)
  const first = assertRejects(submitPayment(), { kind: 'network', outcome: 'unknown' })
  await assertRejects(submitPayment(), { kind: 'busy' })
  const { key } = await first
  assertFields(api.operation('checkout').state, { status: 'unknown', key })
  assertEqual(await submitPayment(), { effect: 1 })
  await assertRejects(submitPayment(), { kind: 'done', outcome: 'applied' })
  await assertRouteCounts(orders, 2, 1, 1)
})

test('the operation option keeps its key when the response does not parse', async (t) => {
  const orders = await addKeyedRoute(t, { text: '{"half":' })
  const api = createSingleAttemptClient()
  const submitPayment = () =>
    createPostAction(orders, undefined, { operation: { name: 'pay', repeatWindow: 0 } })(api)
  await assertRejects(submitPayment(), { kind: 'parse', outcome: 'applied' })
  await assertRejects(submitPayment(), { outcome: 'applied' })
  assertEqual((await orders.getEffects()).length, 1, 'Effects')
})

test('the guard stays closed for as long as fn runs, also between its writes', async (t) => {
  const advanceWallClock = freezeWallClock()
  const orders = await addKeyedRoute(t)
  const operation = createSingleAttemptClient().operation('checkout')
  const [firstWrite, confirmed] = [createDeferred(), createDeferred()]
  const run = operation.run(async (http) => {
    firstWrite.resolve(await createPostAction(orders)(http))
    await confirmed.promise
    return createPostAction(orders, { confirm: true })(http)
  })
  await firstWrite.promise
  advanceWallClock(600_000)
  await assertRejects(operation.run(createPostAction(orders)), { kind: 'busy' })
  await assertRejects(operation.discard(), { kind: 'busy' })
  assertFields(operation.state, { status: 'pending' })
  confirmed.resolve()
  assertEqual(await run, { effect: 2 })
  assertFields(operation.state, { status: 'succeeded' })
})

test('an invalid option gives an error that names it', async () => {
  const api = createSingleAttemptClient()
  const invalidCases = [
    [{ name: 7 }, /name/],
    [{ name: '' }, /name/],
    [{ once: 'yes' }, /once/],
    [{ repeatWindow: -1 }, /repeatWindow/],
    [{ repeatWindow: Number.NaN }, /repeatWindow/],
  ]
  for (const [options, message] of invalidCases) {
    const error = await getRejection((async () => api.operation(options))())
    assertOk(isSteadfetchError(error), `${message} gave ${error}`)
    assertFields(error, { kind: 'invalid', outcome: 'not-sent', message })
  }
})
