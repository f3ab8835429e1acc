// The typed handles on a client's state and on one call, which live in wasm memory.

import {
  type CallEvent,
  type CallRequest,
  type CallSetup,
  type CallTransition,
  createCall,
  createClientState,
  type Environment,
  freeClientState,
  handleCallEvent,
  type PolicyOptions,
  suspendCall,
} from './generated/client.js'
import { generation, invokeCore, trapListeners } from './loader.js'

type Exports = typeof import('#exports/client')

export interface CoreCallListener {
  /** The call must receive a `tick` event. */
  handleWakeup(): void
  /** The module has trapped, and the call's state is lost. */
  handleTrap(cause: unknown): void
}

/** An id that the core issued, which is void once the core has trapped. */
interface StateId {
  id: number
  generation: number
}

/** The running calls of the current instance, by id. */
let runningCalls = new Map<number, CoreCall>()
let connectedGeneration: number | undefined
let droppedClients: FinalizationRegistry<StateId> | undefined

/** Subscribes to the current instance's timers and to its trap, once. */
function connectInstance(): void {
  if (connectedGeneration === generation) return
  connectedGeneration = generation
  const calls = new Map<number, CoreCall>()
  runningCalls = calls
  const ownGeneration = generation
  const handleTrap = (cause: unknown) => {
    if (generation === ownGeneration) return
    trapListeners.delete(handleTrap)
    for (const call of calls.values()) call.listener.handleTrap(cause)
    calls.clear()
  }
  trapListeners.add(handleTrap)
  const handleTimer = (id: number, dueTime: number) => calls.get(id)?.handleTimer(dueTime)
  invokeCore((core: Exports) => core.setTimerListener({ handleTimer }))
}

function freeState(state: StateId | undefined): void {
  if (state?.generation === generation) freeClientState(state.id)
}

/** The state that a client's calls share. It is allocated on first use. */
export class CoreClient {
  #state: StateId | undefined

  /** The id, if the state exists. */
  get currentId(): number | undefined {
    return this.#state?.generation === generation ? this.#state.id : undefined
  }

  getId(): number {
    if (this.currentId === undefined) {
      this.discardState()
      this.#state = { id: createClientState(), generation }
      if (globalThis.FinalizationRegistry) droppedClients ??= new FinalizationRegistry(freeState)
      droppedClients?.register(this, this.#state, this)
    }
    return (this.#state as StateId).id
  }

  /** Running calls keep using the discarded state. */
  discardState(): void {
    droppedClients?.unregister(this)
    freeState(this.#state)
    this.#state = undefined
  }
}

/** One call's state machine. Each method throws if the module traps, or has trapped. */
export class CoreCall {
  readonly setup: CallSetup
  readonly listener: CoreCallListener
  readonly #generation = generation
  /** Timers fire up to 1 ms early, and far earlier where a test has faked them. */
  #minTime = 0
  #needsTimer = true
  #wakeTime = 0
  /** Set by a `tick` or a `network-error`. Until then, no decision needs the slow `navigator.onLine`. */
  #mayHaveFailed = false

  constructor(
    client: CoreClient,
    options: PolicyOptions,
    request: CallRequest,
    startedAt: number,
    listener: CoreCallListener,
  ) {
    connectInstance()
    this.listener = listener
    this.setup = createCall(client.getId(), options, request, startedAt, this.#getEnvironment())
    runningCalls.set(this.setup.id, this)
  }

  /** The monotonic clock, as this call sees it. */
  getTime(): number {
    return Math.max(performance.now(), this.#minTime)
  }

  /** Returns true if a tick would now find one of the call's time limits or delays expired. */
  isDue(): boolean {
    return this.getTime() >= this.#wakeTime
  }

  handleTimer(dueTime: number): void {
    this.#minTime = dueTime
    this.listener.handleWakeup()
  }

  handleEvent(event: CallEvent): CallTransition {
    const id = this.#getId()
    this.#mayHaveFailed ||= event.type === 'tick' || event.type === 'network-error'
    const transition = handleCallEvent(id, event, this.#getEnvironment()) as CallTransition
    this.#needsTimer = transition.needsTimer
    this.#wakeTime = transition.wakeTime
    if (transition.command.type === 'finish') runningCalls.delete(id)
    for (const other of transition.wakeups) runningCalls.get(other)?.listener.handleWakeup()
    return transition
  }

  /** Starts the call's timer if it needs one, before the host awaits the next event. */
  suspendCall(): void {
    const id = this.#getId()
    if (this.#needsTimer) suspendCall(id, this.getTime())
  }

  #getId(): number {
    if (this.#generation !== generation) throw new Error('Another call made the module trap')
    return this.setup.id
  }

  #getEnvironment(): Environment {
    const isOffline = this.#mayHaveFailed && globalThis.navigator?.onLine === false
    return { now: this.getTime(), wallTime: Date.now(), random: Math.random(), isOffline }
  }
}

/** Returns a controller for one request, and a signal that also aborts with `cancellation`. */
export const createRequestSignal = (cancellation: AbortSignal) =>
  invokeCore((core: Exports) => core.createRequestSignal(cancellation)) as [
    AbortController,
    AbortSignal,
  ]
