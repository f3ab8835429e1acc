// Runs `onUnauthorized`, and identifies whose credentials a changed `Authorization` value is.
// The core decides which calls share a run, and what a write does about a change.

import { getTextId } from '../utils/hash.js'
import { noop } from '../utils/listeners.js'
import { setRecentEntry } from '../utils/recent-map.js'
import type { CredentialChange } from '../wasm/generated/client.js'

type Authorization = string | null

/** A write outlasts at most this many consecutive refreshes. */
const MAX_CHAIN_LENGTH = 16

const callbackIds = new WeakMap<object, number>()

/** Identifies the calls that share runs: those with the same callback and scope. */
export function getRefreshGroup(onUnauthorized: object, scope: string): number {
  if (!callbackIds.has(onUnauthorized)) callbackIds.set(onUnauthorized, Math.random())
  return getTextId(`${callbackIds.get(onUnauthorized)} ${scope}`)
}

/** The issuer and subject of a JWT, if `authorization` holds one that has a subject. */
export function getSubject(authorization: Authorization): string | undefined {
  try {
    const [, payload] = `${authorization}`.split('.') as [string, string]
    const { iss, sub } = JSON.parse(atob(payload.replace(/-/g, '+').replace(/_/g, '/')))
    if (sub != null) return JSON.stringify([iss, sub])
  } catch {}
}

export class CredentialRefresher {
  /** The latest run of each group. */
  readonly #runs = new Map<number, Promise<unknown>>()
  /** The hash of each value that a run produced, and of the value that it replaced. */
  readonly #predecessors = new Map<number, number>()

  getLatestRun(group: number): Promise<unknown> | undefined {
    return this.#runs.get(group)
  }

  /** Runs `runHandler`. `readAuthorization`, if given, is used to record what that changes. */
  startRun(
    group: number,
    runHandler: () => unknown,
    readAuthorization: (() => Promise<Authorization>) | undefined,
  ): Promise<unknown> {
    const readId = () => readAuthorization?.().then((value) => getTextId(`${value}`), noop)
    const run = (async () => {
      const before = await readId()
      await runHandler()
      const after = await readId()
      if (before && after && before !== after) setRecentEntry(this.#predecessors, after, before)
    })()
    setRecentEntry(this.#runs, group, run)
    return run
  }

  compareCredentials(previous: Authorization, current: Authorization): CredentialChange {
    if (previous === current) return 'unchanged'
    const [previousSubject, subject] = [getSubject(previous), getSubject(current)]
    if (previousSubject && subject) {
      return previousSubject === subject ? 'same-subject' : 'other-subject'
    }
    let id: number | undefined = getTextId(`${current}`)
    for (let step = 0; id && step < MAX_CHAIN_LENGTH; step++) {
      id = this.#predecessors.get(id)
      if (id === getTextId(`${previous}`)) return 'refreshed'
    }
    return 'opaque'
  }
}
