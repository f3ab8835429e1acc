// Creates a version 1 journal before the package opens it.

import { freezeWallClock } from './clock.js'
import { createStore } from './fixtures/journal-version-1.js'
import { promisifyRequest } from './operations.js'

/** Stores `recordsByName` under `scope`, and freezes the clock one hour after `writtenAt`. */
export async function seedVersion1Journal(scope, recordsByName, writtenAt) {
  const openRequest = indexedDB.open('steadfetch', 1)
  openRequest.onupgradeneeded = () => {
    const store = createStore(openRequest.result)
    for (const [name, record] of Object.entries(recordsByName)) store.put(record, [scope, name])
  }
  const database = await promisifyRequest(openRequest)
  database.close()
  freezeWallClock()(writtenAt + 3_600_000 - Date.now())
}
