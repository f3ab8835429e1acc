import type { SteadfetchError } from '../errors/steadfetch-error.js'
import type { MaybePromise } from './request.js'

/** One reason why a schema rejected a value. */
export interface SchemaIssue {
  readonly message: string
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined
}

/** The part of [Standard Schema](https://standardschema.dev) that `.json(schema)` uses. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly validate: (
      value: unknown,
    ) => MaybePromise<
      | { readonly value: Output; readonly issues?: undefined }
      | { readonly issues: ReadonlyArray<SchemaIssue> }
    >
  }
}

/** What `.toResult()` resolves with. */
export type Result<T = unknown> =
  { ok: true; data: T; response: Response } | { ok: false; error: SteadfetchError }

/** A promise of a `Response`, with shortcuts to its body. Each sets `Accept`, unless you have. */
export interface ResponsePromise extends Promise<Response> {
  /** The parsed body, checked by a Standard Schema. */
  json<T>(schema: StandardSchema<T>): Promise<T>
  /** The parsed body; `undefined` if it is empty. */
  json<T = unknown>(): Promise<T>
  /**
   * As `json`, but it never rejects.
   * @example
   * const result = await api.get('orders/7').toResult(Order)
   * if (result.ok) show(result.data)
   */
  toResult<T>(schema: StandardSchema<T>): Promise<Result<T>>
  toResult<T = unknown>(): Promise<Result<T>>
  text(): Promise<string>
  blob(): Promise<Blob>
  bytes(): Promise<Uint8Array<ArrayBuffer>>
  arrayBuffer(): Promise<ArrayBuffer>
  formData(): Promise<FormData>
}
