// With `idempotency.resolve`, named operations whose outcome is unknown are resolved by themselves.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  openSecondTab,
  waitForStatus,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertInRange,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  DROPPED_RESPONSE,
  installVirtualClock,
  test,
  waitUntil,
} from '../../harness.js'

const ONCE = { name: 'checkout', once: true }
const RUNNING = { json: { state: 'running' } }
const CLOSED = { json: { state: 'closed' } }

const createCompleted = (status) => ({
  json: { state: 'completed', response: { status, headers: {}, body: '{}' } },
})
const getResolveOptions = (lookUps) => ({ scope: 'ann', idempotency: { resolve: lookUps.url } })

/** Leaves a one-request operation unknown, through a client that does not resolve it. */
async function createUnknownRequest(t, options) {
  const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
  const api = createSingleAttemptClient({ scope: 'ann', ...options })
  const { key } = await assertUnknownOutcome(api.post(orders.url, { operation: ONCE }))
  return { orders, api, key }
}

for (const [label, lookUpResponse, status] of [
  ['a stored 201', createCompleted(201), 'succeeded'],
  ['a stored 402', createCompleted(402), 'failed'],
  ['closed', CLOSED, 'failed'],
]) {
  test(`at start-up, ${label} makes the operation ${status} in every tab`, async (t) => {
    const { orders, api, key } = await createUnknownRequest(t)
    const lookUps = await t.addRoute(lookUpResponse)
    const secondTab = await openSecondTab(t, getResolveOptions(lookUps))
    await waitForStatus(api.operation(ONCE), status)
    assertFields(secondTab.api.operation(ONCE).state, { status, disabled: status === 'succeeded' })
    assertEqual(await api.unresolved(), [])
    const [{ body, headers }] = await assertRequestCount(lookUps, 1)
    assertEqual([JSON.parse(body).key, headers['idempotency-scope']], [key, 'ann'])
    assertInRange(JSON.parse(body).ageMs, 0, 600_000)
    await assertRequestCount(orders, 1)
  })
}

test('a run that did not finish becomes applied, and retry() finishes it', async (t) => {
  const lookUps = await t.addRoute([RUNNING, createCompleted(201)])
  const [orders, confirmations] = [
    await addKeyedRoute(t, [DROPPED_RESPONSE, {}]),
    await addKeyedRoute(t),
  ]
  const operation = createSingleAttemptClient(getResolveOptions(lookUps)).operation(ONCE)
  const runCheckout = (http) =>
    createPostAction(orders)(http).then(() => createPostAction(confirmations)(http))
  const { key } = await assertUnknownOutcome(operation.run(runCheckout))
  await waitForStatus(operation, 'applied')
  await waitUntil(() => operation.state.error.outcome === 'applied')
  assertFields(operation.state, { key, canRetry: true })
  await operation.retry()
  await assertRouteCounts(orders, 2, 1, 1)
  await assertRouteCounts(confirmations, 1, 1, 1)
})

test('a function that returns its only write succeeds', async (t) => {
  const lookUps = await t.addRoute([RUNNING, createCompleted(201)])
  const orders = await addKeyedRoute(t, DROPPED_RESPONSE)
  const operation = createSingleAttemptClient(getResolveOptions(lookUps)).operation(ONCE)
  await assertUnknownOutcome(operation.run(createPostAction(orders)))
  await waitForStatus(operation, 'succeeded')
  assertFields(operation.state, { error: undefined, disabled: true })
})

test('a closed key frees a changed request, and resumes the queue', async (t) => {
  const lookUps = await t.addRoute([RUNNING, CLOSED])
  const orders = await addKeyedRoute(t, [{ drop: true }, {}])
  const api = createSingleAttemptClient(getResolveOptions(lookUps))
  const operation = api.operation({ name: 'checkout', concurrency: 'queue' })
  const [first, second] = ['a', 'b'].map((card) => operation.run(createPostAction(orders, card)))
  await assertUnknownOutcome(first)
  assertEqual(await second, { effect: 1 })
  await assertRouteCounts(orders, 2, 2, 1)
})

test('any other result stays unknown, and `online` looks the key up again', async (t) => {
  const { api } = await createUnknownRequest(t)
  const inconclusive = ['running', 'interrupted', 'expired'].map((state) => ({ json: { state } }))
  const responses = [...inconclusive, { status: 401 }, { text: '<html>' }, createCompleted(500)]
  const lookUps = await t.addRoute(responses)
  const { page } = await openSecondTab(t, getResolveOptions(lookUps))
  const goOnlineUntil = (condition) =>
    waitUntil(() => page.window.dispatchEvent(new page.window.Event('online')) && condition())
  await goOnlineUntil(async () => (await lookUps.getRequests()).length > responses.length)
  assertEqual((await api.unresolved()).length, 1)
  await lookUps.setResponses(CLOSED)
  await goOnlineUntil(() => api.operation(ONCE).state.status === 'failed')
})

test('look-ups back off to one in five minutes, and end with the operation', {
  remove: ['indexedDB'],
}, async () => {
  const clock = installVirtualClock()
  const lookUpTimes = []
  const resolve = () => {
    lookUpTimes.push(Date.now())
    return { state: 'running' }
  }
  const fetch = async () => new Response(null, { status: 504 })
  const api = createSingleAttemptClient({ scope: 'ann', fetch, idempotency: { resolve } })
  await assertUnknownOutcome(api.post('/orders', { operation: ONCE }))
  await clock.advance(3_600_000)
  const delays = lookUpTimes.slice(1).map((time, index) => time - lookUpTimes[index])
  assertInRange(delays[0], 500, 1000)
  assertInRange(delays.at(-1), 150_000, 300_000)
  await api.operation(ONCE).discard()
  lookUpTimes.length = 0
  await clock.advance(3_600_000)
  assertEqual([lookUpTimes, clock.getTimerCount()], [[], 0])
})

test("another API's record and another user's are never looked up", async (t) => {
  const lookUps = await t.addRoute(CLOSED)
  const billing = await createUnknownRequest(t, { apiId: 'billing' })
  const otherUser = await createUnknownRequest(t, { scope: 'bob' })
  const orders = await addKeyedRoute(t, DROPPED_RESPONSE)
  const { key } = await assertUnknownOutcome(
    createSingleAttemptClient({ scope: 'ann' }).post(orders.url, { operation: 'own' }),
  )
  const { api } = await openSecondTab(t, getResolveOptions(lookUps))
  await waitForStatus(api.operation('own'), 'failed')
  assertEqual(
    (await lookUps.getRequests()).map(({ body }) => JSON.parse(body).key),
    [key],
  )
  for (const other of [billing, otherUser]) assertEqual((await other.api.unresolved()).length, 1)
})

test('records are resolved once the user has signed in', async (t) => {
  const { api } = await createUnknownRequest(t)
  const lookUps = await t.addRoute(createCompleted(200))
  let session
  let scopeReadCount = 0
  const scope = () => ++scopeReadCount && session.user
  await openSecondTab(t, { ...getResolveOptions(lookUps), scope })
  await waitUntil(() => scopeReadCount)
  session = { user: 'ann' }
  await waitForStatus(api.operation(ONCE), 'succeeded')
  await assertRejects(api.post('/orders', { operation: ONCE }), { kind: 'done' })
})
