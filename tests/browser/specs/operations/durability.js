// What survives a deleted database, a closed connection, a long run and a page that is unloading.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  journal,
  openSecondTab,
  promisifyRequest,
  waitForStatus,
  waitUntilLoaded,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRouteCounts,
  createArray,
  createThrower,
  test,
} from '../../harness.js'

/** Calls `observe` with the receiver and arguments of each call of `prototype[methodName]`. */
function observeMethod(prototype, methodName, observe) {
  const original = prototype[methodName]
  prototype[methodName] = function (...args) {
    observe(this, ...args)
    return original.apply(this, args)
  }
}

test('a key is committed with strict durability before it is sent', async (t) => {
  const durabilities = []
  observeMethod(IDBObjectStore.prototype, 'put', (store, row) => {
    if (row.writes.at(-1)?.outcome === 2) durabilities.push(store.transaction.durability)
  })
  const postOrder = createPostAction(await addKeyedRoute(t))
  await createSingleAttemptClient()
    .operation('checkout')
    .run((http) => postOrder(http).then(() => postOrder(http)))
  assertEqual(durabilities, ['strict', 'strict'])
})

test('the in-memory record outlives a database that is deleted during a write', async (t) => {
  const orders = await addKeyedRoute(t, [{ gate: 'response', commit: true, status: 504 }, {}])
  const operation = createSingleAttemptClient().operation('checkout')
  const run = assertUnknownOutcome(operation.run(createPostAction(orders)))
  const [{ key }] = await orders.waitForRequests()
  await promisifyRequest(indexedDB.deleteDatabase('steadfetch'))
  await t.openGate('response')
  await run
  assertFields(operation.state, { status: 'unknown', key })
  const { api } = await openSecondTab(t)
  assertEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown', key }])
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('`once` outlives a deleted database', async (t) => {
  const orders = await addKeyedRoute(t)
  const api = createSingleAttemptClient()
  const operation = api.operation({ name: 'checkout', once: true })
  await operation.run(createPostAction(orders))
  await promisifyRequest(indexedDB.deleteDatabase('steadfetch'))
  await api.unresolved()
  await assertRejects(operation.run(createPostAction(orders)), { kind: 'done' })
})

test("another tab's discard() is not mistaken for a deleted database", async (t) => {
  const { operation } = await createUnresolvedOperation(t)
  await (await openSecondTab(t)).api.operation('checkout').discard()
  await waitForStatus(operation, 'idle')
})

test('an idle operation waits for storage until its record is read, or cannot be', async (t) => {
  await createUnresolvedOperation(t)
  const api = createSingleAttemptClient()
  assertFields(api.operation('checkout').state, { status: 'idle', waitingFor: 'storage' })
  await waitUntilLoaded(api.operation('checkout'))
  assertEqual(api.operation('checkout').state.status, 'unknown')
  observeMethod(IDBObjectStore.prototype, 'get', createThrower(new Error('Storage is broken')))
  await waitUntilLoaded(api.operation('other'))
})

test('a connection that the browser has closed is opened again', async (t) => {
  const connections = new Set()
  observeMethod(IDBDatabase.prototype, 'transaction', (database) => connections.add(database))
  const { orders, operation } = await createUnresolvedOperation(t)
  for (const database of connections) database.close()
  await operation.run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 1, 1)
})

test('a long run stores a bounded amount for each write, and another tab reads all of them', async (t) => {
  const WRITE_COUNT = 36
  const keys = []
  const createFetch = (lastStatus) => async (_, init) => {
    keys.push(new Headers(init.headers).get('Idempotency-Key'))
    return new Response(null, { status: keys.length % WRITE_COUNT ? 204 : lastStatus })
  }
  let largestRowSize = 0
  observeMethod(IDBObjectStore.prototype, 'put', (_, row) => {
    largestRowSize = Math.max(largestRowSize, row.writes?.length ?? 1)
  })
  const postAll = async (http) => {
    const postRow = (json) => http.post('/rows', { json })
    await Promise.all(createArray(WRITE_COUNT - 3, postRow))
    for (const json of ['a', 'b', 'c']) await postRow(json)
  }
  const api = createSingleAttemptClient({ fetch: createFetch(504) })
  await assertUnknownOutcome(api.operation('import').run(postAll))
  assertOk(largestRowSize <= 32, `A row held ${largestRowSize} writes`)

  const secondTab = await openSecondTab(t, { fetch: createFetch(204) })
  assertEqual(await secondTab.api.unresolved(), [
    { name: 'import', status: 'unknown', key: keys.at(-1) },
  ])
  await secondTab.api.operation('import').run(postAll)
  assertEqual(keys.slice(WRITE_COUNT), keys.slice(0, WRITE_COUNT))
  await secondTab.api.unresolved()
  assertEqual(await journal.keys(), [['', 'import']])
})

const UNLOAD_STARTS = {
  'the operation option': (api, url) => api.post(url, { keepalive: true, operation: 'save' }),
  'a handle': (api, url) =>
    api.operation('save').run((http) => http.post(url, { keepalive: true })),
}
for (const [label, startRun] of Object.entries(UNLOAD_STARTS)) {
  test(`a keepalive write in pagehide arrives: ${label}`, async (t) => {
    const notes = await addKeyedRoute(t)
    const { page, api } = await openSecondTab(t)
    page.window.addEventListener('pagehide', () => void startRun(api, notes.url).catch(String))
    page.window.location.href = './blank.html?next'
    await notes.waitForEffects()
    await assertRouteCounts(notes, 1, 1, 1)
  })
}

test('a keepalive write in pagehide uses the retained key, and is recorded', async (t) => {
  const { orders, api, operation } = await createUnresolvedOperation(t)
  let run
  const postOrder = createPostAction(orders, undefined, { keepalive: true })
  addEventListener('pagehide', () => {
    run ??= operation.run(postOrder)
  })
  dispatchEvent(new Event('pagehide'))
  await run
  await assertRouteCounts(orders, 2, 1, 1)
  assertEqual(await api.unresolved(), [])
})
