import { createLogger } from 'steadfetch'
import {
  assertEqual,
  assertInRange,
  assertOk,
  assertRejects,
  createEventRecorder,
  createFastRetryClient,
  DROPPED_RESPONSE,
  getDistinctValues,
  test,
} from '../../harness.js'

export const runsInNode = true

test("callId distinguishes concurrent calls, and operation is the operation's name", async (t) => {
  const route = await t.addRoute([{ status: 503, times: 2 }, {}])
  const { events, onEvent } = createEventRecorder()
  const createApi = () => createFastRetryClient({ onEvent, idempotency: true, scope: 'ada' })
  await Promise.all([createApi().get(route.url), createApi().post(route.url, { operation: 'pay' })])
  assertEqual(getDistinctValues(events, 'callId').length, 2)
  for (const [method, expectedName] of [
    ['GET', undefined],
    ['POST', 'pay'],
  ]) {
    const callEvents = events.filter((event) => event.method === method)
    assertEqual(getDistinctValues(callEvents, 'callId').length, 1)
    assertEqual(getDistinctValues(callEvents, 'operation'), [expectedName])
  }
})

test("attempt-end has each attempt's own status, error and duration", async (t) => {
  const route = await t.addRoute([{ status: 503 }, DROPPED_RESPONSE, { delay: 60 }])
  const { events, getEventsOfType, onEvent } = createEventRecorder()
  await createFastRetryClient({ onEvent }).get(route.url)
  const ends = getEventsOfType('attempt-end')
  assertEqual(
    ends.map(({ attempt, status, error }) => [attempt, status, error]),
    [
      [1, 503, 'http'],
      [2, undefined, 'network'],
      [3, 200, undefined],
    ],
  )
  assertInRange(ends[2].duration, 50, events.at(-1).duration + 1)
  assertEqual(
    events.slice(-3).map(({ type }) => type),
    ['attempt', 'attempt-end', 'result'],
  )
})

test('an attempt that times out, is cancelled or loses to its hedge ends before the result', async (t) => {
  const controller = new AbortController()
  const cases = [
    [{ timeout: 20, retry: false }, [[false, 'timeout']]],
    [{ totalTimeout: 500 }, [[false, 'timeout']]],
    [
      { signal: controller.signal, fetch: () => new Promise(() => controller.abort()) },
      [[false, 'aborted']],
    ],
    [
      { hedge: 1 },
      [
        [false, 'aborted'],
        [true, undefined],
      ],
    ],
  ]
  for (const [options, expected] of cases) {
    let requestCount = 0
    const fetch = async () => (requestCount++ ? new Response() : new Promise(() => {}))
    const { events, getEventsOfType, onEvent } = createEventRecorder()
    await createFastRetryClient({ onEvent, fetch })
      .get((await t.addRoute({})).url, options)
      .toResult()
    assertEqual(
      getEventsOfType('attempt-end')
        .map(({ hedge, error }) => [hedge, error])
        .sort(),
      expected,
    )
    assertEqual(events.at(-1).type, 'result')
  }
})

test('the logger prints one line for each event, with no secret', async (t) => {
  const secretResponse = { status: 503, json: 'secret', headers: { 'X-Token': 'secret' } }
  const route = await t.addRoute([secretResponse, DROPPED_RESPONSE, { status: 201 }])
  const lines = []
  const api = createFastRetryClient({
    scope: 'secret',
    headers: { Authorization: 'secret' },
    retry: { delay: () => 5 },
    onEvent: createLogger({ log: (line) => lines.push(line) }),
  })
  await api.post(`${route.url}?token=secret#secret`, {
    json: 'secret',
    idempotencyKey: 'k1',
    operation: 'pay\n\x1b[2J',
  })
  const prefix = `steadfetch #N [pay\\u000a\\u001b[2J] POST ${route.url} `
  assertEqual(
    lines.map((line) => line.replace(/#\d+/, '#N').replace(/in \d+ ms/, 'in N ms')),
    [
      'attempt 1 sent, key k1',
      'attempt 1: 503 in N ms',
      'waiting 5 ms (backoff)',
      'attempt 2 sent, key k1',
      'attempt 2: network in N ms',
      'waiting 5 ms (backoff)',
      'attempt 3 sent, key k1',
      'attempt 3: 201 in N ms',
      'completed in N ms: 201, outcome applied',
    ].map((text) => prefix + text),
  )
})

test('the logger writes to the console by default, and a failing one does not fail the call', async (t) => {
  const route = await t.addRoute([{ status: 404 }, {}])
  const lines = []
  const originalLog = console.log
  console.log = (...args) => lines.push(args)
  await assertRejects(createFastRetryClient({ onEvent: createLogger() }).get(route.url)).finally(
    () => {
      console.log = originalLog
    },
  )
  assertEqual(lines.at(-1), [/ failed in \d+ ms: http, 404/])
  const onEvent = createLogger({ log: () => Promise.reject(new Error('The log is full')) })
  assertOk((await createFastRetryClient({ onEvent }).get(route.url)).ok)
  assertEqual(t.uncaughtErrors, [])
})
