import { createClient } from 'steadfetch'

export const api = createClient({ baseUrl: process.env.NEXT_PUBLIC_API_URL, idempotency: true })

export const placeOrder = (http, item) => http.post('orders', { json: { item } }).text()
