import type { Session } from './session.js'

export interface Evaluation {
  status: 'pass' | 'fail' | 'inconclusive'
  /** What was observed. */
  evidence: string
  /** What to change, in the server or the command. */
  fix?: string | undefined
}

export const createPass = (evidence: string): Evaluation => ({ status: 'pass', evidence })

export const createFailure = (evidence: string, fix: string): Evaluation => ({
  status: 'fail',
  evidence,
  fix,
})

export const createInconclusive = (evidence: string, fix?: string): Evaluation => ({
  status: 'inconclusive',
  evidence,
  fix,
})

/** The evaluation where the responses are correct, but nothing shows how many effects there were. */
export const createUncountedResult = (evidence: string): Evaluation =>
  createInconclusive(
    `${evidence} The effects were not counted.`,
    'Pass a --count-url or --count-command that increases with each write.',
  )

/** Returns a pass only if `effectCount` is exactly one. `fix` applies to a duplicate. */
export async function requireOneEffect(
  session: Session,
  effectCount: number | undefined,
  evidence: string,
  fix: string,
): Promise<Evaluation> {
  if (effectCount === undefined) return createUncountedResult(evidence)
  if (effectCount === 1) return createPass(`${evidence} 1 effect.`)
  if (effectCount > 1) return createFailure(`${evidence} ${effectCount} effects.`, fix)
  await session.verifyCount()
  return createFailure(
    `${evidence} ${effectCount} effects: the write was lost.`,
    'Store a successful response only in the transaction that commits its effect.',
  )
}
