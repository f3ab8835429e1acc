// `createOutbox`: follows the client's `scope`, and opens the queue of the signed-in user.

import { getInternals } from '../client/internals.js'
import { createError, createInvalidError } from '../errors/create-error.js'
import type { Client } from '../types/client.js'
import type { Outbox, OutboxOptions, OutboxState } from '../types/outbox.js'
import { hashTexts } from '../utils/hash.js'
import { invokeListener, noop } from '../utils/listeners.js'
import { runTransaction } from './database.js'
import { createDraft } from './draft.js'
import { parseOptions } from './options.js'
import { writeSession } from './session.js'
import { type QueueMessage, type QueueOwner, UserQueue } from './user-queue.js'

/** `scope` is a function with no change event, so it is polled at this interval, in ms. */
const SCOPE_POLL_INTERVAL = 1000
const CLEANUP_INTERVAL = 3_600_000

const NO_ENTRIES = [] as const

/** Returns false on a server, and where reading `indexedDB` is forbidden. */
function hasStorage(): boolean {
  try {
    return !!indexedDB
  } catch {
    return false
  }
}

/**
 * Creates a durable queue of writes, which are sent through `api` in the background. They survive
 * going offline, a closed tab and a crash, and each takes effect once.
 *
 * @example
 * const outbox = createOutbox(api, { name: 'reports' })
 * const entry = await outbox.enqueue('reports', { body: form, partition: job.id })
 * const response = await outbox.waitForResponse(entry.id)
 */
export function createOutbox<Metadata = unknown>(
  api: Client,
  options: OutboxOptions,
): Outbox<Metadata> {
  const client = getInternals(api)
  if (!client?.config.idempotency || client.config.scope === undefined) {
    throw createInvalidError('api', 'a client that has `idempotency` and `scope`')
  }
  const settings = parseOptions(options)
  const apiHash = hashTexts(client.getApiIdentity())
  const listeners = new Set<{ listener: (state: OutboxState<Metadata>) => void }>()
  const isEnabled = hasStorage()
  const channel = isEnabled ? new BroadcastChannel('steadfetch-outbox') : undefined
  const owner: QueueOwner = { client, settings, handleChange, broadcastMessage }
  let scope = ''
  let queue: UserQueue | undefined
  let state: OutboxState | undefined
  let notifiedState: OutboxState | undefined
  let sessionWrite: Promise<unknown> | undefined
  let hasSessionWriteFailed = false
  let closing: Promise<void> | undefined
  let lastCleanupTime = 0
  let hasRequestedPersistence = false

  function getState(): OutboxState<Metadata> {
    const { view, loop } = queue ?? {}
    const current: OutboxState = {
      entries: view?.entries ?? NO_ENTRIES,
      pendingCount: view?.pendingCount ?? 0,
      isLoaded: view?.isLoaded ?? isEnabled,
      isPaused: loop?.isPaused ?? isEnabled,
      error: loop?.storageError ?? loop?.probeError,
    }
    const names = Object.keys(current) as (keyof OutboxState)[]
    if (names.some((name) => current[name] !== state?.[name])) state = current
    return state as OutboxState<Metadata>
  }

  function handleChange(): void {
    if (!listeners.size || notifiedState === getState()) return
    notifiedState = state
    for (const { listener } of listeners) invokeListener(listener, getState())
  }

  /** With no `message`, notifies the other tabs that the session has changed. */
  function broadcastMessage(message?: QueueMessage): void {
    // It throws once the channel is closed.
    invokeListener(() => channel?.postMessage(message), undefined)
  }

  function storeSession(): void {
    hasSessionWriteFailed = false
    sessionWrite = runTransaction((stores) => writeSession(stores, apiHash, scope)).then(
      () => {
        broadcastMessage()
        queue?.loop.wakeLoop()
      },
      () => {
        hasSessionWriteFailed = true
      },
    )
  }

  function followScope(): void {
    if (closing || !isEnabled) return
    let newScope = ''
    try {
      newScope = client.getScope()
    } catch {
      // `() => user.id` throws once `user` is null.
    }
    const hasChanged = newScope !== scope
    if (hasChanged || queue?.loop.hasTrapped) {
      scope = newScope
      queue?.closeQueue()
      if (hasChanged) storeSession()
      queue = scope ? new UserQueue(owner, { name: settings.name, scope, apiHash }) : undefined
      lastCleanupTime = 0
      // This can run during a render, in which a listener must not update a component.
      queueMicrotask(handleChange)
    } else if (hasSessionWriteFailed) storeSession()
    if (Math.abs(Date.now() - lastCleanupTime) > CLEANUP_INTERVAL) {
      lastCleanupTime = Date.now()
      queue?.deleteExpiredEntries().catch(noop)
    }
  }

  /** Returns the signed-in user's queue, if anybody is signed in. */
  function findQueue(): UserQueue | undefined {
    if (closing) throw createError('invalid', 'The outbox is closed.')
    if (!isEnabled) throw createError('storage', 'The outbox needs IndexedDB, which is absent.')
    followScope()
    return queue
  }

  function getQueue(): UserQueue {
    const found = findQueue()
    if (found) return found
    // If `scope` throws, this reports its error.
    client.getScope()
    throw createInvalidError('scope', 'a signed-in user')
  }

  const handleEvent = (event: Event) => {
    followScope()
    if (event.type === 'online') queue?.loop.resumeSending()
    else if (event.type === 'pageshow') queue?.loop.wakeLoop()
  }
  const eventTypes = ['online', 'pageshow', 'pagehide']
  const pollTimer = isEnabled ? setInterval(followScope, SCOPE_POLL_INTERVAL) : undefined
  if (channel) {
    for (const type of eventTypes) globalThis.addEventListener?.(type, handleEvent)
    channel.onmessage = ({ data }) => (data ? queue?.handleMessage(data) : queue?.loop.wakeLoop())
  }
  followScope()

  const outbox: Outbox = {
    get state() {
      return getState()
    },

    async enqueue(url, enqueueOptions = {}) {
      const { writer } = getQueue()
      const draft = createDraft(client, apiHash, url, enqueueOptions)
      if (!hasRequestedPersistence) {
        hasRequestedPersistence = true
        // It is not awaited, because Firefox prompts the user.
        globalThis.navigator?.storage?.persist?.().catch(noop)
      }
      return writer.addEntry(draft)
    },

    waitForResponse: async (id, waitOptions) => getQueue().waitForResponse(id, waitOptions?.signal),

    async listEntries() {
      const found = findQueue()
      await found?.store.transact(noop)
      return found?.view.entries ?? NO_ENTRIES
    },

    subscribe(listener) {
      const subscription = { listener }
      listeners.add(subscription)
      return () => void listeners.delete(subscription)
    },

    flush() {
      const flushing = (async () => {
        const found = findQueue()
        await found?.writer.writing
        await (found?.loop.flushEntries() ?? sessionWrite)
      })()
      // A caller that only wants to start sending need not handle a rejection.
      flushing.catch(noop)
      return flushing
    },

    retryEntry: async (id) => getQueue().retryEntry(id),

    removeEntry: async (id) => getQueue().removeEntry(id),

    close() {
      followScope()
      clearInterval(pollTimer)
      for (const type of eventTypes) globalThis.removeEventListener?.(type, handleEvent)
      closing ??= Promise.all([queue?.closeQueue(), sessionWrite]).then(() => channel?.close())
      return closing
    },
  }
  return outbox as Outbox<Metadata>
}
