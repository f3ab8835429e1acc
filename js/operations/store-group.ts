// The stores of one client's named operations, or of one unnamed operation, and their listeners.

import type { OperationOptions } from '../types/operation.js'
import { setRecentEntry } from '../utils/recent-map.js'
import { Store } from './store.js'

/** More than a page has in use at once, and little for a server to hold. */
const MAX_IDLE_STORE_COUNT = 1000

/** Listeners and runs wait for messages from other tabs, so they outlive a dropped client. */
const waiters = new Set<object>()

/** An open channel is never collected, so it must not keep a dropped client's stores alive. */
function openTabChannel(stores: WeakRef<Map<string, Store>>): BroadcastChannel | undefined {
  if (!globalThis.BroadcastChannel) return undefined
  const channel = new BroadcastChannel('steadfetch')
  channel.onmessage = ({ data }) =>
    stores.deref() ? stores.deref()?.get(data)?.refreshRecord() : channel.close()
  Object(channel).unref?.()
  return channel
}

export class StoreGroup {
  /** By scope and name. */
  readonly stores = new Map<string, Store>()
  /** Called when a store's record has changed and the store has no pending run. */
  onIdleRecord: ((store: Store) => void) | undefined
  /** By name alone, since the scope may change under a listener. */
  readonly #listeners = new Map<string | undefined, Set<() => void>>()
  /** The options last given for each name, which apply to older handles too. */
  readonly #options = new Map<string | undefined, OperationOptions>()
  #channel: BroadcastChannel | undefined
  #evictionThreshold = MAX_IDLE_STORE_COUNT

  /** `options` have been checked, so none is `undefined`. */
  registerOptions(options: OperationOptions): void {
    const { name, once, repeatWindow, concurrency } = options
    if ((once ?? repeatWindow ?? concurrency) === undefined) return
    setRecentEntry(this.#options, name, { ...this.#options.get(name), ...options })
  }

  getStore(scope: string, options: OperationOptions): Store {
    const { name } = options
    // Other tabs, of any release, receive this id. The length keeps any two pairs distinct.
    const id = `${scope.length}:${scope}${name}`
    const store = this.stores.get(id) ?? this.#createStore(id, scope, name)
    store.setOptions({ ...store.options, ...options, ...this.#options.get(name) })
    return store
  }

  /** Returns a function that removes the listener. */
  addListener(name: string | undefined, listener: () => void): () => void {
    const listeners = this.#listeners.get(name) ?? new Set()
    const stopKeepingAlive = this.#keepAlive(listener)
    this.#listeners.set(name, listeners.add(listener))
    return () => {
      stopKeepingAlive()
      if (listeners.delete(listener) && !listeners.size) this.#listeners.delete(name)
    }
  }

  #createStore(id: string, scope: string, name: string | undefined): Store {
    const owner = {
      notifyListeners: () => {
        for (const listener of this.#listeners.get(name) ?? []) listener()
        return this.#listeners.has(name)
      },
      handleIdleRecord: (store: Store) => this.onIdleRecord?.(store),
      notifyTabs: () => this.#channel?.postMessage(id),
      keepAlive: (waiter: object) => this.#keepAlive(waiter),
    }
    const store = new Store(owner, scope, name)
    this.#evictStores()
    this.stores.set(id, store)
    if (store.journal.isDurable) this.#channel ??= openTabChannel(new WeakRef(this.stores))
    store.refreshRecord()
    return store
  }

  #keepAlive(waiter: object): () => void {
    if (this.#channel) waiters.add(waiter)
    return () => waiters.delete(waiter)
  }

  /** Frees what the core allows, each time that the number of stores has doubled. */
  #evictStores(): void {
    if (this.stores.size < this.#evictionThreshold) return
    for (const [id, store] of this.stores) {
      if (store.run || this.#listeners.has(store.name)) continue
      const { eviction } = store.getView()
      if (eviction === 'data') store.clearLastRun()
      if (eviction === 'all') this.stores.delete(id)
    }
    this.#evictionThreshold = Math.max(MAX_IDLE_STORE_COUNT, this.stores.size * 2)
  }
}
