// Expired records, corrupt records, and records from other releases.

import * as version1 from '../../../support/fixtures/journal-version-1.js'
import { seedVersion1Journal } from '../../../support/journal-seed.js'
import {
  addKeyedRoute,
  createPostAction,
  createSingleAttemptClient,
  createUnresolvedOperation,
  DAY_MS,
  journal,
  openSecondTab,
  waitForStatus,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRequestCount,
  assertRouteCounts,
  test,
  waitUntil,
} from '../../harness.js'

const UNRESOLVED = { kind: 'unresolved', outcome: 'unknown' }

test('a version 1 journal opens, and its requests are resent with their keys', async () => {
  const { records, baseUrl, runCheckout, WRITTEN_AT } = version1
  await seedVersion1Journal('', records, WRITTEN_AT)

  const sentKeys = []
  // The URL is part of a fingerprint, so the fixture server's random port cannot be used.
  const fetch = async (_, { headers }) => {
    sentKeys.push(new Headers(headers).get('Idempotency-Key'))
    return new Response('{}')
  }
  const api = createSingleAttemptClient({ baseUrl, fetch })
  const keys = records.checkout.writes.map(({ key }) => key)
  assertEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown', key: keys[1] }])
  await assertRejects(api.operation({ name: 'paid', once: true }).run(runCheckout), {
    kind: 'done',
  })
  await api.operation('checkout').run(runCheckout)
  assertEqual(sentKeys, keys)
  assertEqual(await api.unresolved(), [])
})

const createValidRecord = () => ({
  ...version1.records.paid,
  updated: Date.now(),
  succeeded: 0,
  window: 0,
})
const createWrite = () => ({ ...version1.records.checkout.writes[1], sent: Date.now() })
const UNREADABLE_RECORDS = {
  'of a newer format': () => ({ ...createValidRecord(), version: 3, extra: 'kept' }),
  'of a newer format, and old': () => ({ ...createValidRecord(), version: 3, updated: 1 }),
  'that is null': () => null,
  'that is text': () => 'pending',
  'with no fields': () => ({}),
  'with no list of writes': () => ({ ...createValidRecord(), writes: { 0: createWrite() } }),
  'with a hole among its writes': () => ({ ...createValidRecord(), writes: [null, createWrite()] }),
  'with an outcome that does not exist': () => ({
    ...createValidRecord(),
    writes: [{ ...createWrite(), outcome: 9 }],
  }),
  'with a key that is not text': () => ({
    ...createValidRecord(),
    writes: [{ ...createWrite(), key: 7 }],
  }),
  'with a time that is not a number': () => ({ ...createValidRecord(), lease: Number.NaN }),
}
for (const [label, createRecord] of Object.entries(UNREADABLE_RECORDS)) {
  test(`a record ${label} reads as unknown, and stays until discarded`, async (t) => {
    const orders = await addKeyedRoute(t)
    const api = createSingleAttemptClient()
    await api.unresolved()
    const record = createRecord()
    await journal.put('checkout', record)

    const operation = api.operation('checkout')
    await assertRejects(operation.run(createPostAction(orders)), UNRESOLVED)
    await assertRejects(
      operation.run((http) => http.put(orders.url)),
      UNRESOLVED,
    )
    await assertRejects(operation.retry(), UNRESOLVED)
    operation.cancel()
    assertFields(operation.state, { status: 'unknown', canRetry: false, disabled: false })
    assertEqual(await api.unresolved(), [{ name: 'checkout', status: 'unknown' }])
    assertEqual(await journal.get('checkout'), record)
    await assertRequestCount(orders, 0)

    await api.operation('unaffected').run(createPostAction(orders))
    await operation.discard()
    await operation.run(createPostAction(orders))
    await assertRouteCounts(orders, 2, 2, 2)
  })
}

test('settle replaces a corrupt record', async (t) => {
  const api = createSingleAttemptClient()
  await api.unresolved()
  await journal.put('checkout', 'damaged')
  await api.operation({ name: 'checkout', once: true }).settle('found')
  await waitForStatus(
    (await openSecondTab(t)).api.operation({ name: 'checkout', once: true }),
    'succeeded',
  )
})

test('a record lasts for 30 days, long after its key has expired', async (t) => {
  const { orders, key } = await createUnresolvedOperation(t)
  async function openTabAfterDays(days) {
    const { page, api } = await openSecondTab(t)
    page.window.Date.now = () => Date.now() + days * DAY_MS
    return api
  }
  const apiBeforeExpiry = await openTabAfterDays(29.9)
  assertEqual(await apiBeforeExpiry.unresolved(), [{ name: 'checkout', status: 'unknown', key }])

  assertEqual(await (await openTabAfterDays(30.1)).unresolved(), [])
  await waitUntil(async () => (await journal.keys()).length === 0)
  await (await openTabAfterDays(30.1)).operation('checkout').run(createPostAction(orders))
  await assertRouteCounts(orders, 2, 2, 2)
})

test('expired records are deleted automatically, and no others', async (t) => {
  await createSingleAttemptClient().unresolved()
  const createAgedRecord = (days) => ({
    ...version1.records.paid,
    updated: Date.now() - days * DAY_MS,
  })
  const expiredPuts = Array.from({ length: 120 }, (_, index) =>
    journal.put(`old-${index}`, createAgedRecord(31)),
  )
  await Promise.all([...expiredPuts, journal.put('recent', createAgedRecord(29))])
  await journal.put('newer', { ...createAgedRecord(31), version: 3 })

  const { api } = await openSecondTab(t)
  api.operation('anything').subscribe(() => {})
  await waitUntil(async () => (await journal.keys()).length <= 2)
  assertEqual(
    (await journal.keys()).map(([, name]) => name),
    ['newer', 'recent'],
  )
})
