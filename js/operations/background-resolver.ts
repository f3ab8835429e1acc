// Looks up the keys of named operations whose outcome is unknown: at start-up, when the browser
// comes online, and with backoff for as long as they stay unknown.

import { resolveKey } from '../call/resolution.js'
import { getScope } from '../request/config.js'
import { noop } from '../utils/listeners.js'
import { setRecentEntry } from '../utils/recent-map.js'
import { isString } from '../utils/type-guards.js'
import { type Action, getResolutionDelay } from '../wasm/generated/client.js'
import { isCoreLoaded } from '../wasm/loader.js'
import { getApiId } from './api-id.js'
import { hasStorage } from './database.js'
import type { OperationHost } from './host.js'
import { type KeyedWrite, listUnresolvedWrites, type OperationRecord } from './record.js'
import type { Store } from './store.js'

/** Resolves after `delay` ms, or as soon as the browser comes online. */
const waitForRetry = (delay: number): Promise<unknown> =>
  new Promise((resolve) => {
    const endWait = () => {
      clearTimeout(timer)
      globalThis.removeEventListener?.('online', endWait)
      resolve(0)
    }
    const timer = setTimeout(endWait, delay)
    // In Node, a look-up is no reason to keep the process alive.
    Object(timer).unref?.()
    globalThis.addEventListener?.('online', endWait)
  })

/** Calls `attempt`, with backoff, until it resolves with true. */
async function repeatUntilDone(attempt: () => Promise<boolean>, delay: number): Promise<void> {
  for (let failureCount = 0; ; failureCount++) {
    await waitForRetry(delay)
    if (await attempt().catch(noop)) return
    delay = isCoreLoaded() ? getResolutionDelay(failureCount, Math.random()) : 1000
  }
}

const isUnknown = (store: Store) => store.getView().status === 'unknown'

export class BackgroundResolver {
  /** The latest client for each API and fixed scope. */
  readonly #hosts = new Map<string, OperationHost>()
  readonly #watchedStores = new WeakSet<Store>()

  /** `loadStores` reads the host's unresolved records, each of which then reaches `watchStore`. */
  addHost(host: OperationHost, loadStores: () => Promise<unknown>): void {
    const hosts = this.#hosts
    const { config } = host
    const id = `${getApiId(config)} ${isString(config.scope) ? config.scope : ''}`
    const isKnown = hosts.has(id)
    // A server derives a client for each user, so only the latest are kept.
    setRecentEntry(hosts, id, host)
    // At start-up, the user may not have signed in yet.
    const tryLoad = async () => !hosts.has(id) || (!!getScope(config) && !!(await loadStores()))
    if (!isKnown && hasStorage()) repeatUntilDone(tryLoad, 0)
  }

  /** Resolves the operation of `store`, if its outcome is unknown. */
  watchStore(store: Store): void {
    if (this.#watchedStores.has(store) || !isUnknown(store)) return
    this.#watchedStores.add(store)
    const resolveWrites = async () => {
      // A write with no key cannot be looked up, and one from version 1 names no API.
      const writes = listUnresolvedWrites(store.journal.record).filter(
        (write) => write.key && write.apiId,
      )
      const isDone = !writes.length || !isUnknown(store)
      if (isDone) this.#watchedStores.delete(store)
      else for (const write of writes) await this.#resolveWrite(store, write)
      return isDone
    }
    // If this page ran the call, that has only just looked the key up.
    repeatUntilDone(resolveWrites, store.state.error ? getResolutionDelay(0, Math.random()) : 0)
  }

  async #resolveWrite(store: Store, { key, apiId, retryWindow }: KeyedWrite): Promise<void> {
    const { scope, journal } = store
    const host = [...this.#hosts.values()].find(
      ({ config }) => getApiId(config) === apiId && getScope(config) === scope,
    )
    if (!host) return
    const ageMs = Math.max(Date.now() - retryWindow.firstSentAt, 0)
    const lookup = { key: key as string, ageMs, scope }
    const { state, response } = await resolveKey(host.context, host.config, lookup)
    if (state !== 'closed' && !(state === 'completed' && response)) return
    const status = state === 'closed' ? undefined : response?.status
    const getAction = ({ writes }: OperationRecord): Action | undefined => {
      const index = writes.findIndex((write) => write.key === key && write.outcome === 'unknown')
      return index < 0 ? undefined : { type: 'resolve', index, status }
    }
    const { header } = await journal.submitStep({ getAction })
    if (header) store.handleResolution(key)
  }
}
