// npm run soak -- [--operations N] [--seed S] [--client steadfetch|ky] [--no-build]
//
// Makes N purchases in Chromium, with double clicks, reloads and two tabs, through a proxy that injects
// faults, and compares the reported outcomes with the ledger of an API on steadfetch/server:
//
//   duplicated    charged more than once
//   lost          shown as paid, and never charged
//   misreported   an outcome or a status that the ledger contradicts
//   hung          a run that never ended, an outcome left unknown, or a purchase with no way to finish

import { parseArgs } from 'node:util'
import { preparePackage } from '../../scripts/setup.mjs'
import { prepareSqlite } from '../../scripts/sqlite.mjs'

function readArguments() {
  const { values } = parseArgs({
    options: {
      operations: { type: 'string', default: '100' },
      seed: { type: 'string', default: '1' },
      client: { type: 'string', default: 'steadfetch' },
      'no-build': { type: 'boolean', default: false },
    },
  })
  if (!/^[1-9]\d*$/.test(values.operations)) {
    throw new Error('--operations must be a whole number, at least 1')
  }
  if (!['steadfetch', 'ky'].includes(values.client)) {
    throw new Error('--client must be steadfetch or ky')
  }
  return { ...values, operations: Number(values.operations) }
}

let options
try {
  options = readArguments()
} catch ({ message }) {
  console.error(`${message}\nUsage: npm run soak -- --operations 100 --seed 1 --client steadfetch`)
  process.exit(2)
}

if (!options['no-build']) {
  await preparePackage()
  prepareSqlite()
}
// Imported dynamically, because `preparePackage` installs its dependencies.
const { runSoak } = await import('./soak.mjs')

const { operations, seed, client } = options
const startedAt = performance.now()
const formatElapsed = () => `${Math.round((performance.now() - startedAt) / 1000)} s`
console.log(`${operations} operations with ${client}, seed ${seed}`)
const { violations, pageErrors, payments, results, faults } = await runSoak({
  ...options,
  onProgress: (done) => done % 250 === 0 && console.log(`${done} done after ${formatElapsed()}`),
})

const userActions = results.flatMap(({ steps }) => steps.map(({ action }) => action))
const outcomes = results.flatMap(({ reports }) => reports.map(({ outcome }) => outcome))
for (const [title, names] of Object.entries({ faults, userActions, outcomes })) {
  const counts = {}
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1
  const entries = Object.entries(counts).sort(([, a], [, b]) => b - a)
  console.log(`\n${title}: ${entries.map(([name, count]) => `${name} ${count}`).join('; ')}`)
}
console.log(`\n${results.length} operations and ${payments} payments in ${formatElapsed()}\n`)

const problems = { ...violations, ...(pageErrors.length > 0 && { uncaught: pageErrors }) }
for (const [kind, lines] of Object.entries(problems)) {
  console.log(`${kind.padEnd(12)}${lines.length}`)
  for (const line of lines.slice(0, 5)) console.log(`  ${line}`)
  if (lines.length > 0) process.exitCode = 1
}

// A seed does not fix the interleaving, so a rerun may not show the same fault.
const [example] = Object.values(violations).flat()
const failedPurchase = results.find(({ name }) => name === example?.split(/[/:]/)[0])
if (failedPurchase) {
  console.log(`\nThe history of ${failedPurchase.name}:`)
  for (const entry of [failedPurchase.faults, ...failedPurchase.steps, ...failedPurchase.reports]) {
    console.log(`  ${JSON.stringify(entry)}`)
  }
}
