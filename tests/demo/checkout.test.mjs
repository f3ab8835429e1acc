// The three checkouts and the fault lab. The provider's own list of charges is the reference.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { launchBinary } from '../../scripts/demo.mjs'
import { createDeferred } from '../support/utilities.js'
import {
  CheckoutPage,
  FAILURE_NOTICE,
  SUCCESS_NOTICE,
  UNKNOWN_NOTICE,
} from './support/checkout-page.mjs'
import { assertNoHorizontalOverflow, PHONE_VIEWPORT, startDemo } from './support/pages.mjs'
import { createSqliteDatabase } from './support/stack.mjs'
import { waitUntil } from './support/wait-until.mjs'

const demo = await startDemo()

const CHARGED = '201 Charged'
const REPLAYED = '201 Replayed: no new charge'
const BACKOFF = 'Backoff with jitter'
const ONE_CHARGE = '1 charge for 1 order'

/** For each fault: the first steps of steadfetch's timeline, and the naive retry's charge count. */
const FAULTS = {
  Hang: [['No response: aborted', BACKOFF, REPLAYED], 2],
  'Slow provider': [['504 Provider timeout', BACKOFF, CHARGED], 2],
  'No fault': [[CHARGED], 1],
  'Dropped response': [['Connection lost', BACKOFF, REPLAYED], 2],
  '503 outage': [['503 Unavailable', BACKOFF, '503 Unavailable'], 1],
  '429 rate limit': [['429 Too many requests', 'Retry-After delay'], 0],
}

function testCheckout(path, title, runTest, viewport) {
  test(title, async (t) => {
    const session = await demo.createSession(t, { viewport })
    const openTab = async () => new CheckoutPage(await session.openPage(path))
    const checkout = await openTab()

    /** Asserts that the provider made `count` charges, and that the ledger lists exactly those. */
    async function assertChargeCount(count) {
      const charges = await session.listProviderCharges()
      assert.equal(charges.length, count)
      const listIds = async () => (await checkout.listLedgerChargeIds()).sort()
      await waitUntil(`the ledger has ${count} rows`, async () => (await listIds()).length >= count)
      assert.deepEqual(await listIds(), charges.map(({ id }) => id).sort())
      return charges.map(({ metadata }) => metadata.key)
    }
    await runTest({ checkout, page: checkout.page, session, openTab, assertChargeCount })
  })
}

/** Pays with every response dropped and resolution blocked, until the outcome is unknown. */
async function createUnknownPayment(checkout, fault = 'Dropped response') {
  await checkout.enableSettings(fault, 'Keep failing', 'Block resolution')
  await checkout.payAndWaitFor(UNKNOWN_NOTICE)
  assert.ok(await checkout.payButton.isDisabled())
}

/** Delays the page's payment requests until the returned function is called. */
async function holdPaymentRequests(page) {
  const gate = createDeferred()
  await page.route('**/api/payments', (route) => gate.promise.then(() => route.continue()))
  return gate.resolve
}

function defineFaultTests(defineTest) {
  for (const [fault, [expectedSteps, naiveChargeCount]] of Object.entries(FAULTS)) {
    defineTest(`${fault}: steadfetch charges once`, async ({ checkout, assertChargeCount }) => {
      await checkout.enableSettings(fault)
      await checkout.payAndWaitFor(SUCCESS_NOTICE)
      assert.deepEqual(await checkout.listSentKeys(), await assertChargeCount(1))
      await checkout.waitForLedgerTotal(ONE_CHARGE)
      const steps = await checkout.listStepResults()
      assert.deepEqual(steps.slice(0, expectedSteps.length), expectedSteps)
    })

    defineTest(`${fault}: the naive retry charges ${naiveChargeCount} times`, async (fixture) => {
      const { checkout, page } = fixture
      // The 429 fault lasts 2 s, and a loaded machine can take longer for three attempts.
      if (naiveChargeCount === 0) await checkout.enableSettings('Keep failing')
      await checkout.enableSettings(fault, 'Use a naive retry')
      await checkout.payAndWaitFor(naiveChargeCount > 0 ? SUCCESS_NOTICE : 'Payment failed')
      await fixture.assertChargeCount(naiveChargeCount)
      if (naiveChargeCount === 2) await checkout.waitForLedgerTotal('2 charges for 1 order')
      assert.equal(await page.getByRole('alert').isVisible(), naiveChargeCount === 2)
    })
  }
}

function defineLabTests(defineTest) {
  defineTest('a second tab shows a charge whose request is in progress', async (fixture) => {
    const secondTab = await fixture.openTab()
    await fixture.checkout.enableSettings('Slow provider', 'Keep failing', 'Block resolution')
    await fixture.checkout.payButton.click()
    await secondTab.waitForLedgerTotal(ONE_CHARGE)
    await secondTab.page.getByText('not recorded by the shop').waitFor()
    await fixture.assertChargeCount(1)
  })

  defineTest('a call with every response dropped succeeds by resolution', async (fixture) => {
    await fixture.checkout.enableSettings('Dropped response', 'Keep failing')
    await fixture.checkout.payAndWaitFor('Your receipt is')
    assert.equal((await fixture.checkout.listStepResults()).at(-1), 'Completed: stored response')
    await fixture.assertChargeCount(1)
  })

  defineTest('an open circuit breaker shows its reason and its delay', async (fixture) => {
    const { checkout } = fixture
    const reasonAndDelay = /is unavailable\. Try again in \d+ s/
    async function retryPayment() {
      await checkout.getButton('Try again').click()
      await checkout.waitForNotice(new RegExp(`${UNKNOWN_NOTICE}|${SUCCESS_NOTICE}`))
      assert.notEqual(await checkout.latestEntry.locator('li, .note').count(), 0)
      return checkout.notice.textContent()
    }
    await createUnknownPayment(checkout, '503 outage')
    await waitUntil('the breaker is open', async () => reasonAndDelay.test(await retryPayment()))

    await checkout.enableSettings('No fault')
    await waitUntil('the breaker admits the payment', async () => {
      const notice = await retryPayment()
      if (notice.includes(SUCCESS_NOTICE)) return true
      assert.match(notice, reasonAndDelay)
    })
    await fixture.assertChargeCount(1)
  })

  defineTest('a tab that loses the race to pay reports that it sent nothing', async (fixture) => {
    // Without the channel, the second tab learns of the first tab's run only from storage.
    await fixture.session.context.addInitScript(() => {
      BroadcastChannel.prototype.postMessage = () => {}
    })
    const [firstTab, secondTab] = [await fixture.openTab(), await fixture.openTab()]
    await secondTab.payButton.click({ trial: true })
    const releaseRequests = await holdPaymentRequests(firstTab.page)
    const requestSent = firstTab.page.waitForRequest('**/api/payments')
    await firstTab.payButton.click()
    await requestSent
    await secondTab.page.locator('#checkout form').dispatchEvent('submit')
    await secondTab.latestEntry.getByText('This tab sent nothing: another tab').waitFor()
    assert.equal(await secondTab.latestEntry.locator('.tag').textContent(), 'Not sent')

    releaseRequests()
    await firstTab.waitForNotice(SUCCESS_NOTICE)
    await fixture.assertChargeCount(1)
  })

  defineTest('a reload restores the settings and the naive order', async ({ checkout, page }) => {
    const settings = ['No fault', 'Keep failing', 'Block resolution', 'Use a naive retry']
    await checkout.enableSettings(...settings)
    await checkout.payAndWaitFor(SUCCESS_NOTICE)
    const orderNumber = await checkout.getOrderNumber()
    await page.reload()
    await checkout.waitForNotice(SUCCESS_NOTICE)
    assert.equal(await checkout.getOrderNumber(), orderNumber)
    for (const label of settings) assert.ok(await checkout.getSetting(label).isChecked(), label)
  })

  async function payTwiceOnPhone({ checkout, page }) {
    await checkout.enableSettings('Use a naive retry')
    await checkout.payButton.click()
    const explanation = page.getByRole('alert').filter({ hasText: /twice because .* new .* key/ })
    await explanation.waitFor()
    for (const scrollTop of [0, 500]) {
      await page.evaluate((top) => scrollTo({ top }), scrollTop)
      const { y, height } = await explanation.boundingBox()
      assert.ok(y >= 0 && y + height <= PHONE_VIEWPORT.height, `y is ${y} at ${scrollTop}`)
    }
    await assertNoHorizontalOverflow(page)
  }
  defineTest('a double charge is explained in the viewport', payTwiceOnPhone, PHONE_VIEWPORT)

  defineTest('the ledger shows a reference as text', async ({ page, session }) => {
    const data = { amount: 1, reference: '<i>gift</i> & card' }
    const headers = { ...session.headers, 'idempotency-key': 'k' }
    await page.request.post(`${demo.url}/api/payments`, { headers, data })
    await page.getByRole('cell', { name: data.reference, exact: true }).waitFor()
  })
}

function defineFrameworkTests(defineTest) {
  defineTest('an order is paid once, and the next order has a clean form', async (fixture) => {
    const { checkout, page } = fixture
    await checkout.cardSelect.selectOption('tok_declined')
    await page.reload()
    await checkout.payAndWaitFor('The card was declined')
    await fixture.assertChargeCount(0)

    const secondTab = await fixture.openTab()
    await secondTab.payButton.dblclick()
    await secondTab.waitForNotice(SUCCESS_NOTICE)
    await checkout.waitForNotice(SUCCESS_NOTICE)
    await fixture.assertChargeCount(1)

    // Records whether Pay is enabled at any time between the reload and the stored state.
    await secondTab.page.addInitScript(() => {
      const observer = new MutationObserver(() => {
        window.wasPayEnabled ||= !!document.querySelector('#checkout .pay:enabled')
      })
      observer.observe(document, { subtree: true, childList: true, attributes: true })
    })
    await secondTab.page.reload()
    await secondTab.waitForNotice(SUCCESS_NOTICE)
    assert.equal(await secondTab.page.evaluate(() => window.wasPayEnabled), false)

    await checkout.getButton('New order').click()
    await checkout.waitForNotice(/^\s*Test mode/)
    await checkout.cardSelect.selectOption('tok_visa')
    await checkout.payAndWaitFor(SUCCESS_NOTICE)
    await fixture.assertChargeCount(2)
    await checkout.waitForLedgerTotal('2 charges for 2 orders')
  })

  defineTest('a double click on "Try again" retries once, with the same key', async (fixture) => {
    const { checkout, page } = fixture
    await createUnknownPayment(checkout)
    await checkout.enableSettings('No fault')
    const releaseRequests = await holdPaymentRequests(page)
    // Background look-ups also appear in the timeline, so the payment requests are counted here.
    const sentKeys = []
    page.on('request', (request) => {
      const key = request.headers()['idempotency-key']
      if (key) sentKeys.push(key)
    })
    await checkout.getButton('Try again').click()
    // The second click of a double click, on the button that replaced the first one.
    await checkout.getButton('Stop waiting').hover()
    await page.mouse.down({ clickCount: 2 })
    await page.mouse.up({ clickCount: 2 })
    releaseRequests()
    await checkout.waitForNotice(SUCCESS_NOTICE)
    assert.deepEqual(sentKeys, await fixture.assertChargeCount(1))
  })

  defineTest('a payment interrupted by a reload is resolved automatically', async (fixture) => {
    const { checkout, page } = fixture
    await checkout.enableSettings('Hang', 'Keep failing', 'Block resolution')
    await checkout.payButton.click()
    await checkout.waitForLedgerTotal(ONE_CHARGE)
    await page.reload()
    await checkout.waitForNotice(UNKNOWN_NOTICE)
    assert.ok(await checkout.payButton.isDisabled())

    await checkout.getSetting('Block resolution').uncheck()
    await checkout.waitForNotice(SUCCESS_NOTICE)
    await fixture.assertChargeCount(1)
  })

  defineTest('a payment that never arrived is closed, and paid in another tab', async (fixture) => {
    const { checkout } = fixture
    await createUnknownPayment(checkout, '503 outage')
    await checkout.getSetting('Block resolution').uncheck()
    await checkout.waitForNotice(FAILURE_NOTICE)
    await fixture.assertChargeCount(0)
    const [closedKey] = await checkout.listSentKeys()

    await (await fixture.openTab()).payAndWaitFor(SUCCESS_NOTICE)
    assert.notDeepEqual(await fixture.assertChargeCount(1), [closedKey])
    await checkout.getButton('New order').click()
    await checkout.waitForNotice(/^\s*Test mode/)
  })

  async function payByKeyboard({ checkout, page, assertChargeCount }) {
    async function pressKeys(...keys) {
      for (const key of keys) await page.keyboard.press(key)
    }
    async function waitForFocusedNotice(text) {
      await page.locator('[role=status]:focus', { hasText: text }).waitFor()
      await assertNoHorizontalOverflow(page)
    }
    await checkout.payButton.click({ trial: true })
    await checkout.getSetting('Keep failing').focus()
    // Two switches on, then the naive switch, the card and Pay.
    await pressKeys('Space', 'Tab', 'Space', 'Tab', 'Tab', 'Tab', 'Enter')
    await waitForFocusedNotice(UNKNOWN_NOTICE)
    // This changes the fault without moving the focus.
    await checkout.getSetting('No fault').evaluate((radio) => radio.click())
    await pressKeys('Tab', 'Enter')
    await waitForFocusedNotice(SUCCESS_NOTICE)
    await assertChargeCount(1)
  }
  defineTest('an unknown outcome is retried by keyboard', payByKeyboard, PHONE_VIEWPORT)
}

describe('the checkout', { concurrency: 5 }, () => {
  after(() => demo.stop())

  const createDefiner =
    (path) =>
    (title, ...parameters) =>
      testCheckout(path, `${path} ${title}`, ...parameters)
  defineLabTests(createDefiner('/'))
  defineFaultTests(createDefiner('/'))
  for (const path of ['/', '/react/', '/vue/']) defineFrameworkTests(createDefiner(path))

  test('only an allowed origin can send the key and read the replay header', async (t) => {
    const variables = { DATABASE_URL: createSqliteDatabase().url, CORS_ORIGINS: demo.url }
    const remoteServer = await launchBinary('payments-server', variables)
    t.after(() => remoteServer.stop('SIGKILL'))
    const page = await (await demo.createSession(t)).openPage('/')

    async function postPayment([origin, key]) {
      const { status, headers } = await fetch(`${origin}/api/payments`, {
        method: 'POST',
        credentials: 'include',
        headers: {
          'content-type': 'application/json',
          'idempotency-key': key,
          'idempotency-scope': 'demo',
          'request-timeout-ms': '10000',
        },
        body: '{"amount":499}',
      })
      return [status, headers.get('idempotent-replayed'), headers.has('date')]
    }
    const sendPayment = (key, origin = remoteServer.url) =>
      page.evaluate(postPayment, [origin, key])
    assert.deepEqual(await sendPayment('k'), [201, 'false', true])
    assert.deepEqual(await sendPayment('k'), [201, 'true', true])
    assert.deepEqual(await sendPayment(''), [400, null, true])

    await page.goto(`${remoteServer.url}/api/payments`)
    await assert.rejects(sendPayment('k', demo.url), /Failed to fetch/)
  })
})
