// Commits the page's journals in shared transactions. A burst of operations then costs few disk
// flushes, and continues in batches, so that no task blocks the main thread for long.

import { runTransaction } from './database.js'

const BATCH_SIZE = 32

export interface TransactionMember {
  /** The key of its record. */
  readonly key: string[] | undefined
  /** A write will be sent after this commit. */
  readonly needsStrictDurability: boolean
  /** Resolves when the member may enter a transaction. */
  prepareCommit(): Promise<unknown>
  /** Reads and writes the member's rows. The result is called once they are committed. */
  stageChanges(store: IDBObjectStore, isStrict: boolean): Promise<() => void>
  /** Storage has turned out to be absent. */
  commitInMemory(): void
  rejectSteps(error: unknown): void
}

const waitingMembers = new Set<TransactionMember>()
let isFlushing = false

export function enqueueTransaction(member: TransactionMember): void {
  waitingMembers.add(member)
  if (!isFlushing) flushQueue()
}

export function dequeueTransaction(member: TransactionMember): void {
  waitingMembers.delete(member)
}

/** Two clients may share a record, and the second must read what the first has written. */
function selectBatch(): TransactionMember[] {
  const membersByKey = new Map<string, TransactionMember>()
  for (const member of waitingMembers) {
    const key = `${member.key}`
    if (!membersByKey.has(key) && membersByKey.set(key, member).size === BATCH_SIZE) break
  }
  return [...membersByKey.values()]
}

async function flushQueue(): Promise<void> {
  isFlushing = true
  // Steps that are submitted together share a transaction.
  await 0
  while (waitingMembers.size) {
    const batch = selectBatch()
    try {
      await Promise.all(batch.map((member) => member.prepareCommit()))
      for (const member of batch) waitingMembers.delete(member)
      const isStrict = batch.some((member) => member.needsStrictDurability)
      const callbacks = await runTransaction(
        (store) => Promise.all(batch.map((member) => member.stageChanges(store, isStrict))),
        isStrict,
      )
      if (callbacks) for (const handleCommit of callbacks) handleCommit()
      else for (const member of batch) member.commitInMemory()
    } catch (error) {
      // The other members would fail too, each batch perhaps only after its own timeout.
      const members = new Set([...batch, ...waitingMembers])
      waitingMembers.clear()
      for (const member of members) member.rejectSteps(error)
    }
  }
  isFlushing = false
}
