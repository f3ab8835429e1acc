import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { getMedian, sampleInterleaved } from '../page/sampling.js'

const OPERATION_COUNT = 1000
const ROUNDS = 5
const MAX_TASK_MS = 50

/** The client and the number of requests started in each task, by the row's label. */
const WORKLOADS = {
  'Named operations, all in one task': ['operation', OPERATION_COUNT],
  'Named operations, 100 in each task': ['operation', 100],
  'Bare fetch, all in one task': ['fetch', OPERATION_COUNT],
  'ofetch, all in one task': ['ofetch', OPERATION_COUNT],
  'ky, all in one task': ['ky', OPERATION_COUNT],
}

export default async function measureMainThread(session) {
  const samples = await sampleInterleaved(Object.keys(WORKLOADS), ROUNDS, async (label) => {
    const [clientId, batchSize] = WORKLOADS[label]
    await session.openPage()
    return session.call('main-thread', 'measureOperations', clientId, OPERATION_COUNT, batchSize)
  })
  const rows = Object.entries(WORKLOADS).map(([label, [clientId]]) => {
    const [task, stall, start, total] = [
      'longestTask',
      'longestStall',
      'longestStart',
      'total',
    ].map((field) => getMedian(samples[label].map((sample) => sample[field])))
    return [
      label,
      task === 0 ? '< 50' : formatNumber(task),
      ...[stall, start, total].map((ms) => formatNumber(ms)),
      ...(clientId === 'operation'
        ? formatTargetCells(`task ≤ ${MAX_TASK_MS}`, (task ?? stall) <= MAX_TASK_MS)
        : []),
    ]
  })
  printTable({
    title: `The main thread during ${formatNumber(OPERATION_COUNT)} durable operations`,
    method: `Concurrent named operations of one keyed POST each, \`fetch\` stubbed, IndexedDB on
      disk. The peers send the same POSTs, and store nothing. Medians of ${ROUNDS} new pages, in ms.
      The longest task is from the Long Tasks API, which only Chromium has and which reports nothing
      below 50 ms. The longest stall is the longest interval of a message loop, and may span several
      tasks. The start is the synchronous part of one batch of calls.`,
    columns: ['Workload', 'Longest task', 'Longest stall', 'Longest start', 'Total'],
    rows,
  })
}
