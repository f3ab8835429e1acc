// The README's and the guide's samples, as pasted into an empty Vite app with the packed tarball.

import assert from 'node:assert/strict'
import { readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { getRequestListener } from '@hono/node-server'
import { build } from 'esbuild'
import pg from 'pg'
import { getDatabaseSkipReason } from '../../scripts/databases.mjs'
import { startPostgres } from '../support/database-servers.mjs'
import { listenOnLoopback } from '../support/fixture-server.mjs'
import { launchBrowser } from './support/browser.mjs'
import { installApp, ROOT_DIRECTORY, runCommand, startAppServer } from './support/project.mjs'

/** The packages that the guide installs. Linking the checkout's copies avoids a native build. */
const LINKED_PACKAGES = ['better-sqlite3', 'express', 'react', 'react-dom', 'vite']

const directory = await installApp('manual')
for (const name of LINKED_PACKAGES) {
  const source = realpathSync(join(ROOT_DIRECTORY, 'node_modules', name))
  symlinkSync(source, join(directory, 'node_modules', name))
}
// A sample whose first line names a file is written to that file.
const manual = ['README.md', 'docs/getting-started.md']
  .map((page) => readFileSync(join(ROOT_DIRECTORY, page), 'utf8'))
  .join('\n')
for (const [, code, path] of manual.matchAll(/^```\w+\n(\/\/ ([\w/-]+\.\w+)[\s\S]*?)^```/gm)) {
  writeFileSync(join(directory, path), code)
}

async function openPage(t) {
  const page = await (await launchBrowser(t)).newPage()
  page.setDefaultTimeout(120_000)
  return page
}

test("the README's first call runs in Node", async () => {
  const { stdout } = await runCommand(directory, [process.execPath, 'first-call.mjs'])
  assert.equal(stdout, '{ ok: true }\n')
})

test("the README's checkout makes one order", {
  skip: getDatabaseSkipReason('postgres'),
}, async (t) => {
  const postgres = await startPostgres()
  const pool = new pg.Pool({ connectionString: postgres.url })
  t.after(() => pool.end().then(postgres.stop))
  await pool.query('CREATE TABLE orders (id serial, cart text)')
  Object.assign(globalThis, { pool, getUserId: () => 'ann' })
  const options = { absWorkingDir: directory, bundle: true, format: 'esm', jsx: 'automatic' }
  await build({
    ...options,
    entryPoints: ['routes.ts'],
    outfile: 'routes.js',
    packages: 'external',
  })
  const { createOrder, resolveKey } = await import(pathToFileURL(join(directory, 'routes.js')))
  const contents = `import { createRoot } from 'react-dom/client'
    import { Checkout } from './checkout.tsx'
    createRoot(document.querySelector('div')).render(<Checkout cart={{ id: '7' }} />)`
  const stdin = { contents, loader: 'jsx', resolveDir: directory }
  const [script] = (await build({ ...options, stdin, write: false })).outputFiles
  const html =
    '<div></div><script>user = { id: "ann" }</script><script type="module" src="/page.js"></script>'
  const routes = {
    '/api/orders': createOrder,
    '/api/resolve': resolveKey,
    '/page.js': () => new Response(script.text, { headers: { 'content-type': 'text/javascript' } }),
  }
  const servePage = () => new Response(html, { headers: { 'content-type': 'text/html' } })
  const handleRequest = (request) => (routes[new URL(request.url).pathname] ?? servePage)(request)
  const server = await listenOnLoopback(getRequestListener(handleRequest))
  t.after(server.close)

  const page = await openPage(t)
  await page.route('**/api/orders', (route) => route.fetch().then(() => route.abort()))
  await page.goto(server.origin)
  await page.dblclick('button')
  await page.getByText('Pay (succeeded)').waitFor()
  assert.deepEqual((await pool.query('SELECT cart FROM orders')).rows, [{ cart: '{"id":"7"}' }])
})

test("the guide's form pays once through a double click, a dropped response and a reload", async (t) => {
  const [, faultImport, faultOption] = /^(import { createFaultyFetch.*)\n\n(.*)/m.exec(manual)
  const apiPath = join(directory, 'src/api.js')
  const api = readFileSync(apiPath, 'utf8').replace('createClient({', `$&\n${faultOption}`)
  writeFileSync(apiPath, `${faultImport}\n${api}`)
  const origin = await startAppServer(t, directory, (port) => ({
    command: [process.execPath, 'server.js'],
    env: { PORT: port },
  }))
  const countPayments = async () => (await (await fetch(`${origin}/api/payments`)).json()).length
  const page = await openPage(t)
  const waitUntilPaid = () => page.getByText('Paid', { exact: true }).waitFor()

  await page.goto(origin)
  await page.dblclick('button')
  await waitUntilPaid()
  await page.reload()
  await waitUntilPaid()
  assert.equal(await countPayments(), 1)

  // The server commits, and the page is reloaded before any response reaches it.
  const committed = new Promise((resolve) => {
    page.route('**/api/payments', (route) => route.fetch().then(resolve))
  })
  await page.goto(`${origin}/?cart=2`)
  await page.click('button')
  await committed
  await page.reload()
  await waitUntilPaid()
  assert.equal(await countPayments(), 2)
})
