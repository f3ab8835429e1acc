//! Remembers the outcome under each key that a caller supplied, from one call to the next.

use super::protocol::{CallId, TextHash};
use crate::endpoint::recent_map::RecentMap;
use crate::http::outcome::Outcome;
use crate::wire::{macro_rules_derive, wire_type};

/// A key that the caller supplied, and the request that carries it.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallerKey {
    /// Identifies the key and its scope.
    pub id: TextHash,
    /// Identifies the request.
    pub fingerprint: TextHash,
}

#[derive(Debug, Default)]
struct KeyHistory {
    outcome: Outcome,
    /// The request that `outcome` describes.
    fingerprint: TextHash,
    /// The latest call to start, while it is running. Until it ends, `outcome` is provisional.
    running_call: Option<CallId>,
    /// Different requests have carried the key.
    is_reused: bool,
}

/// The outcomes under the keys used most recently.
#[derive(Debug, Default)]
pub struct CallerKeys(RecentMap<KeyHistory>);

impl KeyHistory {
    /// Another request's success proves nothing about this one, which may still duplicate it.
    fn get_outcome(&self, key: CallerKey) -> Outcome {
        let is_same_request = self.fingerprint == key.fingerprint;
        if is_same_request { self.outcome } else { self.outcome.min(Outcome::Unknown) }
    }

    fn raise_outcome(&mut self, key: CallerKey, outcome: Outcome) {
        if self.outcome != Outcome::Applied {
            (self.outcome, self.fingerprint) = (outcome, key.fingerprint);
        }
    }
}

impl CallerKeys {
    /// Records that `call` has started, and returns the outcome of the calls before it.
    pub fn begin_call(&mut self, key: CallerKey, call: CallId) -> Outcome {
        let history = self.0.touch_entry(key.id.to_bits());
        let prior_outcome = history.get_outcome(key);
        history.is_reused |= history.fingerprint != 0.0 && history.fingerprint != key.fingerprint;
        history.raise_outcome(key, Outcome::Unknown);
        history.running_call = Some(call);
        prior_outcome
    }

    /// Returns true if different requests have carried `key`.
    pub fn is_reused(&mut self, key: CallerKey) -> bool {
        self.0.touch_entry(key.id.to_bits()).is_reused
    }

    /// Records how `call` ended, and returns the outcome over every call with its key.
    pub fn end_call(&mut self, key: CallerKey, call: CallId, outcome: Outcome) -> Outcome {
        let history = self.0.touch_entry(key.id.to_bits());
        let is_latest = history.running_call.take() == Some(call);
        let outcome = if is_latest { outcome } else { outcome.max(history.get_outcome(key)) };
        history.raise_outcome(key, outcome);
        outcome
    }
}
