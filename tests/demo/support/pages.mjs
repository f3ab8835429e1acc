// The built pages in Chromium, against the real server and card provider.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { buildPages, buildServer, launchBinary } from '../../../scripts/demo.mjs'
import { launchChromium } from '../../support/chromium.mjs'
import { createSqliteDatabase, createTemporaryDirectory, createUserHeaders } from './stack.mjs'
import { TEST_TIMEOUT_MS } from './wait-until.mjs'

export const PHONE_VIEWPORT = { width: 320, height: 640 }

/** Creates a browser context that closes when `t` ends. An uncaught page error fails `t`. */
export async function createContext(t, browser, options) {
  const context = await browser.newContext(options)
  context.setDefaultTimeout(TEST_TIMEOUT_MS)
  const pageErrors = []
  context.on('weberror', (event) => pageErrors.push(event.error()))
  t.after(async () => {
    await context.close()
    assert.deepEqual(pageErrors, [])
  })
  return context
}

export async function assertNoHorizontalOverflow(page) {
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth))
}

export async function startDemo() {
  const STATIC_DIR = createTemporaryDirectory()
  await Promise.all([buildServer({ quiet: true }), buildPages(STATIC_DIR)])
  const provider = await launchBinary('card-provider')
  const variables = { DATABASE_URL: createSqliteDatabase().url, PROVIDER_URL: provider.url }
  const server = await launchBinary('payments-server', { ...variables, FAULTS: '1', STATIC_DIR })
  const browser = await launchChromium()

  /** Each session is a separate user, so concurrent tests can share the server. */
  async function createSession(t, contextOptions) {
    const userId = randomUUID()
    const headers = createUserHeaders(userId)
    const context = await createContext(t, browser, contextOptions)
    return {
      context,
      headers,
      async openPage(path) {
        const page = await context.newPage()
        await page.goto(`${server.url}${path}?user=${userId}`)
        return page
      },
      getJson: async (path) => (await fetch(`${server.url}/api/${path}`, { headers })).json(),
      /** Reads the provider directly, and selects this user's charges. */
      async listProviderCharges() {
        const charges = await (await fetch(`${provider.url}/charges`)).json()
        return charges.filter(({ customer }) => customer === userId)
      },
    }
  }

  const stopDemo = () =>
    Promise.all([browser.close(), server.stop('SIGKILL'), provider.stop('SIGKILL')])
  return { url: server.url, createSession, stop: stopDemo }
}
