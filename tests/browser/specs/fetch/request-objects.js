// `api.fetch` with a `Request`: copied options, stream bodies and `keepalive` during unload.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRequestCount,
  createFastRetryClient,
  DROPPED_RESPONSE,
  getDistinctValues,
  test,
} from '../../harness.js'

export const runsInNode = true

test("init.headers replaces the Request's headers, including Authorization", async (t) => {
  const items = await t.addRoute()
  const request = new Request(items.url, { headers: { Authorization: 'Bearer secret' } })
  await createClient({ headers: { 'X-Client': 'kept' } }).fetch(request, {
    headers: { 'X-A': '1' },
  })
  assertFields((await items.getRequests())[0].headers, {
    authorization: undefined,
    'x-a': '1',
    'x-client': 'kept',
  })
})

test('options that openapi-fetch copies onto a Request are honoured', async (t) => {
  const orders = await t.addRoute([DROPPED_RESPONSE, {}], { keys: true })
  const inits = []
  const fetch = (input, init) => {
    inits.push(init)
    return globalThis.fetch(input, init)
  }
  const request = Object.assign(new Request(orders.url, { method: 'POST', body: '{}' }), {
    idempotencyKey: 'order-7',
    next: { tags: ['orders'] },
  })
  assertOk((await createFastRetryClient({ fetch }).fetch(request)).ok)
  assertEqual(getDistinctValues(await assertRequestCount(orders, 2, 1), 'key'), ['order-7'])
  assertFields(inits[1], { next: { tags: ['orders'] } })
})

test('an operation option that is copied onto a Request guards it', async (t) => {
  const orders = await t.addRoute()
  const api = createClient({ scope: 'ann' })
  const createRequest = () =>
    Object.assign(new Request(orders.url, { method: 'POST' }), {
      operation: { name: 'checkout', once: true },
    })
  await (await api.fetch(createRequest())).text()
  assertFields(await api.fetch(createRequest()).catch((error) => error), { kind: 'done' })
  await assertRequestCount(orders, 1, 1)
})

test('a keepalive write made in pagehide arrives', { skip: ['node'] }, async (t) => {
  const init = { method: 'POST', body: 'event', keepalive: true }
  const senders = [
    (api, url) => api.post(url, init),
    (api, url) => api.fetch(url, init),
    (api, url, window) => api.fetch(new window.Request(url, init)),
  ]
  for (const sendRequest of senders) {
    const events = await t.addRoute()
    const page = await t.openPage()
    const api = (await page.import('steadfetch')).createClient({ idempotency: true })
    page.window.addEventListener(
      'pagehide',
      () => void sendRequest(api, events.url, page.window).catch(String),
    )
    page.window.location.href = './blank.html?next'
    assertFields((await events.waitForRequests())[0], { body: 'event' })
  }
})
