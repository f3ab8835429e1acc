import { createApi, sendRequest } from './steadfetch.js'

export function createRequester(options) {
  const api = createApi(options)
  return (url, call) => sendRequest(api, url, call)
}
