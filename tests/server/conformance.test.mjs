// Runs one suite on every store with every adapter.

import { after, test } from 'node:test'
import { ADAPTERS } from './support/adapters.mjs'
import { COMMON_CASES, TRANSACTION_CASES } from './support/conformance-cases.mjs'
import { startFixture } from './support/fixture.mjs'
import { STORES, startDatabases } from './support/stores.mjs'

const databases = await startDatabases()
after(databases.stop)

for (const [storeName, { open, skip, isTransactional }] of Object.entries(STORES)) {
  const cases = { ...COMMON_CASES, ...(isTransactional && TRANSACTION_CASES) }
  for (const [adapterName, createApp] of Object.entries(ADAPTERS)) {
    test(`${storeName}, ${adapterName}`, { skip }, async (suite) => {
      const openedStore = await open(databases.locations)
      suite.after(openedStore.close)
      for (const [title, runCase] of Object.entries(cases)) {
        await suite.test(title, { timeout: 60_000 }, (t) =>
          runCase((options) => startFixture(t, openedStore, createApp, options), t),
        )
      }
    })
  }
}
