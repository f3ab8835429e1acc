//! The invariants on what a call sends, and on how it ends.

use steadfetch::call::protocol::{CallCommand, CallEvent, CallResult, WaitReason};
use steadfetch::http::key::Effect;
use steadfetch::http::outcome::ErrorKind;
use steadfetch::http::response::BodyKind;
use steadfetch::http::time::Millis;

use super::{Attempt, Invariant, InvariantChecker};
use crate::request::{Intent, Key, Request, Response};
use crate::server_profile::HOUR;

/// By how much resolution may extend the default `totalTimeout`.
const RESOLUTION_TIMEOUT: Millis = 10_000.0;

/// By how much the body of one response may extend it.
const BODY_TIMEOUT: Millis = 10_000.0;

/// Even with no `totalTimeout`, the limits on attempts and on delays bound a call.
const MAX_CALL_DURATION: Millis = 4.0 * HOUR;

pub struct CallObservation {
    /// Its tab, and that tab's page id.
    pub page: (usize, usize),
    /// Its key and its intent, once it is set up.
    pub write: Option<(Key, Intent)>,
    /// Its last response, from an attempt or from a look-up.
    pub response: Option<Response>,
    pub(super) request: Request,
    pub run: Option<usize>,
    pub scope: Option<usize>,
    pub has_caller_key: bool,
    /// The user who made it, once it is set up.
    user: Option<usize>,
    pub(super) started_at: Millis,
    pub(super) send_count: u32,
    /// The number of sends that were not hedges.
    attempt_count: u32,
    /// The journal refused it a key.
    pub(super) was_refused: bool,
    /// The attempt that `response` belongs to.
    responded_attempt: usize,
    pub(super) was_body_read: bool,
    /// An earlier call with its key may have been applied.
    pub(super) has_prior_outcome: bool,
    /// How many of its attempts received a 402 or a 422.
    pub(super) payment_rejection_count: u32,
    pub was_queued: bool,
    /// It has sent a request, and has not yet read the response.
    pub(super) is_transferring: bool,
    /// Until when the body of a 2xx may be read, if that is after the default `totalTimeout`.
    body_deadline: Millis,
    pub(super) has_lookup: bool,
}

impl CallObservation {
    pub fn new(request: Request, page: (usize, usize), now: Millis) -> Self {
        Self {
            page,
            write: None,
            response: None,
            request,
            run: None,
            scope: None,
            has_caller_key: false,
            user: None,
            started_at: now,
            send_count: 0,
            attempt_count: 0,
            was_refused: false,
            responded_attempt: 0,
            was_body_read: false,
            has_prior_outcome: false,
            payment_rejection_count: 0,
            was_queued: false,
            is_transferring: false,
            body_deadline: 0.0,
            has_lookup: false,
        }
    }
}

impl InvariantChecker {
    pub fn record_setup(&mut self, index: usize, key: Key, intent: Intent, user: usize) {
        (self.calls[index].write, self.calls[index].user) = (Some((key, intent)), Some(user));
        self.check_key_after_conflict(index, key, intent);
    }

    /// A 409 may have meant "in progress", so the identical request reuses its key for a minute.
    fn check_key_after_conflict(&mut self, index: usize, key: Key, intent: Intent) {
        let call = &self.calls[index];
        let is_same = |other: &&Attempt| (other.intent, other.request) == (intent, call.request);
        let Some(previous) = self.attempts.iter().rfind(is_same) else { return };
        let previous_call = &self.calls[previous.call];
        if previous.is_reported_unapplied
            && previous.is_rejected
            && !self.scenario.server.has_resolution
            && previous_call.send_count == 1
            && !previous_call.has_prior_outcome
            && previous_call.response.is_some_and(|response| response.status == 409)
            && call.started_at - previous_call.started_at < 20_000.0
            && self.get_intended_count(intent) == 1
            && !self.may_key_expire()
        {
            self.statistics.count_event("key reused after a 409");
            let is_reused = previous.key == key;
            self.check_invariant(
                is_reused,
                Invariant::SafeRetry,
                "a new key followed a recent 409",
            );
        }
    }

    pub(super) fn may_key_expire(&self) -> bool {
        self.clock_jump_sum > 0.0 || self.scenario.get_ttl() < HOUR
    }

    /// Returns true if the call at `index` has a key that the server is declared to support.
    pub(super) fn has_supported_key(&self, index: usize) -> bool {
        let call = &self.calls[index];
        call.request.get_effect() == Effect::Write
            && (self.scenario.has_declared_support() || call.has_caller_key)
    }

    /// The call's `totalTimeout`. The default one is extended while the call is queued, and for the
    /// body of each counted attempt's 2xx.
    fn get_deadline(&self, index: usize) -> Millis {
        let call = &self.calls[index];
        let deadline = call.started_at + self.scenario.get_total_timeout().min(MAX_CALL_DURATION);
        match self.scenario.options.total_timeout {
            Some(_) => deadline,
            None if call.was_queued => call.started_at + MAX_CALL_DURATION,
            None => deadline.max(call.body_deadline),
        }
    }

    /// When the call must have finished, given that timers are late.
    pub fn get_latest_end(&self, index: usize) -> Millis {
        let (call, max_lag) = (&self.calls[index], self.scenario.max_timer_lag);
        let is_extended = call.has_lookup && self.scenario.options.total_timeout.is_none();
        let extension = if is_extended { RESOLUTION_TIMEOUT + BODY_TIMEOUT + max_lag } else { 0.0 };
        self.get_deadline(index) + extension + max_lag + 1.0
    }

    /// Returns true if the call at `later` must take effect after the one at `earlier`.
    pub(super) fn is_ordered_after(&self, later: usize, earlier: usize) -> bool {
        let get_resource = |call: &CallObservation| {
            let user =
                if self.scenario.identifies_user_by_headers { call.user } else { call.scope };
            call.request.is_ordered().then_some((call.page, call.request.url, user))
        };
        let resource = get_resource(&self.calls[earlier]);
        later > earlier && resource.is_some() && resource == get_resource(&self.calls[later])
    }

    /// A request is sent as `user`. Returns the attempt's index.
    pub fn record_attempt(
        &mut self,
        index: usize,
        key: Key,
        user: usize,
        now: Millis,
        wall_time: Millis,
    ) -> usize {
        let call = &mut self.calls[index];
        let (request, (_, intent)) = (call.request, call.write.expect("Send must follow Ready"));
        let is_own_user = call.user == Some(user) || request.get_effect() == Effect::Read;
        call.send_count += 1;
        self.check_invariant(is_own_user, Invariant::SameUser, "a write was sent as another user");
        let is_in_time = now < self.get_deadline(index);
        self.check_invariant(
            is_in_time,
            Invariant::Termination,
            "a request was sent after its deadline",
        );
        let is_overtaken =
            self.attempts.iter().any(|other| self.is_ordered_after(other.call, index));
        self.check_invariant(
            !is_overtaken,
            Invariant::WriteOrder,
            "a write was sent after a later one",
        );
        if self.attempts.iter().all(|other| other.key != key) {
            self.keys[key].created_at = self.keys[key].created_at.max(wall_time);
        }
        let age = wall_time - self.keys[key].created_at;
        let is_protected = self.has_supported_key(index) && age < self.scenario.get_ttl();
        let (is_rejected, is_reported_unapplied) = (false, false);
        let attempt = Attempt {
            call: index,
            key,
            intent,
            request,
            sent_at: now,
            is_rejected,
            is_reported_unapplied,
        };
        if request.get_effect() == Effect::Write
            && !is_protected
            && !self.calls[index].has_caller_key
        {
            let may_be_applied = |other: &&Attempt| {
                other.intent == intent
                    && !(other.is_rejected || other.is_reported_unapplied)
                    && !self.is_changed_and_reordered(**other, attempt)
            };
            let mut keys: Vec<_> =
                self.attempts.iter().filter(may_be_applied).map(|a| a.key).collect();
            keys.sort_unstable();
            keys.dedup();
            let is_safe = !keys.contains(&key) && keys.len() < self.get_intended_count(intent);
            self.check_invariant(
                is_safe,
                Invariant::SafeRetry,
                "a write was repeated without a valid key",
            );
        }
        self.statistics.count_event("requests");
        self.attempts.push(attempt);
        self.check_configured_limits(index, now);
        self.attempts.len() - 1
    }

    /// The page receives the status and headers of the response to `attempt`.
    pub fn record_response(&mut self, attempt: usize, response: Response, now: Millis) {
        let index = self.attempts[attempt].call;
        let has_in_progress_sign = match response.status {
            409 => response.body != BodyKind::Other || response.retry_after.is_some(),
            status => status == 423,
        };
        self.attempts[attempt].is_rejected = matches!(response.status, 400..=407 | 409..=498 | 501)
            && !response.is_redirected
            && !(has_in_progress_sign && self.has_supported_key(index));
        let call = &mut self.calls[index];
        (call.response, call.responded_attempt, call.was_body_read) =
            (Some(response), attempt, false);
        // A rate-limited call returns to the queue.
        call.was_queued |= response.status == 429;
        if response.status < 400
            && call.attempt_count <= self.scenario.options.attempts.unwrap_or(3)
        {
            call.body_deadline = now + BODY_TIMEOUT;
        }
        call.payment_rejection_count += u32::from(matches!(response.status, 402 | 422));
    }

    pub fn record_transition(&mut self, index: usize, event: &CallEvent, command: CallCommand) {
        let call = &mut self.calls[index];
        match *event {
            CallEvent::Ready { prior_outcome: Some(outcome), .. } => {
                call.has_prior_outcome = outcome.may_be_applied();
            }
            CallEvent::Failed { kind: ErrorKind::Unresolved } => call.was_refused = true,
            CallEvent::BodyRead { body } if !call.has_lookup => {
                call.was_body_read = true;
                self.attempts[call.responded_attempt].is_rejected &= body != BodyKind::InProgress;
            }
            _ => {}
        }
        call.is_transferring = match command {
            CallCommand::Continue | CallCommand::ReadBody => call.is_transferring,
            _ => matches!(command, CallCommand::Send { .. }),
        };
        match command {
            CallCommand::Send { is_hedge: false, .. } => {
                call.response = None;
                call.attempt_count += 1;
            }
            CallCommand::ResolveKey { .. } => call.has_lookup = true,
            CallCommand::Wait { reason, .. } => {
                call.was_queued |= matches!(reason, WaitReason::Queue | WaitReason::RateLimit);
                self.statistics.count_variant("wait", reason);
            }
            _ => {}
        }
    }

    /// The call finishes with `result`.
    pub fn check_result(&mut self, index: usize, result: CallResult, now: Millis) {
        if let Some(kind) = result.kind {
            self.statistics.count_variant("call error", kind);
        }
        if let Some(reason) = result.stop_reason {
            self.statistics.count_variant("stop reason", reason);
        }
        if result.kind == Some(ErrorKind::Superseded) {
            let is_replaced = self.attempts.iter().any(|other| {
                other.request.get_effect() == Effect::Replace
                    && self.is_ordered_after(other.call, index)
            });
            self.check_invariant(
                is_replaced,
                Invariant::WriteOrder,
                "an unsent call superseded a write",
            );
        }
        let needless_failure = self.find_needless_failure(index, result, now);
        self.check_invariant(
            needless_failure.is_none(),
            Invariant::NoNeedlessFailure,
            needless_failure.unwrap_or(""),
        );
        self.check_delivery(index, result);
    }
}
