import { api, placeOrder } from '../api.js'

export const runtime = 'edge'

export async function POST() {
  const headers = { 'X-Runtime': globalThis.EdgeRuntime }
  return new Response(await placeOrder(api, 'book').catch(String), { headers })
}
