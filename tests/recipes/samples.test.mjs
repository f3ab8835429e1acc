import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { createTemporaryDirectory, ROOT_DIRECTORY, readAllSamples } from './support/manual.mjs'

const compilerOptions = {
  strict: true,
  noEmit: true,
  target: 'es2023',
  module: 'esnext',
  moduleResolution: 'bundler',
  moduleDetection: 'force',
  jsx: 'react-jsx',
  types: ['node'],
  skipLibCheck: true,
}

/** Compiles each sample as a module, in a directory for its page. Errors name the page and line. */
function compileSamples(t, samples) {
  const directory = createTemporaryDirectory(t)
  const fixturesDirectory = join(ROOT_DIRECTORY, 'tests/recipes/fixtures')
  const files = samples.map(({ page, extension, fileName, line, code }) => {
    cpSync(fixturesDirectory, join(directory, page), { recursive: true })
    const file = `${page}/${fileName ?? `${line}.${extension}`}`
    writeFileSync(join(directory, file), '\n'.repeat(line) + code)
    return file
  })
  files.push(join(fixturesDirectory, 'ambient.d.ts'))
  writeFileSync(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }))

  const tscPath = join(ROOT_DIRECTORY, 'node_modules/.bin/tsc')
  const result = spawnSync(tscPath, ['--pretty', 'false'], { cwd: directory, encoding: 'utf8' })
  assert.ifError(result.error)
  const errors = (result.stdout + result.stderr).replace(/\.md\/[\w-]+\.tsx?/g, '.md')
  return { status: result.status, errors }
}

test("the manual's ts and tsx samples type-check under strict", (t) => {
  const samples = readAllSamples()
  const { status, errors } = compileSamples(t, samples)
  assert.equal(status, 0, errors)
  t.diagnostic(`${samples.length} samples`)
})

test('an incorrect sample is reported by its page and line', (t) => {
  const code = "api.get('cart', { timeout: 'soon' })\ncreateClient({ idempotency: 1 })\n"
  const { errors } = compileSamples(t, [{ page: 'docs/bad.md', line: 6, extension: 'ts', code }])
  assert.deepEqual(errors.match(/^\S+\(\d+/gm), ['docs/bad.md(7', 'docs/bad.md(8'])
})
