import { CLIENTS, getIds } from '../harness/clients.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { BODY_BYTES } from '../page/payloads.js'
import { getMedian, sampleInterleaved } from '../page/sampling.js'

const ROUNDS = 5
const MAX_ADDED_MS = 5

export default async function measureFirstCall(session) {
  for (const bytes of [BODY_BYTES.small, BODY_BYTES.large]) {
    const samples = await sampleInterleaved(getIds(CLIENTS), ROUNDS, async (id) => {
      await session.openPage()
      return session.call('first-call', 'measureFirstCall', id, bytes)
    })
    const getMedianTime = (id, part) => getMedian(samples[id].map((sample) => sample[part]))
    const limit = getMedianTime('ky', 'call') + MAX_ADDED_MS
    const target = `≤ ${formatNumber(limit, 1)} (ky + ${MAX_ADDED_MS})`
    printTable({
      title: `A page's first call, ${formatNumber(bytes)} bytes each way`,
      method: `From creating the client to the parsed response of a keyed POST to a loopback server,
        wasm start-up included. Each sample is a page on a new site, so nothing compiled is reused.
        Medians of ${ROUNDS} interleaved rounds. The script is fetched and evaluated beforehand; for
        the hooks it holds the framework, and the call includes mounting the component.`,
      columns: ['Client', 'Script ms', 'First call ms'],
      rows: CLIENTS.map(({ id, label, isSteadfetch }) => [
        label,
        formatNumber(getMedianTime(id, 'script'), 1),
        formatNumber(getMedianTime(id, 'call'), 1),
        ...(isSteadfetch ? formatTargetCells(target, getMedianTime(id, 'call') <= limit) : []),
      ]),
    })
  }
}
