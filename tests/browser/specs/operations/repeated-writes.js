// Which request and key are sent when a run's function repeats a write.

import { addKeyedRoute } from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRequestCount,
  createFastRetryClient,
  DROPPED_RESPONSE,
  getDistinctValues,
  test,
} from '../../harness.js'

const UNKNOWN_NETWORK_ERROR = { kind: 'network', outcome: 'unknown' }
const UNRESOLVED = { kind: 'unresolved', outcome: 'unknown' }

const createIdempotentClient = () => createFastRetryClient({ idempotency: true, retry: false })
const ignoreError = () => {}

for (const [label, name] of Object.entries({ named: 'checkout', unnamed: undefined })) {
  const createOperation = () => createIdempotentClient().operation(name)

  test(`${label}: a retry that gains a first POST is refused, and keeps its key`, async (t) => {
    const [sessions, orders] = [
      await addKeyedRoute(t),
      await addKeyedRoute(t, [DROPPED_RESPONSE, {}]),
    ]
    const { run, retry } = createOperation()
    let isStale = false
    const submitPayment = async (http) => {
      if (isStale) await http.post(sessions.url)
      return http.post(orders.url).json()
    }
    await assertRejects(run(submitPayment), UNKNOWN_NETWORK_ERROR)
    isStale = true
    await assertRejects(retry(), UNRESOLVED)
    await assertRequestCount(sessions, 0)
    await assertRequestCount(orders, 2, 1)
    isStale = false
    assertEqual(await retry(), { effect: 1 })
    assertEqual(getDistinctValues(await assertRequestCount(orders, 3, 1), 'key').length, 1)
  })

  test(`${label}: a retry that skips its first write resends the unresolved write`, async (t) => {
    const [orders, confirms] = [
      await addKeyedRoute(t),
      await addKeyedRoute(t, [DROPPED_RESPONSE, { json: 'confirmed' }]),
    ]
    const { run, retry } = createOperation()
    let order
    let tokenCount = 0
    const submitPayment = async (http) => {
      order ??= await http.post(orders.url).json()
      await http.post(confirms.url, {
        json: { order, token: ++tokenCount },
        searchParams: { tokens: tokenCount },
      })
    }
    await assertRejects(run(submitPayment), UNKNOWN_NETWORK_ERROR)
    await assertRejects(retry(), UNRESOLVED)
    await assertRequestCount(orders, 1, 1)
    const [first, second] = await assertRequestCount(confirms, 2, 1)
    assertFields(second, { key: first.key, url: first.url, body: first.body })
  })

  test(`${label}: a retry repeats its requests in order, including rejected ones`, async (t) => {
    const orders = await addKeyedRoute(t, [{ status: 400 }, DROPPED_RESPONSE, { status: 400 }, {}])
    const { run, retry } = createOperation()
    let tokenCount = 0
    const submitPayment = async (http) => {
      const createToken = () => http.memoizeValue(() => ++tokenCount)
      await http.post(orders.url, { json: createToken() }).catch(ignoreError)
      return http.post(orders.url, { json: createToken() }).json()
    }
    await assertRejects(run(submitPayment), UNKNOWN_NETWORK_ERROR)
    assertEqual(await retry(), { effect: 1 })
    const requests = await assertRequestCount(orders, 4, 1)
    assertEqual(requests.map(({ body }) => body).join(), '1,2,1,2')
    assertEqual(requests[3].key, requests[1].key)
  })

  test(`${label}: a retry loop inside fn keeps the key of a write with a dropped response`, async (t) => {
    const orders = await addKeyedRoute(t, [DROPPED_RESPONSE, DROPPED_RESPONSE, {}])
    const operation = createOperation()
    await operation.run(async (http) => {
      const submitPayment = () => http.post(orders.url, { json: 1 })
      await submitPayment().catch(submitPayment).catch(submitPayment)
      // No write is unresolved now, so this is a second order.
      await submitPayment()
    })
    assertEqual(operation.state.status, 'succeeded')
    assertEqual(
      getDistinctValues((await assertRequestCount(orders, 4, 2)).slice(0, 3), 'key').length,
      1,
    )
  })

  test(`${label}: a retry loop inside fn keeps the key of a write with a truncated response`, async (t) => {
    const orders = await addKeyedRoute(t, [{ chunks: ['{"eff'], end: 'hang' }, {}])
    const controller = new AbortController()
    const abortMidBodyOptions = {
      signal: controller.signal,
      onDownloadProgress: () => controller.abort(),
    }
    await createOperation().run(async (http) => {
      await assertRejects(http.post(orders.url, abortMidBodyOptions), {
        kind: 'aborted',
        outcome: 'applied',
      })
      await http.post(orders.url)
    })
    assertEqual(getDistinctValues(await assertRequestCount(orders, 2, 1), 'key').length, 1)
  })

  test(`${label}: a retry that skips one of two writes to a path resends the other`, async (t) => {
    const items = await addKeyedRoute(t, [{}, DROPPED_RESPONSE, {}])
    const { run, retry } = createOperation()
    const remainingItems = ['first', 'second']
    const addItems = async (http) => {
      for (; remainingItems.length; remainingItems.shift())
        await http.post(items.url, { body: remainingItems[0] })
    }
    await assertRejects(run(addItems), UNKNOWN_NETWORK_ERROR)
    await retry()
    assertEqual((await assertRequestCount(items, 3, 2)).at(-1).body, 'second')
  })

  test(`${label}: a retry layer inside fn is refused on a server without idempotency support`, async (t) => {
    const orders = await t.addRoute([DROPPED_RESPONSE, {}])
    const operation = createFastRetryClient({ retry: false }).operation(name)
    const runPromise = operation.run((http) =>
      http.post(orders.url).catch(() => http.post(orders.url)),
    )
    await assertRejects(runPromise, UNRESOLVED)
    assertEqual(operation.state.status, 'unknown')
    await assertRequestCount(orders, 1, 1)
  })

  test(`${label}: in a retry, a retry layer inside fn repeats the same request`, async (t) => {
    const orders = await addKeyedRoute(t, [{ ...DROPPED_RESPONSE, times: 3 }, {}])
    const { run, retry } = createOperation()
    let tokenCount = 0
    const submitPayment = (http) => {
      const json = http.memoizeValue(() => ++tokenCount)
      const sendWrite = () => http.post(orders.url, { json })
      return sendWrite().catch(sendWrite)
    }
    await assertRejects(run(submitPayment), UNKNOWN_NETWORK_ERROR)
    await retry()
    assertEqual(getDistinctValues(await assertRequestCount(orders, 4, 1), 'body'), ['1'])
  })
}

test('a one-request operation can be retried after its signal aborted', async (t) => {
  const orders = await addKeyedRoute(t, [{ commit: true, hang: true }, {}])
  const api = createIdempotentClient()
  const controller = new AbortController()
  const call = api.post(orders.url, { operation: 'pay', signal: controller.signal }).json()
  await orders.waitForEffects()
  controller.abort()
  await assertRejects(call, { kind: 'aborted', outcome: 'unknown' })
  assertEqual(await api.operation('pay').retry(), { effect: 1 })
  await assertRequestCount(orders, 2, 1)
})

test('a one-request operation can be retried after its stream was truncated', async (t) => {
  const orders = await t.addRoute([
    { chunks: ['{', { gate: 'cut' }], end: 'drop' },
    { json: 'paid' },
  ])
  const api = createIdempotentClient()
  const onEvent = ({ type }) => type === 'result' && t.openGate('cut')
  const call = api.post(orders.url, { operation: 'pay', stream: true, onEvent }).json()
  await assertRejects(call, { kind: 'network', outcome: 'applied' })
  assertEqual(await api.operation('pay').retry(), 'paid')
  assertEqual(getDistinctValues(await assertRequestCount(orders, 2), 'key').length, 1)
})
