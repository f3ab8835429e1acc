// Checkout scenarios with real clicks, keys, tabs and SIGKILL, asserted by counting effects.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { launchChromiumProfile } from '../support/chromium.mjs'
import { bundlePage } from './support/bundle.mjs'
import {
  APPLIED_THEN_504,
  freezeClock,
  GATED_RESPONSES,
  startCheckoutApp,
  startPayment,
} from './support/shop.mjs'

const app = { profile: await launchChromiumProfile(), script: await bundlePage({ app: 'plain' }) }
after(() => app.profile.close())

const suite = { concurrency: 3 }
const SUCCESS_ENTRY = ['success', { effect: 1 }]
const BUSY_ENTRY = ['error', 'busy']

const removeLocks = () => delete Navigator.prototype.locks
const removeBroadcastChannel = () => delete globalThis.BroadcastChannel

async function assertRetrySucceeds(shop, tab, key) {
  await tab.waitForState({ status: 'unknown', key, disabled: false })
  await tab.click('pay')
  await tab.waitForState({ status: 'succeeded', data: { effect: 1 } })
  await shop.assertCharges(['visa'])
}

describe('one effect', suite, () => {
  for (const name of ['checkout', undefined]) {
    const label = name ? 'named' : 'unnamed'

    test(`${label}: two starts in one tick, as the page's first calls`, async (t) => {
      const shop = await startCheckoutApp(t, app, {}, { name })
      const tab = await shop.openTab(() => {
        // Fires in the task that renders the form, before the core or the journal has loaded.
        const observer = new MutationObserver(() => {
          const form = document.querySelector('form')
          if (!form) return
          observer.disconnect()
          form.requestSubmit()
          form.requestSubmit()
        })
        observer.observe(document, { childList: true, subtree: true })
      })
      await tab.waitForCallbacks([BUSY_ENTRY, SUCCESS_ENTRY])
      await shop.assertCharges(['visa'])
    })

    test(`${label}: a double click, on a server that responds in 5 ms`, async (t) => {
      // The clock is frozen, so the second click is within the repeat window on any machine.
      const shop = await startCheckoutApp(t, app, { delay: 5 }, { name })
      const tab = await shop.openTab(freezeClock)
      await tab.doubleClick('pay')
      await tab.waitForState({ status: 'succeeded' })
      // The second click may precede the response. This click follows it.
      await tab.click('pay')
      await tab.page.waitForFunction(() => globalThis.shop.callbackLog.length === 3)
      assert.deepEqual((await tab.getCallbackLog()).sort(), [BUSY_ENTRY, BUSY_ENTRY, SUCCESS_ENTRY])
      await shop.assertCharges(['visa'])
    })

    test(`${label}: Pay again after only 504s`, async (t) => {
      const { shop, tab, key } = await startPayment(t, app, [APPLIED_THEN_504, {}], { name })
      await assertRetrySucceeds(shop, tab, key)
    })
  }

  for (const target of ['[name=pay]', 'input']) {
    test(`Enter held down on ${target}, for longer than the repeat window`, async (t) => {
      const shop = await startCheckoutApp(t, app, { delay: 5 })
      const tab = await shop.openTab()
      await tab.holdEnter(tab.page.locator(target))
      await tab.waitForCallbacks([SUCCESS_ENTRY, ...Array(15).fill(BUSY_ENTRY)])
      await shop.assertCharges(['visa'])

      await tab.page.keyboard.press('Enter')
      await tab.waitForState({ status: 'succeeded', data: { effect: 2 } })
    })
  }

  test('Enter pressed three times', async (t) => {
    const shop = await startCheckoutApp(t, app, GATED_RESPONSES)
    const tab = await shop.openTab()
    for (const _ of [1, 2, 3]) await tab.page.locator('input').press('Enter')
    await shop.releaseResponse()
    await tab.waitForCallbacks([BUSY_ENTRY, BUSY_ENTRY, SUCCESS_ENTRY])
    await shop.assertCharges(['visa'])
  })

  test('a reload mid-request', async (t) => {
    const { shop, tab, key } = await startPayment(t, app, GATED_RESPONSES)
    await tab.page.reload()
    await tab.waitForState({ status: 'unknown', canRetry: false })
    await shop.releaseResponse()
    await assertRetrySucceeds(shop, tab, key)
  })

  test('a reload, and Pay again while the request is in progress', async (t) => {
    const { shop, tab } = await startPayment(t, app, GATED_RESPONSES)
    await tab.page.reload()
    await tab.waitForState({ status: 'unknown' })
    await tab.click('pay')
    await shop.orders.waitForRequests(6)
    await shop.releaseResponse()
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await shop.assertCharges(['visa'])
  })

  test('a reload after only 504s', async (t) => {
    const { shop, tab, key } = await startPayment(t, app, [APPLIED_THEN_504, {}])
    await tab.waitForState({ status: 'unknown' })
    await tab.page.reload()
    await assertRetrySucceeds(shop, tab, key)
  })

  test('a reload at the moment of success, under once', async (t) => {
    const { shop, tab } = await startPayment(t, app, GATED_RESPONSES, { once: true })
    const reloaded = tab.page.waitForEvent('load')
    await tab.page.evaluate(() => {
      globalThis.shop.callbackLog.push = () => location.reload()
    })
    await shop.releaseResponse()
    await reloaded
    await tab.waitForState({ status: 'succeeded', disabled: true })
    await tab.click('pay')
    await tab.waitForCallbacks([['error', 'done']])
    await shop.assertCharges(['visa'])
  })

  test('two tabs immediately', async (t) => {
    const shop = await startCheckoutApp(t, app, GATED_RESPONSES)
    const tabs = [await shop.openTab(), await shop.openTab()]
    await Promise.all(tabs.map((tab) => tab.click('pay')))
    const waitForCallback = ({ page }) =>
      page.waitForFunction(() => globalThis.shop.callbackLog.length > 0)
    await Promise.any(tabs.map(waitForCallback))
    await shop.releaseResponse()
    for (const tab of tabs) await tab.waitForState({ status: 'succeeded' })
    await Promise.all(tabs.map(waitForCallback))
    const callbackLog = await Promise.all(tabs.map((tab) => tab.getCallbackLog()))
    assert.deepEqual(callbackLog.flat().sort(), [BUSY_ENTRY, SUCCESS_ENTRY])
    await shop.assertCharges(['visa'])
  })

  test('a stale second tab under once, which has received no broadcast', async (t) => {
    const shop = await startCheckoutApp(t, app, {}, { once: true })
    const [tab, stale] = [await shop.openTab(), await shop.openTab(removeBroadcastChannel)]
    await tab.click('pay')
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await stale.click('pay')
    await stale.waitForCallbacks([['error', 'done']])
    await stale.waitForState({ status: 'succeeded', disabled: true })
    await shop.assertCharges(['visa'])
  })

  test('a changed token while the outcome is unknown, before and after a reload', async (t) => {
    const { shop, tab, key } = await startPayment(t, app, [APPLIED_THEN_504, {}])
    await tab.waitForState({ status: 'unknown' })
    for (const _ of ['before', 'after']) {
      await tab.setProps({ card: 'fresh token' })
      await tab.click('pay')
      await tab.waitForState({ status: 'unknown', error: 'unresolved', key })
      await tab.page.reload()
    }
    await assertRetrySucceeds(shop, tab, key)
  })

  for (const action of ['pay', 'retry', 'reload']) {
    test(`a two-write run whose second response is dropped, then ${action}`, async (t) => {
      const shop = await startCheckoutApp(t, app, {}, { confirm: true })
      const confirms = await shop.addRoute('confirms', [{ commit: true, drop: true, times: 3 }, {}])
      const tab = await shop.openTab()
      await tab.click('pay')
      const [{ key }] = await confirms.waitForRequests()
      await tab.waitForState({ status: 'unknown', key })
      if (action === 'reload') await tab.page.reload()
      await tab.click(action === 'retry' ? action : 'pay')
      await tab.waitForState({ status: 'succeeded' })
      await shop.assertCharges(['visa'])
      assert.equal((await confirms.getEffects()).length, 1)
    })
  }

  test('the browser killed mid-request, and restarted on its profile', async (t) => {
    const profile = await launchChromiumProfile()
    t.after(profile.close)
    const { shop, key } = await startPayment(t, { ...app, profile }, GATED_RESPONSES)
    await profile.killAndRestart()
    await shop.releaseResponse()
    await assertRetrySucceeds(shop, await shop.openTab(), key)
  })
})

describe('a tab that closes mid-request', suite, () => {
  async function closeTabMidRequest(t, ...initScripts) {
    const { shop, tab, key } = await startPayment(
      t,
      app,
      GATED_RESPONSES,
      { once: true },
      ...initScripts,
    )
    const other = await shop.openTab(...initScripts)
    await other.waitForState({ status: 'pending', waitingFor: 'other-tab' })
    await tab.page.close()
    await shop.releaseResponse()
    return { shop, other, key }
  }

  test('unblocks the other tab immediately', async (t) => {
    const { shop, other, key } = await closeTabMidRequest(t)
    await assertRetrySucceeds(shop, other, key)
  })

  test('without Web Locks, blocks the other tab until Cancel', async (t) => {
    const { shop, other, key } = await closeTabMidRequest(t, removeLocks)
    await other.click('cancel')
    await assertRetrySucceeds(shop, other, key)
  })

  test("without Web Locks, blocks the other tab until the call's deadline", async (t) => {
    // Playwright's clock applies to the whole profile.
    const profile = await launchChromiumProfile()
    t.after(profile.close)
    await profile.context.clock.install()
    const { shop, tab, key } = await startPayment(
      t,
      { ...app, profile },
      GATED_RESPONSES,
      {},
      removeLocks,
    )
    const other = await shop.openTab(removeLocks)
    await other.waitForState({ status: 'pending' })
    await tab.page.close()
    await shop.releaseResponse()
    await profile.context.clock.fastForward('01:00')
    await other.click('pay')
    await other.waitForCallbacks([BUSY_ENTRY])
    await profile.context.clock.fastForward('05:00')
    await assertRetrySucceeds(shop, other, key)
  })
})

describe('writes that are allowed', suite, () => {
  test('another card after a decline, also across a reload', async (t) => {
    const { shop, tab } = await startPayment(t, app, [{ status: 402, times: 2 }, {}], {
      once: true,
    })
    await tab.waitForState({ status: 'failed', disabled: false })
    await tab.setProps({ card: 'second' })
    await tab.click('pay')
    await tab.waitForCallbacks(Array(2).fill(['error', 'http']))
    await tab.page.reload()
    await tab.setProps({ card: 'third' })
    await tab.click('pay')
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await shop.assertCharges(['third'], { unappliedKeyCount: 2 })
  })

  test('the same purchase later on purpose, here and in another tab', async (t) => {
    const { shop, tab } = await startPayment(t, app, {})
    await tab.waitForState({ status: 'succeeded', disabled: false })
    await tab.click('pay')
    await tab.waitForState({ data: { effect: 2 }, disabled: false })
    const other = await shop.openTab()
    await other.click('pay')
    await other.waitForState({ data: { effect: 3 } })
    await shop.assertCharges(['visa', 'visa', 'visa'])
  })

  test('a changed PUT after one with an unknown outcome, across a reload', async (t) => {
    const { shop, tab } = await startPayment(t, app, [{ drop: true, times: 3 }, {}], {
      method: 'PUT',
    })
    await tab.waitForState({ status: 'unknown' })
    await tab.page.reload()
    await tab.setProps({ card: 'changed' })
    await tab.click('pay')
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await shop.assertCharges(['changed'])
  })

  for (const card of ['visa', 'other']) {
    test(`a start with ${card} after another tab has discarded`, async (t) => {
      const { shop, tab } = await startPayment(t, app, [APPLIED_THEN_504, {}])
      const other = await shop.openTab()
      await other.waitForState({ status: 'unknown' })
      await other.click('discard')
      await tab.waitForState({ status: 'idle', canRetry: false })
      await tab.setProps({ card })
      await tab.click('pay')
      await tab.waitForState({ status: 'succeeded' })
      await shop.assertCharges(['visa', card])
    })
  }
})
