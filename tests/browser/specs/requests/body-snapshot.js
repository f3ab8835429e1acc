// The request is snapshotted at the call, so every attempt sends the same bytes.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  createFastRetryClient,
  createThrower,
  getDistinctValues,
  test,
} from '../../harness.js'

/** Runs `send` against a 503 then a 200. Asserts two identical requests and returns the second. */
async function assertSentTwice(t, sendRequest, firstResponse = { status: 503 }) {
  const route = await t.addRoute([firstResponse, {}], { keys: true })
  await sendRequest(createFastRetryClient({ idempotency: true, onUnauthorized() {} }), route.url)
  const [firstRequest, secondRequest] = await assertRequestCount(route, 2, 1)
  assertFields(
    secondRequest,
    { url: firstRequest.url, hash: firstRequest.hash, key: firstRequest.key },
    'The second attempt',
  )
  assertEqual(secondRequest.headers['content-type'], firstRequest.headers['content-type'])
  return secondRequest
}

const parseForm = ({ body, headers }) =>
  new Response(body, { headers: { 'Content-Type': headers['content-type'] } }).formData()

function createReceiptForm() {
  const form = new FormData()
  form.append('note', 'первый')
  form.append('receipt', new File(['a,b'], 'receipt.csv', { type: 'text/csv' }))
  return form
}

async function assertReceiptForm(request) {
  const form = await parseForm(request)
  assertEqual([...form.keys()], ['note', 'receipt'])
  assertFields(form.get('receipt'), { name: 'receipt.csv', type: 'text/csv', size: 3 })
  assertEqual(form.get('note'), 'первый')
}

test('mutating JSON, headers, URL or query after the call does not change the request', async (t) => {
  const request = await assertSentTwice(t, (api, address) => {
    const url = new URL(address)
    const json = new Proxy({ items: [1] }, {})
    const options = { json, headers: new Headers({ 'X-A': 'first' }), searchParams: { page: 1 } }
    const call = api.post(url, options)
    json.items.push(2)
    options.headers.set('X-A', 'edited')
    options.searchParams.page = 2
    options.retry = false
    url.pathname += '/edited'
    return call
  })
  assertFields(request, { body: '{"items":[1]}', url: '/api/a?page=1' })
  assertEqual(request.headers['x-a'], 'first')
})

test('mutating a byte buffer after the call does not change the request', async (t) => {
  const views = {
    ArrayBuffer: [(bytes) => bytes.buffer, 'abcd'],
    Uint8Array: [(bytes) => bytes.subarray(1, 3), 'bc'],
    Uint16Array: [(bytes) => new Uint16Array(bytes.buffer, 2, 1), 'cd'],
    DataView: [(bytes) => new DataView(bytes.buffer, 1), 'bcd'],
  }
  for (const [name, [createView, expected]] of Object.entries(views)) {
    const { body } = await assertSentTwice(t, (api, url) => {
      const bytes = new TextEncoder().encode('abcd')
      const call = api.post(url, { body: createView(bytes) })
      bytes.fill(120)
      return call
    })
    assertEqual(body, expected, name)
  }
})

test('mutating URLSearchParams after the call does not change the request', async (t) => {
  const { body, headers } = await assertSentTwice(t, (api, url) => {
    const body = new URLSearchParams({ a: 'b c' })
    const call = api.post(url, { body })
    body.set('a', 'edited')
    return call
  })
  assertEqual([body, headers['content-type']], ['a=b+c', /^application\/x-www-form-urlencoded/])
})

test('a string and a Blob keep the content types that fetch gives them', async (t) => {
  const sendRequest = (body) => assertSentTwice(t, (api, url) => api.post(url, { body }))
  assertEqual((await sendRequest('text')).headers['content-type'], /^text\/plain; ?charset=utf-8$/i)
  assertEqual(
    (await sendRequest(new Blob(['x'], { type: 'image/png' }))).headers['content-type'],
    'image/png',
  )
})

for (const status of [503, 401]) {
  test(`a form with a file is identical after a ${status}, despite mutation`, async (t) => {
    const sendRequest = (api, url) => {
      const body = createReceiptForm()
      const call = api.post(url, { body })
      body.set('note', 'edited')
      body.delete('receipt')
      return call
    }
    await assertReceiptForm(await assertSentTwice(t, sendRequest, { status }))
  })

  test(`a Request's JSON is identical after a ${status}`, async (t) => {
    const init = {
      method: 'POST',
      body: '{"a":1}',
      headers: { 'Content-Type': 'application/json' },
    }
    for (const selectMethod of [(api) => api, (api) => api.fetch]) {
      const request = await assertSentTwice(
        t,
        (api, url) => selectMethod(api)(new Request(url, init)),
        {
          status,
        },
      )
      assertEqual([request.body, request.headers['content-type']], ['{"a":1}', 'application/json'])
    }
  })
}

test("a Request's form matches its boundary on every attempt", async (t) => {
  const body = new FormData()
  body.append('note', 'hello')
  const request = await assertSentTwice(t, (api, url) =>
    api(new Request(url, { method: 'POST', body })),
  )
  assertEqual((await parseForm(request)).get('note'), 'hello')
})

// WebKit cannot read such a Request back.
test("a Request's form with a file is identical on every attempt", {
  only: ['chromium', 'firefox', 'no-wasm'],
}, async (t) => {
  const sendRequest = (api, url) =>
    api(new Request(url, { method: 'POST', body: createReceiptForm() }))
  await assertReceiptForm(await assertSentTwice(t, sendRequest))
})

test("a form's boundary overrides the client's Content-Type", async (t) => {
  const headers = { 'Content-Type': 'application/json' }
  const sendRequest = (api, url) => api.extend({ headers }).post(url, { body: createReceiptForm() })
  await assertReceiptForm(await assertSentTwice(t, sendRequest))
})

test('the same key and form give the same bytes in a later call', async (t) => {
  const route = await t.addRoute({}, { keys: true })
  const sendRequest = () =>
    createClient().post(route.url, { body: createReceiptForm(), idempotencyKey: 'Order/1 "A"' })
  await sendRequest()
  await sendRequest()
  const requests = await assertRequestCount(route, 2, 1)
  assertEqual(getDistinctValues(requests, 'hash').length, 1)
  await assertReceiptForm(requests[1])
})

test('Blobs and Files are never read into memory', async (t) => {
  const file = new File([new Uint8Array(3_000_000)], 'large.bin')
  const form = new FormData()
  form.append('file', file)
  const throwOnRead = createThrower(new Error('The Blob was read'))
  for (const name of ['arrayBuffer', 'bytes', 'stream', 'text']) Blob.prototype[name] = throwOnRead
  globalThis.FileReader = throwOnRead
  for (const body of [file, form]) {
    const { size } = await assertSentTwice(t, (api, url) => api.post(url, { body }))
    assertOk(size >= file.size, `Only ${size} bytes arrived`)
  }
})

const createTextStream = (text) => new Blob([text]).stream()

// Chromium streams uploads only over HTTP/2, so these calls use a stubbed fetch.
const SECURE_URL = 'https://127.0.0.1/upload'

test('a stream body is invalid where uploads cannot be streamed', async (t) => {
  const route = await t.addRoute()
  const expectedError = { kind: 'invalid', outcome: 'not-sent', message: /body/ }
  await assertRejects(
    createClient().post(route.url, { body: createTextStream('x'), duplex: 'half' }),
    expectedError,
  )
  await assertRequestCount(route, 0)
  if (t.engine === 'chromium') return
  const api = createClient({ fetch: async () => new Response() })
  await assertRejects(api.post(SECURE_URL, { body: createTextStream('x') }), expectedError)
})

test('a stream body is sent once, even after a 401', {
  only: ['chromium', 'no-wasm'],
}, async () => {
  for (const status of [503, 401]) {
    const bodies = []
    const fetch = async (url, init) => {
      bodies.push(await new Request(url, init).text())
      return new Response(null, { status })
    }
    const api = createFastRetryClient({ fetch, idempotency: true, onUnauthorized() {} })
    await assertRejects(api.put(SECURE_URL, { body: createTextStream('once') }), {
      status,
      attempts: 1,
    })
    assertEqual(bodies, ['once'])
  }
})
