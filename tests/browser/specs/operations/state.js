// A handle's state, and its notifications to listeners.

import {
  addKeyedRoute,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  startPendingOperation,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertInRange,
  assertOk,
  assertRejects,
  DROPPED_RESPONSE,
  getDistinctValues,
  getRejection,
  test,
  waitUntil,
} from '../../harness.js'

test('a new handle is idle, and its snapshot is stable', () => {
  const operation = createSingleAttemptClient().operation()
  assertEqual(operation.state, {
    status: 'idle',
    isPending: false,
    disabled: false,
    attempt: 0,
    canRetry: false,
    durable: false,
  })
  const { state } = operation
  assertOk(operation.state === state, 'Two reads gave two objects')
})

test('listeners receive each change once, in order, until they unsubscribe', async (t) => {
  const orders = await addKeyedRoute(t, [{ status: 503 }, {}])
  const api = createSingleAttemptClient({ retry: { delay: () => 20 } })
  const operation = api.operation({ name: 'checkout', once: true })
  const states = []
  const unsubscribe = operation.subscribe((state) => {
    assertOk(state === operation.state, 'A listener was given a stale state')
    states.push(state)
  })
  await operation.run(createPostAction(orders))
  const getChanges = (field) =>
    states.map((state) => state[field]).filter((value, index, all) => value !== all[index - 1])
  assertEqual(getChanges('status'), ['pending', 'succeeded'])
  assertEqual(getChanges('attempt'), [0, 1, 2])
  assertEqual(getChanges('waitingFor'), ['backoff', undefined])
  const serializedStates = states.map((state) => JSON.stringify(state))
  assertEqual(
    serializedStates.filter((text, index) => text === serializedStates[index - 1]),
    [],
    'States that changed nothing',
  )
  const [key] = getDistinctValues(await orders.getRequests(), 'key')
  assertFields(operation.state, { key, durable: true, retryAt: undefined })
  unsubscribe()
  await operation.discard()
  assertEqual(states.length, serializedStates.length, 'States received')
})

test('a listener that throws stops neither the run nor other listeners', async (t) => {
  const operation = createSingleAttemptClient().operation('checkout')
  let lastState
  operation.subscribe(() => {
    throw new Error('listener')
  })
  operation.subscribe((state) => {
    lastState = state
  })
  assertEqual(await operation.run(createPostAction(await addKeyedRoute(t))), { effect: 1 })
  assertFields(lastState, { status: 'succeeded' })
  // The listener's own error may be reported to the page.
  addEventListener('error', () => t.uncaughtErrors.splice(0))
  t.uncaughtErrors.splice(0)
})

test('a pending state shows the key and the attempt', async (t) => {
  const { operation, run, key } = await startPendingOperation(t)
  assertFields(operation.state, { key, attempt: 1, waitingFor: undefined, canRetry: false })
  await t.openGate('response')
  await run
})

test('a failed state has the retryAt from Retry-After', async (t) => {
  const orders = await addKeyedRoute(t, { status: 429, headers: { 'Retry-After': '3600' } })
  const operation = createSingleAttemptClient({ retry: {} }).operation('checkout')
  const startTime = Date.now()
  const error = await assertRejects(operation.run(createPostAction(orders)), { status: 429 })
  assertFields(operation.state, { status: 'failed', error, retryAt: error.retryAt })
  assertInRange(error.retryAt, startTime + 3_599_000, Date.now() + 4_400_000)
})

test('run settles as fn does, with or without a request', async () => {
  const operation = createSingleAttemptClient().operation({ name: 'checkout', repeatWindow: 0 })
  assertEqual(await operation.run(() => 7), 7)
  assertFields(operation.state, { status: 'succeeded', data: 7 })
  for (const thrown of [new TypeError('sync'), 'text', undefined]) {
    const run = operation.run(() => {
      throw thrown
    })
    assertEqual(await getRejection(run), thrown)
    assertFields(operation.state, { status: 'failed', disabled: false, data: undefined })
    assertFields(operation.state.error, { kind: 'callback', outcome: 'not-sent', cause: thrown })
  }
})

test('a new run clears the error of the last', async (t) => {
  const { operation } = await createUnresolvedOperation(t)
  assertFields(operation.state.error, { kind: 'network' })
  const run = operation.retry()
  assertFields(operation.state, { status: 'pending', error: undefined, attempt: 0 })
  await run
})

test('the request is snapshotted at the start, before the journal read completes', async (t) => {
  const orders = await addKeyedRoute(t)
  const cart = { items: ['book'] }
  const run = createSingleAttemptClient().operation('checkout').run(createPostAction(orders, cart))
  cart.items.push('lamp')
  await run
  assertEqual((await orders.getEffects())[0].body, '{"items":["book"]}')
})

test('listeners are notified when ttl ends canRetry', { slow: true }, async (t) => {
  const { operation } = await createUnresolvedOperation(t, { idempotency: { ttl: 1500 } })
  let lastState = operation.state
  operation.subscribe((state) => {
    lastState = state
  })
  await waitUntil(() => !lastState.canRetry)
  assertFields(lastState, { status: 'unknown' })
})

test('inFlight counts the calls of a run, and no refused start', async (t) => {
  const api = createSingleAttemptClient()
  const counts = []
  api.subscribe((count) => counts.push(count))
  const { orders, operation, run } = await startPendingOperation(t, 'checkout', api)
  await getRejection(operation.run(createPostAction(orders)))
  assertEqual(api.inFlight, 1)
  await t.openGate('response')
  await run
  assertEqual(counts, [1, 0])
})

test('unresolved lists the named operations that are unknown or applied', async (t) => {
  const { api, run } = await startPendingOperation(t, 'pending')
  const startRun = async (name, scripted) => {
    const operation = api.operation(name)
    await operation.run(createPostAction(await addKeyedRoute(t, scripted))).catch(() => {})
    return operation.state.key
  }
  const expected = [
    { name: 'applied', status: 'applied', key: await startRun('applied', { text: 'not JSON' }) },
    { name: 'unknown', status: 'unknown', key: await startRun('unknown', DROPPED_RESPONSE) },
  ]
  await startRun('succeeded', {})
  await startRun('failed', { status: 402 })
  await startRun(undefined, DROPPED_RESPONSE)
  for (const client of [api, createSingleAttemptClient()]) {
    const unresolvedOperations = await client.unresolved()
    assertEqual(
      unresolvedOperations.sort((a, b) => a.name.localeCompare(b.name)),
      expected,
    )
  }
  await t.openGate('response')
  await run
})
