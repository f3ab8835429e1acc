// Memory retention and limits in a long-lived process.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { startFixtureServer } from '../support/fixture-server.mjs'
import { runInSubprocess } from '../support/node-process.mjs'

const DAY_MS = 86_400_000

/** Returns a client with a stubbed `fetch`, and the keys that it has sent. */
function createStubbedClient(status = 200) {
  const keys = []
  const fetch = async (_, { headers }) => {
    keys.push(new Headers(headers).get('idempotency-key'))
    return new Response('paid', { status })
  }
  const options = { baseUrl: 'http://127.0.0.1', scope: 'alice', idempotency: true, retry: false }
  return { api: createClient({ ...options, fetch }), keys }
}

const submitPayment = (http) => http.post('orders').text()

test('a run makes 1000 writes at most', async () => {
  const { api, keys } = createStubbedClient()
  const runPromise = api.operation().run(async (http) => {
    for (let count = 0; count <= 1000; count++) await submitPayment(http)
  })
  await assert.rejects(runPromise, { kind: 'invalid', message: /1000 writes/ })
  assert.equal(keys.length, 1000)
})

for (const [status, code] of Object.entries({ succeeded: 200, unknown: 504 })) {
  test(`a record in memory that is ${status} expires after 30 days`, async (t) => {
    t.mock.timers.enable({ apis: ['Date'], now: Date.now() })
    const { api, keys } = createStubbedClient(code)
    const operation = api.operation({ name: 'checkout', once: true })
    const startRun = () => operation.run(submitPayment).catch(() => {})
    await startRun()
    t.mock.timers.tick(30 * DAY_MS - 1)
    assert.deepEqual([operation.state.status, keys.length], [status, 1])
    t.mock.timers.tick(2)
    assert.deepEqual([operation.state.disabled, operation.state.canRetry], [false, false])
    await startRun()
    assert.equal(new Set(keys).size, 2)
  })
}

test('past 1000 operations, those with no subscriber lose their data but not their guard', async (t) => {
  const { api } = createStubbedClient()
  const plain = api.operation({ name: 'plain', repeatWindow: 0 })
  const [guarded, subscribed] = ['guarded', 'watched'].map((name) =>
    api.operation({ name, once: true }),
  )
  t.after(subscribed.subscribe(() => {}))
  const operations = [plain, guarded, subscribed]
  for (const operation of operations) await operation.run(submitPayment)
  for (let count = 0; count < 1000; count++) await api.operation(`other-${count}`).run(() => count)
  assert.deepEqual(
    operations.map(({ state }) => [state.status, state.data]),
    [
      ['idle', undefined],
      ['succeeded', undefined],
      ['succeeded', 'paid'],
    ],
  )
  await assert.rejects(guarded.run(submitPayment), { kind: 'done' })
})

const COLLECT_GARBAGE_SOURCE = `for (let pass = 0; pass < 10; pass++) {
  await new Promise((resolve) => setTimeout(resolve, 5))
  gc()
}`

test('an unreferenced client is garbage-collected, though it subscribed to other tabs', async () => {
  const source = `
    // Enough of IndexedDB for an operation to count as durable.
    globalThis.indexedDB = { open() { throw new Error('closed') } }
    let channels = 0
    globalThis.BroadcastChannel = class extends BroadcastChannel { number = ++channels }
    async function useClient() {
      const operation = createClient({ scope: () => 'alice' }).operation('checkout')
      const noop = () => {}
      operation.subscribe(noop)()
      await operation.run(noop).catch(noop)
      return new WeakRef(operation.state)
    }
    const stateRef = await useClient()
    for (let round = 0; round < 200 && stateRef.deref(); round++) { ${COLLECT_GARBAGE_SOURCE} }
    console.log(channels, typeof stateRef.deref())`
  assert.equal(await runInSubprocess(source, ['--expose-gc']), '1 undefined')
})

test("a Request's signal still cancels after a collection", async (t) => {
  const items = await (await startFixtureServer(t)).addRoute({ hang: true })
  const source = `
    const controller = new AbortController()
    const call = createClient({ retry: false, timeout: 30_000 })
      .fetch(new Request('${items.url}', { signal: controller.signal }))
    ${COLLECT_GARBAGE_SOURCE}
    controller.abort('stopped')
    console.log(await call.catch(String))`
  assert.equal(await runInSubprocess(source, ['--expose-gc']), 'stopped')
})
