// A new user's first steps: run `npm start`, open the URL, click Pay.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { test } from 'node:test'
import { getInheritedEnvironment } from '../../scripts/demo.mjs'
import { launchChromium } from '../support/chromium.mjs'
import { trackSettlement } from '../support/utilities.js'
import { CheckoutPage, SUCCESS_NOTICE } from './support/checkout-page.mjs'
import { createContext } from './support/pages.mjs'
import { createSqliteDatabase } from './support/stack.mjs'
import { waitUntil } from './support/wait-until.mjs'

test('npm start, then Pay with the response dropped: success and one charge', async (t) => {
  // A separate process group, so that the test can stop every process that it started.
  const npm = spawn('npm', ['start'], {
    cwd: new URL('../..', import.meta.url),
    env: { ...getInheritedEnvironment(), PORT: '0', DATABASE_URL: createSqliteDatabase().url },
    detached: true,
  })
  const closed = once(npm, 'close')
  const hasExited = trackSettlement(closed)
  t.after(() => hasExited() || process.kill(-npm.pid, 'SIGKILL'))

  let output = ''
  const url = await new Promise((resolve, reject) => {
    function readOutput(text) {
      output += text
      const [, address] = output.match(/The checkout is at (http:\S+)\n/) ?? []
      if (address) resolve(address)
    }
    npm.stdout.on('data', readOutput)
    npm.stderr.on('data', readOutput)
    closed.then(() => reject(new Error(`npm start exited:\n${output}`)))
  })

  const browser = await launchChromium()
  const context = await createContext(t, browser).finally(() => t.after(() => browser.close()))
  const checkout = new CheckoutPage(await context.newPage())
  await checkout.page.goto(url)
  await checkout.payAndWaitFor(SUCCESS_NOTICE)
  await checkout.waitForLedgerTotal('1 charge for 1 order')

  const payments = await (await fetch(`${url}api/payments`)).json()
  assert.deepEqual(
    payments.map(({ amount, key }) => [amount, key]),
    [[499, ...(await checkout.listSentKeys())]],
  )
  assert.equal((await checkout.listStepResults())[0], 'Connection lost')

  // A process manager signals only npm, not its process group.
  npm.kill('SIGTERM')
  await waitUntil('npm start has exited', hasExited)
  await assert.rejects(fetch(url))
})
