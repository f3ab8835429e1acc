import ky from 'ky'
import { createKeyHeader, getFullJitterDelay, RETRY_COUNT, TIMEOUT_MS } from './shared.js'

export function createRequester() {
  const api = ky.create({
    timeout: TIMEOUT_MS,
    retry: { limit: RETRY_COUNT, methods: ['get', 'post'], delay: getFullJitterDelay },
  })
  return (url, options) => api(url, { ...options, headers: createKeyHeader(options.method) }).json()
}
