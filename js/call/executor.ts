// The loop between the core and the platform: each event goes in, and each command is executed.

import { createInternalError, createInvalidError } from '../errors/create-error.js'
import type { SteadfetchError } from '../errors/steadfetch-error.js'
import type { BodySnapshot } from '../request/body.js'
import { cancelBody } from '../response/body.js'
import { CoreCall, type CoreCallListener } from '../wasm/core-call.js'
import type {
  CallCommand,
  CallResult,
  CallTransition,
  ErrorKind,
  Outcome,
} from '../wasm/generated/client.js'
import { AttemptHeaders } from './attempt-headers.js'
import { type CallState, emitEvent } from './call-state.js'
import {
  refreshCredentials,
  runAfterResponse,
  runClassify,
  runRetryCallbacks,
} from './callbacks.js'
import { createCoreRequest } from './core-request.js'
import { EventQueue, type QueuedEvent, type Task, toFailureEvent } from './event-queue.js'
import { createPayload, type Payload } from './payload.js'
import { resolveKey } from './resolution.js'
import type { KeyGrant } from './run-binding.js'
import { Transport } from './transport.js'

type ExecutableCommand = Exclude<CallCommand, { type: 'continue' | 'finish' }>

/** How the core ended a call. */
export interface Execution {
  result: CallResult
  /** The error that ended it, unless the core itself decided to. */
  error?: SteadfetchError | undefined
  /** It holds the connection of a streamed body. */
  transport?: Transport
}

/** The result of a call that ends without the core. */
export const createHostFailure = (error: SteadfetchError, outcome: Outcome): Execution => ({
  error,
  result: {
    kind: error.kind,
    outcome,
    isResponseDeliverable: false,
    exceededLimit: { isTotal: true, duration: 0 },
  },
})

export class CallExecutor implements CoreCallListener {
  readonly #state: CallState
  readonly #queue = new EventQueue()
  readonly #core: CoreCall
  readonly #transport: Transport
  #payload!: Payload
  #headers!: AttemptHeaders
  /** The outcome after the latest event. */
  #outcome: Outcome = 'not-sent'
  /** The next `prepare-headers` command must reuse the current headers. */
  #keepsPreviousHeaders = false
  /** Ends what the current command has started. */
  #stopCommand: (() => void) | undefined

  /** Throws `callback`, or whatever a trap throws. */
  constructor(state: CallState) {
    const { context, request, startedAt } = state
    const coreRequest = createCoreRequest(request, !!context.run)
    this.#state = state
    this.#core = new CoreCall(context.shared.core, request.config, coreRequest, startedAt, this)
    this.#transport = new Transport(state, () => this.#core.getTime())
  }

  handleWakeup(): void {
    this.#queue.postEvent({ type: 'tick' })
  }

  handleTrap(cause: unknown): void {
    this.#queue.interruptWith(toFailureEvent(createInternalError(cause)))
  }

  /** Runs the call until the core finishes it. It never rejects. */
  async executeCall(): Promise<Execution> {
    const { cancellation, request } = this.#state
    const queue = this.#queue
    let event: QueuedEvent | undefined
    let execution: Execution
    // A shortcut such as `.json()` is called just after the call starts, and sets `Accept`.
    let awaitsShortcut = request.delivery !== 'fetch'
    try {
      cancellation.setListener(() =>
        queue.interruptWith({ type: 'failed', kind: cancellation.kind }),
      )
      queue.runTask(() => this.#setUpCall())
      for (;;) {
        event = queue.takeEvent()
        if (!event) {
          this.#core.suspendCall()
          await queue.waitForEvent()
          awaitsShortcut = false
        } else if (awaitsShortcut && event.type === 'headers-prepared') {
          awaitsShortcut = false
          queue.postEvent(event)
          await undefined
        } else {
          const { command, attemptFailure } = this.#handleEvent(event)
          if (command.type === 'finish') {
            this.#transport.endAttempt(event.type === 'failed' ? event.kind : attemptFailure)
            execution = { result: command.result, error: event.error }
            break
          }
          if (command.type !== 'continue') this.#executeCommand(command, attemptFailure)
        }
      }
    } catch (cause) {
      execution = createHostFailure(event?.error ?? createInternalError(cause), this.#outcome)
      this.#transport.endAttempt(execution.result.kind)
    }
    cancellation.setListener(undefined)
    this.#abandonCommand()
    execution.transport = this.#transport
    return execution
  }

  /** Claims the key, and waits for the body. */
  #setUpCall(): QueuedEvent | Promise<QueuedEvent> {
    const state = this.#state
    const { request, context } = state
    const {
      effect,
      needsKey,
      supportsKey,
      ttl,
      deadline,
      key = request.callerKey,
    } = this.#core.setup
    state.isWrite = effect !== 'read'
    if (state.isWrite) state.slot = context.run?.beginWrite(request)
    if (supportsKey && state.isWrite && request.config.init?.mode === 'no-cors') {
      throw createInvalidError(
        'mode',
        '"cors", since "no-cors" removes the idempotency key\'s header',
      )
    }
    if (needsKey && !key) throw createInvalidError('crypto', '`getRandomValues`, to generate a key')
    const grant = state.slot?.claimKey({
      effect,
      key,
      ttl,
      deadline: Date.now() + deadline - this.#core.getTime(),
    })
    const content = request.keepaliveInput ? undefined : request.body?.content
    const createEvent = (granted: KeyGrant | undefined, body: unknown): QueuedEvent => {
      state.key = granted ? granted.key : key
      this.#payload = createPayload(
        request,
        body as Awaited<BodySnapshot['content']>,
        state.key,
        state.isWrite,
      )
      this.#headers = new AttemptHeaders(state, this.#payload)
      return { type: 'ready', uploadSize: this.#payload.size, ...granted }
    }
    if (!(grant instanceof Promise || content instanceof Promise))
      return createEvent(grant, content)
    const readContent = Promise.resolve(content).catch(() => {
      throw createInvalidError('body', 'a Request whose body can be read')
    })
    return Promise.all([grant, readContent]).then(([granted, body]) => createEvent(granted, body))
  }

  /** Passes `event` to the core, and updates what the event and its transition affect. */
  #handleEvent(event: QueuedEvent): CallTransition {
    const state = this.#state
    const { response, isHedge } = event
    // The core discards the bytes that exceed the elapsed time, so an early report would lose credit.
    const progress = event.type === 'tick' && this.#core.isDue() && this.#transport.takeProgress()
    if (progress) this.#core.handleEvent(progress)
    if (response) {
      cancelBody(state.response)
      state.response = { response }
      state.replacement = undefined
      state.status = response.status
    }
    const transition = this.#core.handleEvent(event)
    this.#outcome = transition.outcome
    this.#keepsPreviousHeaders = transition.keepsPreviousHeaders
    if (event.type === 'headers-prepared' && !transition.keepsPreviousHeaders) {
      this.#headers.acceptPrepared()
    }
    if (isHedge !== undefined && transition.command.type === 'continue') {
      this.#transport.closeCopy(isHedge, response ? 'http' : 'network')
    } else if (isHedge !== undefined) {
      this.#transport.closeCopy(!isHedge, 'aborted')
    }
    for (const change of transition.breakerChanges) emitEvent(state, { type: 'breaker', ...change })
    return transition
  }

  #abandonCommand(): void {
    this.#queue.abandonCommand()
    this.#stopCommand?.()
    this.#stopCommand = undefined
  }

  #executeCommand(command: ExecutableCommand, attemptFailure: ErrorKind | undefined): void {
    const { type } = command
    if (type !== 'send' || !command.isHedge) this.#abandonCommand()
    if (type !== 'send' && type !== 'read-body') {
      this.#transport.endAttempt(attemptFailure)
      // A callback may still read the response.
      if (!type.startsWith('run-')) this.#transport.closeConnections()
    }
    if (type !== 'wait') {
      this.#queue.runTask((isAbandoned) => this.#runCommand(command, isAbandoned))
      return
    }
    if (command.reason === 'offline') this.#listenForOnline()
    emitEvent(this.#state, command)
  }

  #runCommand(
    command: Exclude<ExecutableCommand, { type: 'wait' }>,
    isAbandoned: () => boolean,
  ): ReturnType<Task> {
    const state = this.#state
    const headers = this.#headers.current as Headers
    switch (command.type) {
      case 'prepare-headers':
        return this.#headers.prepareHeaders(isAbandoned, this.#keepsPreviousHeaders)
      case 'send':
        return this.#transport.sendRequest(command, this.#payload, headers)
      case 'read-body':
        return this.#transport.readResponseBody()
      case 'run-classify':
        return runClassify(state)
      case 'run-after-response':
        return runAfterResponse(state, headers, isAbandoned)
      case 'run-retry-callbacks':
        return runRetryCallbacks(state, command.kind, command.wouldRetry, this.#outcome)
      case 'refresh-credentials':
        emitEvent(state, { type: 'wait', reason: 'unauthorized', delay: 0 })
        return refreshCredentials(state, this.#headers, command.newRun)
      case 'resolve-key':
        return this.#resolveKey(command.age)
    }
  }

  #listenForOnline(): void {
    const handleOnline = () => this.#queue.postEvent({ type: 'online' })
    globalThis.addEventListener?.('online', handleOnline)
    this.#stopCommand = () => globalThis.removeEventListener?.('online', handleOnline)
  }

  async #resolveKey(ageMs: number): Promise<QueuedEvent> {
    const { context, request, key } = this.#state
    const controller = new AbortController()
    const lookup = { key: key as string, ageMs, scope: request.scope, signal: controller.signal }
    this.#stopCommand = () => controller.abort()
    try {
      const { state, response } = await resolveKey(context, request.config, lookup)
      if (!controller.signal.aborted) this.#stopCommand = undefined
      if (response) return this.#transport.createResponseEvent(response)
      if (state === 'closed') return { type: 'key-closed' }
    } catch {
      // A look-up that fails proves nothing.
    }
    return { type: 'completed' }
  }
}
