// An operation's record as JavaScript holds it: immutable, and complete, so that it survives a
// trap. Only the core computes its next state, from a cached copy. See src/operation.

import { createInternalError } from '../errors/create-error.js'
import {
  type Action,
  type ActionResult,
  applyAction,
  cacheRecord,
  listUnresolvedIndexes,
  type RecordHeader,
  type Write,
} from '../wasm/generated/client.js'
import { generation } from '../wasm/loader.js'

/** As in src/wasm/operation.rs. */
const CACHE_SIZE = 64

export interface KeyedWrite extends Write {
  key: string | undefined
}

export interface OperationRecord {
  readonly header: RecordHeader
  readonly writes: KeyedWrite[]
}

/** An action's result, with the record after it. */
export interface Transition extends ActionResult {
  record: OperationRecord
}

/** The record at each index of the core's cache. */
let cachedRecords: OperationRecord[] = []
let cacheGeneration = 0
let loadCount = 0

/** Calls `query` with the cache index of `record`. After a trap, it tries once on a new instance. */
export function queryRecord<T>(
  record: OperationRecord,
  query: (cacheIndex: number) => T,
  isRetry?: boolean,
): T {
  try {
    if (cacheGeneration !== generation) cachedRecords = []
    cacheGeneration = generation
    let cacheIndex = cachedRecords.indexOf(record)
    if (cacheIndex < 0) {
      cacheIndex = loadCount++ % CACHE_SIZE
      cacheRecord(cacheIndex, record)
      cachedRecords[cacheIndex] = record
    }
    return query(cacheIndex)
  } catch (cause) {
    if (isRetry) throw createInternalError(cause)
    return queryRecord(record, query, true)
  }
}

/** Applies `action` to `base`. `newKey` is the key for a claimed write that retains none. */
export const transitionRecord = (
  base: OperationRecord,
  action: Action,
  newKey?: string,
): Transition =>
  queryRecord(base, (cacheIndex) => {
    const result = applyAction(cacheIndex, action, Date.now()) as Transition
    const { header, writeCount, changedIndex, changedWrite, hasNewKey } = result
    result.record = base
    if (header) {
      const writes = base.writes.slice(0, writeCount)
      if (changedWrite) {
        const key = hasNewKey ? newKey : writes[changedIndex]?.key
        writes.splice(changedIndex, writeCount > writes.length ? 0 : 1, { ...changedWrite, key })
      }
      result.record = cachedRecords[cacheIndex] = { header, writes }
    }
    return result
  })

/** The writes whose outcome is unknown, and that the record's run has not repeated. */
export const listUnresolvedWrites = (record: OperationRecord): KeyedWrite[] =>
  queryRecord(record, listUnresolvedIndexes).map((index) => record.writes[index] as KeyedWrite)

export const isRetained = ({ outcome }: Pick<Write, 'outcome'>): boolean =>
  outcome === 'unknown' || outcome === 'applied'

let lastId: number | undefined

/** Returns an identifier that is not 0. Each page counts from its own random 52-bit number. */
export function createUniqueId(): number {
  lastId ??= (crypto.getRandomValues(new Uint32Array(1))[0] as number) * 2 ** 20
  return ++lastId
}
