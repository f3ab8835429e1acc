// Methods, body shortcuts and schemas.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  createFastRetryClient,
  createThrower,
  createTypedResponse,
  test,
} from '../../harness.js'

const createSchema = (validate) => ({ '~standard': { version: 1, vendor: 'test', validate } })

test('each shortcut sends its HTTP method, and resolves with a Response', async (t) => {
  const route = await t.addRoute({ status: 201, headers: { 'X-Result': 'yes' } })
  const api = createClient()
  const methods = ['get', 'head', 'post', 'put', 'patch', 'delete', 'query']
  for (const method of methods) {
    const response = await api[method](route.url)
    assertOk(response instanceof Response, `${method} gives a Response`)
    assertFields(response, {
      status: 201,
      ok: true,
      url: route.url,
      bodyUsed: false,
      type: 'basic',
    })
    assertEqual(response.headers.get('X-Result'), 'yes')
  }
  assertEqual(
    (await route.getRequests()).map(({ method }) => method),
    methods.map((method) => method.toUpperCase()),
  )
})

test('the client is callable, and upper-cases any method', async (t) => {
  const route = await t.addRoute()
  const api = createClient()
  await api(route.url)
  await api(new URL(route.url), { method: 'patch' })
  await api(route.url, { method: 'query' })
  await api(new Request(route.url, { method: 'DELETE' }))
  const { post } = api
  await post(route.url)
  assertEqual(
    (await route.getRequests()).map(({ method }) => method),
    ['GET', 'PATCH', 'QUERY', 'DELETE', 'POST'],
  )
})

test('each shortcut gives the body in its own form', async (t) => {
  const route = await t.addRoute({
    text: 'a=%C3%A9&b=2',
    headers: { 'Content-Type': 'application/x-www-form-urlencoded' },
  })
  const api = createClient()
  const bytes = [...new TextEncoder().encode('a=%C3%A9&b=2')]
  assertEqual(await api.get(route.url).text(), 'a=%C3%A9&b=2')
  assertEqual([...new Uint8Array(await api.get(route.url).arrayBuffer())], bytes)
  assertEqual(Object.fromEntries(await api.get(route.url).formData()), { a: 'é', b: '2' })
  const array = await api.get(route.url).bytes()
  assertOk(array instanceof Uint8Array)
  assertEqual([...array], bytes)
  const blob = await api.get(route.url).blob()
  assertEqual([blob.type, await blob.text()], ['application/x-www-form-urlencoded', 'a=%C3%A9&b=2'])
  await assertRequestCount(route, 5)
})

test('binary bodies arrive unchanged', async (t) => {
  const bytes = [0xef, 0xbb, 0xbf, 0, 0xff, 0xfe, 0x80]
  const route = await t.addRoute({ base64: btoa(String.fromCharCode(...bytes)) })
  assertEqual([...(await createClient().get(route.url).bytes())], bytes)
  assertEqual([...new Uint8Array(await (await createClient().get(route.url)).arrayBuffer())], bytes)
})

test('the resolved Response can be cloned, and read after the connection has closed', async (t) => {
  const route = await t.addRoute({ json: { name: '名前' } })
  const response = await createClient().get(route.url)
  await route.waitUntilIdle()
  const copy = response.clone()
  assertEqual([await response.json(), await copy.text()], [{ name: '名前' }, '{"name":"名前"}'])
  assertFields(copy, { url: route.url, status: 200 })
})

test('a call sends once, however many shortcuts read it', async (t) => {
  const route = await t.addRoute({ json: [1] })
  const call = createClient().post(route.url)
  assertEqual(await Promise.all([call.json(), call.text()]), [[1], '[1]'])
  assertEqual(await call.json(), [1])
  await assertRequestCount(route, 1, 1)
})

test('an empty body is undefined as JSON', async (t) => {
  const route = await t.addRoute([
    { status: 204, text: '' },
    { status: 205, text: '' },
    { text: '' },
    {},
  ])
  const api = createClient()
  for (let index = 0; index < 3; index++) assertEqual(await api.get(route.url).json(), undefined)
  assertEqual(await api.head(route.url).json(), undefined)
})

test('falsy JSON is sent and received as it is', async (t) => {
  const values = [null, 0, false, '']
  const route = await t.addRoute(values.map((json) => ({ json })))
  for (const json of values)
    assertEqual(await createClient().post(route.url, { json }).json(), json)
  assertEqual(
    (await route.getRequests()).map(({ body }) => body),
    ['null', '0', 'false', '""'],
  )
})

test('a declared charset is honoured, and a byte order mark is dropped', async (t) => {
  const route = await t.addRoute([
    createTypedResponse('text/plain; charset=ISO-8859-1', 'caf\xe9'),
    createTypedResponse('application/json; charset="windows-1252"', '"caf\xe9"'),
    createTypedResponse('application/json', '\xef\xbb\xbf{"a":1}'),
    createTypedResponse('text/plain; charset=no-such-thing', 'caf\xc3\xa9'),
  ])
  const api = createClient()
  assertEqual(await api.get(route.url).text(), 'café')
  assertEqual(await api.get(route.url).json(), 'café')
  assertEqual(await api.get(route.url).json(), { a: 1 })
  assertEqual(await api.get(route.url).text(), 'café')
})

test('a character split between two chunks is decoded', async () => {
  const splitStream = new ReadableStream({
    start(controller) {
      for (const bytes of [[0xe2, 0x82], [0xac]]) controller.enqueue(new Uint8Array(bytes))
      controller.close()
    },
  })
  assertEqual(
    await createClient({ fetch: async () => new Response(splitStream) })
      .get('/euro')
      .text(),
    '€',
  )
})

test('400 and above rejects; a 3xx that fetch returns resolves', async (t) => {
  const route = await t.addRoute([{ status: 400 }, { status: 304, text: '' }, { status: 399 }])
  const api = createClient()
  await assertRejects(api.get(route.url), { kind: 'http', status: 400 })
  assertEqual((await api.get(route.url)).status, 304)
  assertEqual((await api.get(route.url)).status, 399)
})

test('redirects are followed as fetch follows them', async (t) => {
  const target = await t.addRoute({ text: 'login' })
  const route = await t.addRoute({ status: 302, headers: { Location: target.url } })
  const response = await createClient().get(route.url)
  assertFields(response, { redirected: true, url: target.url })
  assertEqual(await response.text(), 'login')
  assertFields(await createClient().get(route.url, { redirect: 'manual' }), {
    type: 'opaqueredirect',
    status: 0,
  })
})

test('an opaque response resolves', async (t) => {
  const route = await t.addRoute({}, { cors: { origin: false } })
  assertFields(await createClient().get(route.url, { mode: 'no-cors' }), {
    type: 'opaque',
    status: 0,
  })
})

test('a synchronous or asynchronous schema validates and transforms the body', async (t) => {
  const route = await t.addRoute({ json: { n: 2 } })
  const api = createClient()
  assertEqual(await api.get(route.url).json(createSchema(({ n }) => ({ value: n * 2 }))), 4)
  assertEqual(await api.get(route.url).json(createSchema(async ({ n }) => ({ value: n * 3 }))), 6)
})

test('a body that fails its schema or is not JSON is applied, and not sent again', async (t) => {
  const route = await t.addRoute([{ text: '<p>secret' }, { json: {} }], { keys: true })
  const api = createFastRetryClient({ idempotency: true })
  const appliedFields = { outcome: 'applied', status: 200, attempts: 1 }
  const error = await assertRejects(api.post(route.url).json(), { kind: 'parse', ...appliedFields })
  assertOk(!error.message.includes('secret'), 'The message contains the body')
  assertEqual(await error.response.text(), '<p>secret')

  const failingSchema = createSchema(() => ({ issues: [{ message: 'id is required' }] }))
  const schemaError = await assertRejects(api.post(route.url).json(failingSchema), {
    kind: 'parse',
    ...appliedFields,
  })
  assertOk(
    JSON.stringify(schemaError.cause).includes('id is required'),
    'The cause contains the issues',
  )

  const cause = new Error('a bug in the schema')
  await assertRejects(api.post(route.url).json(createSchema(createThrower(cause))), {
    cause,
    ...appliedFields,
  })
  await assertRejects(api.post(route.url).formData(), { kind: 'parse', ...appliedFields })
  await assertRequestCount(route, 4, 4)
})

test('a failure read through a shortcut raises no unhandled rejection', async (t) => {
  const route = await t.addRoute({ status: 404 })
  for (const shortcut of ['json', 'text', 'blob', 'bytes', 'arrayBuffer', 'formData']) {
    await assertRejects(createClient().get(route.url)[shortcut](), { kind: 'http', status: 404 })
  }
})

test('maxResponseSize stops a body, with or without a length, and is not retried', async (t) => {
  const route = await t.addRoute([
    { size: 1000 },
    { size: 1001 },
    { chunks: [{ size: 600 }, { size: 600 }], end: 'hang' },
    { size: 5000 },
  ])
  const api = createFastRetryClient({ maxResponseSize: 1000 })
  assertEqual((await api.get(route.url).bytes()).length, 1000)
  await assertRejects(api.get(route.url), { kind: 'too-large', attempts: 1 })
  await assertRejects(api.post(route.url), { kind: 'too-large', outcome: 'applied' })
  await route.waitUntilIdle()
  assertEqual((await api.get(route.url, { maxResponseSize: false }).bytes()).length, 5000)
  assertEqual((await api.head(route.url)).status, 200)
  assertEqual((await (await api.get(route.url, { stream: true })).text()).length, 5000)
  await assertRequestCount(route, 6)
})

test('a body declared above 256 MiB is refused by default', async (t) => {
  const headers = { 'Content-Length': 2 ** 28 + 1 }
  const route = await t.addRoute({ headers, chunks: [{ size: 2048 }], end: 'hang' })
  await assertRejects(createClient().get(route.url), { kind: 'too-large' })
  await route.waitUntilIdle()
})

test('onDownloadProgress follows the body as it arrives', async (t) => {
  const route = await t.addRoute([
    { headers: { 'Content-Length': 3000 }, chunks: [{ size: 2000 }, { gate: 'seen', size: 1000 }] },
    { chunks: ['no length'] },
  ])
  const progressEvents = []
  const api = createClient({
    onDownloadProgress(progress) {
      progressEvents.push({ ...progress })
      if (progress.loaded > 0) t.openGate('seen')
      throw new Error('a bug in the listener')
    },
  })
  assertEqual((await api.get(route.url).bytes()).length, 3000)
  assertOk(progressEvents.some(({ loaded }) => loaded > 0 && loaded < 3000))
  assertEqual(progressEvents.at(-1), { loaded: 3000, total: 3000 })
  await api.get(route.url)
  assertEqual(progressEvents.at(-1), { loaded: 9, total: undefined })
})

test('inFlight counts running calls across extend, until the listener unsubscribes', async (t) => {
  const route = await t.addRoute([{ gate: 'go' }, { gate: 'go', status: 404 }])
  const api = createClient()
  const counts = []
  const unsubscribe = api.subscribe((count) => counts.push(count))
  const calls = [api.get(route.url), api.extend().post(route.url)]
  assertEqual(api.inFlight, 2)
  await route.waitForRequests(2)
  await t.openGate('go')
  await Promise.allSettled(calls)
  assertEqual([api.inFlight, counts], [0, [1, 2, 1, 0]])
  unsubscribe()
  await assertRejects(api.get(route.url))
  assertEqual(counts.length, 4)
})
