import { createPostOptions, loadClient, measureDuration } from './calls.js'
import { assertOrder, createOrder } from './payloads.js'
import { waitForDelay } from './sampling.js'

/** The delay in which a new renderer process completes its start-up. */
const SETTLE_MS = 80

/** The ms to load the client's script, and from creating its client to the first response. */
export async function measureFirstCall(id, bytes) {
  const json = createOrder(bytes)
  await waitForDelay(SETTLE_MS)
  let client
  const script = await measureDuration(async () => {
    client = await loadClient(id)
  })
  client.startFramework?.()
  const call = await measureDuration(async () => {
    assertOrder(
      await client.createRequester()(`/api/orders?bytes=${bytes}`, createPostOptions(json)),
      bytes,
    )
  })
  return { script, call }
}
