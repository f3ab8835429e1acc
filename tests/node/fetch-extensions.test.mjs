// `api.fetch` supports the extensions of Node's `fetch`, and the server-side wrappers of it.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { Readable } from 'node:stream'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { createFastRetryClient } from '../support/clients.js'
import { assertSameAsFetch } from '../support/fetch-comparison.js'
import { startFixtureServer } from '../support/fixture-server.mjs'

const STREAM_BODIES = {
  'a Readable': () => Readable.from([Buffer.from('one '), Buffer.from('two')]),
  'an async generator': async function* () {
    yield Buffer.from('one ')
    yield Buffer.from('two')
  },
  'a ReadableStream': () => new Blob(['one two']).stream(),
}

/** Returns a dispatcher that counts its requests and forwards them to Node's global dispatcher. */
async function createCountingDispatcher() {
  await fetch('data:,')
  const globalDispatcher = globalThis[Symbol.for('undici.globalDispatcher.1')]
  return {
    requestCount: 0,
    dispatch(...args) {
      this.requestCount++
      return globalDispatcher.dispatch(...args)
    },
  }
}

test('Node body types give the same request as fetch', async (t) => {
  const createScenario = (createBody) => (fetch, url) =>
    fetch(url, { method: 'POST', body: createBody(), duplex: 'half' })
  const bodies = { ...STREAM_BODIES, 'a pooled Buffer': () => Buffer.from('pooled') }
  const scenarios = Object.entries(bodies).map(([label, body]) => [label, createScenario(body)])
  await assertSameAsFetch(await startFixtureServer(t), Object.fromEntries(scenarios))
})

for (const [label, createBody] of Object.entries(STREAM_BODIES)) {
  test(`${label} is sent once, even with idempotency support`, async (t) => {
    const uploads = await (await startFixtureServer(t)).addRoute({ status: 503 })
    const api = createFastRetryClient({ idempotency: true })
    const init = { method: 'POST', body: createBody(), duplex: 'half' }
    assert.equal((await api.fetch(uploads.url, init)).status, 503)
    await assert.rejects(api.put(uploads.url, { body: createBody() }), { attempts: 1 })
    assert.deepEqual(
      (await uploads.getRequests()).map(({ body }) => body),
      ['one two', 'one two'],
    )
  })
}

test('a Request whose stream stays open is streamed', { timeout: 60_000 }, async (t) => {
  const server = await startFixtureServer(t)
  const { readable, writable } = new TransformStream()
  const writer = writable.getWriter()
  // The stream ends only after the server has received its first chunk.
  const url = server.addHandler('/upload', async (request, response) => {
    await once(request, 'readable')
    writer.write(Buffer.from('two'))
    writer.close()
    response.end(Buffer.concat(await request.toArray()))
  })
  writer.write(Buffer.from('one '))
  const request = new Request(url, { method: 'POST', body: readable, duplex: 'half' })
  assert.equal(await (await createClient().fetch(request)).text(), 'one two')
})

test('a dispatcher is used for every attempt, from init or from a Request', async (t) => {
  const server = await startFixtureServer(t)
  const api = createFastRetryClient()
  const senders = [
    (url, dispatcher) => api.fetch(url, { dispatcher }),
    (url, dispatcher) => api.fetch(new Request(url, { dispatcher })),
    (url, dispatcher) => api.fetch(new Request(url, { method: 'PUT', body: 'x', dispatcher })),
    (url, dispatcher) => api(new Request(url, { dispatcher })),
  ]
  for (const sendRequest of senders) {
    const items = await server.addRoute([{ status: 503 }, {}])
    const dispatcher = await createCountingDispatcher()
    assert.equal((await sendRequest(items.url, dispatcher)).status, 200)
    assert.equal(dispatcher.requestCount, 2, String(sendRequest))
  }
})

test('a response body is async-iterable, and converts to a Readable', async (t) => {
  const { url } = await (await startFixtureServer(t)).addRoute({ chunks: ['one ', 'two'] })
  const readText = async (iterable) => `${Buffer.concat(await Readable.from(iterable).toArray())}`
  const api = createClient()
  assert.equal(await readText((await api.fetch(url)).body), 'one two')
  assert.equal(await readText(Readable.fromWeb((await api.fetch(url)).body)), 'one two')
})

/** As in a static Next.js route, where a no-store request throws. */
async function staticFetch(input, init) {
  if (new Request(input, init).cache !== 'no-store') return fetch(input, init)
  throw Object.assign(new Error('Dynamic server usage'), { digest: 'DYNAMIC_SERVER_USAGE' })
}

test('a GET is retried in a static Next.js route', async (t) => {
  const items = await (await startFixtureServer(t)).addRoute([{ status: 503 }, { json: 'items' }])
  const api = createFastRetryClient({ fetch: staticFetch })
  assert.equal(await (await api.fetch(items.url)).json(), 'items')
})

test("Next.js's control-flow error is rethrown, and is not a failure of the server", async (t) => {
  const items = await (await startFixtureServer(t)).addRoute()
  const api = createFastRetryClient({ fetch: staticFetch })
  for (let callCount = 0; callCount < 6; callCount++) {
    await assert.rejects(api.fetch(items.url, { cache: 'no-store' }), {
      digest: 'DYNAMIC_SERVER_USAGE',
    })
  }
  assert.equal(api.stats()[0].breaker, 'closed')
})
