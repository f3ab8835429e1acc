import { randomUUID } from 'node:crypto'
import { createFailure, createPass, createUncountedResult, type Evaluation } from '../evaluation.js'
import {
  describeResponse,
  isClientError,
  isMarkedAsReplay,
  isSameBody,
  isSuccess,
} from '../responses.js'
import type { Session } from '../session.js'

const MAX_KEY_LENGTH = 255

/**
 * Sends a write under `key`, and then under `secondKey`. Returns `rejected` if the server does not
 * accept `key`; otherwise, whether it treats the two as the `same` key or as `distinct` keys.
 */
async function compareKeys(session: Session, key: string, secondKey: string) {
  const write = session.createWrite({ key })
  const [first] = await session.countEffects(() => session.send(write))
  if (!isSuccess(first))
    return { relation: isClientError(first) ? 'rejected' : 'error', first } as const
  const [second, effectCount] = await session.countEffects(() =>
    session.send(session.createWrite({ key: secondKey, body: write.body })),
  )
  // A rejection of the second write is a unique constraint, which only a running handler reaches.
  if (!isSuccess(second) || effectCount) return { relation: 'distinct', first } as const
  if (isMarkedAsReplay(second)) return { relation: 'same', first } as const
  if (effectCount === 0) {
    await session.verifyCount()
    return { relation: 'same', first } as const
  }
  if (!session.hasDistinctResponses) return { relation: 'unknown', first } as const
  return { relation: isSameBody(first.body, second.body) ? 'same' : 'distinct', first } as const
}

/** Checks that each form of key that a client may send is either honoured or rejected. */
export async function checkKeyForms(session: Session): Promise<Evaluation> {
  const quotedKey = `"${randomUUID()}"`
  const customKey = session.formatKey(`order:${randomUUID()}/1`)
  const longPrefix = randomUUID().padEnd(MAX_KEY_LENGTH - 1, 'k')
  const forms = [
    { name: 'a quoted key', keys: [quotedKey, quotedKey], expected: 'same' },
    { name: 'a key that is not a UUID', keys: [customKey, customKey], expected: 'same' },
    {
      name: `a key of ${MAX_KEY_LENGTH} characters`,
      keys: [session.formatKey(`${longPrefix}a`), session.formatKey(`${longPrefix}b`)],
      expected: 'distinct',
    },
  ] as const

  const findings: string[] = []
  for (const { name, keys, expected } of forms) {
    const { relation, first } = await compareKeys(session, keys[0], keys[1])
    if (relation === 'unknown')
      return createUncountedResult('All responses are equal and unmarked.')
    if (relation === 'error') {
      return createFailure(
        `A write with ${name} got ${describeResponse(first)}.`,
        'Accept the key, or respond with 400.',
      )
    }
    if (relation === 'rejected' || relation === expected) {
      findings.push(`${relation === 'rejected' ? 'rejects' : 'accepts'} ${name}`)
    } else if (expected === 'same') {
      return createFailure(
        `A repeat with ${name} ran again.`,
        'Honour the key, or respond with 400. Never ignore it.',
      )
    } else {
      return createFailure(
        'Two long keys that differ in the last character were treated as one, so a write was lost.',
        'Store the whole key, or respond with 400. Never truncate it.',
      )
    }
  }
  return createPass(`The server ${findings.join(', ')}.`)
}
