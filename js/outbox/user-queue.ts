// One user's queue in one tab. The outbox replaces it when `scope` changes.

import type { ClientInternals } from '../client/internals.js'
import { createError, createInvalidError, createLoadError } from '../errors/create-error.js'
import { noop } from '../utils/listeners.js'
import { getRetryState } from '../wasm/generated/outbox.js'
import { loadCore } from '../wasm/loader.js'
import { readValue } from './database.js'
import { EntryWriter } from './entry-writer.js'
import type { Settings } from './options.js'
import { type QueueIdentity, QueueStore } from './queue-store.js'
import { isSettled, QueueView } from './queue-view.js'
import { type EntryRecord, replaceState } from './record.js'
import { SendLoop } from './send-loop.js'
import { restoreResponse } from './stored-response.js'
import { TaskRunner } from './tasks.js'

/** Expired entries are deleted this many at a time, so that no transaction takes long. */
const CLEANUP_BATCH_LENGTH = 256

/** What a tab broadcasts after a commit or, with `progress`, during an upload. */
export interface QueueMessage {
  name: string
  scope: string
  progress?: [sequence: number, loaded: number]
}

export interface QueueOwner {
  client: ClientInternals
  settings: Settings
  handleChange(): void
  broadcastMessage(message: QueueMessage): void
}

export class UserQueue {
  readonly store: QueueStore
  readonly view: QueueView
  readonly writer: EntryWriter
  readonly loop: SendLoop
  readonly #owner: QueueOwner

  constructor(owner: QueueOwner, identity: QueueIdentity) {
    const { client, settings, handleChange, broadcastMessage } = owner
    const { name, scope } = identity
    this.#owner = owner
    this.store = new QueueStore(identity, (hasWrites) => {
      if (hasWrites) broadcastMessage({ name, scope })
      if (this.view.applyCommit()) handleChange()
    })
    this.view = new QueueView(this.store)
    this.writer = new EntryWriter(this.store, settings, () => this.loop.wakeLoop())
    const runner = new TaskRunner(client, settings.probeUrl, identity, (...progress) => {
      const message = { name, scope, progress }
      broadcastMessage(message)
      this.handleMessage(message)
    })
    this.loop = new SendLoop(this.store, runner, handleChange)
  }

  handleMessage({ name, scope, progress }: QueueMessage): void {
    const { identity } = this.store
    if (name !== identity.name || scope !== identity.scope) return
    if (!progress) this.loop.wakeLoop()
    else if (this.view.setProgress(...progress)) this.#owner.handleChange()
  }

  async waitForResponse(id: string, signal: AbortSignal | undefined): Promise<Response> {
    for (let lastSeen: EntryRecord | undefined; ; ) {
      const { response, change } = await this.store.transact(async ({ responses }) => {
        const [sequence, record] = this.store.findEntry(id)
        if (!record && !lastSeen) throw createMissingEntryError()
        lastSeen = record ?? (lastSeen as EntryRecord)
        if (record && isSettled(record.state.status)) {
          const stored = await readValue(responses, this.store.getKey(sequence))
          return { response: restoreResponse(record, stored) }
        }
        if (record && !signal?.aborted && !this.loop.isClosing) {
          return { change: this.view.waitForEntry(id, signal) }
        }
        const reason = record ? 'is still pending' : 'was removed'
        const message = `Stopped waiting for an outbox entry, which ${reason}.`
        // A pending entry can be applied at any time after this.
        const details = { outcome: 'unknown', key: lastSeen.key, cause: signal?.reason } as const
        throw createError('aborted', message, details)
      })
      if (response) return response
      await change
    }
  }

  async retryEntry(id: string): Promise<void> {
    await loadCore()?.catch((cause) => Promise.reject(createLoadError(cause)))
    await this.store.transact((stores) => {
      const [sequence, record] = this.store.findEntry(id)
      if (!record) throw createMissingEntryError()
      if (!record.version) throw createError('storage', record.result?.error?.message as string)
      const state = getRetryState(record.state)
      if (state.status !== 'queued') return
      stores.responses.delete(this.store.getKey(sequence))
      this.store.writeEntry(stores, sequence, replaceState(record, state))
    })
    this.loop.resumeSending()
  }

  async removeEntry(id: string): Promise<void> {
    await this.store.transact((stores) => {
      const [sequence, record] = this.store.findEntry(id)
      if (record?.state.status === 'sending') {
        const message = 'The outbox entry is being sent, so it cannot be removed now.'
        throw createError('busy', message, { outcome: 'unknown', key: record.key })
      }
      if (record) this.store.writeEntry(stores, sequence)
    })
    this.loop.wakeLoop()
  }

  /** Deletes the succeeded entries that are older than `retention`. */
  async deleteExpiredEntries(): Promise<void> {
    const expiryTime = Date.now() - this.#owner.settings.retention
    const hasMore = await this.store.transact((stores) => {
      let deletedCount = 0
      for (const [sequence, { state }] of this.store.records) {
        if (state.status !== 'succeeded' || state.updatedAt > expiryTime) continue
        this.store.writeEntry(stores, sequence)
        if (++deletedCount === CLEANUP_BATCH_LENGTH) return true
      }
    })
    if (hasMore) await this.deleteExpiredEntries()
  }

  /** Stops sending. Resolves when the entries that were being enqueued are stored too. */
  async closeQueue(): Promise<void> {
    this.loop.closeLoop()
    this.view.notifyAllWaiters()
    await Promise.all([this.loop.ended, this.writer.writing, this.store.transact(noop).catch(noop)])
  }
}

const createMissingEntryError = () =>
  createInvalidError('id', "the id of one of this user's entries")
