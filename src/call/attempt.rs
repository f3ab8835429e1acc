//! One attempt: send, hedge, read the body, run the caller's callbacks, and record the outcome.

use super::protocol::CallCommand;
use super::settings::{Delivery, Hedge};
use super::{Attempt, Call, Phase};
use crate::endpoint::handle::HealthSignal;
use crate::http::key::{Effect, RetryWindow};
use crate::http::outcome::{AttemptOutcome, ErrorKind, Outcome};
use crate::http::response::{
    BodyKind, RequestContext, ResponseClassification, ResponseHead, ResponseMetadata,
};
use crate::http::time::{Millis, NEVER, min};

/// The time limit for the body of a response that will be retried. That body is needed only if the
/// retry is never sent, and an endless one would occupy a connection.
const DISCARDED_BODY_TIMEOUT: Millis = 500.0;

impl Call {
    pub(super) fn send_attempt(&mut self) -> CallCommand {
        let now = self.environment.now;
        self.attempt = Attempt::new(true);
        self.start_attempt_timing();
        let deadline = self.get_attempt_deadline();
        let (first_sent_at, ttl) = (self.get_wall_time(), self.settings.get_retry_ttl());
        self.progress.retry_window.get_or_insert(RetryWindow { first_sent_at, ttl });
        self.progress.send_count = self.progress.send_count.saturating_add(1);
        self.progress.retry_at = None;
        self.phase = Phase::Sending;
        self.wake_time = min(now + self.get_hedge_delay().unwrap_or(NEVER), deadline);
        self.attempt.awaits_hedge = self.wake_time < deadline;
        self.send_copy()
    }

    fn send_copy(&mut self) -> CallCommand {
        let is_hedge = self.attempt.copy_count > 0;
        let is_repeat = is_hedge || self.progress.send_count > 1;
        self.attempt.copy_count += 1;
        self.endpoint.count_request();
        self.acquire_slots();
        CallCommand::Send {
            is_hedge,
            time_left: self.get_attempt_deadline() - self.environment.now,
            bypasses_cache: self.settings.effect == Effect::Read && is_repeat,
        }
    }

    fn get_hedge_delay(&self) -> Option<Millis> {
        match self.settings.hedge {
            _ if self.settings.effect != Effect::Read || self.settings.is_single_send => None,
            Hedge::Off => None,
            Hedge::Adaptive => self.endpoint.get_hedge_delay(),
            Hedge::After(delay) => Some(delay),
        }
    }

    /// No response has arrived by the hedge delay, or by the attempt's deadline.
    pub(super) fn handle_slow_response(&mut self) -> CallCommand {
        let now = self.environment.now;
        self.credit_browser_queue();
        self.wake_time = self.get_attempt_deadline();
        if now >= self.wake_time {
            return self.end_transfer(Some(ErrorKind::Timeout));
        }
        let is_hedge_due = std::mem::take(&mut self.attempt.awaits_hedge);
        if is_hedge_due && self.has_spare_capacity() && self.endpoint.take_hedge_token(now) {
            self.send_copy()
        } else {
            CallCommand::Continue
        }
    }

    /// The body is incomplete at the wake time, which progress since then may have made too early.
    pub(super) fn handle_slow_body(&mut self) -> CallCommand {
        self.wake_time = self.get_attempt_deadline();
        if self.attempt.is_body_discarded || self.environment.now >= self.wake_time {
            return self.end_transfer(Some(ErrorKind::Timeout));
        }
        CallCommand::Continue
    }

    /// A request has failed. The attempt continues while its other copy may still succeed.
    pub(super) fn handle_copy_failure(&mut self) -> CallCommand {
        self.attempt.copy_count -= 1;
        if self.attempt.copy_count > 0 {
            return CallCommand::Continue;
        }
        self.end_transfer(Some(ErrorKind::Network))
    }

    pub(super) fn handle_response(&mut self, head: &ResponseHead) -> CallCommand {
        let now = self.environment.now;
        let mut response = ResponseMetadata::parse(head, self.environment.wall_time);
        if self.phase == Phase::Resolving {
            if self.may_share_key() {
                return self.finish_now(Some(ErrorKind::UnexpectedResponse), None);
            }
            response.classification = Some(ResponseClassification::Final);
            self.attempt = Attempt::new(true);
            self.attempt.timing.expires_at = self.wake_time;
        }
        // The other copy may do better, unless the server has asked for fewer requests.
        let requests_delay = response.retry_after.is_some() || response.status == 429;
        let is_retryable = response.is_error() && response.is_transient() && !requests_delay;
        if self.attempt.copy_count > 1 && is_retryable {
            return self.handle_copy_failure();
        }
        self.attempt.response = response;
        self.attempt.has_response = true;
        // Polls and offline retries have no limit on their number, so they must not move the deadline.
        let is_within_attempts = self.progress.send_count <= self.settings.max_attempts;
        self.restart_default_timeout(!response.is_error() && is_within_attempts);
        let retry_after = response.retry_after.filter(|_| response.is_error());
        self.progress.retry_at = retry_after.map(|delay| self.environment.wall_time + delay);
        self.with_write_queue(|call, queue, _| queue.last_response_at = call.environment.now);

        let (callbacks, context) = (self.request.callbacks, self.context);
        let is_inspected = self.has_classifier()
            || callbacks.after_response
            || callbacks.should_retry
            || (context.has_key && matches!(response.status, 409 | 422))
            // A look-up closes the connection, and this response may still be delivered after it.
            || (callbacks.resolve && context.is_write);
        let is_discarded = response.is_error() && !is_inspected && self.expects_retry();
        let caller_reads_body = match self.request.delivery {
            Delivery::Buffered => false,
            _ if !response.is_error() => !response.is_unexpected(context),
            Delivery::Stream => false,
            Delivery::Fetch => !is_inspected && !is_discarded,
        };
        if caller_reads_body {
            return self.end_transfer(None);
        }
        let body_timeout = if is_discarded { DISCARDED_BODY_TIMEOUT } else { NEVER };
        self.phase = Phase::ReadingBody;
        self.attempt.is_body_discarded = is_discarded;
        self.wake_time = min(now + body_timeout, self.get_attempt_deadline());
        CallCommand::ReadBody
    }

    pub(super) fn handle_body(&mut self, body: BodyKind) -> CallCommand {
        self.attempt.response.body = body;
        self.end_transfer(None)
    }

    /// The network's part of the attempt is over, with `transfer_error` or successfully.
    pub(super) fn end_transfer(&mut self, transfer_error: Option<ErrorKind>) -> CallCommand {
        // An error status is the failure, whatever became of its body.
        let is_error = self.attempt.response.is_error();
        self.attempt.failure = if is_error { Some(ErrorKind::Http) } else { transfer_error };
        self.release_connection();
        if self.progress.unresolved_result.is_none() {
            self.record_endpoint_health();
        }
        if !is_error && transfer_error.is_some() {
            self.release_write_lock();
            self.record_outcome(self.classify_pending_attempt());
            self.evaluate_attempt()
        } else if self.has_classifier() {
            self.release_write_lock();
            self.enter_phase(Phase::Classifying, CallCommand::RunClassify)
        } else {
            self.handle_classification(None)
        }
    }

    pub(super) fn handle_classification(
        &mut self,
        classification: Option<ResponseClassification>,
    ) -> CallCommand {
        let response = &mut self.attempt.response;
        response.classification = response.classification.or(classification);
        if classification == Some(ResponseClassification::InProgress) {
            self.attempt.failure = Some(ErrorKind::Http);
        } else if response.is_unexpected(self.context) {
            self.attempt.failure = Some(ErrorKind::UnexpectedResponse);
        }
        self.record_outcome(self.classify_attempt());
        // An `afterResponse` hook may await a PATCH to the same URL, which would wait for this call.
        if self.attempt.failure.is_none() || self.is_rejection_final() {
            self.leave_write_queue();
        }
        self.release_write_lock();
        if self.request.callbacks.after_response {
            self.enter_phase(Phase::RunningHooks, CallCommand::RunAfterResponse)
        } else {
            self.evaluate_attempt()
        }
    }

    /// Returns true if the server has rejected the request, and nothing can cause another attempt.
    fn is_rejection_final(&self) -> bool {
        self.progress.outcome == Outcome::Rejected
            && !self.request.callbacks.should_retry
            && !self.attempt.response.is_transient()
            && !self.expects_retry()
    }

    fn has_classifier(&self) -> bool {
        self.request.callbacks.classify
            && self.context.supports_key
            && self.progress.unresolved_result.is_none()
    }

    pub(super) fn create_request_context(&self) -> RequestContext {
        RequestContext {
            is_write: self.settings.effect != Effect::Read,
            has_key: self.settings.generates_key || self.settings.supports_key(),
            supports_key: self.settings.supports_key(),
            has_unanswered_attempt: self.progress.outcome.may_be_applied(),
            distrusts_redirects: self.request.is_in_operation && !self.request.expects_redirect,
        }
    }

    fn classify_attempt(&self) -> AttemptOutcome {
        self.attempt.response.classify_outcome(self.context)
    }

    /// What the attempt proves before `classify` has run. Only that can tell what a response means.
    fn classify_pending_attempt(&self) -> AttemptOutcome {
        if self.has_classifier() { AttemptOutcome::Unknown } else { self.classify_attempt() }
    }

    fn record_outcome(&mut self, attempt_outcome: AttemptOutcome) {
        let is_unanswered = attempt_outcome == AttemptOutcome::Unknown && !self.is_in_progress();
        self.context.has_unanswered_attempt |= is_unanswered;
        self.progress.outcome = self.progress.outcome.include_attempt(attempt_outcome);
        self.attempt.is_pending = false;
    }

    /// What the server may have done, if the call were to end now.
    pub fn get_outcome(&self) -> Outcome {
        let outcome = match self.attempt.is_pending {
            true => self.progress.outcome.include_attempt(self.classify_pending_attempt()),
            false => self.progress.outcome,
        };
        // A read applies nothing.
        if self.settings.effect == Effect::Read { outcome.min(Outcome::Unknown) } else { outcome }
    }

    pub(super) fn is_in_progress(&self) -> bool {
        self.attempt.response.is_in_progress(self.context)
    }

    fn record_endpoint_health(&mut self) {
        let (now, random) = (self.environment.now, self.environment.random);
        self.record_rate_limit();
        self.release_slots();
        if self.has_failed_offline() {
            return self.endpoint.record_cancellation(now);
        }
        let signal = match self.attempt.failure {
            None => HealthSignal::Success,
            Some(ErrorKind::Timeout) => HealthSignal::Timeout,
            _ if self.has_met_outage() => HealthSignal::Outage,
            _ if self.attempt.response.is_client_error() => HealthSignal::Rejection,
            _ => HealthSignal::Error,
        };
        self.endpoint.record_metrics(signal, now - self.attempt.timing.started_at);
        let is_budgeted_retry = std::mem::take(&mut self.progress.is_budgeted_retry);
        if let Some(settings) = self.settings.breaker {
            self.endpoint.record_result(signal, is_budgeted_retry, settings, now, random);
        }
    }

    fn has_transport_failure(&self) -> bool {
        matches!(self.attempt.failure, Some(ErrorKind::Network | ErrorKind::Timeout))
    }

    pub(super) fn has_met_outage(&self) -> bool {
        self.has_transport_failure() || self.attempt.response.is_outage()
    }

    /// Returns true for a failure while offline, which shows nothing about the server.
    pub(super) fn has_failed_offline(&self) -> bool {
        self.environment.is_offline && self.has_transport_failure()
    }
}
