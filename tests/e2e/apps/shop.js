// What the three checkouts share, so that one set of tests can drive any of them.
//
// A checkout is rendered from these props:
//
//   name, once, repeatWindow   the operation's options
//   card, method, confirm      what Pay sends: `confirm` adds a second write
//   token                      React only: the hook is given a client derived during the render
//   disable                    the attribute that shows `disabled`, if any
//   instanceCount               how many checkouts are mounted
//   hiddenBy                   the framework feature that is hiding them, if any

import { createClient } from 'steadfetch'

export const api = createClient({
  baseUrl: '/api',
  idempotency: true,
  retry: { baseDelay: 1 },
  breaker: false,
  timeout: 100_000,
})

export const RESOLUTION_ACTIONS = ['retry', 'cancel', 'settle', 'discard']

export async function placeOrder(http, { card, json = { card }, method, confirm }) {
  const order = await http('orders', { method, json }).json()
  if (confirm) await http.post('confirms', { json: order })
  return order
}

/** The callbacks that have been called, in order. */
export const callbackLog = []

export const createCallbacks = (getCard) => ({
  onSuccess: (data) => callbackLog.push(['success', data, getCard()]),
  onError: (error) => callbackLog.push(['error', error.kind, getCard()]),
})

export const invokeAction = (operation, action) =>
  operation[action](action === 'settle' ? 'found' : undefined)

/** The text of a checkout's `<output>`. */
export const serializeState = (
  { status, disabled, canRetry, waitingFor, key, data, error },
  inFlight,
) =>
  JSON.stringify({
    status,
    disabled,
    canRetry,
    waitingFor,
    key,
    data,
    error: error?.kind,
    inFlight,
  })

/** The hook's latest result, for tests that call it directly. */
export const latest = {}

/** Renders the props that the page was served with, and lets the test change them. */
export function startApp(renderApp) {
  let props = JSON.parse(document.querySelector('#props').textContent)
  const root = document.querySelector('main')
  const updateProps = renderApp(root, props)
  globalThis.shop = {
    callbackLog,
    latest,
    async setProps(changes) {
      props = { ...props, ...changes }
      await updateProps(props)
    },
  }
}
