// A host gives each test a fresh global scope: a frame in a browser, or a worker thread in Node.
//
// `host.startTask(server, task, options)` returns `{ result, disposeTask() }`. A task is
// `{ specs }`, to list tests, or `{ spec, test }`, to run one.
// `result` resolves with `{ tests }` or `{ error }`.

import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { INSECURE_HOST, launchEngine } from '../../support/engines.mjs'
import { startFixtureServer } from '../../support/fixture-server.mjs'

export async function startBrowserHost(t, { engine, entry }) {
  const { driver, version, quitBrowser } = await launchEngine(engine)
  const hostServer = await startFixtureServer()
  t.after(() => quitBrowser().finally(hostServer.close))
  const { origin, controlUrl } = hostServer
  await driver.get(`${origin}/tests/browser/page/host.html?controlUrl=${controlUrl}`)

  function startTask(server, { specs = [], ...task }, { csp, remove = [], insecure }) {
    const url = new URL('/tests/browser/page/test.html', server.origin)
    if (insecure) url.hostname = INSECURE_HOST
    const parameters = { engine, entry, controlUrl: server.controlUrl, ...(csp && { csp }) }
    url.search = new URLSearchParams([
      ...Object.entries({ ...parameters, ...task }),
      ...remove.map((path) => ['remove', path]),
      ...specs.map((spec) => ['spec', spec]),
    ])
    hostServer.sendMessage({ type: 'add-frame', url: url.href })
    const disposeTask = () => hostServer.sendMessage({ type: 'remove-frame', url: url.href })
    return { result: server.result, disposeTask }
  }
  return { version, startTask }
}

export function startNodeHost() {
  function startTask({ controlUrl }, task) {
    const workerData = { ...task, controlUrl }
    const worker = new Worker(new URL('node-worker.mjs', import.meta.url), { workerData })
    const result = once(worker, 'message').then(([message]) => message)
    return { result, disposeTask: () => worker.terminate() }
  }
  return { version: process.version, startTask }
}
