// Measures steadfetch beside its peers, and prints the results as Markdown.

import { readFileSync } from 'node:fs'
import os from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { describeMissing, findEngines } from '../scripts/browsers.mjs'
import { ROOT_DIRECTORY } from './harness/bundle.mjs'
import { bundleClients } from './harness/clients.mjs'
import { formatNumber } from './harness/report.mjs'
import { startSession } from './harness/session.mjs'

// Each section is the default export of sections/<name>.mjs.

/** Sections that are called once, with no argument. */
const NODE_SECTIONS = ['size', 'server', 'flow-control']

/** Sections that are called once for each browser, with a session (harness/session.mjs). */
const BROWSER_SECTIONS = [
  'crossings',
  'overhead',
  'observability',
  'first-call',
  'journal',
  'main-thread',
  'outages',
  'slow-transfers',
  'scale',
  'large',
  'outbox',
]

const SECTIONS = [...NODE_SECTIONS, ...BROWSER_SECTIONS]
const BROWSERS = ['chromium', 'firefox']
const REPORTED_PACKAGES = [
  'ky',
  'ofetch',
  'axios',
  'axios-retry',
  '@fetchkit/ffetch',
  'cockatiel',
  '@node-idempotency/core',
  'express-idempotency',
  '@tanstack/query-core',
  'workbox-background-sync',
  'react',
  'vue',
  'esbuild',
]
const USAGE = `Usage: npm run bench -- [section...] [options]
  section         any of ${SECTIONS.join(', ')}; by default, all
  --browser LIST  any of ${BROWSERS.join(',')}; by default, chromium
  --no-build      measure dist/ without rebuilding it`

function checkNames(label, names, validNames) {
  const unknown = names.find((name) => !validNames.includes(name))
  if (unknown !== undefined) throw new Error(`Unknown ${label} "${unknown}"`)
  return names
}

function parseArguments() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        browser: { type: 'string', default: 'chromium' },
        'no-build': { type: 'boolean' },
      },
    })
    return {
      sections: positionals.length > 0 ? checkNames('section', positionals, SECTIONS) : SECTIONS,
      browsers: checkNames('browser', values.browser.split(','), BROWSERS),
      shouldBuild: !values['no-build'],
    }
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`)
    process.exit(2)
  }
}

function printEnvironment() {
  const versions = REPORTED_PACKAGES.map((name) => {
    const manifest = readFileSync(
      join(ROOT_DIRECTORY, 'node_modules', name, 'package.json'),
      'utf8',
    )
    return `${name} ${JSON.parse(manifest).version}`
  })
  console.log(`# steadfetch benchmark

- Hardware: ${os.cpus()[0]?.model}, ${os.availableParallelism()} cores, ${formatNumber(os.totalmem() / 2 ** 30)} GiB
- System: ${os.type()} ${os.arch()}, Node ${process.versions.node}, load ${formatNumber(os.loadavg()[0], 1)} at the start
- Packages: ${versions.join(', ')}
`)
}

/** A section that fails is reported and sets the exit code; the remaining sections still run. */
async function runSection(name, session) {
  const startTime = performance.now()
  try {
    await (await import(`./sections/${name}.mjs`)).default(session)
  } catch (error) {
    console.error(`Section "${name}" failed:`, error)
    process.exitCode = 1
  }
  console.error(`(${name}: ${formatNumber((performance.now() - startTime) / 1000)} s)\n`)
}

async function runInBrowser(browser, sections, bundles) {
  const { present, missing } = findEngines()
  const engine = present.find(({ name }) => name === browser)
  if (!engine) {
    const reason = describeMissing(missing.find(({ name }) => name === browser))
    console.log(`## ${browser}\n\nNot measured: ${reason}\n`)
    process.exitCode = 1
    return
  }
  const session = await startSession(engine, bundles)
  try {
    console.log(`## ${session.version}\n`)
    for (const name of sections) await runSection(name, session)
  } finally {
    session.close()
  }
}

// The browser has its own process group, so it is killed by the exit handler, not by SIGINT.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

const { sections, browsers, shouldBuild } = parseArguments()
if (shouldBuild) await (await import('../scripts/setup.mjs')).preparePackage()
printEnvironment()

const nodeSections = sections.filter((name) => NODE_SECTIONS.includes(name))
if (nodeSections.length > 0) console.log('## Node\n')
for (const name of nodeSections) await runSection(name)

const browserSections = sections.filter((name) => BROWSER_SECTIONS.includes(name))
if (browserSections.length > 0) {
  const bundles = await bundleClients()
  for (const browser of browsers) await runInBrowser(browser, browserSections, bundles)
}
