// One test's checkout app: a server on its own origin, and drivers for its tabs.

import assert from 'node:assert/strict'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { collectConsoleErrors } from '../../support/chromium.mjs'
import { startFixtureServer } from '../../support/fixture-server.mjs'

/** Bounds the duration of a failing test. */
const TIMEOUT_MS = Number(process.env.SPEC_TIMEOUT ?? 120_000)

/** The write is applied, and every attempt gets a 504. */
export const APPLIED_THEN_504 = { commit: true, status: 504, times: 3 }

/** The first request is blocked until `shop.releaseResponse()`. */
export const GATED_RESPONSES = [{ gate: 'response' }, {}]

export const freezeClock = () => {
  const now = Date.now()
  Date.now = () => now
}

/** Polls `read` until it returns `expected`. On timeout, fails with the difference. */
async function waitUntilEqual(read, expected) {
  const deadline = Date.now() + TIMEOUT_MS
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline) await waitForDelay(15)
  assert.deepEqual(await read(), expected)
}

function createTabDriver(page) {
  const getButton = (name, instanceIndex = 0) => page.locator(`[name=${name}]`).nth(instanceIndex)
  const getState = async (instanceIndex = 0) =>
    JSON.parse(await page.locator('output').nth(instanceIndex).textContent())
  const getCallbackLog = () => page.evaluate(() => globalThis.shop.callbackLog)
  return {
    page,
    getButton,
    getState,
    getCallbackLog,
    /** A real click, whether or not the button is disabled. */
    click: (name, instanceIndex) => getButton(name, instanceIndex).click({ force: true }),
    doubleClick: (name) => getButton(name).dblclick({ force: true }),
    setProps: (changes) => page.evaluate((props) => globalThis.shop.setProps(props), changes),
    waitForCallbacks: (expected) => waitUntilEqual(getCallbackLog, expected),
    /** Waits until the checkout shows the given fields. */
    waitForState: (expected, instanceIndex) =>
      waitUntilEqual(async () => {
        const renderedState = await getState(instanceIndex)
        return Object.fromEntries(Object.keys(expected).map((name) => [name, renderedState[name]]))
      }, expected),

    /** Keeps Enter down for three default repeat windows after the purchase has succeeded. */
    async holdEnter(target) {
      await target.focus()
      await page.keyboard.down('Enter')
      await waitUntilEqual(
        async () => (await getCallbackLog()).some(([type]) => type === 'success'),
        true,
      )
      for (let repeats = 0; repeats < 15; repeats++) {
        await waitForDelay(100)
        await page.keyboard.down('Enter')
      }
      await page.keyboard.up('Enter')
    },
  }
}

/**
 * Any error or warning in a tab fails the test.
 *
 * @param {{ profile: object, script: string, renderHtml?: (props: object) => string }} app
 * @param {object | object[]} responses The responses of /api/orders, which supports idempotency.
 * @param {object} [changes] Props in place of the defaults: see ../apps/shop.js.
 */
export async function startCheckoutApp(t, { profile, script, renderHtml }, responses, changes) {
  const server = await startFixtureServer()
  const pages = []
  const consoleErrors = []
  t.after(async () => {
    await Promise.all(pages.map((page) => page.close().catch(() => {})))
    server.close()
    assert.deepEqual(consoleErrors, [])
  })

  const props = { name: 'checkout', card: 'visa', method: 'POST', instanceCount: 1, ...changes }
  const html = `<!doctype html><link rel="icon" href="data:,">
    <main>${(await renderHtml?.(props)) ?? ''}</main>
    <script type="application/json" id="props">${JSON.stringify(props)}</script>
    <script type="module" src="/app.js"></script>`
  const serveText = (path, text, type) =>
    server.addRoute({ text, headers: { 'Content-Type': `${type}; charset=utf-8` } }, { path })
  await serveText('/app.js', script, 'text/javascript')
  const { url } = await serveText('/checkout', html, 'text/html')
  const addRoute = (name, script) => server.addRoute(script, { keys: true, path: `/api/${name}` })
  const orders = await addRoute('orders', responses)

  return {
    html,
    orders,
    addRoute,

    /** Releases the blocked request, and waits for its effect. */
    async releaseResponse() {
      await server.openGate('response')
      await orders.waitForEffects()
    },

    /** Asserts the effects, and that only their keys and `unappliedKeyCount` others were sent. */
    async assertCharges(cards, { unappliedKeyCount = 0 } = {}) {
      const effects = await orders.getEffects()
      assert.deepEqual(
        effects.map(({ body }) => JSON.parse(body).card),
        cards,
      )
      const keys = new Set((await orders.getRequests()).map(({ key }) => key))
      assert.equal(keys.size, cards.length + unappliedKeyCount, 'Distinct keys')
    },

    /** `initScripts` run in each of the tab's documents, before the app. */
    async openTab(...initScripts) {
      const page = await profile.context.newPage()
      pages.push(page)
      page.setDefaultTimeout(TIMEOUT_MS)
      collectConsoleErrors(page, consoleErrors)
      for (const prepare of initScripts) await page.addInitScript(prepare)
      await page.goto(url)
      return createTabDriver(page)
    },
  }
}

/** Starts the app, opens a tab and clicks Pay. Resolves once the request reaches the server. */
export async function startPayment(t, app, responses, props, ...initScripts) {
  const shop = await startCheckoutApp(t, app, responses, props)
  const tab = await shop.openTab(...initScripts)
  await tab.click('pay')
  const [{ key }] = await shop.orders.waitForRequests()
  return { shop, tab, key }
}
