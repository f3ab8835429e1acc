// A server process with one app for each target `{ store, adapter, effects, fileName }`, at
// `/<index>/orders`. A key that starts with a step's name stops there forever if `shouldPause`.

import { once } from 'node:events'
import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { listenOnLoopback } from '../../support/fixture-server.mjs'
import { createPendingPromise, waitForDelay } from '../../support/utilities.js'
import { ADAPTERS } from './adapters.mjs'
import { SERVER_OPTIONS, TIMEOUT_MS } from './fixture.mjs'
import { observeStore, STORES } from './stores.mjs'

const [{ locations, targets, shouldPause, clockOffsetMs = 0 }] = await once(process, 'message')
process.on('disconnect', () => process.exit())
const getTime = Date.now
Date.now = () => getTime() + clockOffsetMs

async function reachStep(step, key) {
  if (!shouldPause || !key.startsWith(step)) return
  process.send({ pausedKey: key })
  await createPendingPromise()
}

const openedStores = new Map()
const listeners = []
for (const { store, adapter, effects, fileName } of targets) {
  const name = `${store} ${fileName}`
  if (!openedStores.has(name)) openedStores.set(name, await STORES[store].open(locations, fileName))
  const openedStore = openedStores.get(name)
  const options = {
    store: observeStore(openedStore.store, reachStep),
    timeout: TIMEOUT_MS,
    storeTimeout: TIMEOUT_MS,
  }
  async function handleOrder({ key, transaction }) {
    if (transaction) await openedStore.insertOrder(transaction, key)
    else appendFileSync(join(locations.directory, 'provider-calls.log'), `${key}\n`)
    await reachStep('after effect', key)
    // Copies arrive while the first request is in progress.
    await waitForDelay(10)
    return { status: 201, body: crypto.randomUUID() }
  }
  listeners.push(await ADAPTERS[adapter](options, { effects }, handleOrder))
}

const { origin } = await listenOnLoopback((request, response) => {
  const [, index, path] = request.url.split('/')
  request.url = `/${path}`
  return listeners[index](request, response)
}, SERVER_OPTIONS)
process.send({ origin })
