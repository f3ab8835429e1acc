// A caller-supplied key that two different requests carry.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { startFixtureServer } from '../support/fixture-server.mjs'

test('a different binary body under an applied caller key is not reported as applied', async (t) => {
  const server = await startFixtureServer(t)
  const route = await server.addRoute([{ status: 201 }, { status: 422 }])
  const api = createClient()
  const uploadText = (text) =>
    api.post(route.url, { body: new Blob([text]), idempotencyKey: 'upload' })
  await uploadText('first')
  await assert.rejects(uploadText('other'), { status: 422, outcome: 'unknown' })
})
