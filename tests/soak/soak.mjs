// Runs purchases in Chromium, through the proxy, against steadfetch/server, and reconciles them.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { launchChromiumProfile } from '../support/chromium.mjs'
import { startApi } from './api.mjs'
import { createSeededRng, planPurchase } from './plan.mjs'
import { createProxy } from './proxy.mjs'
import { reconcileLedger } from './reconcile.mjs'
import { completePurchase, openTab } from './user.mjs'

const PAGE =
  '<!doctype html><link rel="icon" href="data:,"><script type="module" src="/page.js"></script>'

async function buildPageFiles(client) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(`page/${client}.js`, import.meta.url))],
    bundle: true,
    minifyWhitespace: true,
    format: 'esm',
    write: false,
  })
  return {
    '/': { type: 'text/html', body: PAGE },
    '/page.js': { type: 'text/javascript', body: outputFiles[0].text },
  }
}

/** Each user has an origin and two tabs, and takes purchases from a shared queue. */
async function runPurchases({ purchases, proxy, context, seed, userCount, onProgress }) {
  const queue = [...purchases]
  const results = []
  const pageErrors = []
  async function runUser() {
    const origin = await proxy.listen()
    const openCheckout = () => openTab(context, origin, (error) => pageErrors.push(error.stack))
    const tabs = [await openCheckout(), await openCheckout()]
    for (let purchase = queue.shift(); purchase; purchase = queue.shift()) {
      const rng = createSeededRng(`${seed}/${purchase.name}/user`)
      results.push({ ...purchase, ...(await completePurchase(purchase, tabs, rng)) })
      // A hang takes minutes to show, and one is enough to fail the run.
      if (results.at(-1).hung) queue.length = 0
      onProgress?.(results.length)
    }
  }
  await Promise.all(Array.from({ length: userCount }, runUser))
  return { results, pageErrors }
}

/**
 * The package must have been built.
 *
 * @param {{ operations: number, seed: string | number, client: 'steadfetch' | 'ky',
 *   onProgress?: (done: number) => void }} options
 */
export async function runSoak({ operations, seed, client, onProgress }) {
  const purchases = Array.from({ length: operations }, (_, index) => planPurchase(seed, index))
  // A purchase is mostly waiting, but tabs are slow to open.
  const userCount = Math.min(12, Math.ceil(operations / 15))
  const directory = mkdtempSync(join(tmpdir(), 'steadfetch-soak-'))
  let server
  let proxy
  let profile
  try {
    server = await startApi(join(directory, 'soak.db'))
    proxy = createProxy({ upstream: server.origin, files: await buildPageFiles(client), purchases })
    profile = await launchChromiumProfile()
    const { context } = profile
    const runOptions = { purchases, proxy, context, seed, userCount, onProgress }
    const { results, pageErrors } = await runPurchases(runOptions)
    await proxy.drain()
    const ledger = server.getLedger()
    return {
      violations: reconcileLedger(results, ledger, proxy.firstSeenAt),
      pageErrors,
      payments: ledger.length,
      results,
      faults: proxy.injected,
    }
  } finally {
    await profile?.close()
    proxy?.close()
    server?.close()
    rmSync(directory, { recursive: true, force: true })
  }
}
