// Compiles only if each entry resolves to its real types. It is checked as .ts, .mts and .cts.

import { type Client, createClient, isSteadfetchError, type SteadfetchError } from 'steadfetch'
import { createClient as createNoWasmClient } from 'steadfetch/no-wasm'
import { useOperation as useReactOperation } from 'steadfetch/react'
import { useOperation as useVueOperation } from 'steadfetch/vue'

type Order = { id: string }

/** `true` only for identical types, so `any` does not pass. */
type IsSame<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
declare function assertType<Actual>(value: Actual): {
  is<Expected>(isSame: IsSame<Actual, Expected>): void
}

const api = createClient({ baseUrl: '/api', idempotency: true })
assertType(api).is<Client>(true)
assertType(createNoWasmClient()).is<Client>(true)
assertType(api.get('orders/1').json<Order>()).is<Promise<Order>>(true)
// @ts-expect-error: a timeout is a number or false
createClient({ timeout: '1s' })

export function narrowError(error: unknown) {
  if (isSteadfetchError(error)) assertType(error).is<SteadfetchError>(true)
}

export function Checkout() {
  const pay = useReactOperation(
    api,
    (http, token: string, tip: number) => http.post('pay', { json: { token, tip } }).json<Order>(),
    { onSuccess: (order) => assertType(order).is<Order>(true) },
  )
  assertType(pay.data).is<Order | undefined>(true)
  assertType(pay.disabled).is<boolean>(true)
  assertType(pay.run).is<(token: string, tip: number) => Promise<Order | undefined>>(true)
  assertType(pay.runAsync).is<(token: string, tip: number) => Promise<Order>>(true)
}

export function useVueCheckout() {
  const pay = useVueOperation(api, (http, json: number[]) => http.put('cart', { json }).text(), {
    onSuccess: (text) => assertType(text).is<string>(true),
  })
  assertType(pay.data.value).is<string | undefined>(true)
  assertType(pay.disabled.value).is<boolean>(true)
  assertType(pay.run).is<(items: number[]) => Promise<string | undefined>>(true)
  assertType(pay.runAsync).is<(items: number[]) => Promise<string>>(true)
}
