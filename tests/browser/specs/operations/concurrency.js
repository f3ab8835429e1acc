// What a start does while a run is pending.

import {
  addKeyedRoute,
  assertUnknownOutcome,
  createPostAction,
  createSingleAttemptClient,
  openSecondTab,
} from '../../../support/operations.js'
import {
  assertEqual,
  assertFields,
  assertRejects,
  assertRouteCounts,
  createArray,
  createPendingPromise,
  DROPPED_RESPONSE,
  freezeWallClock,
  getRejection,
  test,
  waitUntil,
} from '../../harness.js'

export const runsInNode = true

const GATED = [{ gate: 'response' }, {}]

const createClient = () => createSingleAttemptClient({ scope: 'ann' })
const getAppliedValues = async (route) =>
  (await route.getEffects()).map(({ body }) => JSON.parse(body))

/** For each form, a function that returns the handle and `sendValue(value)`, which starts one POST. */
const FORMS = {
  'a named handle': (api, route, options) => createHandleForm(api.operation(options), route),
  'an unnamed handle': (api, route, options) =>
    createHandleForm(api.operation({ ...options, name: undefined }), route),
  'the operation option': (api, route, options) => ({
    operation: api.operation(options.name),
    sendValue: (json) => api.post(route.url, { json, operation: options }).json(),
  }),
}

/** A handle has no arguments, so equal values share one function. */
function createHandleForm(operation, route) {
  const actions = {}
  const sendValue = (value) => {
    actions[value] ??= createPostAction(route, value)
    return operation.run(actions[value])
  }
  return { operation, sendValue }
}

for (const [label, createForm] of Object.entries(FORMS)) {
  async function setUpOperation(t, concurrency, responses, options) {
    const route = await addKeyedRoute(t, responses)
    return {
      route,
      ...createForm(createClient(), route, { name: 'save', concurrency, ...options }),
    }
  }

  test(`${label}: 'join' shares a result with a repeat, and refuses any other`, async (t) => {
    const { route, sendValue } = await setUpOperation(t, 'join', GATED)
    const repeats = [sendValue('a'), sendValue('a')]
    await assertRejects(sendValue('b'), { kind: 'busy', outcome: 'unknown' })
    await t.openGate('response')
    assertEqual(await Promise.all(repeats), [{ effect: 1 }, { effect: 1 }])
    await assertRouteCounts(route, 1, 1, 1)
  })

  test(`${label}: 'join' shares a failure`, async (t) => {
    const { route, sendValue } = await setUpOperation(t, 'join', { status: 402 })
    await Promise.all(
      [sendValue('a'), sendValue('a')].map((run) => assertRejects(run, { status: 402 })),
    )
    await assertRouteCounts(route, 1, 1, 0)
  })

  test(`${label}: 'queue' runs starts one at a time, in order, past a failure`, async (t) => {
    const responses = [{ gate: 'response' }, { status: 400 }, {}]
    const { route, operation, sendValue } = await setUpOperation(t, 'queue', responses)
    const results = Promise.allSettled(['a', 'b', 'c', 'd'].map(sendValue))
    await route.waitForRequests()
    assertFields(operation.state, { status: 'pending', waitingFor: 'queue', disabled: false })
    await assertRouteCounts(route, 1, 1, 0)
    await t.openGate('response')
    assertEqual(
      (await results).map(({ value, reason }) => value?.effect ?? reason.status),
      [1, 400, 2, 3],
    )
    assertEqual(await getAppliedValues(route), ['a', 'c', 'd'])
    assertFields(operation.state, { status: 'succeeded', waitingFor: undefined })
  })

  test(`${label}: under 'queue', repeatWindow refuses only an equal start`, async (t) => {
    const advanceClock = freezeWallClock()
    const { route, sendValue } = await setUpOperation(t, 'queue')
    await Promise.all([
      sendValue('a'),
      assertRejects(sendValue('a'), { kind: 'busy', outcome: 'applied' }),
    ])
    await sendValue('b')
    advanceClock(501)
    await sendValue('b')
    assertEqual(await getAppliedValues(route), ['a', 'b', 'b'])
  })

  test(`${label}: 'latest' runs only the newest waiting start`, async (t) => {
    const { route, sendValue } = await setUpOperation(t, 'latest')
    const [first, second, third, last] = ['H', 'He', 'Hel', 'Hello'].map(sendValue)
    const superseded = { kind: 'superseded', outcome: 'not-sent' }
    await Promise.all([
      first,
      last,
      ...[second, third].map((run) => assertRejects(run, superseded)),
    ])
    assertEqual(await getAppliedValues(route), ['H', 'Hello'])
  })

  for (const concurrency of ['queue', 'latest']) {
    for (const method of ['retry', 'settle', 'discard']) {
      test(`${label}: an unresolved run pauses '${concurrency}' until ${method}()`, async (t) => {
        const { route, operation, sendValue } = await setUpOperation(t, concurrency, [
          DROPPED_RESPONSE,
          {},
        ])
        const [first, second] = ['a', 'b'].map(sendValue)
        await assertUnknownOutcome(first)
        assertFields(operation.state, { status: 'unknown', waitingFor: 'queue', canRetry: true })
        await assertRouteCounts(route, 1, 1, 1)
        await operation[method]()
        assertEqual(await second, { effect: 2 })
        assertEqual(await getAppliedValues(route), ['a', 'b'])
      })
    }
  }

  test(`${label}: cancel() ends the run and the waiting starts`, async (t) => {
    const { route, operation, sendValue } = await setUpOperation(t, 'queue', { hang: true })
    const errors = Promise.all(
      ['a', 'b'].map((value) => assertRejects(sendValue(value), { kind: 'aborted' })),
    )
    await route.waitForRequests()
    operation.cancel()
    assertEqual(
      (await errors).map(({ outcome }) => outcome),
      ['unknown', 'not-sent'],
    )
    assertEqual(operation.state.waitingFor, undefined)
  })

  test(`${label}: under \`once\`, starts that waited for a success are done`, async (t) => {
    const { route, sendValue } = await setUpOperation(t, 'queue', {}, { once: true })
    await Promise.all([sendValue('a'), assertRejects(sendValue('b'), { kind: 'done' })])
    await assertRouteCounts(route, 1, 1, 1)
  })
}

test("under 'latest', a function that reads the current state always runs", async (t) => {
  freezeWallClock()
  const notes = await addKeyedRoute(t)
  const operation = createClient().operation({ concurrency: 'latest' })
  let text = 'Hel'
  const saveNote = (http) => http.post(notes.url, { json: text })
  await operation.run(saveNote)
  text = 'Hello'
  await operation.run(saveNote)
  assertEqual(await getAppliedValues(notes), ['Hel', 'Hello'])
})

test('the queue refuses its 1001st start', async () => {
  const operation = createClient().operation({ concurrency: 'queue' })
  const starts = Promise.allSettled(createArray(1001, () => operation.run(createPendingPromise)))
  const queueFull = { kind: 'queue-full', outcome: 'not-sent', message: /1000/ }
  await assertRejects(operation.run(createPendingPromise), queueFull)
  operation.cancel()
  assertEqual([...new Set((await starts).map(({ reason }) => reason.kind))], ['aborted'])
})

test('joined requests each get their own body, also for a Blob and an error status', async (t) => {
  const uploads = await t.addRoute([{ status: 402, text: 'declined' }, { text: 'stored' }])
  const api = createClient()
  const operation = { name: 'upload', concurrency: 'join' }
  const uploadBody = async (body) => {
    const response = await api.fetch(uploads.url, { method: 'POST', body, operation })
    return response.text()
  }
  assertEqual(await Promise.all([uploadBody('x'), uploadBody('x')]), ['declined', 'declined'])
  const blobs = [new Blob(['x']), new Blob(['x'])]
  assertEqual(await Promise.all(blobs.map(uploadBody)), ['stored', 'stored'])
  await assertRouteCounts(uploads, 2, 2, 1)
})

test("a waiting request ends at its own signal or totalTimeout, and isn't sent", async (t) => {
  const notes = await addKeyedRoute(t, GATED)
  const api = createClient()
  const operation = { name: 'save', concurrency: 'queue' }
  const saveNote = (json, options) => api.post(notes.url, { json, operation, ...options }).json()
  const controller = new AbortController()
  const [first, cancelled] = [saveNote('a'), saveNote('b', { signal: controller.signal })]
  controller.abort()
  await assertRejects(cancelled, { kind: 'aborted', outcome: 'not-sent' })
  await assertRejects(saveNote('c', { totalTimeout: 20 }), { kind: 'timeout', outcome: 'not-sent' })
  await t.openGate('response')
  await first
  assertEqual(await getAppliedValues(notes), ['a'])
})

test("a start waits for another tab's run", { skip: ['node'] }, async (t) => {
  const notes = await addKeyedRoute(t, GATED)
  const options = { name: 'save', concurrency: 'queue' }
  const first = createSingleAttemptClient().operation(options).run(createPostAction(notes, 'a'))
  await notes.waitForRequests()
  const operation = (await openSecondTab(t)).api.operation(options)
  const second = operation.run(createPostAction(notes, 'b'))
  await waitUntil(() => operation.state.waitingFor === 'other-tab')
  await t.openGate('response')
  await Promise.all([first, second])
  assertEqual(await getAppliedValues(notes), ['a', 'b'])
})

test('after a reload, a start may repeat the unresolved write', { skip: ['node'] }, async (t) => {
  const notes = await addKeyedRoute(t, [DROPPED_RESPONSE, {}])
  const options = { name: 'save', concurrency: 'queue' }
  await getRejection(createSingleAttemptClient().operation(options).run(createPostAction(notes)))
  const { api } = await openSecondTab(t)
  await api.unresolved()
  await api.operation(options).run(createPostAction(notes))
  await assertRouteCounts(notes, 2, 1, 1)
})

test('an unknown concurrency is invalid', async () => {
  const createHandle = async () => createClient().operation({ concurrency: 'parallel' })
  await assertRejects(createHandle(), { kind: 'invalid', message: /concurrency/ })
})
