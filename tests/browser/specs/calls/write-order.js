// PUT, PATCH and DELETE calls to one URL and scope take effect in call order.

import { checkEachCase } from '../../../support/case-table.js'
import {
  assertEqual,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createFastRetryClient,
  createPendingPromise,
  createVirtualTimeClient,
  DROPPED_RESPONSE,
  flushMicrotasks,
  listEffectBodies,
  test,
  trackSettlement,
} from '../../harness.js'

export const runsInNode = true

const METHODS = ['put', 'patch', 'delete']
const createManualClient = (options) =>
  createVirtualTimeClient({ idempotency: true, ...options }, { manual: true })

test('a PATCH waits for the retry of an earlier PATCH, so the later text is stored', async (t) => {
  const note = await t.addRoute([{ status: 503 }, {}], { keys: true })
  const { api, clock, fetchCalls, waitForDelayEvents } = createManualClient({
    retry: { delay: () => 800 },
  })
  const first = api.patch(note.url, { body: 'Hel' })
  await waitForDelayEvents()
  await clock.advance(300)
  const second = api.patch(note.url, { body: 'Hello' })
  await clock.advance(499)
  assertEqual(fetchCalls.length, 1, 'Requests during the backoff')
  await clock.advance(2)
  await Promise.all([first, second])
  assertEqual(await listEffectBodies(note), ['Hel', 'Hello'])
})

test('a PATCH waits for the retry of an earlier PUT', async (t) => {
  const note = await t.addRoute([{ status: 503 }, {}], { keys: true })
  const { api, clock, waitForDelayEvents } = createManualClient()
  const first = api.put(note.url, { body: 'whole' })
  await waitForDelayEvents()
  const second = api.patch(note.url, { body: 'edit' })
  await clock.advance(1001)
  await Promise.all([first, second])
  assertEqual(await listEffectBodies(note), ['whole', 'edit'])
})

test('each of PUT, PATCH and DELETE waits for an earlier attempt that is in flight', async (t) => {
  const { api, fetchCalls } = createManualClient()
  const pairs = METHODS.flatMap((older) =>
    METHODS.map((newer) => [`${older} ${newer}`, [older, newer]]),
  )
  await checkEachCase(Object.fromEntries(pairs), async ([older, newer], gate) => {
    const note = await t.addRoute([{ gate }, {}], { keys: true })
    const first = api[older](note.url, { body: 'older' })
    await note.waitForRequests()
    const sendCount = fetchCalls.length
    const second = api[newer](note.url, { body: 'newer' })
    await flushMicrotasks()
    assertEqual(fetchCalls.length, sendCount, 'Requests while the first is in flight')
    await t.openGate(gate)
    await Promise.all([first, second])
    assertEqual(await listEffectBodies(note), ['older', 'newer'])
  })
})

test('PATCH calls made in one tick are applied in call order, through failures', async (t) => {
  const note = await t.addRoute(
    [{ status: 503 }, {}, DROPPED_RESPONSE, {}, { delay: 30 }, {}, { status: 502 }, {}],
    { keys: true },
  )
  const api = createFastRetryClient({ idempotency: true })
  const bodies = createArray(10, String)
  await Promise.all(bodies.map((body) => api.extend().patch(note.url, { body })))
  assertEqual(await listEffectBodies(note), bodies)
})

test('call order holds when an earlier call has a slow headers function or a Request body', async (t) => {
  const api = createFastRetryClient({ idempotency: true })
  const senders = {
    'slow headers': (url) => api.patch(url, { body: 'older', headers: flushMicrotasks }),
    'a Request': (url) => api(new Request(url, { method: 'PATCH', body: 'older' })),
  }
  await checkEachCase(senders, async (sendOlder) => {
    const note = await t.addRoute({}, { keys: true })
    await Promise.all([sendOlder(note.url), api.patch(note.url, { body: 'newer' })])
    assertEqual(await listEffectBodies(note), ['older', 'newer'])
  })
})

test('of PUT calls made in one tick, the last is stored', async (t) => {
  const note = await t.addRoute([{ status: 503 }, { delay: 30 }, {}])
  const api = createFastRetryClient()
  const results = await Promise.allSettled(
    createArray(8, (index) => api.put(note.url, { body: `${index}` })),
  )
  const bodies = await listEffectBodies(note)
  assertEqual(bodies, [...bodies].sort())
  assertEqual([bodies.at(-1), results.at(-1).status], ['7', 'fulfilled'])
  for (const { reason } of results) assertOk(!reason || reason.kind === 'superseded', `${reason}`)
})

test('a PUT that is never sent does not supersede an earlier PUT', async (t) => {
  const { api, clock, getEventsOfType, waitForDelayEvents } = createManualClient()
  const abortWith = (createOptions) => (url) => {
    const controller = new AbortController()
    const call = api.put(url, { ...createOptions(controller), signal: controller.signal })
    return assertRejects(call, { kind: 'aborted', outcome: 'not-sent' })
  }
  const unsentCalls = {
    'aborted in its headers function': abortWith((controller) => ({
      headers: () => createPendingPromise(controller.abort()),
    })),
    async 'aborted after the earlier backoff has ended'(url) {
      const controller = new AbortController()
      const call = api.put(url, { headers: createPendingPromise, signal: controller.signal })
      await clock.advance(1001)
      controller.abort()
      await assertRejects(call, { kind: 'aborted', outcome: 'not-sent' })
    },
    'aborted in the tick of the call': abortWith((controller) => {
      queueMicrotask(() => controller.abort())
      return { headers: flushMicrotasks }
    }),
    'aborted in beforeAttempt': abortWith((controller) => ({
      hooks: { beforeAttempt: () => controller.abort() },
    })),
    'a headers function that rejects': (url) =>
      assertRejects(api.put(url, { headers: () => Promise.reject(new Error('no token')) }), {
        outcome: 'not-sent',
      }),
  }
  await checkEachCase(unsentCalls, async (makeUnsentCall) => {
    const note = await t.addRoute([{ status: 503 }, {}])
    const delayCount = getEventsOfType('wait').length
    const older = api.put(note.url, { body: 'v1' })
    trackSettlement(older)
    await waitForDelayEvents(delayCount + 1)
    await makeUnsentCall(note.url)
    await clock.advance(1001)
    await older
    assertEqual(await listEffectBodies(note), ['v1'])
  })
})

test('a PUT that is sent supersedes the retry of an earlier PATCH', async (t) => {
  const note = await t.addRoute([{ status: 503 }, {}], { keys: true })
  const { api, waitForDelayEvents } = createManualClient()
  const older = assertRejects(api.patch(note.url, { body: 'edit' }), { kind: 'superseded' })
  await waitForDelayEvents()
  await Promise.all([api.put(note.url, { body: 'whole' }), older])
  assertEqual(await listEffectBodies(note), ['whole'])
})

test('a queued write that is aborted or times out is not-sent, and unblocks later writes', async (t) => {
  const note = await t.addRoute([{ gate: 'first' }, {}], { keys: true })
  const { api, clock } = createManualClient()
  const controller = new AbortController()
  const first = api.patch(note.url, { body: 'first' })
  const failures = [
    assertRejects(api.patch(note.url, { signal: controller.signal }), {
      kind: 'aborted',
      outcome: 'not-sent',
    }),
    assertRejects(api.patch(note.url, { totalTimeout: 500 }), {
      kind: 'timeout',
      outcome: 'not-sent',
    }),
  ]
  const last = api.patch(note.url, { body: 'last' })
  await note.waitForRequests()
  controller.abort()
  await clock.advance(501)
  await Promise.all(failures)
  await t.openGate('first')
  await Promise.all([first, last])
  assertEqual(await listEffectBodies(note), ['first', 'last'])
})

test('a write that is rejected or times out unblocks the next write', async (t) => {
  const note = await t.addRoute([{ status: 400 }, { hang: true }, {}])
  const { api, clock } = createManualClient({ retry: false, timeout: 1000 })
  const rejected = assertRejects(api.patch(note.url), { status: 400 })
  const timedOut = assertRejects(api.patch(note.url), { kind: 'timeout', outcome: 'unknown' })
  const last = api.patch(note.url, { body: 'last' })
  await note.waitForRequests(2)
  await clock.advance(1000)
  await Promise.all([rejected, timedOut, last])
  assertEqual(await listEffectBodies(note), ['last'])
})

test('other URLs, other scopes, reads and POSTs do not wait for a write', async (t) => {
  const note = await t.addRoute([{ gate: 'first' }, {}])
  const api = createFastRetryClient({ scope: 'ann' })
  const blocked = api.put(note.url)
  await note.waitForRequests()
  await Promise.all([
    api.put(`${note.url}/2`),
    api.patch(`${note.url}?id=2`),
    api.extend({ scope: 'bob' }).put(note.url),
    api.get(note.url),
    api.post(note.url),
  ])
  await t.openGate('first')
  await blocked
  await assertRequestCount(note, 6, 5)
})
