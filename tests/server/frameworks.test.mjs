// What is specific to one framework or build.

import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { once } from 'node:events'
import { connect } from 'node:http2'
import { createRequire } from 'node:module'
import { Readable } from 'node:stream'
import { test } from 'node:test'
import express from 'express'
import createFastify from 'fastify'
import { Hono } from 'hono'
import {
  createExpressMiddleware,
  createFastifyPlugin,
  createHonoMiddleware,
  createIdempotency,
  createMemoryStore,
  createPostgresStore,
} from 'steadfetch/server'
import { listenOnLoopback } from '../support/fixture-server.mjs'
import { runInSubprocess } from '../support/node-process.mjs'
import { assertFields, sendRequest } from './support/requests.mjs'

const KEY_HEADERS = { 'idempotency-key': 'k' }
const createOptions = () => ({ store: createMemoryStore(), getScope: () => 'ada' })
const createLayer = (options) => createIdempotency({ ...createOptions(), ...options })
const createMiddleware = () => createExpressMiddleware(createLayer())

/** Serves `POST /` with `handlers`, and returns a function that sends one key to it. */
async function serveExpress(t, ...handlers) {
  const { origin, close } = await listenOnLoopback(express().set('env', 'test').all('/', handlers))
  t.after(close)
  return (init) => sendRequest(origin, 'k', init)
}

test('Express: a response that is piped after writeHead is stored', async (t) => {
  for (const headers of [{ 'X-List': ['a', 'b'] }, ['X-List', 'a', 'X-List', 'b']]) {
    const sendOrder = await serveExpress(t, createMiddleware(), (_, response) => {
      response.writeHead(202, headers).flushHeaders()
      response.write('e9', 'hex', () => Readable.from(['a', Buffer.from('b')]).pipe(response))
    })
    for (const replayed of ['false', 'true']) {
      const response = await sendOrder()
      assertFields(response, { status: 202, replayed, bytes: Buffer.from('éab', 'latin1') })
      assert.equal(response.headers.get('x-list'), 'a, b')
    }
  }
})

test('Express: an error interrupts the key, unless it is from the body parser', async (t) => {
  const sendOrder = await serveExpress(
    t,
    createMiddleware(),
    express.json(),
    (_, response, next) => {
      response.write('partial')
      next(Object.assign(new Error('rate limited by the provider'), { statusCode: 429 }))
    },
  )
  assertFields(await sendOrder({ body: '{' }), { status: 400 })
  const failure = await sendOrder()
  assertFields(failure, { status: 429, replayed: null })
  assert.doesNotMatch(failure.text, /partial/)
  assertFields(await sendOrder(), { code: 'key_interrupted' })
})

test('Express: a read passes through, and async context reaches the handler', async (t) => {
  const storage = new AsyncLocalStorage()
  const enterContext = (_request, _response, next) => storage.run('trace', next)
  const sendOrder = await serveExpress(t, enterContext, createMiddleware(), (_, response) => {
    response.send(storage.getStore())
  })
  assertFields(await sendOrder({ method: 'GET', body: null }), { text: 'trace', replayed: null })
  assertFields(await sendOrder(), { text: 'trace', replayed: 'false' })
})

test('Express: only earlier middleware may compress a response', async (t) => {
  const sendOrder = await serveExpress(t, createMiddleware(), (request, response) => {
    response.send(request.acceptsEncodings('gzip', 'identity'))
  })
  assertFields(await sendOrder({ headers: { 'accept-encoding': 'gzip' } }), { text: 'identity' })
})

test('Express: the files of an earlier multipart parser are part of the fingerprint', async (t) => {
  function parseUpload(request, _, next) {
    const file = { originalname: 'a.txt', filename: crypto.randomUUID(), buffer: request.body }
    Object.assign(request, { body: {}, files: { upload: [file] } })
    next()
  }
  const parsers = [express.raw({ type: '*/*' }), parseUpload]
  const sendOrder = await serveExpress(t, ...parsers, createMiddleware(), (_, response) =>
    response.end(),
  )
  assertFields(await sendOrder({ body: 'one' }), { replayed: 'false' })
  assertFields(await sendOrder({ body: 'one' }), { replayed: 'true' })
  assertFields(await sendOrder({ body: 'two' }), { code: 'key_reused' })
})

test('Express: a second middleware on one route is an error', async (t) => {
  const sendOrder = await serveExpress(t, createMiddleware(), createMiddleware())
  assert.match((await sendOrder()).text, /applied twice/)
})

test('Fastify: inject, route options, and routes declared before the plugin has loaded', async () => {
  let runCount = 0
  const app = createFastify()
  const handleOrder = async (_, reply) => void reply.send({ id: ++runCount })
  const authenticateRequest = async (request) => void Object.assign(request, { user: 'ada' })
  const getScope = (request) => (request.url === '/early' ? 'ada' : request.user)
  app.register(createFastifyPlugin(createLayer({ getScope })))
  app.post('/early', handleOrder)
  await app.after()
  app.post('/late', { preHandler: authenticateRequest }, handleOrder)
  app.post('/exempt', { config: { idempotency: false } }, handleOrder)
  const misspelled = { config: { idempotency: { effect: 'idempotent' } } }
  assert.throws(() => app.post('/invalid', misspelled, handleOrder), /Unknown option `effect`/)
  const ids = []
  for (const url of ['/early', '/early', '/late', '/late', '/exempt', '/exempt']) {
    const headers = { 'idempotency-key': url }
    ids.push((await app.inject({ method: 'POST', url, headers, payload: { a: 1 } })).json().id)
  }
  assert.deepEqual(ids, [1, 1, 2, 2, 3, 4])
  assert.equal((await app.inject({ method: 'POST', url: '/missing' })).statusCode, 404)
})

test('Fastify: an HTTP/2 body with no declared length is fingerprinted', async (t) => {
  const app = createFastify({ http2: true })
  app.addContentTypeParser('*', async (_, stream) => Buffer.concat(await stream.toArray()))
  await app.register(createFastifyPlugin(createLayer()))
  app.post('/', async (request) => request.body)
  const session = connect(await app.listen({ host: '127.0.0.1', port: 0 }))
  t.after(() => Promise.all([session.destroy(), app.close()]))
  const statuses = []
  for (const body of ['one', 'one', 'two']) {
    const stream = session.request({ ':method': 'POST', 'content-type': 'a/b', ...KEY_HEADERS })
    const [headers] = await once(stream.end(body).resume(), 'response')
    statuses.push(`${headers[':status']} ${headers['idempotent-replayed']}`)
  }
  assert.deepEqual(statuses, ['200 false', '200 true', '422 undefined'])
})

test('Hono: a form that an earlier middleware parsed is fingerprinted', async () => {
  const parseForm = (c, next) => c.req.formData().then(next)
  const app = new Hono().post('/', parseForm, createHonoMiddleware(createLayer()), async (c) =>
    c.text((await c.req.formData()).get('name')),
  )
  const results = []
  for (const name of ['one', 'one', 'two']) {
    const body = new FormData()
    body.set('name', name)
    const response = await app.request('/', { method: 'POST', headers: KEY_HEADERS, body })
    results.push(response.headers.get('idempotent-replayed') ?? response.status)
  }
  assert.deepEqual(results, ['false', 'true', 422])
})

test('wrapHandler passes on the request object and further arguments', async () => {
  const request = new Request('http://localhost/', { method: 'POST', headers: KEY_HEADERS })
  const handleOrder = createLayer().wrapHandler((received, { key }, { params }) =>
    Response.json([received === request, key, params]),
  )
  assert.deepEqual(await (await handleOrder(request, { params: 7 })).json(), [true, 'k', 7])
})

test('invalid options name the option', () => {
  const { wrapHandler } = createLayer()
  for (const [action, message] of [
    [() => createIdempotency(), /`store` \(undefined\)/],
    [() => createLayer({ getScope: undefined }), /`getScope`/],
    [() => createLayer({ retention: '24h' }), /`retention` \("24h"\): expected an integer/],
    [() => createLayer({ ttl: 1 }), /Unknown option `ttl`/],
    [() => wrapHandler(() => {}, { effects: 'none' }), /`effects` \("none"\)/],
    [() => wrapHandler(() => {}, { effects: 'transaction' }), /PostgreSQL or the SQLite store/],
    [() => createExpressMiddleware(createOptions()), /the result of createIdempotency/],
    [() => createPostgresStore('postgres://user:secret@localhost'), /^(?!.*secret).*pg\.Pool/],
  ]) {
    assert.throws(action, message)
  }
})

test("the CommonJS adapters accept the ES module's object", async (t) => {
  const commonJs = createRequire(import.meta.url)('steadfetch/server')
  const middleware = commonJs.createExpressMiddleware(createLayer())
  const sendOrder = await serveExpress(t, middleware, (_, response) => response.end())
  assert.deepEqual([(await sendOrder()).replayed, (await sendOrder()).replayed], ['false', 'true'])
})

test('the fallback without WebAssembly stores the same fingerprint and scoped key', async () => {
  const createSource = (prelude) => `
    import { createIdempotency, createMemoryStore } from 'steadfetch/server'
    const request = new Request('http://localhost/orders', {
      method: 'POST',
      headers: { 'idempotency-key': 'k', 'content-type': 'application/json' },
      body: JSON.stringify({ b: 'x'.repeat(200_000), a: 1.5 }),
    })
    ${prelude}
    const store = createMemoryStore()
    const { wrapHandler } = createIdempotency({ store, getScope: () => 'ada' })
    const response = await wrapHandler((_, { scopedKey }) => new Response(scopedKey))(request)
    const { fingerprint } = JSON.parse(store.get({ scope: 'ada', key: 'k' }).data).record
    console.log(fingerprint, await response.text())`
  // Stores and providers retain these values, so they must be the same in every release.
  const expected = '2fdcc0877299007af2e286fc3c2f700a bdd9e7395241acaaeb9ae4e05bf4f092'
  for (const prelude of ['', 'WebAssembly.Module = undefined']) {
    assert.equal(await runInSubprocess(createSource(prelude)), expected)
  }
})
