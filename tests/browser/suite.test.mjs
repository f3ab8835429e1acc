// Runs specs/<area>/*.js against the built package in each engine, and reports each as a Node test.
//
//   node --test tests/browser/suite.test.mjs
//   ENGINES=chromium,node   any of chromium, firefox, webkit, no-wasm (Chromium on that build), node
//   SPEC=calls/retr         a regular expression, matched against "area/file.js: test name"
//   SPEC_TIMEOUT=5000       the ms after which a test without a result fails
//
// An engine that is not installed is reported and skipped. With CI=true, or when ENGINES names it,
// it fails instead.
//
// A spec is an ES module that runs as page script:
//
//   import { createClient } from 'steadfetch'
//   import { assertRejects, assertRequestCount, test } from '../../harness.js'
//
//   export const runsInNode = true // Optional: the `node` engine also runs this spec.
//
//   test('a dropped response gives an unknown outcome', async (t) => {
//     const orders = await t.addRoute([{ commit: true, drop: true }, { status: 201 }])
//     await assertRejects(createClient().post(orders.url), { kind: 'network', outcome: 'unknown' })
//     await assertRequestCount(orders, 1, 1)
//   })
//
// Each test has a fresh page (in Node, a worker thread) and its own origin, so it shares no globals,
// storage, connections or wasm instance, and needs no cleanup. Tests run concurrently. An uncaught
// error or unhandled rejection fails the test, unless the test removes it from `t.uncaughtErrors`.
//
//   t.addRoute(responses, options)   see support/fixture-route.mjs and support/fixture-client.js
//   t.openGate(name)                 releases the responses that are blocked on that gate
//   t.openPage()                     a second page of the origin: `{ window, import(url), close() }`.
//                                    `import('steadfetch')` gives that page's copy of the package
//   t.engine                         'chromium', 'firefox', 'webkit' or 'node'
//   t.entry                          'index.js' or 'no-wasm.js'
//
// Options, as in `test(name, options, body)`:
//
//   only, skip   the ENGINES names that the test runs in, or does not run in
//   slow         the test is idle for seconds: it starts first and does not occupy a slot
//   csp          the page's Content-Security-Policy
//   remove       globals to delete before the package loads, such as 'navigator.locks'
//   insecure     the page is not a secure context (Chromium and Firefox)

import { readdirSync, readFileSync } from 'node:fs'
import { sep } from 'node:path'
import { test } from 'node:test'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { describeMissing, findEngines } from '../../scripts/browsers.mjs'
import { startFixtureServer } from '../support/fixture-server.mjs'
import { startBrowserHost, startNodeHost } from './runner/hosts.mjs'

const TARGETS = {
  node: { engine: 'node', entry: 'index.js' },
  chromium: { engine: 'chromium', entry: 'index.js' },
  firefox: { engine: 'firefox', entry: 'index.js' },
  webkit: { engine: 'webkit', entry: 'index.js' },
  'no-wasm': { engine: 'chromium', entry: 'no-wasm.js' },
}
const CONCURRENCY = 5
/** After this many timeouts the browser is assumed to have crashed, and the remaining tests fail. */
const MAX_TIMEOUT_COUNT = 10
const TIMEOUT_MS = Number(process.env.SPEC_TIMEOUT ?? 90_000)
const TIMEOUT_MESSAGE = `No result after ${TIMEOUT_MS} ms`

const requestedTargets = process.env.ENGINES?.split(',')
const testFilter = new RegExp(process.env.SPEC ?? '')
const specsUrl = new URL('specs/', import.meta.url)
const allSpecs = readdirSync(specsUrl, { recursive: true })
  .filter((path) => path.endsWith('.js'))
  .map((path) => path.replaceAll(sep, '/'))
  .sort()

// The source is matched, not imported, because browser-only specs may throw on import in Node.
const runsInNode = (spec) =>
  /^export const runsInNode = true/m.test(readFileSync(new URL(spec, specsUrl), 'utf8'))

function createTestError(message, requests) {
  const formatRequest = ({ timestamp, method, url, key }) =>
    `  +${timestamp - requests[0].timestamp} ms ${method} ${url} ${key ?? ''}`
  const lines = [message, `The server received ${requests.length} requests:`]
  const error = new Error([...lines, ...requests.slice(0, 20).map(formatRequest)].join('\n'))
  return Object.assign(error, { stack: error.message })
}

async function runSpecs(t, targetName, host) {
  const { entry } = TARGETS[targetName]
  let timeoutCount = 0

  async function executeTask(task, options = {}) {
    const server = await startFixtureServer(undefined, { entry })
    const { result, disposeTask } = host.startTask(server, task, options)
    try {
      const timeout = waitForDelay(TIMEOUT_MS, { error: TIMEOUT_MESSAGE }, { ref: false })
      const { error, tests } = await Promise.race([result, timeout])
      if (error === TIMEOUT_MESSAGE) timeoutCount++
      if (error) throw createTestError(error, server.getAllRequests())
      return tests
    } finally {
      await disposeTask()
      server.close()
    }
  }

  const specs = targetName === 'node' ? allSpecs.filter(runsInNode) : allSpecs
  const tests = (await executeTask({ specs }))
    .filter(({ options }) => options.only?.includes(targetName) ?? true)
    .filter(({ options }) => !options.skip?.includes(targetName))
    .filter(({ spec, name }) => testFilter.test(`${spec}: ${name}`))
  if (tests.length === 0) return t.skip(`No test for ${targetName} matches SPEC=${testFilter}`)

  const startTest = ({ spec, name, options, error }) =>
    t.test(`${spec}: ${name}`, async () => {
      if (error) throw new Error(error)
      if (timeoutCount >= MAX_TIMEOUT_COUNT) throw new Error(`Not run: ${timeoutCount} timeouts`)
      await executeTask({ spec, test: name }, options)
    })
  const slowTests = tests.filter(({ options }) => options.slow).map(startTest)
  const queue = tests.filter(({ options }) => !options.slow)
  const workers = Array.from({ length: CONCURRENCY }, async () => {
    while (queue.length > 0) await startTest(queue.shift())
  })
  await Promise.all([...slowTests, ...workers])
}

for (const targetName of requestedTargets ?? Object.keys(TARGETS)) {
  const target = TARGETS[targetName]
  if (!target) {
    throw new Error(`Invalid ENGINES name "${targetName}". Use ${Object.keys(TARGETS).join(', ')}.`)
  }
  const missing = findEngines().missing.find(({ name }) => name === target.engine)
  const skip = missing && !requestedTargets && process.env.CI !== 'true' && describeMissing(missing)

  test(targetName, { skip, concurrency: true }, async (t) => {
    const host = target.engine === 'node' ? startNodeHost() : await startBrowserHost(t, target)
    t.diagnostic(`${target.engine} ${host.version}`)
    await runSpecs(t, targetName, host)
  })
}
