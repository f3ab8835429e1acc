import { CLIENTS, getIds } from '../harness/clients.mjs'
import { measurePeakGrowth } from '../harness/process-memory.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { getMedian, sampleInterleaved } from '../page/sampling.js'

const MB = 1_000_000
const RESPONSE_BYTES = 50 * MB
const FILE_BYTES = 200 * MB
const ROUNDS = 3
const MAX_RATIO = 1.1

/** A copy would add the File's whole size. Socket buffers add far less. */
const MAX_GROWTH_BYTES = FILE_BYTES / 2

/** An operation reads the File's first and last bytes for its fingerprint. */
const MAX_READ_BYTES = MB

/** Runs a transfer once as a warm-up, and then for every client in each round. */
async function sampleTransfers(session, runTransfer) {
  const measureTransfer = async (id) => {
    await session.call('large', 'collectGarbage')
    return runTransfer(id)
  }
  await measureTransfer('fetch')
  return sampleInterleaved(getIds(CLIENTS), ROUNDS, measureTransfer)
}

async function openWarmPage(session) {
  await session.openPage()
  await session.call('large', 'warmUpClients', getIds(CLIENTS))
}

async function measureDownloads(session) {
  await openWarmPage(session)
  const samples = await sampleTransfers(session, (id) =>
    session.call('large', 'measureDownload', id, RESPONSE_BYTES),
  )
  printTable({
    title: `A ${RESPONSE_BYTES / MB} MB JSON response`,
    method: `A GET from a loopback server, parsed. Medians of ${ROUNDS} interleaved rounds.`,
    columns: ['Client', 'ms', 'x bare fetch'],
    rows: CLIENTS.map(({ id, label, isSteadfetch }) => {
      const ratio = getMedian(samples[id]) / getMedian(samples.fetch)
      const targetCells = isSteadfetch
        ? formatTargetCells(`≤ ${MAX_RATIO} x`, ratio <= MAX_RATIO)
        : []
      return [label, formatNumber(getMedian(samples[id])), formatNumber(ratio, 2), ...targetCells]
    }),
  })
}

async function measureUploads(session) {
  await openWarmPage(session)
  await session.call('large', 'createFile', FILE_BYTES)
  const samples = await sampleTransfers(session, async (id) => {
    const { result, growth } = await measurePeakGrowth(session.pid, () =>
      session.call('large', 'measureUpload', id),
    )
    return { ...result, growth }
  })
  const getFieldMedian = (id, fieldName) =>
    getMedian(samples[id].map((sample) => sample[fieldName]))
  printTable({
    title: `A ${FILE_BYTES / MB} MB File upload`,
    method: `A keyed POST of a File on disk to a loopback server, which counts the bytes. Medians of
      ${ROUNDS} interleaved rounds. "No copy" means that script read under ${MAX_READ_BYTES / MB} MB, and that the
      memory of all the browser's processes (read on Linux only) grew by under half its size.`,
    columns: ['Client', 'ms', 'x bare fetch', '`fetch` is given', 'kB read', 'MB of growth'],
    rows: CLIENTS.map(({ id, label, isSteadfetch }) => {
      const [ms, readBytes, growth] = ['ms', 'readBytes', 'growth'].map((fieldName) =>
        getFieldMedian(id, fieldName),
      )
      const ratio = ms / getFieldMedian('fetch', 'ms')
      const isCopied = readBytes >= MAX_READ_BYTES || growth >= MAX_GROWTH_BYTES
      return [
        label,
        formatNumber(ms),
        formatNumber(ratio, 2),
        samples[id][0].bodyDescription,
        formatNumber(readBytes / 1000),
        formatNumber(growth / MB),
        ...(isSteadfetch
          ? formatTargetCells(`≤ ${MAX_RATIO} x, no copy`, ratio <= MAX_RATIO && !isCopied)
          : []),
      ]
    }),
  })
}

export default async function measureLargeBodies(session) {
  await measureDownloads(session)
  await measureUploads(session)
}
