// The operations of a client and of the clients derived from it.

import type { ResultSource } from '../call/response-promise.js'
import { createInvalidError } from '../errors/create-error.js'
import { getScope } from '../request/config.js'
import type { RequestSnapshot } from '../request/snapshot.js'
import type { Operation } from '../types/client.js'
import type { OperationOptions, UnresolvedOperation } from '../types/operation.js'
import { getApiId } from './api-id.js'
import { BackgroundResolver } from './background-resolver.js'
import { hasStorage, runTransaction } from './database.js'
import { createHandle } from './handle.js'
import type { OperationHost } from './host.js'
import { waitForCore } from './journal.js'
import { listenToPageLifecycle } from './page-events.js'
import { runRequest } from './request-operation.js'
import type { PendingStart } from './start-queue.js'
import { StoreGroup } from './store-group.js'
import { listNamesWithWrites } from './stored-record.js'

export type { OperationHost }

/** Unnamed operations, by their owner, such as a component. */
const unnamedGroups = new WeakMap<object, StoreGroup>()

export class OperationRegistry {
  readonly #namedGroup = new StoreGroup()
  readonly #resolver = new BackgroundResolver()

  constructor() {
    listenToPageLifecycle()
  }

  /** Starts background resolution for a client that has `idempotency.resolve`. */
  attachClient(host: OperationHost): void {
    this.#namedGroup.onIdleRecord = (store) => this.#resolver.watchStore(store)
    this.#resolver.addHost(host, () => this.listUnresolved(host))
  }

  /** Unnamed handles with the same `owner` are one operation. */
  createHandle<T>(host: OperationHost, options: OperationOptions, owner?: object): Operation<T> {
    return createHandle(this.#getGroup(options, owner), host, options)
  }

  runRequest(host: OperationHost, request: RequestSnapshot): ResultSource {
    if (host.context.run) throw createInvalidError('operation', 'none inside another operation')
    const options = request.config.operation as OperationOptions
    return runRequest(this.#getGroup(options).getStore(request.scope, options), host, request)
  }

  async listUnresolved({ config }: OperationHost): Promise<UnresolvedOperation[]> {
    const group = this.#namedGroup
    const scope = getScope(config)
    const apiId = getApiId(config)
    const stores = new Set([...group.stores.values()].filter((store) => store.scope === scope))
    if (hasStorage()) {
      await waitForCore()
      const names = await runTransaction((store) => listNamesWithWrites(store, scope))
      const refreshStore = (name: string) => {
        const store = group.getStore(scope, { name })
        stores.add(store)
        return store.journal.refreshRecord()
      }
      await Promise.all(names?.map(refreshStore) ?? [])
    }
    return [...stores].flatMap((store) => {
      const { status, key } = store.state
      const { name } = store
      return store.getView(apiId).isListed ? ({ name, status, key } as UnresolvedOperation) : []
    })
  }

  /** For tests: cancels every run, and forgets the named operations in memory and in storage. */
  async resetOperations(): Promise<void> {
    const { stores } = this.#namedGroup
    for (const store of [...stores.values()]) {
      store.cancelRuns()
      await Promise.allSettled([(store.run?.start as PendingStart | undefined)?.result])
      await Promise.allSettled([store.releaseKeys(0)])
    }
    await runTransaction(async (store) => store.clear())
    stores.clear()
  }

  #getGroup(options: OperationOptions, owner: object = {}): StoreGroup {
    const group = options.name ? this.#namedGroup : (unnamedGroups.get(owner) ?? new StoreGroup())
    if (!options.name) unnamedGroups.set(owner, group)
    group.registerOptions(options)
    return group
  }
}
