// Invalid input gives an error that names it, sends nothing, and leaves the client usable.

import { createClient } from 'steadfetch'
import {
  assertEqual,
  assertOk,
  assertRejects,
  assertRequestCount,
  createThrower,
  test,
} from '../../harness.js'

const INVALID_NUMBERS = [-1, Number.NaN, -Infinity, '5', true, {}, 5n, Symbol('5')]
const NON_FUNCTIONS = [1, 'f', {}, true]

/** Each option's path, and its invalid values. */
const INVALID_OPTIONS = {
  timeout: INVALID_NUMBERS,
  totalTimeout: INVALID_NUMBERS,
  idleTimeout: INVALID_NUMBERS,
  maxResponseSize: INVALID_NUMBERS,
  hedge: [-1, Number.NaN, '5', {}],
  retry: [-1, 1.5, 'yes', [], () => {}],
  'retry.attempts': [...INVALID_NUMBERS, 0, 1.5, Infinity],
  'retry.baseDelay': INVALID_NUMBERS,
  'retry.maxDelay': INVALID_NUMBERS,
  'retry.statuses': [503, '503', ['503'], [Number.NaN], [-1], [70_000], [503.5], [null]],
  'retry.delay': NON_FUNCTIONS,
  'retry.shouldRetry': NON_FUNCTIONS,
  'retry.limit': [3],
  'retry.atempts': [3],
  'retry.toString': [3],
  idempotency: ['true', 1, []],
  'idempotency.header': ['', 'a b', 'ключ', 5],
  'idempotency.quoted': ['yes', 1],
  'idempotency.ttl': INVALID_NUMBERS,
  'idempotency.classify': NON_FUNCTIONS,
  'idempotency.heder': ['X'],
  breaker: ['on', 5],
  'breaker.failures': [...INVALID_NUMBERS, 0],
  'breaker.cooldown': INVALID_NUMBERS,
  'breaker.route': NON_FUNCTIONS,
  'breaker.threshold': [5],
  hooks: [5, 'x', () => {}],
  'hooks.beforeAttempt': [...NON_FUNCTIONS, [1]],
  'hooks.afterResponse': [...NON_FUNCTIONS, [null]],
  'hooks.beforeRequest': [() => {}],
  safe: ['true', 1],
  stream: ['true', 1],
  deadlineHeader: ['', 'a b', 5, true],
  baseUrl: [5, {}, 'http://[secret'],
  fetch: NON_FUNCTIONS,
  onEvent: NON_FUNCTIONS,
  onUnauthorized: NON_FUNCTIONS,
  onDownloadProgress: NON_FUNCTIONS,
  signal: [5, 'x', {}, new AbortController()],
  searchParams: [5, true, ['a'], { a: { nested: 'secret' } }],
  headers: [5, 'secret', [['a']], { 'a b': 'secret' }, { a: 'secret\nb: c' }, { a: 'secret€' }],
}

const createNestedOption = (path, value) =>
  path.split('.').reduceRight((inner, name) => ({ [name]: inner }), value)

/** Runs every case before it asserts, so that one report lists all failures. */
async function assertAllInvalid(t, createCases) {
  const route = await t.addRoute()
  const api = createClient()
  const failures = []
  for (const [index, [field, sendRequest]] of createCases(api, route.url).entries()) {
    try {
      const expected = {
        kind: 'invalid',
        outcome: 'not-sent',
        attempts: 0,
        message: new RegExp(field, 'i'),
      }
      const { message } = await assertRejects(sendRequest(), expected)
      assertOk(!message.includes('secret'), `The message contains the value: ${message}`)
    } catch (error) {
      failures.push(`${index} ${field} ${sendRequest.label ?? ''}: ${error.message}`)
    }
  }
  assertOk(failures.length === 0, failures.join('\n'))
  await assertRequestCount(route, 0)
  assertEqual([api.inFlight, (await api.post(route.url)).status], [0, 200])
}

const createOptionCases = (sendRequest) =>
  Object.entries(INVALID_OPTIONS).flatMap(([path, values]) =>
    values.map((value) => [
      path.split('.').at(-1),
      Object.assign(() => sendRequest(createNestedOption(path, value)), { label: String(value) }),
    ]),
  )

/** Rejects if `callback` throws, and otherwise resolves. */
const promisifyCall = async (callback) => typeof callback()

test('an invalid call option rejects', (t) =>
  assertAllInvalid(t, (api, url) => createOptionCases((options) => api.post(url, options))))

test('an invalid client option throws synchronously', (t) =>
  assertAllInvalid(t, (api) => [
    ...createOptionCases((options) => promisifyCall(() => createClient(options))),
    ['retry', () => promisifyCall(() => api.extend({ retry: { attempts: -1 } }))],
    ['scope', () => promisifyCall(() => createClient({ scope: 5 }))],
    ['operation', () => promisifyCall(() => createClient({ operation: 'pay' }))],
    ['options', () => promisifyCall(() => createClient('/api'))],
  ]))

test('a malformed URL is invalid', (t) =>
  assertAllInvalid(t, (api, url) =>
    [
      undefined,
      null,
      5,
      {},
      Symbol('url'),
      'http://',
      'http://[?secret',
      url.replace('//', '//ann:secret@'),
    ].map((input) => ['url', () => api.get(input)]),
  ))

test('a body that cannot be serialized is invalid', (t) => {
  const circular = { secret: 1 }
  circular.self = circular
  return assertAllInvalid(t, (api, url) => {
    const createPostSender = (options) => () => api.post(url, options)
    const consumedRequest = new Request(url, { method: 'POST', body: 'secret' })
    consumedRequest.text()
    const locked = new ReadableStream()
    locked.getReader()
    return [
      ['json', createPostSender({ json: circular })],
      ['json', createPostSender({ json: { amount: 5n } })],
      ['json', createPostSender({ json: () => {} })],
      ['json', createPostSender({ json: Symbol('secret') })],
      ['json', createPostSender({ json: { toJSON: createThrower(new Error('secret')) } })],
      ['json', createPostSender({ json: {}, body: 'secret' })],
      ['body', createPostSender({ body: { secret: 1 } })],
      ['body', createPostSender({ body: Symbol('secret') })],
      ['body', createPostSender({ body: locked })],
      ['body|json', () => api.get(url, { json: {} })],
      ['body', () => api.head(url, { body: 'secret' })],
      ['body', () => api(consumedRequest)],
    ]
  })
})

test('a malformed key, method or RequestInit field is invalid', (t) =>
  assertAllInvalid(t, (api, url) => {
    const invalidValues = {
      idempotencyKey: ['', ' ', 5, 'secret\n2', 'secret€', ' secret '],
      method: ['', 'a b', 'CONNECT', 'trace', 5],
      mode: ['navigate', 'nope'],
      credentials: ['nope'],
      cache: ['nope', 'only-if-cached'],
      redirect: ['nope'],
      referrerPolicy: ['nope'],
      scope: ['ann'],
    }
    return [
      ...Object.entries(invalidValues).flatMap(([name, values]) =>
        values.map((value) => [name, () => api(url, { method: 'POST', [name]: value })]),
      ),
      ['key', () => api.post(url, { headers: { 'Idempotency-Key': '' } })],
      ['options', () => api.post(url, 'secret')],
      ['method|mode', () => api.put(url, { mode: 'no-cors' })],
    ]
  }))

test('a headers function that returns malformed headers is invalid', (t) =>
  assertAllInvalid(t, (api, url) =>
    INVALID_OPTIONS.headers.map((value) => [
      'headers',
      () => api.post(url, { headers: async () => value }),
    ]),
  ))

test('options that throw when read reject the call', async (t) => {
  const route = await t.addRoute()
  const api = createClient()
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  const throwingOptions = Object.defineProperty({}, 'timeout', {
    get: createThrower(new Error('a bug')),
    enumerable: true,
  })
  for (const options of [proxy, throwingOptions, { retry: proxy }, { headers: proxy }]) {
    await assertRejects(api.post(route.url, options), { outcome: 'not-sent' })
  }
  assertEqual([api.inFlight, (await api.get(route.url)).status], [0, 200])
})

test('extreme numbers never trap the shared wasm instance', async (t) => {
  const route = await t.addRoute([{ gate: 'end' }, {}])
  const unrelatedCall = createClient({ timeout: false }).get(route.url)
  await route.waitForRequests()
  const numeric = Object.keys(INVALID_OPTIONS).filter((path) => INVALID_OPTIONS[path].includes(-1))
  const extremes = [
    0,
    -0,
    Number.MIN_VALUE,
    0.5,
    2 ** 31,
    2 ** 32,
    2 ** 53,
    Number.MAX_VALUE,
    Infinity,
  ]
  for (const path of numeric) {
    const calls = extremes.map((value) => {
      const statuses = [503, 200]
      const fetch = async () => new Response('x', { status: statuses.shift() ?? 200 })
      const api = createClient({
        fetch,
        idempotency: true,
        totalTimeout: 300,
        retry: { baseDelay: 1 },
      })
      return api[path === 'hedge' ? 'get' : 'post']('/x', createNestedOption(path, value))
    })
    for (const [index, { reason }] of (await Promise.allSettled(calls)).entries()) {
      const isValidResult = !reason || (reason.name === 'SteadfetchError' && !reason.cause)
      assertOk(
        isValidResult || reason.kind === 'timeout',
        `${path} ${extremes[index]}: ${reason}, ${reason?.cause}`,
      )
    }
  }
  await t.openGate('end')
  assertOk((await unrelatedCall).ok)
})

test('callbacks that return invalid values neither hang nor corrupt the client', async (t) => {
  const route = await t.addRoute()
  const api = createClient({ totalTimeout: 2000, retry: { baseDelay: 1 } })
  const fetch = async () => new Response(null, { status: 500 })
  const calls = [Number.NaN, -1, Infinity, 'soon', null, {}, 5n, Symbol('x'), '\ud800'].flatMap(
    (value) =>
      ['retry.delay', 'retry.shouldRetry', 'idempotency.classify', 'breaker.route', 'scope'].map(
        (path) =>
          assertRejects(
            api
              .extend(createNestedOption(path, () => value))
              .post('/x', { fetch, idempotencyKey: 'k' }),
            {},
            path,
          ),
      ),
  )
  await Promise.all(calls)
  assertEqual([api.inFlight, (await api.get(route.url, { totalTimeout: 60_000 })).status], [0, 200])
})

test('an invalid schema fails the read with the outcome applied', async (t) => {
  const route = await t.addRoute()
  for (const schema of [{}, 5, () => {}]) {
    await assertRejects(createClient().post(route.url).json(schema), {
      outcome: 'applied',
      message: /schema/i,
    })
  }
})
