// Runs bench/sections/outage-scenarios.mjs against real loopback servers, which log each request.
import { CLIENTS } from '../harness/clients.mjs'
import { formatTargetCells, printTable } from '../harness/report.mjs'
import { CORS_HEADERS, sendJson, startHttpServer } from '../harness/server.mjs'
import { getQuantile, mapConcurrently } from '../page/sampling.js'
import { STAGES } from './outage-scenarios.mjs'

const COLUMNS = [
  ...CLIENTS.filter(({ isSteadfetch }) => !isSteadfetch),
  // A long cooldown reduces load but fails more calls, so a short and a long one are both shown.
  {
    id: 'ffetch-30',
    module: 'ffetch',
    label: 'ffetch, 30 s reset',
    options: { circuit: { threshold: 5, reset: 30_000 } },
  },
  { id: 'client', module: 'client', label: 'steadfetch', isSteadfetch: true },
]

/** Bare fetch never waits, so a p95 above this shows that requests queued on a busy machine. */
const MAX_LAG_MS = 100

/** Starts a server that responds as `scenario` specifies, and records requests in `requestLog`. */
async function startServer(scenario) {
  const requestLog = []
  const server = await startHttpServer((request, response) => {
    if (request.method === 'OPTIONS') return response.writeHead(204, CORS_HEADERS).end()
    const { pathname, searchParams } = new URL(request.url, 'http://localhost')
    const entry = { path: pathname, call: searchParams.get('call'), timestamp: performance.now() }
    const { status = 200, headers, delayMs } = scenario.getResponse(entry, requestLog)
    requestLog.push(entry)
    const sendResponse = () => sendJson(response, '{}', status, { ...CORS_HEADERS, ...headers })
    return delayMs ? setTimeout(sendResponse, delayMs) : sendResponse()
  })
  return { ...server, requestLog }
}

/** Gives each client its own server, and so its own six connections. */
async function prepareTrial(scenario) {
  const servers = await mapConcurrently(
    COLUMNS.map(({ id }) => id),
    () => startServer(scenario),
  )
  const targets = COLUMNS.map(({ id, module, options, isSteadfetch }) => [
    id,
    { module, options: isSteadfetch ? scenario.options : options, origin: servers[id].origin },
  ])
  return { servers, job: [Object.fromEntries(targets), scenario.plan] }
}

/** Runs the scenarios concurrently. Returns, for each, `{ callResults, requestLog }` by client. */
async function runTrials(session, scenarios) {
  const trials = await Promise.all(scenarios.map(prepareTrial))
  try {
    const jobs = trials.map(({ job }) => job)
    const callResults = await session.call('traffic', 'runTrafficJobs', jobs)
    return trials.map(({ servers }, index) => (id) => ({
      callResults: callResults[index][id],
      requestLog: servers[id].requestLog,
    }))
  } finally {
    for (const { servers } of trials) for (const server of Object.values(servers)) server.close()
  }
}

function createRow(
  { label, computeMetrics, formatMetrics, target, isTargetMet, maxLagMs = MAX_LAG_MS },
  getResult,
) {
  const getMetrics = (id) => computeMetrics(getResult(id))
  const lag = getQuantile(
    getResult('fetch').callResults.map(({ ms }) => ms),
    0.95,
  )
  const targetCells =
    lag > maxLagMs
      ? [target, '**invalid**: machine overloaded']
      : formatTargetCells(target, isTargetMet(getMetrics('client'), getMetrics))
  return [label, ...COLUMNS.map(({ id }) => formatMetrics(getMetrics(id))), ...targetCells]
}

export default async function measureOutages(session) {
  const rows = []
  for (const scenarios of STAGES) {
    await session.openPage()
    const results = await runTrials(session, scenarios)
    rows.push(...scenarios.map((scenario, index) => createRow(scenario, results[index])))
  }
  printTable({
    title: 'Outages and tail latency',
    method: `Fresh clients with three attempts each: steadfetch on its defaults; ky, ofetch and axios
      on full jitter from 1 s; ffetch on its own backoff, with a breaker that opens after 5 failures
      for 1 s, or for 30 s as in its README. Each has its own loopback server, which counts and times
      the requests. The 300 clients receive their 429 in sequence, so that none queues for a connection, and
      each retry is timed from that client's own 429.`,
    columns: ['Workload', ...COLUMNS.map(({ label }) => label)],
    rows,
  })
}
