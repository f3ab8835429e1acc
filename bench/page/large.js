import { createPostOptions, loadClient, measureDuration, withFetch } from './calls.js'
import { assertOrder, BODY_BYTES, createOrder } from './payloads.js'
import { waitForDelay } from './sampling.js'

const CHUNK_BYTES = 1_000_000
const BLOB_READERS = ['arrayBuffer', 'bytes', 'stream', 'text']

const requests = {}
let file

/** Creates each client in `ids`, and makes one small call through it. */
export async function warmUpClients(ids) {
  for (const id of ids) {
    requests[id] = (await loadClient(id)).createRequester()
    await requests[id](
      `/api/orders?bytes=${BODY_BYTES.small}`,
      createPostOptions(createOrder(BODY_BYTES.small)),
    )
  }
}

/** Runs garbage collection, where the engine exposes it. */
export async function collectGarbage() {
  globalThis.gc?.()
  await waitForDelay(20)
}

/** The ms to fetch and parse an order of the given size. */
export function measureDownload(id, bytes) {
  const { signal } = new AbortController()
  return measureDuration(async () => {
    assertOrder(await requests[id](`/api/orders?bytes=${bytes}`, { method: 'GET', signal }), bytes)
  })
}

/** Writes the File to upload. It is on disk, as one that a user picks is. */
export async function createFile(bytes) {
  const directory = await navigator.storage.getDirectory()
  const handle = await directory.getFileHandle('upload.bin', { create: true })
  const writer = await handle.createWritable()
  const chunk = new Uint8Array(CHUNK_BYTES).fill(7)
  for (let written = 0; written < bytes; written += CHUNK_BYTES) await writer.write(chunk)
  await writer.close()
  file = await handle.getFile()
}

/** Counts the bytes of every Blob that scripts read while `action` runs. */
async function countBlobBytesRead(action) {
  let bytes = 0
  const originals = BLOB_READERS.map((name) => [name, Blob.prototype[name]])
  for (const [name, read] of originals) {
    Blob.prototype[name] = function (...args) {
      bytes += this.size
      return read.apply(this, args)
    }
  }
  try {
    await action()
  } finally {
    Object.assign(Blob.prototype, Object.fromEntries(originals))
  }
  return bytes
}

/** Uploads the File. Returns the ms, the type of body that `fetch` received, and the bytes read. */
export async function measureUpload(id) {
  const { signal } = new AbortController()
  const result = {}
  const spyFetch = (input, init, realFetch) => {
    result.bodyDescription =
      init?.body === file ? 'the File' : `a ${(init?.body ?? input).constructor.name}`
    return realFetch(input, init)
  }
  const sendFile = async () => {
    const { received } = await requests[id]('/api/upload', { method: 'POST', body: file, signal })
    if (received !== file.size) throw new Error(`${id} uploaded ${received} of ${file.size} bytes`)
  }
  result.readBytes = await countBlobBytesRead(async () => {
    result.ms = await withFetch(spyFetch, () => measureDuration(sendFile))
  })
  return result
}
