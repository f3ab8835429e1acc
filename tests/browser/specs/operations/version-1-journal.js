// A journal that the first release wrote is read completely. Its records name no API.

import {
  actions,
  baseUrl,
  rows,
  WRITTEN_AT,
} from '../../../support/fixtures/recorded-journal-version-1.js'
import { seedVersion1Journal } from '../../../support/journal-seed.js'
import { createSingleAttemptClient } from '../../../support/operations.js'
import { assertEqual, assertRejects, test, waitUntil } from '../../harness.js'

/** Stores the recorded rows, and returns a client whose `fetch` lists the keys that it is given. */
async function openRecordedJournal(options) {
  await seedVersion1Journal('ann', rows, WRITTEN_AT)
  const sentKeys = []
  const fetch = async (_, init) => {
    const headers = new Headers(init.headers)
    sentKeys.push(
      headers.get('Idempotency-Key') ?? JSON.parse(headers.get('Request-Id')) ?? undefined,
    )
    return new Response('{}')
  }
  return { sentKeys, api: createSingleAttemptClient({ baseUrl, scope: 'ann', fetch, ...options }) }
}

test('every recorded operation is listed, and is resent with its keys', async () => {
  const { api, sentKeys } = await openRecordedJournal()
  const listed = await api.unresolved()
  assertEqual(listed.map(({ name }) => name).sort(), Object.keys(actions).sort())
  for (const { name, status, key } of listed) {
    const storedKeys = rows[name].writes.map((write) => write.key)
    assertEqual([status, key], ['unknown', storedKeys.at(-1)], name)
    await api.operation(name).run(actions[name])
    assertEqual(sentKeys.splice(0), storedKeys, name)
  }
  assertEqual(await api.unresolved(), [])
})

test('a version 1 record blocks a changed request, and a refused start does not reassign its API', async () => {
  const { api, sentKeys } = await openRecordedJournal()
  const otherApi = api.extend({ baseUrl: 'https://shipping.example' })
  const postOther = (http) => http.post('rows', { json: 'other' })
  for (const client of [otherApi, api]) {
    const unresolved = { kind: 'unresolved', outcome: 'unknown' }
    await assertRejects(client.operation('long').run(postOther), unresolved)
  }
  assertEqual(sentKeys, [])
  const reloaded = createSingleAttemptClient({ baseUrl, scope: 'ann' })
  assertEqual((await reloaded.unresolved()).length, Object.keys(rows).length)
  await api.operation('long').run(actions.long)
  assertEqual(
    sentKeys,
    rows.long.writes.map((write) => write.key),
  )
})

test('a version 1 record is never resolved automatically', async () => {
  const lookedUpKeys = []
  const resolve = ({ key }) => {
    lookedUpKeys.push(key)
    return { state: lookedUpKeys.length < 2 ? 'running' : 'closed' }
  }
  const fetch = async () => new Response(null, { status: 504 })
  const { api } = await openRecordedJournal({ fetch, idempotency: { resolve } })
  await api.unresolved()
  // Its background look-up comes after those that start-up would make.
  const { key } = await assertRejects(api.post('orders', { operation: 'new' }), { status: 504 })
  await waitUntil(() => api.operation('new').state.status === 'failed')
  assertEqual(lookedUpKeys, [key, key])
  assertEqual((await api.unresolved()).length, Object.keys(rows).length)
})
