import { createApi, sendRequest } from './steadfetch.js'

/** Each request is an operation of its own, which is durable if it is given a `name`. */
export function createRequester() {
  const api = createApi()
  return (url, call, name) => api.operation(name).run((http) => sendRequest(http, url, call))
}
