// A simulated user with two tabs, who repeats actions until the page shows the purchase as paid.

import { setTimeout as waitForDelay } from 'node:timers/promises'
import { totalTimeout } from './page/settings.js'

/** Far above the step count that a purchase's faults can cause. */
const MAX_STEP_COUNT = 60
/** Two calls, each bounded by `totalTimeout`, and a minute for a loaded machine. */
const VIEW_TIMEOUT_MS = 2 * totalTimeout + 60_000

class HangError extends Error {}

export async function openTab(context, url, onError) {
  const page = await context.newPage()
  page.setDefaultTimeout(VIEW_TIMEOUT_MS)
  page.on('pageerror', onError)
  await page.goto(url)
  // Clicking at known coordinates skips the actionability checks of `locator.click`.
  const points = await page.$$eval('button', (buttons) =>
    buttons.map((button) => {
      const { x, y, width, height } = button.getBoundingClientRect()
      return [button.id, [x + width / 2, y + height / 2]]
    }),
  )
  const point = Object.fromEntries(points)
  const callPage = (method, argument) =>
    page.evaluate(([name, value]) => globalThis.shop[name](value), [method, argument])

  return {
    callPage,
    click: (id) => page.mouse.click(...point[id]),
    doubleClick: (id) => page.mouse.dblclick(...point[id]),
    reload: () => page.reload(),
    async getView() {
      let timer
      const timeout = new Promise((_, reject) => {
        timer = setTimeout(
          () => reject(new HangError(`still pending after ${VIEW_TIMEOUT_MS} ms`)),
          VIEW_TIMEOUT_MS,
        )
      })
      return Promise.race([callPage('getView'), timeout]).finally(() => clearTimeout(timer))
    },
  }
}

/** Each receives the active tab, the other tab, a short seeded delay, and `{ card, key }`. */
const userActions = {
  click: (tab) => tab.click('pay'),
  'double click': (tab) => tab.doubleClick('pay'),
  'both tabs': (tab, otherTab) => Promise.all([tab.click('pay'), otherTab.click('pay')]),
  async 'reload mid-request'(tab, _, waitRandomDelay) {
    await tab.click('pay')
    await waitRandomDelay()
    await tab.reload()
  },
  async 'reload, pay in the other tab'(tab, otherTab, waitRandomDelay) {
    await tab.click('pay')
    await waitRandomDelay()
    await Promise.all([tab.reload(), otherTab.click('pay')])
  },
  async cancel(tab, _, waitRandomDelay) {
    await tab.click('pay')
    await waitRandomDelay()
    await tab.click('cancel')
  },
  async 'cancel from the other tab'(tab, otherTab, waitRandomDelay) {
    await tab.click('pay')
    await waitRandomDelay()
    await otherTab.click('cancel')
  },
  retry: (tab) => tab.doubleClick('retry'),
  /** A payment's faults are finite, so both tabs must leave `unknown` with no help from the user. */
  async 'wait for resolution'(tab, otherTab, _, { key }) {
    const expiresAt = performance.now() + VIEW_TIMEOUT_MS
    for (const { callPage } of [tab, otherTab]) {
      while (!(await callPage('checkResolution', key))) {
        if (performance.now() > expiresAt) throw new HangError(`key ${key} was left unknown`)
        await waitForDelay(50)
      }
    }
  },
  /** While a payment is unresolved, this would be a second charge. */
  async 'another card'(tab, _, __, { card }) {
    await tab.callPage('useCard', 'tok_mastercard')
    await tab.click('pay')
    await tab.getView()
    await tab.callPage('useCard', card)
  },
}

function getActionWeights(currentView, purchase, stepIndex) {
  const basicActions = { click: 8, 'double click': 8, 'both tabs': 4 }
  // Interruptions are finite, like the proxy's faults, so that every purchase can finish.
  const interruptions = stepIndex < 6 && {
    'reload mid-request': 3,
    'reload, pay in the other tab': 1,
    cancel: 1,
    'cancel from the other tab': 1,
  }
  const isUnresolved = currentView.status === 'unknown' || currentView.status === 'applied'
  const conflictingActions = isUnresolved &&
    purchase.references.length === 1 && { 'another card': 5 }
  return {
    ...basicActions,
    ...interruptions,
    ...conflictingActions,
    ...(currentView.status === 'unknown' && { 'wait for resolution': 30 }),
    ...(currentView.canRetry && { retry: 12 }),
  }
}

/** Resolves with `{ reports, steps, hung }`. `hung` is the reason why the purchase never ended, if so. */
export async function completePurchase(purchase, tabs, rng) {
  const steps = []
  const forEachTab = (callback) => Promise.all(tabs.map(callback))
  const waitRandomDelay = () => waitForDelay(rng.nextInt(60))
  let [tab, otherTab] = tabs
  let { card } = purchase
  let currentView = { status: 'idle' }
  let hung

  try {
    await forEachTab(({ callPage }) => callPage('open', purchase))
    for (let stepIndex = 0; currentView.status !== 'succeeded'; stepIndex++) {
      if (stepIndex === MAX_STEP_COUNT)
        throw new HangError(`still ${currentView.status} after ${stepIndex} steps`)
      if (rng.nextBoolean(0.2)) [tab, otherTab] = [otherTab, tab]
      const action = rng.pickWeighted(getActionWeights(currentView, purchase, stepIndex))
      steps.push({
        action,
        tab: tabs.indexOf(tab),
        status: currentView.status,
        timestamp: Date.now(),
      })
      await userActions[action](tab, otherTab, waitRandomDelay, { card, key: currentView.key })
      await otherTab.getView()
      currentView = await tab.getView()
      if (currentView.declined) {
        card = 'tok_visa'
        await forEachTab(({ callPage }) => callPage('useCard', card))
      }
      // An open breaker fails calls immediately, so later steps back off.
      if (stepIndex >= 6) await waitForDelay(Math.min(100 * 2 ** (stepIndex - 6), 2000))
    }
    if (rng.nextBoolean(0.2)) {
      steps.push({
        action: 'pay in a stale tab',
        tab: tabs.indexOf(otherTab),
        timestamp: Date.now(),
      })
      await otherTab.click('pay')
      await otherTab.getView()
    }
  } catch (error) {
    if (!(error instanceof HangError)) throw error
    hung = error.message
    await forEachTab(({ reload }) => reload())
  }
  return {
    reports: (await forEachTab(({ callPage }) => callPage('takeReports'))).flat(),
    steps,
    hung,
  }
}
