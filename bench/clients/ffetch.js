import { createClient } from '@fetchkit/ffetch'
import { adaptFetch, createKeyHeader, RETRY_COUNT, TIMEOUT_MS } from './shared.js'

/** The breaker has no defaults. These are the threshold and first cooldown of steadfetch's. */
const CIRCUIT = { threshold: 5, reset: 1000 }

export function createRequester(options) {
  // Its timeout spans all the attempts.
  const timeout = TIMEOUT_MS * (RETRY_COUNT + 1)
  const api = createClient({ timeout, retries: RETRY_COUNT, circuit: CIRCUIT, ...options })
  return adaptFetch(api, createKeyHeader)
}
