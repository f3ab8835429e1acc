// Each way to load each installed copy makes an error, which every other must recognise.

import assert from 'node:assert/strict'
import { createRequire } from 'node:module'

const require = createRequire(import.meta.url)
const names = ['steadfetch', 'second-copy', 'second-copy/no-wasm']
const copies = [...(await Promise.all(names.map((name) => import(name)))), ...names.map(require)]

assert.notEqual(copies[0].SteadfetchError, copies[1].SteadfetchError)

for (const { createClient } of copies) {
  const error = await createClient()
    .get(`${process.env.API_URL}/missing`)
    .catch((error) => error)
  assert.equal(error.status, 404)
  for (const { isSteadfetchError } of copies) {
    assert.equal(isSteadfetchError(error), true)
    assert.equal(isSteadfetchError(new Error(error.message)), false)
  }
}
console.log(copies.length)
