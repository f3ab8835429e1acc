import assert from 'node:assert/strict'
import { test } from 'node:test'
import { installApp, runCommand, startAppServer } from './support/project.mjs'
import { fetchText, testServerRenderedApp } from './support/rendering.mjs'
import { startOrderServer } from './support/shop.mjs'

test('Next', async (t) => {
  const directory = await installApp('next')
  const orderServer = await startOrderServer(t)
  const env = {
    NEXT_PUBLIC_API_URL: orderServer.url,
    NEXT_TELEMETRY_DISABLED: '1',
    // Otherwise a build may query the registry for the compiler's packages.
    NEXT_IGNORE_INCORRECT_LOCKFILE: '1',
  }
  const catalog = await orderServer.addRoute('catalog', [{ status: 503 }, { json: { items: 3 } }])
  const { stdout, stderr } = await runCommand(directory, ['npm', 'run', 'build'], env)
  assert.doesNotMatch(stdout + stderr, /node_modules\/steadfetch/, 'a warning names the package')
  const origin = await startAppServer(t, directory, (port) => ({
    command: ['npm', 'start', '--', '--hostname', '127.0.0.1', '--port', port],
    env,
  }))

  await testServerRenderedApp(t, orderServer, origin)

  await t.test('a read is retried at build time, and its page stays static', async () => {
    assert.match(await fetchText(`${origin}/catalog`), /<p>3 items<\/p>/)
    assert.equal((await catalog.getRequests()).length, 2)
  })

  await t.test('an edge route places an order', () =>
    orderServer.assertOrderPlaced(async () => {
      const response = await fetch(`${origin}/edge`, { method: 'POST' })
      assert.equal(response.headers.get('X-Runtime'), 'edge-runtime')
      return response.text()
    }),
  )
})
