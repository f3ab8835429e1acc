// The same checkout, implemented with ky: a key for each call, POST retried under
// that key, and flags that ignore a press while paying and after having paid.

import ky from 'ky'
import { mountCheckout } from './checkout.js'
import { attemptTimeout, markSend } from './settings.js'

const markRequest = ({ request }) => markSend(request.headers)

const api = ky.create({
  baseUrl: '/api/',
  timeout: attemptTimeout,
  retry: { methods: ['post'], backoffLimit: 200, retryOnTimeout: true },
  hooks: { beforeRequest: [markRequest], beforeRetry: [markRequest] },
})

mountCheckout(({ references, amount }, reportOutcome) => {
  let currentView = { status: 'idle' }
  let controller

  async function chargeCard(reference, card) {
    const key = crypto.randomUUID()
    const outcomeReport = { references: [reference], key, startedAt: Date.now() }
    try {
      const { id } = await api
        .post('payments', {
          json: { amount, card, reference },
          headers: { 'idempotency-key': key },
          signal: controller.signal,
        })
        .json()
      reportOutcome({ ...outcomeReport, outcome: 'applied', id })
      return true
    } catch ({ response }) {
      const isRejected = response?.status < 500
      reportOutcome({ ...outcomeReport, outcome: isRejected ? 'rejected' : 'unknown' })
      currentView = {
        status: isRejected ? 'failed' : 'unknown',
        declined: response?.status === 402,
      }
      return false
    }
  }

  return {
    async pay(card) {
      if (currentView.status === 'pending' || currentView.status === 'succeeded') return
      currentView = { status: 'pending' }
      controller = new AbortController()
      for (const reference of references) if (!(await chargeCard(reference, card))) return
      currentView = { status: 'succeeded' }
    },
    cancel: () => controller?.abort(),
    // Once a call has ended there is no key left to resend or to look up.
    retry() {},
    checkResolution: () => true,
    getView: () => currentView,
  }
})
