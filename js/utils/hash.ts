// A 53-bit hash that distinguishes requests. It is not in Rust because bodies never enter wasm
// memory, and is not `crypto.subtle`, which plain-HTTP pages lack and which cannot stream.
// The journal stores these hashes, so changing the algorithm changes its format.

import { isString } from './type-guards.js'

/** A Blob is read in slices of this many bytes, and is never in memory whole. */
const SLICE_SIZE = 2 ** 22

/** Reading a larger File would delay its upload, so its name, size, date and ends identify it. */
const LARGE_FILE_SIZE = 2 ** 23
const SAMPLE_SIZE = 2 ** 16

const encoder = /* @__PURE__ */ new TextEncoder()

/** Text is encoded into this, a piece at a time, which is several times faster than `encode`. */
const TEXT_BUFFER_SIZE = 2 ** 14
const textBuffer = /* @__PURE__ */ new Uint8Array(TEXT_BUFFER_SIZE)

/** A part's last bytes, one in each word, followed by its length and 0. */
const tailWords = /* @__PURE__ */ new Int32Array(5)

export class Hash {
  #low = 1
  #high = 2

  /** Adds `part` and its length, so that the boundaries between parts affect the hash. */
  addPart(part: string | Uint8Array<ArrayBuffer>): this {
    const isText = isString(part)
    let tail = isText ? [] : this.#mixBytes(part, part.length)
    let byteCount = isText ? 0 : part.length
    for (let start = 0; isText && start < part.length; ) {
      // The piece cannot fit whole, so the encoder never reaches a surrogate pair that it splits.
      const piece = part.slice(start, start + TEXT_BUFFER_SIZE + 1)
      textBuffer.set(tail)
      const { read, written } = encoder.encodeInto(piece, textBuffer.subarray(tail.length))
      tail = this.#mixBytes(textBuffer, tail.length + written)
      byteCount += written
      start += read
    }
    tailWords.fill(0).set(tail)
    tailWords[tail.length] = byteCount
    this.#mixWords(tailWords, tail.length + 2)
    return this
  }

  async addBlob(blob: Blob): Promise<void> {
    const { name, size, lastModified } = blob as File
    const addSlice = async (start: number, length: number) =>
      this.addPart(new Uint8Array(await blob.slice(start, start + length).arrayBuffer()))
    if (size > LARGE_FILE_SIZE && lastModified) {
      this.addPart(`${size} ${lastModified} ${name}`)
      await addSlice(0, SAMPLE_SIZE)
      await addSlice(size - SAMPLE_SIZE, SAMPLE_SIZE)
    } else for (let start = 0; start < size; start += SLICE_SIZE) await addSlice(start, SLICE_SIZE)
  }

  get value(): number {
    return (this.#high >>> 11) * 2 ** 32 + (this.#low >>> 0)
  }

  /** Mixes the whole words among the first `byteCount` of `bytes`, and returns the bytes after them. */
  #mixBytes(bytes: Uint8Array<ArrayBuffer>, byteCount: number): ArrayLike<number> {
    const wordCount = byteCount >> 2
    this.#mixWords(new Int32Array(bytes.buffer, 0, wordCount), wordCount)
    return bytes.subarray(wordCount * 4, byteCount)
  }

  #mixWords(words: Int32Array, wordCount: number): void {
    let low = this.#low
    let high = this.#high
    for (let index = 0; index < wordCount; index++) {
      low = Math.imul(low ^ (words[index] as number), 0x9e3779b1)
      low ^= low >>> 15
      high = Math.imul(high + low, 0x85ebca77)
      high ^= high >>> 13
      low = (low + high) | 0
    }
    this.#low = low
    this.#high = high
  }
}

/** Hashes a list of strings. */
export const hashTexts = (...texts: string[]): number =>
  texts.reduce((hash, text) => hash.addPart(text), new Hash()).value

/** A faster 53-bit hash, for identifiers that are never stored. */
export function getTextId(text: string): number {
  let low = 1
  let high = 2
  for (let index = 0; index < text.length; index++) {
    low = Math.imul(low ^ text.charCodeAt(index), 0x9e3779b1)
    low ^= low >>> 15
    high = Math.imul(high + low, 0x85ebca77)
    high ^= high >>> 13
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0)
}
