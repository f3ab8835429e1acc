import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { getMedian } from '../page/sampling.js'

const ROUNDS = 50
const OLD_RECORDS = 10_000
const MAX_ADDED_MS = 5

function createRow(label, { first, named, unnamed }) {
  const added = getMedian(named) - getMedian(unnamed)
  return [
    label,
    formatNumber(first, 1),
    ...[getMedian(unnamed), getMedian(named), added].map((ms) => formatNumber(ms, 2)),
    ...formatTargetCells(`adds ≤ ${MAX_ADDED_MS}`, added <= MAX_ADDED_MS),
  ]
}

export default async function measureJournal(session) {
  const site = await session.openPage()
  const empty = await session.call('journal', 'measureRuns', ROUNDS)
  await session.call('journal', 'addOldRecords', OLD_RECORDS)
  await session.openPage(site)
  const full = await session.call('journal', 'measureRuns', ROUNDS)
  const records = await session.call('journal', 'countRecords')
  if (records < OLD_RECORDS) throw new Error(`Only ${records} records outlasted the runs`)
  printTable({
    title: 'A named operation beside an unnamed one',
    method: `One keyed POST a run, \`fetch\` stubbed, IndexedDB on disk, a new name each time.
      Medians of ${ROUNDS} interleaved rounds. A page's first named run, a single sample, also opens
      the database or creates it.`,
    columns: ['Journal', 'First named ms', 'Unnamed ms', 'Named ms', 'ms added'],
    rows: [
      createRow('empty at first', empty),
      createRow(`${formatNumber(OLD_RECORDS)} old records`, full),
    ],
  })
}
