//! One call, from its first attempt to its result, as a state machine: events in, commands out.
//!
//! This file holds the state and dispatches events. `admission` and `queueing` decide when an
//! attempt may be sent, `attempt` takes it from the send to a classified response, `retry` decides
//! whether there is another, and `result` ends the call.

mod admission;
mod attempt;
pub mod caller_keys;
mod connection_pool;
pub mod credentials;
pub mod protocol;
mod queueing;
pub mod refresh;
mod result;
mod retry;
pub mod settings;
mod timeouts;
pub mod write_order;

use std::cell::RefCell;
use std::rc::Rc;

use caller_keys::CallerKeys;
use connection_pool::ConnectionPool;
use protocol::{
    CallCommand, CallEvent, CallId, CallResult, Environment, StopReason, TextHash, WaitReason,
};
use queueing::Limiters;
use refresh::RefreshRuns;
use settings::{CallRequest, PolicyOptions, Settings};
use timeouts::AttemptTiming;
use write_order::WriteQueues;

use crate::endpoint::handle::EndpointHandle;
use crate::endpoint::recent_map::RecentMap;
use crate::endpoint::registry::EndpointRegistry;
use crate::endpoint::route::get_route_name;
use crate::http::key::{Effect, IdempotencySupport, RetryWindow};
use crate::http::outcome::{ErrorKind, Outcome};
use crate::http::response::{RequestContext, ResponseMetadata};
use crate::http::time::{Millis, max};

/// What the calls of a client, and of the clients derived from it, share.
#[derive(Debug, Default)]
pub struct SharedClientState {
    /// The health of each route and origin.
    pub endpoints: EndpointRegistry,
    /// The runs of `onUnauthorized`.
    pub refresh_runs: RefreshRuns,
    /// The calls to which the host must send a [`CallEvent::Tick`]. It drains this after each event.
    pub wakeups: Vec<CallId>,
    caller_keys: CallerKeys,
    connection_pools: RecentMap<ConnectionPool>,
    write_queues: WriteQueues,
}

// An explicit tag is cheaper to test than one that is packed into `WaitReason`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Phase {
    SettingUp,
    PreparingHeaders,
    Sending,
    ReadingBody,
    Classifying,
    RunningHooks,
    DecidingRetry,
    Refreshing,
    Resolving,
    Waiting(WaitReason),
}

/// The latest attempt.
#[derive(Debug, Default)]
struct Attempt {
    timing: AttemptTiming,
    /// The requests that have neither received a response nor failed: two while hedged.
    copy_count: u8,
    /// Until `has_response`, it is the default, whose status of 0 matches no classification.
    response: ResponseMetadata,
    has_response: bool,
    failure: Option<ErrorKind>,
    /// It was sent, and its result is not yet included in [`Call::get_outcome`].
    is_pending: bool,
    /// The call's timer is set for the hedge delay.
    awaits_hedge: bool,
    /// Its body is read only in case the retry is never sent.
    is_body_discarded: bool,
    /// It does not count against `retry.attempts`.
    is_uncounted: bool,
}

impl Attempt {
    #[inline(never)]
    fn new(is_pending: bool) -> Self {
        Self { is_pending, ..Self::default() }
    }
}

/// A call.
///
/// The host sets the call up and reports [`CallEvent::Ready`]. It passes each event to
/// [`Call::handle_event`] and executes the command that it returns, with a [`CallEvent::Tick`] due
/// at [`Call::get_wake_time`], until the command is [`CallCommand::Finish`]. It reports nothing
/// from a command that has been abandoned.
#[derive(Debug)]
// The fields in most use come first, where wasm encodes their offsets in one byte.
#[repr(C)]
pub struct Call {
    /// The environment of the event being handled.
    environment: Environment,
    deadline: Millis,
    wake_time: Millis,
    id: CallId,
    shared: Rc<RefCell<SharedClientState>>,
    phase: Phase,
    /// It is set by [`CallEvent::Ready`].
    context: RequestContext,
    limiters: Limiters,
    attempt: Attempt,
    progress: Progress,
    endpoint: EndpointHandle,
    settings: Settings,
    request: CallRequest,
    started_at: Millis,
    /// The wall clock minus the monotonic clock, at the start.
    clock_offset: Millis,
}

/// What has accumulated over the call's attempts.
#[derive(Debug, Default)]
struct Progress {
    outcome: Outcome,
    /// The outcome of earlier calls with the same caller-supplied key.
    caller_key_outcome: Outcome,
    /// `None` until the request has been sent.
    retry_window: Option<RetryWindow>,
    send_count: u32,
    /// The failures that counted against `retry.attempts`.
    counted_attempts: u32,
    /// The number of delays that followed uncounted attempts, and their sum.
    uncounted_delay_count: u32,
    uncounted_delay_sum: Millis,
    retry_at: Option<Millis>,
    /// The last run of `onUnauthorized` whose result the headers include.
    seen_refresh_run: Option<u32>,
    /// How the call would have ended, while its key is being resolved.
    unresolved_result: Option<CallResult>,
    has_refreshed: bool,
    /// A rejection has been sent again, to learn whether the server stored it.
    has_confirmed: bool,
    has_waited: bool,
    /// The headers that were prepared last must not be used.
    keeps_previous_headers: bool,
    is_in_write_queue: bool,
    /// The resource that the first headers identified, until the call has moved to its queue.
    final_resource: Option<TextHash>,
    /// The attempt is a breaker's probe.
    is_probe: bool,
    /// The attempt is a retry that the retry budget applies to.
    is_budgeted_retry: bool,
    /// When the headers began to be prepared.
    headers_requested_at: Millis,
    /// Until when the headers from a slow callback may be sent without running it again.
    headers_expire_at: Millis,
}

/// The handle for the route and the origin of `request`, whose names it consumes.
fn take_endpoint(registry: &mut EndpointRegistry, request: &mut CallRequest) -> EndpointHandle {
    let route = request.route_name.take();
    let route = route.unwrap_or_else(|| get_route_name(&request.origin, &request.path));
    registry.get_handle(std::mem::take(&mut request.origin), route, request.request_hash)
}

impl Call {
    /// A call that the caller made at `started_at`, on the monotonic clock.
    #[inline(never)]
    pub fn new(
        id: CallId,
        options: &PolicyOptions,
        mut request: CallRequest,
        shared: Rc<RefCell<SharedClientState>>,
        started_at: Millis,
        environment: Environment,
    ) -> Self {
        let (endpoint, limiters) = {
            let registry = &mut shared.borrow_mut().endpoints;
            let endpoint = take_endpoint(registry, &mut request);
            let limiters = Limiters::new(registry, &endpoint, options, &request);
            (endpoint, limiters)
        };
        let mut call = Self {
            id,
            settings: Settings::new(options, &request),
            request,
            context: RequestContext::default(),
            shared,
            endpoint,
            limiters,
            environment,
            started_at,
            clock_offset: environment.wall_time - environment.now,
            deadline: 0.0,
            wake_time: 0.0,
            phase: Phase::SettingUp,
            progress: Progress::default(),
            attempt: Attempt::new(false),
        };
        call.register_call();
        call
    }

    /// Sets the deadline, and records the call under its caller's key and in its write queue.
    #[inline(never)]
    fn register_call(&mut self) {
        self.deadline = self.started_at + self.settings.get_total_timeout(self.request.upload_size);
        self.wake_time = self.deadline;
        if let Some(key) = self.request.caller_key {
            let prior_outcome = self.shared.borrow_mut().caller_keys.begin_call(key, self.id);
            self.progress.caller_key_outcome = prior_outcome;
            self.progress.outcome = prior_outcome;
        }
        self.join_write_queue();
    }

    /// Advances the call, and returns what the host must do next.
    #[inline(never)]
    pub fn handle_event(&mut self, event: &CallEvent, environment: Environment) -> CallCommand {
        use CallEvent as Event;
        self.environment = environment;
        let is_due = environment.now >= self.wake_time;
        match (self.phase, event) {
            (_, &Event::Failed { kind }) => self.finish_now(Some(kind), None),
            (_, Event::ScopeChanged) => {
                self.stop_retrying(ErrorKind::Aborted, Some(StopReason::UserChanged))
            }
            (Phase::SettingUp, &Event::Ready { upload_size, prior_outcome, retry_window }) => {
                self.request.upload_size = upload_size;
                let timeout = self.settings.get_total_timeout(self.get_unobserved_upload_size());
                self.deadline = self.started_at + timeout;
                self.progress.outcome = prior_outcome.unwrap_or(self.progress.outcome);
                self.progress.retry_window = retry_window;
                // The outbox gives a PUT or DELETE a key too, which a finite `ttl` shows.
                if self.settings.effect == Effect::Replace
                    && retry_window.is_some_and(|window| window.ttl.is_finite())
                {
                    self.settings.idempotency = IdempotencySupport::CallerKey;
                }
                self.context = self.create_request_context();
                self.begin_first_attempt()
            }
            (
                Phase::PreparingHeaders,
                &Event::HeadersPrepared { credentials, resource, user_hash },
            ) => {
                self.identify_user(user_hash);
                self.handle_headers(credentials, resource)
            }
            (Phase::Sending | Phase::Resolving, Event::ResponseReceived { head }) => {
                self.handle_response(head)
            }
            (
                Phase::Sending | Phase::ReadingBody,
                &Event::TransferProgress { byte_count, time, ends_upload },
            ) => {
                self.credit_progress(byte_count, time, ends_upload);
                CallCommand::Continue
            }
            (Phase::Sending, Event::NetworkError) => self.handle_copy_failure(),
            (Phase::Sending, Event::Tick) if is_due => self.handle_slow_response(),
            (Phase::ReadingBody, &Event::BodyRead { body }) => self.handle_body(body),
            (Phase::ReadingBody, Event::NetworkError) => {
                self.end_transfer(Some(ErrorKind::Network))
            }
            (Phase::ReadingBody, Event::BodyTooLarge) => {
                self.end_transfer(Some(ErrorKind::TooLarge))
            }
            (Phase::ReadingBody, Event::Tick) if is_due => self.handle_slow_body(),
            (Phase::Classifying, &Event::Classified { classification }) => {
                self.handle_classification(classification)
            }
            (Phase::RunningHooks, Event::Completed) => self.evaluate_attempt(),
            (Phase::DecidingRetry, &Event::RetryDecided { should_retry, delay }) => {
                self.schedule_retry(should_retry, delay)
            }
            (Phase::Resolving, Event::KeyClosed) => self.end_resolution(true),
            (Phase::Resolving, Event::Completed) => self.end_resolution(false),
            (Phase::Resolving, Event::Tick) if is_due => self.end_resolution(false),
            (Phase::Refreshing, Event::Completed)
            | (Phase::Waiting(WaitReason::Offline), Event::Online)
            | (Phase::Waiting(WaitReason::Queue | WaitReason::RateLimit), Event::Tick) => {
                self.request_admission()
            }
            (Phase::Waiting(_), Event::Tick) if is_due || self.is_superseded() => {
                self.request_admission()
            }
            (_, Event::Tick) if is_due => self.fail_with(ErrorKind::Timeout),
            _ => CallCommand::Continue,
        }
    }

    /// When the next [`CallEvent::Tick`] is due. It is never after [`Call::get_deadline`].
    pub fn get_wake_time(&self) -> Millis {
        self.wake_time
    }

    /// When the call ends at the latest. Under the default `totalTimeout`, this can move later.
    pub fn get_deadline(&self) -> Millis {
        self.deadline
    }

    /// The number of attempts sent so far. Hedges are not counted.
    pub fn get_send_count(&self) -> u32 {
        self.progress.send_count
    }

    /// How the latest attempt failed, if it has.
    pub fn get_attempt_failure(&self) -> Option<ErrorKind> {
        self.attempt.failure
    }

    /// Returns true if the host must send the previous headers instead of those it just prepared, or
    /// is about to prepare.
    pub fn keeps_previous_headers(&self) -> bool {
        self.progress.keeps_previous_headers
    }

    /// The call's settings.
    pub fn get_settings(&self) -> &Settings {
        &self.settings
    }

    /// The call's route and origin.
    pub fn get_endpoint(&self) -> &EndpointHandle {
        &self.endpoint
    }

    /// Takes the ids of the calls that this call's last event has unblocked or superseded.
    pub fn take_wakeups(&self) -> Vec<CallId> {
        std::mem::take(&mut self.shared.borrow_mut().wakeups)
    }

    /// The wall clock, corrected for any step backwards since the call started.
    fn get_wall_time(&self) -> Millis {
        max(self.environment.wall_time, self.environment.now + self.clock_offset)
    }

    /// Enters a phase that only the call's own deadline bounds.
    fn enter_phase(&mut self, phase: Phase, command: CallCommand) -> CallCommand {
        self.phase = phase;
        self.wake_time = self.deadline;
        command
    }
}
