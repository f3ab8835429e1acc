// A consumer's project: a copy of one app, outside the checkout, with the packed tarball installed.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { findFreePort, killProcessGroup } from '../../support/processes.mjs'

export const ROOT_DIRECTORY = fileURLToPath(new URL('../../../', import.meta.url))

/** Variables set by `npm run` and the test runner, which would expose the checkout to an app. */
const EXCLUDED_VARIABLE_PATTERN =
  /^(npm_(package|lifecycle)_|npm_config_local_prefix$|NODE_(TEST_CONTEXT|PATH)$)/
const environment = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !EXCLUDED_VARIABLE_PATTERN.test(name)),
  ),
  PATH: process.env.PATH.split(delimiter)
    .filter((directory) => !directory.endsWith(join('node_modules', '.bin')))
    .join(delimiter),
  NO_COLOR: '1',
  DO_NOT_TRACK: '1',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
}

/** Bounds the duration of a command that hangs. */
const COMMAND_TIMEOUT_MS = 20 * 60_000

const temporaryDirectories = []
const runningProcesses = new Set()
process.on('exit', () => {
  for (const child of runningProcesses) stopCommand(child)
  for (const directory of temporaryDirectories)
    rmSync(directory, { recursive: true, force: true, maxRetries: 10 })
})
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

function createTemporaryDirectory() {
  temporaryDirectories.push(mkdtempSync(join(tmpdir(), 'steadfetch-app-')))
  return temporaryDirectories.at(-1)
}

/** Kills a command and its descendants: each command leads its own process group. */
function stopCommand(child) {
  if (runningProcesses.delete(child)) killProcessGroup(child)
}

function spawnCommand(cwd, [command, ...args], env) {
  const child = spawn(command, args, {
    cwd,
    env: { ...environment, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  })
  runningProcesses.add(child)
  const output = { stdout: '', stderr: '' }
  for (const name of Object.keys(output)) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  child.on('close', () => runningProcesses.delete(child))
  const createFailure = (reason) =>
    new Error(`${[command, ...args].join(' ')} ${reason}\n${output.stdout}${output.stderr}`)
  return { child, output, createFailure }
}

/** Resolves with `{ stdout, stderr }`, or rejects with both unless the command exits with 0. */
export async function runCommand(cwd, command, env) {
  const { child, output, createFailure } = spawnCommand(cwd, command, env)
  const timer = setTimeout(stopCommand, COMMAND_TIMEOUT_MS, child)
  const [code, signal] = await once(child, 'close').finally(() => clearTimeout(timer))
  if (code !== 0) throw createFailure(`ended with ${code ?? signal}`)
  return output
}

async function isListening(port) {
  const socket = connect(port, '127.0.0.1')
  const connected = await once(socket, 'connect').then(Boolean, () => false)
  socket.destroy()
  return connected
}

/**
 * Starts a server that lives as long as the test, and resolves with its origin.
 * `getCommand(port)` gives its command and, optionally, its environment.
 */
export async function startAppServer(t, cwd, getCommand) {
  const port = String(await findFreePort())
  const { command, env } = getCommand(port)
  const { child, createFailure } = spawnCommand(cwd, command, env)
  t.after(() => stopCommand(child))
  for (let pollCount = 0; pollCount < 3000 && runningProcesses.has(child); pollCount++) {
    if (await isListening(port)) return `http://127.0.0.1:${port}`
    await waitForDelay(100)
  }
  throw createFailure('did not start listening')
}

export const manifest = JSON.parse(readFileSync(join(ROOT_DIRECTORY, 'package.json'), 'utf8'))

/**
 * Runs `npm pack`, with its lifecycle scripts, on a copy of the package, and resolves with the
 * tarball's path. The copy has the current dist/ and an empty build script.
 */
export async function packTarball() {
  if (!existsSync(join(ROOT_DIRECTORY, 'dist'))) {
    throw new Error('There is no dist/. Run: npm run build')
  }
  const directory = createTemporaryDirectory()
  for (const path of [...manifest.files, 'package.json', 'README.md', 'scripts/pack.mjs']) {
    cpSync(join(ROOT_DIRECTORY, path), join(directory, path), { recursive: true })
  }
  writeFileSync(join(directory, 'scripts', 'build.mjs'), '')
  const { stdout } = await runCommand(directory, ['npm', 'pack', '--json'])
  return join(directory, JSON.parse(stdout)[0].filename)
}

/** Copies tests/apps/`name` to a temporary directory, and returns that. */
export function copyApp(name) {
  const directory = createTemporaryDirectory()
  cpSync(join(ROOT_DIRECTORY, 'tests', 'apps', name), directory, { recursive: true })
  return directory
}

/** Copies an app, and installs what its lock file pins and the tarball under each given name. */
export async function installApp(name, packageNames = ['steadfetch']) {
  const directory = copyApp(name)
  const tarball = await packTarball()
  const specs = packageNames.map((packageName) => `${packageName}@file:${tarball}`)
  await runCommand(directory, ['npm', 'install', '--ignore-scripts', '--prefer-offline', ...specs])
  return directory
}
