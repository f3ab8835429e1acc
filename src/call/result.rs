//! Ends a call, first resolving an unknown outcome where the server can look its key up.

use super::protocol::{CallCommand, CallResult, StopReason, TimeLimit};
use super::settings::Delivery;
use super::{Call, Phase};
use crate::http::key::Effect;
use crate::http::outcome::{ErrorKind, Outcome};
use crate::http::time::{Millis, SECOND, max, min};

/// The time limit for resolution. It may extend the default `totalTimeout`, but not the caller's.
pub const RESOLUTION_TIMEOUT: Millis = 10.0 * SECOND;

impl Call {
    pub(super) fn fail_with(&mut self, kind: ErrorKind) -> CallCommand {
        self.finish_or_resolve(kind, None)
    }

    /// Fails with the last attempt's failure, or with `default_kind` if there was no attempt.
    pub(super) fn stop_retrying(
        &mut self,
        default_kind: ErrorKind,
        stop_reason: Option<StopReason>,
    ) -> CallCommand {
        self.finish_or_resolve(self.attempt.failure.unwrap_or(default_kind), stop_reason)
    }

    pub(super) fn finish_or_resolve(
        &mut self,
        kind: ErrorKind,
        stop_reason: Option<StopReason>,
    ) -> CallCommand {
        let result = self.create_result(Some(kind), stop_reason);
        let now = self.environment.now;
        let deadline = match self.settings.total_timeout {
            Some(_) => min(now + RESOLUTION_TIMEOUT, self.deadline),
            None => now + RESOLUTION_TIMEOUT,
        };
        let can_resolve = self.request.callbacks.resolve
            && self.settings.effect != Effect::Read
            && self.context.supports_key
            && result.outcome == Outcome::Unknown
            && self.progress.send_count > 0
            && self.progress.unresolved_result.is_none()
            // Another user's look-up would prove nothing.
            && stop_reason != Some(StopReason::UserChanged)
            && !self.may_share_key()
            && now < deadline;
        if !can_resolve {
            return self.finish_with(result);
        }
        self.release_resources();
        self.progress.outcome = result.outcome;
        self.progress.unresolved_result = Some(result);
        self.deadline = max(self.deadline, deadline);
        self.phase = Phase::Resolving;
        self.wake_time = deadline;
        let first_sent_at = self.progress.retry_window.unwrap_or_default().first_sent_at;
        CallCommand::ResolveKey { age: max(self.get_wall_time() - first_sent_at, 0.0) }
    }

    /// Returns true if the response that is stored under the caller's key may be another request's.
    /// A look-up names only the key, so it would deliver that response to this one.
    pub(super) fn may_share_key(&self) -> bool {
        let is_mismatch = self.attempt.response.status == 422;
        let is_reused = |key| self.shared.borrow_mut().caller_keys.is_reused(key);
        self.request.caller_key.is_some_and(|key| is_mismatch || is_reused(key))
    }

    /// Resolution found no stored response.
    pub(super) fn end_resolution(&mut self, is_key_closed: bool) -> CallCommand {
        let mut result = self.progress.unresolved_result.unwrap_or(self.create_result(None, None));
        if is_key_closed {
            result.outcome = Outcome::Rejected;
            result.stop_reason = Some(StopReason::KeyClosed);
            result.is_response_deliverable = self.has_error_response(result.kind);
        }
        self.finish_with(result)
    }

    pub(super) fn finish_now(
        &mut self,
        kind: Option<ErrorKind>,
        stop_reason: Option<StopReason>,
    ) -> CallCommand {
        self.finish_with(self.create_result(kind, stop_reason))
    }

    fn finish_with(&mut self, mut result: CallResult) -> CallCommand {
        self.release_resources();
        if let Some(key) = self.request.caller_key {
            let was_sent = self.progress.send_count > 0;
            let own_outcome =
                if was_sent { result.outcome } else { self.progress.caller_key_outcome };
            let key_outcome =
                self.shared.borrow_mut().caller_keys.end_call(key, self.id, own_outcome);
            // A concurrent call with the same key may be applied, whatever this response says.
            result.is_response_deliverable &=
                key_outcome == own_outcome || own_outcome.may_be_applied();
            result.outcome = key_outcome;
        }
        CallCommand::Finish { result }
    }

    fn release_resources(&mut self) {
        self.endpoint.record_cancellation(self.environment.now);
        self.release_slots();
        self.leave_limiter_queues();
        self.release_connection();
        self.leave_write_queue();
    }

    /// Returns true if the call is ending because of its last response's status.
    fn has_error_response(&self, kind: Option<ErrorKind>) -> bool {
        matches!(kind, Some(ErrorKind::Http | ErrorKind::CircuitOpen | ErrorKind::Superseded))
            && self.attempt.failure == Some(ErrorKind::Http)
    }

    fn create_result(
        &self,
        kind: Option<ErrorKind>,
        stop_reason: Option<StopReason>,
    ) -> CallResult {
        let outcome = self.get_outcome();
        // Code that receives a 4xx concludes that nothing happened, and may send the write again.
        // Code written for `fetch` is expected to treat a 5xx as inconclusive.
        let is_inconclusive_status =
            self.request.delivery == Delivery::Fetch && self.attempt.response.status >= 500;
        let hides_outcome = self.settings.effect != Effect::Read
            && outcome.may_be_applied()
            && !is_inconclusive_status;
        let upload_size = self.get_unobserved_upload_size();
        let is_total = self.environment.now >= self.deadline || self.progress.send_count == 0;
        CallResult {
            kind,
            outcome,
            stop_reason: stop_reason.or(self.is_in_progress().then_some(StopReason::InProgress)),
            retry_at: self.progress.retry_at,
            is_response_deliverable: self.has_error_response(kind) && !hides_outcome,
            exceeded_limit: TimeLimit {
                is_total,
                duration: match is_total {
                    true => self.settings.get_total_timeout(upload_size),
                    false => self.settings.get_attempt_timeout(upload_size),
                },
            },
        }
    }
}
