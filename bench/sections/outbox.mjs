// The outbox beside Workbox's queue and TanStack Query's persisted mutations.

import { bundleSource } from '../harness/bundle.mjs'
import { measurePeakGrowth } from '../harness/process-memory.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { startQueueServer } from '../outbox/server.mjs'
import { measureSteadfetch } from '../size.mjs'

const LABELS = { steadfetch: 'steadfetch', workbox: 'Workbox', tanstack: 'TanStack' }
const LATENCY_MS = 5
const MB = 1e6

/** A peer's phase is stopped after this time, and its rate is taken from what it has done by then. */
const PEER_TIME_LIMIT_MS = Number(process.env.BENCH_OUTBOX_LIMIT_MS ?? 2000)
const FULL_TIME_LIMIT_MS = 170_000

const SMALL = { bodySize: 200, groupSize: 100, partitionCount: 6 }
const LARGE = { bodySize: 5 * MB, groupSize: 1, partitionCount: 6 }
const WORKLOADS = [
  { ...SMALL, entryCount: 1000 },
  { ...SMALL, entryCount: 10_000 },
  { ...LARGE, entryCount: 50 },
]
const FAULT_WORKLOAD = { ...SMALL, entryCount: 100 }
const RELOAD_REQUEST_NUMBERS = [30, 70]

const getRate = ({ count, duration }) => (1000 * count) / duration

async function measureWorkload(session, modules, library, workload) {
  const server = await startQueueServer(modules, LATENCY_MS)
  const target = { origin: server.origin, library }
  const timeLimit = library === 'steadfetch' ? FULL_TIME_LIMIT_MS : PEER_TIME_LIMIT_MS
  const site = await session.openPage()
  const enqueue = await session.call('outbox', 'enqueueEntries', target, workload, timeLimit)
  await session.openPage(site)
  const { result: duration, growth } = await measurePeakGrowth(session.pid, () =>
    session.call('outbox', 'drainEntries', target, timeLimit),
  )
  const drain = { count: server.effectCounts.size, duration }
  await session.openPage()
  server.close()
  return { library, workload, enqueue, drain, growth }
}

function formatPhase(phase, { entryCount }) {
  const duration = formatNumber(phase.duration)
  const progress = phase.count < entryCount ? ` (${formatNumber(phase.count)} entries)` : ''
  return [duration + progress, formatNumber(getRate(phase))]
}

function printThroughput(results) {
  const rows = results.map(({ library, workload, enqueue, drain, growth }) => {
    const peers = results.filter(
      (other) => other.workload === workload && other.library !== library,
    )
    const ratio = getRate(drain) / Math.max(...peers.map((peer) => getRate(peer.drain)))
    const target = `2 × the best peer's drain rate; is ${formatNumber(ratio, 1)} ×`
    return [
      `${formatNumber(workload.entryCount)} × ${formatNumber(workload.bodySize)} B`,
      LABELS[library],
      ...formatPhase(enqueue, workload),
      ...formatPhase(drain, workload),
      formatNumber(growth / MB),
      ...(library === 'steadfetch' ? formatTargetCells(target, ratio >= 2) : []),
    ]
  })
  printTable({
    title: 'Offline queues: enqueue and drain',
    method: `Entries are enqueued offline in ${SMALL.partitionCount} partitions, small ones
      ${SMALL.groupSize} at a time and large ones singly. A reloaded page then drains them to a server
      that takes ${LATENCY_MS} ms. One run each. Only steadfetch commits with strict durability and
      stores responses; Workbox has no partitions. A peer's phase is stopped after
      ${PEER_TIME_LIMIT_MS} ms (BENCH_OUTBOX_LIMIT_MS). Memory is the peak growth of all browser
      processes during the drain, uncollected garbage included.`,
    columns: ['Workload', 'Library', 'Enqueue ms', 'per s', 'Drain ms', 'per s', 'Memory MB'],
    rows,
  })
}

function formatScalingRows(results) {
  const [small, large] = results.filter(({ library }) => library === 'steadfetch')
  return ['enqueue', 'drain'].map((phase) => {
    const ratio = getRate(small[phase]) / getRate(large[phase])
    const label = `${phase} time per entry, 10,000 over 1,000 entries`
    return [label, `${formatNumber(ratio, 2)} ×`, ...formatTargetCells('≤ 1.5 ×', ratio <= 1.5)]
  })
}

async function measureRetainedMemory(session, modules) {
  const server = await startQueueServer(modules, LATENCY_MS)
  const target = { origin: server.origin, library: 'steadfetch' }
  await session.openPage()
  const bytes = await session.call('outbox', 'measureRetainedBytes', target, LARGE, 20)
  server.close()
  const label = 'page memory retained by a further 100 MB of entries'
  if (bytes === undefined) return [label, 'n/a']
  return [label, `${formatNumber(bytes / MB, 2)} MB`, ...formatTargetCells('< 1 MB', bytes < MB)]
}

async function measureAddedSize() {
  const size = (await measureSteadfetch()).outbox.gzipped
  const cells = formatTargetCells('≤ 10 kB', size <= 10_000)
  return ['gzipped size on top of the client', `${formatNumber(size / 1000, 1)} kB`, ...cells]
}

function getFault(requestNumber) {
  if (RELOAD_REQUEST_NUMBERS.includes(requestNumber)) return 'hang'
  if (requestNumber % 10 === 3) return 'dropped-response'
  if (requestNumber % 20 === 7) return 'unavailable'
}

async function measureFaults(session, modules, library, sendsKey) {
  const server = await startQueueServer(modules, LATENCY_MS, getFault)
  const target = { origin: server.origin, library, sendsKey }
  const site = await session.openPage()
  await session.call('outbox', 'enqueueEntries', target, FAULT_WORKLOAD, FULL_TIME_LIMIT_MS)
  for (const _ of RELOAD_REQUEST_NUMBERS) {
    await session.openPage(site)
    await Promise.all([server.waitForHang(), session.call('outbox', 'drainEntries', target, 0)])
  }
  await session.openPage(site)
  await session.call('outbox', 'drainEntries', target, FULL_TIME_LIMIT_MS)
  server.close()
  const lostCount = FAULT_WORKLOAD.entryCount - server.effectCounts.size
  const duplicatedCount = [...server.effectCounts.values()].filter((count) => count > 1).length
  return [
    LABELS[library] + (sendsKey ? ', with a key added by the app' : ''),
    ...[lostCount, duplicatedCount].map((count) => formatNumber(count)),
    ...(library === 'steadfetch' ? formatTargetCells('none', !lostCount && !duplicatedCount) : []),
  ]
}

export default async function runOutboxSection(session) {
  const libraries = Object.keys(LABELS)
  const modules = new Map()
  for (const library of libraries) {
    modules.set(library, await bundleSource(`export * from './bench/outbox/${library}.js'`))
  }

  const results = []
  for (const workload of WORKLOADS) {
    for (const library of libraries) {
      results.push(await measureWorkload(session, modules, library, workload))
    }
  }
  printThroughput(results)
  printTable({
    title: 'The outbox: scaling and size',
    method: 'Retained memory is the JavaScript heap with its array buffers, after a collection.',
    columns: ['Measurement', 'Value'],
    rows: [
      ...formatScalingRows(results),
      await measureRetainedMemory(session, modules),
      await measureAddedSize(),
    ],
  })

  const rows = []
  for (const library of libraries) {
    for (const sendsKey of library === 'steadfetch' ? [false] : [false, true]) {
      rows.push(await measureFaults(session, modules, library, sendsKey))
    }
  }
  printTable({
    title: 'Offline queues under faults',
    method: `${FAULT_WORKLOAD.entryCount} entries. The server honours keys, drops every 10th response
      after applying its request, and responds 503 to every 20th request. The page is reloaded twice
      during a request that is never applied.`,
    columns: ['Library', 'Lost', 'Duplicated'],
    rows,
  })
}
