// A checkout with no framework. Pay is never disabled, so only the guard prevents duplicates.

import {
  api,
  callbackLog,
  invokeAction,
  placeOrder,
  RESOLUTION_ACTIONS,
  serializeState,
  startApp,
} from './shop.js'

export const mountApp = () =>
  startApp((root, initial) => {
    let props = initial
    const { name, once, repeatWindow } = props
    const operation = api.operation({ name, once, repeatWindow })
    const actionButtons = RESOLUTION_ACTIONS.map(
      (action) => `<button type="button" name="${action}">${action}</button>`,
    )
    root.innerHTML = `<form><input><button name="pay">Pay</button>${actionButtons.join('')}<output></output></form>`
    const form = root.firstChild

    form.onsubmit = (event) => {
      event.preventDefault()
      operation
        .run((http) => placeOrder(http, props))
        .then(
          (data) => callbackLog.push(['success', data]),
          (error) => callbackLog.push(['error', error.kind]),
        )
    }
    for (const action of RESOLUTION_ACTIONS)
      form[action].onclick = () => invokeAction(operation, action)
    const renderState = () => {
      form.querySelector('output').textContent = serializeState(operation.state, api.inFlight)
    }
    operation.subscribe(renderState)
    renderState()
    return (next) => {
      props = next
    }
  })
