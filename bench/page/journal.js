import {
  createFetchStub,
  createPostOptions,
  loadClient,
  measureDuration,
  withFetch,
} from './calls.js'
import { BODY_BYTES, createOrder } from './payloads.js'
import { sampleInterleaved, waitForDelay } from './sampling.js'

const DAY_MS = 86_400_000
const WARM_UP_ROUNDS = 10

const waitForEvent = (target, event = 'success') =>
  new Promise((resolve, reject) => {
    target.addEventListener(event, () => resolve(target.result))
    target.addEventListener('error', () => reject(target.error))
  })

async function withJournal(action) {
  const database = await waitForEvent(indexedDB.open('steadfetch'))
  const transaction = database.transaction('operations', 'readwrite')
  const [result] = await Promise.all([
    action(transaction.objectStore('operations')),
    waitForEvent(transaction, 'complete'),
  ])
  database.close()
  return result
}

/** Adds copies of a record that steadfetch wrote, aged 1 to 29 days so that none has expired. */
export const addOldRecords = (count) =>
  withJournal(async (store) => {
    const [record] = await waitForEvent(store.getAll(null, 1))
    if (!record) throw new Error('The named runs left no record to copy')
    for (let index = 0; index < count; index++) {
      const updated = Date.now() - (1 + (28 * index) / count) * DAY_MS
      store.put({ ...record, updated }, ['', `old:${index}`])
    }
  })

export const countRecords = () => withJournal((store) => waitForEvent(store.count()))

/** The ms of the page's first named run, and of later `named` and `unnamed` runs. */
export async function measureRuns(rounds) {
  const request = (await loadClient('operation')).createRequester()
  const json = createOrder(BODY_BYTES.small)
  const measureRun = async (kind) => {
    // Excludes the previous run's pending storage work from this measurement.
    await waitForDelay(5)
    const name = kind === 'named' ? `checkout:${crypto.randomUUID()}` : undefined
    return measureDuration(() => request('/api/orders', createPostOptions(json), name))
  }
  return withFetch(createFetchStub(BODY_BYTES.small), async () => {
    await measureRun('unnamed')
    const first = await measureRun('named')
    await sampleInterleaved(['named', 'unnamed'], WARM_UP_ROUNDS, measureRun)
    return { first, ...(await sampleInterleaved(['named', 'unnamed'], rounds, measureRun)) }
  })
}
