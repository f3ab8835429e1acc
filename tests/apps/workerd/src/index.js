import { createClient } from 'steadfetch'

// Made in the global scope, where workerd forbids I/O, timers and random numbers.
const api = createClient({ idempotency: true })

export default {
  async fetch(request, env) {
    const url = env.API_URL + new URL(request.url).pathname
    const call = request.method === 'GET' ? api.get(url) : api.post(url, { json: { item: 'book' } })
    return new Response(await call.text().catch(String))
  },
}
