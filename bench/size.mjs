// What each library adds to a bundle: bundled by esbuild, minified, and gzipped at level 9.

import { readFileSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import { bundleSource } from './harness/bundle.mjs'

const readJson = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8'))

/** The maximum gzipped bytes of `createClient`, and of what an entry adds to it, by entry name. */
export const budget = readJson('budget.json')

const manifest = readJson('../package.json')
const EXTERNAL_MODULES = [...Object.keys(manifest.peerDependencies), 'node:*']
const ENTRY_NAMES = Object.keys(manifest.exports)
  .filter((path) => path !== '.' && !path.endsWith('.json'))
  .map((path) => path.slice('./'.length))

const CLIENT_SOURCE = "export { createClient } from 'steadfetch'"
const KY_SOURCE = "export { default as ky } from 'ky'"

const PEER_SOURCES = {
  ky: KY_SOURCE,
  ofetch: "export { ofetch } from 'ofetch'",
  'axios + axios-retry': `
    export { default as axios } from 'axios'
    export { default as axiosRetry } from 'axios-retry'`,
  ffetch: "export { createClient } from '@fetchkit/ffetch'",
  'ky + cockatiel + TanStack query-core': `${KY_SOURCE}
    export { circuitBreaker, ConsecutiveBreaker, handleAll } from 'cockatiel'
    export { MutationObserver, QueryClient } from '@tanstack/query-core'`,
}

/** Returns the `minified` and `gzipped` bytes of `source` and its imports, except peer packages. */
export async function measureSize(source) {
  const code = await bundleSource(source, { external: EXTERNAL_MODULES })
  return { minified: code.length, gzipped: gzipSync(code, { level: 9 }).length }
}

/**
 * Returns the size of `createClient`, and of each entry in package.json by name. The no-wasm entry
 * replaces the main one and is measured alone. For the others, the size is what they add to it.
 */
export async function measureSteadfetch() {
  const createClient = await measureSize(CLIENT_SOURCE)
  async function measureEntry(name) {
    if (name === 'no-wasm') return measureSize("export { createClient } from 'steadfetch/no-wasm'")
    const combined = await measureSize(`${CLIENT_SOURCE}\nexport * from 'steadfetch/${name}'`)
    return {
      minified: combined.minified - createClient.minified,
      gzipped: combined.gzipped - createClient.gzipped,
    }
  }
  const entries = await Promise.all(
    ENTRY_NAMES.map(async (name) => [name, await measureEntry(name)]),
  )
  return { createClient, ...Object.fromEntries(entries) }
}

/** Returns the peers' sizes, as `[label, size]` pairs. */
export function measurePeers() {
  return Promise.all(
    Object.entries(PEER_SOURCES).map(async ([label, source]) => [label, await measureSize(source)]),
  )
}
