// Counts the calls that succeed when a transfer, or the browser's own queue, outlasts 10 s.
import { CLIENTS } from '../harness/clients.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { startHttpServer } from '../harness/server.mjs'
import { waitForDelay } from '../page/sampling.js'

const CLIENT_IDS = ['fetch', 'ky', 'axios', 'client']
const CHUNK_SIZE = 4000

const HEADERS = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers': '*',
  'Cache-Control': 'no-store',
  'Content-Type': 'application/json',
}

/** `rate` is in bytes a second, and is shared by all of a workload's transfers. */
const WORKLOADS = [
  { label: '80 parallel GETs of 2 s each, over HTTP/1.1', callCount: 80, delay: 2000 },
  { label: 'A 3 MB download at 200 kB/s', callCount: 1, downloadSize: 3e6, rate: 200_000 },
  { label: 'A 400 kB upload at 16 kB/s', callCount: 1, uploadSize: 400_000, rate: 16_000 },
  { label: 'Six 500 kB uploads sharing 96 kB/s', callCount: 6, uploadSize: 500_000, rate: 96_000 },
]

function startServer({ delay = 0, downloadSize = 0, rate }) {
  let linkFreeAt = 0
  function waitForTransfer(byteCount) {
    // Timers are late, so a transfer may catch up on a few ms.
    linkFreeAt = Math.max(linkFreeAt, performance.now() - 50) + (byteCount * 1000) / rate
    return waitForDelay(linkFreeAt - performance.now())
  }
  async function handleRequest(request, response) {
    if (request.method === 'OPTIONS') return response.writeHead(204, HEADERS).end()
    for await (const chunk of request) await waitForTransfer(chunk.length)
    await waitForDelay(delay)
    response.writeHead(200, HEADERS).write('"')
    for (let size = 0; size < downloadSize && !response.destroyed; size += CHUNK_SIZE) {
      await waitForTransfer(CHUNK_SIZE)
      response.write('x'.repeat(CHUNK_SIZE))
    }
    response.end('"')
  }
  // Reading a request fails if its client times out.
  return startHttpServer((request, response) =>
    handleRequest(request, response).catch(() => response.destroy()),
  )
}

export default async function measureSlowTransfers(session) {
  const jobs = WORKLOADS.flatMap((workload) =>
    CLIENT_IDS.map((clientId) => ({ ...workload, clientId })),
  )
  const servers = await Promise.all(jobs.map(startServer))
  await session.openPage()
  const results = await session
    .call(
      'slow-transfers',
      'runJobs',
      jobs.map((job, index) => ({ ...job, origin: servers[index].origin })),
    )
    .finally(() => servers.map((server) => server.close()))
  const rows = WORKLOADS.map(({ label, callCount }) => {
    const row = results.splice(0, CLIENT_IDS.length)
    const cells = row.map(
      ({ successCount, duration }) =>
        `${successCount}/${callCount}, ${formatNumber(duration / 1000)} s`,
    )
    return [label, ...cells, ...formatTargetCells('all', row.at(-1).successCount === callCount)]
  })
  printTable({
    title: 'Slow transfers',
    method: `Each cell is the calls that succeed, and the time until the last call ends. steadfetch
      is on its defaults, ky and axios have a timeout of 10 s, and bare fetch has none. Each client
      has its own loopback server, which reads and writes bodies at the given rate.`,
    columns: ['Workload', ...CLIENT_IDS.map((id) => CLIENTS.find((it) => it.id === id).label)],
    rows,
  })
}
