import { createFailure, createPass, type Evaluation } from '../evaluation.js'
import { describeResponse, findReplayHeader, isMarkedAsReplay, isSameBody } from '../responses.js'
import type { Session } from '../session.js'

/** Checks that a repeat gets the stored response, with a replay header. */
export async function checkReplayMarking(session: Session): Promise<Evaluation> {
  const write = session.createWrite()
  const [[first, repeat]] = await session.countEffects(
    async () => [await session.sendFirst(write), await session.sendUntilFinal(write)] as const,
  )
  if (repeat.status !== first.status || !isSameBody(repeat.body, first.body)) {
    return createFailure(
      `The write got ${describeResponse(first)}, and its repeat got ${describeResponse(repeat)}.`,
      'Replay the stored status and body unchanged.',
    )
  }
  if (isMarkedAsReplay(first)) {
    return createFailure(
      'The first response is marked as a replay.',
      'Send `Idempotent-Replayed: true` only on repeats.',
    )
  }
  return isMarkedAsReplay(repeat)
    ? createPass(`The repeat got the same response, with ${findReplayHeader(repeat)}: true.`)
    : createFailure(
        'The repeat has no replay header, so a rejection after a dropped response stays `unknown`.',
        'Send `Idempotent-Replayed: true` with each replayed response.',
      )
}
