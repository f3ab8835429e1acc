// One set of component tests, for each framework and build.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { launchChromiumProfile } from '../support/chromium.mjs'
import { bundlePage, loadRenderer } from './support/bundle.mjs'
import {
  APPLIED_THEN_504,
  freezeClock,
  GATED_RESPONSES,
  startCheckoutApp,
  startPayment,
} from './support/shop.mjs'

const react = { app: 'react', hidingFeatures: ['Suspense', 'Activity'] }
const vue = { app: 'vue', hidingFeatures: ['KeepAlive'] }
const variants = {
  'React 19': react,
  'React 19 in StrictMode': { ...react, props: { strict: true } },
  'React 18 in StrictMode': {
    ...react,
    props: { strict: true },
    react18: true,
    hidingFeatures: ['Suspense'],
  },
  'Vue 3': vue,
  'React 19 without WebAssembly': { ...react, wasm: false },
  'Vue 3 without WebAssembly': { ...vue, wasm: false },
}

const profile = await launchChromiumProfile()
after(() => profile.close())

const SUCCESS_ENTRY = ['success', { effect: 1 }, 'visa']

function defineButtonTests(app, base, disable) {
  const props = { ...base, disable }
  const isDisabled = (tab) => tab.getButton('pay').isDisabled()

  test(`${disable}: the button shows the guard, and extra presses do nothing`, async (t) => {
    const shop = await startCheckoutApp(t, app, GATED_RESPONSES, props)
    const tab = await shop.openTab(freezeClock)
    await tab.waitForState({ status: 'idle', inFlight: 0 })
    assert.equal(await isDisabled(tab), false)
    await tab.doubleClick('pay')
    await tab.waitForState({ status: 'pending', inFlight: 1 })
    assert.equal(await isDisabled(tab), true)
    await shop.releaseResponse()
    await tab.waitForState({ status: 'succeeded', data: { effect: 1 }, inFlight: 0 })
    await tab.click('pay')
    assert.equal(await isDisabled(tab), true)
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await shop.assertCharges(['visa'])
    if (disable === 'aria-disabled') {
      assert.equal(await tab.page.evaluate(() => document.activeElement.name), 'pay')
    }
  })

  test(`${disable}: every state has a resolution`, async (t) => {
    const responses = [{ status: 402 }, { hang: true }, { text: 'not JSON' }, {}]
    const { shop, tab } = await startPayment(t, app, responses, props)
    const assertPayEnabled = async (status) => {
      await tab.waitForState({ status, disabled: false })
      assert.equal(await isDisabled(tab), false, status)
    }
    await assertPayEnabled('failed')
    await tab.click('pay')
    await shop.orders.waitForRequests(2)
    await tab.click('cancel')
    await assertPayEnabled('unknown')
    await tab.click('retry')
    await assertPayEnabled('applied')
    await tab.click('discard')
    await assertPayEnabled('idle')
    await tab.click('pay')
    await assertPayEnabled('succeeded')
    const errors = ['http', 'aborted', 'parse'].map((getErrorKind) => [
      'error',
      getErrorKind,
      'visa',
    ])
    await tab.waitForCallbacks([...errors, ['success', { effect: 2 }, 'visa']])
    await shop.assertCharges(['visa', 'visa'], { unappliedKeyCount: 1 })
  })
}

function defineLifecycleTests(app, props, hidingFeatures) {
  test('Enter held down buys once', async (t) => {
    const shop = await startCheckoutApp(t, app, {}, { ...props, disable: 'aria-disabled' })
    const tab = await shop.openTab()
    await tab.holdEnter(tab.getButton('pay'))
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await shop.assertCharges(['visa'])
  })

  test('unmounting does not cancel the write, and a remount finds it', async (t) => {
    const { shop, tab, key } = await startPayment(
      t,
      app,
      [{ ...APPLIED_THEN_504, gate: 'response' }, {}],
      props,
    )
    const remountCheckout = async () => {
      await tab.setProps({ instanceCount: 0 })
      await tab.setProps({ instanceCount: 1 })
    }
    await remountCheckout()
    await tab.waitForState({ status: 'pending', key })
    await tab.click('pay')
    await tab.setProps({ instanceCount: 0 })
    await shop.releaseResponse()
    await shop.orders.waitForRequests(3)
    await remountCheckout()
    await tab.waitForState({ status: 'unknown', key, canRetry: true })
    await tab.click('pay')
    await tab.waitForState({ status: 'succeeded' })
    await shop.assertCharges(['visa'])
  })

  for (const hiddenBy of hidingFeatures) {
    test(`${hiddenBy} hides and shows an unnamed operation mid-request`, async (t) => {
      const { shop, tab } = await startPayment(t, app, GATED_RESPONSES, {
        ...props,
        name: undefined,
      })
      const hideCheckout = async () => {
        await tab.setProps({ hiddenBy })
        await tab.getButton('pay').waitFor({ state: 'hidden' })
      }
      await hideCheckout()
      await tab.setProps({ hiddenBy: null })
      await tab.waitForState({ status: 'pending' })
      await tab.click('pay')
      await hideCheckout()
      await shop.releaseResponse()
      await tab.waitForCallbacks([SUCCESS_ENTRY])
      await tab.setProps({ hiddenBy: null })
      await tab.waitForState({ status: 'succeeded', disabled: false, inFlight: 0 })
      await shop.assertCharges(['visa'])
    })
  }

  if (app.variant.app === 'react') {
    test('a client derived in each render keeps an unnamed guard and key', async (t) => {
      const responses = [{ ...APPLIED_THEN_504, gate: 'response' }, {}]
      const { shop, tab, key } = await startPayment(t, app, responses, {
        ...props,
        name: undefined,
        token: 'a',
      })
      await tab.setProps({ token: 'b' })
      await tab.waitForState({ status: 'pending' })
      await shop.releaseResponse()
      await tab.waitForState({ status: 'unknown', key })
      await tab.click('pay')
      await tab.waitForState({ status: 'succeeded' })
      assert.equal((await shop.orders.getRequests()).at(-1).headers.authorization, 'b')
      await shop.assertCharges(['visa'])
    })
  }

  test('a new name is a new operation, and the old one continues', async (t) => {
    const { shop, tab, key } = await startPayment(t, app, GATED_RESPONSES, { ...props, once: true })
    await tab.setProps({ name: 'next cart', card: 'next' })
    await tab.waitForState({ status: 'idle', key: undefined, inFlight: 1 })
    await tab.click('pay')
    await tab.waitForState({ status: 'succeeded', data: { effect: 1 } })
    await shop.releaseResponse()
    await tab.waitForState({ data: { effect: 1 }, inFlight: 0 })
    await tab.setProps({ name: 'checkout' })
    await tab.waitForState({ status: 'succeeded', key, data: { effect: 2 }, disabled: true })
    await shop.assertCharges(['next', 'visa'])
  })

  test("two components with one name share an operation, and only the initiator's callbacks run", async (t) => {
    const { shop, tab } = await startPayment(t, app, GATED_RESPONSES, {
      ...props,
      instanceCount: 2,
    })
    await tab.waitForState({ status: 'pending' }, 1)
    await tab.click('pay', 1)
    await shop.releaseResponse()
    await tab.waitForState({ status: 'succeeded', data: { effect: 1 } }, 1)
    await tab.waitForCallbacks([SUCCESS_ENTRY])
    await shop.assertCharges(['visa'])
  })

  test('a run uses the latest fn and callbacks, and retry the first bytes', async (t) => {
    const shop = await startCheckoutApp(t, app, [APPLIED_THEN_504, {}], props)
    const tab = await shop.openTab()
    await tab.setProps({ method: 'PATCH' })
    await tab.click('pay')
    await tab.waitForState({ status: 'unknown', error: 'http' })
    await tab.setProps({ card: 'edited' })
    await tab.click('retry')
    await tab.waitForCallbacks([
      ['error', 'http', 'visa'],
      ['success', { effect: 1 }, 'edited'],
    ])
    assert.equal((await shop.orders.getEffects())[0].method, 'PATCH')
    await shop.assertCharges(['visa'])
  })

  test('run never rejects and runAsync does', async (t) => {
    const tab = await (await startCheckoutApp(t, app, { status: 402 }, props)).openTab()
    await tab.waitForState({ status: 'idle' })
    const results = await tab.page.evaluate(async () => {
      const { run, runAsync, retry } = globalThis.shop.latest.pay
      const getErrorKind = (promise) => promise.catch((error) => error.kind)
      const together = await Promise.all([run(), run(), getErrorKind(runAsync())])
      return [...together, await getErrorKind(runAsync()), await retry()]
    })
    assert.deepEqual(results, [undefined, undefined, 'busy', 'http', undefined])
  })

  test('server HTML is idle, and hydrates without a warning into the stored unknown status', async (t) => {
    const rendered = { ...app, renderHtml: await loadRenderer(app.variant) }
    const shop = await startCheckoutApp(t, rendered, GATED_RESPONSES, {
      ...props,
      once: true,
      disable: 'disabled',
    })
    assert.match(shop.html, /<button name="pay">Pay<\/button>.*&quot;status&quot;:&quot;idle&quot;/)
    const tab = await shop.openTab()
    await tab.page.waitForFunction(() => globalThis.shop.latest.pay)
    await tab.click('pay')
    const [{ key }] = await shop.orders.waitForRequests()
    await tab.page.reload()
    await tab.waitForState({ status: 'unknown', key, canRetry: false, disabled: false })
    await shop.releaseResponse()
    await tab.click('settle')
    await tab.waitForState({ status: 'succeeded', data: 'found', disabled: true })
    await tab.waitForCallbacks([['success', 'found', 'visa']])
    await shop.assertCharges(['visa'])
  })
}

const prepared = []
for (const [label, variant] of Object.entries(variants)) {
  prepared.push([label, { profile, variant, script: await bundlePage(variant) }])
}
for (const [label, app] of prepared) {
  describe(label, { concurrency: 3 }, () => {
    const { props, hidingFeatures } = app.variant
    for (const disable of ['disabled', 'aria-disabled']) defineButtonTests(app, props, disable)
    defineLifecycleTests(app, props, hidingFeatures)
  })
}
