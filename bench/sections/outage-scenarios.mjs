// Each scenario has a `plan` for page/traffic.js, the server's `getResponse(request, requestLog)`,
// and `computeMetrics({ callResults, requestLog })`, whose result is printed and compared with `target`.
import { formatNumber } from '../harness/report.mjs'
import {
  createRange,
  createSeededRandom,
  getMedian,
  getQuantile,
  shuffleItems,
} from '../page/sampling.js'

const UNAVAILABLE = { status: 503 }
const OK = {}

const createSingleRoutePaths = (callCount) => createRange(callCount).map(() => '/orders')

/** Returns paths without digits, which no client normalizes to one route as it does ids. */
const createDistinctRoutePaths = (callCount) =>
  createRange(callCount).map(
    (index) => `/route-${`${index}`.replace(/\d/g, (digit) => 'ghijklmnop'[digit])}`,
  )

const countFailures = (callResults) => callResults.filter(({ ok }) => !ok).length
const getDurations = (callResults) => callResults.map(({ ms }) => ms)

const createLongOutage = (label, paths, maxRequestsPerCall) => ({
  label: `A GET every 100 ms through 12 s of 503, ${label}: requests a call`,
  plan: { paths, intervalMs: 100 },
  getResponse: () => UNAVAILABLE,
  computeMetrics: ({ requestLog }) => requestLog.length / paths.length,
  formatMetrics: (requestsPerCall) => formatNumber(requestsPerCall, 2),
  target: `≤ ${maxRequestsPerCall}`,
  isTargetMet: (requestsPerCall) => requestsPerCall <= maxRequestsPerCall,
})

const createTransientOutage = (label, paths) => ({
  label: `20 parallel GETs in a 2 s outage, ${label}: failed calls`,
  plan: { paths },
  // All clients send their calls at once, so they queue briefly on any machine.
  maxLagMs: 700,
  getResponse: (request, [first = request]) =>
    request.timestamp - first.timestamp < 2000 ? UNAVAILABLE : OK,
  computeMetrics: ({ callResults }) => countFailures(callResults),
  formatMetrics: formatNumber,
  target: '0',
  isTargetMet: (callCount) => callCount === 0,
})

const CLIENT_COUNT = 300

const RETRY_SPREAD_SCENARIO = {
  label: `${CLIENT_COUNT} clients given \`Retry-After: 2\`: peak share that retries within 100 ms`,
  plan: { paths: createSingleRoutePaths(CLIENT_COUNT), intervalMs: 40, hasClientPerCall: true },
  getResponse: ({ call }, requestLog) =>
    requestLog.some((earlier) => earlier.call === call)
      ? OK
      : { status: 429, headers: { 'Retry-After': '2' } },
  computeMetrics({ requestLog }) {
    const delays = createRange(CLIENT_COUNT).flatMap((index) => {
      const [firstRequest, retry] = requestLog.filter(({ call }) => call === `${index}`)
      return retry ? [retry.timestamp - firstRequest.timestamp] : []
    })
    const countInWindow = (start) =>
      delays.filter((delay) => delay >= start && delay < start + 100).length
    return {
      retryCount: delays.length,
      peakFraction: Math.max(...delays.map(countInWindow)) / CLIENT_COUNT,
      earlyCount: delays.filter((delay) => delay < 2000).length,
    }
  },
  formatMetrics: ({ retryCount, peakFraction, earlyCount }) =>
    retryCount ? `${formatNumber(peakFraction * 100)}%, ${earlyCount} early` : 'no retries',
  target: '≤ 20%, 0 early',
  isTargetMet: ({ retryCount, peakFraction, earlyCount }) =>
    retryCount === CLIENT_COUNT && peakFraction <= 0.2 && earlyCount === 0,
}

const TAIL_CALL_COUNT = 600

/** Which requests of each thousand are slow: the same 3% for every client. */
const SLOW_REQUEST_INDEXES = new Set(
  createRange(10).flatMap((hundred) =>
    shuffleItems(createRange(100), createSeededRandom(123_456_789 + hundred * 7_654_321))
      .slice(0, 3)
      .map((index) => hundred * 100 + index),
  ),
)

const TAIL_LATENCY_SCENARIO = {
  label: '3% of responses take 1 s, the rest 10 ms: p99, and extra requests (`hedge: true`)',
  options: { hedge: true },
  // Three calls and their hedges fit in six connections.
  plan: { paths: createSingleRoutePaths(TAIL_CALL_COUNT), workerCount: 3 },
  getResponse: (_, requestLog) => ({
    delayMs: SLOW_REQUEST_INDEXES.has(requestLog.length % 1000) ? 1000 : 10,
  }),
  computeMetrics: ({ callResults, requestLog }) => ({
    failureCount: countFailures(callResults),
    p99: getQuantile(getDurations(callResults), 0.99),
    extraRequestRatio: (requestLog.length - TAIL_CALL_COUNT) / TAIL_CALL_COUNT,
  }),
  formatMetrics: ({ p99, extraRequestRatio }) =>
    `${formatNumber(p99)} ms, +${formatNumber(extraRequestRatio * 100, 1)}%`,
  target: '≤ ky / 10, ≤ +10%',
  isTargetMet: (result, getMetrics) =>
    result.failureCount === 0 &&
    result.p99 <= getMetrics('ky').p99 / 10 &&
    result.extraRequestRatio <= 0.1,
}

/** Above the latency noise of loopback, and far below any circuit breaker delay. */
const MAX_ADDED_LATENCY_MS = 20

/** Five failures come between two healthy calls: enough to open a breaker that both share. */
const isHealthy = (index) => index % 6 === 5

const ROUTE_ISOLATION_SCENARIO = {
  label: 'One route always 503 for 12 s: failed calls on a healthy route, and its median and p95',
  plan: {
    paths: createRange(120).map((index) => (isHealthy(index) ? '/healthy' : '/failing')),
    intervalMs: 100,
  },
  getResponse: ({ path }) => (path === '/failing' ? UNAVAILABLE : OK),
  computeMetrics({ callResults }) {
    const healthy = callResults.filter((_, index) => isHealthy(index))
    const durations = getDurations(healthy.filter(({ ok }) => ok))
    return {
      failureCount: countFailures(healthy),
      median: getMedian(durations),
      p95: getQuantile(durations, 0.95),
    }
  },
  formatMetrics: (route) =>
    route.p95 === undefined
      ? `all ${route.failureCount}`
      : `${route.failureCount}, ${formatNumber(route.median)} ms, ${formatNumber(route.p95)} ms`,
  target: `0, p95 ≤ bare + ${MAX_ADDED_LATENCY_MS} ms`,
  isTargetMet: (result, getMetrics) =>
    result.failureCount === 0 && result.p95 <= getMetrics('fetch').p95 + MAX_ADDED_LATENCY_MS,
}

/** The scenarios of a stage run concurrently. Each CPU-intensive scenario has its own stage. */
export const STAGES = [
  [
    createLongOutage('one route', createSingleRoutePaths(120), 0.25),
    createLongOutage('a route each', createDistinctRoutePaths(120), 1.1),
    ROUTE_ISOLATION_SCENARIO,
  ],
  [
    createTransientOutage('one route', createSingleRoutePaths(20)),
    createTransientOutage('a route each', createDistinctRoutePaths(20)),
  ],
  [RETRY_SPREAD_SCENARIO],
  [TAIL_LATENCY_SCENARIO],
]
