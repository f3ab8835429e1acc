import { api } from '../api.js'

export const dynamic = 'force-dynamic'

export default async function Cart() {
  const { items } = await api.get('cart').json()
  return <p>{`${items} items`}</p>
}
