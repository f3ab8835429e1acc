// Captures a start's arguments, so that they can be compared later even if they are mutated.

import type { ArgumentSignature } from '../operations/start.js'
import { getTypeTag, isFunction, isObject } from '../utils/type-guards.js'

type Fields = Record<string, unknown>

/** Types whose iterator yields their whole content, and can be run again. */
const COLLECTION_TAG = /Array$|^(Map|Set|FormData|URLSearchParams|Headers|FileList)$/

const objectIds = new WeakMap<object, symbol>()

/** A DOM event, or React's wrapper for one. Each click of a double click has its own. */
const isEvent = (value: unknown): boolean => isFunction(Object(value).stopPropagation)

export const isPlainObject = (value: unknown): value is object =>
  isObject(value) && [null, Object.prototype].includes(Object.getPrototypeOf(value))

/** Returns what `value` is compared by: a primitive, an array, or an object that is only fields. */
function toComparable(value: unknown): unknown {
  if (!(isObject(value) || isFunction(value)) || Array.isArray(value)) return value
  const object = value as Fields
  // Large arguments consist of plain data, which skips the slow checks below.
  if (
    object.constructor === Object &&
    !(object.toJSON || object.stopPropagation || object.__v_isRef)
  ) {
    return object
  }
  const tag = getTypeTag(object)
  // A symbol cannot equal the caller's own data.
  const type = Symbol.for(`steadfetch.${tag}`)
  // `FormData` creates a new, empty file for an input with no selection.
  if (isEvent(object) || (tag === 'File' && !object.size)) return type
  // Iterating over a large buffer would block the page, so it is compared by identity.
  if (COLLECTION_TAG.test(tag) && !((object.byteLength as number) > 2 ** 16)) {
    return [type, ...(value as Iterable<unknown>)]
  }
  if (isFunction(object.toJSON)) return [type, object.toJSON()]
  // A Vue ref's own fields hold its cyclic list of subscribers.
  if (object.__v_isRef) return toComparable(object.value)
  // An instance with no enumerable field may have private ones.
  if (tag === 'Object' && (Object.keys(object).length || isPlainObject(object))) {
    return { ...object }
  }
  if (!objectIds.has(object)) objectIds.set(object, Symbol())
  return objectIds.get(object)
}

/** Returns a deep copy of what `value` is compared by. */
function captureValue(value: unknown): unknown {
  const comparable = toComparable(value)
  if (!isObject(comparable)) return comparable
  if (Array.isArray(comparable)) return comparable.map(captureValue)
  const copy = { ...comparable } as Fields
  for (const name of Object.keys(copy)) copy[name] = captureValue(copy[name])
  return copy
}

/** Returns true if `original` equals a result of `captureValue`. The order of fields is ignored. */
function matchesCapture(original: unknown, captured: unknown): boolean {
  if (original === captured) return true
  const value = toComparable(original)
  if (!isObject(value) || !isObject(captured)) return Object.is(value, captured)
  if (Array.isArray(value) !== Array.isArray(captured)) return false
  if (Array.isArray(value)) {
    const items = captured as unknown[]
    return (
      value.length === items.length &&
      value.findIndex((item, index) => !matchesCapture(item, items[index])) < 0
    )
  }
  const names = Object.keys(captured)
  for (const name of names) {
    const field = (value as Fields)[name]
    if (!matchesCapture(field, (captured as Fields)[name])) return false
    if (field === undefined && !(name in value)) return false
  }
  return names.length === Object.keys(value).length
}

/** Arguments that are cyclic, or have a getter that throws, equal no other start's. */
export function captureArguments(args: unknown[]): ArgumentSignature {
  let content: unknown
  let isEmpty = false
  try {
    isEmpty = args.every(isEvent)
    content = isEmpty ? [] : captureValue(args)
  } catch {
    content = Symbol()
  }
  const matchesArguments = (other: unknown) => {
    try {
      return isEmpty ? (other as unknown[]).every(isEvent) : matchesCapture(other, content)
    } catch {
      return false
    }
  }
  return { content, isEmpty, matchesArguments }
}
