// Builds one wasm module: compiled once, then encoded for inlining and translated by wasm2js.

import { createHash } from 'node:crypto'
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { prepareToolchain, WASM_TARGET } from '../setup.mjs'
import { ROOT_DIRECTORY, runCommand, runTool } from '../shell.mjs'
import { compactModule } from './compact.mjs'
import { linkGlue } from './glue.mjs'
import { encodeModule } from './module-text.mjs'
import { SERVER_SIDE_MODULES } from './modules.mjs'
import { stripPanics, zeroPanicMessages } from './panics.mjs'

/** The features that Rust uses. Safari 16.4, the oldest supported engine, has them all. */
const WASM_FEATURES = ['bulk-memory', 'sign-ext', 'nontrapping-float-to-int'].map(
  (name) => `--enable-${name}`,
)

/** Disables the LLVM passes that trade loads and arithmetic for locals, whose indexes deflate badly. */
const SIZE_RUSTC_FLAGS = ['-enable-pre=false', '-enable-load-pre=false', '-disable-lsr'].map(
  (option) => `-Cllvm-args=${option}`,
)

const SIZE_PASSES = [
  ...['--flatten', '--rereloop', '-Oz', '-Oz', '--flatten', '--rereloop', '-Oz', '-Oz'],
  // Inlining and common subexpressions add locals, so that similar code no longer matches.
  ...['--one-caller-inline-max-function-size', '20', '--skip-pass', 'local-cse'],
]

const runBinaryen = (tool, ...args) =>
  runTool(`binaryen/bin/${tool}`, [...args, ...WASM_FEATURES], { capture: true })

function compileCrate(feature, isForSpeed) {
  const flags = [
    // Paths are embedded in the module's data, so they must be the same on every machine.
    ...[ROOT_DIRECTORY, process.env.CARGO_HOME ?? join(homedir(), '.cargo')].map(
      (path) => `--remap-path-prefix=${path}=`,
    ),
    // The default stack is 1 MiB, which every page would have to allocate.
    '-Clink-arg=-zstack-size=262144',
    // wasm2js has no reference types, and the module is smaller without them.
    '-Ctarget-feature=-reference-types',
  ]
  const targetDirectory = join(ROOT_DIRECTORY, 'target', 'core')
  const linkMapPath = join(targetDirectory, `${feature}.map`)
  runCommand(
    'cargo',
    [
      // Cargo skips link-time optimisation if the manifest lists both crate types.
      ...['rustc', '--crate-type', 'cdylib', '--release', '--locked', '--target', WASM_TARGET],
      ...['--no-default-features', '--features', feature, '--target-dir', targetDirectory],
      ...['--', `-Clink-arg=-Map=${linkMapPath}`],
      ...(isForSpeed ? ['-Copt-level=3'] : SIZE_RUSTC_FLAGS),
    ],
    { env: { ...process.env, CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f') } },
  )
  const wasm = readFileSync(join(targetDirectory, WASM_TARGET, 'release', 'steadfetch.wasm'))
  // The server's messages are sentences too, and it formats them at run time.
  if (!isForSpeed) zeroPanicMessages(wasm, readFileSync(linkMapPath, 'utf8'))
  // The standard library still lists these features, which would make wasm-bindgen use them.
  for (const name of ['reference-types', 'multivalue']) {
    if (wasm.includes(name)) wasm.write('-', wasm.lastIndexOf(name) - 2)
  }
  return wasm
}

/** Runs wasm-opt on `inputPath`, and returns the short names that it gave to imports and exports. */
function runOptimizer(inputPath, outputPath, ...passes) {
  const renames = runBinaryen(
    'wasm-opt',
    ...[inputPath, '-o', outputPath],
    ...['--strip-debug', '--strip-producers', '--strip-target-features'],
    // The lowest addresses are the far end of the stack.
    '--low-memory-unused',
    ...passes,
    '--minify-imports-and-exports-and-modules',
  )
  return JSON.parse(renames)
}

/** Writes core.wasm with the smallest compressed size, and returns what `runOptimizer` does. */
function optimizeForSize(getPath) {
  const [strippedPath, textPath] = [getPath('stripped.wasm'), getPath('core.wat')]
  writeFileSync(strippedPath, stripPanics(readFileSync(getPath('core_bg.wasm'))))
  const renames = runOptimizer(strippedPath, textPath, '--emit-text', ...SIZE_PASSES)
  writeFileSync(textPath, compactModule(readFileSync(textPath, 'utf8')))
  runBinaryen(
    'wasm-opt',
    ...[textPath, '-o', getPath('core.wasm'), '--remove-unused-module-elements'],
    // These levels make the writer optimize, and run no pass that would undo `compactModule`.
    ...['--optimize-level', '2', '--shrink-level', '2'],
  )
  return renames
}

function generateBindings(getPath, isForSpeed) {
  runCommand(join(prepareToolchain(), 'wasm-bindgen'), [
    ...[getPath('compiled.wasm'), '--target', 'bundler'],
    ...['--out-name', 'core', '--out-dir', getPath('')],
  ])
  const renames = isForSpeed
    ? runOptimizer(getPath('core_bg.wasm'), getPath('core.wasm'), '-O1')
    : optimizeForSize(getPath)
  const glue = readFileSync(getPath('core_bg.js'), 'utf8')
  writeFileSync(getPath('bindings.js'), linkGlue(glue, renames))
}

function translateModule(getPath, isForSpeed) {
  const loweredPath = getPath('lowered.wasm')
  runBinaryen(
    'wasm-opt',
    ...[getPath('core.wasm'), '-o', loweredPath, '--llvm-nontrapping-fptoint-lowering'],
  )
  const outputPath = getPath('translated.js')
  runBinaryen('wasm2js', loweredPath, '-o', outputPath, isForSpeed ? '-O1' : '-Oz', '--emscripten')
  appendFileSync(outputPath, '\nexport default instantiate\n')
}

/** Builds the module of the cargo feature `name` into build/`name`, unless it is up to date. */
export function buildModule(name) {
  const getPath = (file) => join(ROOT_DIRECTORY, 'build', name, file)
  prepareToolchain()
  mkdirSync(getPath(''), { recursive: true })
  const isForSpeed = SERVER_SIDE_MODULES.includes(name)
  const wasm = compileCrate(name, isForSpeed)
  const hash = createHash('sha256').update(wasm)
  for (const script of ['wasm.mjs', 'compact.mjs', 'glue.mjs', 'panics.mjs', 'module-text.mjs']) {
    hash.update(readFileSync(new URL(script, import.meta.url)))
  }
  const [digest, digestPath] = [hash.digest('hex'), getPath('inputs.sha256')]
  if (existsSync(digestPath) && readFileSync(digestPath, 'utf8') === digest) return
  writeFileSync(getPath('compiled.wasm'), wasm)
  generateBindings(getPath, isForSpeed)
  writeFileSync(getPath('encoded.js'), encodeModule(readFileSync(getPath('core.wasm'))))
  translateModule(getPath, isForSpeed)
  writeFileSync(digestPath, digest)
}
