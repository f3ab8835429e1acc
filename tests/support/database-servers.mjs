// Starts temporary PostgreSQL and Redis servers on loopback. Each returns `{ url, stop, getLog }`.

import { execFile, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { describeMissingDatabase, findDatabase } from '../../scripts/databases.mjs'
import { findFreePort } from './processes.mjs'

const MAX_START_ATTEMPTS = 5

function requireDatabase(name) {
  const path = findDatabase(name)
  if (!path) throw new Error(describeMissingDatabase(name))
  return path
}

/** Another process can take the port first, so a server that exits is started again. */
async function startServer(command, getArguments, options, stopSignal) {
  let log = ''
  for (let attempt = 0; attempt < MAX_START_ATTEMPTS; attempt++) {
    const port = await findFreePort()
    const child = spawn(command, getArguments(`${port}`), options)
    const exited = once(child, 'exit')
    const isReady = await new Promise((resolve) => {
      exited.then(() => resolve(false))
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (text) => {
          log += text
          if (/ready to accept connections/i.test(log)) resolve(true)
        })
      }
    })
    if (!isReady) continue
    const killServer = () => child.kill(stopSignal)
    process.on('exit', killServer)
    async function stopServer() {
      process.off('exit', killServer)
      killServer()
      await exited
      rmSync(options.cwd, { recursive: true, force: true })
    }
    return { port, stop: stopServer, getLog: () => log }
  }
  throw new Error(`${command} did not start:\n${log}`)
}

/** PostgreSQL refuses to run as root. */
function getUnprivilegedIds() {
  if (process.getuid?.() !== 0) return {}
  const getId = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }))
  return { uid: getId('-u'), gid: getId('-g') }
}

export async function startPostgres() {
  const initdb = realpathSync(requireDatabase('postgres'))
  const ids = getUnprivilegedIds()
  // Root's own temporary directory may be inaccessible to another user.
  const directory = mkdtempSync(join(ids.uid ? '/tmp' : tmpdir(), 'steadfetch-postgres-'))
  if (ids.uid) chownSync(directory, ids.uid, ids.gid)
  const options = { ...ids, cwd: directory, env: { PATH: process.env.PATH, LC_ALL: 'C' } }
  const initArguments = ['-D', 'data', '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-sync']
  await promisify(execFile)(initdb, initArguments, options)
  const { port, ...server } = await startServer(
    join(dirname(initdb), 'postgres'),
    (port) => ['-D', 'data', '-h', '127.0.0.1', '-p', port, '-k', '', '-F'],
    options,
    'SIGQUIT',
  )
  return { url: `postgres://test@127.0.0.1:${port}/postgres`, ...server }
}

export async function startRedis() {
  const { port, ...server } = await startServer(
    requireDatabase('redis'),
    (port) => ['--bind', '127.0.0.1', '--port', port, '--save', ''],
    { cwd: mkdtempSync(join(tmpdir(), 'steadfetch-redis-')) },
    'SIGKILL',
  )
  return { url: `redis://127.0.0.1:${port}`, ...server }
}
