// A logged error contains no query string, cookie or header value.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { format, inspect } from 'node:util'
import { createClient } from 'steadfetch'
import { listenOnLoopback, startFixtureServer } from '../support/fixture-server.mjs'

const SECRET_HEADERS = { 'Set-Cookie': 'session=SECRET', 'X-Token': 'SECRET' }

/** `format` is what `console.error` prints. */
function assertNoSecret(error) {
  const texts = [
    format(error),
    inspect(error, { depth: null }),
    inspect({ wrapped: new Error('outer', { cause: error }) }, { depth: null }),
    JSON.stringify(error),
  ]
  for (const text of texts) assert.doesNotMatch(text, /SECRET/)
  assert.match(texts[0], new RegExp(error.kind))
}

const FAILURES = {
  'a 403': { status: 403, headers: SECRET_HEADERS },
  'a 403 whose body repeats the query': { status: 403, json: { url: '/?api_key=SECRET' } },
  'a network error': { drop: true },
  'a network error after a 503': [{ status: 503, headers: SECRET_HEADERS }, { drop: true }],
  'malformed JSON': { text: '{', headers: SECRET_HEADERS },
  'a redirect to an HTML page': [
    { status: 302, headers: { Location: '?state=SECRET' } },
    { text: '<!doctype html>', headers: { ...SECRET_HEADERS, 'Content-Type': 'text/html' } },
  ],
}

const createSecretClient = () =>
  createClient({
    retry: { baseDelay: 1 },
    timeout: 60_000,
    headers: { Authorization: 'Bearer SECRET', Cookie: 'session=SECRET' },
  })

for (const [label, responses] of Object.entries(FAILURES)) {
  test(`the error for ${label} prints no secret`, async (t) => {
    const { url } = await (await startFixtureServer(t)).addRoute(responses)
    const call = createSecretClient().get(`${url}?api_key=SECRET`).json()
    assertNoSecret(await call.then(assert.fail, (error) => error))
  })
}

test('the errors for invalid input print no secret', async (t) => {
  const { url } = await (await startFixtureServer(t)).addRoute({ drop: true })
  const api = createSecretClient()
  const senders = [
    () => api.get('http://[invalid?api_key=SECRET'),
    () => api.get('/relative?api_key=SECRET'),
    () => api.get(url.replace('//', '//ann:SECRET@')),
    () => api.get(url, { headers: { 'X-Token': 'SECRET\n2' } }),
    () => api.fetch(url, { headers: { 'X-Token': 'SECRET\n2' } }),
    () => api.fetch(`${url}?api_key=SECRET`),
  ]
  for (const sendRequest of senders)
    assertNoSecret(await sendRequest().then(assert.fail, (error) => error))
})

test('the hidden response and data are still readable', async (t) => {
  const response = { status: 403, json: { reason: 'expired' }, headers: SECRET_HEADERS }
  const { url } = await (await startFixtureServer(t)).addRoute(response)
  const error = await createClient()
    .get(url)
    .then(assert.fail, (reason) => reason)
  assert.deepEqual(error.data, { reason: 'expired' })
  assert.equal(error.response.headers.get('X-Token'), 'SECRET')
})

test('the error for a malformed response prints none of its headers', async (t) => {
  const { origin, close } = await listenOnLoopback(({ socket }) =>
    socket.end('HTTP/1.1 200 OK\r\nBad\x01Name: 1\r\nSet-Cookie: session=SECRET\r\n\r\n'),
  )
  t.after(close)
  const api = createSecretClient()
  for (const sendRequest of [api.get, api.fetch])
    assertNoSecret(await sendRequest(origin).catch((error) => error))
})
