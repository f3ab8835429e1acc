// When a form or a file has the same fingerprint as an unresolved write.

import { assertEqual, assertRejects, createFastRetryClient, test } from '../../harness.js'

const LARGE_FILE_BYTES = 2 ** 23 + 1

/** Returns a File of zero bytes, except for a 1 at `markedIndex`. */
function createFile(size, { markedIndex = -1, name = 'scan', lastModified = 1 } = {}) {
  const bytes = new Uint8Array(size)
  bytes[markedIndex] = 1
  return new File([bytes], name, { lastModified })
}

/** Leaves `first` unresolved, and returns 'same' or 'other' for each of `others`. */
async function compareFingerprints(first, ...others) {
  const fetch = async () => new Response(null, { status: 504 })
  const { run } = createFastRetryClient({
    idempotency: true,
    retry: false,
    breaker: false,
    fetch,
  }).operation()
  await assertRejects(run(first), { kind: 'http', outcome: 'unknown' })
  const kinds = []
  for (const other of others) kinds.push((await assertRejects(run(other))).kind)
  return kinds.map((kind) => ({ http: 'same', unresolved: 'other' })[kind])
}

const createUploadAction = (body) => (http) => http.post('/uploads', { body })

function createForm(value) {
  const form = new FormData()
  form.set('field', value)
  return form
}

test('a multipart Request is fingerprinted by its fields, not its boundary', async () => {
  const createFormAction = (value) => (http) =>
    http(new Request('/uploads', { method: 'POST', body: createForm(value) }))
  assertEqual(
    await compareFingerprints(createFormAction('a'), createFormAction('a'), createFormAction('b')),
    ['same', 'other'],
  )
})

test('a File over 8 MiB is fingerprinted by its size, date, and first and last bytes', async () => {
  const files = [
    createFile(LARGE_FILE_BYTES),
    createFile(LARGE_FILE_BYTES, { markedIndex: 2 ** 16 }),
    createFile(LARGE_FILE_BYTES, { markedIndex: 2 ** 16 - 1 }),
    createFile(LARGE_FILE_BYTES, { markedIndex: LARGE_FILE_BYTES - 2 ** 16 }),
    createFile(LARGE_FILE_BYTES, { lastModified: 2 }),
    createFile(LARGE_FILE_BYTES + 1),
  ]
  assertEqual(await compareFingerprints(...files.map(createUploadAction)), [
    'same',
    'other',
    'other',
    'other',
    'other',
  ])
})

test('a File over 8 MiB is fingerprinted by its name too, in a form or alone', async () => {
  const files = [
    createFile(LARGE_FILE_BYTES),
    createFile(LARGE_FILE_BYTES),
    createFile(LARGE_FILE_BYTES, { name: 'another' }),
  ]
  assertEqual(
    await compareFingerprints(...files.map(createForm).map(createUploadAction)),
    ['same', 'other'],
    'In a form',
  )
  assertEqual(
    await compareFingerprints(...files.map(createUploadAction)),
    ['same', 'other'],
    'Alone',
  )
})

test('a smaller File, and any Blob, is fingerprinted by its whole content', async () => {
  const createVariants = (size) =>
    [{}, { lastModified: 2 }, { markedIndex: 2 ** 22 }].map((options) => createFile(size, options))
  const blobs = createVariants(LARGE_FILE_BYTES).map((file) => new Blob([file]))
  for (const bodies of [createVariants(LARGE_FILE_BYTES - 1), blobs]) {
    assertEqual(await compareFingerprints(...bodies.map(createUploadAction)), ['same', 'other'])
  }
})

test('a long text has the fingerprint of its UTF-8 bytes, wherever its characters fall', async () => {
  for (const character of ['a', 'é', '€', '😀', '\ud83d']) {
    for (const prefix of ['', 'a', 'aa', 'aaa']) {
      const text = prefix + character.repeat(40_000)
      const bodies = [text, new TextEncoder().encode(text), `${text.slice(0, -1)}b`]
      const results = await compareFingerprints(...bodies.map(createUploadAction))
      assertEqual(results, ['same', 'other'], JSON.stringify(prefix + character))
    }
  }
})
