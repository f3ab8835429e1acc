// `stream: true`, and `api.fetch`.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  createFastRetryClient,
  createVirtualTimeClient,
  getDistinctValues,
  getRejection,
  test,
  trackSettlement,
  UUID_PATTERN,
  waitUntil,
} from '../../harness.js'

const readText = async (reader) => new TextDecoder().decode((await reader.read()).value)

/** Opens a stream that sends one chunk and then stalls, and reads that chunk. */
async function openStalledStream(t, open) {
  const route = await t.addRoute({ chunks: ['first'], end: 'hang' })
  const reader = (await open(route.url)).body.getReader()
  assertEqual(await readText(reader), 'first')
  return { route, reader }
}

test('an event stream that runs for minutes does not time out', async (t) => {
  const gates = ['1', '2', '3']
  const route = await t.addRoute({
    chunks: ['start', ...gates.flatMap((gate) => [{ gate }, gate])],
  })
  const { api, clock } = createVirtualTimeClient()
  const response = await api.get(route.url, { stream: true })
  assertFields(response, { url: route.url, status: 200 })
  const reader = response.body.getReader()
  assertEqual(await readText(reader), 'start')
  for (const gate of gates) {
    const next = readText(reader)
    await clock.advance(100_000)
    await t.openGate(gate)
    assertEqual(await next, gate)
  }
  assertFields(await reader.read(), { done: true })
  assertEqual(clock.getTimerCount(), 0, 'Remaining timers')
})

test('idleTimeout ends a stream idle for two minutes, and closes the connection', async (t) => {
  const { api, clock } = createVirtualTimeClient()
  const { route, reader } = await openStalledStream(t, (url) => api.get(url, { stream: true }))
  const read = reader.read()
  const isSettled = trackSettlement(read)
  await clock.advance(119_999)
  assertEqual(isSettled(), false)
  await clock.advance(1)
  await assertRejects(read, { kind: 'timeout', outcome: 'unknown', message: /idleTimeout/ })
  await route.waitUntilIdle()
})

test('idleTimeout does not run while the caller is not reading', async (t) => {
  const route = await t.addRoute({ chunks: ['first', { gate: 'rest' }, 'rest'] })
  const { api, clock } = createVirtualTimeClient({ stream: true, idleTimeout: 1000 })
  const response = await api.get(route.url)
  await clock.advance(60_000)
  const reader = response.body.getReader()
  assertEqual(await readText(reader), 'first')
  await clock.advance(60_000)
  await t.openGate('rest')
  assertEqual(await readText(reader), 'rest')
})

test('idleTimeout false allows any idle period', async (t) => {
  const { api, clock } = createVirtualTimeClient({ stream: true, idleTimeout: false })
  const isSettled = trackSettlement((await openStalledStream(t, api.get)).reader.read())
  await clock.advance(3_600_000)
  assertEqual(isSettled(), false)
})

test('the signal still cancels a stream after its headers', async (t) => {
  const controller = new AbortController()
  const api = createClient({ stream: true, signal: controller.signal })
  const { route, reader } = await openStalledStream(t, api.get)
  const read = reader.read()
  const cause = new Error('navigated away')
  controller.abort(cause)
  await assertRejects(read, { kind: 'aborted', cause })
  await route.waitUntilIdle()
})

test('cancelling the reader closes the connection and leaves no timer', async (t) => {
  const { api, clock } = createVirtualTimeClient({ stream: true })
  const { route, reader } = await openStalledStream(t, api.get)
  const read = reader.read()
  await reader.cancel()
  assertFields(await read, { done: true })
  await route.waitUntilIdle()
  assertEqual(clock.getTimerCount(), 0, 'Remaining timers')
})

test('a stream is retried before its headers, and never after', async (t) => {
  const route = await t.addRoute([
    { status: 503 },
    { chunks: ['half', { gate: 'read' }], end: 'drop' },
  ])
  const reader = (await createFastRetryClient().get(route.url, { stream: true })).body.getReader()
  assertEqual(await readText(reader), 'half')
  await t.openGate('read')
  await assertRejects(reader.read(), { kind: 'network' })
  await assertRequestCount(route, 2)
})

test('a streamed call still rejects on 400 and above, with error.data', async (t) => {
  const route = await t.addRoute({ status: 403, json: { why: 'no' } })
  await assertRejects(createClient().get(route.url, { stream: true }), {
    kind: 'http',
    data: { why: 'no' },
  })
})

test('shortcuts read a streamed call, and report a truncated body as a SteadfetchError', async (t) => {
  const route = await t.addRoute([
    { json: [1] },
    { status: 204, text: '' },
    { chunks: ['[1', { gate: 'cut' }], end: 'drop' },
  ])
  const api = createClient({ stream: true })
  assertEqual(await api.get(route.url).json(), [1])
  assertEqual(await api.get(route.url).json(), undefined)
  const call = api.post(route.url)
  await call
  await t.openGate('cut')
  await assertRejects(call.json(), { kind: 'network', outcome: 'applied' })
})

test("a streamed Response's text() distinguishes an abort from an idle timeout", async (t) => {
  const route = await t.addRoute({ chunks: ['half'], end: 'hang' })
  const { api, clock } = createVirtualTimeClient({ idleTimeout: 1000 })
  const controller = new AbortController()
  const cancelled = (await api.fetch(route.url, { signal: controller.signal })).text()
  const reason = new Error('navigated away')
  controller.abort(reason)
  assertEqual(await getRejection(cancelled), reason)

  const stalledRead = (await api.get(route.url, { stream: true })).text()
  const isSettled = trackSettlement(stalledRead)
  await waitUntil(() => clock.advance(1000).then(isSettled))
  await assertRejects(stalledRead, { kind: 'timeout' })
})

test('two shortcuts may read one streamed call', async (t) => {
  const call = createClient().get((await t.addRoute({ json: [1] })).url, { stream: true })
  assertEqual(await Promise.all([call.json(), call.text()]), [[1], '[1]'])
})

test('api.fetch works unbound, streams, and rejects an abort with its reason', async (t) => {
  const { fetch } = createClient()
  const controller = new AbortController()
  const { signal } = controller
  const { route, reader } = await openStalledStream(t, (url) => fetch(url, { signal }))
  const hanging = await t.addRoute({ hang: true })
  const calls = [
    reader.read(),
    fetch(hanging.url, { signal }),
    fetch(new Request(hanging.url, { signal, method: 'POST' })),
  ]
  await hanging.waitForRequests(2)
  const reason = new Error('user cancelled')
  controller.abort(reason)
  assertEqual(await Promise.all(calls.map(getRejection)), [reason, reason, reason])
  assertEqual(await getRejection(fetch(route.url, { signal })), reason)
  assertFields(await getRejection(fetch(route.url, { signal: AbortSignal.abort() })), {
    name: 'AbortError',
  })
  await Promise.all([route.waitUntilIdle(), hanging.waitUntilIdle()])
})

test('api.fetch resolves with the last response, whatever its status', async (t) => {
  const route = await t.addRoute([
    { status: 404, text: 'missing' },
    { status: 503, text: 'early', times: 2 },
    { status: 503, text: 'last' },
  ])
  const { fetch } = createFastRetryClient()
  for (const expected of [
    [404, 'missing'],
    [503, 'last'],
  ]) {
    const response = await fetch(route.url)
    assertEqual([response.status, await response.text()], expected)
    assertFields(response, { ok: false, url: route.url })
  }
  await assertRequestCount(route, 4)
})

test('api.fetch resolves with a response whose Retry-After is too long, and with a 401', async (t) => {
  const route = await t.addRoute([
    { status: 429, headers: { 'Retry-After': 3600 }, text: 'later' },
    { status: 401, text: 'who?' },
  ])
  const { fetch } = createVirtualTimeClient({ onUnauthorized() {} }).api
  assertEqual(await (await fetch(route.url)).text(), 'later')
  assertEqual(await (await fetch(route.url)).text(), 'who?')
  await assertRequestCount(route, 3)
})

test('api.fetch retries a write with idempotency support under one key', async (t) => {
  const route = await t.addRoute([{ commit: true, drop: true }, {}], { keys: true })
  const response = await createFastRetryClient({ idempotency: true }).fetch(route.url, {
    method: 'post',
    body: 'x',
  })
  assertEqual(await response.json(), { effect: 1 })
  assertEqual(getDistinctValues(await assertRequestCount(route, 2, 1), 'key'), [UUID_PATTERN])
})

test('api.fetch rejects a write that ends on a 4xx after an unknown attempt', async (t) => {
  const scriptedResponses = [{ commit: true, drop: true }, { status: 400 }]
  const route = await t.addRoute(scriptedResponses)
  const { fetch } = createFastRetryClient({ idempotency: true })
  await assertRejects(fetch(route.url, { method: 'POST' }), {
    kind: 'http',
    status: 400,
    outcome: 'unknown',
  })
  assertEqual((await fetch(route.url, { method: 'POST' })).status, 400, 'With no unknown attempt')
  await route.setResponses(scriptedResponses)
  assertEqual((await fetch(route.url)).status, 400, 'For a read')
  await route.setResponses({ status: 502 })
  assertEqual((await fetch(route.url, { method: 'POST' })).status, 502, 'On a 5xx')
})

test('api.fetch rejects when there is no response, and never throws synchronously', async (t) => {
  const route = await t.addRoute({ drop: true })
  const { fetch } = createFastRetryClient()
  await assertRejects(fetch(route.url), { kind: 'network', attempts: 3 })
  await assertRejects(fetch('http://[bad'), { kind: 'invalid' })
})

test("api.fetch gives a Response that clones and reads like the browser's", async (t) => {
  const route = await t.addRoute([{ json: { a: 1 } }, { status: 204, text: '' }])
  const { fetch } = createClient()
  const response = await fetch(new URL(route.url), null)
  assertOk(response instanceof Response)
  const copy = response.clone()
  assertFields(copy, {
    url: route.url,
    status: 200,
    statusText: 'OK',
    redirected: false,
    type: 'basic',
  })
  assertEqual([await response.json(), (await copy.blob()).type], [{ a: 1 }, 'application/json'])
  assertEqual(await (await fetch(route.url)).text(), '')
})

test("api.fetch's text() and json() decode as fetch's do, and read once", async () => {
  const fetchChunks = (...chunks) => {
    const enqueueChunks = (stream) => {
      for (const chunk of chunks) stream.enqueue(Uint8Array.from(chunk))
      stream.close()
    }
    const fetch = async () => new Response(new ReadableStream({ start: enqueueChunks }))
    return createClient({ fetch }).fetch('/text')
  }
  // A BOM, a quote, a euro sign split between two chunks, an invalid byte and a quote.
  const chunks = [
    [0xef, 0xbb, 0xbf, 0x22, 0xe2],
    [0x82, 0xac, 0xff, 0x22],
  ]
  assertEqual(await (await fetchChunks(...chunks)).text(), '"€\ufffd"')
  const response = await fetchChunks(...chunks)
  assertEqual([await response.json(), response.bodyUsed], ['€\ufffd', true])
  assertFields(await getRejection(response.text()), { name: 'TypeError' })
  assertFields(await getRejection((await fetchChunks()).json()), { name: 'SyntaxError' })
})

test('api.fetch takes data: and blob: URLs', async () => {
  const { fetch } = createClient()
  assertEqual(await (await fetch('data:text/plain,hello')).text(), 'hello')
  assertEqual(await (await fetch(URL.createObjectURL(new Blob(['hello'])))).text(), 'hello')
})

test('a stream reports its progress as it is read', async (t) => {
  const file = await t.addRoute({ text: 'hello', headers: { 'content-length': '5' } })
  const progressEvents = []
  const api = createFastRetryClient({
    onDownloadProgress: (progress) => progressEvents.push(progress),
  })
  for (const open of [() => api.get(file.url, { stream: true }), () => api.fetch(file.url)]) {
    assertEqual(await (await open()).text(), 'hello')
    assertEqual(progressEvents.splice(0).at(-1), { loaded: 5, total: 5 })
  }
})
