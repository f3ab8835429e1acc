//! The exports that run a [`Call`], and the timer of each.

pub mod client;
pub mod platform;
mod slab;

use std::cell::RefCell;

use client::{ClientId, get_shared_state};
use gloo_timers::callback::Timeout;
use platform::{generate_key, start_timer};
use slab::Slab;

use super::buffer::wire_export;
use crate::call::Call;
use crate::call::protocol::{CallCommand, CallEvent, CallId, Environment};
use crate::call::settings::{CallRequest, PolicyOptions};
use crate::endpoint::breaker::BreakerState;
use crate::http::key::Effect;
use crate::http::outcome::{ErrorKind, Outcome};
use crate::http::time::{Millis, NEVER};
use crate::wire::{Text, apply, macro_rules_derive, wire_type};

struct RunningCall {
    call: Call,
    /// Dropping it clears it.
    timer: Option<Timeout>,
    /// The wake time that the timer was started for; infinite if there is no timer.
    timer_due_time: Millis,
}

impl RunningCall {
    fn needs_timer(&self) -> bool {
        self.call.get_wake_time() < self.timer_due_time
    }

    /// Clears the timer, unless it still serves the call after `event` has produced `command`.
    fn clear_stale_timer(&mut self, event: &CallEvent, command: &CallCommand) {
        let is_stale = match (event, command) {
            // The timer may be what fired, and may have fired early.
            (CallEvent::Tick, _) => true,
            // Most bodies are complete before the request's timer fires, so they need no other.
            (_, CallCommand::ReadBody | CallCommand::Continue) => false,
            _ => self.call.get_wake_time() != self.timer_due_time,
        };
        if is_stale {
            (self.timer, self.timer_due_time) = (None, NEVER);
        }
    }
}

thread_local! {
    static CALLS: RefCell<Slab<RunningCall>> = const { RefCell::new(Slab::new()) };
}

/// What the host needs to set a new call up.
#[macro_rules_derive(wire_type!)]
#[derive(Default)]
pub struct CallSetup {
    /// Identifies the call until it finishes.
    pub id: CallId,
    /// What the request does.
    pub effect: Effect,
    /// The request must carry a generated key.
    pub needs_key: bool,
    /// That key, unless the platform has no randomness.
    pub key: Option<Text>,
    /// The server supports the request's key.
    pub supports_key: bool,
    /// For how long after its first send the request may be retried.
    pub ttl: Millis,
    /// When the call ends at the latest, on the monotonic clock.
    pub deadline: Millis,
}

/// A circuit breaker's new state.
#[macro_rules_derive(wire_type!)]
pub struct BreakerChange {
    route: Text,
    state: BreakerState,
}

/// The result of one event.
#[macro_rules_derive(wire_type!)]
pub struct CallTransition {
    /// What the host must do next.
    pub command: CallCommand,
    /// The call's outcome so far, which the host reports if this module traps.
    pub outcome: Outcome,
    /// How the latest attempt failed, if it has.
    pub attempt_failure: Option<ErrorKind>,
    /// The headers that were prepared last must be replaced by those before them.
    pub keeps_previous_headers: bool,
    /// The calls that must receive a tick.
    pub wakeups: Vec<CallId>,
    /// The breakers whose state has changed.
    pub breaker_changes: Vec<BreakerChange>,
    /// The host must call [`suspend_call`] before it awaits the next event.
    pub needs_timer: bool,
    /// A tick before this time ends no phase of an attempt.
    pub wake_time: Millis,
}

/// Creates a call that the caller made at `started_at`.
#[apply(wire_export!)]
pub fn create_call(
    client: ClientId,
    options: PolicyOptions,
    request: CallRequest,
    started_at: Millis,
    environment: Environment,
) -> CallSetup {
    let shared = get_shared_state(client);
    let mut setup = CallSetup::default();
    CALLS.with_borrow_mut(|calls| {
        calls.insert_with(|id| {
            let call = Call::new(id, &options, request, shared, started_at, environment);
            let settings = call.get_settings();
            setup = CallSetup {
                id,
                effect: settings.effect,
                needs_key: settings.generates_key,
                key: settings.generates_key.then(generate_key).flatten(),
                supports_key: settings.supports_key(),
                ttl: settings.get_retry_ttl(),
                deadline: call.get_deadline(),
            };
            RunningCall { call, timer: None, timer_due_time: NEVER }
        })
    });
    setup
}

/// Passes `event` to the call `id`, unless that has finished.
#[apply(wire_export!)]
pub fn handle_call_event(
    id: CallId,
    event: CallEvent,
    environment: Environment,
) -> Option<CallTransition> {
    CALLS.with_borrow_mut(|calls| {
        let running = calls.get_mut(id)?;
        let command = running.call.handle_event(&event, environment);
        running.clear_stale_timer(&event, &command);
        let call = &running.call;
        let mut breaker_changes = Vec::new();
        while let Some((endpoint, state)) = call.get_endpoint().take_state_change() {
            breaker_changes.push(BreakerChange { route: endpoint.name.clone(), state });
        }
        let transition = CallTransition {
            command,
            outcome: call.get_outcome(),
            attempt_failure: call.get_attempt_failure(),
            keeps_previous_headers: call.keeps_previous_headers(),
            wakeups: call.take_wakeups(),
            breaker_changes,
            needs_timer: running.needs_timer(),
            wake_time: call.get_wake_time(),
        };
        if let CallCommand::Finish { .. } = command {
            calls.remove(id);
        }
        Some(transition)
    })
}

/// Starts the call's timer, if it needs one. The host calls this just before it awaits an event, so
/// commands that complete synchronously start no timer.
#[apply(wire_export!)]
pub fn suspend_call(id: CallId, now: Millis) {
    CALLS.with_borrow_mut(|calls| {
        if let Some(running) = calls.get_mut(id).filter(|running| running.needs_timer()) {
            running.timer_due_time = running.call.get_wake_time();
            running.timer = Some(start_timer(id, running.timer_due_time, now));
        }
    });
}
