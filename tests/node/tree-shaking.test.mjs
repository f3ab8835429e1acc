import assert from 'node:assert/strict'
import { test } from 'node:test'
import { bundleSource } from '../../bench/harness/bundle.mjs'

test('the logger is bundled only if it is imported', async () => {
  const hasLogger = async (names) =>
    Buffer.from(await bundleSource(`export { ${names} } from 'steadfetch'`)).includes(
      'steadfetch #',
    )
  assert.deepEqual(
    [await hasLogger('createClient'), await hasLogger('createClient, createLogger')],
    [false, true],
  )
})
