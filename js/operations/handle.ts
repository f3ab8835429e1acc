import { createInvalidError } from '../errors/create-error.js'
import { getScope } from '../request/config.js'
import type { Operation, OperationClient } from '../types/client.js'
import type { OperationOptions, OperationState } from '../types/operation.js'
import { invokeListener } from '../utils/listeners.js'
import { isFunction } from '../utils/type-guards.js'
import { getApiId } from './api-id.js'
import type { OperationHost } from './host.js'
import { IDLE_STATE } from './idle-state.js'
import type { Start, StartObserver } from './start.js'
import type { Store } from './store.js'
import type { StoreGroup } from './store-group.js'

/** Creates the public `Operation` object. It looks its store up at each use, since the scope may change. */
export function createHandle<T>(
  group: StoreGroup,
  host: OperationHost,
  options: OperationOptions,
): Operation<T> {
  const { config, context } = host
  const apiId = options.name ? getApiId(config) : 0
  const getStore = () => group.getStore(getScope(config), options)
  const getState = (store: Store) => {
    const ownerApiId = store.run?.start.apiId ?? store.journal.record.header.apiId
    const isOtherApi = ownerApiId !== apiId && store.getView(apiId).isOtherApi
    return (isOtherApi ? IDLE_STATE : store.state) as OperationState<T>
  }

  return {
    get state() {
      return getState(getStore())
    },
    subscribe(listener) {
      const store = getStore()
      // On a server, a change may come in another user's context, where `scope` names that user.
      const readState = () => getState(globalThis.location ? getStore() : store)
      let state = readState()
      const notifyIfChanged = () => {
        const previous = state
        state = readState()
        return state !== previous && listener(state)
      }
      const unsubscribe = group.addListener(options.name, () => invokeListener(notifyIfChanged, 0))
      store.scheduleChange(true)
      return unsubscribe
    },
    async run<R>(fn: (http: OperationClient) => unknown, observer?: StartObserver) {
      if (!isFunction(fn)) throw createInvalidError('fn', 'a function', fn)
      const { signature = fn, onStartEnd } = observer ?? {}
      const task: Start['task'] = (run) => fn(host.bindRun(run))
      return getStore().starts.submitStart({ task, context, apiId, signature, onStartEnd }) as R
    },
    async retry(observer?: StartObserver) {
      const { starts, retained } = getStore()
      const onStartEnd = observer?.onStartEnd
      // The core refuses a retry for which no start is retained.
      return starts.submitStart({
        ...(retained.start as Start),
        apiId,
        isRetry: true,
        onStartEnd,
      }) as T
    },
    cancel() {
      const store = getStore()
      if (!store.getView(apiId).isOtherApi) store.cancelRuns()
    },
    settle: async (data) => getStore().releaseKeys(apiId, { data }),
    discard: async () => getStore().releaseKeys(apiId),
  }
}
