//! The invariants on what callers are told: responses, outcomes and the operation's status.

use steadfetch::call::protocol::CallResult;
use steadfetch::http::key::Effect;
use steadfetch::http::outcome::Outcome;
use steadfetch::http::time::{Millis, NEVER};
use steadfetch::operation::OperationStatus;

use super::{Attempt, Invariant, InvariantChecker};
use crate::request::{Intent, Key};

/// The default `repeatWindow`.
const REPEAT_WINDOW: Millis = 500.0;

fn is_step_of(attempt: &Attempt, purchase: usize) -> bool {
    matches!(attempt.intent, Intent::Step { purchase: other, .. } if other == purchase)
}

impl InvariantChecker {
    /// Checks the response that the call at `index` hands to its caller, if it does.
    pub(super) fn check_delivery(&mut self, index: usize, result: CallResult) {
        let call = &self.calls[index];
        let (Some(response), Some((key, intent))) = (call.response, call.write) else { return };
        let request = call.request;
        if result.kind.is_none() || result.is_response_deliverable {
            let source = response.source_attempt.map(|attempt| self.attempts[attempt]);
            let is_own = match source {
                Some(source) => (source.intent, source.request) == (intent, request),
                None => response.status >= 400,
            };
            self.check_invariant(
                is_own,
                Invariant::OwnResponse,
                "a call received a response that is not its own",
            );
        }
        // Code that receives a 4xx concludes that nothing was applied. For a run's rejection, the
        // journal decides that later.
        let is_decided = matches!(intent, Intent::Plain { .. }) || result.outcome.may_be_applied();
        if result.is_response_deliverable
            && is_decided
            && matches!(response.status, 400..=499)
            && request.get_effect() == Effect::Write
        {
            self.check_not_applied(Invariant::TrueOutcome, |a| {
                (a.key, a.request) == (key, request)
            });
        }
    }

    /// The caller of the call at `index` receives `outcome`.
    pub fn check_outcome(&mut self, index: usize, outcome: Outcome) {
        self.statistics.count_variant("outcome", outcome);
        let call = &self.calls[index];
        let (request, was_sent) = (call.request, call.send_count > 0);
        let Some((key, _)) = call.write else { return };
        let is_own = |attempt: &Attempt| (attempt.key, attempt.request) == (key, request);
        let is_true = match outcome {
            Outcome::NotSent => !was_sent,
            Outcome::Applied => self.has_effect_where(is_own),
            _ => true,
        };
        self.check_invariant(
            is_true,
            Invariant::TrueOutcome,
            "a false not-sent or applied was reported",
        );
        self.keys[key].is_acknowledged |= outcome == Outcome::Applied;
        if !outcome.may_be_applied() {
            self.check_not_applied(Invariant::TrueOutcome, is_own);
        }
    }

    /// A run's call ended before it had a key, and its caller receives `outcome`.
    pub fn check_unclaimed_outcome(&mut self, index: usize, purchase: usize, outcome: Outcome) {
        let request = self.calls[index].request;
        let intent = Intent::Step { purchase, url: request.url };
        let is_same = |attempt: &Attempt| (attempt.intent, attempt.request) == (intent, request);
        if outcome == Outcome::Applied {
            let message = "a refused write was reported as applied";
            self.check_invariant(self.has_effect_where(is_same), Invariant::TrueOutcome, message);
        } else if outcome != Outcome::Unknown
            && request.get_effect() == Effect::Write
            && self.get_intended_count(intent) == 1
        {
            self.check_not_applied(Invariant::TrueOutcome, is_same);
        }
    }

    /// Background resolution stores `outcome` for `key`.
    pub fn check_key_outcome(&mut self, key: Key, outcome: Outcome) {
        if outcome == Outcome::Applied {
            let message = "resolution reported a write as applied that was not";
            self.check_invariant(self.has_effect(key), Invariant::TrueOutcome, message);
            self.keys[key].is_acknowledged = true;
        } else {
            self.check_not_applied(Invariant::TrueOutcome, |attempt| attempt.key == key);
        }
    }

    /// A run acquires the record. `has_equal_arguments`: as those of its page's previous run.
    pub fn check_run_start(&mut self, has_equal_arguments: bool, wall_time: Millis) {
        let window = match self.scenario.once {
            true => NEVER,
            false if self.scenario.uses_queue() && !has_equal_arguments => 0.0,
            false => REPEAT_WINDOW,
        };
        let is_repeat =
            self.succeeded_at.take().is_some_and(|time| (wall_time - time).abs() < window);
        self.check_invariant(
            !is_repeat,
            Invariant::AtMostOnce,
            "a second click ran after a success",
        );
    }

    /// A run has ended with `status`.
    pub fn check_status(&mut self, status: OperationStatus) {
        match status {
            OperationStatus::Idle | OperationStatus::Failed => self.check_purchase_not_applied(),
            OperationStatus::Applied => {
                let is_applied =
                    self.has_effect_where(|attempt| is_step_of(attempt, self.purchase));
                self.check_invariant(
                    is_applied,
                    Invariant::TrueOutcome,
                    "a false status applied was shown",
                );
            }
            OperationStatus::Pending => {
                self.check_invariant(
                    false,
                    Invariant::Termination,
                    "the status is pending after the run",
                );
            }
            OperationStatus::Unknown | OperationStatus::Succeeded => {}
        }
    }

    pub fn check_purchase_not_applied(&mut self) {
        let purchase = self.purchase;
        self.check_not_applied(Invariant::TrueOutcome, |attempt| {
            is_step_of(attempt, purchase) && attempt.request.get_effect() == Effect::Write
        });
    }

    /// The operation has succeeded, and its function used the responses of `successful_calls`.
    pub fn check_success(
        &mut self,
        has_writes: bool,
        successful_calls: &[usize],
        wall_time: Millis,
    ) {
        let mut keys = Vec::new();
        for &index in successful_calls {
            let call = &self.calls[index];
            let (key, intent) = call.write.expect("a successful call has a key");
            let expected = (key, intent, call.request);
            let has_own_effect = self
                .has_effect_where(|a| (a.key, a.intent, a.request) == expected)
                && (call.request.get_effect() == Effect::Replace || !keys.contains(&key));
            self.check_invariant(
                has_own_effect,
                Invariant::CompleteSuccess,
                "a succeeded run lost a write",
            );
            keys.push(key);
        }
        let purchase = self.purchase;
        let is_applied = !has_writes || self.has_effect_where(|a| is_step_of(a, purchase));
        self.check_invariant(
            is_applied,
            Invariant::CompleteSuccess,
            "a run succeeded with no effect",
        );
        // Every write that the function was not told is applied must be certainly not applied.
        let is_acknowledged: Vec<_> = self.keys.iter().map(|key| key.is_acknowledged).collect();
        self.check_not_applied(Invariant::CompleteSuccess, |attempt| {
            is_step_of(attempt, purchase)
                && attempt.request.get_effect() == Effect::Write
                && !is_acknowledged[attempt.key]
        });
        self.begin_purchase(Some(wall_time));
    }
}
