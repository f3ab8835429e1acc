import { getClientsExcept } from '../harness/clients.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'

/** The tolerances for noise. The heap's is 10 bytes for each sequential call. */
const MAX_RATIO = 1.25
const MAX_HEAP_GROWTH_BYTES = 1_000_000

/** Peers get less time than steadfetch, since some would take minutes. */
const LIMIT_MS = { peer: 1000, steadfetch: 30_000 }

const PLANS = [
  {
    job: 'measureConcurrent',
    calls: 10_000,
    title: '10,000 concurrent calls',
    detail: `Memory is read after the first burst of 10,000 and after the last of three. A peer that
      needs over ${LIMIT_MS.peer / 1000} s for a burst gets only one.`,
  },
  {
    job: 'measureSequential',
    calls: 100_000,
    title: '100,000 sequential calls',
    detail: `The time at scale is that of the last tenth, and memory is read before and after. A peer
      is stopped after ${LIMIT_MS.peer / 1000} s.`,
  },
]

const formatChange = (before, after) =>
  before === undefined ? 'n/a' : `${formatNumber(before / 1000)} → ${formatNumber(after / 1000)}`

function createRow(
  { label, isSteadfetch },
  expectedCalls,
  { base, scaled, calls, before = {}, after = {} },
) {
  const hasGrown = after.heap - before.heap > MAX_HEAP_GROWTH_BYTES || after.wasm > before.wasm
  const isMet = calls === expectedCalls && scaled / base <= MAX_RATIO && !hasGrown
  return [
    label,
    formatNumber(calls),
    formatNumber(base, 1),
    formatNumber(scaled, 1),
    formatNumber(scaled / base, 2),
    formatChange(before.heap, after.heap),
    formatChange(before.wasm, after.wasm),
    ...(isSteadfetch ? formatTargetCells(`≤ ${MAX_RATIO} x, flat`, isMet) : []),
  ]
}

export default async function measureScale(session) {
  for (const { job, calls, title, detail } of PLANS) {
    const rows = []
    // A hook is one operation, whose guard refuses a concurrent call. no-wasm shares the client's code.
    for (const client of getClientsExcept('react', 'vue', 'no-wasm')) {
      await session.openPage()
      const limit = client.isSteadfetch ? LIMIT_MS.steadfetch : LIMIT_MS.peer
      rows.push(createRow(client, calls, await session.call('scale', job, client.id, calls, limit)))
    }
    printTable({
      title,
      method: `Keyed JSON POSTs on one shared signal, \`fetch\` stubbed, a fresh page for each client.
        ${detail} "Flat" means no more wasm memory and at most ${MAX_HEAP_GROWTH_BYTES / 1e6} MB more JS
        heap after garbage collection. Only Chromium lets a page read its heap.`,
      columns: ['Client', 'Calls', 'µs at 1,000', 'µs at scale', 'Ratio', 'Heap kB', 'Wasm kB'],
      rows,
    })
  }
}
