// One client in a Node process that serves many users.

import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import * as noWasm from 'steadfetch/no-wasm'
import { startFixtureServer } from '../support/fixture-server.mjs'
import { runInSubprocess } from '../support/node-process.mjs'

const users = Array.from({ length: 20 }, (_, index) => `user-${index}`)

for (const [build, createBuildClient] of Object.entries({
  wasm: createClient,
  'no-wasm': noWasm.createClient,
})) {
  test(`each call's callbacks see its own async context (${build})`, async (t) => {
    const server = await startFixtureServer(t)
    const context = new AsyncLocalStorage()
    const invokedCallbacks = new Set()
    const refreshedUsers = new Set()
    const wrongContextCallbacks = new Set()
    // Five concurrent 503s open the breaker, so calls are also resumed by other calls.
    const route = await server.addRoute([
      { status: 503, gate: 'all', times: users.length },
      { status: 401 },
      { when: { 'x-renewed': 'true' } },
    ])
    const api = createBuildClient({
      idempotency: true,
      breaker: { cooldown: 5 },
      scope: () => context.getStore(),
      headers: async () => ({
        'X-User': context.getStore(),
        'X-Renewed': refreshedUsers.has(context.getStore()),
      }),
    })

    const callAs = (user) => {
      const wrapCallback =
        (name, callback) =>
        (...args) => {
          invokedCallbacks.add(name)
          if (context.getStore() !== user) wrongContextCallbacks.add(name)
          return callback?.(...args)
        }
      return api.post(route.url, {
        json: user,
        fetch: wrapCallback('fetch', fetch),
        hooks: {
          beforeAttempt: wrapCallback('beforeAttempt'),
          afterResponse: wrapCallback('afterResponse'),
        },
        retry: { shouldRetry: wrapCallback('shouldRetry'), delay: wrapCallback('delay', () => 1) },
        idempotency: { classify: wrapCallback('classify') },
        onUnauthorized: wrapCallback('onUnauthorized', () => refreshedUsers.add(user)),
        onDownloadProgress: wrapCallback('onDownloadProgress'),
        onEvent: wrapCallback('onEvent'),
      })
    }
    const calls = Promise.all(users.map((user) => context.run(user, callAs, user)))
    await Promise.race([route.waitForRequests(users.length), calls])
    await server.openGate('all')
    await calls

    assert.deepEqual([invokedCallbacks.size, [...wrongContextCallbacks]], [9, []])
    for (const { body, headers } of await route.getRequests())
      assert.equal(headers['x-user'], JSON.parse(body))
    assert.equal((await route.getEffects()).length, users.length)
  })
}

test("one user's PUT or key does not affect another user's", async (t) => {
  const server = await startFixtureServer(t)
  const route = await server.addRoute([
    { status: 503, gate: 'both' },
    {},
    {},
    { drop: true },
    { status: 400 },
  ])
  const rootClient = createClient({ retry: { baseDelay: 1 } })
  const [ann, bob] = ['ann', 'bob'].map((scope) => rootClient.extend({ scope }))
  const annCall = ann.put(`${route.url}/me`, { json: 'ann' })
  await route.waitForRequests()
  await bob.put(`${route.url}/me`, { json: 'bob' })
  await Promise.all([annCall, server.openGate('both')])
  assert.equal((await route.getEffects()).length, 2)

  const keyedOptions = { idempotencyKey: 'order-1', retry: false }
  await assert.rejects(ann.post(route.url, keyedOptions), { outcome: 'unknown' })
  await assert.rejects(bob.post(route.url, keyedOptions), { outcome: 'rejected' })
})

test('in Node a write without idempotency support has a key, and a relative URL is invalid', async (t) => {
  const route = await (await startFixtureServer(t)).addRoute({ status: 502 })
  await assert.rejects(createClient().post(route.url), { attempts: 1, key: /^[\da-f-]{36}$/ })
  const expectedError = { kind: 'invalid', outcome: 'not-sent', message: /absolute/ }
  await assert.rejects(createClient().get('/orders'), expectedError)
  // Creating the client succeeds, so that a module shared with the browser loads on a server.
  await assert.rejects(createClient({ baseUrl: '/api' }).get('orders'), expectedError)
})

test('Set-Cookie is readable from a response or an error', async (t) => {
  const headers = { 'Set-Cookie': ['a=1', 'b=2'] }
  const route = await (await startFixtureServer(t)).addRoute([
    { headers, times: 2 },
    { headers, status: 401 },
  ])
  const api = createClient()
  for (const sendRequest of [api.get, api.fetch, api.get]) {
    const response = await sendRequest(route.url).catch((error) => error.response)
    assert.deepEqual(response.headers.getSetCookie(), ['a=1', 'b=2'])
  }
})

test('a stream body is sent, once', async (t) => {
  const route = await (await startFixtureServer(t)).addRoute({ status: 503 })
  const body = new Blob(['streamed']).stream()
  await assert.rejects(createClient().put(route.url, { body }), { status: 503, attempts: 1 })
  assert.deepEqual(
    (await route.getRequests()).map(({ body }) => body),
    ['streamed'],
  )
})

test('the process exits by itself after any call result', async (t) => {
  const server = await startFixtureServer(t)
  const scripts = [
    [{ status: 503 }, { status: 401 }, {}],
    { status: 404 },
    { status: 429, headers: { 'Retry-After': 1000 } },
    { chunks: ['first'], end: 'hang' },
    { status: 503 },
  ]
  const urls = await Promise.all(scripts.map(async (script) => (await server.addRoute(script)).url))
  const output = await runInSubprocess(`
    const [retried, missing, limited, endless, unavailable] = ${JSON.stringify(urls)}
    const hour = 3_600_000
    const api = createClient({ timeout: hour, idleTimeout: hour, hedge: hour, retry: { baseDelay: 1 }, onUnauthorized() {} })
    const controller = new AbortController()
    const onEvent = ({ type }) => type === 'wait' && controller.abort()
    const results = await Promise.allSettled([
      api.post(retried, { idempotency: true }),
      api.get(missing),
      api.get(limited, { signal: controller.signal, onEvent }),
      api.fetch(endless).then((response) => response.body.cancel()),
      api.fetch(retried + '/unread', { fetch: async () => new Response('never read') }),
      createClient().get(unavailable, { retry: false, breaker: { failures: 1, cooldown: hour } }),
    ])
    console.log(results.map(({ reason }) => reason?.kind ?? 'ok').join())
  `)
  assert.equal(output, 'ok,http,aborted,ok,ok,http')
})

test('the process does not exit while a call is waiting', async (t) => {
  const route = await (await startFixtureServer(t)).addRoute([{ status: 503 }, { text: 'done' }])
  const source = `createClient({ retry: { delay: () => 300 } }).get('${route.url}').text().then(console.log)`
  assert.equal(await runInSubprocess(source), 'done')
})

test('many calls on one signal raise no warning, and leave no listener', async () => {
  const output = await runInSubprocess(`
    import { getEventListeners } from 'node:events'
    const { signal } = new AbortController()
    const fetch = () => new Promise((resolve) => setTimeout(resolve, 5, new Response('x')))
    const api = createClient({ signal, fetch, baseUrl: 'http://127.0.0.1' })
    await Promise.all(Array.from({ length: 2000 }, (_, n) => api.get('x', { stream: n % 2 === 0 }).text()))
    console.log(getEventListeners(signal, 'abort').length)
  `)
  assert.equal(output, '0')
})

test('finished calls are garbage-collected', async () => {
  const output = await runInSubprocess(
    `
    const { signal } = new AbortController()
    const api = createClient({ signal, baseUrl: 'http://127.0.0.1', retry: { baseDelay: 0 }, breaker: false })
    const weakRefs = []
    async function sendCall(n) {
      const statuses = [[200], [404], [503, 200], [401, 200]][n % 4]
      const fetch = async (_, init) => {
        const response = new Response('x', { status: statuses.shift() })
        weakRefs.push(new WeakRef(response), new WeakRef(init.signal))
        return response
      }
      weakRefs.push(new WeakRef(fetch))
      await api(\`x/\${n}\`, { method: n % 3 ? 'PUT' : 'GET', fetch, onUnauthorized() {} }).catch(() => {})
    }
    for (let n = 0; n < 200; n++) await sendCall(n)
    for (let round = 0; round < 5; round++) gc(await new Promise((resolve) => setTimeout(resolve, 10)))
    console.log(weakRefs.filter((ref) => ref.deref()).length, weakRefs.length, api.inFlight)
  `,
    ['--expose-gc'],
  )
  const [retainedCount, totalCount] = output.split(' ').map(Number)
  assert.equal(totalCount, 800)
  assert.ok(retainedCount <= 10, `${retainedCount} objects are still retained`)
})
