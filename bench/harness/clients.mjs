// The measured clients. Each module in bench/clients exports `createRequester(options)`, which
// creates a client and returns `request(url, { method, json, body, signal })`. That resolves with the
// parsed response, rejects on an error status, and sends a fresh idempotency key with each POST.
import { bundleSource } from './bundle.mjs'

const describePeer = (id, label = id) => ({ id, label, module: id, isSteadfetch: false })
const describeEntry = (id, label, overrides) => ({
  id,
  label: `steadfetch ${label}`,
  module: id,
  isSteadfetch: true,
  ...overrides,
})

export const CLIENTS = [
  describePeer('fetch', 'bare fetch'),
  describePeer('ky'),
  describePeer('ofetch'),
  describePeer('axios', 'axios + axios-retry'),
  describePeer('ffetch'),
  describeEntry('client', 'client'),
  describeEntry('api-fetch', '`api.fetch`'),
  describeEntry('operation', 'operation'),
  describeEntry('react', 'React hook'),
  describeEntry('vue', 'Vue hook'),
  describeEntry('no-wasm', 'no-wasm client', {
    module: 'client',
    alias: { steadfetch: 'steadfetch/no-wasm' },
  }),
]

/** Peers with a timeout enforced beside the caller's signal, for the time per call. */
export const TIMEOUT_CLIENTS = [
  describePeer('fetch-timeout', 'bare fetch + a timeout'),
  describePeer('ofetch-timeout', 'ofetch + an enforced timeout'),
]

/** The client with the logger or tracing, and without them in a bundle that has both. */
export const OBSERVED_CLIENTS = [
  describeEntry('unobserved', 'client, beside observed ones'),
  describeEntry('logger', 'client + `createLogger`'),
  describeEntry('otel', 'client + `instrumentClient`'),
]

/** The bare client, for page code that calls its API directly. */
const API_MODULE = { id: 'steadfetch', module: 'steadfetch' }

export const getIds = (clients) => clients.map(({ id }) => id)

export const getClientsExcept = (...ids) => CLIENTS.filter(({ id }) => !ids.includes(id))

/** One bundle for each client, by id, so that no two share code or a wasm instance. */
export async function bundleClients() {
  const bundles = [...CLIENTS, ...TIMEOUT_CLIENTS, ...OBSERVED_CLIENTS, API_MODULE].map(
    async ({ id, module, alias }) => [
      id,
      await bundleSource(`export * from './bench/clients/${module}.js'`, { alias }),
    ],
  )
  return new Map(await Promise.all(bundles))
}
