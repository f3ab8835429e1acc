import { CLIENTS, getIds, OBSERVED_CLIENTS } from '../harness/clients.mjs'
import { formatNumber, printTable } from '../harness/report.mjs'
import { BODY_BYTES } from '../page/payloads.js'
import { getMedian, getQuantile } from '../page/sampling.js'

const ROWS = [CLIENTS.find(({ id }) => id === 'client'), ...OBSERVED_CLIENTS]
const PLAN = { bytes: BODY_BYTES.small, warmUpCalls: 4000, rounds: 75, batchMs: 5 }

export default async function measureObservability(session) {
  await session.openPage()
  const samples = await session.call('overhead', 'measurePerCall', getIds(ROWS), PLAN)
  printTable({
    title: 'Time added by the logger and by tracing',
    method: `The keyed POST of the time-per-call table. Medians of ${PLAN.rounds} interleaved rounds of
      ${PLAN.batchMs} ms. The logger formats 3 lines and discards them. Tracing records 2 spans with the
      OpenTelemetry SDK and sends \`traceparent\`, with no exporter. The first row's bundle has neither.`,
    columns: ['Client', 'µs per call', 'Interquartile range', 'µs added'],
    rows: ROWS.map(({ id, label }) => [
      label,
      formatNumber(getMedian(samples[id]), 1),
      [0.25, 0.75].map((fraction) => formatNumber(getQuantile(samples[id], fraction))).join(' to '),
      formatNumber(getMedian(samples[id]) - getMedian(samples.client), 1),
    ]),
  })
}
