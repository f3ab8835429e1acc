// Tests for a server-rendering framework. The Next and Nuxt apps have the same pages.

import assert from 'node:assert/strict'
import { createClient } from 'steadfetch'
import { assertOrderOnBothBuilds, launchBrowser } from './browser.mjs'

export const fetchText = async (url, init) => (await fetch(url, init)).text()

export async function testServerRenderedApp(t, orderServer, origin) {
  await t.test('the server renders the binding as idle', async () => {
    assert.match(await fetchText(origin), /<main data-status="idle">/)
  })

  await t.test('the page hydrates, and a double click orders once', async (t) => {
    await assertOrderOnBothBuilds(await launchBrowser(t), orderServer, origin)
  })

  await t.test('a read is retried while the server renders', async () => {
    const cart = await orderServer.addRoute('cart', [{ status: 503 }, { json: { items: 2 } }])
    assert.match(await fetchText(`${origin}/cart`), /<p>2 items<\/p>/)
    assert.equal((await cart.getRequests()).length, 2)
  })

  await t.test('a server route places an order', () =>
    orderServer.assertOrderPlaced(() => fetchText(`${origin}/server`, { method: 'POST' })),
  )

  await t.test('steadfetch/server applies a write once, and resolves it', async () => {
    const statuses = []
    /** Drops the response to every order, so that only resolution can deliver it. */
    async function dropOrderResponses(input, init) {
      const response = await fetch(input, init)
      if (!response.url.endsWith('/orders')) return response
      statuses.push(`${response.status} ${response.headers.get('idempotent-replayed')}`)
      throw new TypeError('connection reset')
    }
    const api = createClient({
      baseUrl: `${origin}/protected`,
      headers: { cookie: 'user=ada' },
      scope: 'ada',
      idempotency: { resolve: 'resolve' },
      fetch: dropOrderResponses,
    })
    const order = await api.post('orders', { json: { item: 'book' } }).json()
    assert.deepEqual(order, { id: 1, item: 'book', scope: 'ada' })
    assert.deepEqual(statuses, ['201 false', '201 true', '201 true'])
  })
}
