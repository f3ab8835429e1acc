// Round-trips random forms through the client's multipart encoder and busboy.
// The SEED environment variable selects another sequence.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import busboy from 'busboy'
import { createClient } from 'steadfetch'

const SEED = Number(process.env.SEED ?? 1)
const FORM_COUNT = 400
const FRAGMENTS = [
  ...[
    'a',
    'Z',
    '0',
    ' ',
    '"',
    "'",
    ';',
    '=',
    '%22',
    '%',
    '--',
    '\r',
    '\n',
    '\r\n',
    '\r\n\r\n',
    '[]',
  ],
  ...['é', 'имя', '名前', 'اسم', '😀', '\ud800', '$&', '"; filename="x', '\r\nContent-Type: a/b'],
]
const MIME_TYPES = ['', 'text/plain', 'image/png', 'application/vnd.api+json']

function createRandomForm(seed) {
  let state = Math.imul(seed, 0x9e3779b1)
  const getRandomInt = (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor((state / 2 ** 32) * limit)
  }
  const createRandomList = (minLength, maxLength, createItem) =>
    Array.from({ length: minLength + getRandomInt(maxLength - minLength + 1) }, createItem)
  const createRandomText = (minLength) =>
    createRandomList(minLength, 6, () => FRAGMENTS[getRandomInt(FRAGMENTS.length)]).join('')
  const createRandomFile = () => {
    const parts = [
      createRandomText(0),
      new Uint8Array(createRandomList(0, 300, () => getRandomInt(256))),
      createRandomText(0),
    ]
    return new File(parts.slice(getRandomInt(4)), createRandomText(1), {
      type: MIME_TYPES[getRandomInt(MIME_TYPES.length)],
    })
  }
  const form = new FormData()
  for (const name of createRandomList(1, 6, () =>
    getRandomInt(4) ? createRandomText(1) : 'again',
  )) {
    form.append(name, getRandomInt(3) ? createRandomText(0) : createRandomFile())
  }
  return form
}

/** Returns the content type and bytes of each attempt to send `body`. */
async function captureAttempts(body, options) {
  const attempts = []
  const fetch = async (url, init) => {
    const request = new Request(url, init)
    const bytes = Buffer.from(await request.arrayBuffer())
    attempts.push({ type: request.headers.get('Content-Type'), bytes })
    return new Response(null, { status: attempts.length === 1 ? 503 : 200 })
  }
  const api = createClient({ fetch, idempotency: true, retry: { baseDelay: 0 } })
  await api.post('http://127.0.0.1/upload', { body, ...options })
  return attempts
}

async function parseMultipart({ type, bytes }) {
  const parser = busboy({
    headers: { 'content-type': type },
    defParamCharset: 'utf8',
    preservePath: true,
  })
  const parts = []
  parser.on('field', (name, value) => parts.push({ name, value }))
  parser.on('file', (name, stream, { filename, mimeType }) => {
    const createPart = (chunks) => ({ name, filename, mimeType, value: Buffer.concat(chunks) })
    parts.push(stream.toArray().then(createPart))
  })
  await once(parser.end(bytes), 'close')
  return Promise.all(parts)
}

/** Returns the parts that the HTML standard specifies for `form`. */
function getExpectedParts(form) {
  const normalizeNewlines = (text) => text.replace(/\r\n|\r|\n/g, '\r\n')
  const escapeName = (text) => text.replace(/["\r\n]/g, encodeURIComponent)
  const createPart = async ([field, value]) => {
    const name = escapeName(normalizeNewlines(field))
    if (typeof value === 'string') return { name, value: normalizeNewlines(value) }
    const mimeType = value.type || 'application/octet-stream'
    return {
      name,
      filename: escapeName(value.name),
      mimeType,
      value: Buffer.from(await value.arrayBuffer()),
    }
  }
  return Promise.all([...form].map(createPart))
}

test(`${FORM_COUNT} random forms round-trip, with identical bytes on each attempt`, async () => {
  for (let seed = SEED * FORM_COUNT; seed < (SEED + 1) * FORM_COUNT; seed++) {
    const form = createRandomForm(seed)
    const [first, second] = await captureAttempts(form)
    assert.deepEqual(second, first)
    assert.deepEqual(await parseMultipart(first), await getExpectedParts(form))
  }
})

test('any key gives a valid, lowercase, deterministic boundary', async () => {
  const form = createRandomForm(SEED)
  for (const idempotencyKey of ['k', 'MiXeD', '"quoted"; a=b', 'x'.repeat(255)]) {
    const [first] = await captureAttempts(form, { idempotencyKey })
    assert.match(first.type, /^multipart\/form-data; ?boundary=[\da-z'+_.-]{1,70}$/)
    assert.deepEqual((await captureAttempts(form, { idempotencyKey }))[0], first)
    assert.deepEqual(await parseMultipart(first), await getExpectedParts(form))
  }
})

test('a field that contains an earlier upload and its boundary adds no parts', async () => {
  for (const options of [{}, { safe: true }, { idempotencyKey: 'same' }]) {
    const [earlier] = await captureAttempts(createRandomForm(SEED), options)
    const form = new FormData()
    form.append('log', `\r\n${earlier.bytes}`)
    const [sent] = await captureAttempts(form, options)
    assert.deepEqual(
      await parseMultipart(sent),
      await getExpectedParts(form),
      JSON.stringify(options),
    )
  }
})

test('an empty form, an unnamed Blob and an empty file input are encoded as fetch encodes them', async () => {
  const filled = new FormData()
  filled.append('blob', new Blob(['x']))
  filled.append('nothing chosen', new File([], ''))
  for (const form of [new FormData(), filled]) {
    const native = new Response(form)
    const type = native.headers.get('Content-Type')
    const expected = await parseMultipart({ type, bytes: Buffer.from(await native.arrayBuffer()) })
    assert.deepEqual(await parseMultipart((await captureAttempts(form))[0]), expected)
  }
})
