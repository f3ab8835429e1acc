// The first call of a process works under the fake timers that Jest and Vitest use.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runInSubprocess } from '../support/node-process.mjs'

const FAKED_TIMERS = ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date']
const CONFIGURATIONS = {
  'timers and Date': FAKED_TIMERS,
  'every clock': [...FAKED_TIMERS, 'setImmediate', 'clearImmediate', 'performance', 'hrtime'],
}

const runUnderFakeTimers = (toFake, source) =>
  runInSubprocess(`
    import FakeTimers from '@sinonjs/fake-timers'
    const clock = FakeTimers.install({ toFake: ${JSON.stringify(toFake)} })
    const baseUrl = 'http://127.0.0.1'
    ${source}
  `)

for (const [label, toFake] of Object.entries(CONFIGURATIONS)) {
  test(`with ${label} faked, advancing 5 s makes three attempts`, async () => {
    const source = `
      let fetchCount = 0
      const fetch = async () => Response.json('items', { status: ++fetchCount < 3 ? 503 : 200 })
      const call = createClient({ baseUrl, fetch }).get('items').json()
      await clock.tickAsync(5000)
      console.log(fetchCount, fetchCount === 3 && (await call), clock.countTimers())`
    assert.equal(await runUnderFakeTimers(toFake, source), '3 items 0')
  })

  test(`with ${label} faked, a Retry-After delay starts at a slow response`, async () => {
    const source = `
      const sendTimes = []
      const fetch = async () => {
        if (sendTimes.push(clock.now) > 1) return new Response(null)
        await new Promise((resolve) => setTimeout(resolve, 9000))
        return new Response(null, { status: 503, headers: { 'Retry-After': '12' } })
      }
      createClient({ baseUrl, fetch, retry: { shouldRetry: () => true } }).get('items').text()
      await clock.tickAsync(20_000)
      const earlyCount = sendTimes.length
      await clock.tickAsync(20_000)
      console.log(earlyCount, sendTimes.length)`
    assert.equal(await runUnderFakeTimers(toFake, source), '1 2')
  })

  test(`with ${label} faked, timeout and totalTimeout fire`, async () => {
    const source = `
      const kinds = []
      const api = createClient({ baseUrl, fetch: () => new Promise(() => {}) })
      for (const call of [api.post('orders'), api.get('items', { timeout: false, totalTimeout: 100_000 })]) {
        call.catch(({ kind }) => kinds.push(kind))
      }
      for (const ms of [100, 9901, 90_000]) {
        await clock.tickAsync(ms)
        process.stdout.write(kinds.length + ' ')
      }
      console.log(kinds.join())`
    assert.equal(await runUnderFakeTimers(toFake, source), '0 1 2 timeout,timeout')
  })
}
