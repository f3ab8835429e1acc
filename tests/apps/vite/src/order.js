import { createClient } from 'steadfetch'

const api = createClient({ baseUrl: import.meta.env.VITE_API_URL, idempotency: true })

export const placeOrder = () => api.post('orders', { json: { item: 'book' } }).text()
