// When an operation retains or releases a key, and which writes it allows meanwhile.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  waitUntilLoaded,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  DROPPED_RESPONSE,
  freezeWallClock,
  getDistinctValues,
  getRejection,
  test,
  UUID_PATTERN,
} from '../../harness.js'

const UNRESOLVED = { kind: 'unresolved', outcome: 'unknown' }

for (const [label, name] of Object.entries({ named: 'checkout', unnamed: undefined })) {
  test(`${label}: paying again after only 504s uses the same key`, async (t) => {
    const orders = await addKeyedRoute(t, [{ commit: true, status: 504, times: 3 }, {}])
    const operation = createSingleAttemptClient({ retry: { baseDelay: 1 } }).operation(name)
    const { key } = await assertRejects(operation.run(createPostAction(orders)), {
      status: 504,
      outcome: 'unknown',
    })
    assertFields(operation.state, { status: 'unknown', key, disabled: false, canRetry: true })
    assertEqual(key, UUID_PATTERN)
    assertEqual(await operation.run(createPostAction(orders)), { effect: 1 })
    assertFields(operation.state, { status: 'succeeded', key, error: undefined, canRetry: false })
    await assertRouteCounts(orders, 4, 1, 1)
  })

  test(`${label}: another card after a decline gets a new key`, async (t) => {
    const orders = await addKeyedRoute(t, [{ status: 402, times: 2 }, {}])
    const operation = createSingleAttemptClient().operation(name)
    for (const _ of [1, 2])
      await assertRejects(operation.run(createPostAction(orders)), { outcome: 'rejected' })
    assertFields(operation.state, { status: 'failed', canRetry: false })
    await operation.run(createPostAction(orders, { card: 'other' }))
    await assertRouteCounts(orders, 3, 3, 1)
  })

  test(`${label}: while unknown, any other POST or PATCH is refused and the key is retained`, async (t) => {
    const { orders, operation, key } = await createUnresolvedOperation(t, { operation: { name } })
    const json = { card: 'visa' }
    const others = [
      createPostAction(orders, { card: 'other' }),
      createPostAction(orders, json, { searchParams: { coupon: 'x' } }),
      (http) => http.post(`${orders.url}/gift`, { json }),
      (http) => http.patch(orders.url, { json }),
      (http) => http.post(orders.url),
      (http) => http.extend({ timeout: 90_000 }).post(orders.url, { json: {} }),
      (http) => http.fetch(orders.url, { method: 'POST', body: '{}' }),
    ]
    for (const other of others) {
      await assertRejects(operation.run(other), UNRESOLVED, `${other}`)
      assertFields(operation.state, { status: 'unknown', key, disabled: false })
    }
    await operation.run(createPostAction(orders))
    await assertRouteCounts(orders, 2, 1, 1)
  })

  test(`${label}: a second write with a dropped response is resent without duplicating the first`, async (t) => {
    const [orders, confirms] = [
      await addKeyedRoute(t),
      await addKeyedRoute(t, [DROPPED_RESPONSE, {}]),
    ]
    const operation = createSingleAttemptClient().operation(name)
    const runCheckout = async (http) =>
      createPostAction(confirms, await createPostAction(orders)(http))(http)
    const { key } = await assertUnknownOutcome(operation.run(runCheckout))
    assertFields(operation.state, { status: 'unknown', key })
    await operation.run(runCheckout)
    const [order] = await assertRouteCounts(orders, 2, 1, 1)
    await assertRouteCounts(confirms, 2, 1, 1)
    assertOk(order.key !== key, 'Both writes had one key')
  })
}

test('a key is released when nothing was sent', async (t) => {
  const orders = await addKeyedRoute(t)
  const operation = createSingleAttemptClient().operation('checkout')
  await waitUntilLoaded(operation)
  const unsentOptions = [
    { signal: AbortSignal.abort() },
    { headers: () => Promise.reject('no token') },
  ]
  for (const options of unsentOptions) {
    await assertRejects(operation.run(createPostAction(orders, { card: 'first' }, options)), {
      outcome: 'not-sent',
    })
    assertFields(operation.state, { status: 'failed' })
  }
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 1, 1, 1)
})

test('an unknown outcome persists after later 4xx responses and runs that send nothing', async (t) => {
  const { orders, operation, key } = await createUnresolvedOperation(t)
  const assertStillUnknown = async (fn, expected) => {
    await assertRejects(operation.run(fn), { ...expected, outcome: 'unknown' })
    assertFields(operation.state, { status: 'unknown', key })
  }
  for (const status of [400, 401, 404, 429]) {
    await orders.setResponses({ status })
    await assertStillUnknown(createPostAction(orders), { status })
  }
  await assertStillUnknown(createPostAction(orders, undefined, { signal: AbortSignal.abort() }), {
    kind: 'aborted',
  })
  await assertStillUnknown(
    createPostAction(orders, undefined, { headers: () => Promise.reject('no token') }),
  )
  await assertRouteCounts(orders, 5, 1, 1)
})

const FINAL_REJECTIONS = {
  'a stored 402': { status: 402, headers: { 'Idempotent-Replayed': 'false' } },
  'a replayed 400': { status: 400, headers: { 'Idempotent-Replayed': 'true' } },
}
for (const [label, scripted] of Object.entries(FINAL_REJECTIONS)) {
  test(`${label} in a later run resolves the unknown outcome and allows another card`, async (t) => {
    const orders = await addKeyedRoute(t, [{ drop: true }, scripted, {}])
    const operation = createSingleAttemptClient().operation('checkout')
    await assertUnknownOutcome(operation.run(createPostAction(orders)))
    await assertRejects(operation.run(createPostAction(orders)), { outcome: 'rejected' })
    assertFields(operation.state, { status: 'failed' })
    await operation.run(createPostAction(orders, { card: 'other' }))
    await assertRouteCounts(orders, 3, 2, 1)
  })
}

test('fn cannot release a key by catching its failure', async (t) => {
  const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
  const operation = createSingleAttemptClient().operation({ name: 'checkout', once: true })
  assertEqual(
    await operation.run((http) => createPostAction(orders)(http).catch(() => 'ignored')),
    'ignored',
  )
  assertFields(operation.state, { status: 'unknown', disabled: false })
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('fn cannot keep a declined key by throwing its own error', async (t) => {
  const orders = await addKeyedRoute(t, [{ status: 402 }, {}])
  const operation = createSingleAttemptClient().operation('checkout')
  const customError = new Error('Try another card')
  const run = operation.run((http) =>
    createPostAction(orders)(http).catch(() => Promise.reject(customError)),
  )
  assertOk((await getRejection(run)) === customError, 'run did not reject as fn did')
  assertFields(operation.state, { status: 'failed' })
  assertFields(operation.state.error, { kind: 'callback', outcome: 'rejected', cause: customError })
  await operation.run(createPostAction(orders, { card: 'other' }))
  await assertRouteCounts(orders, 2, 2, 1)
})

test('fn cannot release a key by returning without its write', async (t) => {
  const { orders, operation, key } = await createUnresolvedOperation(t)
  await operation.run(() => 'skipped')
  assertFields(operation.state, { status: 'unknown', key })
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a write that fn does not await still keeps its key', async (t) => {
  const orders = await addKeyedRoute(t, [{ ...DROPPED_RESPONSE, gate: 'response' }, {}])
  const operation = createSingleAttemptClient().operation({ name: 'checkout', repeatWindow: 0 })
  let write
  const run = operation.run((http) => {
    write = assertUnknownOutcome(createPostAction(orders)(http))
  })
  await orders.waitForRequests()
  await t.openGate('response')
  await Promise.all([run, write])
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('code that fails after a write leaves it applied, under its key', async (t) => {
  const orders = await addKeyedRoute(t)
  const operation = createSingleAttemptClient().operation('checkout')
  await getRejection(
    operation.run(async (http) => (await createPostAction(orders)(http)).missing.field),
  )
  assertFields(operation.state, { status: 'applied', canRetry: true, disabled: false })
  assertFields(operation.state.error, { kind: 'callback', outcome: 'applied' })
  const other = createPostAction(orders, { card: 'other' })
  await assertRejects(operation.run(other), { kind: 'unresolved', outcome: 'unknown' })
  assertEqual(await operation.run(createPostAction(orders)), { effect: 1 })
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a declined second write may change, while the first keeps its key', async (t) => {
  const [orders, charges] = [await addKeyedRoute(t), await addKeyedRoute(t, [{ status: 402 }, {}])]
  const operation = createSingleAttemptClient().operation('checkout')
  const runCheckout = (card) => async (http) => {
    await createPostAction(orders)(http)
    return createPostAction(charges, { card })(http)
  }
  await assertRejects(operation.run(runCheckout('first')), { status: 402 })
  assertFields(operation.state, { status: 'applied' })
  await operation.run(runCheckout('second'))
  await assertRouteCounts(orders, 2, 1, 1)
  await assertRouteCounts(charges, 2, 2, 1)
})

test('identical writes in one run are separate writes, also in parallel', async (t) => {
  const orders = await addKeyedRoute(t, [{}, DROPPED_RESPONSE, {}])
  const operation = createSingleAttemptClient().operation('checkout')
  const sendThreeWrites = (http) =>
    Promise.allSettled([1, 2, 3].map(() => createPostAction(orders)(http)))
  await operation.run(sendThreeWrites)
  assertFields(operation.state, { status: 'unknown' })
  await operation.run(sendThreeWrites)
  assertFields(operation.state, { status: 'succeeded' })
  await assertRouteCounts(orders, 6, 3, 3)
})

test('write indexes follow call order, however long the bodies take to read', async (t) => {
  const orders = await addKeyedRoute(t, DROPPED_RESPONSE)
  const operation = createSingleAttemptClient().operation('checkout')
  const sendBothWrites = (http) =>
    Promise.allSettled([
      http.post(orders.url, { body: new Blob(['x'.repeat(2 ** 20)]) }),
      http.post(orders.url, { body: 'small' }),
    ])
  await operation.run(sendBothWrites)
  await orders.setResponses({})
  await operation.run(sendBothWrites)
  await assertRouteCounts(orders, 4, 2, 2)
})

test('reads take no write index, and a failed read leaves nothing unresolved', async (t) => {
  const [carts, orders] = [
    await t.addRoute([{ drop: true }, {}]),
    await addKeyedRoute(t, [DROPPED_RESPONSE, {}]),
  ]
  const operation = createSingleAttemptClient().operation('checkout')
  await waitUntilLoaded(operation)
  await getRejection(operation.run((http) => http.get(carts.url)))
  assertFields(operation.state, { status: 'failed' })
  await assertUnknownOutcome(operation.run(createPostAction(orders)))
  await operation.run(async (http) => {
    await http.get(carts.url)
    await http.post(carts.url, { json: { query: 'total' }, safe: true })
    return createPostAction(orders)(http)
  })
  await assertRouteCounts(orders, 2, 1, 1)
  assertEqual(getDistinctValues(await carts.getRequests(), 'key'), [undefined])
})

test('a run that skips an applied write still reuses the key of the unresolved write', async (t) => {
  const [orders, confirms] = [
    await addKeyedRoute(t),
    await addKeyedRoute(t, [DROPPED_RESPONSE, {}]),
  ]
  const operation = createSingleAttemptClient().operation('checkout')
  await assertUnknownOutcome(
    operation.run((http) =>
      createPostAction(orders)(http).then(() => createPostAction(confirms)(http)),
    ),
  )
  await operation.run(createPostAction(confirms))
  await assertRouteCounts(confirms, 2, 1, 1)
})

test('a changed header does not change the write', async (t) => {
  const { orders, operation } = await createUnresolvedOperation(t)
  await operation.run(
    createPostAction(orders, undefined, { headers: { Authorization: 'Bearer renewed' } }),
  )
  const [, second] = await assertRouteCounts(orders, 2, 1, 1)
  assertEqual(second.headers.authorization, 'Bearer renewed')
})

function createForm(note, content) {
  const data = new FormData()
  data.append('note', note)
  data.append('scan', new File([content], 'scan.txt', { type: 'text/plain' }))
  return data
}
const BODY_FACTORIES = {
  'a form, by its fields': (text) => createForm(text, 'same'),
  'a form, by the bytes of its file': (text) => createForm('same', text),
  'a Blob': (text) => new Blob(['x'.repeat(300_000), text, 'x'.repeat(300_000)]),
  'a typed array': (text) => new TextEncoder().encode(text),
  URLSearchParams: (text) => new URLSearchParams({ text }),
}
for (const [label, body] of Object.entries(BODY_FACTORIES)) {
  test(`an identical body is distinguished from another of the same size: ${label}`, async (t) => {
    const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
    const operation = createSingleAttemptClient().operation('upload')
    const uploadText = (text) =>
      operation.run((http) => http.post(orders.url, { body: body(text) }))
    await assertUnknownOutcome(uploadText('one'))
    await assertRejects(uploadText('two'), UNRESOLVED)
    await uploadText('one')
    assertEqual(
      getDistinctValues(await assertRouteCounts(orders, 2, 1, 1), 'hash').length,
      1,
      'Distinct bodies',
    )
  })
}

test('a Request is the same write as its parts', async (t) => {
  const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
  const operation = createSingleAttemptClient().operation('checkout')
  const createRequestAction = (body) => (http) =>
    http(new Request(orders.url, { method: 'POST', body }))
  await assertUnknownOutcome(operation.run(createRequestAction('one')))
  await assertRejects(operation.run(createRequestAction('two')), UNRESOLVED)
  await operation.run((http) => http.post(orders.url, { body: 'one' }))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a changed PUT, or a DELETE, is sent after a PUT with an unknown outcome', async (t) => {
  const notes = await t.addRoute([DROPPED_RESPONSE, DROPPED_RESPONSE, {}])
  const operation = createSingleAttemptClient().operation('save')
  await assertUnknownOutcome(operation.run((http) => http.put(notes.url, { body: 'v1' })))
  await assertUnknownOutcome(operation.run((http) => http.put(notes.url, { body: 'v2' })))
  await operation.run((http) => http.delete(notes.url))
  assertFields(operation.state, { status: 'succeeded' })
  assertEqual(getDistinctValues(await assertRequestCount(notes, 3), 'body'), ['v1', 'v2', ''])
})

test('a PUT at the index of an unresolved POST does not release its key', async (t) => {
  const { orders, operation, key } = await createUnresolvedOperation(t, {
    operation: { name: 'a', repeatWindow: 0 },
  })
  const notes = await t.addRoute()
  await operation.run((http) => http.put(notes.url, { body: 'v1' }))
  assertFields(operation.state, { status: 'unknown', key })
  await assertRejects(operation.run(createPostAction(orders, { card: 'other' })), UNRESOLVED)
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

for (const idempotency of [undefined, false]) {
  test(`idempotency ${idempotency}: not even an identical POST is resent`, async (t) => {
    const { orders, operation } = await createUnresolvedOperation(t, { idempotency })
    assertFields(operation.state, { status: 'unknown', canRetry: false, disabled: false })
    await assertRejects(operation.run(createPostAction(orders)), UNRESOLVED)
    await assertRejects(operation.retry(), UNRESOLVED)
    await assertRequestCount(orders, 1)
    await operation.discard()
    await operation.run(createPostAction(orders))
    await assertRequestCount(orders, 2, 2)
  })
}

test('ttl, counted from the first send, ends resending but the outcome stays unknown', async (t) => {
  const advanceWallClock = freezeWallClock()
  const { orders, api, operation, key } = await createUnresolvedOperation(t, {
    idempotency: { ttl: 3_600_000 },
  })
  await orders.setResponses([DROPPED_RESPONSE, {}])
  advanceWallClock(3_000_000)
  await assertRejects(operation.run(createPostAction(orders)), { kind: 'network' })
  advanceWallClock(700_000)
  await assertRejects(operation.run(createPostAction(orders)), UNRESOLVED)
  await assertRejects(operation.retry(), UNRESOLVED)
  assertFields(operation.state, { status: 'unknown', canRetry: false, key })
  assertEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown', key }])
  await assertRouteCounts(orders, 2, 1, 1)
})

test("a caller's key is sent unchanged, and a new key does not bypass the unresolved write", async (t) => {
  const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
  const operation = createSingleAttemptClient({ idempotency: undefined }).operation('checkout')
  const submitPayment = (idempotencyKey) =>
    operation.run(createPostAction(orders, undefined, { idempotencyKey }))
  await assertRejects(submitPayment('order-17'), { outcome: 'unknown', key: 'order-17' })
  assertFields(operation.state, { status: 'unknown', key: 'order-17', canRetry: true })
  await assertRejects(submitPayment('order-18'), UNRESOLVED)
  await submitPayment('order-17')
  assertEqual(getDistinctValues(await assertRouteCounts(orders, 2, 1, 1), 'key'), ['order-17'])
})

test('a quoted key has the same format in every run', async (t) => {
  const { orders, operation } = await createUnresolvedOperation(t, {
    idempotency: { quoted: true },
  })
  await operation.run(createPostAction(orders))
  assertEqual((await assertRouteCounts(orders, 2, 1, 1))[0].key, /^"[\da-f-]{36}"$/)
})

test('a 409 in a later run is polled until the first request has finished', async (t) => {
  const orders = await addKeyedRoute(t, [{ gate: 'response' }, {}])
  const operation = createSingleAttemptClient({ retry: { attempts: 2, baseDelay: 1 } }).operation(
    'checkout',
  )
  const first = assertUnknownOutcome(operation.run(createPostAction(orders)))
  await orders.waitForRequests()
  operation.cancel()
  await first
  const second = operation.run(createPostAction(orders))
  await orders.waitForRequests(5)
  await t.openGate('response')
  assertEqual(await second, { effect: 1 })
  assertEqual(getDistinctValues(await orders.getRequests(), 'key').length, 1, 'Keys')
})

const PRECEDING_WRITES = {
  refused: (orders) => createPostAction(orders, { card: 'other' }),
  cancelled: (orders) =>
    createPostAction(orders, { card: 'other' }, { signal: AbortSignal.abort() }),
  invalid: (orders) => createPostAction(orders, { card: 'other' }, { timeout: -1 }),
}
for (const [label, first] of Object.entries(PRECEDING_WRITES)) {
  test(`an unresolved write gets no new key by following one that is ${label}`, async (t) => {
    const { orders, operation } = await createUnresolvedOperation(t)
    await operation.run((http) =>
      Promise.allSettled([first(orders)(http), createPostAction(orders)(http)]),
    )
    assertEqual(getDistinctValues(await orders.getRequests(), 'key').length, 1, 'Keys')
  })
}
