// Several server processes on one store: concurrent copies, and SIGKILL at each step of a request.

import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { createArray, waitUntil } from '../support/utilities.js'
import { TIMEOUT_MS } from './support/fixture.mjs'
import { assertFields, resolveKey, sendRequest } from './support/requests.mjs'
import { STORES, startDatabases } from './support/stores.mjs'

const COPY_COUNT = 200
const ADAPTER_NAMES = ['wrapHandler', 'Express before a parser', 'Fastify', 'Hono before a parser']
const STEPS = ['before reservation', 'after reservation', 'after effect', 'after commit']

const { locations, stop } = await startDatabases()
after(stop)
const providerLogPath = join(locations.directory, 'provider-calls.log')
writeFileSync(providerLogPath, '')

const sharedStores = Object.keys(STORES).filter((name) => name !== 'memory' && !STORES[name].skip)

const listTargets = (getEffects) =>
  sharedStores.flatMap((store) =>
    ADAPTER_NAMES.flatMap((adapter) =>
      getEffects(STORES[store].isTransactional).map((effects) => ({ store, adapter, effects })),
    ),
  )

const describeTarget = ({ store, adapter, effects }) => `${store}, ${adapter}, ${effects}`

async function startProcess(t, options) {
  const child = fork(new URL('support/server-process.mjs', import.meta.url), { execArgv: [] })
  const exited = once(child, 'exit')
  function killProcess() {
    child.kill('SIGKILL')
    return exited
  }
  t.after(killProcess)
  const messages = []
  child.on('message', (message) => messages.push(message))
  child.send({ locations, ...options })
  await waitUntil(() => messages.length || child.exitCode)
  return { origin: messages.shift().origin, pauses: messages, killProcess }
}

/** Returns the number of committed orders or, without a transaction, of calls to the provider. */
async function countEffects({ store, effects, fileName }, key) {
  if (effects !== 'transaction') {
    return readFileSync(providerLogPath, 'utf8')
      .split('\n')
      .filter((line) => line === key).length
  }
  const openedStore = await STORES[store].open(locations, fileName)
  const orderCount = await openedStore.countOrders(key)
  await openedStore.close()
  return orderCount
}

test(`${COPY_COUNT} concurrent copies across two processes have one effect`, async (t) => {
  const targets = listTargets((isTransactional) => [isTransactional ? 'transaction' : 'external'])
  const servers = [await startProcess(t, { targets }), await startProcess(t, { targets })]
  for (const [index, target] of targets.entries()) {
    await t.test(describeTarget(target), async () => {
      const key = crypto.randomUUID()
      const sendCopy = (copy) => sendRequest(`${servers[copy % 2].origin}/${index}/orders`, key)
      const responses = await Promise.all(createArray(COPY_COUNT, sendCopy))
      const completed = responses.filter(({ code }) => code !== 'key_in_use')
      assert.equal(completed.filter(({ replayed }) => replayed === 'false').length, 1)
      for (const response of completed)
        assertFields(response, { status: 201, text: completed[0].text })
      assert.equal(await countEffects(target, key), 1)
    })
  }
})

/** Returns the retry's response, and the effect count. The provider deduplicates idempotent calls. */
function getExpectation({ step, effects }) {
  const hasCalledProvider = step === 'after effect'
  if (step === 'after commit') return [{ status: 201, replayed: 'true' }, 1]
  if (effects === 'external' && step !== 'before reservation') {
    return [{ status: 500, code: 'key_interrupted' }, hasCalledProvider ? 1 : 0]
  }
  return [{ status: 201, replayed: 'false' }, effects === 'idempotent' && hasCalledProvider ? 2 : 1]
}

test('SIGKILL at each step neither duplicates an effect nor loses its record', async (t) => {
  const targets = listTargets((isTransactional) => [
    ...['external', 'idempotent'],
    ...(isTransactional ? ['transaction'] : []),
  ])
    .flatMap((target) => STEPS.map((step) => ({ ...target, step })))
    .map((target, index) => {
      // A paused SQLite transaction locks its whole file.
      const needsOwnFile = target.store === 'sqlite' && target.effects === 'transaction'
      return {
        ...target,
        key: `${target.step} ${index}`,
        fileName: needsOwnFile ? index : 'shared',
      }
    })
  const killedServer = await startProcess(t, { targets, shouldPause: true })
  const requests = targets.map(({ key }, index) =>
    assert.rejects(sendRequest(`${killedServer.origin}/${index}/orders`, key)),
  )
  await waitUntil(() => killedServer.pauses.length === targets.length)
  await killedServer.killProcess()
  await Promise.all(requests)

  const restartedServer = await startProcess(t, { targets, clockOffsetMs: 2 * TIMEOUT_MS })
  for (const [index, target] of targets.entries()) {
    await t.test(`${describeTarget(target)}, ${target.step}`, async () => {
      const [expectedResponse, expectedEffectCount] = getExpectation(target)
      const retry = await sendRequest(`${restartedServer.origin}/${index}/orders`, target.key)
      assertFields(retry, expectedResponse)
      assert.equal(await countEffects(target, target.key), expectedEffectCount)
      const { state } = await resolveKey(`${restartedServer.origin}/${index}/resolve`, target.key)
      assert.equal(state, retry.status === 201 ? 'completed' : 'interrupted')
    })
  }
})
