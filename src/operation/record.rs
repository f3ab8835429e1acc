//! What an operation remembers. Idempotency keys stay with the host, which indexes them as it does
//! [`Record::writes`].

use crate::http::key::RetryWindow;
use crate::http::outcome::Outcome;
use crate::http::time::{Millis, SECOND};
use crate::wire::{macro_rules_derive, wire_type};

/// Identifies a run. It is unique, and never [`NO_RUN`].
pub type RunId = f64;

/// A hash of a client's `apiId` or `baseUrl`.
pub type ApiId = f64;

/// No run owns the record.
pub const NO_RUN: RunId = 0.0;

/// The API of an unnamed operation, or of a version 1 record. It matches every API.
pub const NO_API: ApiId = 0.0;

/// A record that has not changed for this long is dropped.
pub const RETENTION: Millis = 30.0 * 24.0 * 3600.0 * SECOND;

/// One write of a run.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Write {
    /// A hash of its method, URL and body.
    pub fingerprint: f64,
    /// The API of the client that sent it.
    pub api_id: ApiId,
    /// When it may be sent again.
    pub retry_window: RetryWindow,
    /// It is `Unknown` from before the first byte is sent, in case the page is terminated.
    pub outcome: Outcome,
    /// When a 409 rejected it, or 0.
    pub conflict_at: Millis,
    /// The run that last claimed it. This field and those below are not stored.
    pub run_id: RunId,
    /// The claim's ordinal in that run.
    pub claim_id: u32,
    /// `outcome` as it was before that claim.
    pub prior_outcome: Outcome,
    /// Its call ended without a complete response, so an identical write in that run is a retry.
    pub has_failed: bool,
}

impl Write {
    /// Returns true if any repeat must use this write's key.
    pub fn is_retained(&self) -> bool {
        self.outcome.may_be_applied()
    }

    /// Returns true if sending this write with another key could duplicate its effect.
    pub(super) fn needs_key(&self) -> bool {
        self.is_retained() && self.retry_window.ttl.is_finite()
    }
}

/// The fields of a record, apart from its writes.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RecordHeader {
    /// When the record last changed.
    pub updated_at: Millis,
    /// The API of the client that started the run.
    pub api_id: ApiId,
    /// The run that owns the record.
    pub run_id: RunId,
    /// Until when other tabs respect that run.
    pub lease_expires_at: Millis,
    /// When the last run succeeded, or 0.
    pub succeeded_at: Millis,
    /// For how long after a success starts are refused: infinite under `once`.
    pub repeat_window: Millis,
    /// The run consists of one write, so that write's success is the run's.
    pub is_single_write: bool,
    /// The run cannot succeed: a write was refused as unresolved, or was resolved as rejected.
    pub has_failed: bool,
    /// The stored record is damaged or in a newer format, so it could hide any write.
    pub is_unreadable: bool,
    /// The index after the last write that the run has claimed. It is not stored.
    pub next_index: u32,
}

/// Everything that an operation remembers.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// The fields whose size is fixed.
    pub header: RecordHeader,
    /// The writes, in the order in which the run's function makes them.
    pub writes: Vec<Write>,
}

static EMPTY_RECORD: Record = Record {
    header: RecordHeader {
        updated_at: 0.0,
        api_id: NO_API,
        run_id: NO_RUN,
        lease_expires_at: 0.0,
        succeeded_at: 0.0,
        repeat_window: 0.0,
        is_single_write: false,
        has_failed: false,
        is_unreadable: false,
        next_index: 0,
    },
    writes: Vec::new(),
};

impl Record {
    /// The index of the write whose key the page shows: the first whose outcome is unknown, or else
    /// the last that was applied.
    pub fn find_shown_index(&self) -> Option<usize> {
        let mut shown_index = None;
        for (index, write) in self.writes.iter().enumerate() {
            match write.outcome {
                Outcome::Unknown => return Some(index),
                Outcome::Applied => shown_index = Some(index),
                _ => {}
            }
        }
        shown_index
    }

    /// The write at [`Record::find_shown_index`].
    pub fn find_shown_write(&self) -> Option<&Write> {
        self.writes.get(self.find_shown_index()?)
    }

    /// The outcome of the retained writes together: `Unknown` if any is, and `NotSent` with none.
    pub fn get_outcome(&self) -> Outcome {
        match self.find_shown_write() {
            _ if self.header.is_unreadable => Outcome::Unknown,
            Some(write) => write.outcome,
            None => Outcome::NotSent,
        }
    }

    /// Returns true if there are retained writes, and all of them may be sent again at `now`.
    pub fn is_repeatable(&self, now: Millis) -> bool {
        let may_send = |write: &Write| !write.is_retained() || write.retry_window.contains(now);
        self.find_shown_write().is_some() && self.writes.iter().all(may_send)
    }

    /// The indexes of the writes whose outcome is unknown and that the current run has not repeated.
    pub fn list_unresolved_indexes(&self) -> Vec<u32> {
        let mut indexes = Vec::new();
        for (index, write) in self.writes.iter().enumerate() {
            if write.outcome == Outcome::Unknown && !self.is_claimed(write) {
                indexes.push(index as u32);
            }
        }
        indexes
    }

    /// Returns true if a run owns the record and its lease has not expired.
    pub fn is_running(&self, now: Millis) -> bool {
        self.header.run_id != NO_RUN && now < self.header.lease_expires_at
    }

    /// Returns true if the record has outlived [`RETENTION`].
    pub fn is_expired(&self, now: Millis) -> bool {
        !self.header.is_unreadable && now >= self.header.updated_at + RETENTION
    }

    /// This record, or an empty one if it has expired.
    #[inline(never)]
    pub(super) fn get_unexpired(&self, now: Millis) -> &Self {
        if self.is_expired(now) { &EMPTY_RECORD } else { self }
    }

    /// Returns true if the run that owns the record has claimed `write`.
    #[inline(never)]
    pub(super) fn is_claimed(&self, write: &Write) -> bool {
        write.run_id != NO_RUN && write.run_id == self.header.run_id
    }

    /// Returns true if no stored number is negative or NaN, which stands for any other type.
    pub(super) fn is_valid(&self) -> bool {
        let are_valid = |numbers: &[f64]| numbers.iter().all(|number| *number >= 0.0);
        let header = &self.header;
        are_valid(&[
            header.updated_at,
            header.api_id,
            header.run_id,
            header.lease_expires_at,
            header.succeeded_at,
            header.repeat_window,
        ]) && self.writes.iter().all(|write| {
            let RetryWindow { first_sent_at, ttl } = write.retry_window;
            are_valid(&[write.fingerprint, write.api_id, first_sent_at, ttl, write.conflict_at])
        })
    }

    /// Releases every key, and allows the next start.
    #[inline(never)]
    pub(super) fn clear(&mut self) {
        self.header = RecordHeader::default();
        self.writes.clear();
    }
}
