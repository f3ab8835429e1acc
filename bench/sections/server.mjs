// The time that idempotency middleware adds to a request, and its round trips to Redis.

import { once } from 'node:events'
import { connect } from 'node:net'
import { createClient } from 'redis'
import { describeMissingDatabase } from '../../scripts/databases.mjs'
import { startRedis } from '../../tests/support/database-servers.mjs'
import { createOrdersApp, MIDDLEWARE } from '../harness/middleware.mjs'
import { formatNumber, formatTargetCells, printTable } from '../harness/report.mjs'
import { createOrder } from '../page/payloads.js'
import { getMedian, sampleInterleaved } from '../page/sampling.js'

const NAMES = Object.keys(MIDDLEWARE)
const OWN_NAMES = NAMES.filter((name) => name.startsWith('steadfetch'))
const PEER_NAMES = NAMES.filter((name) => name !== 'none' && !OWN_NAMES.includes(name))
const WORKLOADS = [
  { label: '1 kB', byteCount: 1000, roundCount: 900 },
  { label: '1 MB', byteCount: 1_000_000, roundCount: 15 },
]

/** A middleware's replays stop after this time: express-idempotency compares 1 MB for seconds. */
const REPLAY_BUDGET_MS = 1000

const encodeOrder = (byteCount) => Buffer.from(JSON.stringify(createOrder(byteCount)))

/** Serves one middleware. The client is a bare socket, whose own time is negligible. */
async function startTarget(name, redis) {
  const { app, getRunCount } = createOrdersApp(MIDDLEWARE[name](redis))
  const server = Object.assign(app.listen(0, '127.0.0.1'), { keepAliveTimeout: 0 })
  await once(server, 'listening')
  const socket = connect({ host: '127.0.0.1', port: server.address().port, noDelay: true })

  /** Returns the microseconds until the response has arrived and one event loop iteration has run. */
  async function timeRequest(key, body) {
    const startTime = performance.now()
    socket.cork()
    socket.write(
      'POST /orders HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n' +
        `Idempotency-Key: ${key}\r\nContent-Length: ${body.length}\r\n\r\n`,
    )
    socket.write(body)
    socket.uncork()
    let text = ''
    while (!text.endsWith('}')) text += await once(socket, 'data')
    await new Promise(setImmediate)
    if (!text.startsWith('HTTP/1.1 201')) throw new Error(`${name} responded with ${text}`)
    return (performance.now() - startTime) * 1000
  }

  let lastKey
  let replayDurationMs = 0

  function sendNewKey(body) {
    lastKey = crypto.randomUUID()
    return timeRequest(lastKey, body)
  }

  async function sendReplay(body) {
    if (replayDurationMs > REPLAY_BUDGET_MS) return []
    const runCount = getRunCount()
    const duration = await timeRequest(lastKey, body)
    replayDurationMs += duration / 1000
    if (name !== 'none' && getRunCount() !== runCount) throw new Error(`${name} ran a key twice`)
    return duration
  }

  function closeTarget() {
    socket.destroy()
    server.close()
  }
  return { sendNewKey, sendReplay, close: closeTarget }
}

async function withTargets(redis, measureTargets) {
  const targets = {}
  try {
    for (const name of NAMES) targets[name] = await startTarget(name, redis)
    return await measureTargets(targets)
  } finally {
    for (const { close } of Object.values(targets)) close()
  }
}

async function measureAddedTime(redis, { label, byteCount, roundCount }) {
  const body = encodeOrder(byteCount)
  const phases = await withTargets(redis, async (targets) => {
    const samplePhase = (method) =>
      sampleInterleaved(NAMES, roundCount, (name) => targets[name][method](body))
    return { 'new key': await samplePhase('sendNewKey'), replay: await samplePhase('sendReplay') }
  })
  return Object.entries(phases).map(([phase, samples]) => {
    function getWarmMedian(name) {
      const values = samples[name].flat()
      return getMedian(values.slice(values.length / 3))
    }
    const getAddedTime = (name) => getWarmMedian(name) - getWarmMedian('none')
    const limit = Math.min(...PEER_NAMES.map(getAddedTime)) / 2
    const isMet = Math.min(...OWN_NAMES.map(getAddedTime)) <= limit
    return [
      `${redis ? 'Redis' : 'memory'}, ${label}, ${phase}`,
      ...NAMES.map((name) =>
        formatNumber(name === 'none' ? getWarmMedian(name) : getAddedTime(name)),
      ),
      ...(redis ? [] : formatTargetCells("half the best peer's", isMet)),
    ]
  })
}

async function printRoundTrips(redis) {
  const countReplies = async () =>
    Number(/total_writes_processed:(\d+)/.exec(await redis.info('stats'))[1])
  async function countRoundTrips(sendRequest) {
    const countBefore = await countReplies()
    await sendRequest(encodeOrder(1000))
    // The reply to the first INFO is not the middleware's.
    return (await countReplies()) - countBefore - 1
  }
  const rows = await withTargets(redis, async (targets) => {
    const measured = []
    for (const name of [...OWN_NAMES, ...PEER_NAMES]) {
      const first = await countRoundTrips(targets[name].sendNewKey)
      const replay = await countRoundTrips(targets[name].sendReplay)
      const target = formatTargetCells('at most 2 and 1', first <= 2 && replay <= 1)
      measured.push([name, `${first}`, `${replay}`, ...(OWN_NAMES.includes(name) ? target : [])])
    }
    return measured
  })
  printTable({
    title: 'Server middleware: round trips to Redis',
    method: 'The replies that Redis counted during one request.',
    columns: ['Middleware', 'New key', 'Replay'],
    rows,
  })
}

export default async function measureServer() {
  const missingRedis = describeMissingDatabase('redis')
  const redisServer = missingRedis ? undefined : await startRedis()
  const redis = redisServer && (await createClient({ url: redisServer.url }).connect())
  try {
    const rows = []
    for (const client of redis ? [undefined, redis] : [undefined]) {
      for (const workload of WORKLOADS) rows.push(...(await measureAddedTime(client, workload)))
    }
    printTable({
      title: 'Server middleware: time added to a request, in µs',
      method: `An Express route that parses a JSON order, over loopback. Each value is the median of
        interleaved requests, after a warm-up, minus the median with no middleware. In memory,
        express-idempotency keeps a reference to each parsed body instead of a fingerprint. The
        target applies to the faster of steadfetch's two positions.`,
      columns: ['Store, body, request', 'Total with no middleware', ...NAMES.slice(1)],
      rows,
    })
    if (redis) await printRoundTrips(redis)
    else console.log(`Not measured: ${missingRedis}\n`)
  } finally {
    redis?.destroy()
    await redisServer?.stop()
  }
}
