// The modules that the build resolves for each entry, according to the entry's wasm module.

declare module '#bindings' {
  /** Calls `instantiate` with wasm-bindgen's imports, and returns the wrapped exports. */
  export function createBindings(
    instantiate: (imports: WebAssembly.Imports) => WebAssembly.Exports,
  ): { memory: WebAssembly.Memory; reserveArguments(slotCount: number): number }
}

declare module '#wasm' {
  /** The wasm module, as text. */
  export const encodedModule: string
}

declare module '#fallback' {
  /** The same module, translated to JavaScript by wasm2js. */
  export default function instantiate(imports: WebAssembly.Imports): WebAssembly.Exports
}
