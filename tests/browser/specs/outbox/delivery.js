import {
  advanceWallClock,
  createFixture,
  DAY,
  drainOutbox,
  listStatuses,
} from '../../../outbox/support/fixtures.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRouteCounts,
  DROPPED_RESPONSE,
  getDistinctValues,
  listEffectBodies,
  test,
  waitUntil,
} from '../../harness.js'

const CREATED = { status: 201 }
const LOGIN_PAGE = {
  commit: false,
  headers: { 'Content-Type': 'text/html' },
  text: '<!doctype html><title>Sign in</title>',
}

/** Enqueues one entry, and resolves once its first call has failed and its outbox has closed. */
async function createFailedEntry({ route, openOutbox }, clientOptions) {
  const outbox = openOutbox(clientOptions)
  const entry = await outbox.enqueue(route.url, { body: 'a' })
  await route.waitForRequests(1)
  await outbox.close()
  return entry
}

test('network errors, 5xx, 429 and a login page are retried under the same key', async (t) => {
  const failures = [{ status: 429 }, LOGIN_PAGE, { status: 503 }, DROPPED_RESPONSE, { status: 500 }]
  const { route, openOutbox } = await createFixture(t, [...failures, CREATED])
  const outbox = openOutbox()
  await outbox.enqueue(route.url, { body: new Blob(['a']) })
  await drainOutbox(outbox)
  await assertRouteCounts(route, 6, 1, 1)
  assertFields(outbox.state.entries[0], { status: 'succeeded', attempts: 6 })
})

test('a redirect to a page that responds with 200 is not a success', async (t) => {
  const login = await t.addRoute({ text: 'Sign in' })
  const redirect = { status: 302, headers: { Location: login.url } }
  const { route, openOutbox } = await createFixture(t, [redirect, CREATED])
  const outbox = openOutbox()
  const { id } = await outbox.enqueue(route.url, { body: 'a' })
  assertEqual((await outbox.waitForResponse(id)).status, 201)
  await assertRouteCounts(route, 2, 1, 1)
})

test('a rejected entry blocks only its partition, and is retried under a new key', async (t) => {
  const { route, openOutbox } = await createFixture(t, [
    { status: 422, json: { field: 'title' } },
    CREATED,
  ])
  const outbox = openOutbox()
  const first = await outbox.enqueue(route.url, { body: 'a1', partition: 'a' })
  const expected = { kind: 'http', outcome: 'rejected', status: 422, data: { field: 'title' } }
  await assertRejects(outbox.waitForResponse(first.id), expected)
  await outbox.enqueue(route.url, { body: 'a2', partition: 'a' })
  await outbox.enqueue(route.url, { body: 'b1', partition: 'b' })
  await outbox.flush()
  assertEqual(await listStatuses(outbox), ['rejected', 'queued', 'succeeded'])

  await outbox.retryEntry(first.id)
  await outbox.flush()
  assertEqual(await listEffectBodies(route), ['b1', 'a1', 'a2'])
  await assertRouteCounts(route, 4, 4, 3)
})

test('a 4xx after a dropped response is unknown, across a restart, and keeps its key', async (t) => {
  const fixture = await createFixture(t, [DROPPED_RESPONSE, { status: 403 }])
  const { id } = await createFailedEntry(fixture)
  const outbox = fixture.openOutbox()
  await assertRejects(outbox.waitForResponse(id), { outcome: 'unknown', status: 403 })
  await fixture.route.setResponses(CREATED)
  await outbox.retryEntry(id)
  await outbox.waitForResponse(id)
  await assertRouteCounts(fixture.route, 3, 1, 1)
})

test('removing an entry unblocks its partition, but not while it is being sent', async (t) => {
  const { route, openOutbox } = await createFixture(t, [{ status: 400, gate: 'first' }, CREATED])
  const outbox = openOutbox()
  const [first, second] = await Promise.all(
    ['a', 'b', 'c'].map((body) => outbox.enqueue(route.url, { body })),
  )
  await route.waitForRequests(1)
  await assertRejects(outbox.removeEntry(first.id), { kind: 'busy' })
  const signal = AbortSignal.timeout(1)
  await assertRejects(outbox.waitForResponse(first.id, { signal }), { kind: 'aborted' })
  const removedWait = assertRejects(outbox.waitForResponse(second.id), { kind: 'aborted' })
  await outbox.removeEntry(second.id)
  await removedWait
  await t.openGate('first')
  await outbox.flush()
  await outbox.removeEntry(first.id)
  await outbox.flush()
  assertEqual([await listEffectBodies(route), await listStatuses(outbox)], [['c'], ['succeeded']])
})

test('partitions are sent concurrently, each in order', async (t) => {
  const { route, openOutbox } = await createFixture(t, { status: 201, gate: 'all' })
  const outbox = openOutbox()
  for (const body of ['a1', 'a2', 'b1', 'b2', 'c1']) {
    await outbox.enqueue(route.url, { body, partition: body[0] })
  }
  const requests = await route.waitForRequests(3)
  assertEqual(getDistinctValues(requests, 'body').sort(), ['a1', 'b1', 'c1'])
  assertEqual(await listStatuses(outbox), ['sending', 'queued', 'sending', 'queued', 'sending'])
  await t.openGate('all')
  await outbox.flush()
  await assertRouteCounts(route, 5, 5, 5)
})

test('a 401 refreshes the token through the client, and then pauses the outbox', async (t) => {
  const { route, openOutbox } = await createFixture(t, { status: 401 })
  let refreshCount = 0
  const outbox = openOutbox({ retry: {}, onUnauthorized: () => refreshCount++ })
  await outbox.enqueue(route.url, { body: 'a', partition: 'a' })
  await waitUntil(() => outbox.state.isPaused)
  await outbox.enqueue(route.url, { body: 'b', partition: 'b' })
  assertEqual([await listStatuses(outbox), refreshCount], [['queued', 'queued'], 1])
  await assertRouteCounts(route, 2, 1, 0)

  await route.setResponses(CREATED)
  await outbox.flush()
  await assertRouteCounts(route, 4, 2, 2)
  assertEqual(outbox.state.isPaused, false)
})

test("a status that the client's isUnauthorized accepts pauses the outbox too", async (t) => {
  const { route, openOutbox } = await createFixture(t, { status: 419 })
  const outbox = openOutbox({ isUnauthorized: ({ status }) => status === 419 })
  await outbox.enqueue(route.url)
  await waitUntil(() => outbox.state.isPaused)
  assertEqual(await listStatuses(outbox), ['queued'])
})

test('flush() does not shorten a Retry-After delay', async (t) => {
  const limited = { status: 429, headers: { 'Retry-After': '3600' } }
  const { route, openOutbox } = await createFixture(t, [limited, CREATED])
  const outbox = openOutbox()
  await outbox.enqueue(route.url)
  for (let round = 0; round < 3; round++) await assertRejects(outbox.flush(), { kind: 'network' })
  await assertRouteCounts(route, 1, 1, 0)
  advanceWallClock(3_601_000)
  await outbox.close()
  await drainOutbox(openOutbox())
  await assertRouteCounts(route, 2, 1, 1)
})

test('a week offline does not start the ttl, and the probe is a read', async (t) => {
  const { route, network, openOutbox } = await createFixture(t, [{ status: 405 }, CREATED])
  network.isOffline = true
  const outbox = openOutbox({}, { probeUrl: undefined })
  const { id } = await outbox.enqueue(route.url)
  await assertRejects(outbox.flush(), { kind: 'network' })
  assertFields(outbox.state.entries[0], { status: 'queued', outcome: 'not-sent', attempts: 0 })
  assertFields(outbox.state.error, { kind: 'network' })

  advanceWallClock(7 * DAY)
  network.isOffline = false
  dispatchEvent(new Event('online'))
  await outbox.waitForResponse(id)
  assertEqual(getDistinctValues(await route.getRequests(), 'method'), ['HEAD', 'POST'])
  assertEqual(outbox.state.error, undefined)
})

test('a probe succeeds on another origin whose error responses lack CORS headers', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  const probes = await t.addRoute({ status: 404 }, { cors: { origin: false } })
  const outbox = openOutbox({ baseUrl: '' }, { probeUrl: probes.url })
  await outbox.enqueue(route.url)
  await outbox.flush()
  await assertRouteCounts(route, 1, 1, 1)
})

test('past the ttl, an entry that may have arrived is unknown and is never sent', async (t) => {
  const fixture = await createFixture(t, { hang: true })
  const { id } = await createFailedEntry(fixture)
  advanceWallClock(DAY + 1)
  const outbox = fixture.openOutbox()
  await assertRejects(outbox.waitForResponse(id), { outcome: 'unknown' })
  await outbox.retryEntry(id)
  await outbox.flush()
  assertEqual(await listStatuses(outbox), ['unknown'])
  await assertRouteCounts(fixture.route, 1, 1, 0)
})

for (const [resolution, status, requestCount] of [
  [{ state: 'completed', response: { status: 201, headers: {}, body: '7' } }, 'succeeded', 1],
  [{ state: 'completed', response: { status: 402, headers: {}, body: '' } }, 'rejected', 1],
  [{ state: 'completed', response: { status: 500, headers: {}, body: '' } }, 'unknown', 1],
  [{ state: 'closed' }, 'succeeded', 2],
  [{ state: 'expired' }, 'unknown', 1],
]) {
  const label = `${resolution.state} ${resolution.response?.status ?? ''}`.trim()
  test(`past the ttl, the resolution "${label}" leaves the entry ${status}`, async (t) => {
    const fixture = await createFixture(t, [{ hang: true }, CREATED])
    const { key } = await createFailedEntry(fixture)
    advanceWallClock(DAY + 1)
    const queries = []
    const resolve = (query) => queries.push(query) && resolution
    const outbox = fixture.openOutbox({ idempotency: { resolve } })
    await drainOutbox(outbox)
    assertEqual(await listStatuses(outbox), [status])
    assertFields(queries[0], { key, scope: 'alice' })
    assertOk(queries[0].ageMs > DAY, `ageMs is ${queries[0].ageMs}`)
    await assertRouteCounts(fixture.route, requestCount, requestCount, requestCount - 1)
  })
}

test('when resolution closes the key, the entry continues under a new one', async (t) => {
  const { route, openOutbox } = await createFixture(t, [{ drop: true }, CREATED])
  const outbox = openOutbox({ idempotency: { resolve: () => ({ state: 'closed' }) } })
  const form = new FormData()
  form.append('title', 'Roof')
  await outbox.enqueue(route.url, { body: form })
  await drainOutbox(outbox)
  const requests = await assertRouteCounts(route, 2, 2, 1)
  assertEqual(requests[0].hash, requests[1].hash, 'Bodies')
})

test('a PUT relies on its key too, so a stored rejection ends an unknown outcome', async (t) => {
  const stored = { status: 402, headers: { 'Idempotent-Replayed': 'true' } }
  const { route, openOutbox } = await createFixture(t, [{ drop: true }, stored])
  const outbox = openOutbox()
  await outbox.enqueue(route.url, { method: 'PUT', body: 'a' })
  await drainOutbox(outbox)
  assertEqual(await listStatuses(outbox), ['rejected'])
})

test('a key that is in progress is polled until it has a response', async (t) => {
  const inProgress = { status: 409, json: { code: 'key_in_use' } }
  const { route, openOutbox } = await createFixture(t, [inProgress, inProgress, CREATED])
  const outbox = openOutbox()
  await outbox.enqueue(route.url)
  await drainOutbox(outbox)
  await assertRouteCounts(route, 3, 1, 1)
})

test('the key goes where the client puts keys, and a new key replaces it there', async (t) => {
  const { route, openOutbox } = await createFixture(t, [{ status: 400 }, CREATED])
  const outbox = openOutbox({ idempotency: { bodyField: 'request.key' } })
  await assertRejects(outbox.enqueue(route.url, { body: new FormData() }), { kind: 'invalid' })
  const { id, key } = await outbox.enqueue(route.url, { json: { amount: 5 } })
  await outbox.flush()
  await outbox.retryEntry(id)
  await outbox.flush()
  assertEqual(
    (await route.getRequests()).map(({ body }) => JSON.parse(body)),
    [key, outbox.state.entries[0].key].map((key) => ({ amount: 5, request: { key } })),
  )
})

test('subscribers see each status, and upload progress', async (t) => {
  const { route, openOutbox } = await createFixture(t, { status: 201, gate: 'response' })
  const outbox = openOutbox({ fetch: undefined })
  const entries = []
  const unsubscribe = outbox.subscribe((state) => entries.push(...state.entries))
  const size = 500_000
  await outbox.enqueue(route.url, { body: new Uint8Array(size) })
  await waitUntil(() => outbox.state.entries[0].progress?.loaded === size)
  await t.openGate('response')
  await outbox.flush()
  unsubscribe()
  assertEqual(getDistinctValues(entries, 'status'), ['queued', 'sending', 'succeeded'])
  assertFields(outbox.state, { pendingCount: 0, isLoaded: true, isPaused: false })
})
