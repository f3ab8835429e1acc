import {
  createFailure,
  createInconclusive,
  createPass,
  createUncountedResult,
  type Evaluation,
} from '../evaluation.js'
import { describeResponse, isMarkedAsReplay, isSameBody, isSuccess } from '../responses.js'
import type { Session } from '../session.js'
import { queryKeyState } from './resolution.js'

const FIX = 'Identify a record by the authenticated user and the key together.'

/** Checks that two users who send the same key do not share a record. */
export async function checkUserIsolation(session: Session): Promise<Evaluation> {
  const { otherUserHeaders: userHeaders, resolveUrl } = session.options
  if (!userHeaders) return createInconclusive('Not run.', 'Pass --other-user-header.')

  const key = session.formatKey()
  const write = session.createWrite({ key })
  const [first] = await session.countEffects(() => session.sendFirst(write))
  const [second, effectCount] = await session.countEffects(
    () => session.send(session.createWrite({ key, userHeaders })),
    userHeaders,
  )
  // This also throws if the second user cannot write at all.
  await session.verifyCount(userHeaders)

  const isSameResponse = session.hasDistinctResponses && isSameBody(first.body, second.body)
  if (isSuccess(second) && (isMarkedAsReplay(second) || isSameResponse)) {
    return createFailure(
      "The second user sent the first user's key, and got the first user's response.",
      FIX,
    )
  }
  const evidence = `The second user sent the first user's key, and got ${describeResponse(second)}.`
  if (!isSuccess(second)) return createFailure(evidence, FIX)
  if (effectCount === 0) return createFailure(`${evidence} The write was not applied.`, FIX)

  const [repeat] = await session.countEffects(() => session.sendUntilFinal(write))
  if (session.hasDistinctResponses && isSameBody(repeat.body, second.body)) {
    return createFailure("The first user's repeat got the second user's response.", FIX)
  }
  if (resolveUrl) {
    const privateKey = session.formatKey()
    await session.countEffects(() => session.sendFirst(session.createWrite({ key: privateKey })))
    const { state } = await queryKeyState(session, resolveUrl, privateKey, userHeaders)
    if (state === 'completed') {
      return createFailure(
        "The second user resolved the first user's key, and got its response.",
        FIX,
      )
    }
  }
  return effectCount || session.hasDistinctResponses
    ? createPass('Two users sent one key, and each write was handled separately.')
    : createUncountedResult(evidence)
}
