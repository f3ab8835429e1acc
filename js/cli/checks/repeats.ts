// The checks that one key has one effect, however its requests are timed.

import { isRetriedByClient } from '../client-probe.js'
import {
  createFailure,
  createInconclusive,
  type Evaluation,
  requireOneEffect,
} from '../evaluation.js'
import {
  describeResponse,
  describeStatuses,
  isClientError,
  isMarkedAsReplay,
  isSameBody,
  isSuccess,
} from '../responses.js'
import type { Session } from '../session.js'
import {
  type HttpRequest,
  type HttpResponse,
  sendAndDisconnect,
  sendSimultaneously,
} from '../transport.js'

const COPY_COUNT = 20
const ROUND_COUNT = 3

const STORE_FIX =
  'Store the response under the key, and return it to each repeat without running the handler.'
const RESERVE_FIX =
  'Reserve the key with one atomic insert (a unique index, or SET NX) before the handler runs. A read followed by an insert is a race.'
const DISCONNECT_FIX =
  'Read the whole body before reserving the key. Then finish the handler and store its response, even if the client has disconnected.'

/** Returns the evaluation of `responses`, which are the final responses to copies of one write. */
async function evaluateCopies(
  session: Session,
  [responses, effectCount]: [HttpResponse[], number | undefined],
  evidence: string,
  fix: string,
): Promise<Evaluation> {
  const failure = responses.find((response) => !isSuccess(response))
  if (failure && (effectCount ?? 0) <= 1) {
    return createFailure(
      `${evidence} A retry ended with ${describeResponse(failure)}, so a client cannot get the result.`,
      fix,
    )
  }
  const [first = responses[0] as HttpResponse, ...unmarked] = responses.filter(
    (response) => !isMarkedAsReplay(response),
  )
  const different = unmarked.find(({ body }) => !isSameBody(body, first.body))
  if (different && effectCount === undefined) {
    const bodies = `${describeResponse(first)}, then ${describeResponse(different)}`
    return createFailure(`${evidence} The responses differ: ${bodies}.`, fix)
  }
  return requireOneEffect(session, effectCount, evidence, fix)
}

/** Sends `write` twice in sequence, and returns the evaluation of its effects and responses. */
export async function repeatWrite(session: Session, write: HttpRequest): Promise<Evaluation> {
  const observation = await session.countEffects(async () => [
    await session.sendFirst(write),
    await session.sendUntilFinal(write),
  ])
  const evidence = `A write and its repeat got ${observation[0].map(({ status }) => status).join(' and ')}.`
  return evaluateCopies(session, observation, evidence, STORE_FIX)
}

export const checkSequentialRepeat = (session: Session): Promise<Evaluation> =>
  repeatWrite(session, session.createWrite())

/** Returns the first evaluation of `runRound` that is a failure, or else the last. */
async function runRounds<T>(
  rounds: T[],
  runRound: (round: T) => Promise<Evaluation>,
): Promise<Evaluation> {
  let evaluation!: Evaluation
  for (const round of rounds) {
    evaluation = await runRound(round)
    if (evaluation.status === 'fail') break
  }
  return evaluation
}

async function runConcurrentRound(session: Session): Promise<Evaluation> {
  const write = session.createWrite()
  const [[responses, finalResponse], effectCount] = await session.countEffects(async () => {
    const responses = await sendSimultaneously(Array(COPY_COUNT).fill(write))
    return [responses, await session.sendUntilFinal(write)] as const
  })
  for (const response of responses) session.responsesByStatus.set(response.status, response)
  const evidence = `${COPY_COUNT} simultaneous copies got ${describeStatuses(responses)}.`
  const successes = [...responses.filter(isSuccess), finalResponse]
  const evaluation = await evaluateCopies(session, [successes, effectCount], evidence, RESERVE_FIX)
  if (evaluation.status === 'fail') return evaluation
  if (responses.filter(({ status }) => status !== 429).length < 2) {
    return createInconclusive(`${evidence} No copies overlapped.`, 'Raise the rate limit.')
  }
  const rejection = responses.find((response) => isClientError(response) && response.status !== 429)
  if (!rejection || (await isRetriedByClient(rejection))) return evaluation
  session.unrecognizedInProgressStatus = rejection.status
  return createFailure(
    `${evaluation.evidence} A client reads ${describeResponse(rejection)} as a rejection, although the write is applied.`,
    'Respond to a key in progress with 409 and Retry-After, or set `idempotency.classify`.',
  )
}

export const checkConcurrentRepeats = (session: Session): Promise<Evaluation> =>
  runRounds(Array(ROUND_COUNT).fill(session), runConcurrentRound)

export function checkDisconnect(session: Session): Promise<Evaluation> {
  const rounds = [
    { phase: 'in the middle of the body', bodyFraction: 0.5, delay: session.latency },
    { phase: 'after the last byte', bodyFraction: 1, delay: 0 },
    { phase: 'while the handler ran', bodyFraction: 1, delay: session.latency / 2 },
  ]
  return runRounds(rounds, async (round) => {
    const write = session.createWrite()
    const observation = await session.countEffects(async () => {
      await sendAndDisconnect(write, round)
      return [await session.sendUntilFinal(write), await session.sendUntilFinal(write)]
    })
    const evidence = `The connection was closed ${round.phase}, and the write was retried.`
    return evaluateCopies(session, observation, evidence, DISCONNECT_FIX)
  })
}
