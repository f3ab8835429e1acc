// An HTML document with a 2xx status, in response to a JSON request, is not the API's response.

import { isSteadfetchError } from 'steadfetch'
import { checkEachCase } from '../../../support/case-table.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  assertRequestCount,
  createFastRetryClient,
  getRejection,
  test,
} from '../../harness.js'

export const runsInNode = true

const LOGIN_PAGE = '<!doctype html><html><body>Sign in</body></html>'
const UNEXPECTED_WRITE = { kind: 'unexpected-response', outcome: 'unknown', status: 200 }

const createHtmlResponse = (text = LOGIN_PAGE, contentType = 'text/html; charset=utf-8') => ({
  text,
  commit: false,
  headers: { 'Content-Type': contentType },
})
const createKeyedClient = () => createFastRetryClient({ idempotency: true })

test("a single-page app's fallback document rejects a JSON write as unknown", (t) => {
  const documents = {
    'a doctype': createHtmlResponse(),
    'an uppercase doctype': createHtmlResponse(
      '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01//EN">',
    ),
    'no doctype': createHtmlResponse('<html lang="en"><head></head></html>'),
    'a BOM and whitespace': createHtmlResponse(`\ufeff\r\n  ${LOGIN_PAGE}`),
    'a leading comment': createHtmlResponse(`<!-- build 7 -->\n${LOGIN_PAGE}`),
    'an uppercase media type': createHtmlResponse(LOGIN_PAGE, 'TEXT/HTML'),
  }
  return checkEachCase(documents, async (response) => {
    const orders = await t.addRoute(response)
    const call = createKeyedClient().post(orders.url, { json: {} })
    const error = await assertRejects(call, UNEXPECTED_WRITE)
    assertOk((await error.response.text()).includes('<'), 'The response is not readable')
  })
})

test('every way to request JSON rejects an HTML document', (t) => {
  const api = createKeyedClient()
  const senders = {
    'the json option': (url) => api.put(url, { json: {} }),
    'the json shortcut': (url) => api.post(url, { body: 'x' }).json(),
    'an Accept header': (url) => api.delete(url, { headers: { accept: 'application/json' } }),
  }
  return checkEachCase(senders, async (sendRequest) =>
    assertRejects(sendRequest((await t.addRoute(createHtmlResponse())).url), UNEXPECTED_WRITE),
  )
})

test('a redirect to a login page rejects, and the message names it without its query', async (t) => {
  const login = await t.addRoute(createHtmlResponse(), { path: '/login' })
  const orders = await t.addRoute({
    status: 302,
    headers: { Location: `${login.url}?state=secret` },
  })
  const { message } = await assertRejects(createKeyedClient().post(orders.url, { json: {} }), {
    ...UNEXPECTED_WRITE,
    message: /redirect.*\/login/i,
  })
  assertOk(!message.includes('secret'), message)
  assertEqual(await orders.getEffects(), [])
})

test('a JSON read rejects an HTML document too', async (t) => {
  const items = await t.addRoute(createHtmlResponse())
  await assertRejects(createKeyedClient().get(items.url).json(), { kind: 'unexpected-response' })
})

test('a body that is only labelled text/html is accepted', async (t) => {
  const api = createKeyedClient()
  const orders = await t.addRoute([createHtmlResponse('OK'), createHtmlResponse('{"id":7}')])
  assertEqual(await (await api.post(orders.url, { json: {} })).text(), 'OK')
  assertEqual(await api.post(orders.url, { json: {} }).json(), { id: 7 })
  await orders.setResponses(createHtmlResponse(''))
  assertOk((await api.post(orders.url, { json: {} })).ok)
  await assertRequestCount(orders, 3)
})

test('an HTML document is accepted when the request did not accept JSON', (t) => {
  const api = createKeyedClient()
  const senders = {
    'a read as text': (url) => api.get(url).text(),
    'a form post': async (url) => (await api.post(url, { body: new URLSearchParams() })).text(),
    'Accept: text/html': (url) =>
      api.post(url, { json: {}, headers: { Accept: 'text/html' } }).text(),
    'api.fetch': async (url) => (await api.fetch(url)).text(),
  }
  return checkEachCase(senders, async (sendRequest) =>
    assertEqual(await sendRequest((await t.addRoute(createHtmlResponse())).url), LOGIN_PAGE),
  )
})

test('an HTML error page keeps the kind http', async (t) => {
  const orders = await t.addRoute({ ...createHtmlResponse(), status: 403 })
  const error = await getRejection(createKeyedClient().post(orders.url, { json: {} }))
  assertOk(isSteadfetchError(error))
  assertFields(error, { kind: 'http', outcome: 'rejected', data: LOGIN_PAGE })
})
