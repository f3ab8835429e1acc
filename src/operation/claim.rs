//! Assigns each write of a run its index and its key, and records how its call ended.
//!
//! A write is matched to an earlier one only by an identical fingerprint. A rerun may skip applied
//! writes, but until it has repeated the last retained one, any other write could be a changed
//! form of a retained write, and is refused.

use super::action::ActionResult;
use super::guard::RefusalReason;
use super::record::{ApiId, Record, RunId, Write};
use crate::http::key::{Effect, RetryWindow};
use crate::http::outcome::Outcome;
use crate::http::time::{Millis, SECOND, max, min};
use crate::wire::{macro_rules_derive, wire_type};

/// How many writes a run may make.
pub const MAX_WRITE_COUNT: u32 = 1000;

/// For how long an identical request reuses a key after a 409, which may have meant "in progress".
pub const CONFLICT_KEY_TTL: Millis = 60.0 * SECOND;

/// A write that is about to be sent.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    /// The run that makes it.
    pub run_id: RunId,
    /// Its ordinal among the run's writes, from 0.
    pub claim_id: u32,
    /// A hash of its method, URL and body.
    pub fingerprint: f64,
    /// The API of the client that sends it.
    pub api_id: ApiId,
    /// What it does to the server.
    pub effect: Effect,
    /// For how long after its first send it may be retried.
    pub ttl: Millis,
    /// When its call ends at the latest.
    pub deadline: Millis,
    /// `retry()` is resending an unresolved snapshot, so it does not count as the function's repeat.
    pub is_resend: bool,
    /// The run consists of this write.
    pub is_single_write: bool,
}

/// How a write's call ended.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// The run that made it.
    pub run_id: RunId,
    /// As in its [`Claim`], which may never have been made.
    pub claim_id: u32,
    /// As in its [`Claim`], or 0 if the body has not been hashed yet.
    pub fingerprint: f64,
    /// The call's outcome.
    pub outcome: Outcome,
    /// The call received a key.
    pub was_granted: bool,
    /// The call sent an attempt.
    pub was_sent: bool,
    /// The call failed, or its streamed body did.
    pub has_failed: bool,
    /// The status of the last response, or 0.
    pub status: u32,
    /// Resolution closed the key.
    pub is_key_closed: bool,
    /// As in its [`Claim`], which may have preceded that knowledge.
    pub is_single_write: bool,
}

impl Write {
    /// Ends the retry window, so that an identical write gets a new key.
    pub(super) fn close_key(&mut self) {
        self.retry_window.first_sent_at = 0.0;
    }

    /// Returns true if a 409 rejected this write within [`CONFLICT_KEY_TTL`].
    #[inline(never)]
    pub(super) fn has_recent_conflict(&self, now: Millis) -> bool {
        self.conflict_at > 0.0 && (now - self.conflict_at).abs() < CONFLICT_KEY_TTL
    }
}

impl Record {
    #[inline(never)]
    pub(super) fn claim_write(
        &mut self,
        claim: &Claim,
        now: Millis,
        result: &mut ActionResult,
    ) -> Result<(), RefusalReason> {
        if self.header.run_id != claim.run_id {
            return Err(RefusalReason::Running);
        }
        if claim.claim_id >= MAX_WRITE_COUNT && !claim.is_resend {
            return Err(RefusalReason::TooManyWrites);
        }
        let is_locked = self.is_locked();
        let mut write = Write {
            fingerprint: claim.fingerprint,
            api_id: claim.api_id,
            retry_window: RetryWindow { first_sent_at: now, ttl: claim.ttl },
            outcome: Outcome::Unknown,
            run_id: claim.run_id,
            claim_id: claim.claim_id,
            ..Write::default()
        };
        let mut index = self.header.next_index as usize;
        let mut is_refused = claim.is_resend || (is_locked && claim.effect == Effect::Write);
        let is_replaceable =
            |earlier: &Write| !earlier.needs_key() && !earlier.has_recent_conflict(now);
        let mut replaces_write = self.writes.get(index).is_some_and(is_replaceable);
        result.has_new_key = true;
        if let Some((match_index, earlier)) = self.find_match(claim, is_locked, now) {
            let ttl = min(earlier.retry_window.ttl, claim.ttl);
            let retry_window = RetryWindow { ttl, ..earlier.retry_window };
            let is_in_window = retry_window.contains(now);
            // A rejection that led to a retained write must be replayed, so it keeps its key too.
            let keeps_key = earlier.has_recent_conflict(now)
                || self.writes.iter().skip(match_index).any(Write::is_retained);
            if keeps_key && (is_in_window || (!earlier.is_retained() && ttl == 0.0)) {
                result.has_new_key = false;
                write.retry_window = retry_window;
                write.conflict_at = earlier.conflict_at;
                if earlier.is_retained() {
                    write.prior_outcome = earlier.outcome;
                }
            }
            is_refused = earlier.is_retained() && !is_in_window && claim.effect == Effect::Write;
            (index, replaces_write) = (match_index, true);
        }
        if is_refused {
            self.header.has_failed = true;
            return Err(RefusalReason::Unresolved);
        }
        match self.writes.get_mut(index) {
            Some(earlier) if replaces_write => *earlier = write,
            _ => self.writes.insert(index.min(self.writes.len()), write),
        }
        if !claim.is_resend {
            self.header.is_single_write = claim.is_single_write;
            self.header.next_index = self.header.next_index.max(index as u32 + 1);
            self.header.has_failed &= !is_locked || self.is_locked();
        }
        self.header.lease_expires_at = max(self.header.lease_expires_at, claim.deadline);
        result.outcome = write.prior_outcome;
        result.set_changed_write(index, write);
        Ok(())
    }

    pub(super) fn report_write(&mut self, report: &Report, now: Millis, result: &mut ActionResult) {
        // A run that has lost the record cannot rule out what its successor did with the key.
        result.outcome = if report.was_granted {
            report.outcome.max(Outcome::Unknown)
        } else {
            self.get_unclaimed_outcome(report.fingerprint)
        };
        if self.header.run_id != report.run_id {
            return;
        }
        self.header.is_single_write |= report.is_single_write;
        for (index, write) in self.writes.iter_mut().enumerate() {
            if write.run_id == report.run_id && write.claim_id == report.claim_id {
                write.outcome = if report.was_sent { report.outcome } else { write.prior_outcome };
                write.has_failed = write.outcome == Outcome::Unknown
                    || (write.outcome == Outcome::Applied && report.has_failed);
                if report.was_sent {
                    let is_conflict = write.outcome == Outcome::Rejected && report.status == 409;
                    write.conflict_at = if is_conflict { now } else { 0.0 };
                }
                if report.is_key_closed {
                    write.close_key();
                }
                result.outcome = write.outcome;
                result.set_changed_write(index, *write);
            }
        }
    }

    /// Returns true if the run has yet to repeat a write whose outcome is unknown, or to pass the
    /// last applied write that needs its key. After a refusal, it may skip no such write, since the
    /// refused one may have been its changed form.
    fn is_locked(&self) -> bool {
        let first_index = if self.header.has_failed { 0 } else { self.header.next_index as usize };
        self.writes.iter().enumerate().any(|(index, write)| {
            !self.is_claimed(write)
                && (write.outcome == Outcome::Unknown
                    || (write.needs_key() && index >= first_index))
        })
    }

    /// Finds the earlier write that `claim` repeats. A failed write of this run comes first, then a
    /// retained write ahead of the run, then one that it skipped, and then a rejected one,
    /// by preference one whose 409 may have meant "in progress".
    fn find_match(&self, claim: &Claim, is_locked: bool, now: Millis) -> Option<(usize, &Write)> {
        let (mut best_rank, mut best_match) = (0, None);
        for (index, write) in self.writes.iter().enumerate() {
            let is_ahead = index >= self.header.next_index as usize;
            let rank = if write.fingerprint != claim.fingerprint {
                0
            } else if claim.is_resend {
                u8::from(write.outcome == Outcome::Unknown && !self.is_claimed(write))
            } else if !write.is_retained() {
                let is_repeated = is_locked && !self.is_claimed(write);
                if write.has_recent_conflict(now) { 2 } else { u8::from(is_repeated) }
            } else if self.is_claimed(write) {
                5 * u8::from(write.has_failed)
            } else {
                3 + u8::from(is_ahead)
            };
            if rank > best_rank {
                (best_rank, best_match) = (rank, Some((index, write)));
            }
        }
        best_match
    }

    /// The outcome of a write that ended before its claim, and so may repeat a retained write.
    fn get_unclaimed_outcome(&self, fingerprint: f64) -> Outcome {
        let mut outcome = if self.is_locked() { Outcome::Unknown } else { Outcome::NotSent };
        for write in &self.writes {
            if write.is_retained() && (write.has_failed || !self.is_claimed(write)) {
                if write.fingerprint == fingerprint {
                    return write.outcome;
                } else if fingerprint == 0.0 {
                    outcome = Outcome::Unknown;
                }
            }
        }
        outcome
    }
}
