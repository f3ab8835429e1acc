// The real server and card provider, with a proxy between them that delays or replaces responses.

import assert from 'node:assert/strict'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import Database from 'better-sqlite3'
import { launchBinary } from '../../../scripts/demo.mjs'
import { listenOnLoopback } from '../../support/fixture-server.mjs'
import { createDeferred } from '../../support/utilities.js'
import { waitUntil } from './wait-until.mjs'

const temporaryRoot = mkdtempSync(join(tmpdir(), 'steadfetch-demo-'))
process.on('exit', () => rmSync(temporaryRoot, { recursive: true, force: true }))

/** Creates a directory that is removed when the process exits. */
export const createTemporaryDirectory = () => mkdtempSync(join(temporaryRoot, 'directory-'))

export function createSqliteDatabase() {
  const path = join(createTemporaryDirectory(), 'test.db')
  return {
    url: `sqlite:${path}?mode=rwc`,
    runQuery: (sql) => new Database(path).exec(sql).close(),
  }
}

export const createUserHeaders = (userId) => ({ 'x-demo-user': userId })

/** The proxy forwards every request immediately. Only the responses are affected. */
async function startProvider(t) {
  const provider = await launchBinary('card-provider')
  const receivedKeys = []
  let responseGate
  let responseOverride

  const proxy = await listenOnLoopback(async (request, response) => {
    try {
      const key = request.headers['idempotency-key']
      const gate = responseGate
      const upstream = await fetch(provider.url + request.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'idempotency-key': key },
        body: await text(request),
      })
      const original = { status: upstream.status, body: await upstream.text() }
      receivedKeys.push(key)
      await gate?.promise
      const { status, body } = responseOverride ?? original
      response.writeHead(status).end(body)
    } catch {
      response.destroy()
    }
  })
  t.after(() => Promise.all([proxy.close(), provider.stop('SIGKILL')]))

  return {
    url: proxy.origin,
    /** The key of each request that the provider has processed. */
    receivedKeys,
    waitForRequest: () => waitUntil('the provider has a request', () => receivedKeys.length > 0),
    listChargeIds: async () =>
      (await (await fetch(`${provider.url}/charges`)).json()).map(({ id }) => id),
    /** Replaces each response with `{ status, body }`. Without an argument, stops doing so. */
    overrideResponses(response) {
      responseOverride = response
    },
    /** Delays responses until `release()`. After `bypassGate()`, those to new requests are not delayed. */
    holdResponses() {
      const gate = createDeferred()
      responseGate = gate
      const bypassGate = () => {
        responseGate = undefined
      }
      return { bypassGate, release: () => gate.resolve(bypassGate()) }
    },
  }
}

/** Adds plain HTTP methods to `server`. Only `payUntilFinal` retries. */
function addHttpMethods(server) {
  async function sendRequest(path, init) {
    const response = await fetch(`${server.url}/api/${path}`, init)
    const { status, headers } = response
    const bodyText = await response.text()
    // true or false for a stored response, and null for an unstored one.
    const replayed = JSON.parse(headers.get('idempotent-replayed'))
    return { status, headers, replayed, bodyText, body: JSON.parse(bodyText || 'null') }
  }
  const sendWrite = (path, key, body, { headers, ...init } = {}) =>
    sendRequest(path, {
      method: 'POST',
      headers: { ...(key === undefined ? {} : { 'idempotency-key': key }), ...headers },
      body: body.constructor === Object ? JSON.stringify(body) : body,
      ...init,
    })
  const sendPayment = (key, payment = { amount: 499 }, init = {}) =>
    sendWrite('payments', key, payment, init)

  return {
    ...server,
    sendRequest,
    sendWrite,
    sendPayment,
    payUntilFinal: (key, onResponse = () => {}) =>
      waitUntil(`the key "${key}" has a final response`, async () => {
        const response = await sendPayment(key)
        onResponse(response)
        return response.status !== 409 && response.status !== 504 && response
      }),
    listPayments: async (headers) => (await sendRequest('payments', { headers })).body,
    resolveKey: async (key, { ageMs = 0, headers } = {}) =>
      (await sendWrite('idempotency/resolve', undefined, { key, ageMs }, { headers })).body,
  }
}

/** Starts one server on `database`. `startServer` adds another, on the same database and provider. */
export async function startStack(t, database, variables = {}) {
  const provider = await startProvider(t)
  async function startServer() {
    const environment = { DATABASE_URL: database.url, PROVIDER_URL: provider.url, ...variables }
    const server = await launchBinary('payments-server', environment)
    t.after(() => server.stop('SIGKILL'))
    return addHttpMethods(server)
  }
  return { provider, startServer, server: await startServer() }
}

/** Asserts that `payment` is the only payment of `server` and the only charge of `provider`. */
export async function assertOneCharge(server, provider, payment) {
  assert.deepEqual(await server.listPayments(), [payment])
  assert.deepEqual(await provider.listChargeIds(), [payment.id])
}

export function assertProblem({ status, body, headers }, expectedStatus, expectedCode) {
  assert.deepEqual([status, body.status, body.code], [expectedStatus, expectedStatus, expectedCode])
  assert.equal(headers.get('content-type'), 'application/problem+json')
}

/** Asserts that `resolution` is `completed` with `expectedStatus`, and returns the parsed body. */
export function getResolvedBody({ state, response }, expectedStatus) {
  assert.deepEqual([state, response?.status], ['completed', expectedStatus])
  return JSON.parse(response.body)
}
