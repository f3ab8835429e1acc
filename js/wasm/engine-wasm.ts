// `#engine` in the default build: the core as WebAssembly or, where that is missing or forbidden,
// translated to JavaScript.

import { encodedModule } from '#wasm'

type Fallback = typeof import('#fallback')
type Instantiate = Fallback['default']

/** The path of `#fallback` from the bundle, as a Vite asset. The build defines it. */
declare const FALLBACK_ASSET_PATH: string

type ViteMeta = ImportMeta & { env: Record<string, unknown> }

let failureCount = 0

/**
 * Vite 7 builds a worker as an IIFE, which fails if an `import()` creates a chunk. A Vite build for
 * browsers folds this condition, unless it is in a `try` block, and copies the fallback as an asset.
 * The chunk remains for webpack, whose `env` has NODE_ENV, and for Nuxt, whose base is './' and
 * which would prefetch an asset for every visitor.
 */
const requestFallback = (): Promise<Fallback> =>
  (import.meta as ViteMeta).env?.BASE_URL &&
  (import.meta as ViteMeta).env.BASE_URL !== './' &&
  (import.meta as ViteMeta).env.PROD &&
  !(import.meta as ViteMeta).env.SSR &&
  !(import.meta as ViteMeta).env.NODE_ENV
    ? import(
        /* @vite-ignore */ /* webpackIgnore: true */ new URL(FALLBACK_ASSET_PATH, import.meta.url)
          .href
      )
    : import('#fallback')

/** Browsers cache a failed `import()` by its URL, which only the error's message reveals. */
async function importFallback(): Promise<Fallback> {
  try {
    return await requestFallback()
  } catch (error) {
    const failedUrl = /\bhttps?:\/\/[^\s?]+/.exec(`${error}`)?.[0]
    if (!failureCount++ || !failedUrl) throw error
    return import(/* @vite-ignore */ /* webpackIgnore: true */ `${failedUrl}?retry=${failureCount}`)
  }
}

/** Reverses `encodeModule` in scripts/build/module-text.mjs, which describes the encoding. */
function decodeModule(): Uint8Array<ArrayBuffer> {
  const bytes = new TextEncoder().encode(encodedModule)
  let byteCount = 0
  for (let index = 0, { length } = bytes; index < length; ) {
    const digit = (bytes[index++] as number) - 35
    const value = digit < 89 ? digit : (digit - 88) * 89 + (bytes[index++] as number) - 35
    bytes[byteCount++] = value - 1
  }
  return bytes.subarray(0, byteCount)
}

/**
 * Compiles synchronously. `WebAssembly.compile` completes on the real clock, so a first call under
 * fake timers would not be sent.
 */
export function loadEngine(
  startInstance: (instantiate: Instantiate) => void,
): Instantiate | Promise<Instantiate> {
  try {
    const module = new WebAssembly.Module(decodeModule())
    const instantiate: Instantiate = (imports) => new WebAssembly.Instance(module, imports).exports
    // WebKit enforces a CSP only when it instantiates a module.
    startInstance(instantiate)
    return instantiate
  } catch {
    // Under a CSP, `WebAssembly.validate` still returns true, so trying is the only test.
    return importFallback().then((fallback) => fallback.default)
  }
}
