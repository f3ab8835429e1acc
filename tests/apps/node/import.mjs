const { createClient } = await import(process.argv[2])

const api = createClient({ baseUrl: process.env.API_URL, idempotency: true })
console.log(await api.post('orders', { json: { item: 'book' } }).text())
