import { createClient } from './node_modules/steadfetch/dist/index.js'

self.onmessage = async ({ data: baseUrl }) => {
  const api = createClient({ baseUrl, idempotency: true })
  const order = api.post('orders', { json: { item: 'book' }, operation: 'checkout' })
  postMessage(await order.text().catch(String))
}
