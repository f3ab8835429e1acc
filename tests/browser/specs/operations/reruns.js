// A rerun's write is matched to a retained one only if it is identical, and never receives another
// request's response.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRouteCounts,
  DROPPED_RESPONSE,
  freezeWallClock,
  getDistinctValues,
  getRejection,
  listEffectBodies,
  test,
} from '../../harness.js'

export const runsInNode = true

const UNRESOLVED = { kind: 'unresolved', outcome: 'unknown', message: /not sent.*memoizeValue/ }

/** Returns a function for `run` that posts each of `queue`, and removes it once it is applied. */
const createQueueAction = (route, queue) => async (http) => {
  for (; queue.length; queue.shift()) await http.post(route.url, { body: queue[0] })
}

for (const [label, name] of Object.entries({ named: 'checkout', unnamed: undefined })) {
  const createOperation = () => createSingleAttemptClient({ scope: 'ann' }).operation(name)

  for (const method of ['retry', 'run']) {
    test(`${label}: ${method}() continues a queue after its unresolved message`, async (t) => {
      const messages = await addKeyedRoute(t, [{}, DROPPED_RESPONSE, {}])
      const operation = createOperation()
      const sendQueue = createQueueAction(messages, ['a', 'b', 'c'])
      await assertUnknownOutcome(operation.run(sendQueue))
      await operation[method](sendQueue)
      assertEqual(await listEffectBodies(messages), ['a', 'b', 'c'])
      assertEqual(operation.state.status, 'succeeded')
    })
  }

  test(`${label}: a rerun continues a queue after its rejected message`, async (t) => {
    const messages = await addKeyedRoute(t, [{}, { status: 429 }, {}])
    const operation = createOperation()
    await getRejection(operation.run(createQueueAction(messages, ['a', 'b', 'c'])))
    await operation.retry()
    assertEqual(await listEffectBodies(messages), ['a', 'b', 'c'])
  })

  test(`${label}: a new write is refused until the last retained one is repeated`, async (t) => {
    const messages = await addKeyedRoute(t, [{}, DROPPED_RESPONSE, {}])
    const operation = createOperation()
    const sendAll = (...bodies) => operation.run(createQueueAction(messages, bodies))
    await assertUnknownOutcome(sendAll('a', 'b'))
    await assertRejects(sendAll('c'), UNRESOLVED)
    await assertRejects(sendAll('a', 'c'), UNRESOLVED)
    await sendAll('a', 'b', 'c')
    assertEqual(await listEffectBodies(messages), ['a', 'b', 'c'])
  })

  test(`${label}: a rerun cannot skip a write whose outcome is unknown`, async (t) => {
    const messages = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
    const operation = createOperation()
    const postMessage = (http, body) => http.post(messages.url, { body })
    await operation.run((http) => postMessage(http, 'a').catch(() => postMessage(http, 'b')))
    await assertRejects(operation.run(createQueueAction(messages, ['b', 'changed a'])), UNRESOLVED)
    assertEqual(await listEffectBodies(messages), ['a', 'b'])
  })

  test(`${label}: after a refusal, repeating a later write does not unlock it`, async (t) => {
    const [charges, logs] = [await addKeyedRoute(t), await addKeyedRoute(t, [DROPPED_RESPONSE, {}])]
    const operation = createOperation()
    let timestamp = 0
    const submitPayment = async (http) => {
      const chargeCard = () => http.post(charges.url, { json: ++timestamp })
      const isCharged = await chargeCard().then(Boolean, () => false)
      await http.post(logs.url)
      if (!isCharged) await chargeCard()
    }
    await assertUnknownOutcome(operation.run(submitPayment))
    await assertRejects(operation.run(submitPayment), UNRESOLVED)
    await assertRouteCounts(charges, 1, 1, 1)
  })

  test(`${label}: the resend in retry() never unlocks a changed request`, async (t) => {
    const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
    const operation = createOperation()
    let timestamp = 0
    const submitPayment = (http) => {
      const sendWrite = () => http.post(orders.url, { json: ++timestamp })
      return timestamp ? sendWrite().catch(sendWrite) : sendWrite()
    }
    await assertUnknownOutcome(operation.run(submitPayment))
    for (const startRun of [operation.retry, operation.retry, () => operation.run(submitPayment)]) {
      await assertRejects(startRun(), UNRESOLVED)
      assertEqual(operation.state.status, 'applied')
    }
    assertEqual(getDistinctValues(await assertRouteCounts(orders, 2, 1, 1), 'body'), ['1'])
  })

  for (const [status, response] of Object.entries({
    applied: {},
    failed: { status: 402, headers: { 'Idempotent-Replayed': 'true' } },
  })) {
    test(`${label}: a retry that catches its refusal is ${status}, not succeeded`, async (t) => {
      const orders = await addKeyedRoute(t, [{ drop: true }, response])
      const operation = createOperation()
      let timestamp = 0
      await operation.run((http) => http.post(orders.url, { json: ++timestamp }).catch(() => {}))
      await operation.retry()
      assertEqual(operation.state.status, status)
      assertFields(operation.state.error, UNRESOLVED)
    })
  }

  test(`${label}: memoizeValue keeps a value until the keys are released`, async (t) => {
    const orders = await addKeyedRoute(t, [{ ...DROPPED_RESPONSE, times: 2 }, {}])
    const operation = createSingleAttemptClient({ scope: 'ann' }).operation({
      name,
      repeatWindow: 0,
    })
    let counter = 0
    const submitPayment = async (http) => {
      const nonce = http.memoizeValue(() => ++counter)
      const token = await http.extend({}).memoizeValue(async () => ++counter)
      return http.post(orders.url, { json: [nonce, token] }).json()
    }
    await assertUnknownOutcome(operation.run(submitPayment))
    await assertUnknownOutcome(operation.retry())
    assertEqual(await operation.run(submitPayment), { effect: 1 })
    assertEqual(await operation.run(submitPayment), { effect: 2 })
    assertEqual(await listEffectBodies(orders), ['[1,2]', '[3,4]'])
  })

  test(`${label}: memoizeValue keeps neither a declined token nor a failure`, async (t) => {
    const orders = await addKeyedRoute(t)
    const charges = await addKeyedRoute(t, [{ status: 402 }, {}])
    const operation = createOperation()
    const tokens = [() => Promise.reject(new Error('offline')), () => 'declined', () => 'valid']
    const runCheckout = async (http) => {
      await http.post(orders.url, { json: http.memoizeValue(Math.random) })
      await http.post(charges.url, { body: await http.memoizeValue(() => tokens.shift()()) })
    }
    assertFields(await getRejection(operation.run(runCheckout)), { message: 'offline' })
    await assertRejects(operation.retry(), { status: 402 })
    await operation.retry()
    await assertRouteCounts(orders, 3, 1, 1)
    assertEqual(await listEffectBodies(charges), ['valid'])
  })

  test(`${label}: identical parallel writes each keep their key in a retry loop`, async (t) => {
    const orders = await addKeyedRoute(t, [{ ...DROPPED_RESPONSE, times: 2 }, {}])
    const postOrder = createPostAction(orders)
    await createOperation().run(async (http) => {
      await Promise.allSettled([postOrder(http), postOrder(http)])
      await Promise.all([postOrder(http), postOrder(http)])
    })
    await assertRouteCounts(orders, 4, 2, 2)
  })

  for (const [variant, sendWrite] of Object.entries({
    'http.fetch': (http, url) => http.fetch(url, { method: 'POST' }),
    'stream: true': (http, url) => http.post(url, { stream: true }),
  })) {
    test(`${label}: a write whose streamed body breaks keeps its key: ${variant}`, async (t) => {
      const orders = await addKeyedRoute(t, [{ chunks: ['{', { gate: 'end' }], end: 'drop' }, {}])
      await createOperation().run(async (http) => {
        const response = await sendWrite(http, orders.url)
        await t.openGate('end')
        await getRejection(response.text())
        await (await sendWrite(http, orders.url)).body.cancel()
      })
      await assertRouteCounts(orders, 2, 1, 1)
    })
  }

  test(`${label}: a key is reused for one minute after a 409 rejection`, async (t) => {
    const advanceClock = freezeWallClock()
    const names = await t.addRoute({ status: 409, json: { error: 'name taken' } })
    const operation = createOperation()
    const registerName = (userName) =>
      assertRejects(operation.run(createPostAction(names, userName)), { outcome: 'rejected' })
    await registerName('ann')
    await registerName('corrected')
    assertEqual(operation.state.status, 'failed')
    advanceClock(59_000)
    await registerName('ann')
    advanceClock(61_000)
    await registerName('ann')
    const [first, , repeat] = await assertRouteCounts(names, 4, 3, 0)
    assertEqual(repeat.key, first.key)
  })

  test(`${label}: a run may make 1000 writes, and a rerun finds each key`, async () => {
    const keys = []
    const fetch = async (_, { headers }) => {
      keys.push(new Headers(headers).get('Idempotency-Key'))
      return new Response(null, { status: 204 })
    }
    const operation = createSingleAttemptClient({ scope: 'ann', fetch }).operation(name)
    const postAll = (http) =>
      Promise.all(Array.from({ length: 1001 }, (_, json) => http.post('https://a.test/', { json })))
    await assertRejects(operation.run(postAll), { kind: 'invalid', message: /1000/ })
    await getRejection(operation.retry())
    assertEqual([keys.length, new Set(keys).size], [2000, 1000])
  })
}

test('a write that is cancelled before it is sent is never reported as applied', async (t) => {
  const orders = await addKeyedRoute(t, { text: 'not JSON' })
  const operation = createSingleAttemptClient().operation()
  await assertRejects(operation.run(createPostAction(orders)), { outcome: 'applied' })
  const postOther = createPostAction(orders, { card: 'other' }, { signal: AbortSignal.abort() })
  await operation.run((http) => assertRejects(postOther(http), { outcome: 'unknown' }))
})

test('only a repeat of a successful request is refused as applied', async (t) => {
  freezeWallClock()
  const notes = await addKeyedRoute(t)
  const api = createSingleAttemptClient({ scope: 'ann' })
  const saveNote = (body) => api.post(notes.url, { body, operation: 'save' })
  await saveNote('Hel')
  await assertRejects(saveNote('Hel'), { kind: 'busy', outcome: 'applied' })
  await assertRejects(saveNote('Hello'), { kind: 'busy', outcome: 'unknown' })
})

test('`once` on a later handle applies to an older handle of that name', async (t) => {
  const orders = await addKeyedRoute(t)
  const api = createSingleAttemptClient({ scope: 'ann' })
  const olderHandle = api.operation({ name: 'checkout', once: undefined, repeatWindow: 0 })
  api.operation({ name: 'checkout', once: true })
  await olderHandle.run(createPostAction(orders))
  await assertRejects(olderHandle.run(createPostAction(orders)), { kind: 'done' })
  await assertRouteCounts(orders, 1, 1, 1)
})

test('a redirected write that ends in an unmarked 200 is unknown', async (t) => {
  const orderList = await t.addRoute({ json: [] })
  const orders = await t.addRoute({ status: 301, headers: { Location: orderList.url } })
  const operation = createSingleAttemptClient().operation()
  await assertUnknownOutcome(operation.run(createPostAction(orders)))
  assertEqual(operation.state.status, 'unknown')
})
