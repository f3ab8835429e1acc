// A small server that implements the whole protocol, with switches that each introduce one defect.

import { setTimeout as waitForDelay } from 'node:timers/promises'
import { listenOnLoopback } from '../../support/fixture-server.mjs'

/** The time between a handler's start and its effect, as for a database query. */
const HANDLER_DURATION = 15
const REPLAYED = { 'Idempotent-Replayed': 'true' }

/**
 * Serves POST /orders, POST /resolve and GET /orders (the user's effects), until `t` ends.
 * `behavior` holds the defects and the variations, under the names that the code below reads.
 */
export async function startKeyedServer(t, behavior = {}) {
  const records = new Map()
  const effects = []
  const requests = []

  function getRecordId(user, key) {
    const storedKey = key.replace(/^"|"$/g, '').slice(0, behavior.maxKeyLength)
    return behavior.sharesKeys ? storedKey : `${user} ${storedKey}`
  }

  async function createOrder({ user, key, body, response }) {
    if (!key || (behavior.requiresQuotes && !key.startsWith('"')))
      return [400, { code: 'key_invalid' }]
    const id = getRecordId(user, key)
    const record = behavior.ignoresKeys ? undefined : records.get(id)
    if (record?.isClosed) return [410, { code: 'key_closed' }, REPLAYED]
    if (record && record.body !== body && !behavior.ignoresBody)
      return [422, { code: 'key_reused' }]
    if (record?.result) return [201, record.result, behavior.omitsReplayHeader ? {} : REPLAYED]
    if (record)
      return behavior.inProgressResponse ?? [409, { code: 'key_in_use' }, { 'Retry-After': 1 }]
    if (behavior.requiresUniqueBody && effects.some((effect) => effect.body === body)) {
      return [422, { code: 'duplicate' }]
    }

    if (!behavior.checksThenInserts) records.set(id, { body })
    await waitForDelay(behavior.handlerDuration ?? HANDLER_DURATION)
    const effect = { user, body }
    const result = behavior.constantResult ?? { id: requests.length + Math.random() }
    if (behavior.effectLag) setTimeout(() => effects.push(effect), behavior.effectLag)
    else effects.push(effect)
    if (behavior.releasesOnDisconnect && response.destroyed) records.delete(id)
    else records.set(id, { body, result })
    return [201, result]
  }

  function resolveKey({ user, body }) {
    const id = getRecordId(user, JSON.parse(body).key)
    const record = records.get(id)
    if (record?.result) {
      const response = { status: 201, headers: {}, body: JSON.stringify(record.result) }
      return [200, { state: 'completed', response }]
    }
    if (record && !record.isClosed && !behavior.closesRunningKeys)
      return [200, { state: 'running' }]
    if (!behavior.resolvesWithoutClosing) records.set(id, { isClosed: true })
    return [200, { state: 'closed' }]
  }

  async function routeRequest(request, response) {
    const { method, url, headers } = request
    const user = headers.authorization
    const body = `${Buffer.concat(await request.toArray())}`
    requests.push({ method, url, headers, body })
    if (method === 'OPTIONS') return [200, {}]
    if (method === 'GET') {
      return [200, effects.filter((effect) => effect.user === user).slice(0, behavior.pageSize)]
    }
    const scope = headers['idempotency-scope']
    if (scope && decodeURIComponent(scope) !== user && !behavior.ignoresScope) return [401, {}]
    const key = headers[behavior.keyHeader ?? 'idempotency-key']
    return url === '/resolve'
      ? resolveKey({ user, body })
      : createOrder({ user, key, body, response })
  }

  const { origin, close } = await listenOnLoopback(async (request, response) => {
    try {
      const [status, json, headers] = await routeRequest(request, response)
      response.writeHead(status, {
        'Content-Type': 'application/json',
        'Access-Control-Allow-Origin': 'http://127.0.0.1:5173',
        'Access-Control-Allow-Headers':
          'Authorization, Content-Type, Idempotency-Key, Idempotency-Scope',
        'Access-Control-Expose-Headers': 'Idempotent-Replayed, Retry-After',
        ...behavior.corsHeaders,
        ...headers,
      })
      response.end(JSON.stringify(json))
    } catch {
      // The client disconnected in the middle of the body.
      response.destroy()
    }
  })
  t.after(close)
  return { origin, effects, requests }
}
