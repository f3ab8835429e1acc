//! What a page shows for an operation, and for how long it keeps the operation in memory.

use super::guard::{LastResult, PageContext, RefusalReason};
use super::record::{NO_API, NO_RUN, RETENTION, Record};
use crate::http::outcome::Outcome;
use crate::http::time::{Millis, NEVER, SECOND, max, min};
use crate::wire::{macro_rules_derive, wire_type};

/// The longest delay between two background look-ups of a key.
const MAX_RESOLUTION_DELAY: Millis = 300.0 * SECOND;

/// `unknown`: a write may have been applied. `applied`: one was, and its run did not finish.
/// `failed`: none was.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationStatus {
    /// Nothing is running or retained.
    Idle,
    /// A run is in progress, in this tab or another.
    Pending,
    /// The last run succeeded.
    Succeeded,
    /// The last run failed, and no write was applied.
    Failed,
    /// A write's outcome is unknown.
    Unknown,
    /// A write was applied, and its run did not finish.
    Applied,
}

/// What a page may free when it has too many operations, and nothing listens to this one.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// Nothing.
    None,
    /// The last run's data. Memory has the only copy of a record that still matters.
    Data,
    /// The whole operation.
    All,
}

/// An operation as one page sees it.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    /// The status.
    pub status: OperationStatus,
    /// A start would be refused as busy or done.
    pub is_disabled: bool,
    /// `retry()` would run.
    pub can_retry: bool,
    /// The outcome of the retained writes together.
    pub outcome: Outcome,
    /// The index of the write whose key the page shows.
    pub shown_index: Option<u32>,
    /// The record belongs to another API, so the page must not show it as this API's.
    pub is_other_api: bool,
    /// `unresolved()` lists the operation for this API.
    pub is_listed: bool,
    /// What may be freed.
    pub eviction: Eviction,
    /// When this view next changes without an action.
    pub changes_at: Millis,
}

impl Record {
    /// Derives the view at `now`.
    pub fn get_view(&self, context: &PageContext, now: Millis) -> View {
        self.get_unexpired(now).derive_view(context, now)
    }

    fn derive_view(&self, context: &PageContext, now: Millis) -> View {
        let guard_reason = self.check_guard(context, now);
        let outcome = self.get_outcome();
        let is_pending = guard_reason == Some(RefusalReason::Running);
        let is_unresolved = !is_pending && outcome.may_be_applied();
        // A result from before `observed_since` is shown only while it refuses starts.
        let header = &self.header;
        let status = match (outcome, context.last_result) {
            _ if is_pending => OperationStatus::Pending,
            (Outcome::Unknown, _) => OperationStatus::Unknown,
            (Outcome::Applied, _) => OperationStatus::Applied,
            _ if guard_reason.is_some()
                || header.succeeded_at >= max(context.observed_since, 1.0) =>
            {
                OperationStatus::Succeeded
            }
            _ if header.has_failed && header.updated_at >= context.observed_since => {
                OperationStatus::Failed
            }
            (_, LastResult::Threw) if context.was_read => OperationStatus::Failed,
            (_, LastResult::Threw) => OperationStatus::Unknown,
            (_, LastResult::Returned) => OperationStatus::Succeeded,
            (_, LastResult::None) => OperationStatus::Idle,
        };
        let eviction = if is_pending || is_unresolved || context.queue_length > 0 {
            Eviction::None
        } else if guard_reason.is_some() && !context.is_durable {
            Eviction::Data
        } else {
            Eviction::All
        };
        let write_api_id = self.find_shown_write().map_or(NO_API, |write| write.api_id);
        View {
            status,
            is_disabled: guard_reason.is_some() && !(is_pending && context.uses_queue()),
            can_retry: is_unresolved && context.has_snapshots && self.is_repeatable(now),
            outcome: if context.was_read { outcome } else { Outcome::Unknown },
            shown_index: self.find_shown_index().map(|index| index as u32),
            is_other_api: self.belongs_to_other_api(context, now),
            is_listed: is_unresolved && (write_api_id == NO_API || write_api_id == context.api_id),
            eviction,
            changes_at: self.find_next_change(now),
        }
    }

    fn find_next_change(&self, now: Millis) -> Millis {
        let header = &self.header;
        let mut next_change = NEVER;
        let mut include_time = |time: Millis| {
            if time > now {
                next_change = min(next_change, time);
            }
        };
        include_time(header.updated_at + RETENTION);
        include_time(if header.run_id == NO_RUN {
            header.succeeded_at + header.repeat_window
        } else {
            header.lease_expires_at
        });
        for write in &self.writes {
            include_time(write.retry_window.first_sent_at + write.retry_window.ttl);
        }
        next_change
    }
}

/// The delay before a background look-up that follows `failure_count` inconclusive ones. It doubles
/// from one second, and `random`, in `[0, 1)`, takes up to half off so that clients spread out.
pub fn get_resolution_delay(failure_count: u32, random: f64) -> Millis {
    let ceiling = min(SECOND * f64::from(1_u32 << failure_count.min(16)), MAX_RESOLUTION_DELAY);
    ceiling * (1.0 - random / 2.0)
}
