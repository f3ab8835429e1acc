// The shared parts of the cases for docs/migrating.md. A case is named after its row's first option.
// Both libraries call a route that has `responses`, with `peerOptions` or `steadfetchOptions`, and
// `getObservation({ data, error, requests, logged })` must return `expected` for each. Options may
// be a function of `{ log, url, otherUrl, bodyOption }`.

export const POST = { method: 'post' }
export const BIG_INTEGER = 9007199254740993n
export const FAIL_ONCE = [{ status: 503 }, {}]
export const LARGE_BODY = { text: JSON.stringify('x'.repeat(998)) }

export const countRequests = ({ requests }) => requests.length
export const getData = ({ data }) => data
export const getLogged = ({ logged }) => logged
const getLastLogged = ({ logged }) => logged.at(-1)
export const getBody = ({ requests }) => requests[0].body
export const getQuery = ({ requests }) => decodeURIComponent(requests[0].url.split('?')[1])
export const getHeader =
  (name) =>
  ({ requests }) =>
    requests.map(({ headers }) => headers[name])
export const hasFailed = ({ error }) => !!error
export const getErrorMessage = ({ error }) => error.message
export const useInBoth = (options) => ({ peerOptions: options, steadfetchOptions: options })

export const createLoggingFetch = (log, field) => (input, init) => {
  log(field ? init?.[field] : 'fetch')
  return fetch(input, init)
}

export const ABORT_CASE = {
  ...useInBoth({ signal: AbortSignal.abort() }),
  getObservation: (result) => [hasFailed(result), countRequests(result)],
  expected: [true, 0],
}
export const BASE_URL_CASE = {
  path: 'orders',
  steadfetchOptions: ({ url }) => ({ baseUrl: url }),
  getObservation: ({ requests }) => requests[0].url.split('/').at(-1),
  expected: 'orders',
}
export const DOWNLOAD_CASE = {
  responses: LARGE_BODY,
  ...useInBoth(({ log }) => ({
    onDownloadProgress: (event) => log(event.loaded ?? event.transferredBytes),
  })),
  getObservation: getLastLogged,
  expected: 1000,
}
export const UPLOAD_CASE = {
  ...useInBoth(({ log, bodyOption }) => ({
    ...POST,
    [bodyOption]: 'x'.repeat(1000),
    onUploadProgress: (event) => log(event.loaded ?? event.transferredBytes),
  })),
  getObservation: getLastLogged,
  expected: 1000,
}
export const createTimeoutCase = (peerOptions, steadfetchOptions) => ({
  responses: { hang: true },
  peerOptions,
  steadfetchOptions,
  getObservation: hasFailed,
  expected: true,
})
export const createRetryCase = (peerOptions, steadfetchOptions, responses, expected) => ({
  responses,
  peerOptions: { retry: { delay: () => 0, ...peerOptions } },
  steadfetchOptions: { retry: { delay: () => 0, ...steadfetchOptions } },
  getObservation: countRequests,
  expected,
})
