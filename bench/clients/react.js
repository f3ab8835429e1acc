import { createElement } from 'react'
import { flushSync } from 'react-dom'
import { createRoot } from 'react-dom/client'
import { useOperation } from 'steadfetch/react'
import { createApi, NO_REPEAT_WINDOW, sendRequest } from './steadfetch.js'

function mountComponent(component) {
  const root = createRoot(document.createElement('div'))
  flushSync(() => root.render(createElement(component)))
}

/** Starts React, so that its start-up is excluded from the first call. */
export const startFramework = () =>
  mountComponent(() => createElement('button', { type: 'button' }))

export function createRequester() {
  const api = createApi()
  let operation
  mountComponent(function Pay() {
    operation = useOperation(api, sendRequest, NO_REPEAT_WINDOW)
    return createElement('button', { type: 'button', disabled: operation.disabled })
  })
  return (url, call) => operation.runAsync(url, call)
}
