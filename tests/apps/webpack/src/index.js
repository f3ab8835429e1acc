import { createClient } from 'steadfetch'

const baseUrl = new URLSearchParams(location.search).get('api')
const order = createClient({ baseUrl, idempotency: true }).post('orders', {
  json: { item: 'book' },
})

document.querySelector('output').append(await order.text().catch(String))
