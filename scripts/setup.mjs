// Builds the package in a fresh clone, given only Rust and Node. Completed steps are skipped.

import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { CACHE_DIRECTORY, logProgress, ROOT_DIRECTORY, runCommand } from './shell.mjs'

export const WASM_TARGET = 'wasm32-unknown-unknown'

const getModifiedTime = (path) =>
  statSync(join(ROOT_DIRECTORY, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

function getNewestModifiedTime(directory) {
  const files = readdirSync(join(ROOT_DIRECTORY, directory), { recursive: true })
  return Math.max(...files.map((file) => getModifiedTime(join(directory, file))))
}

/** Installs the wasm target and the wasm-bindgen CLI, and returns the CLI's bin directory. */
export function prepareToolchain() {
  const libraryDirectory = runCommand(
    'rustc',
    ['--print', 'target-libdir', '--target', WASM_TARGET],
    {
      capture: true,
    },
  )
  if (!existsSync(libraryDirectory.trim())) {
    logProgress(`adding Rust's ${WASM_TARGET} target`)
    runCommand('rustup', ['target', 'add', WASM_TARGET])
  }
  // The CLI must be the same version as the crate.
  const lockfileText = readFileSync(join(ROOT_DIRECTORY, 'Cargo.lock'), 'utf8')
  const [, version] = /name = "wasm-bindgen"\s+version = "(.+)"/.exec(lockfileText)
  const installDirectory = join(CACHE_DIRECTORY, `wasm-bindgen-${version}`)
  if (!existsSync(join(installDirectory, 'bin'))) {
    logProgress(
      `building wasm-bindgen ${version} into ${installDirectory}; this takes a few minutes, once`,
    )
    // Unoptimised, it builds in half the time and still runs in under a second.
    runCommand(
      'cargo',
      [
        'install',
        'wasm-bindgen-cli',
        '--version',
        version,
        '--locked',
        '--debug',
        '--root',
        installDirectory,
      ],
      {
        env: { ...process.env, CARGO_PROFILE_DEV_DEBUG: 'false' },
      },
    )
  }
  return join(installDirectory, 'bin')
}

/** Installs the npm packages if they are older than the lock file. */
export function prepareDependencies() {
  if (
    getModifiedTime('node_modules/.package-lock.json') <
    getModifiedTime('package-lock.json') - 60_000
  ) {
    logProgress('installing npm packages')
    runCommand('npm', ['ci', '--ignore-scripts', '--include=dev'])
  }
}

/** Installs the npm packages, and builds `dist/` if it is older than its sources. */
export async function preparePackage() {
  prepareDependencies()
  const sources = [
    ...['src', 'js', 'scripts/build'].map(getNewestModifiedTime),
    getModifiedTime('Cargo.lock'),
  ]
  if (getModifiedTime('dist/index.js') < Math.max(...sources))
    runCommand(process.execPath, ['scripts/build.mjs'])
}
