// npm test -- [stage...] [--jobs N]
//
// Sets up the toolchain, builds the package, and runs the stages of test/stages.mjs. It never
// installs system packages: a stage whose program is missing is skipped, and the summary gives the
// install command. With CI=true, a missing program is an error.

import { availableParallelism } from 'node:os'
import { delimiter, dirname } from 'node:path'
import { parseArgs } from 'node:util'
import { describeMissing, findEngines, installGeckodriver } from './browsers.mjs'
import {
  DATABASE_NAMES,
  describeMissingDatabase,
  findDatabase,
  installDatabase,
} from './databases.mjs'
import { preparePackage } from './setup.mjs'
import { logProgress } from './shell.mjs'
import { prepareSqlite } from './sqlite.mjs'
import { runStages } from './test/scheduler.mjs'
import { STAGES } from './test/stages.mjs'

const IS_CI = process.env.CI === 'true'
const STAGE_NAMES = Object.keys(STAGES)
const MAX_DEFAULT_JOB_COUNT = 4

function parseArguments() {
  // One more than the core count, since most stages spend much of their time waiting.
  const defaultJobCount = Math.min(availableParallelism() + 1, MAX_DEFAULT_JOB_COUNT)
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { jobs: { type: 'string', default: String(defaultJobCount) } },
  })
  if (!/^[1-9]\d*$/.test(values.jobs)) {
    throw new Error(`Invalid --jobs "${values.jobs}". Use a positive integer.`)
  }
  const unknownName = positionals.find((name) => !STAGE_NAMES.includes(name))
  if (unknownName !== undefined) {
    throw new Error(`Unknown stage "${unknownName}". Use any of: ${STAGE_NAMES.join(', ')}.`)
  }
  const isSelected = (name) =>
    positionals.length > 0 ? positionals.includes(name) : IS_CI || !STAGES[name].isOptIn
  return {
    stages: STAGE_NAMES.filter(isSelected).map((name) => ({
      name,
      requires: [],
      uses: [],
      ...STAGES[name],
    })),
    jobCount: Number(values.jobs),
  }
}

/** Installs the program if that needs no root. Returns a message if it is still missing. */
function prepareProgram(name) {
  if (DATABASE_NAMES.includes(name)) {
    installDatabase(name)
    // Tests look for the servers on PATH.
    const path = findDatabase(name)
    if (path) process.env.PATH += delimiter + dirname(path)
    return describeMissingDatabase(name)
  }
  if (name === 'firefox') installGeckodriver()
  const missing = findEngines().missing.find((engine) => engine.name === name)
  return missing && describeMissing(missing)
}

async function runTests() {
  const { stages, jobCount } = parseArguments()
  const programs = new Set(stages.flatMap(({ requires, uses }) => [...requires, ...uses]))
  const missingPrograms = new Map(
    [...programs].map((name) => [name, prepareProgram(name)]).filter(([, message]) => message),
  )
  if (IS_CI && missingPrograms.size > 0) {
    throw new Error(
      ['With CI=true, no test may be skipped.', ...missingPrograms.values()].join('\n'),
    )
  }
  const listMissing = (names) => names.filter((name) => missingPrograms.has(name)).join(', ')

  await preparePackage()
  if (stages.some(({ usesSqlite }) => usesSqlite)) prepareSqlite()
  const runnableStages = stages.filter(({ requires }) => !listMissing(requires))
  const results = await runStages(runnableStages, jobCount)

  logProgress('summary')
  for (const { name, requires, uses } of stages) {
    const result = results.find((candidate) => candidate.name === name)
    if (!result) {
      logProgress(`SKIPPED ${name}: requires ${listMissing(requires)}`)
      continue
    }
    const note = listMissing(uses) && `; SKIPPED its tests that require ${listMissing(uses)}`
    logProgress(
      `${result.errors.length > 0 ? 'FAILED ' : 'ok     '} ${name} (${result.seconds} s)${note}`,
    )
    for (const message of result.errors) logProgress(`        ${message}`)
  }
  for (const message of missingPrograms.values()) logProgress(message)
  return results.every(({ errors }) => errors.length === 0)
}

const isSuccess = await runTests().catch((error) => logProgress(error.message))
process.exitCode = isSuccess ? 0 : 1
