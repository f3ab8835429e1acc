import { createClient } from 'steadfetch'
import { mountCheckout } from './checkout.js'
import { attemptTimeout, customerId, markSend, totalTimeout } from './settings.js'

const api = createClient({
  baseUrl: '/api',
  scope: customerId,
  idempotency: { resolve: 'resolve' },
  timeout: attemptTimeout,
  totalTimeout,
  retry: { baseDelay: 40, maxDelay: 200 },
  breaker: { cooldown: 100 },
  hooks: { beforeAttempt: ({ headers }) => markSend(headers) },
})

mountCheckout(({ name, references, amount }, reportOutcome) => {
  const operation = api.operation({ name, once: true })

  async function chargeCard(http, reference, card) {
    const startedAt = Date.now()
    try {
      const payment = await http.post('payments', { json: { amount, card, reference } }).json()
      reportOutcome({ references: [reference], outcome: 'applied', id: payment.id })
      return payment
    } catch (error) {
      const { outcome, kind, key } = error
      reportOutcome({ references: [reference], outcome, kind, key, startedAt })
      throw error
    }
  }

  /** Reports the outcome of the whole purchase after a run or a refused start. */
  async function reportRun(startRun) {
    const startedAt = Date.now()
    try {
      await startRun()
    } catch ({ kind, outcome }) {
      const isRefused = kind === 'busy' || kind === 'done'
      if (isRefused) reportOutcome({ references, outcome, kind, startedAt })
      else if (operation.state.status === 'failed') {
        reportOutcome({ references, outcome: 'rejected', kind: 'status failed', startedAt })
      }
    }
  }

  return {
    pay: (card) =>
      reportRun(() =>
        operation.run(async (http) => {
          for (const reference of references) await chargeCard(http, reference, card)
        }),
      ),
    retry: () => operation.state.canRetry && reportRun(operation.retry),
    cancel: operation.cancel,

    /** Only dispatches `online`. Returns true once background resolution has ended `key`. */
    checkResolution(key) {
      const { status } = operation.state
      if (status === 'unknown') dispatchEvent(new Event('online'))
      else if (status === 'failed' || status === 'idle') {
        reportOutcome({ references, outcome: 'rejected', kind: `resolved as ${status}`, key })
      }
      return status !== 'unknown'
    },

    getView: () =>
      new Promise((resolve) => {
        const unsubscribe = operation.subscribe(checkState)
        checkState()
        function checkState() {
          const { status, isPending, canRetry, error, key } = operation.state
          if (isPending) return
          unsubscribe()
          if (status === 'applied')
            reportOutcome({ references: [references[0]], outcome: 'applied' })
          resolve({ status, canRetry, key, declined: status === 'failed' && error?.status === 402 })
        }
      }),
  }
})
