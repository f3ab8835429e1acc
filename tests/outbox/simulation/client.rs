//! A model of the client's calls: up to three attempts, then resolution of an unknown outcome.

use steadfetch::http::key::RetryWindow;
use steadfetch::http::outcome::{AttemptOutcome, ErrorKind, Outcome};
use steadfetch::outbox::{KeyState, Task, TaskKind, TaskReport};

use crate::invariants::{CoveragePoint, InjectedBug};
use crate::server::{Key, Request, Resolution, Response};
use crate::simulator::Context;

const MAX_ATTEMPT_COUNT: u32 = 3;

pub struct Call {
    pub task: Task,
    pub key: Key,
    pub user: usize,
    pub retry_window: Option<RetryWindow>,
    pub report: TaskReport,
    pub is_cancelled: bool,
    /// The call has its result, which the tab has not yet received.
    pub is_finished: bool,
}

impl Call {
    /// Makes the call's next request.
    pub fn advance_call(&mut self, context: &mut Context) {
        let is_signed_out = context.storage.signed_in_user != Some(self.user)
            && !context.has_bug(InjectedBug::IgnoreSignOut);
        let is_expired = !self.retry_window.is_some_and(|window| window.contains(context.now));
        self.is_finished = true;
        match self.task.kind {
            _ if self.is_cancelled || is_signed_out => {
                self.report.error_kind = Some(ErrorKind::Aborted);
            }
            TaskKind::Probe => {
                let is_online = context.offline_since.is_none();
                self.report.status =
                    (is_online || context.has_bug(InjectedBug::SkipProbe)).then_some(405);
            }
            TaskKind::Resolve => {
                context.checker.coverage_points.insert(CoveragePoint::ResolutionAfterTtl);
                if let Resolution::Failed(status) = self.resolve_key(context) {
                    self.report.status = status;
                    self.report.error_kind =
                        Some(status.map_or(ErrorKind::Network, |_| ErrorKind::Http));
                }
            }
            TaskKind::Send => {
                let is_retryable = !is_expired && self.send_attempt(context);
                self.is_finished = !is_retryable || self.report.attempt_count == MAX_ATTEMPT_COUNT;
                let is_unknown = self.report.outcome == Outcome::Unknown;
                if self.is_finished && is_unknown && context.can_resolve {
                    self.resolve_key(context);
                }
            }
        }
        self.report.ended_at = context.now;
    }

    fn create_request(&self, context: &Context) -> Request {
        let scope = context.can_resolve.then_some(self.user);
        Request { key: self.key, cookie_user: context.storage.signed_in_user, scope }
    }

    /// Returns true if the client would retry.
    fn send_attempt(&mut self, context: &mut Context) -> bool {
        let response = context.send_request(self.create_request(context));
        let (attempt_outcome, status, error_kind) = match response {
            None => (AttemptOutcome::Unknown, None, Some(ErrorKind::Network)),
            Some(Response::Stored(201)) => (AttemptOutcome::Applied, Some(201), None),
            Some(Response::LoginPage) if context.has_bug(InjectedBug::AcceptLoginPage) => {
                (AttemptOutcome::Applied, Some(200), None)
            }
            Some(Response::LoginPage) => {
                (AttemptOutcome::Unknown, Some(200), Some(ErrorKind::UnexpectedResponse))
            }
            Some(Response::Stored(status)) => {
                (AttemptOutcome::FinalRejection, Some(status), Some(ErrorKind::Http))
            }
            Some(Response::Unstored(status @ 500..)) => {
                (AttemptOutcome::Unknown, Some(status), Some(ErrorKind::Http))
            }
            Some(Response::Unstored(status)) => {
                (AttemptOutcome::Rejected, Some(status), Some(ErrorKind::Http))
            }
        };
        let report = &mut self.report;
        report.attempt_count += 1;
        report.outcome = report.outcome.include_attempt(attempt_outcome);
        (report.status, report.error_kind) = (status, error_kind);
        if status == Some(429) {
            report.retry_at = context.now + 5000.0;
        }
        matches!(status, None | Some(500..))
    }

    fn resolve_key(&mut self, context: &mut Context) -> Resolution {
        let age = context.now - self.retry_window.unwrap_or_default().first_sent_at;
        let resolution = context.resolve_key(self.create_request(context), age);
        let report = &mut self.report;
        let is_in_call = self.task.kind == TaskKind::Send;
        match resolution {
            Resolution::Completed(201) if is_in_call => {
                (report.outcome, report.status, report.error_kind) =
                    (Outcome::Applied, Some(201), None);
            }
            Resolution::Completed(status) if is_in_call => {
                (report.outcome, report.status, report.error_kind) =
                    (Outcome::Rejected, Some(status), Some(ErrorKind::Http));
            }
            Resolution::Completed(status) => {
                (report.key_state, report.status) = (Some(KeyState::Completed), Some(status));
            }
            Resolution::Closed => {
                context.checker.coverage_points.insert(CoveragePoint::ClosedKey);
                (report.outcome, report.key_state) = (Outcome::Rejected, Some(KeyState::Closed));
            }
            Resolution::Expired if !is_in_call => report.key_state = Some(KeyState::Expired),
            Resolution::Expired | Resolution::Failed(_) => {}
        }
        resolution
    }
}
