import {
  createFixture,
  disableMessages,
  drainOutbox,
  listStatuses,
  OUTBOX_NAME,
} from '../../../outbox/support/fixtures.js'
import {
  assertEqual,
  assertRejects,
  assertRouteCounts,
  createArray,
  createPendingPromise,
  getDistinctValues,
  listEffectBodies,
  test,
  waitUntil,
} from '../../harness.js'

const CREATED = { status: 201 }
const APPLIED_WITHOUT_RESPONSE = { commit: true, hang: true }

test('two tabs share one queue, and each sees every response', async (t) => {
  const { route, openOutbox, openTab } = await createFixture(t)
  const outboxes = [openOutbox(), (await openTab()).outbox]
  const texts = createArray(10, String)
  const ids = []
  for (const body of texts) ids.push((await outboxes[body % 2].enqueue(route.url, { body })).id)
  for (const outbox of outboxes) {
    const responses = await Promise.all(ids.map((id) => outbox.waitForResponse(id)))
    const effects = await Promise.all(responses.map(async (item) => (await item.json()).effect))
    assertEqual(
      effects,
      createArray(10, (index) => index + 1),
    )
  }
  assertEqual(await listEffectBodies(route), texts)
  await outboxes[0].removeEntry(ids[0])
  await waitUntil(() => outboxes[1].state.entries.length === 9)
})

test('a tab that has missed more changes than the log holds reads every entry', async (t) => {
  const { route, network, openOutbox, openTab } = await createFixture(t)
  network.isOffline = true
  const tab = await openTab({}, disableMessages)
  await tab.outbox.flush()
  const outbox = openOutbox()
  const entries = await Promise.all(createArray(600, () => outbox.enqueue(route.url)))
  assertEqual(
    getDistinctValues(await tab.outbox.listEntries(), 'id'),
    getDistinctValues(entries, 'id'),
  )
})

for (const [label, options] of [
  ['with Web Locks', {}],
  ['without Web Locks', { remove: ['navigator.locks'], slow: true }],
]) {
  test(`another tab takes over when the sender closes, ${label}`, options, async (t) => {
    const { route, openOutbox, openTab } = await createFixture(t, [
      APPLIED_WITHOUT_RESPONSE,
      CREATED,
    ])
    const tab = await openTab()
    await tab.outbox.enqueue(route.url, { body: 'a' })
    await route.waitForEffects(1)
    const outbox = openOutbox()
    await outbox.enqueue(route.url, { body: 'b' })
    tab.close()
    await outbox.flush()
    assertEqual(await listEffectBodies(route), ['a', 'b'])
    await assertRouteCounts(route, 3, 2, 2)
  })
}

test('another tab takes over when the sender freezes', { slow: true }, async (t) => {
  const { route, openOutbox, openTab } = await createFixture(t)
  let sendCount = 0
  // It holds its Web Lock, but receives no message and no response.
  const tab = await openTab(
    {
      fetch: (url, init) =>
        init.method === 'POST' && ++sendCount ? createPendingPromise() : fetch(url, init),
    },
    disableMessages,
  )
  await tab.outbox.enqueue(route.url, { body: 'a' })
  await waitUntil(() => sendCount)
  const outbox = openOutbox()
  await outbox.flush()

  await tab.outbox.flush()
  await tab.outbox.close()
  assertEqual(await listStatuses(outbox), ['succeeded'])
  await assertRouteCounts(route, 1, 1, 1)
})

test('while one tab is sending, it also sends what another tab enqueues', async (t) => {
  const { route, openOutbox, openTab } = await createFixture(t, [{ hang: true }, CREATED])
  await openOutbox({ headers: { 'X-Tab': 'first' } }).enqueue(route.url, { partition: 'a' })
  await route.waitForRequests(1)
  const { outbox } = await openTab({ headers: { 'X-Tab': 'second' } })
  await outbox.waitForResponse((await outbox.enqueue(route.url, { partition: 'b' })).id)
  const requests = await route.getRequests()
  assertEqual(
    requests.map(({ headers }) => headers['x-tab']),
    ['first', 'first'],
  )
})

test('signing out pauses every tab, and the next user never sends the entries', async (t) => {
  const { route, network, openOutbox, openTab } = await createFixture(t)
  network.isOffline = true
  let user = { id: 'alice' }
  const outbox = openOutbox({ scope: () => user.id })
  const staleTab = await openTab()
  const { id } = await outbox.enqueue(route.url, { body: 'alice' })
  const wait = assertRejects(outbox.waitForResponse(id), { kind: 'aborted' })

  user = null
  await waitUntil(() => staleTab.outbox.state.isPaused)
  await wait
  network.isOffline = false
  await assertRejects(staleTab.outbox.flush(), { message: /paused/ })
  assertEqual([await outbox.listEntries(), outbox.state.isPaused], [[], true])
  await assertRejects(outbox.enqueue(route.url), { outcome: 'not-sent' })

  user = { id: 'bob' }
  await outbox.enqueue(route.url, { body: 'bob' })
  await outbox.flush()
  await assertRejects(staleTab.outbox.flush(), { message: /paused/ })
  assertEqual(await listEffectBodies(route), ['bob'])

  user = { id: 'alice' }
  await outbox.waitForResponse(id)
  assertEqual(await listEffectBodies(route), ['bob', 'alice'])
})

test('a call is not retried after a sign-out of which its tab was not notified', async (t) => {
  const { route, openOutbox, openTab } = await createFixture(t, [
    { status: 503, gate: 'failure' },
    CREATED,
  ])
  const staleTab = await openTab({ retry: { baseDelay: 2 } }, disableMessages)
  await staleTab.outbox.enqueue(route.url)
  await route.waitForRequests(1)
  await openOutbox({ scope: 'bob' }).flush()
  await t.openGate('failure')
  await waitUntil(() => staleTab.outbox.state.isPaused)
  await assertRouteCounts(route, 1, 1, 0)
})

test('a service worker flushes what a closed page enqueued', async (t) => {
  const { route, probes, network, openOutbox } = await createFixture(t, [
    { commit: true, drop: true },
    CREATED,
  ])
  network.isOffline = true
  const outbox = openOutbox()
  await outbox.enqueue(route.url, { body: 'a' })
  await outbox.enqueue(route.url, { body: new Blob(['b'.repeat(100_000)]) })
  await outbox.close()

  const scriptUrl = '/tests/outbox/support/service-worker.js'
  const registration = await navigator.serviceWorker.register(scriptUrl, { type: 'module' })
  await waitUntil(() => registration.active)
  const requestFlush = () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel()
      port1.onmessage = ({ data }) => resolve(data)
      registration.active.postMessage({ name: OUTBOX_NAME, probeUrl: probes.url }, [port2])
    })
  // The rejection is what makes a browser schedule another `sync` event.
  assertEqual([await requestFlush(), await requestFlush()], ['network', 'flushed'])
  await registration.unregister()

  const effects = await route.getEffects()
  assertEqual(
    effects.map(({ size, headers }) => [size, headers['x-sender']]),
    [1, 100_000].map((size) => [size, 'service-worker']),
  )
  const reopened = openOutbox()
  await drainOutbox(reopened)
  assertEqual(await listStatuses(reopened), ['succeeded', 'succeeded'])
})
