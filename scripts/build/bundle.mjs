// Bundles the package's entries, as ES modules and CommonJS, and copies their type declarations.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join, posix } from 'node:path'
import { build } from 'esbuild'
import { ROOT_DIRECTORY, runTool } from '../shell.mjs'
import { ENTRIES } from './modules.mjs'

const EXTENSIONS = { esm: 'js', cjs: 'cjs' }

/** Jest's jsdom hides the text codecs. Bundlers ignore `module.require`, unlike `require`. */
const TEXT_CODECS = `const { TextDecoder, TextEncoder } = globalThis.TextDecoder ? globalThis : module.require('node:util');`

const { peerDependencies } = JSON.parse(readFileSync(join(ROOT_DIRECTORY, 'package.json'), 'utf8'))

const getFallbackName = (module) => (module === 'client' ? 'fallback' : `${module}-fallback`)

function bundleFile(source, outputPath, format, options) {
  return build({
    absWorkingDir: ROOT_DIRECTORY,
    entryPoints: [source],
    outfile: `${outputPath}.${EXTENSIONS[format]}`,
    bundle: true,
    format,
    // For CommonJS, this lists the exports in the form that lets an ES module import them by name.
    platform: format === 'esm' ? 'neutral' : 'node',
    mainFields: ['module', 'main'],
    target: 'es2022',
    supported: { 'dynamic-import': format === 'esm' },
    external: [...Object.keys(peerDependencies), 'node:*', 'steadfetch'],
    preserveSymlinks: true,
    minifySyntax: true,
    logLevel: 'error',
    ...options,
  })
}

function bundleEntry(name, format, outputDirectory) {
  const { source = name, module, engine = 'wasm' } = ENTRIES[name]
  const aliases = {
    '#bindings': `build/${module}/bindings.js`,
    '#wasm': `build/${module}/encoded.js`,
    '#engine': `js/wasm/engine-${engine}.ts`,
  }
  const resolveAlias = ({ path }) => {
    if (!module) throw new Error(`The entry ${name} imports ${path}, but has no wasm module`)
    return path === '#fallback'
      ? { path: `./${getFallbackName(module)}.${EXTENSIONS[format]}`, external: true }
      : { path: join(ROOT_DIRECTORY, aliases[path]) }
  }
  return bundleFile(`js/entries/${source}.ts`, join(outputDirectory, name), format, {
    // gzip starts a new Huffman table only occasionally, so the encoded module compresses best at one end.
    inject: module && engine === 'wasm' ? [aliases['#wasm']] : [],
    define: {
      // Without the query, Vite's library mode would inline the asset.
      FALLBACK_ASSET_PATH: JSON.stringify(`./${getFallbackName(module)}.js?no-inline`),
      ...(format === 'cjs' && { 'import.meta.env': 'undefined', 'import.meta.url': 'undefined' }),
    },
    banner: { js: format === 'cjs' && module ? `'use strict';${TEXT_CODECS}` : '' },
    plugins: [
      { name: 'aliases', setup: (plugin) => plugin.onResolve({ filter: /^#/ }, resolveAlias) },
    ],
  })
}

/** Copies the declarations that the entries reach. A package.json marks the CommonJS copy. */
function copyTypes(entryNames, outputDirectory) {
  runTool('typescript/bin/tsc', [])
  const paths = new Set(entryNames.map((name) => `entries/${ENTRIES[name].source ?? name}`))
  for (const path of paths) {
    const text = readFileSync(join(ROOT_DIRECTORY, 'build/types', `${path}.d.ts`), 'utf8')
    for (const [, imported] of text.matchAll(/(?:from |import\()['"](\.[\w./-]+)\.js['"]/g)) {
      paths.add(posix.join(posix.dirname(path), imported))
    }
    for (const directory of ['types', 'types-cjs']) {
      const outputPath = join(outputDirectory, directory, `${path}.d.ts`)
      mkdirSync(dirname(outputPath), { recursive: true })
      writeFileSync(outputPath, text)
    }
  }
  mkdirSync(join(outputDirectory, 'types-cjs'), { recursive: true })
  writeFileSync(join(outputDirectory, 'types-cjs/package.json'), '{ "type": "commonjs" }\n')
}

/** Builds the entries called `entryNames`, and the fallbacks of their modules. */
export async function buildEntries(entryNames, outputDirectory, { skipTypes }) {
  const libraryNames = entryNames.filter((name) => !ENTRIES[name].isExecutable)
  if (!skipTypes) copyTypes(libraryNames, outputDirectory)
  const modules = new Set(entryNames.flatMap((name) => ENTRIES[name].module ?? []))
  const bundles = Object.keys(EXTENSIONS).flatMap((format) => [
    ...(format === 'esm' ? entryNames : libraryNames).map((name) =>
      bundleEntry(name, format, outputDirectory),
    ),
    ...[...modules].map((module) => {
      const outputPath = join(outputDirectory, getFallbackName(module))
      const options = { minifyWhitespace: true }
      return bundleFile(`build/${module}/translated.js`, outputPath, format, options)
    }),
  ])
  await Promise.all(bundles)
}
