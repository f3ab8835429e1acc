// What the React and Vue bindings share: a handle's methods, with the hook's callbacks.

import type { SteadfetchError } from '../errors/steadfetch-error.js'
import type { ArgumentSignature, StartObserver } from '../operations/start.js'
import type { Client, Operation, OperationClient } from '../types/client.js'
import type { OperationOptions, OperationState } from '../types/operation.js'
import { captureArguments } from './argument-signature.js'
import { bindArguments } from './bind-arguments.js'
import type { OperationActions, OperationFunction, UseOperationOptions } from './types.js'

/** What the component has given the hook most recently. */
export interface HookInput<Args extends unknown[], T> {
  operation: Operation<T>
  fn: OperationFunction<Args, T>
  callbacks: Pick<UseOperationOptions<T>, 'onSuccess' | 'onError'>
}

/** A handle's methods, with the parameter that the public type omits. */
interface ObservableOperation<T> {
  run(fn: (http: OperationClient) => T | PromiseLike<T>, observer: StartObserver): Promise<T>
  retry(observer: StartObserver): Promise<T>
}

/** A handle whose unnamed state belongs to `owner`, and so outlasts a change of client or options. */
export const createOwnedHandle = <T>(api: Client, options: OperationOptions, owner: object) =>
  (api.operation as (options: OperationOptions, owner: object) => Operation<T>)(options, owner)

const ignoreFailure = <T>(result: Promise<T>) => result.catch(() => undefined)

export function createActions<Args extends unknown[], T>(
  getInput: () => HookInput<Args, T>,
): OperationActions<Args, T> {
  // A callback that throws becomes an unhandled rejection, and does not change the result.
  function observeStart(
    start: (operation: ObservableOperation<T>, observer: StartObserver) => Promise<T>,
    signature?: ArgumentSignature,
  ): Promise<T> {
    const { operation, callbacks } = getInput()
    // After a change of name, the newest callbacks are about another operation.
    const getCallbacks = () =>
      getInput().operation === operation ? getInput().callbacks : callbacks
    let finalState: OperationState | undefined
    let isRepeat = false
    let isJoined: boolean | undefined
    const onStartEnd: StartObserver['onStartEnd'] = (similarity, state, hasJoined) => {
      isJoined = hasJoined
      finalState = state
      isRepeat = similarity === 'equal' || (signature?.isEmpty ?? true)
    }
    const result = start(operation as ObservableOperation<T>, { signature, onStartEnd })
    result.then(
      (data) => {
        // `fn` may have caught the error of a write that was refused, or is still unresolved.
        if (finalState?.error) getCallbacks().onError?.(finalState.error)
        else if (finalState?.status === 'succeeded') getCallbacks().onSuccess?.(data)
      },
      (thrown: SteadfetchError) => {
        const kind = finalState ? undefined : thrown?.kind
        if (isJoined || kind === 'superseded' || (isRepeat && (kind === 'busy' || kind === 'done')))
          return
        getCallbacks().onError?.(finalState?.error ?? thrown)
      },
    )
    return result
  }

  function runAsync(...args: Args): Promise<T> {
    const { fn } = getInput()
    const signature = captureArguments(args)
    const task = bindArguments(fn, args, signature)
    return observeStart((operation, observer) => operation.run(task, observer), signature)
  }

  return {
    run: (...args) => ignoreFailure(runAsync(...args)),
    runAsync,
    retry: () => ignoreFailure(observeStart((operation, observer) => operation.retry(observer))),
    async settle(data) {
      const { operation, callbacks } = getInput()
      await operation.settle(data)
      callbacks.onSuccess?.(data)
    },
    discard: () => getInput().operation.discard(),
    cancel: () => getInput().operation.cancel(),
  }
}
