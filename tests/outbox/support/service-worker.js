// Flushes the outbox on a page's message, as a handler of Background Sync's `sync` event does.

import { createClient } from 'steadfetch'
import { createOutbox } from 'steadfetch/outbox'

async function flushOutbox(options) {
  const api = createClient({
    baseUrl: location.origin,
    idempotency: true,
    scope: 'alice',
    retry: false,
    timeout: 60_000,
    headers: { 'X-Sender': 'service-worker' },
  })
  const outbox = createOutbox(api, options)
  try {
    await outbox.flush()
    return 'flushed'
  } catch (error) {
    return error.kind
  } finally {
    await outbox.close()
  }
}

addEventListener('message', (event) => {
  event.waitUntil(flushOutbox(event.data).then((result) => event.ports[0].postMessage(result)))
})
