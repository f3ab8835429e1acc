import axios from 'axios'
import axiosRetry, { isRetryableError, retryAfter } from 'axios-retry'
import { createKeyHeader, getFullJitterDelay, RETRY_COUNT, TIMEOUT_MS } from './shared.js'

export function createRequester() {
  // Its default adapter, XMLHttpRequest, would bypass the stubbed fetch.
  const api = axios.create({ adapter: 'fetch', timeout: TIMEOUT_MS })
  axiosRetry(api, {
    retries: RETRY_COUNT,
    retryCondition: isRetryableError,
    retryDelay: (retry, error) => Math.max(getFullJitterDelay(retry), retryAfter(error)),
    shouldResetTimeout: true,
  })
  return async (url, { method, json, body, signal }) => {
    const headers = createKeyHeader(method)
    return (await api.request({ url, method, data: json ?? body, signal, headers })).data
  }
}
