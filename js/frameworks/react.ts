import { useInsertionEffect, useMemo, useRef, useState, useSyncExternalStore } from 'react'
import { IDLE_STATE } from '../operations/idle-state.js'
import type { Client } from '../types/client.js'
import type { OperationState } from '../types/operation.js'
import { createActions, createOwnedHandle, type HookInput } from './actions.js'
import type { OperationActions, OperationFunction, UseOperationOptions } from './types.js'

export type UseOperation<Args extends unknown[], T> = OperationState<T> & OperationActions<Args, T>

/**
 * An operation as a hook. When `name` changes it follows the new operation, and the old one
 * continues. Unmounting cancels nothing.
 *
 * @example
 * const pay = useOperation(api, (http) => http.post('orders', { json: cart }).json<Order>(), {
 *   name: `checkout:${cart.id}`,
 * })
 * return <button disabled={pay.disabled} onClick={() => pay.run()}>Pay</button>
 */
export function useOperation<Args extends unknown[], T>(
  api: Client,
  fn: OperationFunction<Args, T>,
  options: UseOperationOptions<T> = {},
): UseOperation<Args, T> {
  const { name, once, repeatWindow, concurrency } = options
  const [owner] = useState({})
  const operation = useMemo(
    () => createOwnedHandle<T>(api, { name, once, repeatWindow, concurrency }, owner),
    [api, name, once, repeatWindow, concurrency, owner],
  )
  const input: HookInput<Args, T> = { operation, fn, callbacks: options }
  const inputRef = useRef(input)
  // It runs before any other effect, and not for a render that React discards.
  useInsertionEffect(() => {
    inputRef.current = input
  })
  const [actions] = useState(() => createActions(() => inputRef.current))
  const state = useSyncExternalStore(
    operation.subscribe,
    () => operation.state,
    () => IDLE_STATE,
  )
  return useMemo(() => ({ ...state, ...actions }), [state, actions])
}

/** How many of the client's calls are running. */
export const useInFlight = (api: Client): number =>
  useSyncExternalStore(
    api.subscribe,
    () => api.inFlight,
    () => 0,
  )
