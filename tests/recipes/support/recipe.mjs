// Runs the code that docs/recipes.md shows, in Node or in Chromium.

import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, before } from 'node:test'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import { launchChromium } from '../../support/chromium.mjs'
import { createTemporaryDirectory, ROOT_DIRECTORY, readSamples } from './manual.mjs'

const samples = readSamples('docs/recipes.md')

const sharedModulePlugin = {
  name: 'shared-module',
  setup(plugin) {
    const { code } = samples.find(({ fileName }) => fileName === 'api.ts')
    plugin.onResolve({ filter: /^\.\/api$/ }, ({ path }) => ({ path, namespace: 'sample' }))
    plugin.onLoad({ filter: /./, namespace: 'sample' }, () => ({
      contents: code,
      loader: 'ts',
      resolveDir: ROOT_DIRECTORY,
    }))
  },
}

/** Returns the bundle of the block under `heading`, followed by `extraCode`. */
async function bundleRecipe(heading, extraCode, options) {
  const blocks = samples.filter((sample) => sample.heading === heading)
  assert.equal(blocks.length, 1, `docs/recipes.md must have one block under "${heading}"`)
  const { outputFiles } = await build({
    stdin: {
      contents: blocks[0].code + extraCode,
      loader: blocks[0].extension,
      resolveDir: ROOT_DIRECTORY,
    },
    bundle: true,
    write: false,
    jsx: 'automatic',
    logLevel: 'error',
    plugins: [sharedModulePlugin],
    ...options,
  })
  return outputFiles[0].text
}

/** Imports a new instance of a server-side recipe, as a restarted process would. */
export async function importRecipe(t, heading, environment = {}) {
  const path = join(createTemporaryDirectory(t), 'recipe.mjs')
  const define = { 'process.env': JSON.stringify(environment) }
  writeFileSync(
    path,
    await bundleRecipe(heading, '', { format: 'esm', packages: 'external', define }),
  )
  return import(pathToFileURL(path))
}

/** A signed-in user, and a jitter that keeps backoff delays short. */
const PAGE_SETUP = "var session = { user: { id: 'ada' } }; Math.random = () => 0.02;"

/**
 * Starts Chromium for the calling file, and returns `openRecipe(t, url, heading, extraCode?)`. That
 * opens `url`, with the recipe's exports in the global `recipe`. Each test has an origin of its own.
 * Playwright's clock applies to a whole context, so `usesClock` gives each test a context too.
 */
export function setUpBrowser({ usesClock } = {}) {
  const bundles = new Map()
  let browser
  let pageFactory
  before(async () => {
    browser = await launchChromium()
    pageFactory = usesClock ? browser : await browser.newContext()
  })
  after(() => browser.close())

  return async (t, url, heading, extraCode = '') => {
    const id = heading + extraCode
    const options = { globalName: 'recipe', minify: true }
    if (!bundles.has(id)) bundles.set(id, bundleRecipe(heading, extraCode, options))
    const page = await pageFactory.newPage()
    const pageErrors = []
    page.on('pageerror', (error) => pageErrors.push(error.stack))
    t.after(async () => {
      await page.close()
      assert.deepEqual(pageErrors, [])
    })
    page.setDefaultTimeout(Number(process.env.SPEC_TIMEOUT ?? 120_000))
    await page.goto(url)
    await page.addScriptTag({ content: PAGE_SETUP + (await bundles.get(id)) })
    return page
  }
}
