// `maxConcurrency`, and the admission window.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertInRange,
  assertOk,
  assertRejects,
  assertRequestCount,
  createArray,
  createDeferred,
  createVirtualTimeClient,
  flushMicrotasks,
  test,
  waitUntil,
} from '../../harness.js'

export const runsInNode = true

/** A stubbed server that responds to a request only when the test calls its `respond`. */
function createManualServer() {
  const requests = []
  const fetch = (url, { headers }) =>
    new Promise((resolve) => {
      requests.push({ url: `${url}`, headers, respond: () => resolve(new Response(null)) })
    })
  return { fetch, requests }
}

/** Responds to `count` requests in order, each `duration` ms after the previous one. */
async function serveRequests(server, clock, count, duration) {
  for (let index = 0; index < count; index++) {
    await waitUntil(() => server.requests[index])
    await clock.advance(duration)
    server.requests[index].respond()
  }
}

const createManualClient = (options) => createVirtualTimeClient(options, { manual: true })

for (const method of ['get', 'fetch']) {
  test(`api.${method}: maxConcurrency bounds the requests in flight, in call order`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    const server = createManualServer()
    const { api, getDelayReasons } = createManualClient({ fetch: server.fetch, maxConcurrency: 2 })
    const urls = [...'abcabc'].map((name, index) => `${baseUrl}/${name}?${index}`)
    const calls = urls.map((url) => api[method](url))
    for (const [index, call] of calls.entries()) {
      await flushMicrotasks()
      assertEqual(
        server.requests.map(({ url }) => url),
        urls.slice(0, index + 2),
      )
      server.requests[index].respond()
      await call
    }
    assertEqual(
      getDelayReasons(),
      createArray(4, () => 'queue'),
    )
  })

  test(`api.${method}: time in a draining queue does not count against the defaults`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    const server = createManualServer()
    const { api, clock } = createManualClient({ fetch: server.fetch, maxConcurrency: 1 })
    const calls = Promise.all(createArray(8, () => api[method](baseUrl)))
    await serveRequests(server, clock, 8, 9000)
    await calls
    assertEqual([clock.now(), server.requests.length], [72_000, 8])
  })

  test(`api.${method}: a large burst passes through a window that grows`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    const server = createManualServer()
    const { api, clock } = createManualClient({ fetch: server.fetch })
    const calls = createArray(200, (id) => api[method](`${baseUrl}/${id}`))
    await flushMicrotasks()
    assertEqual(server.requests.length, 64)
    server.requests[0].respond()
    await calls[0]
    await flushMicrotasks()
    assertEqual(server.requests.length, 66, 'After one success')
    await clock.advance(1000)
    assertEqual(server.requests.length, 200, 'After 1 s with no response')
    for (const { respond } of server.requests) respond()
    await Promise.all(calls)
  })
}

test('long polls that fill the window do not delay a later call', async (t) => {
  const { url: baseUrl } = await t.addRoute()
  const server = createManualServer()
  const { api, clock, getDelayReasons } = createManualClient({ fetch: server.fetch })
  const calls = createArray(64, () => api.get(baseUrl))
  await clock.advance(1000)
  calls.push(api.get(baseUrl))
  await flushMicrotasks()
  assertEqual([server.requests.length, getDelayReasons()], [65, []])
  for (const { respond } of server.requests) respond()
  await Promise.all(calls)
})

test('a queued call that is aborted is not sent, and the next takes its slot', async (t) => {
  const route = await t.addRoute([{ gate: 'first' }, {}])
  const { api, waitForDelayEvents } = createManualClient({ maxConcurrency: 1 })
  const controller = new AbortController()
  const [first, aborted, last] = [{}, { signal: controller.signal }, {}].map((options) =>
    api.post(route.url, options),
  )
  await waitForDelayEvents(2)
  controller.abort()
  await assertRejects(aborted, { kind: 'aborted', outcome: 'not-sent' })
  await t.openGate('first')
  await Promise.all([first, last])
  await assertRequestCount(route, 2, 2)
})

test('no slot is held during a callback, a delay or a streamed body', async (t) => {
  const healthy = await t.addRoute()
  const { api, waitForDelayEvents, clock } = createManualClient({ maxConcurrency: 1 })
  const callNested = async () => void (await api.get(healthy.url))
  await api.get(healthy.url, { headers: callNested, hooks: { afterResponse: callNested } })

  const stream = await t.addRoute({ chunks: ['a', { gate: 'rest' }, 'b'] })
  const response = await api.get(stream.url, { stream: true })
  await callNested()
  await t.openGate('rest')
  assertEqual(await response.text(), 'ab')

  const retried = api.get((await t.addRoute([{ status: 503 }, {}])).url)
  await waitForDelayEvents()
  await callNested()
  await clock.advance(1001)
  assertOk((await retried).ok)
})

test('queued calls whose callbacks wait for another call do not deadlock', async (t) => {
  const [route, tokenRoute] = [await t.addRoute(), await t.addRoute()]
  const api = createClient({ maxConcurrency: 1 })
  let token
  const headers = async () => {
    token ??= api.get(tokenRoute.url)
    await token
  }
  const { promise, resolve } = createDeferred()
  const first = api.get(route.url, { fetch: () => promise })
  await flushMicrotasks()
  const calls = createArray(10, () => api.get(route.url, { headers }))
  resolve(new Response(null))
  await Promise.all([first, ...calls])
  await assertRequestCount(route, 10)
})

test('headers are computed when a call leaves the queue, and a slow callback runs once', async (t) => {
  const { url: baseUrl } = await t.addRoute()
  for (const [duration, maxRunCount] of [
    [0, 9],
    [500, 5],
  ]) {
    const server = createManualServer()
    let runCount = 0
    const headers = async () => {
      runCount++
      if (duration) await new Promise((resolve) => setTimeout(resolve, duration))
      return { 'x-time': `${performance.now()}` }
    }
    const { api, clock } = createManualClient({ fetch: server.fetch, headers, maxConcurrency: 1 })
    const startTime = performance.now()
    const calls = Promise.all(createArray(5, () => api.get(baseUrl)))
    await clock.advance(duration)
    await serveRequests(server, clock, 5, 1000)
    await calls
    const lastTime = new Headers(server.requests[4].headers).get('x-time') - startTime
    assertEqual(lastTime, duration || 4000)
    assertInRange(runCount, 5, maxRunCount)
  }
})

test('a queued write is not sent once the scope has changed', async (t) => {
  const { url: baseUrl } = await t.addRoute()
  const server = createManualServer()
  let user = 'ada'
  const { api } = createManualClient({ fetch: server.fetch, scope: () => user, maxConcurrency: 1 })
  const [first, queued] = createArray(2, () => api.post(baseUrl))
  await waitUntil(() => server.requests[0])
  user = 'grace'
  server.requests[0].respond()
  await assertRejects(queued, { kind: 'aborted', outcome: 'not-sent' })
  await first
  assertEqual(server.requests.length, 1)
})
