// Registers, lists and runs the tests of a spec, inside a page or a Node worker.

const registeredTests = []

/** Registers a test: `test(name, body)` or `test(name, options, body)`. */
export function test(name, ...rest) {
  const body = rest.pop()
  if (registeredTests.some((other) => other.name === name)) {
    throw new Error(`Duplicate test name "${name}"`)
  }
  registeredTests.push({ name, options: rest[0] ?? {}, body })
}

const importSpec = (spec) => import(`../specs/${spec}`)

export const formatError = (error) =>
  [
    `${error?.name}: ${error?.message}`,
    error?.kind && `kind ${error.kind}, outcome ${error.outcome}, attempts ${error.attempts}`,
    error?.cause && `cause: ${error.cause}`,
    error?.stack?.replace(`${error.name}: ${error.message}\n`, ''),
  ]
    .filter(Boolean)
    .join('\n')

/** Resolves with `{ tests }`. A spec that throws on import is listed as one failed test. */
export async function listTests(specs) {
  const tests = []
  for (const spec of specs) {
    try {
      await importSpec(spec)
    } catch (error) {
      tests.push({ spec, name: 'imports', error: formatError(error), options: {} })
    }
    tests.push(...registeredTests.splice(0).map(({ name, options }) => ({ spec, name, options })))
  }
  return { tests }
}

/** Runs one test with `context` as its `t`. Rejects if it fails or leaves an uncaught error. */
export async function runTest(spec, name, context) {
  // Captured now, because the test may replace the global.
  const nativeSetTimeout = setTimeout
  const waitForDelay = (ms) => new Promise((resolve) => nativeSetTimeout(resolve, ms))
  await importSpec(spec)
  await registeredTests.find((test) => test.name === name).body(context)

  // Unhandled rejections, and their later handling, are reported several tasks late.
  const { uncaughtErrors } = context
  await waitForDelay(10)
  for (let poll = 0; poll < 100 && uncaughtErrors.length > 0; poll++) await waitForDelay(10)
  if (uncaughtErrors.length > 0) throw new Error(`Uncaught ${formatError(uncaughtErrors[0])}`)
}
