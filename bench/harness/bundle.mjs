import { fileURLToPath } from 'node:url'

/** The repository's root, from which `steadfetch` resolves to `dist/` through its own exports. */
export const ROOT_DIRECTORY = fileURLToPath(new URL('../..', import.meta.url))

/** Excludes the JavaScript fallback, which a page loads only where wasm is forbidden. */
const withoutLazyFallback = {
  name: 'without-lazy-fallback',
  setup(bundler) {
    bundler.onResolve({ filter: /fallback[^/]*\.js$/ }, ({ kind }) =>
      kind === 'dynamic-import' ? { external: true } : undefined,
    )
  },
}

/** Bundles a module's source as a production page would, and returns the minified bytes. */
export async function bundleSource(contents, options = {}) {
  // In a fresh clone, this module loads before the npm packages are installed.
  const { build } = await import('esbuild')
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: ROOT_DIRECTORY },
    bundle: true,
    minify: true,
    write: false,
    format: 'esm',
    platform: 'browser',
    logLevel: 'silent',
    define: {
      'process.env.NODE_ENV': '"production"',
      __VUE_OPTIONS_API__: 'false',
      __VUE_PROD_DEVTOOLS__: 'false',
      __VUE_PROD_HYDRATION_MISMATCH_DETAILS__: 'false',
    },
    plugins: [withoutLazyFallback],
    ...options,
  })
  return outputFiles[0].contents
}
