// A response from `api.fetch` behaves as one from `fetch`.

import {
  assertSameAsFetch,
  describeError,
  describeResponse,
  describeResponseHead,
} from '../../../support/fetch-comparison.js'
import { createTypedResponse, test } from '../../harness.js'

export const runsInNode = true

/** 'hello', gzipped. */
const GZIPPED_BASE64 = 'H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA=='
const STALLED_BODY = { chunks: ['first'], end: 'hang' }

const respondWith = (responses, init, options) => ({
  responses,
  options,
  run: (fetch, url) => fetch(url, init),
})

/** Returns a scenario that passes the response to `inspectResponse`. */
const createInspectScenario = (inspectResponse, responses) => ({
  responses,
  run: async (fetch, url) => inspectResponse(await fetch(url)),
})

test('statuses and headers', (t) => {
  const statuses = [201, 204, 205, 206, 299, 300, 304, 400, 401, 404, 409, 429, 500, 503, 599]
  const statusScenarios = statuses.flatMap((status) =>
    ['GET', 'POST'].map((method) => [
      `${method} ${status}`,
      respondWith({ status, text: [204, 205, 304].includes(status) ? '' : 'body' }, { method }),
    ]),
  )
  return assertSameAsFetch(t, {
    ...Object.fromEntries(statusScenarios),
    'GET 499': respondWith({ status: 499 }),
    'repeated headers': respondWith({ headers: { 'X-A': ['1', '2'], 'X-Empty': '' } }),
    'Set-Cookie': respondWith({ headers: { 'Set-Cookie': ['a=1; Max-Age=0', 'b=2; Max-Age=0'] } }),
    gzip: respondWith({ base64: GZIPPED_BASE64, headers: { 'Content-Encoding': 'gzip' } }),
    'a chunked body': respondWith({ chunks: ['a', { delay: 5 }, 'b'] }),
    'an HTML document': respondWith(createTypedResponse('text/html', '<!doctype html>')),
    'a dropped connection': respondWith({ drop: true }),
  })
})

test('redirects', (t) => {
  const createRedirect = (status) => [
    { status, headers: { Location: '?redirected' } },
    { text: 'end' },
  ]
  const postInit = { method: 'POST', body: 'x' }
  const followed = [301, 302, 303, 307, 308].map((status) => [
    status,
    respondWith(createRedirect(status), postInit),
  ])
  return assertSameAsFetch(t, {
    ...Object.fromEntries(followed),
    GET: respondWith(createRedirect(302)),
    manual: respondWith(createRedirect(302), { redirect: 'manual' }),
    'manual, on a write': respondWith(createRedirect(303), { ...postInit, redirect: 'manual' }),
    error: respondWith(createRedirect(302), { redirect: 'error' }),
    'a clone': createInspectScenario((response) => response.clone(), createRedirect(302)),
  })
})

test('cross-origin responses', (t) =>
  assertSameAsFetch(t, {
    allowed: respondWith({ headers: { 'X-A': '1' } }, {}, { cors: { exposeHeaders: '' } }),
    'a preflighted write': respondWith({}, { method: 'PUT', body: 'x' }, { cors: true }),
    'a simple write': respondWith(
      {},
      { method: 'POST', body: 'x' },
      { cors: { allowHeaders: '' } },
    ),
    refused: respondWith({}, {}, { cors: { origin: false } }),
    opaque: respondWith({}, { mode: 'no-cors' }, { cors: { origin: false } }),
  }))

test('body readers', (t) =>
  assertSameAsFetch(t, {
    json: createInspectScenario((response) => response.json(), { json: { a: ['é'] } }),
    'malformed JSON': createInspectScenario((response) => response.json(), { text: '{' }),
    'empty JSON': createInspectScenario((response) => response.json(), { text: '' }),
    'text with a BOM': createInspectScenario((response) => response.text(), { text: '\ufeffa' }),
    'text in Latin-1': createInspectScenario(
      (response) => response.text(),
      createTypedResponse('text/plain; charset=iso-8859-1', 'caf\xe9'),
    ),
    blob: createInspectScenario(
      async (response) => {
        const blob = await response.blob()
        return [blob.type, await blob.text()]
      },
      createTypedResponse('image/png', 'x'),
    ),
    bytes: createInspectScenario(async (response) => [...(await response.bytes())]),
    formData: createInspectScenario(
      async (response) => [...(await response.formData())],
      createTypedResponse('application/x-www-form-urlencoded', 'a=1&b=%C3%A9'),
    ),
    'formData of another type': createInspectScenario((response) => response.formData()),
    'a second read': createInspectScenario(async (response) => [
      await response.text(),
      response.bodyUsed,
      await response.text().catch(describeError),
    ]),
    'a second read of an error': createInspectScenario(
      async (response) => [await response.text(), await response.text().catch(describeError)],
      { status: 400 },
    ),
    clones: createInspectScenario((response) => {
      const clone = response.clone()
      return Promise.all([clone.clone(), clone, response].map(describeResponse))
    }),
    'a clone after a read': createInspectScenario((response) =>
      response.text().then(() => response.clone()),
    ),
    'immutable headers': createInspectScenario((response) => response.headers.set('X-A', '1')),
    'a null body for HEAD': async (fetch, url) =>
      (await fetch(url, { method: 'HEAD' })).body === null,
    'a copy by the constructor': createInspectScenario(
      (response) => new Response(response.body, response),
    ),
  }))

test('body streams', (t) => {
  const readUntilDone = async (readChunk) => {
    const bytes = []
    for (let chunk = await readChunk(); !chunk.done; chunk = await readChunk())
      bytes.push(...chunk.value)
    return bytes
  }
  const readWithByob = ({ body }) => {
    const reader = body.getReader({ mode: 'byob' })
    return readUntilDone(() => reader.read(new Uint8Array(2)))
  }
  const abortAfterHeaders = (startRead, reason) => ({
    responses: STALLED_BODY,
    async run(fetch, url) {
      const controller = new AbortController()
      const read = startRead(await fetch(url, { signal: controller.signal }))
      controller.abort(reason)
      return read
    },
  })
  return assertSameAsFetch(t, {
    'a default reader': createInspectScenario(({ body }) => {
      const reader = body.getReader()
      return readUntilDone(() => reader.read())
    }),
    'a BYOB reader': createInspectScenario(readWithByob),
    'a BYOB reader on an error': createInspectScenario(readWithByob, {
      status: 400,
      text: 'invalid',
    }),
    'a BYOB reader on an empty body': createInspectScenario(readWithByob, { text: '' }),
    'a locked body': createInspectScenario(
      (response) => response.body.getReader() && response.text(),
    ),
    'a pipe': createInspectScenario(({ body }) =>
      new Response(body.pipeThrough(new TransformStream())).text(),
    ),
    'resolves before the body ends': createInspectScenario(async (response) => {
      const head = describeResponseHead(response)
      await response.body.cancel()
      return [head, response.bodyUsed]
    }, STALLED_BODY),
    'an error that resolves before the body ends': createInspectScenario(
      (response) => response.body.cancel().then(() => response.status),
      { ...STALLED_BODY, status: 404 },
    ),
    'a truncated body': createInspectScenario((response) => response.text(), {
      chunks: ['half', { delay: 50 }],
      end: 'drop',
    }),
    'an abort during text()': abortAfterHeaders((response) => response.text()),
  })
})
