import { createClient } from 'steadfetch'
import { createOutbox } from 'steadfetch/outbox'
import { accessStore, createFixture, drainOutbox } from '../../../outbox/support/fixtures.js'
import {
  assertEqual,
  assertFields,
  assertOk,
  assertRejects,
  createArray,
  listEffectBodies,
  test,
  UUID_PATTERN,
} from '../../harness.js'

test('an entry is stored strictly, sent with its key, and its response is stored', async (t) => {
  const { route, openOutbox } = await createFixture(t, {
    status: 201,
    json: { id: 7 },
    headers: { Location: '/reports/7' },
  })
  const durabilities = new Set()
  const { put } = IDBObjectStore.prototype
  IDBObjectStore.prototype.put = function (...args) {
    durabilities.add(this.transaction.durability)
    return put.apply(this, args)
  }
  let persistCount = 0
  Object.defineProperty(navigator, 'storage', { value: { persist: async () => persistCount++ } })

  const outbox = openOutbox()
  const entry = await outbox.enqueue(route.url, { json: { n: 1 }, metadata: { title: 'Roof' } })
  assertFields(entry, { status: 'queued', attempts: 0, key: UUID_PATTERN, method: 'POST', size: 7 })
  await outbox.waitForResponse(entry.id)
  await outbox.close()

  const reopened = openOutbox()
  const response = await reopened.waitForResponse(entry.id)
  assertEqual([response.status, response.headers.get('location')], [201, '/reports/7'])
  assertEqual(await response.json(), { id: 7 })
  assertFields((await reopened.listEntries())[0], {
    status: 'succeeded',
    outcome: 'applied',
    attempts: 1,
    metadata: { title: 'Roof' },
    result: { status: 201 },
  })
  const requests = await route.getRequests()
  assertEqual(
    requests.map(({ key, body, headers }) => [key, body, headers['content-type']]),
    [[entry.key, '{"n":1}', 'application/json']],
  )
  assertEqual([[...durabilities], persistCount], [['strict'], 1])
  assertEqual(await accessStore('requests', (store) => store.count()), 0, 'Stored bodies')
})

test('each kind of body arrives as it was when it was enqueued', async (t) => {
  const { route, network, openOutbox } = await createFixture(t)
  network.isOffline = true
  const outbox = openOutbox()
  const bytes = new TextEncoder().encode('bytes')
  const form = new FormData()
  form.append('photo', new File(['pixels'], 'roof.jpg', { type: 'image/jpeg' }))
  const enqueued = [
    outbox.enqueue(route.url, { body: form }),
    outbox.enqueue(route.url, { body: 'žluťoučký', method: 'patch' }),
    outbox.enqueue(route.url, { body: bytes.subarray(1), method: 'PUT' }),
    outbox.enqueue(route.url, { body: new Blob(['a,b'], { type: 'text/csv' }) }),
    outbox.enqueue(route.url, { body: new URLSearchParams({ a: '1 2' }) }),
    outbox.enqueue(route.url, { method: 'DELETE', searchParams: { force: true } }),
  ]
  bytes.fill(0)
  form.append('late', 'field')
  const entries = await Promise.all(enqueued)
  network.isOffline = false
  await drainOutbox(outbox)

  const effects = await route.getEffects()
  assertEqual(
    effects.map(({ method, body, headers }) => [method, body, headers['content-type']]),
    [
      ['POST', /roof\.jpg.*\r\n\r\npixels\r\n--\S+--\r\n$/s, /^multipart\/form-data; boundary=/],
      ['PATCH', 'žluťoučký', /^text\/plain/],
      ['PUT', 'ytes', undefined],
      ['POST', 'a,b', 'text/csv'],
      ['POST', 'a=1+2', /^application\/x-www-form-urlencoded/],
      ['DELETE', '', undefined],
    ],
  )
  assertEqual(
    effects.map(({ key, size }) => [key, size]),
    entries.map(({ key, size }) => [key, size]),
  )
  assertEqual(effects[5].url, `${route.path}?force=true`)
})

test("the client's credentials are computed at send time, and never stored", async (t) => {
  const { route, network, openOutbox } = await createFixture(t)
  network.isOffline = true
  const first = openOutbox({
    headers: { Authorization: 'Bearer secret-1', 'X-Api-Key': 'secret-1' },
    searchParams: { token: 'secret-1' },
  })
  await first.enqueue(route.url, { json: 1, headers: { 'If-Match': '"v1"' }, searchParams: 'a=1' })
  await first.close()
  for (const storeName of ['sessions', 'queues', 'entries', 'requests']) {
    const text = JSON.stringify(await accessStore(storeName, (store) => store.getAll()))
    assertOk(text.length > 2 && !text.includes('secret'), `${storeName} holds ${text}`)
  }

  network.isOffline = false
  await drainOutbox(
    openOutbox({
      headers: () => ({ Authorization: 'Bearer secret-2' }),
      searchParams: { token: 'secret-2' },
    }),
  )
  const [{ headers, url }] = await route.getEffects()
  assertFields(headers, { authorization: 'Bearer secret-2', 'if-match': '"v1"' })
  assertEqual([...new URL(url, location.href).searchParams].sort(), [
    ['a', '1'],
    ['token', 'secret-2'],
  ])
})

test('an id gives the existing entry, and refuses a different request', async (t) => {
  const { route, openOutbox, openTab } = await createFixture(t)
  const outbox = openOutbox()
  const tab = await openTab()
  const enqueueForm = (target, content, options) => {
    const body = new FormData()
    body.append('photo', new File([content], 'roof.jpg'))
    return target.enqueue(route.url, { id: 'report:1', body, ...options })
  }
  const entries = await Promise.all([outbox, outbox, tab.outbox].map((o) => enqueueForm(o, 'a')))
  assertEqual(new Set(entries.map(({ key }) => key)).size, 1, 'Keys')
  await outbox.waitForResponse('report:1')
  assertFields(await enqueueForm(outbox, 'a'), { status: 'succeeded' })
  await assertRejects(enqueueForm(outbox, 'b'), { kind: 'invalid', message: /`id`/ })
  for (const options of [{ method: 'PUT' }, { partition: 'b' }, { headers: { 'If-Match': '1' } }]) {
    await assertRejects(enqueueForm(outbox, 'a', options), { kind: 'invalid' })
  }
  assertEqual((await route.getRequests()).length, 1, 'Requests')
})

test('invalid input is refused, and nothing is stored', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  const createWith = async (clientOptions, options) =>
    createOutbox(createClient(clientOptions), options)
  const clientOptions = { idempotency: true, scope: 'alice' }
  for (const [promise, message] of [
    [createWith({ idempotency: true }, { name: 'a' }), /`scope`/],
    [createWith({ scope: 'alice' }, { name: 'a' }), /`idempotency`/],
    [createWith({ ...clientOptions, idempotency: false }, { name: 'a' }), /`idempotency`/],
    [(async () => createOutbox(undefined, { name: 'a' }))(), /`api`/],
    [createWith(clientOptions), /`options`/],
    [createWith(clientOptions, { name: '' }), /`name`/],
    [createWith(clientOptions, { name: 'a', maxBytes: '1' }), /`maxBytes`/],
    [createWith(clientOptions, { name: 'a', maxSize: 1 }), /`maxSize`/],
  ]) {
    await assertRejects(promise, { kind: 'invalid', message })
  }

  const outbox = openOutbox()
  for (const [options, message] of [
    [{ headers: { authorization: 'Bearer a' } }, /authorization/i],
    [{ headers: [['COOKIE', 'a=b']] }, /cookie/i],
    [{ headers: { 'Idempotency-Key': 'a' } }, /Idempotency-Key/i],
    [{ headers: () => ({}) }, /`headers`/],
    [{ method: 'get' }, /`method`/],
    [{ body: new ReadableStream() }, /`body`/],
    [{ body: { a: 1 } }, /`body`/],
    [{ timeout: 5 }, /`timeout`/],
    [{ id: 7 }, /`id`/],
    [{ partition: {} }, /`partition`/],
    [{ metadata: { callback() {} } }, /`metadata`/],
  ]) {
    const expected = { kind: 'invalid', outcome: 'not-sent', message }
    await assertRejects(outbox.enqueue(route.url, options), expected)
  }
  await assertRejects(outbox.enqueue(new Request(route.url)), { kind: 'invalid' })
  await assertRejects(outbox.waitForResponse('absent'), { kind: 'invalid' })
  await assertRejects(outbox.retryEntry('absent'), { kind: 'invalid' })
  assertEqual(await outbox.listEntries(), [])
  await outbox.close()
  await assertRejects(outbox.enqueue(route.url), { kind: 'invalid', message: /closed/ })
})

test('entries are stored in call order, whatever their bodies take to read', async (t) => {
  const { route, openOutbox } = await createFixture(t)
  const outbox = openOutbox()
  const texts = createArray(12, String)
  const toBody = (text, index) => (index % 2 ? text : new Blob([text]))
  await Promise.all(texts.map(toBody).map((body) => outbox.enqueue(route.url, { body })))
  await outbox.flush()
  assertEqual(await listEffectBodies(route), texts)
})
