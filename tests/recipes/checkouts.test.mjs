// Runs every recipe that places an order through the same faults. Each test asserts the shop's
// effects and the messages that the page showed.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { getDistinctValues, waitForDelay, waitUntil } from '../support/utilities.js'
import { createJsonResponse } from './support/backend.mjs'
import { setUpBrowser } from './support/recipe.mjs'
import { startShop } from './support/shop.mjs'

const openRecipe = setUpBrowser()
const UNKNOWN_MESSAGE = 'Not confirmed. It is safe to try again'
const REPEAT_WINDOW = 500

const renderElement = (element) => `
  import { createElement, useState } from 'react'
  import { createRoot } from 'react-dom/client'
  import * as shared from './api'
  const cart = { id: 'c1' }
  const renderCheckout = (onClick, message) => [
    createElement('button', { key: 1, onClick }, 'Order'),
    createElement('p', { key: 2, role: 'status' }, message),
  ]
  createRoot(document.querySelector('main')).render(${element})
`

/** A page for a recipe that exports `useCheckout`. */
const HOOK_PAGE = renderElement(`createElement(() => {
  const checkout = (window.checkout = useCheckout(cart))
  return renderCheckout(() => checkout.run(), shared.MESSAGES[checkout.status])
})`)

/** A page that shows the message with which the expression `action` resolves. */
const createActionPage = (action) =>
  renderElement(`createElement(() => {
    const [message, setMessage] = useState('')
    return renderCheckout(() => (setMessage('Ordering'), ${action}.then(setMessage)), message)
  })`)

const PAGES = {
  'TanStack Query': `
    import { QueryClientProvider } from '@tanstack/react-query'
    function History() {
      const { data, status } = useOrders()
      return <aside>{data?.length ?? status}</aside>
    }
    ${renderElement('<QueryClientProvider client={queryClient}><Checkout cart={cart} /><History /></QueryClientProvider>')}`,
  'react-hook-form': renderElement('<Checkout />'),
  'React 19 form actions': renderElement('<Checkout />'),
  'openapi-fetch': HOOK_PAGE,
  tRPC: HOOK_PAGE,
  axios: createActionPage('placeOrder(cart)'),
  GraphQL: createActionPage(
    `runMutation('order', 'mutation { order }').then(() => 'Ordered', shared.describeError)`,
  ),
}

async function openCheckout(t, heading, shopState) {
  const shop = Object.assign(await startShop(t), shopState)
  const page = await openRecipe(t, shop.origin, heading, PAGES[heading])
  const status = page.getByRole('status')
  await status.waitFor({ state: 'attached' })
  await status.evaluate((element) => {
    window.messages = []
    const options = { childList: true, characterData: true, subtree: true }
    new MutationObserver(() => messages.push(element.textContent)).observe(element, options)
  })
  if (await page.locator('input').count()) await page.fill('input', '1 Main Street')
  return {
    shop,
    page,
    /** Unlike `page.click`, it does not wait for the button to be enabled. */
    clickOrder: (clickCount = 1) =>
      page.$eval(
        'button',
        (button, count) => Array.from({ length: count }, () => button.click()),
        clickCount,
      ),
    waitForMessage: (text) => status.and(page.getByText(text, { exact: true })).waitFor(),
    getFailureMessages: () =>
      page.evaluate(() => messages.filter((text) => text.startsWith('Not'))),
  }
}

describe('checkout recipes', { concurrency: 3 }, () => {
  for (const heading of Object.keys(PAGES)) {
    for (const fault of ['drop-response', 'bad-gateway']) {
      test(`${heading}: ${fault} on every attempt is not confirmed, and the next click has no second effect`, async (t) => {
        const checkout = await openCheckout(t, heading, { faults: Array(4).fill(fault) })
        await checkout.clickOrder()
        await checkout.waitForMessage(UNKNOWN_MESSAGE)
        assert.equal(checkout.shop.getWrites().length, 3)

        // The first attempt of this click fails too, and is retried.
        await checkout.page.click('button')
        await checkout.waitForMessage('Ordered')
        assert.equal(checkout.shop.orders.length, 1)
        assert.equal(getDistinctValues(checkout.shop.getWrites(), 'key').length, 1)
        assert.deepEqual(await checkout.getFailureMessages(), [UNKNOWN_MESSAGE])
      })
    }

    test(`${heading}: a business 409 is not ordered, after one request`, async (t) => {
      const { shop, page, clickOrder, waitForMessage } = await openCheckout(t, heading, {
        isOutOfStock: true,
      })
      await clickOrder()
      await waitForMessage('Not ordered')
      assert.deepEqual([shop.getWrites().length, shop.orders.length], [1, 0])
      if (PAGES[heading] !== HOOK_PAGE) return
      assert.equal(await page.evaluate(() => checkout.error.cause.message), 'Out of stock')
    })

    test(`${heading}: a double click and a later click order once, and show no failure`, async (t) => {
      const { shop, clickOrder, waitForMessage, getFailureMessages } = await openCheckout(
        t,
        heading,
      )
      const resumeHandler = shop.pauseHandler()
      await clickOrder(2)
      await waitUntil(() => shop.getWrites().length > 0)
      await clickOrder()
      resumeHandler()
      await waitForMessage('Ordered')
      // The GraphQL recipe has no `once`, so there a later click is a new order.
      if (heading !== 'GraphQL') {
        await waitForDelay(REPEAT_WINDOW + 100)
        await clickOrder()
        await waitForMessage('Ordered')
      }
      assert.deepEqual([shop.getWrites().length, shop.orders.length], [1, 1])
      assert.deepEqual(await getFailureMessages(), [])
    })
  }

  test('TanStack Query: a failing read is sent 3 times, and an order refreshes it', async (t) => {
    const { shop, page, clickOrder } = await openCheckout(t, 'TanStack Query', {
      historyStatus: 500,
    })
    await page.locator('aside', { hasText: 'error' }).waitFor()
    assert.equal(shop.requests.length, 3)
    shop.historyStatus = 200
    await clickOrder()
    await page.locator('aside', { hasText: '1' }).waitFor()
  })

  test('react-hook-form: a 422 shows on the field, and the correction has a new key', async (t) => {
    const faults = [() => createJsonResponse(422, { message: 'No such street' })]
    const { shop, page, waitForMessage } = await openCheckout(t, 'react-hook-form', { faults })
    await page.click('button')
    await page.getByRole('alert').getByText('No such street').waitFor()
    await page.fill('input', '2 Main Street')
    await page.click('button')
    await waitForMessage('Ordered')
    assert.equal(getDistinctValues(shop.getWrites(), 'key').length, 2)
    assert.deepEqual(shop.orders, [{ address: '2 Main Street' }])
  })

  test('axios: failures are AxiosErrors with their usual codes', async (t) => {
    const { shop, page } = await openCheckout(t, 'axios', { isOutOfStock: true })
    const postOrder = () =>
      page.evaluate(() =>
        recipe.shop
          .post('orders', {})
          .catch(({ name, code, response }) => [name, code, response?.data]),
      )
    assert.deepEqual(await postOrder(), [
      'AxiosError',
      'ERR_BAD_REQUEST',
      { message: 'Out of stock' },
    ])

    shop.faults = Array(3).fill('drop-response')
    assert.deepEqual(await postOrder(), ['AxiosError', 'ERR_NETWORK', undefined])

    // The 403 does not prove that the first attempt was rejected, so axios must not see it.
    shop.faults = ['drop-response', () => createJsonResponse(403, {})]
    const [name, , data] = await postOrder()
    assert.deepEqual([name === 'TypeError', data], [false, undefined])
  })

  test('GraphQL: a query is retried with no key, and its errors are thrown', async (t) => {
    const { shop, page } = await openCheckout(t, 'GraphQL', { faults: ['bad-gateway'] })
    const runQuery = () => page.evaluate(() => recipe.runQuery('{ count }'))
    assert.deepEqual(await runQuery(), { count: 0 })
    assert.deepEqual(
      shop.requests.map(({ key }) => key),
      [undefined, undefined],
    )

    shop.faults = [() => createJsonResponse(200, { errors: [{ message: 'No such field' }] })]
    await assert.rejects(runQuery(), /No such field/)
  })
})
