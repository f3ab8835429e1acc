// Builds dist/.
//
//   --skip-core       reuses the last build of the wasm modules
//   --skip-types      does not run tsc
//   --only a,b        rebuilds only those entries, and leaves the rest of dist/ as it is
//   --out DIRECTORY   builds elsewhere

import { cpSync, renameSync, rmSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { buildEntries } from './build/bundle.mjs'
import { ENTRIES, MODULES } from './build/modules.mjs'
import { generateProtocol } from './build/protocol.mjs'
import { logProgress, ROOT_DIRECTORY } from './shell.mjs'

const { values: flags } = parseArgs({
  options: {
    'skip-core': { type: 'boolean' },
    'skip-types': { type: 'boolean' },
    only: { type: 'string' },
    out: { type: 'string' },
  },
})
const entryNames = flags.only?.split(',') ?? Object.keys(ENTRIES)

for (const [name, sourcePaths] of Object.entries(MODULES)) {
  generateProtocol(name, sourcePaths)
  if (flags['skip-core'] || !entryNames.some((entry) => ENTRIES[entry].module === name)) continue
  logProgress(`building the ${name} wasm module`)
  const { buildModule } = await import('./build/wasm.mjs')
  buildModule(name)
}

logProgress('building the package')
// A build that fails leaves the previous one intact.
const stagingDirectory = join(ROOT_DIRECTORY, 'build', `dist-${process.pid}`)
const outputDirectory = resolve(ROOT_DIRECTORY, flags.out ?? 'dist')
try {
  await buildEntries(entryNames, stagingDirectory, { skipTypes: flags['skip-types'] })
  if (flags.only) {
    cpSync(stagingDirectory, outputDirectory, { recursive: true })
  } else {
    rmSync(outputDirectory, { recursive: true, force: true })
    renameSync(stagingDirectory, outputDirectory)
  }
} finally {
  rmSync(stagingDirectory, { recursive: true, force: true })
}
