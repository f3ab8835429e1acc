// The composables outside a component, as in a Pinia store.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { useInFlight, useOperation } from 'steadfetch/vue'
import { effectScope, ref } from 'vue'

/** A real client, whose live subscriptions are counted. */
function createCountingClient() {
  const api = createClient({ scope: 'ann' })
  const activeSubscriptions = new Set()
  const wrapSubscribe = (subscribe) => (listener) => {
    const unsubscribe = subscribe(listener)
    activeSubscriptions.add(unsubscribe)
    return () => activeSubscriptions.delete(unsubscribe) && unsubscribe()
  }
  const createOperation = (...args) => {
    const handle = api.operation(...args)
    return Object.create(handle, { subscribe: { value: wrapSubscribe(handle.subscribe) } })
  }
  const overrides = {
    operation: { value: createOperation },
    subscribe: { value: wrapSubscribe(api.subscribe) },
  }
  return { api: Object.create(api, overrides), activeSubscriptions }
}

test('a ref as the name is followed, and disposal leaves no subscription', async () => {
  const { api, activeSubscriptions } = createCountingClient()
  const name = ref('first')
  const scope = effectScope()
  const [{ run, status, data }] = scope.run(() => [
    useOperation(api, (_, value) => value, { name, once: true }),
    useInFlight(api),
  ])
  await run(1)
  assert.deepEqual([status.value, data.value], ['succeeded', 1])
  name.value = 'second'
  assert.deepEqual([status.value, data.value], ['idle', undefined])
  assert.equal(await run(2), 2)
  assert.equal(activeSubscriptions.size, 2)
  scope.stop()
  assert.equal(activeSubscriptions.size, 0)
})
