// Links wasm-bindgen's JavaScript to a module whose imports and exports wasm-opt has renamed.

import { transformSync } from 'esbuild'

/** A function that the module imports: its name, and its parameters and body. */
const IMPORTED_FUNCTION = /^export function (__\w+)(\(.*[\s\S]*?^\}.*)\n/gm

/** How the glue detects that memory has grown: a real buffer is then detached. */
const DETACHED_CHECK =
  /(cached\w+Memory0)\.(byteLength === 0|buffer\.detached === true.*(?=\) \{))/g

/** The wrapper of a `wire_export!`, which only forwards to the export. */
const WIRE_WRAPPER =
  /^export function (\w+)\(\) \{\n\s*const ret = (wasm\.\w+)\(\);\n\s*return ret >>> 0;\n\}/gm

/** Frees a closure that Rust has leaked. Ours never are, and after a trap it would reach a lost instance. */
const CLOSURE_FINALIZER = /^const CLOSURE_DTORS = [\s\S]*?\)\);$|^ +CLOSURE_DTORS\..*/gm

/** The text decoder and a first use of it, which would keep it in a module that passes no string. */
const DECODER_SET_UP = /^(let cachedTextDecoder = )(.*)\ncachedTextDecoder\.decode\(\);$/m

/**
 * Returns the source of `#bindings`. `renames` is what wasm-opt printed. The glue's state is local
 * to `createBindings`, so that an instance that replaces a trapped one shares nothing with it.
 */
export function linkGlue(glue, renames) {
  const exportNames = new Map(renames.exports)
  // wasm2js does not detach the old buffer.
  const source = glue
    .replace(CLOSURE_FINALIZER, '')
    .replace(DECODER_SET_UP, '$1/* @__PURE__ */ $2')
    .replace(DETACHED_CHECK, '$1.buffer !== wasm.memory.buffer')
    .replace(/\bwasm\.(\w+)/g, (_, name) => `wasm.${exportNames.get(name) ?? name}`)
  const functions = new Map(
    [...source.matchAll(IMPORTED_FUNCTION)].map(([, name, body]) => [name, body]),
  )
  const imports = renames.imports.map(([, name, shortName]) => {
    if (!functions.has(name)) throw new Error(`wasm-bindgen generated no function for ${name}`)
    return shortName + functions.get(name)
  })
  const wireExports = [...source.matchAll(WIRE_WRAPPER)].map(([, name, raw]) => `${name}: ${raw}`)
  const rest = source.replace(IMPORTED_FUNCTION, '').replace(WIRE_WRAPPER, '')
  const wrappers = [...rest.matchAll(/^export (?:class|function) (?!_)(\w+)/gm)].map(
    ([, name]) => name,
  )
  const members = [`memory: wasm.${exportNames.get('memory')}`, ...wireExports, ...wrappers]
  const body = `${rest.replace(/^export /gm, '')}\nwasm = instantiate({ a: { ${imports.join(',\n')} } })`
  // A bundler removes unused declarations only at the top level, so that is done before they are nested.
  const { code } = transformSync(`${body}\nreturnBindings({ ${members.join(', ')} })`, {
    treeShaking: true,
  })
  return `export function createBindings(instantiate) {\n${code.replace('returnBindings', 'return ')}}\n`
}
