//! The stored state of one entry, and its transitions.

use super::BACKOFF;
use super::lease::SenderId;
use crate::http::key::RetryWindow;
use crate::http::outcome::{ErrorKind, Outcome};
use crate::http::time::{Millis, max};
use crate::wire::{macro_rules_derive, wire_type};

/// The status with which a server rejects a key that resolution has closed.
const KEY_CLOSED_STATUS: u16 = 410;

/// Where an entry is in its life cycle.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EntryStatus {
    /// It is waiting to be sent.
    #[default]
    Queued,
    /// A tab is sending it, or resolving its key.
    Sending,
    /// The server applied it.
    Succeeded,
    /// The server rejected it. It blocks its partition.
    Rejected,
    /// The server may have applied it, and resending cannot establish that. It blocks its partition.
    Unknown,
}

/// A request that is made for an entry.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// A read that tests whether the entry's origin responds.
    Probe,
    /// The entry's own request.
    Send,
    /// A look-up of the entry's key, after its `ttl`.
    Resolve,
}

/// The state of a key, as resolution reports it.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    /// It has a stored response.
    Completed,
    /// Its request is in progress.
    Running,
    /// Its handler stopped, and may have had an effect.
    Interrupted,
    /// It was never used, and now cannot be.
    Closed,
    /// It is older than the server's retention.
    Expired,
}

/// How a task ended.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskReport {
    /// The outcome that the client reported for a send.
    pub outcome: Outcome,
    /// The status of the last response or, for a completed key, of its stored response.
    pub status: Option<u16>,
    /// Why the task failed, if it did.
    pub error_kind: Option<ErrorKind>,
    /// How many times the entry's request was sent.
    pub attempt_count: u32,
    /// The result of resolution. A send reports only `Closed`: its outcome includes the others.
    pub key_state: Option<KeyState>,
    /// The last response was a 401, or the client's `isUnauthorized` accepted it.
    pub is_unauthorized: bool,
    /// The last response indicated that the key's first request is in progress.
    pub is_in_progress: bool,
    /// The earliest retry that the server or a circuit breaker allows, or 0.
    pub retry_at: Millis,
    /// When the task ended.
    pub ended_at: Millis,
}

/// The part of an entry's record that changes. Times are in epoch ms.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EntryState {
    /// Where the entry is in its life cycle.
    pub status: EntryStatus,
    /// What the server may have done under the current key. It is `Unknown` during a send.
    pub outcome: Outcome,
    /// How many times the request was sent, under any key.
    pub attempt_count: u32,
    /// Consecutive failed tasks, which set the backoff.
    pub failure_count: u32,
    /// How many keys the entry had before the current one.
    pub key_index: u32,
    /// Set by the first send under the current key.
    pub retry_window: Option<RetryWindow>,
    /// When the backoff ends.
    pub backoff_until: Millis,
    /// When the server's `Retry-After` delay ends. `flush()` does not shorten it.
    pub retry_at: Millis,
    /// The sender whose report is awaited, or 0. A report from any other is stale.
    pub sender_id: SenderId,
    /// When the state last changed.
    pub updated_at: Millis,
}

impl TaskReport {
    /// Returns true if a later task can end differently.
    fn is_transient(&self) -> bool {
        if let Some(key_state) = self.key_state {
            return matches!(key_state, KeyState::Running | KeyState::Closed);
        }
        match (self.error_kind, self.status) {
            (Some(ErrorKind::Invalid), _) => false,
            _ if self.is_unauthorized || self.is_in_progress => true,
            (Some(ErrorKind::Http), Some(status)) => matches!(status, 408 | 425 | 429 | 499..),
            (error_kind, _) => error_kind.is_some(),
        }
    }

    /// The key's outcome after this task.
    fn get_outcome(&self, prior_outcome: Outcome) -> Outcome {
        match (self.key_state, self.status) {
            (Some(KeyState::Completed), Some(200..=299)) => Outcome::Applied,
            // A stored 408, 499 or 5xx may have followed a commit.
            (Some(KeyState::Completed), Some(400..=407 | 409..=498)) => Outcome::Rejected,
            _ if self.attempt_count > 0 => self.outcome,
            _ => prior_outcome,
        }
    }
}

impl EntryState {
    /// When the entry may next be sent. If the clock was set back, the delays are ignored.
    pub(super) fn get_due_time(&self, now: Millis) -> Millis {
        if now < self.updated_at { 0.0 } else { max(self.backoff_until, self.retry_at) }
    }

    fn is_key_expired(&self, now: Millis) -> bool {
        self.retry_window.is_some_and(|window| !window.contains(now))
    }

    /// Returns true if the server may have applied the request and no longer retains its key.
    pub(super) fn needs_resolution(&self, now: Millis) -> bool {
        self.outcome.may_be_applied() && self.is_key_expired(now)
    }

    fn replace_key(&mut self) {
        self.key_index = self.key_index.wrapping_add(1);
        self.outcome = Outcome::NotSent;
        self.retry_window = None;
    }

    /// Records that the request may arrive. Returns the outcome before this send.
    pub(super) fn begin_send(&mut self, now: Millis, ttl: Millis) -> Outcome {
        if self.is_key_expired(now) {
            self.replace_key();
        }
        self.retry_window.get_or_insert(RetryWindow { first_sent_at: now, ttl });
        self.attempt_count = self.attempt_count.wrapping_add(1);
        std::mem::replace(&mut self.outcome, Outcome::Unknown)
    }

    /// Applies the report of a send or a resolution that began with `prior_outcome`.
    pub(super) fn apply_report(
        &mut self,
        kind: TaskKind,
        prior_outcome: Outcome,
        report: &TaskReport,
        random: f64,
    ) {
        if kind == TaskKind::Send {
            // `begin_send` counted one attempt, in case no report followed.
            self.attempt_count =
                self.attempt_count.wrapping_add(report.attempt_count).saturating_sub(1);
        }
        self.outcome = report.get_outcome(prior_outcome);
        if self.outcome == Outcome::NotSent {
            self.retry_window = None;
        }
        // An earlier call may have closed the key, and the response that reported it was dropped.
        let was_key_closed = prior_outcome == Outcome::Unknown
            && self.outcome == Outcome::Rejected
            && report.status == Some(KEY_CLOSED_STATUS);
        let is_key_closed = report.key_state == Some(KeyState::Closed) || was_key_closed;
        if is_key_closed {
            self.replace_key();
        }
        self.status = if self.outcome == Outcome::Applied {
            EntryStatus::Succeeded
        } else if is_key_closed || report.is_transient() {
            self.failure_count = self.failure_count.saturating_add(1);
            self.backoff_until = report.ended_at + BACKOFF.get_delay(self.failure_count, random);
            self.retry_at = report.retry_at;
            EntryStatus::Queued
        } else if self.outcome == Outcome::Unknown {
            EntryStatus::Unknown
        } else {
            EntryStatus::Rejected
        };
    }

    pub(super) fn clear_backoff(&mut self) {
        self.failure_count = 0;
        self.backoff_until = 0.0;
    }

    /// Implements `retryEntry`. Only a rejected entry takes a new key.
    pub fn prepare_retry(&mut self) {
        match self.status {
            EntryStatus::Sending | EntryStatus::Succeeded => return,
            EntryStatus::Rejected => self.replace_key(),
            EntryStatus::Queued | EntryStatus::Unknown => {}
        }
        self.status = EntryStatus::Queued;
        self.retry_at = 0.0;
        self.clear_backoff();
    }
}
