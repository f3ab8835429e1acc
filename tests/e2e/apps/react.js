import * as React from 'react'
import { flushSync } from 'react-dom'
import { createRoot, hydrateRoot } from 'react-dom/client'
import { useInFlight, useOperation } from 'steadfetch/react'
import {
  api,
  createCallbacks,
  invokeAction,
  latest,
  placeOrder,
  RESOLUTION_ACTIONS,
  serializeState,
  startApp,
} from './shop.js'

const { createElement: h, Fragment, StrictMode, Suspense } = React

function Checkout({ name, once, repeatWindow, disable, card, method, token }) {
  const client = token ? api.extend({ headers: { Authorization: token } }) : api
  const options = { name, once, repeatWindow, ...createCallbacks(() => card) }
  // `card` is an argument and `method` is from the closure, so that both are tested.
  const pay = useOperation(client, (http, card) => placeOrder(http, { card, method }), options)
  const inFlight = useInFlight(api)
  React.useEffect(() => {
    latest.pay = pay
  })
  const onSubmit = (event) => {
    event.preventDefault()
    pay.run(card)
  }
  return h(
    'form',
    { onSubmit },
    h('input'),
    h('button', { name: 'pay', ...(disable && { [disable]: pay.disabled }) }, 'Pay'),
    ...RESOLUTION_ACTIONS.map((action) =>
      h(
        'button',
        { type: 'button', name: action, onClick: () => invokeAction(pay, action) },
        action,
      ),
    ),
    h('output', null, serializeState(pay, inFlight)),
  )
}

const pendingPromise = new Promise(() => {})

function Suspend({ when }) {
  if (when) throw pendingPromise
  return null
}

function App({ instanceCount, hiddenBy, strict, ...props }) {
  const checkouts = Array.from({ length: instanceCount }, (_, key) =>
    h(Checkout, { key, ...props }),
  )
  // React 18 has no Activity.
  const Activity = Reflect.get(React, 'Activity')
  const mode = hiddenBy === 'Activity' ? 'hidden' : 'visible'
  return h(
    strict ? StrictMode : Fragment,
    null,
    h(
      Suspense,
      { fallback: 'Loading' },
      h(Suspend, { when: hiddenBy === 'Suspense' }),
      Activity ? h(Activity, { mode }, checkouts) : checkouts,
    ),
  )
}

export const createApp = (props) => h(App, props)

export const mountApp = () =>
  startApp((container, props) => {
    const hydrating = container.hasChildNodes()
    const root = hydrating ? hydrateRoot(container, createApp(props)) : createRoot(container)
    const updateProps = (next) => flushSync(() => root.render(createApp(next)))
    if (!hydrating) updateProps(props)
    return updateProps
  })
