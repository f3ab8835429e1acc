// The flow-control benchmark's workloads. Each has:
//
//   calls          `{ startTime, path, method, json, isBad }`; a bad call can never succeed
//   workerCount    if set, that many workers make the calls one after another
//   createServer   see servers.mjs
//   countFrom      only calls that start from this time are expected to succeed
//   options        steadfetch's options
//   target, isMet  by default, successes within 1 point of the best peer
import { createRange, createSeededRandom } from '../page/sampling.js'
import {
  createBadRequestServer,
  createFlakyServer,
  createLimitedServer,
  createOutageServer,
} from './servers.mjs'

/** `batchCount` batches of `batchSize` calls, `interval` ms apart, each to a URL of its own. */
const planCalls = (batchCount, batchSize, interval, fields) =>
  createRange(batchCount * batchSize).map((index) => ({
    startTime: Math.floor(index / batchSize) * interval,
    path: `/users/${1000 + index}`,
    method: 'GET',
    ...fields,
  }))

const BAD_URL = { path: '/users/666', isBad: true }
const POST = { method: 'POST', json: {} }
const createQuery = (query) => ({ path: '/graphql', method: 'POST', json: { query } })

export const FAILURE_WORKLOADS = [
  ...[20, 30].map((percent) => ({
    label: `20 GET/s; ${percent}% of responses are 503`,
    calls: planCalls(600, 1, 50),
    createServer: createFlakyServer(percent / 100, 503),
  })),
  {
    label: 'One URL always gives 503, 5/s; others 1/s',
    calls: [...planCalls(150, 1, 200, BAD_URL), ...planCalls(30, 1, 1000)],
    createServer: createBadRequestServer(503),
  },
  {
    label: 'One GraphQL query always gives 504, 1/s; others every 3 s',
    calls: [
      ...planCalls(30, 1, 1000, { ...createQuery('{ report }'), isBad: true }),
      ...planCalls(10, 1, 3000, createQuery('{ viewer }')),
    ],
    createServer: createBadRequestServer(504),
  },
  {
    label: 'One URL hangs, 6 calls per 5 s; others 5/s',
    calls: [...planCalls(6, 6, 5000, BAD_URL), ...planCalls(150, 1, 200)],
    createServer: createBadRequestServer(),
  },
  ...[503, 522].map((status) => ({
    label: `10 GET/s; calls that start after 20 s of ${status}`,
    calls: planCalls(300, 1, 100),
    createServer: createOutageServer(status, 1000, 21_000),
    countFrom: 21_000,
  })),
  ...[503, 522].map((status) => ({
    label: `10 GET/s for 12 s; ${status} without end`,
    calls: planCalls(120, 1, 100),
    createServer: createOutageServer(status, 0, Number.POSITIVE_INFINITY),
    target: '≤ 0.25 requests a call',
    isMet: ({ requestsPerCall }) => requestsPerCall <= 0.25,
  })),
]

const BURST = planCalls(1, 300, 0, POST)

const BURST_TARGET = {
  target: 'all, ≤ 1.25 requests a call, ≤ 36 s',
  isMet: ({ successRate, requestsPerCall, duration }) =>
    successRate === 1 && requestsPerCall <= 1.25 && duration <= 36_000,
}

export const RATE_LIMIT_WORKLOADS = [
  ...[false, true].flatMap((isFixedWindow) =>
    [true, false].map((hasRetryAfter) => ({
      label: `300 POSTs at once; ${isFixedWindow ? 'fixed window' : 'token bucket'} of 10/s, ${hasRetryAfter ? 'with' : 'no'} \`Retry-After\``,
      calls: BURST,
      createServer: createLimitedServer(10, { isFixedWindow, hasRetryAfter }),
      ...BURST_TARGET,
    })),
  ),
  {
    label: '300 POSTs at once; token bucket of 10/s, `rateLimit` set',
    calls: BURST,
    createServer: createLimitedServer(10),
    options: { rateLimit: { perSecond: 10 } },
    target: 'all, with no 429',
    isMet: ({ successRate, requestsPerCall }) => successRate === 1 && requestsPerCall === 1,
  },
  {
    label: '30 POSTs every 4 s; token bucket of 10/s',
    calls: planCalls(10, 30, 4000, POST),
    createServer: createLimitedServer(10),
  },
  {
    label: '300 POSTs from 5 workers; token bucket of 10/s',
    calls: BURST,
    workerCount: 5,
    createServer: createLimitedServer(10),
  },
]

/** A workload of about 15 s whose traffic and fault are drawn from `seed`. */
export function drawWorkload(seed) {
  const random = createSeededRandom(seed * 7_654_321)
  const drawInteger = (low, high) => low + Math.floor(random() * (high - low + 1))
  const drawItem = (items) => items[drawInteger(0, items.length - 1)]
  const [perSecond, batchSize] = [drawInteger(2, 20), drawItem([1, 1, 5, 20])]
  const routes = drawItem([['users'], ['users', 'orders', 'teams']])
  const interval = (batchSize * 1000) / perSecond
  const calls = planCalls(Math.ceil(15_000 / interval), batchSize, interval).map((call) => ({
    ...call,
    path: call.path.replace('users', drawItem(routes)),
  }))
  const status = drawItem([500, 502, 503, 504])
  const [percent, seconds] = [drawInteger(5, 40), drawInteger(1, 6)]
  const limit = Math.ceil(perSecond * (0.7 + random()))
  const limitOptions = { isFixedWindow: random() < 0.5, hasRetryAfter: random() < 0.5 }
  const [fault, createServer, badCalls = []] = drawItem([
    [`${percent}% give ${status}`, createFlakyServer(percent / 100, status)],
    [`${seconds} s of ${status}`, createOutageServer(status, 2000, 2000 + seconds * 1000)],
    [`a limit of ${limit}/s`, createLimitedServer(limit, limitOptions)],
    [`one URL gives ${status}`, createBadRequestServer(status), planCalls(50, 1, 300, BAD_URL)],
  ])
  const label = `${perSecond} GET/s in batches of ${batchSize} on ${routes.length} route(s); ${fault}`
  return { label, calls: [...calls, ...badCalls], createServer }
}
