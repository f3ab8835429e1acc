import {
  ABORT_CASE,
  BASE_URL_CASE,
  BIG_INTEGER,
  countRequests,
  createLoggingFetch,
  createTimeoutCase,
  DOWNLOAD_CASE,
  FAIL_ONCE,
  getBody,
  getData,
  getErrorMessage,
  getHeader,
  getLogged,
  getQuery,
  hasFailed,
  LARGE_BODY,
  POST,
  UPLOAD_CASE,
  useInBoth,
} from './migration-cases.mjs'

const parseAsStrings = (_name, value) => (typeof value === 'number' ? `${value}` : value)
const encodeAsJson = (params) => `q=${encodeURIComponent(JSON.stringify(params))}`

export const AXIOS_CASES = {
  url: {
    ...useInBoth({ method: 'delete', headers: { A: 'b' } }),
    getObservation: (result) => [result.requests[0].method, getHeader('a')(result)],
    expected: ['DELETE', ['b']],
  },
  baseURL: { ...BASE_URL_CASE, peerOptions: ({ url }) => ({ baseURL: url }) },
  allowAbsoluteUrls: {
    peerOptions: ({ otherUrl }) => ({ baseURL: otherUrl, allowAbsoluteUrls: false }),
    steadfetchOptions: ({ otherUrl }) => ({ baseUrl: otherUrl }),
    getObservation: countRequests,
    expected: 0,
  },
  data: {
    peerOptions: { ...POST, data: { id: 7 } },
    steadfetchOptions: { ...POST, json: { id: 7 } },
    getObservation: getBody,
    expected: '{"id":7}',
  },
  params: {
    peerOptions: { params: { id: 7, since: new Date(0) } },
    steadfetchOptions: { searchParams: { id: 7, since: new Date(0) } },
    getObservation: getQuery,
    expected: 'id=7&since=1970-01-01T00:00:00.000Z',
  },
  paramsSerializer: {
    peerOptions: { params: { a: { b: 1 } }, paramsSerializer: encodeAsJson },
    steadfetchOptions: { searchParams: { a: { b: 1 } }, stringifySearchParams: encodeAsJson },
    getObservation: getQuery,
    expected: 'q={"a":{"b":1}}',
  },
  transformRequest: {
    peerOptions: { ...POST, data: [BIG_INTEGER], transformRequest: (ids) => `[${ids}]` },
    steadfetchOptions: { ...POST, json: [BIG_INTEGER], stringifyJson: (ids) => `[${ids}]` },
    getObservation: getBody,
    expected: `[${BIG_INTEGER}]`,
  },
  transformResponse: {
    responses: { json: { id: 7 } },
    peerOptions: { parseReviver: parseAsStrings },
    steadfetchOptions: { parseJson: (text) => JSON.parse(text, parseAsStrings) },
    getObservation: getData,
    expected: { id: '7' },
  },
  responseType: {
    responses: { text: 'abc' },
    peerOptions: { responseType: 'arraybuffer' },
    shortcut: 'arrayBuffer',
    getObservation: ({ data }) => data.byteLength,
    expected: 3,
  },
  responseEncoding: {
    responses: {
      base64: 'Y2Fm6Q==',
      headers: { 'Content-Type': 'text/plain; charset=iso-8859-1' },
    },
    peerOptions: { responseEncoding: 'latin1' },
    shortcut: 'text',
    getObservation: getData,
    expected: 'café',
  },
  validateStatus: {
    responses: { status: 404, json: 'missing' },
    peerOptions: { validateStatus: (status) => status < 500 },
    steadfetchOptions: { throwHttpErrors: (status) => status >= 500 },
    getObservation: getData,
    expected: 'missing',
  },
  timeout: createTimeoutCase({ timeout: 50 }, { timeout: 50, retry: false }),
  timeoutErrorMessage: {
    responses: { hang: true },
    peerOptions: { timeout: 50, timeoutErrorMessage: 'Too slow' },
    steadfetchOptions: {
      totalTimeout: 50,
      hooks: {
        beforeError: ({ error }) => (error.kind === 'timeout' ? new Error('Too slow') : error),
      },
    },
    getObservation: getErrorMessage,
    expected: 'Too slow',
  },
  signal: ABORT_CASE,
  withCredentials: {
    peerOptions: ({ log }) => ({
      withCredentials: true,
      adapter: 'fetch',
      env: { fetch: (request) => log(request.credentials) && fetch(request) },
    }),
    steadfetchOptions: ({ log }) => ({
      credentials: 'include',
      fetch: createLoggingFetch(log, 'credentials'),
    }),
    getObservation: getLogged,
    expected: ['include'],
  },
  auth: {
    peerOptions: { auth: { username: 'ada', password: 'secret' } },
    steadfetchOptions: { headers: { Authorization: `Basic ${btoa('ada:secret')}` } },
    getObservation: getHeader('authorization'),
    expected: ['Basic YWRhOnNlY3JldA=='],
  },
  // axios reads the cookie only in a browser, so only steadfetch runs this case.
  xsrfCookieName: {
    responses: FAIL_ONCE,
    steadfetchOptions: ({ log }) => ({ headers: () => ({ 'X-XSRF-TOKEN': `token-${log()}` }) }),
    getObservation: getHeader('x-xsrf-token'),
    expected: ['token-1', 'token-2'],
  },
  onDownloadProgress: DOWNLOAD_CASE,
  onUploadProgress: UPLOAD_CASE,
  maxContentLength: {
    responses: LARGE_BODY,
    peerOptions: { maxContentLength: 999 },
    steadfetchOptions: { maxResponseSize: 999 },
    getObservation: hasFailed,
    expected: true,
  },
  maxRedirects: {
    responses: [{ status: 302, headers: { Location: '?next' } }, {}],
    peerOptions: { maxRedirects: 0 },
    steadfetchOptions: { redirect: 'manual' },
    getObservation: countRequests,
    expected: 1,
  },
  adapter: {
    peerOptions: ({ log }) => ({ adapter: 'fetch', env: { fetch: createLoggingFetch(log) } }),
    steadfetchOptions: ({ log }) => ({ fetch: createLoggingFetch(log) }),
    getObservation: getLogged,
    expected: ['fetch'],
  },
  fetchOptions: {
    peerOptions: ({ log }) => ({
      fetchOptions: { tag: 7 },
      adapter: 'fetch',
      env: { fetch: createLoggingFetch(log, 'tag') },
    }),
    steadfetchOptions: ({ log }) => ({
      fetchOptions: { tag: 7 },
      fetch: createLoggingFetch(log, 'tag'),
    }),
    getObservation: getLogged,
    expected: [7],
  },
  httpAgent: {
    steadfetchOptions: ({ log }) => ({
      retry: false,
      dispatcher: {
        dispatch({ method }) {
          log(method)
          throw new Error('This dispatcher sends nothing')
        },
      },
    }),
    getObservation: (result) => [result.logged, countRequests(result)],
    expected: [['GET'], 0],
  },
  redact: {
    responses: { status: 403, json: 'secret', headers: { 'Set-Cookie': 'id=secret' } },
    peerOptions: { headers: { Authorization: 'secret' }, redact: ['authorization'] },
    steadfetchOptions: { headers: { Authorization: 'secret' }, searchParams: { token: 'secret' } },
    getObservation: ({ error }) => JSON.stringify(error).includes('secret'),
    expected: false,
  },
}
