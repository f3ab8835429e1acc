import { createClient } from 'steadfetch'

export default defineEventHandler((event) =>
  createClient({ baseUrl: useRuntimeConfig(event).public.apiUrl, idempotency: true })
    .post('orders', { json: { item: 'book' } })
    .text(),
)
