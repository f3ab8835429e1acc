// Operations belong to the signed-in user.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  openSecondTab,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  createDeferred,
  getRejection,
  installVirtualClock,
  test,
} from '../../harness.js'

test("one user never sees or resends another's operation", async (t) => {
  const { orders, key } = await createUnresolvedOperation(t, { scope: 'ann' })
  for (const scope of ['bob', 'an', 'anne', undefined]) {
    const api = createSingleAttemptClient({ scope })
    assertEqual(await api.unresolved(), [], `Unresolved for ${scope}`)
    await api.operation('checkout').run(createPostAction(orders))
  }
  await assertRouteCounts(orders, 5, 5, 5)
  const { api } = await openSecondTab(t, { scope: 'ann' })
  assertEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown', key }])
})

for (const [label, name] of Object.entries({ named: 'checkout', unnamed: undefined })) {
  test(`${label}: a handle follows the scope, and the first user's key is retained`, async (t) => {
    let user = 'ann'
    const { orders, operation, key } = await createUnresolvedOperation(t, {
      scope: () => user,
      operation: { name },
    })
    user = 'bob'
    assertFields(operation.state, {
      status: 'idle',
      key: undefined,
      error: undefined,
      canRetry: false,
    })
    await assertRejects(operation.retry(), { kind: 'invalid' })
    assertEqual(await operation.run(createPostAction(orders)), { effect: 2 })
    await operation.discard()
    user = 'ann'
    assertFields(operation.state, { status: 'unknown', key, data: undefined })
    assertEqual(await operation.run(createPostAction(orders)), { effect: 1 })
    await assertRouteCounts(orders, 3, 2, 2)
  })
}

test('once applies to each user separately', async (t) => {
  const orders = await addKeyedRoute(t)
  const api = createSingleAttemptClient()
  const claimGift = (scope) =>
    api.extend({ scope }).operation({ name: 'gift', once: true }).run(createPostAction(orders))
  await Promise.all([claimGift('ann'), claimGift('bob')])
  await assertRejects(claimGift('ann'), { kind: 'done' })
  await assertRouteCounts(orders, 2, 2, 2)
})

test('scopes and names that concatenate to the same string do not collide', async (t) => {
  const orders = await addKeyedRoute(t)
  const api = createSingleAttemptClient()
  const pairs = [':', ',', '/', ' ', '\n', '\0', ''].flatMap((separator) => [
    [`a${separator}b`, 'c'],
    ['a', `b${separator}c`],
  ])
  await Promise.all(
    pairs.map(([scope, name]) =>
      api.extend({ scope }).operation(name).run(createPostAction(orders)),
    ),
  )
  await assertRouteCounts(orders, 14, 14, 14)
})

test('a write is not retried for the next user, and stays unknown for the first', async (t) => {
  let user = 'ann'
  const orders = await addKeyedRoute(t, [{ gate: 'response', commit: true, status: 504 }, {}])
  const api = createSingleAttemptClient({ scope: () => user, retry: { baseDelay: 1 } })
  const run = assertUnknownOutcome(api.operation('checkout').run(createPostAction(orders)))
  const [{ key }] = await orders.waitForRequests()
  user = 'bob'
  await t.openGate('response')
  await run
  await assertRequestCount(orders, 1)
  assertEqual(await api.unresolved(), [])
  user = 'ann'
  assertEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown', key }])
})

test('the later writes of a run are not sent as the next user', async (t) => {
  // A result that is not stored within a second is reported as unknown, so the clock is stopped.
  installVirtualClock()
  let user = 'ann'
  const orders = await addKeyedRoute(t)
  const dialog = createDeferred()
  const run = createSingleAttemptClient({ scope: () => user })
    .operation('checkout')
    .run((http) => dialog.promise.then(() => createPostAction(orders)(http)))
  user = 'bob'
  dialog.resolve()
  await assertRejects(run, { outcome: 'not-sent' })
  await assertRequestCount(orders, 0)
})

test('a scope function that throws sends nothing, and leaves no pending run', async (t) => {
  const orders = await addKeyedRoute(t)
  let session = { user: 'ann' }
  const operation = createSingleAttemptClient({ scope: () => session.user }).operation('checkout')
  session = null
  await getRejection(operation.run(createPostAction(orders)))
  await assertRequestCount(orders, 0)
  session = { user: 'ann' }
  assertEqual(await operation.run(createPostAction(orders)), { effect: 1 })
})
