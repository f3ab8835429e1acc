import { api, placeOrder } from '../api.js'

export async function POST() {
  return new Response(await placeOrder(api, 'book').catch(String))
}
