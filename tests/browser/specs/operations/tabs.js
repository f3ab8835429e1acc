// Two pages of one origin. tests/e2e has the same with real tabs, reloads and kills.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  openSecondTab,
  startPendingOperation,
  waitForStatus,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRouteCounts,
  collectGarbage,
  createDeferred,
  freezeWallClock,
  getRejection,
  test,
  waitUntil,
} from '../../harness.js'

const ONCE = { name: 'checkout', once: true }

function createSubscribedOperation(api, options) {
  const operation = api.operation(options)
  operation.subscribe(() => {})
  return operation
}

test('another tab sees a run begin and end, and cannot start meanwhile', async (t) => {
  const secondTabOperation = createSubscribedOperation((await openSecondTab(t)).api, ONCE)
  const { orders, run } = await startPendingOperation(t, ONCE)
  await waitForStatus(secondTabOperation, 'pending')
  assertFields(secondTabOperation.state, { disabled: true, waitingFor: 'other-tab' })
  await assertRejects(secondTabOperation.run(createPostAction(orders)), {
    kind: 'busy',
    outcome: 'unknown',
  })
  await assertRejects(secondTabOperation.discard(), { kind: 'busy' })
  await t.openGate('response')
  await run
  await waitForStatus(secondTabOperation, 'succeeded')
  await assertRejects(secondTabOperation.run(createPostAction(orders)), {
    kind: 'done',
    outcome: 'applied',
  })
  await assertRouteCounts(orders, 1, 1, 1)
})

for (const remove of [[], ['navigator.locks', 'BroadcastChannel']]) {
  const label = remove.length > 0 ? 'with storage alone' : 'with locks and a channel'

  test(`${label}, of two tabs that start together, one sends`, { remove }, async (t) => {
    const apis = [createSingleAttemptClient(), (await openSecondTab(t)).api]
    const orders = await addKeyedRoute(t)
    for (let round = 1; round <= 10; round++) {
      const startRun = (api) =>
        api.operation({ name: `cart-${round}`, once: true }).run(createPostAction(orders))
      const results = await Promise.allSettled(apis.reverse().map(startRun))
      const kinds = results.map(({ reason }) => reason?.kind ?? 'sent')
      assertEqual(kinds.sort(), [/^(busy|done)$/, 'sent'])
    }
    await assertRouteCounts(orders, 10, 10, 10)
  })

  test(`${label}, a live run in another tab is not taken over`, { remove }, async (t) => {
    const { orders, run } = await startPendingOperation(t)
    const { api } = await openSecondTab(t)
    await assertRejects(api.operation('checkout').run(createPostAction(orders)), { kind: 'busy' })
    await assertRejects(api.operation('checkout').discard(), { kind: 'busy' })
    await t.openGate('response')
    await run
    await assertRouteCounts(orders, 1, 1, 1)
  })
}

test('a page that has not yet read the journal cannot discard or settle a live run', async (t) => {
  const { run } = await startPendingOperation(t)
  for (const action of ['discard', 'settle']) {
    const secondTabOperation = createSubscribedOperation((await openSecondTab(t)).api, 'checkout')
    await assertRejects(secondTabOperation[action](), { kind: 'busy' })
    await waitForStatus(secondTabOperation, 'pending')
  }
  await t.openGate('response')
  await run
})

test('the repeat window applies across tabs', async (t) => {
  const { page, api } = await openSecondTab(t)
  const advanceWallClock = freezeWallClock(page.window)
  const orders = await addKeyedRoute(t)
  await createSingleAttemptClient().operation('checkout').run(createPostAction(orders))
  await assertRejects(api.operation('checkout').run(createPostAction(orders)), {
    kind: 'busy',
    outcome: 'applied',
  })
  advanceWallClock(501)
  assertEqual(await api.operation('checkout').run(createPostAction(orders)), { effect: 2 })
})

test('another tab takes over the retained key, but has no body to retry with', async (t) => {
  const { orders, operation, key } = await createUnresolvedOperation(t)
  operation.subscribe(() => {})
  const secondTabOperation = createSubscribedOperation((await openSecondTab(t)).api, 'checkout')
  await waitForStatus(secondTabOperation, 'unknown')
  assertFields(secondTabOperation.state, { key, canRetry: false, durable: true })
  await assertRejects(secondTabOperation.retry(), { kind: 'unresolved' })
  await assertRejects(secondTabOperation.run(createPostAction(orders, { card: 'other' })), {
    kind: 'unresolved',
  })
  await secondTabOperation.run(createPostAction(orders))
  await waitForStatus(operation, 'succeeded')
  assertFields(operation.state, { canRetry: false, error: undefined })
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a stale tab cannot retry what another has finished', {
  remove: ['BroadcastChannel'],
}, async (t) => {
  const options = { name: 'checkout', repeatWindow: 0 }
  const { orders, operation } = await createUnresolvedOperation(t, { operation: options })
  await (await openSecondTab(t)).api.operation(options).run(createPostAction(orders))
  await getRejection(operation.retry())
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a stale tab cannot settle or discard a newer unresolved write', {
  remove: ['BroadcastChannel'],
}, async (t) => {
  const options = { name: 'checkout', repeatWindow: 0 }
  const { orders, operation } = await createUnresolvedOperation(t, { operation: options })
  const secondTabOperation = (await openSecondTab(t)).api.operation(options)
  await secondTabOperation.run(createPostAction(orders))
  await orders.setResponses([{ commit: true, drop: true }, {}])
  await assertUnknownOutcome(
    secondTabOperation.run(createPostAction(orders, { card: 'next purchase' })),
  )
  await operation.settle('the first purchase').catch(() => {})
  await secondTabOperation.run(createPostAction(orders, { card: 'next purchase' }))
  await assertRouteCounts(orders, 4, 2, 2)
})

test('a start that ends before the journal is read still reports the stored unknown outcome', async (t) => {
  const { orders } = await createUnresolvedOperation(t)
  const secondTabOperation = (await openSecondTab(t)).api.operation('checkout')
  const run = secondTabOperation.run(createPostAction(orders))
  secondTabOperation.cancel()
  await assertRejects(run, { kind: 'aborted', outcome: 'unknown' })
  assertFields(secondTabOperation.state, { status: 'unknown' })
})

test('when a tab closes mid-request, the other shows unknown and finishes it', async (t) => {
  const { page, api } = await openSecondTab(t)
  const firstTabOperation = createSubscribedOperation(createSingleAttemptClient(), ONCE)
  const { orders, run, key } = await startPendingOperation(t, ONCE, api)
  run.catch(() => {})
  await waitForStatus(firstTabOperation, 'pending')
  page.close()
  await waitForStatus(firstTabOperation, 'unknown')
  assertFields(firstTabOperation.state, { key, disabled: false })
  await t.openGate('response')
  await orders.waitForEffects()
  await firstTabOperation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('cancel ends a run in another tab', async (t) => {
  const firstTabOperation = createSubscribedOperation(createSingleAttemptClient(), ONCE)
  const { orders, run, key } = await startPendingOperation(t, ONCE, (await openSecondTab(t)).api)
  await waitForStatus(firstTabOperation, 'pending')
  firstTabOperation.cancel()
  await assertRejects(run, { kind: 'aborted', outcome: 'unknown' })
  await orders.waitUntilIdle()
  await waitForStatus(firstTabOperation, 'unknown')
  assertFields(firstTabOperation.state, { key, disabled: false })
})

test('a run that exceeds its lease is taken over, and cannot write again', async (t) => {
  const { page, api } = await openSecondTab(t)
  const advanceWallClock = freezeWallClock(page.window)
  const [orders, confirms] = [await addKeyedRoute(t), await addKeyedRoute(t)]
  const [firstWrite, dialog] = [createDeferred(), createDeferred()]
  const runCheckout = (pause) => async (http) => {
    firstWrite.resolve(await createPostAction(orders)(http))
    await pause
    await createPostAction(confirms)(http)
  }
  const blocked = getRejection(api.operation(ONCE).run(runCheckout(dialog.promise)))
  await firstWrite.promise
  advanceWallClock(3_600_000)
  await createSingleAttemptClient().operation(ONCE).run(runCheckout())
  dialog.resolve()
  await blocked
  await assertRouteCounts(orders, 2, 1, 1)
  await assertRouteCounts(confirms, 1, 1, 1)
})

test('a lock is held only while a run is pending', async (t) => {
  const countLocks = async () => Object.values(await navigator.locks.query()).flat().length
  const { operation, run } = await startPendingOperation(t)
  operation.subscribe(() => {})
  assertEqual((await navigator.locks.query()).held.length, 1)
  await t.openGate('response')
  await run
  await waitUntil(async () => (await countLocks()) === 0)
})

for (const [scripted, outcome] of [
  [{ hang: true }, 'unknown'],
  [{}, 'applied'],
]) {
  test(`fn's own write reports ${outcome} when the journal refuses its start`, async (t) => {
    const orders = await addKeyedRoute(t, scripted)
    const first = createSingleAttemptClient().operation(ONCE).run(createPostAction(orders))
    await (scripted.hang ? orders.waitForRequests() : first)
    let write
    const run = (await openSecondTab(t)).api.operation(ONCE).run((http) => {
      write = createPostAction(orders)(http)
      return write
    })
    await assertRejects(run, { outcome })
    await assertRejects(write, { outcome })
  })
}

test("a stale tab's cancelled start reports the other tab's unknown outcome, in fn too", {
  remove: ['BroadcastChannel'],
}, async (t) => {
  const { api } = await openSecondTab(t)
  const staleOperation = api.operation('checkout')
  await staleOperation.discard()
  const { orders } = await createUnresolvedOperation(t)
  let write
  const run = staleOperation.run((http) => {
    write = createPostAction(orders)(http)
    return write
  })
  staleOperation.cancel()
  await Promise.all([assertUnknownOutcome(run), assertUnknownOutcome(write)])
})

test("a cancelled start reports the other tab's success, in fn too", async (t) => {
  const orders = await addKeyedRoute(t)
  const { api } = await openSecondTab(t)
  await createSingleAttemptClient().operation(ONCE).run(createPostAction(orders))
  const lateOperation = api.operation(ONCE)
  let write
  const run = lateOperation.run((http) => {
    write = createPostAction(orders)(http)
    return write
  })
  lateOperation.cancel()
  const outcome = /^(unknown|applied)$/
  await Promise.all([
    assertRejects(run, { outcome }, 'The run'),
    assertRejects(write, { outcome }, 'The write'),
  ])
})

test('a run that is cancelled from another tab before its write sends nothing', async (t) => {
  const blocked = createDeferred()
  const orders = await addKeyedRoute(t)
  const firstTabOperation = createSubscribedOperation(createSingleAttemptClient(), ONCE)
  const { api } = await openSecondTab(t)
  const run = api
    .operation(ONCE)
    .run((http) => blocked.promise.then(() => createPostAction(orders)(http)))
  await waitForStatus(firstTabOperation, 'pending')
  firstTabOperation.cancel()
  await assertRejects(run, { kind: 'aborted', outcome: 'not-sent' })
  await firstTabOperation.run(createPostAction(orders))
  blocked.resolve()
  await assertRouteCounts(orders, 1, 1, 1)
})

test("a listener outlives its unreferenced client, and still receives another tab's updates", async (t) => {
  const orders = await addKeyedRoute(t)
  const notified = createDeferred()
  createSingleAttemptClient()
    .operation(ONCE)
    .subscribe(({ status }) => status === 'succeeded' && notified.resolve())
  const { api } = await openSecondTab(t)
  await api.unresolved()
  await collectGarbage()
  await api.operation(ONCE).run(createPostAction(orders))
  await notified.promise
  await assertRouteCounts(orders, 1, 1, 1)
})

test('a run outlives its unreferenced client, and can still be cancelled from another tab', async (t) => {
  const secondTabOperation = createSubscribedOperation((await openSecondTab(t)).api, ONCE)
  const runPromise = createSingleAttemptClient()
    .operation(ONCE)
    .run(() => new Promise(() => {}))
  await waitForStatus(secondTabOperation, 'pending')
  await collectGarbage()
  secondTabOperation.cancel()
  await assertRejects(runPromise, { kind: 'aborted', outcome: 'not-sent' })
})
