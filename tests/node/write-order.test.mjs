// On a server with no `scope`, only a request's headers identify the user of a write.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { startFixtureServer } from '../support/fixture-server.mjs'
import { createDeferred } from '../support/utilities.js'

test('writes to one URL keep their call order when the first headers function is slow', async (t) => {
  const server = await startFixtureServer(t)
  const route = await server.addRoute([{ status: 200 }])
  const secondHeaders = createDeferred()
  let headersCallCount = 0
  const api = createClient({
    async headers() {
      if (headersCallCount++ === 0) {
        await secondHeaders.promise
        await new Promise(setImmediate)
      } else secondHeaders.resolve()
      return { authorization: 'Bearer one-user' }
    },
  })
  await Promise.all(['v1', 'v2'].map((body) => api.put(route.url, { body })))
  const bodies = (await route.getRequests()).map(({ body }) => body)
  assert.deepEqual(bodies, ['v1', 'v2'])
})
