// Removes what only a panic would use, as wasm-snip does. A panic still traps; on this target
// nothing would print its message. Stable Rust has no flag for this.

import binaryen from 'binaryen'

const PANIC_REPORTING =
  /::(panicking::|fmt::|panic_|rust_oom|handle_alloc_error|raw_vec::(capacity_overflow|handle_error)|(assert|unwrap|expect)_failed|throw_(str|null)|borrow_fail|slice_index_fail)/

/** Code that wasm-bindgen leaves in, though no module reaches it. `spawn_local` tests the context. */
const UNREACHABLE_FUNCTION = /::jspi::(?!.*in_context)|__wbindgen_skip_interpret_calls/

/** An entry point for one shape of closure. Those in use are exported, under the same hash. */
const CLOSURE_ENTRY = /::closures::_::invoke::(h[0-9a-f]{16})/

/** Turns the functions that report panics, and the unreachable ones, into traps. */
export function stripPanics(wasm) {
  const module = binaryen.readBinary(wasm)
  const exported = WebAssembly.Module.exports(new WebAssembly.Module(wasm)).map(({ name }) => name)
  for (let index = 0; index < module.getNumFunctions(); index++) {
    const func = module.getFunctionByIndex(index)
    const { name, body } = binaryen.getFunctionInfo(func)
    const hash = CLOSURE_ENTRY.exec(name)?.[1]
    const isUnused = hash
      ? !exported.some((other) => other.endsWith(hash))
      : UNREACHABLE_FUNCTION.test(name)
    if (body && (isUnused || PANIC_REPORTING.test(name)))
      binaryen.Function.setBody(func, module.unreachable())
  }
  binaryen.setDebugInfo(true)
  return module.emitBinary()
}

/** A source path, a sentence, or the table for printing numbers. The core's own text is none of these. */
const PANIC_MESSAGE = /\.rs\0|[a-z]{2} [a-z`]{2}|0001020304/

/** Zeroes, in place, the constants that only those functions read. `map` is the linker's. */
export function zeroPanicMessages(wasm, map) {
  const module = binaryen.readBinary(wasm)
  const segment = module.getDataSegmentInfo(module.getDataSegment('.rodata'))
  const fileOffset = wasm.indexOf(new Uint8Array(segment.data)) - segment.offset
  const constants = [...map.matchAll(/^ +(\w+) +\w+ +(\w+) +\S*\(\.rodata.*\)$/gm)].map((row) => {
    const [address, size] = row.slice(1).map((hex) => Number.parseInt(hex, 16))
    return { address, bytes: wasm.subarray(address + fileOffset, address + fileOffset + size) }
  })
  const messages = constants.filter(({ bytes }) => PANIC_MESSAGE.test(bytes.toString('latin1')))
  // A panic's location is 16 bytes that start with the address of a path.
  const isLocation = ({ bytes }) =>
    bytes.length === 16 &&
    messages.some((text) => (bytes.readUInt32LE() - text.address) >>> 0 < text.bytes.length)
  for (const { bytes } of [...constants.filter(isLocation), ...messages]) bytes.fill(0)
}
