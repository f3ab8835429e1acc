// When `useOperation` invokes its callbacks. React's hook shares the code, so only Vue's is tested.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'steadfetch'
import { useOperation } from 'steadfetch/vue'
import { reactive, ref } from 'vue'
import { startFixtureServer } from '../support/fixture-server.mjs'

test('onSuccess is deferred until a write whose error fn caught is resolved', async (t) => {
  const server = await startFixtureServer(t)
  const orders = await server.addRoute([{ commit: true, drop: true }, {}], { keys: true })
  const api = createClient({ idempotency: true, retry: false, timeout: 60_000 })
  const successes = []
  const pay = useOperation(
    api,
    (http) =>
      http
        .post(orders.url)
        .json()
        .catch(() => 'caught'),
    {
      onSuccess: (data) => successes.push(data),
    },
  )
  assert.equal(await pay.run(), 'caught')
  assert.deepEqual(successes, [])
  await pay.retry()
  assert.deepEqual(successes, [{ effect: 1 }])
})

/** A hook that posts its first argument, with a log of its callbacks. */
async function createSaveHook(t, responses, options, sendWrite) {
  const notes = await (await startFixtureServer(t)).addRoute(responses, { keys: true })
  const api = createClient({ baseUrl: notes.url, idempotency: true, retry: false, timeout: 60_000 })
  const callbackLog = []
  const save = useOperation(api, sendWrite ?? ((http, json) => http.post('', { json }).json()), {
    repeatWindow: 600_000,
    onSuccess: ({ effect }) => callbackLog.push(effect),
    onError: ({ kind, outcome }) => callbackLog.push(`${kind} ${outcome}`),
    ...options,
  })
  const getSavedValues = async () => (await notes.getEffects()).map(({ body }) => JSON.parse(body))
  return { save, callbackLog, getSavedValues }
}

test('onError reports each refused start whose arguments differ', async (t) => {
  const { save, callbackLog, getSavedValues } = await createSaveHook(t)
  await Promise.all(['H', 'H', 'He'].map((text) => save.run(text)))
  await Promise.all(['H', 'Hel'].map((text) => save.run(text)))
  assert.deepEqual(callbackLog, ['busy unknown', 1, 'busy unknown'])
  assert.deepEqual(await getSavedValues(), ['H'])
})

const createForm = (text) => {
  const form = new FormData()
  form.append('text', text)
  form.append('attachment', new File([], ''))
  return form
}
const cyclicValue = {}
cyclicValue.self = cyclicValue
const [file, textRef] = [new File(['a'], 'a'), ref('a')]

/** Each is a first argument, an equal one and a different one. */
const ARGUMENT_VARIANTS = {
  objects: [{ a: 1, b: [2] }, reactive({ b: [2], a: 1 }), { a: 1, b: ['2'] }],
  'field names': [{ a: undefined }, { a: undefined }, { b: undefined }],
  'field counts': [{ a: 1 }, { a: 1 }, { a: 1, b: 2 }],
  numbers: [[Number.NaN, 0], [Number.NaN, -0], [Number.NaN]],
  containers: [['a'], ['a'], { 0: 'a' }],
  collections: [new Set(['a']), new Set(['a']), ['Set', 'a']],
  dates: [new Date(0), new Date(0), new Date(1)],
  maps: [new Map([[1, 2n]]), new Map([[1, 2n]]), new Map([[1, 3n]])],
  forms: [createForm('a'), createForm('a'), createForm('b')],
  files: [file, file, new File(['b'], 'a')],
  refs: [textRef, textRef, ref('b')],
  events: [new Event('click'), new Event('click'), cyclicValue],
}
for (const [label, values] of Object.entries(ARGUMENT_VARIANTS)) {
  test(`a refused repeat is distinguished from another start: ${label}`, async (t) => {
    const sendWrite = (http) => http.post('').json()
    const { save, callbackLog } = await createSaveHook(t, {}, {}, sendWrite)
    await Promise.all(values.map((value) => save.run(value)))
    assert.deepEqual(callbackLog, ['busy unknown', 1])
  })
}

for (const [concurrency, results, log, saved] of [
  ['join', [1, 1, undefined, undefined], ['busy unknown', 'busy unknown', 1], ['a']],
  ['queue', [1, undefined, 2, 3], [1, 2, 3], ['a', 'b', 'c']],
  ['latest', [1, undefined, undefined, 2], [1, 2], ['a', 'c']],
]) {
  test(`under '${concurrency}', each run calls one callback`, async (t) => {
    const { save, callbackLog, getSavedValues } = await createSaveHook(t, {}, { concurrency })
    const values = await Promise.all(['a', 'a', 'b', 'c'].map((text) => save.run(text)))
    assert.deepEqual(
      values.map((value) => value?.effect),
      results,
    )
    assert.deepEqual(callbackLog, log)
    assert.deepEqual(await getSavedValues(), saved)
  })
}

test('a queued run and a retry see their arguments as they were at the start', async (t) => {
  const responses = [{ commit: true, drop: true }, {}]
  const { save, getSavedValues } = await createSaveHook(t, responses, { concurrency: 'queue' })
  const form = reactive({ lines: ['a'] })
  const first = save.run(form)
  form.lines[0] = 'b'
  const second = save.run(form)
  form.lines = []
  await first
  assert.deepEqual([await save.retry(), await second], [{ effect: 1 }, { effect: 2 }])
  assert.deepEqual(await getSavedValues(), [{ lines: ['a'] }, { lines: ['b'] }])
})

test('a function that consumes its argument gets that same object in a retry', async (t) => {
  const sendQueue = async (http, queue) => {
    for (; queue.length; queue.shift()) await http.post('', { json: queue[0] })
    return {}
  }
  const responses = [{}, { commit: true, drop: true }, {}]
  const { save, getSavedValues } = await createSaveHook(t, responses, {}, sendQueue)
  const queue = ['a', 'b', 'c']
  await save.run(queue)
  await save.retry()
  assert.deepEqual([queue, await getSavedValues()], [[], ['a', 'b', 'c']])
})

test("another start's arguments are never combined with the memoized values of an unresolved run", async (t) => {
  const sendWrite = (http, text) => http.post('', { json: http.memoizeValue(() => text) }).json()
  const responses = [{ commit: true, drop: true }, {}]
  const { save, callbackLog } = await createSaveHook(t, responses, {}, sendWrite)
  for (const text of ['a', 'b', 'a']) await save.run(text)
  assert.deepEqual(callbackLog, ['network unknown', 'unresolved unknown', 1])
})
