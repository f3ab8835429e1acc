import { useOperation } from 'steadfetch/vue'
import { createApp, h } from 'vue'
import { createApi, NO_REPEAT_WINDOW, sendRequest } from './steadfetch.js'

function mountComponent(setup) {
  createApp({ setup }).mount(document.createElement('div'))
}

/** Starts Vue, so that its start-up is excluded from the first call. */
export const startFramework = () => mountComponent(() => () => h('button'))

export function createRequester() {
  const api = createApi()
  let operation
  mountComponent(() => {
    operation = useOperation(api, sendRequest, NO_REPEAT_WINDOW)
    return () => h('button', { disabled: operation.disabled.value })
  })
  return (url, call) => operation.runAsync(url, call)
}
