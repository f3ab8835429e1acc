//! The invariants on what the server applies.

use steadfetch::http::key::Effect;

use super::{AppliedEffect, Attempt, CallObservation, Exception, Invariant, InvariantChecker};
use crate::request::{Intent, Key};
use crate::scenario::StepSelection;

impl InvariantChecker {
    /// The server applies a copy of the attempt at `index`. `is_awaited`: its call is still waiting
    /// for that copy's response.
    pub fn record_effect(&mut self, index: usize, is_hidden_copy: bool, is_awaited: bool) {
        let attempt = self.attempts[index];
        let exception = self.keys[attempt.key].has_expired.then_some(Exception::KeyExpiredEarly);
        let effect = AppliedEffect { attempt: index, is_hidden_copy, exception };
        if attempt.is_reported_unapplied {
            let message = "a write was applied after it was reported as not applied";
            self.require_exception(self.get_exception(effect), (Invariant::TrueOutcome, message));
        }
        if attempt.request.get_effect() == Effect::Write {
            self.check_duplicate(effect);
        }
        if is_awaited {
            let is_overtaken =
                self.has_effect_where(|other| self.is_ordered_after(other.call, attempt.call));
            self.check_invariant(
                !is_overtaken,
                Invariant::WriteOrder,
                "a write was applied after a later one",
            );
        }
        self.statistics.count_event("effects");
        self.effects.push(effect);
    }

    /// How many effects the user intends.
    pub(super) fn get_intended_count(&self, intent: Intent) -> usize {
        let is_made_twice = self.scenario.task.selection == StepSelection::FirstTwice;
        1 + usize::from(is_made_twice && matches!(intent, Intent::Step { url: 0, .. }))
    }

    fn check_duplicate(&mut self, effect: AppliedEffect) {
        let attempt = self.attempts[effect.attempt];
        let has_key = self.sends_generated_keys() || self.calls[attempt.call].has_caller_key;
        let drops_copies = has_key && self.scenario.server.supports_keys();
        let (mut unexcused_attempts, mut last_exception) = (Vec::new(), None);
        for earlier in self.list_effects(|other| other.intent == attempt.intent) {
            let exception = if earlier.attempt == effect.attempt && !drops_copies {
                Some(Exception::HiddenCopyWithoutKey)
            } else if self.is_changed_and_reordered(self.attempts[earlier.attempt], attempt) {
                Some(Exception::ChangedAndReordered)
            } else {
                self.get_exception(earlier).or(self.get_exception(effect))
            };
            last_exception = exception.or(last_exception);
            if exception.is_none() && !unexcused_attempts.contains(&earlier.attempt) {
                unexcused_attempts.push(earlier.attempt);
            }
        }
        let is_intended = unexcused_attempts.len() < self.get_intended_count(attempt.intent);
        self.check_invariant(is_intended, Invariant::AtMostOnce, "an intent took effect twice");
        if let Some(exception) = last_exception {
            self.statistics.count_variant("exception", exception);
        }
    }

    /// Only a function that repeats failed writes can make them in a different order. A write that
    /// its run has already been refused is not excused, since the client has seen it out of order.
    pub(super) fn is_changed_and_reordered(&self, earlier: Attempt, later: Attempt) -> bool {
        let run = self.calls[later.call].run;
        let was_refused = |call: &CallObservation| {
            (call.run, call.request) == (run, later.request) && call.was_refused
        };
        self.scenario.task.max_repeats > 0
            && self.scenario.task.methods.len() > 1
            && earlier.request != later.request
            && self.keys[earlier.key].is_acknowledged
            && !self.calls[..later.call].iter().any(was_refused)
    }

    /// The server deletes the record of `key`, which is older than its retention.
    pub fn record_key_expiry(&mut self, key: Key) {
        self.keys[key].has_expired = true;
    }

    /// The server has run a look-up of `key`. With a correct clock, it never closes an expired key.
    pub fn record_lookup(&mut self, key: Key, is_closed: bool) {
        self.statistics.count_event("look-ups");
        let is_caller_key = |call: &CallObservation| {
            call.has_caller_key && call.write.is_some_and(|(other, _)| other == key)
        };
        // The age of a caller-supplied key is counted from the current call.
        let has_wrong_age = self.was_clock_set || self.calls.iter().any(is_caller_key);
        if is_closed && self.keys[key].has_expired && has_wrong_age {
            self.excuse_effects(key, Exception::KeyExpiredEarly);
        }
    }

    /// A request with `key` has reached the handler, although an earlier one may have.
    pub fn record_handler_start(&mut self, key: Key) {
        if self.keys[key].has_expired {
            self.excuse_effects(key, Exception::KeyExpiredEarly);
        }
    }

    pub fn excuse_effects(&mut self, key: Key, exception: Exception) {
        for effect in &mut self.effects {
            if self.attempts[effect.attempt].key == key {
                effect.exception = Some(exception);
            }
        }
    }

    pub fn has_effect(&self, key: Key) -> bool {
        self.has_effect_where(|attempt| attempt.key == key)
    }

    pub(super) fn has_effect_where(&self, filter: impl Fn(&Attempt) -> bool) -> bool {
        self.effects.iter().any(|effect| filter(&self.attempts[effect.attempt]))
    }

    fn list_effects(&self, filter: impl Fn(&Attempt) -> bool) -> Vec<AppliedEffect> {
        let effects = self.effects.iter().copied();
        effects.filter(|effect| filter(&self.attempts[effect.attempt])).collect()
    }

    /// A caller is told that none of the matching attempts so far was applied, or ever will be.
    pub(super) fn check_not_applied(
        &mut self,
        invariant: Invariant,
        filter: impl Fn(&Attempt) -> bool,
    ) {
        for effect in self.list_effects(|attempt| !attempt.is_reported_unapplied && filter(attempt))
        {
            let message = "an applied write was reported as not applied";
            self.require_exception(self.get_exception(effect), (invariant, message));
        }
        for attempt in &mut self.attempts {
            attempt.is_reported_unapplied |= filter(attempt);
        }
    }

    fn get_exception(&self, effect: AppliedEffect) -> Option<Exception> {
        let is_masked = effect.is_hidden_copy && self.attempts[effect.attempt].is_rejected;
        effect.exception.or(is_masked.then_some(Exception::HiddenCopyApplied))
    }
}
