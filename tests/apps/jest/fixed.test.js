/**
 * The jsdom that msw recommends, which keeps Node's fetch.
 *
 * @jest-environment jest-fixed-jsdom
 */

const { createClient } = require('steadfetch')

test('an order goes through a spy', async () => {
  const api = createClient({ baseUrl: process.env.API_URL, idempotency: true })
  const spy = jest.spyOn(globalThis, 'fetch')

  await expect(api.post('orders', { json: { item: 'book' } }).json()).resolves.toEqual({
    effect: 1,
  })
  expect(spy).toHaveBeenCalledTimes(2)
})
