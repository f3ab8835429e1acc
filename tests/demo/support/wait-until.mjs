import { setTimeout as waitForDelay } from 'node:timers/promises'

/** Bounds the duration of a failing test. */
export const TEST_TIMEOUT_MS = Number(process.env.SPEC_TIMEOUT ?? 120_000)

/** Polls until `condition` returns a truthy value, and resolves with that value. */
export async function waitUntil(description, condition) {
  const deadline = Date.now() + TEST_TIMEOUT_MS
  while (Date.now() < deadline) {
    const value = await condition()
    if (value) return value
    await waitForDelay(50)
  }
  throw new Error(`Timed out after ${TEST_TIMEOUT_MS} ms waiting until ${description}.`)
}
