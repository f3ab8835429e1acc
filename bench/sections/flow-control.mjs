// Counts the calls that succeed, and the requests that they cost, under failures and rate limits.
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { text } from 'node:stream/consumers'
import {
  drawWorkload,
  FAILURE_WORKLOADS,
  RATE_LIMIT_WORKLOADS,
} from '../flow-control/workloads.mjs'
import { CLIENTS } from '../harness/clients.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { sendJson, startHttpServer } from '../harness/server.mjs'
import { createRange, mapConcurrently, waitForDelay } from '../page/sampling.js'

const PEER_IDS = ['fetch', 'ky', 'axios']
const CLIENT_IDS = [...PEER_IDS, 'client']
const RANDOM_WORKLOAD_COUNT = 12

/** Runs start this many ms apart, so that their bursts do not compete for the CPU. */
const START_INTERVAL = 500

/** The peers' retried bursts stall the event loop for this long, so steadfetch is timed after them. */
const PEER_BURST_DURATION = 12_000

/** Starts the workload's server, which recognizes a call by its path and body. */
async function startServer({ calls, createServer }, getTime) {
  const getResponse = createServer()
  const getCallId = ({ path, json }) => `${path} ${JSON.stringify(json) ?? ''}`
  const badIds = new Set(calls.filter(({ isBad }) => isBad).map(getCallId))
  const attemptCounts = new Map()
  let requestCount = 0
  const server = await startHttpServer(async (request, response) => {
    requestCount++
    const callId = `${request.url} ${await text(request).catch(() => '')}`
    const attempt = (attemptCounts.get(callId) ?? 0) + 1
    attemptCounts.set(callId, attempt)
    const result = getResponse({ callId, attempt, isBad: badIds.has(callId), time: getTime() })
    if (result) sendJson(response, '{}', result.status, result.headers)
  })
  return { ...server, countRequests: () => requestCount }
}

async function runWorkload(workload, clientId) {
  const { calls, workerCount, countFrom = 0, options } = workload
  const request = (await import(`../clients/${clientId}.js`)).createRequester(options)
  const getTime = () => performance.now() - startTime
  const server = await startServer(workload, getTime)
  const startTime = performance.now()
  const results = []
  const controller = new AbortController()
  async function makeCall({ path, method, json, isBad, startTime: plannedTime }) {
    if (plannedTime) await waitForDelay(plannedTime - getTime())
    const isExpected = !isBad && getTime() >= countFrom
    const signal = isBad ? AbortSignal.any([controller.signal]) : undefined
    const call = request(server.origin + path, { method, json, signal })
    const settled = Promise.allSettled([call]).then(([{ status }]) => status === 'fulfilled')
    // A bad call is not awaited: with bare fetch, it may never end.
    const isSuccess = !isBad && (await settled)
    if (isExpected) results.push(isSuccess)
  }
  const pendingCalls = calls.values()
  const runWorker = async () => {
    for (const call of pendingCalls) await makeCall(call)
  }
  await Promise.all(workerCount ? createRange(workerCount).map(runWorker) : calls.map(makeCall))
  const metrics = {
    successCount: results.filter(Boolean).length,
    callCount: results.length,
    requestsPerCall: server.countRequests() / calls.length,
    duration: getTime(),
  }
  controller.abort()
  server.close()
  return { ...metrics, successRate: metrics.successCount / metrics.callCount }
}

/** Runs every client through each workload, concurrently. */
const runWorkloads = (workloads, steadfetchDelay = 0) =>
  Promise.all(
    workloads.map(async (workload, index) => {
      const metrics = await mapConcurrently(CLIENT_IDS, async (id) => {
        await waitForDelay((index + CLIENT_IDS.indexOf(id) * workloads.length) * START_INTERVAL)
        if (id === 'client') await waitForDelay(steadfetchDelay)
        return runWorkload(workload, id)
      })
      const bestRate = Math.max(...PEER_IDS.map((id) => metrics[id].successRate))
      return { workload, metrics, margin: metrics.client.successRate - bestRate }
    }),
  )

function formatRow({ workload, metrics, margin }) {
  const { label, target = 'within 1 point of the best peer', isMet } = workload
  const cells = Object.values(metrics).map(
    ({ successCount, callCount, requestsPerCall, duration }) =>
      `${successCount}/${callCount}, ${formatNumber(requestsPerCall, 2)}, ${formatNumber(duration / 1000)} s`,
  )
  return [label, ...cells, ...formatTargetCells(target, isMet?.(metrics.client) ?? margin >= -0.01)]
}

export default async function measureFlowControl() {
  const lagMonitor = monitorEventLoopDelay()
  lagMonitor.enable()
  const results = [
    ...(await runWorkloads(FAILURE_WORKLOADS)),
    ...(await runWorkloads(RATE_LIMIT_WORKLOADS, PEER_BURST_DURATION)),
  ]
  const seeds = createRange(RANDOM_WORKLOAD_COUNT).map((index) => index + 1)
  const [worst] = (await runWorkloads(seeds.map(drawWorkload))).sort((a, b) => a.margin - b.margin)
  const label = `Worst of ${RANDOM_WORKLOAD_COUNT} random workloads: ${worst.workload.label}`
  results.push({ ...worst, workload: { label } })
  lagMonitor.disable()
  printTable({
    title: 'Calls that succeed under failures and rate limits',
    method: `Each cell is the calls that succeed, of those that can; the requests for each call; and
      the time until the last of those calls ends. Every client but bare fetch makes three attempts,
      POSTs included: steadfetch on its defaults, ky and axios on full jitter from 1 s. Each has its
      own loopback server, and meets the same random failures. All share one event loop, whose longest
      stall was ${formatNumber(lagMonitor.max / 1e6)} ms: stalls of seconds distort the counts.`,
    columns: ['Workload', ...CLIENT_IDS.map((id) => CLIENTS.find((it) => it.id === id).label)],
    rows: results.map(formatRow),
  })
}
