import { CLIENTS, getIds, TIMEOUT_CLIENTS } from '../harness/clients.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { BODY_BYTES } from '../page/payloads.js'
import { getMedian, getQuantile } from '../page/sampling.js'

const ROWS = CLIENTS.toSpliced(1, 0, ...TIMEOUT_CLIENTS)
/** The target: the time that steadfetch adds, as a multiple of the time that ofetch adds. */
const MAX_OFETCH_RATIO = 1.5

// Many short rounds, so that most are unaffected by other load on the machine.
const PLANS = [
  { bytes: BODY_BYTES.small, warmUpCalls: 4000, rounds: 75, batchMs: 5 },
  { bytes: BODY_BYTES.large, warmUpCalls: 40, rounds: 45, batchMs: 4 },
]

function printResults(samples, { bytes, rounds, batchMs }) {
  const getAddedTime = (id) => getMedian(samples[id]) - getMedian(samples.fetch)
  const createRow = ({ id, label }) => {
    const added = getAddedTime(id)
    // With large bodies, JSON dominates and the added time is within the noise.
    const hasRatios = bytes === BODY_BYTES.small
    const ratios = ['ofetch', 'ofetch-timeout'].map((peer) => added / getAddedTime(peer))
    return [
      label,
      formatNumber(getMedian(samples[id]), 1),
      [0.25, 0.75].map((fraction) => formatNumber(getQuantile(samples[id], fraction))).join(' to '),
      formatNumber(added, 1),
      ...ratios.map((ratio) => (hasRatios ? formatNumber(ratio, 2) : '')),
      ...(hasRatios && ['client', 'api-fetch'].includes(id)
        ? formatTargetCells(`≤ ${MAX_OFETCH_RATIO} x ofetch`, ratios[0] <= MAX_OFETCH_RATIO)
        : []),
    ]
  }
  printTable({
    title: `Time per call, ${formatNumber(bytes)} bytes each way`,
    method: `A keyed JSON POST with a signal and a 10 s timeout, the response parsed, \`fetch\` stubbed.
      Medians of ${rounds} interleaved rounds of ${batchMs} ms, after a warm-up. The hooks' times include
      rendering a button, outside the document, as the state changes. ofetch ignores its timeout on
      a call with a signal, so it is also measured with the timeout enforced by its caller.`,
    columns: [
      'Client',
      'µs per call',
      'Interquartile range',
      'µs added',
      'x ofetch',
      'x ofetch + timeout',
    ],
    rows: ROWS.map(createRow),
  })
}

export default async function measureOverhead(session) {
  await session.openPage()
  for (const plan of PLANS) {
    printResults(await session.call('overhead', 'measurePerCall', getIds(ROWS), plan), plan)
  }
}
