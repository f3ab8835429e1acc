import { getInternals } from '../client/internals.js'
import { createError } from '../errors/create-error.js'
import type { Client } from '../types/client.js'

async function waitForInFlightChange(api: Client): Promise<void> {
  let unsubscribe!: () => void
  await new Promise((resolve) => {
    unsubscribe = api.subscribe(resolve)
  })
  unsubscribe()
}

/**
 * Cancels the client's running calls and operations, and deletes operation records, breakers, rate
 * limits and remembered keys. This applies to every client that shares its state through `extend`.
 *
 * @example
 * afterEach(() => resetClient(api))
 */
export async function resetClient(api: Client): Promise<void> {
  const { operations, context } = getInternals(api)
  await operations.resetOperations()
  const { runningCalls } = context.shared
  const cancelledCalls = [...runningCalls]
  for (const call of cancelledCalls)
    call.cancelCall(createError('aborted', 'The client was reset.'))
  while (cancelledCalls.some((call) => runningCalls.has(call))) await waitForInFlightChange(api)
  context.shared.resetState()
}
