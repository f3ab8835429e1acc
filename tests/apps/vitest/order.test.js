// @vitest-environment jsdom

import { createClient } from 'steadfetch'
import { afterEach, expect, test, vi } from 'vitest'

const api = createClient({ baseUrl: '/api', idempotency: true })

afterEach(() => vi.unstubAllGlobals())

test('an order goes through the mock', async () => {
  const realFetch = fetch
  const mock = vi.fn((_url, init) => realFetch(`${process.env.API_URL}/orders`, init))
  vi.stubGlobal('fetch', mock)

  const { signal } = new AbortController()
  const order = await api.post('orders', { json: { item: 'book' }, signal }).json()

  expect(order).toEqual({ effect: 1 })
  expect(mock.mock.calls.map(([url]) => url)).toEqual(
    Array(2).fill(`${location.origin}/api/orders`),
  )
})
