import { useInFlight, useOperation } from 'steadfetch/vue'
import {
  createApp as createClientApp,
  createSSRApp,
  h,
  KeepAlive,
  nextTick,
  onMounted,
  reactive,
} from 'vue'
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

const Checkout = {
  props: ['name', 'once', 'repeatWindow', 'disable', 'card', 'method'],
  setup(props) {
    const pay = reactive(
      useOperation(api, (http, json) => placeOrder(http, { json, method: props.method }), {
        name: () => props.name,
        once: props.once,
        repeatWindow: props.repeatWindow,
        ...createCallbacks(() => props.card),
      }),
    )
    const inFlight = useInFlight(api)
    onMounted(() => {
      latest.pay = pay
    })
    const onSubmit = (event) => {
      event.preventDefault()
      const body = reactive({ card: props.card })
      pay.run(body)
      // Forms are often reset on submit. This mutation must never reach the server.
      body.card = 'reset'
    }
    return () =>
      h('form', { onSubmit }, [
        h('input'),
        h(
          'button',
          { name: 'pay', ...(props.disable && { [props.disable]: pay.disabled }) },
          'Pay',
        ),
        ...RESOLUTION_ACTIONS.map((action) =>
          h(
            'button',
            { type: 'button', name: action, onClick: () => invokeAction(pay, action) },
            action,
          ),
        ),
        h('output', serializeState(pay, inFlight.value)),
      ])
  },
}

const Placeholder = () => 'Away'

export const createRoot = (state) => ({
  render() {
    const { instanceCount, hiddenBy, ...props } = state
    const checkouts = Array.from({ length: instanceCount }, (_, key) =>
      h(KeepAlive, { key }, [hiddenBy ? h(Placeholder) : h(Checkout, props)]),
    )
    return h('div', checkouts)
  },
})

export const mountApp = () =>
  startApp((container, props) => {
    const state = reactive(props)
    const createVueApp = container.hasChildNodes() ? createSSRApp : createClientApp
    createVueApp(createRoot(state)).mount(container)
    return (next) => {
      Object.assign(state, { hiddenBy: undefined }, next)
      return nextTick()
    }
  })
