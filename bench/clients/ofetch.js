import { ofetch } from 'ofetch'
import { createKeyHeader, getFullJitterDelay, RETRY_COUNT, TIMEOUT_MS } from './shared.js'

export function createRequester() {
  const api = ofetch.create({
    // ofetch sets no timer for a call that has a signal.
    timeout: TIMEOUT_MS,
    retry: RETRY_COUNT,
    // `options.retry` counts down.
    retryDelay: ({ options }) => getFullJitterDelay(RETRY_COUNT - options.retry + 1),
  })
  return (url, { method, json, body, signal }) =>
    api(url, { method, body: json ?? body, signal, headers: createKeyHeader(method) })
}
