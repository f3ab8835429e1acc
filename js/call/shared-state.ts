import { invokeListener } from '../utils/listeners.js'
import { CoreClient } from '../wasm/core-call.js'
import type { Cancellation } from './cancellation.js'
import { CredentialRefresher } from './refresh.js'

/** What the calls of a client, and of the clients derived from it, share. */
export class SharedClientState {
  /** The part that is in wasm memory: breakers, queues and remembered keys. */
  readonly core = new CoreClient()
  /** The global `fetch` as it was, for a page that replaces it with `api.fetch`. */
  readonly platformFetch = globalThis.fetch
  refresher = new CredentialRefresher()
  /** The reads that `dedupe` can join, by identity. A write's end clears it. */
  readonly joinableReads = new Map<string, unknown>()
  readonly runningCalls = new Set<Cancellation>()
  readonly listeners = new Set<(inFlight: number) => void>()

  setRunning(call: Cancellation, isRunning: boolean): void {
    const { runningCalls } = this
    runningCalls[isRunning ? 'add' : 'delete'](call)
    for (const listener of this.listeners) invokeListener(listener, runningCalls.size)
  }

  /** Forgets what earlier calls have established. */
  resetState(): void {
    this.core.discardState()
    this.refresher = new CredentialRefresher()
    this.joinableReads.clear()
  }
}
