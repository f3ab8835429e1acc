// Stores new entries in call order. Entries that are enqueued together share one commit.

import { createError, createInvalidError } from '../errors/create-error.js'
import type { SteadfetchError } from '../errors/steadfetch-error.js'
import type { OutboxEntry } from '../types/outbox.js'
import type { Stores } from './database.js'
import type { EntryContent, EntryDraft } from './draft.js'
import type { Settings } from './options.js'
import type { QueueStore } from './queue-store.js'
import { createEntryView, type EntryRecord } from './record.js'

/** A batch ends at either limit, which bounds the bodies in memory and the time that a commit takes. */
const MAX_BATCH_LENGTH = 256
const MAX_BATCH_SIZE = 2 ** 22

interface PendingEntry {
  draft: EntryDraft
  resolve(entry: OutboxEntry): void
  reject(error: unknown): void
}

type Batch = [pending: PendingEntry, content: EntryContent][]

export class EntryWriter {
  readonly #store: QueueStore
  readonly #settings: Settings
  readonly #onCommit: () => void
  readonly #pendingEntries: PendingEntry[] = []
  /** Set while entries are being written. */
  writing: Promise<void> | undefined

  constructor(store: QueueStore, settings: Settings, onCommit: () => void) {
    this.#store = store
    this.#settings = settings
    this.#onCommit = onCommit
  }

  addEntry(draft: EntryDraft): Promise<OutboxEntry> {
    return new Promise((resolve, reject) => {
      this.#pendingEntries.push({ draft, resolve, reject })
      this.writing ??= this.#writeBatches()
    })
  }

  async #writeBatches(): Promise<void> {
    while (this.#pendingEntries.length) {
      const batch: Batch = []
      let batchSize = 0
      while (batch.length < MAX_BATCH_LENGTH && batchSize < MAX_BATCH_SIZE) {
        const pending = this.#pendingEntries.shift()
        if (!pending) break
        const content = await pending.draft.readContent().catch(pending.reject)
        if (content) batch.push([pending, content])
        batchSize += content?.record.size ?? 0
      }
      if (batch.length) await this.#writeBatch(batch)
    }
    this.writing = undefined
  }

  async #writeBatch(batch: Batch): Promise<void> {
    try {
      const settlers = await this.#store.transact((stores) =>
        batch.map(([{ resolve, reject }, content]) => {
          const result = this.#writeEntry(stores, content)
          return () => (result instanceof Error ? reject(result) : resolve(createEntryView(result)))
        }),
      )
      for (const settle of settlers) settle()
      this.#onCommit()
    } catch (error) {
      // One entry that does not fit must not fail the others.
      if (batch.length === 1) batch[0]?.[0].reject(error)
      else for (const item of batch) await this.#writeBatch([item])
    }
  }

  /** Returns the stored record, or the error that rejects `record`. */
  #writeEntry(stores: Stores, { record, request }: EntryContent): EntryRecord | SteadfetchError {
    const store = this.#store
    const [, existing] = store.findEntry(record.id)
    if (existing) {
      return existing.fingerprint === record.fingerprint && existing.partition === record.partition
        ? existing
        : createInvalidError('id', 'a new id, or the request and partition that this id has')
    }
    for (const [option, total] of [
      ['maxEntries', store.pendingCount + 1],
      ['maxBytes', store.pendingSize + record.size],
    ] as const) {
      const limit = this.#settings[option]
      if (total > limit) {
        return createError('queue-full', `The outbox would exceed \`${option}\` (${limit}).`)
      }
    }
    const sequence = store.queueRecord.lastSequence + 1
    store.updateQueueRecord({ lastSequence: sequence })
    stores.requests.put(request, store.getKey(sequence))
    store.writeEntry(stores, sequence, record)
    return record
  }
}
