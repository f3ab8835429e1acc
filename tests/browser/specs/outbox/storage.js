import {
  accessStore,
  advanceWallClock,
  createFixture,
  DAY,
  drainOutbox,
  injectQuotaErrors,
  listStatuses,
  OUTBOX_NAME,
} from '../../../outbox/support/fixtures.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRouteCounts,
  listEffectBodies,
  test,
  waitUntil,
} from '../../harness.js'

const getKey = (sequence) => [OUTBOX_NAME, 'alice', sequence]
const readEntry = (sequence) => accessStore('entries', (store) => store.get(getKey(sequence)))
const writeRecord = (storeName, sequence, value) =>
  accessStore(storeName, (store) => store.put(value, getKey(sequence)))

/** Stores one entry for each of `bodies`, in the partition that is its first character. */
async function storeEntries({ route, network, openOutbox }, bodies, clientOptions) {
  network.isOffline = true
  const outbox = openOutbox(clientOptions)
  for (const body of bodies) await outbox.enqueue(route.url, { id: body, body, partition: body[0] })
  await outbox.close()
  network.isOffline = false
}

test('an entry beyond a limit is refused, and sent entries release their capacity', async (t) => {
  const { route, network, openOutbox } = await createFixture(t)
  network.isOffline = true
  const outbox = openOutbox({}, { maxEntries: 2, maxBytes: 5 })
  const enqueueText = (body) => outbox.enqueue(route.url, { body })
  const expectLimit = (message) => ({ kind: 'queue-full', outcome: 'not-sent', message })
  await enqueueText('abc')
  await assertRejects(enqueueText('def'), expectLimit(/`maxBytes` \(5\)/))
  await enqueueText('d')
  await assertRejects(enqueueText('e'), expectLimit(/`maxEntries` \(2\)/))
  const largeBlob = new Blob(Array(257).fill(new Blob([new Uint8Array(2 ** 20)])))
  await assertRejects(enqueueText(largeBlob), { kind: 'invalid', message: /256 MiB/ })
  network.isOffline = false
  await drainOutbox(outbox)
  await enqueueText('fghij')
  await outbox.flush()
  assertEqual(await listEffectBodies(route), ['abc', 'd', 'fghij'])
})

test('a full disk refuses one entry, and not those enqueued with it', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  injectQuotaErrors((storeName, { body }) => storeName === 'requests' && body === 'large')
  const outbox = openOutbox()
  const [first, large, last] = ['a', 'large', 'b'].map((body) =>
    outbox.enqueue(route.url, { body }),
  )
  await assertRejects(large, { kind: 'storage', outcome: 'not-sent', message: /quota/ })
  await Promise.all([first, last, outbox.flush()])
  assertEqual(await listEffectBodies(route), ['a', 'b'])
  assertEqual(await listStatuses(outbox), ['succeeded', 'succeeded'])
})

test('a response that does not fit on disk still ends its entry', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  injectQuotaErrors((storeName) => storeName === 'responses')
  const outbox = openOutbox()
  const { id } = await outbox.enqueue(route.url)
  await assertRejects(outbox.waitForResponse(id), { kind: 'storage', outcome: 'applied' })
  await assertRouteCounts(route, 1, 1, 1)
})

test('nothing is sent while the status `sending` cannot be stored', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  let isDiskFull = true
  injectQuotaErrors((_, { state }) => isDiskFull && state?.status === 'sending')
  const outbox = openOutbox()
  await outbox.enqueue(route.url)
  await assertRejects(outbox.flush(), { kind: 'storage' })
  assertFields(outbox.state.error, { kind: 'storage' })
  await assertRouteCounts(route, 0, 0, 0)
  isDiskFull = false
  await drainOutbox(outbox)
  await assertRouteCounts(route, 1, 1, 1)
})

test('without IndexedDB, enqueue rejects', { remove: ['indexedDB'] }, async (t) => {
  const { route, openOutbox } = await createFixture(t)
  await assertRejects(openOutbox().enqueue(route.url), { kind: 'storage', outcome: 'not-sent' })
})

test('damaged and newer records are retained, reported, and block only their partition', async (t) => {
  const fixture = await createFixture(t)
  await storeEntries(fixture, ['a1', 'a2', 'b1', 'c1', 'd1', 'e1'])
  const newer = { ...(await readEntry(1)), version: 2 }
  const damaged = { ...(await readEntry(3)), state: { status: 'queued' } }
  await writeRecord('entries', 1, newer)
  await writeRecord('entries', 3, damaged)
  await writeRecord('entries', 4, null)
  await writeRecord('requests', 5, 'garbage')
  await accessStore('queues', (store) => store.put('garbage', [OUTBOX_NAME, 'alice']))

  const outbox = fixture.openOutbox()
  await outbox.enqueue(fixture.route.url, { id: 'e2', body: 'e2', partition: 'e' })
  await outbox.flush()
  assertEqual(
    outbox.state.entries.map(({ id, status, result }) => [id, status, result?.error?.message]),
    [
      ['a1', 'unknown', /version 2/],
      ['a2', 'queued', undefined],
      ['b1', 'unknown', /damaged/],
      ['unreadable-4', 'unknown', /damaged/],
      ['d1', 'rejected', /damaged/],
      ['e1', 'succeeded', undefined],
      ['e2', 'succeeded', undefined],
    ],
  )
  await assertRejects(outbox.retryEntry('a1'), { kind: 'storage' })
  await assertRejects(outbox.waitForResponse('b1'), { kind: 'storage', outcome: 'unknown' })
  assertEqual([await readEntry(1), await readEntry(3)], [newer, damaged])

  await outbox.removeEntry('a1')
  await outbox.flush()
  assertEqual(await listEffectBodies(fixture.route), ['e1', 'e2', 'a2'])
})

test("another API's entry is reported, and never sent with this client's credentials", async (t) => {
  const fixture = await createFixture(t)
  await storeEntries(fixture, ['a1'], { apiId: 'first' })
  const outbox = fixture.openOutbox({ apiId: 'second' })
  await assertRejects(outbox.waitForResponse('a1'), { message: /`apiId`/ })
  await outbox.close()
  await assertRouteCounts(fixture.route, 0, 0, 0)
  await fixture.openOutbox({ apiId: 'first' }).waitForResponse('a1')
})

test('with an apiId, entries follow baseUrl to another origin', async (t) => {
  const { network, openOutbox } = await createFixture(t)
  const movedRoute = await t.addRoute({ status: 201 }, { cors: true, path: '/v2' })
  network.isOffline = true
  const outbox = openOutbox({ apiId: 'reports-api', baseUrl: '/v1' })
  const { id } = await outbox.enqueue('reports')
  await outbox.close()
  network.isOffline = false
  const clientOptions = { apiId: 'reports-api', baseUrl: movedRoute.url }
  await openOutbox(clientOptions, { probeUrl: undefined }).waitForResponse(id)
  assertEqual((await movedRoute.getEffects())[0].url, '/v2/reports')
})

test('format version 1 opens, and its entry is resent under its key', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  const clientOptions = { apiId: 'reports-api' }
  await openOutbox(clientOptions).close()
  const now = Date.now()
  await writeRecord('entries', 1, {
    version: 1,
    apiHash: 3176443870374957,
    id: 'report',
    partition: '',
    method: 'POST',
    url: route.url,
    key: 'stored-key',
    size: 2,
    createdAt: now,
    state: {
      status: 'sending',
      outcome: 'unknown',
      attemptCount: 1,
      failureCount: 0,
      keyIndex: 0,
      retryWindow: { firstSentAt: now, ttl: DAY },
      backoffUntil: 0,
      retryAt: 0,
      senderId: 1.5,
      updatedAt: now,
    },
  })
  const request = {
    version: 1,
    input: route.path,
    query: [['q', 'q=1']],
    headers: [['x-a', 'b']],
    body: Uint8Array.of(104, 105).buffer,
    contentType: 'text/csv',
  }
  await writeRecord('requests', 1, request)
  await openOutbox(clientOptions).waitForResponse('report')
  const [{ url, key, body, headers }] = await route.getEffects()
  assertEqual(
    [url, key, body, headers['x-a'], headers['content-type']],
    [`${route.path}?q=1`, 'stored-key', 'hi', 'b', 'text/csv'],
  )
})

test('a succeeded entry is deleted after the retention, and a rejected one is not', async (t) => {
  const { route, openOutbox } = await createFixture(t, [{ status: 201 }, { status: 400 }])
  const outbox = openOutbox()
  await outbox.enqueue(route.url)
  await outbox.enqueue(route.url)
  await outbox.flush()
  advanceWallClock(6 * DAY)
  assertEqual(await listStatuses(outbox), ['succeeded', 'rejected'])
  advanceWallClock(2 * DAY)
  await waitUntil(() => outbox.state.entries.length === 1)
  assertEqual(await listStatuses(outbox), ['rejected'])
  assertEqual(await accessStore('responses', (store) => store.count()), 1, 'Stored responses')
})

test('an open outbox continues after its database is deleted', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  const outbox = openOutbox()
  await outbox.waitForResponse((await outbox.enqueue(route.url, { body: 'a' })).id)
  await new Promise((resolve) => {
    indexedDB.deleteDatabase('steadfetch-outbox').onsuccess = resolve
  })
  await outbox.waitForResponse((await outbox.enqueue(route.url, { body: 'b' })).id)
  assertEqual(await listEffectBodies(route), ['a', 'b'])
  assertEqual(await listStatuses(outbox), ['succeeded'])
})

const csp = "script-src 'self'"
test('where wasm is forbidden, the JavaScript fallback sends', { csp }, async (t) => {
  const { route, openOutbox } = await createFixture(t, [{ status: 503 }, { status: 201 }])
  const outbox = openOutbox()
  await Promise.all(['a', 'b'].map((body) => outbox.enqueue(route.url, { body })))
  await drainOutbox(outbox)
  assertEqual(await listEffectBodies(route), ['a', 'b'])
})
