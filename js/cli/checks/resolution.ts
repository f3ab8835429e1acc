// The checks of the resolution endpoint, whose `closed` must be final and must be the right user's.

import { randomUUID } from 'node:crypto'
import { setTimeout as waitForDelay } from 'node:timers/promises'
import { CheckerError } from '../checker-error.js'
import {
  createFailure,
  createInconclusive,
  createPass,
  createUncountedResult,
  type Evaluation,
} from '../evaluation.js'
import {
  describeResponse,
  findReplayHeader,
  isClientError,
  isSameBody,
  isSuccess,
  parseJson,
} from '../responses.js'
import { SCOPE_HEADER, type Session } from '../session.js'
import { type HeaderRecord, type HttpResponse, sendSimultaneously } from '../transport.js'

const STATES = ['completed', 'running', 'interrupted', 'closed', 'expired']
const RACE_COUNT = 12

const NOT_RUN = createInconclusive('Not run.', 'Pass --resolve-url if the server has one.')
const CLOSE_FIX =
  'Close an unseen key with the same atomic insert that reserves a key, and reject later writes with 410.'
const SCOPE_FIX =
  'Percent-decode Idempotency-Scope and compare it with the authenticated user. If they differ, respond with 401 and store nothing.'

interface KeyState {
  state: string
  response?: { status?: number; body?: string; encoding?: string }
}

function parseKeyState(response: HttpResponse): KeyState {
  const keyState = parseJson(response.body) as KeyState | null | undefined
  if (isSuccess(response) && keyState && STATES.includes(keyState.state)) return keyState
  throw new CheckerError(
    `--resolve-url returned ${describeResponse(response)}.`,
    `Respond to POST { key, ageMs } with 200 and a \`state\` of ${STATES.join(', ')}. If it requires Idempotency-Scope, pass --scope.`,
  )
}

export const queryKeyState = async (
  session: Session,
  url: URL,
  key: string,
  userHeaders?: HeaderRecord,
): Promise<KeyState> =>
  parseKeyState(await session.send(session.createResolveQuery(url, key, userHeaders)))

async function findCompletedKeyFailure(
  session: Session,
  url: URL,
): Promise<Evaluation | undefined> {
  const key = session.formatKey()
  const [first] = await session.countEffects(() => session.sendFirst(session.createWrite({ key })))
  const { state, response } = await queryKeyState(session, url, key)
  const body = Buffer.from(
    `${response?.body ?? ''}`,
    response?.encoding === 'base64' ? 'base64' : 'utf8',
  )
  if (
    state === 'completed' &&
    response?.status === first.status &&
    isSameBody(`${body}`, first.body)
  )
    return
  return createFailure(
    `The key of a completed write resolved as ${state}${state === 'completed' ? ', without its response' : ''}.`,
    'Return { state: "completed", response: { status, headers, body } }, with the body as a string.',
  )
}

async function findClosedKeyFailure(session: Session, url: URL): Promise<Evaluation | undefined> {
  const key = session.formatKey()
  const { state } = await queryKeyState(session, url, key)
  if (state !== 'closed') return createFailure(`An unseen key resolved as ${state}.`, CLOSE_FIX)
  const [response, effectCount] = await session.countEffects(() =>
    session.send(session.createWrite({ key })),
  )
  if (isClientError(response) && !effectCount) return
  const effect = effectCount ? ', and was applied' : ''
  return createFailure(`A write under a closed key got ${response.status}${effect}.`, CLOSE_FIX)
}

/** Races a write with the resolution of its key, which starts `delay` ms later. */
async function raceResolution(session: Session, url: URL, delay: number) {
  const key = session.formatKey()
  const [write, query] = [session.createWrite({ key }), session.createResolveQuery(url, key)]
  const [response, resolution] = (await (delay > 0
    ? Promise.all([session.send(write), waitForDelay(delay).then(() => session.send(query))])
    : sendSimultaneously(delay < 0 ? [query, write] : [write, query]).then((responses) =>
        delay < 0 ? responses.reverse() : responses,
      ))) as [HttpResponse, HttpResponse]
  const isClosed = resolution.status !== 429 && parseKeyState(resolution).state === 'closed'
  return { isClosed, isApplied: isSuccess(response) }
}

export async function checkResolveRace(session: Session): Promise<Evaluation> {
  const url = session.options.resolveUrl
  if (!url) return NOT_RUN
  const failure =
    (await findCompletedKeyFailure(session, url)) ?? (await findClosedKeyFailure(session, url))
  if (failure) return failure

  const [races, effectCount] = await session.countEffects(async () => {
    const races = []
    for (let index = 0; index < RACE_COUNT; index++) {
      // The resolution is sent just before the write, just after it, and during its handler.
      const delay = [-1, 0, (session.latency * index) / RACE_COUNT][index % 3] as number
      races.push(await raceResolution(session, url, delay))
    }
    return races
  })
  const appliedCount = races.filter(({ isApplied }) => isApplied).length
  const closedCount = races.filter(({ isClosed }) => isClosed).length
  const evidence = `${RACE_COUNT} writes raced their resolution: ${appliedCount} succeeded, and ${closedCount} keys were closed.`
  if (races.some(({ isClosed, isApplied }) => isClosed && isApplied)) {
    return createFailure(
      `${evidence} A write succeeded although its key resolved as closed.`,
      CLOSE_FIX,
    )
  }
  if (effectCount === undefined) return createUncountedResult(evidence)
  if (effectCount > RACE_COUNT - closedCount)
    return createFailure(`${evidence} ${effectCount} effects.`, CLOSE_FIX)
  await session.verifyCount()
  return createPass(`${evidence} No closed key had an effect.`)
}

/** Checks the protection against a cookie that changes under an open tab. */
export async function checkScope(session: Session): Promise<Evaluation> {
  const url = session.options.resolveUrl
  if (!url) return NOT_RUN
  const userHeaders = { ...session.userHeaders, [SCOPE_HEADER]: `other-${randomUUID()}` }
  const key = session.formatKey()
  const write = session.createWrite({ key })
  const [response, effectCount] = await session.countEffects(() =>
    session.send(session.createWrite({ key, body: write.body, userHeaders })),
  )
  const resolution = await session.send(session.createResolveQuery(url, key, userHeaders))
  const evidence = `With another user's Idempotency-Scope, a write got ${response.status} and a resolution got ${resolution.status}.`
  if (response.status !== 401 || resolution.status !== 401)
    return createFailure(evidence, SCOPE_FIX)
  if (effectCount) return createFailure(`${evidence} The write was applied.`, SCOPE_FIX)
  const [retry] = await session.countEffects(() => session.send(write))
  return isSuccess(retry) && !findReplayHeader(response)
    ? createPass(evidence)
    : createFailure(`${evidence} The 401 was stored, or the key was closed.`, SCOPE_FIX)
}
