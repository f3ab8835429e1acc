// Bundles the checkouts in ../apps against the built package, with each framework's warnings on.

import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { compileFunction } from 'node:vm'
import { build } from 'esbuild'

const appsDirectory = fileURLToPath(new URL('../apps', import.meta.url))
const react18Directory = fileURLToPath(new URL('../react-18', import.meta.url))

function getReact18Aliases() {
  const directories = ['react', 'react-dom'].map((name) => [
    name,
    join(react18Directory, 'node_modules', name),
  ])
  if (!directories.every(([, directory]) => existsSync(directory))) {
    execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], {
      cwd: react18Directory,
    })
  }
  return Object.fromEntries(directories)
}

const noWasmPlugin = {
  name: 'no-wasm',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^steadfetch$/ }, ({ kind, resolveDir }) =>
      bundler.resolve('steadfetch/no-wasm', { kind, resolveDir }),
    ),
}

async function bundleSource(contents, { react18, wasm = true }, options) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: appsDirectory },
    bundle: true,
    write: false,
    alias: react18 ? getReact18Aliases() : {},
    plugins: wasm ? [] : [noWasmPlugin],
    define: {
      'process.env.NODE_ENV': '"development"',
      __VUE_OPTIONS_API__: 'true',
      __VUE_PROD_DEVTOOLS__: 'false',
      __VUE_PROD_HYDRATION_MISMATCH_DETAILS__: 'true',
    },
    ...options,
  })
  return outputFiles[0].text
}

/** The page's script, for a variant: `{ app, react18, wasm }`. */
export const bundlePage = (variant) =>
  bundleSource(`import { mountApp } from './${variant.app}.js'; mountApp()`, variant, {
    format: 'esm',
    minifyWhitespace: true,
  })

/** A function from props to the variant's HTML, which runs in this process. */
export async function loadRenderer(variant) {
  const code = await bundleSource(`export * from './${variant.app}-server.js'`, variant, {
    format: 'cjs',
    platform: 'node',
  })
  const module = { exports: {} }
  const loadModule = compileFunction(code, ['module', 'exports', 'require'])
  loadModule(module, module.exports, createRequire(import.meta.url))
  return module.exports.renderHtml
}
