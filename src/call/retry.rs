//! After an attempt: whether to retry, and after what delay.

use super::protocol::{CallCommand, StopReason, WaitReason};
use super::{Call, Phase};
use crate::endpoint::breaker::Admission;
use crate::http::outcome::{ErrorKind, Outcome};
use crate::http::time::{Millis, SECOND, max, min};

/// With no total timeout, the limit on the sum of the delays after uncounted attempts.
const MAX_UNCOUNTED_DELAY_SUM: Millis = 30.0 * SECOND;

/// With no total timeout, the limit on one delay. A server that requests more causes an error with
/// `retryAt`, rather than a promise that seems to hang.
const MAX_DELAY: Millis = 300.0 * SECOND;

/// Uncounted attempts have no limit on their number, so they must not spin when `baseDelay` is 0.
pub(super) const MIN_UNCOUNTED_DELAY: Millis = 50.0;

/// The longest interval between polls of a request in progress, or of an open breaker.
pub(super) const MAX_POLL_INTERVAL: Millis = 2.0 * SECOND;

/// The fraction of the call's remaining time that jitter may use. The attempt needs the rest.
pub(super) const JITTER_FRACTION: f64 = 0.5;

impl Call {
    /// The attempt is complete: finish, refresh the credentials, or consider a retry.
    pub(super) fn evaluate_attempt(&mut self) -> CallCommand {
        let Some(kind) = self.attempt.failure else {
            return self.finish_now(None, None);
        };
        let was_resolved = self.progress.unresolved_result.is_some();
        if self.settings.is_single_send || kind == ErrorKind::TooLarge || was_resolved {
            return self.fail_with(kind);
        }
        let has_failed_response = self.has_failed_response();
        if has_failed_response && self.can_refresh() {
            return self.refresh_credentials();
        }
        if has_failed_response && self.needs_confirmation() {
            self.progress.has_confirmed = true;
            return self.request_admission();
        }
        if kind == ErrorKind::UnexpectedResponse {
            return self.fail_with(kind);
        }
        let would_retry = !has_failed_response || self.is_retryable();
        if !self.is_retry_harmless() {
            return self.finish_or_resolve(kind, would_retry.then_some(StopReason::NotIdempotent));
        }
        self.attempt.is_uncounted = self.is_attempt_uncounted();
        if !self.has_attempt_left() || (has_failed_response && self.attempt.response.is_replay()) {
            return self.fail_with(kind);
        }
        self.progress.counted_attempts += u32::from(!self.attempt.is_uncounted);
        if self.request.callbacks.should_retry || self.request.callbacks.delay {
            let command = CallCommand::RunRetryCallbacks { kind, would_retry };
            self.enter_phase(Phase::DecidingRetry, command)
        } else {
            self.schedule_retry(would_retry, None)
        }
    }

    /// Returns true if [`Call::evaluate_attempt`] will probably send again after the response.
    pub(super) fn expects_retry(&self) -> bool {
        let response = &self.attempt.response;
        let will_retry = self.is_retryable()
            && self.is_retry_harmless()
            && self.has_attempt_left()
            && response.retry_after.unwrap_or(0.0) < self.get_max_delay(false);
        !self.settings.is_single_send && (will_retry || self.can_refresh())
    }

    /// Returns true if the response is what failed, rather than the request or the body's transfer.
    fn has_failed_response(&self) -> bool {
        matches!(self.attempt.failure, Some(ErrorKind::Http | ErrorKind::UnexpectedResponse))
    }

    fn can_refresh(&self) -> bool {
        let response = &self.attempt.response;
        response.is_unauthorized
            && !response.is_replay()
            && self.request.refresh_group.is_some()
            && !self.progress.has_refreshed
            && self.is_safe_to_send()
    }

    fn refresh_credentials(&mut self) -> CallCommand {
        let group = self.request.refresh_group.unwrap_or_default();
        let (seen_run, now) = (self.progress.seen_refresh_run, self.environment.now);
        let new_run =
            self.shared.borrow_mut().refresh_runs.start_run(group, seen_run, now, self.deadline);
        self.progress.has_refreshed = true;
        self.progress.has_waited = true;
        self.enter_phase(Phase::Refreshing, CallCommand::RefreshCredentials { new_run })
    }

    /// After an unknown attempt, an unmarked 402 or 422 may be the key's result or a gateway's. A
    /// server that stored it marks it as replayed on the next request.
    fn needs_confirmation(&self) -> bool {
        let response = &self.attempt.response;
        matches!(response.status, 402 | 422)
            && self.progress.outcome == Outcome::Unknown
            && self.context.supports_key
            && !(self.progress.has_confirmed || response.is_stored() || self.is_in_progress())
            && self.is_within_retry_window()
    }

    fn is_retryable(&self) -> bool {
        let response = &self.attempt.response;
        !response.is_replay()
            && response.should_retry != Some(false)
            && (self.is_in_progress() || response.is_transient())
    }

    fn is_within_retry_window(&self) -> bool {
        self.progress.retry_window.is_none_or(|window| window.contains(self.get_wall_time()))
    }

    fn is_retry_harmless(&self) -> bool {
        let is_unprocessed = self.attempt.response.is_unprocessed();
        self.is_within_retry_window() || (is_unprocessed && self.is_safe_to_send())
    }

    /// A write without idempotency support may be sent while it is certainly not applied. An
    /// expired key may not, since another tab could have sent it in the meantime.
    pub(super) fn is_safe_to_send(&self) -> bool {
        self.is_within_retry_window()
            || (self.settings.get_retry_ttl() == 0.0 && !self.get_outcome().may_be_applied())
    }

    fn has_attempt_left(&self) -> bool {
        self.is_attempt_uncounted()
            || self.progress.counted_attempts + 1 < self.settings.max_attempts
    }

    fn is_attempt_uncounted(&self) -> bool {
        // A 409 with no other evidence may be a real conflict, so it is not polled for the whole call.
        let is_certainly_in_progress = || {
            self.context.has_unanswered_attempt
                || self.attempt.response.retry_after.is_some()
                || self.attempt.response.states_in_progress(self.context)
        };
        (self.is_in_progress() && is_certainly_in_progress())
            || self.has_failed_offline()
            || self.is_paced_retry()
            || (self.progress.is_probe && self.has_met_outage() && self.settings.max_attempts > 1)
    }

    /// Acts on the decision `should_retry`. `caller_delay` replaces the backoff.
    pub(super) fn schedule_retry(
        &mut self,
        should_retry: bool,
        caller_delay: Option<Millis>,
    ) -> CallCommand {
        if !should_retry {
            return self.stop_retrying(ErrorKind::Http, None);
        }
        let (is_uncounted, is_in_progress) = (self.attempt.is_uncounted, self.is_in_progress());
        if self.should_requeue() && caller_delay.is_none() {
            self.extend_queued_deadline();
            return self.request_admission();
        }
        let admission = self.check_breakers();
        // An open breaker or a limiter bounds the retries in place of the budget.
        self.progress.is_budgeted_retry = self.settings.breaker.is_some()
            && admission == Admission::Allow
            && !(is_uncounted || is_in_progress || self.is_rate_limited());

        let response = &self.attempt.response;
        let rate_limit_delay = (response.status == 429).then_some(self.settings.backoff.base);
        let min_delay =
            response.retry_after.or(rate_limit_delay).filter(|_| self.has_failed_response());
        // A probe that fails during a delay that the caller or the server chose is obsolete by its end.
        if min_delay.or(caller_delay).is_some() {
            self.endpoint.discard_probes();
        }
        let max_delay = self.get_max_delay(is_uncounted);
        let reason = match (min_delay, admission) {
            (Some(min_delay), _) if min_delay >= max_delay => {
                return self.stop_retrying(ErrorKind::Http, Some(StopReason::DelayTooLong));
            }
            (None, Admission::Refuse(probe_time)) => {
                return self.fail_with_open_circuit(probe_time);
            }
            _ if is_in_progress => WaitReason::InProgress,
            _ if self.has_failed_offline() => WaitReason::Offline,
            (Some(_), _) => WaitReason::Server,
            (None, _) => WaitReason::Backoff,
        };
        let delay = self.compute_delay(reason, min_delay, caller_delay, max_delay);
        if !is_uncounted && delay >= max_delay {
            return self.stop_retrying(ErrorKind::Http, None);
        }
        self.start_delay(reason, delay, is_uncounted)
    }

    /// At least the server's `min_delay`, and `caller_delay` or else the backoff. The delay after
    /// an uncounted attempt is shortened to `max_delay`.
    fn compute_delay(
        &mut self,
        reason: WaitReason,
        min_delay: Option<Millis>,
        caller_delay: Option<Millis>,
        max_delay: Millis,
    ) -> Millis {
        let (backoff, random) = (self.settings.backoff, self.environment.random);
        let (progress, is_uncounted) = (&mut self.progress, self.attempt.is_uncounted);
        // Uncounted attempts back off by their own count, except probes, which the breaker paces.
        let has_own_count = is_uncounted && reason != WaitReason::Backoff;
        progress.uncounted_delay_count += u32::from(has_own_count);
        let failure_count =
            if has_own_count { progress.uncounted_delay_count } else { progress.counted_attempts };
        let is_poll = is_uncounted
            && reason == WaitReason::InProgress
            && min_delay.unwrap_or(0.0) < MAX_POLL_INTERVAL;
        let limit = if is_poll { min(MAX_POLL_INTERVAL, max_delay) } else { max_delay };
        let delay = match min_delay {
            // The limiter's pause already includes jitter.
            Some(min_delay) if self.is_rate_limited() => {
                max(max(self.get_pause_delay(), min_delay), caller_delay.unwrap_or(0.0))
            }
            Some(min_delay) => {
                let fraction = if limit < max_delay { 1.0 } else { JITTER_FRACTION };
                let jitter_limit = min_delay + (limit - min_delay) * fraction;
                max(
                    backoff.add_jitter(min_delay, jitter_limit, random),
                    caller_delay.unwrap_or(0.0),
                )
            }
            None => caller_delay.unwrap_or_else(|| backoff.get_delay(failure_count, random)),
        };
        if is_uncounted { min(max(delay, MIN_UNCOUNTED_DELAY), limit) } else { delay }
    }

    /// The longest delay that the call still has time for.
    #[inline(never)]
    pub(super) fn get_max_delay(&self, is_uncounted: bool) -> Millis {
        if self.deadline.is_finite() {
            self.deadline - self.environment.now
        } else if is_uncounted {
            MAX_UNCOUNTED_DELAY_SUM - self.progress.uncounted_delay_sum
        } else {
            MAX_DELAY
        }
    }

    pub(super) fn start_delay(
        &mut self,
        reason: WaitReason,
        delay: Millis,
        is_uncounted: bool,
    ) -> CallCommand {
        self.progress.has_waited = true;
        if let Some(command) = self.check_send_preconditions() {
            return command;
        }
        if is_uncounted {
            if delay <= 0.0 {
                return self.stop_retrying(ErrorKind::CircuitOpen, None);
            }
            self.progress.uncounted_delay_sum += delay;
        }
        let now = self.environment.now;
        let wake_time = min(now + delay, self.deadline);
        self.enter_wait(reason, wake_time, wake_time - now)
    }
}
