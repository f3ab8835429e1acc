// Encodes a wasm module as printable ASCII, which every bundler copies unchanged.
//
// Base64 would hide the module's repetition from the server's gzip or Brotli, and compressing it
// beforehand would make each page inflate it in JavaScript. Here, a byte always has the same one
// or two characters, so the text compresses almost as well as the module itself.

/** The code of `#`, the character for the digit 0. */
const FIRST_CHARACTER = 35

/** A value below this is one digit. Any other is a digit from `RADIX` up, and its remainder. */
const RADIX = 89

function encodeByte(byte) {
  // The offset gives one of the frequent bytes, 0xff, a single digit.
  const value = (byte + 1) % 256
  const digits = value < RADIX ? [value] : [RADIX - 1 + Math.floor(value / RADIX), value % RADIX]
  return String.fromCharCode(...digits.map((digit) => FIRST_CHARACTER + digit))
}

/** Returns the source of `#wasm`. `decodeModule` in js/wasm/engine-wasm.ts decodes it. */
export const encodeModule = (wasm) =>
  `export const encodedModule = ${JSON.stringify(Array.from(wasm, encodeByte).join(''))}\n`
