//! What must hold in every history, and the bugs that show that each check can fail.

use std::collections::BTreeSet;

use steadfetch::outbox::EntryStatus;

use crate::storage::{Record, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    AppliedAtMostOnce,
    SucceededWasApplied,
    RejectedWasNotApplied,
    /// The outcome is stored as `Unknown` before a request is sent.
    SendWasRecorded,
    PartitionOrder,
    SameUser,
    /// No tab takes an entry from a responsive tab that is sending it.
    OneSender,
    /// Once the faults stop, every entry succeeds or is reported to the app.
    EveryEntryEnds,
    /// A key's `ttl` does not start while the network has long been down.
    NoSendWhileLongOffline,
    RetryAfterIsHonoured,
    /// Without a 4xx or an expired key, no entry blocks its partition.
    NoSpuriousFailure,
}

/// Each corrupts what the state machine receives or returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InjectedBug {
    NewKeyForEachSend,
    IgnoreTtl,
    AcceptLoginPage,
    ForgetPriorOutcome,
    SendWithoutCommit,
    IgnorePartitions,
    IgnoreSignOut,
    IgnoreLease,
    NeverExpireLease,
    SkipProbe,
    IgnoreRetryAfter,
    DropKeyClosed,
}

/// The cases that the histories must reach so that no invariant holds vacuously.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CoveragePoint {
    CrashBeforeCommit,
    CrashAfterCommit,
    CrashDuringCall,
    AbortedTransaction,
    TakeoverFromFrozenTab,
    UserSwitchDuringCall,
    ClosedKey,
    ResolutionAfterTtl,
    RejectedEntry,
    UnknownEntry,
    PausedBy401,
}

pub const COVERAGE_POINT_COUNT: usize = CoveragePoint::PausedBy401 as usize + 1;

#[derive(Default)]
pub struct InvariantChecker {
    pub violations: Vec<Invariant>,
    pub coverage_points: BTreeSet<CoveragePoint>,
    applied_ids: BTreeSet<usize>,
}

impl InvariantChecker {
    pub fn check_invariant(&mut self, invariant: Invariant, is_satisfied: bool) {
        if !is_satisfied && !self.violations.contains(&invariant) {
            self.violations.push(invariant);
        }
    }

    /// The server has applied the entry `id` in the account of `user`.
    pub fn check_effect(&mut self, storage: &Storage, id: usize, user: usize) {
        let record = &storage.records[id];
        let is_first_effect = self.applied_ids.insert(id);
        self.check_invariant(Invariant::AppliedAtMostOnce, is_first_effect);
        self.check_invariant(Invariant::SameUser, record.user == user);
        let is_in_order = storage.records[..id]
            .iter()
            .filter(|other| (other.user, other.partition) == (record.user, record.partition))
            .all(|other| other.is_removed || self.applied_ids.contains(&other.id));
        self.check_invariant(Invariant::PartitionOrder, is_in_order);
        self.check_record(record);
    }

    /// Compares a stored status with what the server did.
    pub fn check_record(&mut self, record: &Record) {
        let is_applied = self.applied_ids.contains(&record.id);
        match record.state.status {
            EntryStatus::Succeeded => {
                self.check_invariant(Invariant::SucceededWasApplied, is_applied);
            }
            EntryStatus::Rejected => {
                self.check_invariant(Invariant::RejectedWasNotApplied, !is_applied);
            }
            _ => {}
        }
    }
}
