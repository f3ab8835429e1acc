// A queued run and a retry call `fn` later, by when the caller may have reset or edited its form.

import type { ArgumentSignature } from '../operations/start.js'
import type { OperationClient } from '../types/client.js'
import { noop } from '../utils/listeners.js'
import { isObject } from '../utils/type-guards.js'
import { captureArguments, isPlainObject } from './argument-signature.js'
import type { OperationFunction } from './types.js'

/** Copies arrays and plain objects. Unlike `structuredClone`, it accepts Vue's proxies. */
function copyPlainData<T>(value: T): T {
  if (Array.isArray(value)) return value.map(copyPlainData) as T
  if (!isPlainObject(value)) return value
  const copy = { ...value } as Record<string, unknown>
  for (const name in copy) if (isObject(copy[name])) copy[name] = copyPlainData(copy[name])
  return copy as T
}

/**
 * Binds `args`, whose signature is `signature`, to `fn`. If they have changed by the time of a run,
 * it gets a copy of them as they were, unless `fn` may have made the change itself, as it does to
 * record its progress through a list.
 */
export function bindArguments<Args extends unknown[], T>(
  fn: OperationFunction<Args, T>,
  args: Args,
  signature: ArgumentSignature,
): (http: OperationClient) => T | PromiseLike<T> {
  let copy: Args | undefined
  try {
    copy = copyPlainData(args)
  } catch {
    // The arguments are cyclic.
  }
  const dropCopyIfChanged = (previous: ArgumentSignature) => {
    if (!previous.matchesArguments(args)) copy = undefined
  }
  async function watchArguments(result: T | PromiseLike<T>): Promise<void> {
    // A change in the rest of this task is the caller's.
    await 0
    const signatureInRun = signature.matchesArguments(args) ? signature : captureArguments(args)
    await Promise.resolve(result).catch(noop)
    dropCopyIfChanged(signatureInRun)
  }
  return (http) => {
    if (!copy) return fn(http, ...args)
    if (!signature.matchesArguments(args)) return fn(http, ...copyPlainData(copy))
    const result = fn(http, ...args)
    dropCopyIfChanged(signature)
    watchArguments(result)
    return result
  }
}
