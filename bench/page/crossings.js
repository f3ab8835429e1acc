import { createFetchStub, createPostOptions, loadClient, withFetch } from './calls.js'
import { BODY_BYTES, createOrder } from './payloads.js'
import { waitForDelay } from './sampling.js'
import { interceptInstantiation } from './wasm-spy.js'

/** Long enough for the journal write and the lock release that follow a run. */
const SETTLE_MS = 50

const counts = { imports: 0, exports: 0 }

const mapValues = (object, mapValue) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, mapValue(value)]))

const countCalls = (members, direction) =>
  mapValues(members, (member) => {
    if (typeof member !== 'function') return member
    return (...args) => {
      counts[direction]++
      return member(...args)
    }
  })

interceptInstantiation({
  mapImports: (modules) => mapValues(modules, (members) => countCalls(members, 'imports')),
  mapInstance: ({ exports }) => ({ exports: countCalls(exports, 'exports') }),
})

/**
 * Returns the `{ imports, exports }` called for `writeCount` sequential keyed POSTs, after a
 * warm-up. `mode` is 'call' for plain calls, or 'unnamed' or 'named' for one run of an operation.
 */
export async function countCrossings(mode, writeCount) {
  const { createApi, sendRequest } = await loadClient('steadfetch')
  const api = createApi()
  async function sendWrites(http, count) {
    for (let index = 0; index < count; index++) {
      const json = { ...createOrder(BODY_BYTES.small), index }
      await sendRequest(http, '/api/orders', createPostOptions(json))
    }
  }
  async function runWorkload(count) {
    const name = mode === 'named' ? crypto.randomUUID() : undefined
    if (mode === 'call') await sendWrites(api, count)
    else await api.operation({ name, repeatWindow: 0 }).run((http) => sendWrites(http, count))
    await waitForDelay(SETTLE_MS)
  }
  return withFetch(createFetchStub(BODY_BYTES.small), async () => {
    await runWorkload(1)
    Object.assign(counts, { imports: 0, exports: 0 })
    await runWorkload(writeCount)
    if (counts.exports === 0) throw new Error('No wasm export was called: the spy is not attached')
    return { ...counts }
  })
}
