// The shortcuts and the `json` option set `Accept`, unless the caller has.

import { createClient } from 'steadfetch'
import { checkEachCase } from '../../../support/case-table.js'
import { assertEqual, createFastRetryClient, test } from '../../harness.js'

export const runsInNode = true

const JSON_TYPE = 'application/json'
const CUSTOM_TYPE = 'application/vnd.api+json'

const getAcceptHeaders = async (route) =>
  (await route.getRequests()).map(({ headers }) => headers.accept)

/** Asserts the `Accept` header that each `[send, expected]` gives. */
const assertAcceptHeaders = (t, cases) =>
  checkEachCase(cases, async ([sendRequest, expected]) => {
    const items = await t.addRoute()
    await sendRequest(items.url)
    assertEqual(await getAcceptHeaders(items), [expected])
  })

test('json() gets JSON from a server that negotiates content, on the first call too', async (t) => {
  const items = await t.addRoute([
    { when: { accept: JSON_TYPE }, json: [1] },
    { text: '<!doctype html>', headers: { 'Content-Type': 'text/html' } },
  ])
  const api = createClient()
  for (let callCount = 0; callCount < 2; callCount++)
    assertEqual(await api.get(items.url).json(), [1])
})

test('each shortcut, and the json option, sets its Accept header', (t) => {
  const api = createClient()
  return assertAcceptHeaders(t, {
    'json()': [(url) => api.get(url).json(), JSON_TYPE],
    'json() on a Request': [(url) => api(new Request(url)).json(), JSON_TYPE],
    'json() on a stream': [(url) => api.get(url, { stream: true }).json(), JSON_TYPE],
    'text()': [(url) => api.get(url).text(), /^text\/\*/],
    'formData()': [(url) => api.get(url).formData().catch(String), /^multipart\/form-data/],
    'bytes()': [(url) => api.get(url).bytes(), '*/*'],
    'the json option': [(url) => api.post(url, { json: {} }), JSON_TYPE],
    'no shortcut': [(url) => api.get(url), '*/*'],
    'api.fetch': [async (url) => (await api.fetch(url)).json(), '*/*'],
  })
})

test("the caller's Accept header is never replaced", (t) => {
  const headers = { ACCEPT: CUSTOM_TYPE }
  const beforeAttempt = (context) => context.headers.set('Accept', CUSTOM_TYPE)
  const senders = {
    'on the call': (url) => createClient().post(url, { json: {}, headers }).json(),
    'on the client': (url) => createClient({ headers }).get(url).json(),
    'from a function': (url) =>
      createClient({ headers: async () => headers })
        .get(url)
        .json(),
    'on a Request': (url) => createClient()(new Request(url, { headers })).json(),
    'from a hook': (url) => createClient({ hooks: { beforeAttempt } }).get(url).json(),
  }
  const cases = Object.entries(senders).map(([label, sendRequest]) => [
    label,
    [sendRequest, CUSTOM_TYPE],
  ])
  return assertAcceptHeaders(t, Object.fromEntries(cases))
})

test('every attempt has the same Accept header, even if a shortcut is called late', async (t) => {
  const items = await t.addRoute([{ status: 503, gate: 'shortcut' }, {}])
  const call = createFastRetryClient().get(items.url)
  await items.waitForRequests()
  await Promise.all([call.json(), t.openGate('shortcut')])
  assertEqual(await getAcceptHeaders(items), ['*/*', '*/*'])
})
