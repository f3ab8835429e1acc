//! Before an attempt: its preconditions, its headers, the write order, the breakers, the budget
//! and the limiters, in that order.

use super::credentials::{CredentialAction, CredentialChange};
use super::protocol::{CallCommand, CallId, StopReason, TextHash, WaitReason};
use super::retry::{JITTER_FRACTION, MAX_POLL_INTERVAL, MIN_UNCOUNTED_DELAY};
use super::settings::CallRequest;
use super::write_order::WriteQueue;
use super::{Call, Phase, SharedClientState};
use crate::endpoint::breaker::Admission;
use crate::endpoint::limiter::RESERVATION_TIMEOUT;
use crate::http::key::{Effect, Method};
use crate::http::outcome::ErrorKind;
use crate::http::time::{Millis, SECOND, max, min};

/// Calls that a breaker holds poll it at random times within this, so they do not resume together.
const RESUME_SPREAD: Millis = 250.0;

/// A call can lose its turn in a queue while a slow callback computes its headers. It keeps them for
/// this long, since every call in the queue would otherwise run the callback again at each turn.
const SLOW_HEADERS_TTL: Millis = 10.0 * SECOND;

/// The wall clock can be corrected by minutes. A larger gap from the monotonic clock is a sleep.
const MAX_CLOCK_CORRECTION: Millis = 600.0 * SECOND;

impl Call {
    pub(super) fn begin_first_attempt(&mut self) -> CallCommand {
        // A write's credentials are recorded before any delay, in which the user could change.
        if self.settings.effect != Effect::Read && self.request.callbacks.headers {
            return self.check_send_preconditions().unwrap_or_else(|| self.prepare_headers());
        }
        self.request_admission()
    }

    pub(super) fn handle_headers(
        &mut self,
        credentials: CredentialChange,
        resource: Option<TextHash>,
    ) -> CallCommand {
        let action = match self.settings.effect {
            Effect::Read => CredentialAction::Accept,
            _ => credentials.get_action(self.request.has_scope),
        };
        self.progress.keeps_previous_headers = action == CredentialAction::KeepPrevious;
        if action == CredentialAction::Stop {
            return self.stop_retrying(ErrorKind::Aborted, Some(StopReason::UserChanged));
        }
        let now = self.environment.now;
        if now >= self.progress.headers_requested_at + RESERVATION_TIMEOUT {
            self.progress.headers_expire_at = now + SLOW_HEADERS_TTL;
        }
        if self.request.has_provisional_resource {
            self.progress.final_resource = self.progress.final_resource.or(resource);
        }
        self.request_admission()
    }

    /// Sends the next attempt if nothing delays it. A call is admitted twice, before and after its
    /// headers are prepared, so that it holds no slot while the caller's code runs.
    pub(super) fn request_admission(&mut self) -> CallCommand {
        if matches!(self.phase, Phase::Waiting(WaitReason::Queue | WaitReason::RateLimit)) {
            self.extend_queued_deadline();
            self.endpoint.discard_probes();
        }
        let now = self.environment.now;
        if self.progress.final_resource.is_some() && self.poll_write_turn() {
            // Every earlier call to the URL has moved to its own user's queue, or has ended.
            self.leave_write_queue();
            self.request.resource = self.progress.final_resource.take();
            self.request.has_provisional_resource = false;
            self.join_write_queue();
        }
        if let Some(command) = self.check_send_preconditions() {
            return command;
        }
        if !self.poll_write_turn() {
            self.leave_limiter_queues();
            return self.enter_wait(WaitReason::Queue, self.deadline, 0.0);
        }
        let is_probe = match self.check_breakers() {
            Admission::Refuse(probe_time) => return self.fail_with_open_circuit(probe_time),
            Admission::Wait(probe_time) => return self.wait_for_breaker(probe_time),
            admission => admission == Admission::Probe,
        };
        // An open breaker bounds the retries in place of the budget.
        self.progress.is_budgeted_retry &= !is_probe;
        if self.progress.is_budgeted_retry && !self.endpoint.has_retry_token(now) {
            return self.stop_retrying(ErrorKind::Http, Some(StopReason::BudgetExhausted));
        }
        if let Some(command) = self.check_limiters() {
            return command;
        }
        if self.phase != Phase::PreparingHeaders {
            self.reserve_turn();
            return self.prepare_headers();
        }
        self.progress.is_probe = is_probe;
        self.progress.headers_expire_at = 0.0;
        self.endpoint.record_send(self.settings.breaker, now, self.environment.random);
        self.with_write_queue(|call, queue, wakeups| queue.record_send(call.id, wakeups));
        self.send_attempt()
    }

    /// Returns the command that ends the call, if it must not send again.
    pub(super) fn check_send_preconditions(&mut self) -> Option<CallCommand> {
        // The monotonic clock stops while the device sleeps. A retry must not be sent hours later.
        let elapsed_time = self.environment.wall_time - self.clock_offset;
        let has_slept = elapsed_time >= self.deadline + MAX_CLOCK_CORRECTION;
        if self.is_superseded() {
            Some(self.fail_with(ErrorKind::Superseded))
        } else if self.is_ordered() && !self.progress.is_in_write_queue {
            Some(self.fail_with(ErrorKind::QueueFull))
        } else if !self.is_safe_to_send() {
            Some(self.stop_retrying(ErrorKind::Unresolved, Some(StopReason::NotIdempotent)))
        } else if self.environment.now >= self.deadline || (self.progress.has_waited && has_slept) {
            Some(self.stop_retrying(ErrorKind::Timeout, None))
        } else {
            None
        }
    }

    pub(super) fn check_breakers(&mut self) -> Admission {
        let is_retry = self.progress.send_count > 0;
        match self.settings.breaker {
            Some(_) => self.endpoint.check_admission(is_retry, self.environment.now),
            None => Admission::Allow,
        }
    }

    pub(super) fn fail_with_open_circuit(&mut self, probe_time: Millis) -> CallCommand {
        self.set_retry_time(probe_time);
        self.fail_with(ErrorKind::CircuitOpen)
    }

    /// Makes the error's `retryAt` no earlier than `time`, which is on the monotonic clock.
    pub(super) fn set_retry_time(&mut self, time: Millis) {
        let retry_at = self.environment.wall_time + time - self.environment.now;
        self.progress.retry_at = Some(max(retry_at, self.progress.retry_at.unwrap_or(retry_at)));
    }

    /// Waits until `wake_time`. A call polls many times for one reason, but reports one wait.
    pub(super) fn enter_wait(
        &mut self,
        reason: WaitReason,
        wake_time: Millis,
        delay: Millis,
    ) -> CallCommand {
        let is_same_wait = self.phase == Phase::Waiting(reason);
        self.progress.has_waited = true;
        self.phase = Phase::Waiting(reason);
        self.wake_time = wake_time;
        if is_same_wait { CallCommand::Continue } else { CallCommand::Wait { reason, delay } }
    }

    fn prepare_headers(&mut self) -> CallCommand {
        let now = self.environment.now;
        let reuses_headers = self.limiters.is_queued && now < self.progress.headers_expire_at;
        self.progress.keeps_previous_headers = reuses_headers;
        self.progress.headers_requested_at = now;
        if let Some(group) = self.request.refresh_group.filter(|_| !reuses_headers) {
            let ended_run = self.shared.borrow_mut().refresh_runs.get_ended_run(group);
            self.progress.seen_refresh_run = ended_run;
        }
        self.enter_phase(Phase::PreparingHeaders, CallCommand::PrepareHeaders)
    }

    fn wait_for_breaker(&mut self, probe_time: Millis) -> CallCommand {
        let time_to_probe = probe_time - self.environment.now;
        let max_delay = self.get_max_delay(true);
        if time_to_probe + MIN_UNCOUNTED_DELAY >= max_delay {
            return self.fail_with_open_circuit(probe_time);
        }
        // A failed probe would use the only send of a call that cannot retry, so others go first.
        let is_last_send = self.settings.is_single_send || self.settings.get_retry_ttl() == 0.0;
        let extra_spread = f64::from(u8::from(is_last_send && time_to_probe > 0.0));
        let spread = if self.progress.send_count > 0 { 4.0 * RESUME_SPREAD } else { RESUME_SPREAD };
        let jitter = spread * (self.environment.random + extra_spread);
        let max_jitter = (max_delay - time_to_probe) * JITTER_FRACTION;
        let jitter = min(max(jitter, MIN_UNCOUNTED_DELAY), max_jitter);
        self.progress.is_budgeted_retry = false;
        self.leave_limiter_queues();
        self.release_write_lock();
        self.start_delay(WaitReason::Breaker, min(time_to_probe, MAX_POLL_INTERVAL) + jitter, true)
    }

    fn poll_write_turn(&self) -> bool {
        self.request.is_urgent
            || self.with_write_queue(|call, queue, _| queue.poll_turn(call.id)).unwrap_or(true)
    }

    fn is_ordered(&self) -> bool {
        self.request.resource.is_some()
            && matches!(self.request.method, Method::Put | Method::Patch | Method::Delete)
    }

    pub(super) fn is_superseded(&self) -> bool {
        self.with_write_queue(|call, queue, _| queue.find_call(call.id).is_none()).unwrap_or(false)
    }

    pub(super) fn join_write_queue(&mut self) {
        self.progress.is_in_write_queue = self.is_ordered();
        let was_added = self.with_write_queue(|call, queue, _| {
            // In the URL's provisional queue, each call waits for all earlier ones, as a PATCH does.
            let CallRequest { method, has_provisional_resource, .. } = call.request;
            queue.add_call(call.id, method == Method::Patch || has_provisional_resource)
        });
        self.progress.is_in_write_queue = was_added == Some(true);
    }

    pub(super) fn release_write_lock(&self) {
        self.with_write_queue(|call, queue, wakeups| queue.release_lock(call.id, wakeups));
    }

    pub(super) fn leave_write_queue(&mut self) {
        if std::mem::take(&mut self.progress.is_in_write_queue)
            && let Some(resource) = self.request.resource.take()
        {
            let SharedClientState { write_queues, wakeups, .. } = &mut *self.shared.borrow_mut();
            write_queues.remove_call(resource, self.id, wakeups);
        }
    }

    /// Runs `action` on the call's write queue, if it is in one.
    pub(super) fn with_write_queue<T>(
        &self,
        action: fn(&Self, &mut WriteQueue, &mut Vec<CallId>) -> T,
    ) -> Option<T> {
        let resource = self.request.resource.filter(|_| self.progress.is_in_write_queue)?;
        let SharedClientState { write_queues, wakeups, .. } = &mut *self.shared.borrow_mut();
        Some(action(self, write_queues.get_queue(resource)?, wakeups))
    }
}
