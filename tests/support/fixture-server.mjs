// The loopback server of one test: scripted routes (fixture-route.mjs), custom handlers, the built
// package and the test pages.
//
// It listens on three ports: the main origin, a second origin for CORS, and a control origin, which
// stays reachable while hanging requests occupy all six of a browser's connections.

import { EventEmitter, once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { extname } from 'node:path'
import { createFixtureClient } from './fixture-client.js'
import { FixtureRoute } from './fixture-route.mjs'

const ROOT_URL = new URL('../../', import.meta.url)
const STATIC_PATH_PATTERN = /^\/(dist|tests|bench|node_modules)\//
const PACKAGE_IMPORT_PATTERN = /(from |(?<!\.)import\()'steadfetch(?:\/([\w-]+))?'/g
const CONTENT_TYPES = { '.js': 'text/javascript', '.mjs': 'text/javascript', '.html': 'text/html' }

/** A port is not reused, so that no test inherits another test's storage or HTTP cache. */
const usedPorts = new Set()

/** Linux offers about 7,000 ports to `listen(0)`, so only this many are avoided. */
const MAX_USED_PORT_COUNT = 5000

/**
 * Serves a Node request listener, such as an Express app, on an unused loopback port.
 *
 * @returns {Promise<{ origin: string, close(): void }>}
 */
export async function listenOnLoopback(handleRequest, serverOptions = {}) {
  const server = createServer(serverOptions, async (request, response) => {
    try {
      await handleRequest(request, response)
    } catch {
      response.destroy()
    }
  })
  for (;;) {
    await once(server.listen(0, '127.0.0.1'), 'listening')
    if (!usedPorts.has(server.address().port)) break
    await new Promise((resolve) => server.close(resolve))
  }
  const { port } = server.address()
  usedPorts.add(port)
  if (usedPorts.size > MAX_USED_PORT_COUNT) usedPorts.delete(usedPorts.values().next().value)
  return { origin: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() }
}

/**
 * Serves a file of the repository, with `?csp=` as its Content-Security-Policy. Imports of
 * 'steadfetch' are rewritten to `/dist/<entry>`, and of 'steadfetch/name' to `/dist/name.js`.
 */
async function serveFile(url, response, entry) {
  const file = STATIC_PATH_PATTERN.test(url.pathname) && new URL(`.${url.pathname}`, ROOT_URL)
  const text = file && (await readFile(file, 'utf8').catch(() => undefined))
  const csp = url.searchParams.get('csp')
  response.writeHead(text ? 200 : 404, {
    'Content-Type': `${CONTENT_TYPES[extname(url.pathname)] ?? 'text/plain'}; charset=utf-8`,
    Connection: 'close',
    ...(csp && { 'Content-Security-Policy': csp }),
  })
  const rewriteImport = (_, prefix, name) => `${prefix}'/dist/${name ? `${name}.js` : entry}'`
  response.end(text ? text.replace(PACKAGE_IMPORT_PATTERN, rewriteImport) : '')
}

/** Returns /api/a, /api/b, ... Digits are avoided because the client groups ID-like segments. */
const generatePath = (index) =>
  `/api/${String.fromCharCode(97 + (index % 26)).repeat(1 + index / 26)}`

/**
 * Resolves with the functions of fixture-client.js, and with the Node-only members below.
 *
 * @param {import('node:test').TestContext} [t] If given, the server closes when this test ends.
 * @param {{ entry?: string }} [options] `entry` is the file in dist/ that pages get as 'steadfetch'.
 */
export async function startFixtureServer(t, { entry = 'index.js' } = {}) {
  const routes = new Map()
  const openGates = new Set()
  const queuedMessages = []
  const emitter = new EventEmitter().setMaxListeners(0)
  const notifyChange = () => emitter.emit('change')
  const waitUntil = async (condition) => {
    while (!condition()) await once(emitter, 'change')
  }
  const waitForGate = (name) => waitUntil(() => openGates.has(name))

  async function dispatchRequest(request, response) {
    const url = new URL(request.url, 'http://localhost')
    const path = [...routes.keys()].findLast((path) => `${url.pathname}/`.startsWith(`${path}/`))
    if (path) await routes.get(path).handleRequest(request, response)
    else await serveFile(url, response, entry)
  }

  const commands = {
    addRoute(responses, options) {
      const path = options.path ?? generatePath(routes.size)
      routes.set(path, new FixtureRoute(responses, options, { notifyChange, waitForGate }))
      return { path, url: (options.cors ? crossOriginServer : mainServer).origin + path }
    },
    removeRoute: (path) => routes.delete(path),
    setResponses: (path, responses) => routes.get(path).setResponses(responses),
    getField: (path, field) => routes.get(path)[field],
    async waitForCount(path, field, count) {
      await waitUntil(() => routes.get(path)[field].length >= count)
      return routes.get(path)[field]
    },
    waitUntilIdle: (path) =>
      waitUntil(() => routes.get(path).requests.every(({ isOpen }) => !isOpen)),
    openGate(name) {
      openGates.add(name)
      notifyChange()
    },
    async receiveMessages() {
      await waitUntil(() => queuedMessages.length > 0)
      return queuedMessages.splice(0)
    },
    reportResult: (result) => emitter.emit('result', result),
  }
  const executeCommand = async (text) => {
    const [name, ...args] = JSON.parse(text)
    return JSON.stringify({ value: await commands[name](...args) })
  }

  const mainServer = await listenOnLoopback(dispatchRequest)
  const crossOriginServer = await listenOnLoopback(dispatchRequest)
  const controlServer = await listenOnLoopback(async (request, response) => {
    const text = await executeCommand(Buffer.concat(await request.toArray()))
    response.writeHead(200, { 'Access-Control-Allow-Origin': '*', Connection: 'close' }).end(text)
  })
  const closeServers = () => {
    for (const server of [mainServer, crossOriginServer, controlServer]) server.close()
  }
  t?.after(closeServers)

  return {
    ...createFixtureClient(executeCommand),
    origin: mainServer.origin,
    /** The URL that a page passes to `createFixtureClient`. */
    controlUrl: controlServer.origin,
    /** Resolves with the value that a page passes to `reportResult`. */
    result: once(emitter, 'result').then(([result]) => result),
    /** Serves `path`, and the paths below it, with a Node request listener. Returns its URL. */
    addHandler(path, handleRequest) {
      routes.set(path, { handleRequest, requests: [] })
      return mainServer.origin + path
    },
    /** Queues a message for a page's `receiveMessages()`. */
    sendMessage(message) {
      queuedMessages.push(message)
      notifyChange()
    },
    getAllRequests: () => [...routes.values()].flatMap(({ requests }) => requests),
    close: closeServers,
  }
}
