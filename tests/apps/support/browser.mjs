// Opens an app's pages in Chromium.

import assert from 'node:assert/strict'
import express from 'express'
import { collectConsoleErrors, launchChromium } from '../../support/chromium.mjs'
import { listenOnLoopback } from '../../support/fixture-server.mjs'

/** Launches a Chromium that closes when the test ends. */
export async function launchBrowser(t) {
  const browser = await launchChromium()
  t.after(() => browser.close())
  return browser
}

/** Serves a directory until the test ends, and resolves with the origin. */
export async function serveDirectory(t, directory) {
  const { origin, close } = await listenOnLoopback(express().use(express.static(directory)))
  t.after(close)
  return origin
}

/**
 * Opens a page in a fresh profile, double-clicks its button if it has one, and waits for text in
 * its `<output>`. Fails on any error or warning, such as a hydration mismatch.
 */
export async function visitPage(browser, url, { wasm = true } = {}) {
  const page = await browser.newPage()
  page.setDefaultTimeout(120_000)
  const scripts = new Set()
  const consoleErrors = []
  page.on('request', (request) => {
    if (request.resourceType() === 'script') scripts.add(new URL(request.url()).pathname)
  })
  collectConsoleErrors(page, consoleErrors)
  try {
    if (!wasm) await page.addInitScript('delete globalThis.WebAssembly')
    await page.goto(url)
    if (await page.locator('button').count()) await page.dblclick('button[data-ready="true"]')
    return { output: await page.locator('output', { hasText: /\S/ }).textContent(), scripts }
  } finally {
    await page.close()
    assert.deepEqual(consoleErrors, [])
  }
}

/** Asserts an order with and without WebAssembly, and one extra script only without it. */
export async function assertOrderOnBothBuilds(browser, orderServer, url) {
  const loadedScripts = []
  for (const wasm of [true, false]) {
    await orderServer.assertOrderPlaced(async () => {
      const { output, scripts } = await visitPage(browser, url, { wasm })
      loadedScripts.push(scripts)
      return output
    })
  }
  const [withWasm, withoutWasm] = loadedScripts
  const extraScripts = [...withoutWasm].filter((script) => !withWasm.has(script))
  assert.equal(extraScripts.length, 1, `with wasm: ${[...withWasm]}\nwithout: ${[...withoutWasm]}`)
}
