//! The transitions of a record. Each changes at most one write, so the host can keep its own copy
//! current without reading the whole record.

use super::claim::{Claim, Report};
use super::guard::{PageContext, Refusal, RefusalReason, Similarity};
use super::record::{ApiId, NO_RUN, Record, RecordHeader, RunId, Write};
use crate::http::outcome::Outcome;
use crate::http::time::{MIN_TOTAL_TIMEOUT, Millis};
use crate::wire::{macro_rules_derive, wire_type};

/// A transition of a record.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Checks a record that was read from storage, and marks it unreadable if it is invalid.
    Validate,
    /// Gives the record to a new run.
    Begin {
        /// The new run.
        run_id: RunId,
        /// The page at the time of the start.
        context: PageContext,
    },
    /// Assigns a write its index and its key.
    Claim {
        /// The write.
        claim: Claim,
    },
    /// Records how a write's call ended, or that its streamed body failed afterwards.
    Report {
        /// The call's result.
        report: Report,
    },
    /// Ends a run. Another tab does so when it cancels the run or finds its tab terminated.
    Finish {
        /// The run.
        run_id: RunId,
        /// The page, if the run's function returned.
        context: Option<PageContext>,
    },
    /// Releases every key, for `settle()` or `discard()`.
    Release {
        /// True for `settle()`.
        is_success: bool,
        /// The page at the time of the call.
        context: PageContext,
    },
    /// Records what the server reported for a key, outside a run.
    Resolve {
        /// The write that has the key.
        index: u32,
        /// The status of the key's stored response; none if the server has closed the key.
        status: Option<u32>,
    },
}

/// An action's result, and what it changed. To update a copy of the record: truncate its writes to
/// `write_count`, then put `changed_write` at `changed_index`, inserting it if the count has grown.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ActionResult {
    /// Why the action was refused.
    pub refusal: Option<Refusal>,
    /// For a claim, the outcome so far under its key. For a report, the outcome for the caller.
    pub outcome: Outcome,
    /// The claimed write uses its own key, not the one at `changed_index`.
    pub has_new_key: bool,
    /// The record's new header, if the record changed at all.
    pub header: Option<RecordHeader>,
    /// The record's new number of writes.
    pub write_count: u32,
    /// The index of `changed_write`.
    pub changed_index: u32,
    /// The write that was added or changed.
    pub changed_write: Option<Write>,
}

impl ActionResult {
    #[inline(never)]
    pub(super) fn set_changed_write(&mut self, index: usize, write: Write) {
        self.changed_index = index as u32;
        self.changed_write = Some(write);
    }
}

impl Record {
    /// Applies `action` at `now`.
    pub fn apply_action(&mut self, action: &Action, now: Millis) -> ActionResult {
        let mut result = ActionResult::default();
        let (old_header, old_write_count) = (self.header, self.writes.len());
        let is_validation = matches!(action, Action::Validate);
        if is_validation && !self.is_valid() {
            self.clear();
            self.header.is_unreadable = true;
        } else if self.is_expired(now) {
            self.clear();
        }
        if let Err(reason) = self.dispatch_action(action, now, &mut result) {
            let similarity = match action {
                Action::Begin { context, .. } => context.similarity,
                _ => Similarity::Incomparable,
            };
            result.refusal = Some(reason.to_refusal(similarity));
        }
        if result.changed_write.is_some()
            || self.writes.len() != old_write_count
            || self.header != old_header
        {
            self.header.updated_at = now;
            result.header = Some(self.header);
        }
        result.write_count = self.writes.len() as u32;
        result
    }

    #[inline(never)]
    fn dispatch_action(
        &mut self,
        action: &Action,
        now: Millis,
        result: &mut ActionResult,
    ) -> Result<(), RefusalReason> {
        match action {
            Action::Begin { run_id, context } => self.begin_run(*run_id, context, now)?,
            Action::Claim { claim } => self.claim_write(claim, now, result)?,
            Action::Report { report } => self.report_write(report, now, result),
            Action::Finish { run_id, context } if *run_id == self.header.run_id => {
                self.finish_run(context.as_ref(), now);
            }
            Action::Release { is_success, context } => {
                self.check_owner(context, now)?;
                if context.running_api_id.is_some() || self.is_running(now) {
                    return Err(RefusalReason::Running);
                }
                self.clear();
                if *is_success {
                    self.record_success(context.api_id, context.get_repeat_window(), now);
                }
            }
            Action::Resolve { index, status } if !self.is_running(now) => {
                self.resolve_write(*index as usize, *status, now, result);
            }
            _ => {}
        }
        Ok(())
    }

    fn check_owner(&self, context: &PageContext, now: Millis) -> Result<(), RefusalReason> {
        if self.belongs_to_other_api(context, now) {
            return Err(RefusalReason::OtherApi);
        }
        self.check_shown_write(context)
    }

    fn begin_run(
        &mut self,
        run_id: RunId,
        context: &PageContext,
        now: Millis,
    ) -> Result<(), RefusalReason> {
        self.check_owner(context, now)?;
        if self.header.is_unreadable {
            return Err(RefusalReason::UnexpectedRecord);
        }
        if let Some(reason) = self.check_guard(context, now) {
            return Err(reason);
        }
        // A start does not prove that a version 1 record's writes went to its API.
        let api_id =
            if self.find_shown_write().is_some() { self.header.api_id } else { context.api_id };
        self.header = RecordHeader {
            api_id,
            run_id,
            lease_expires_at: now + MIN_TOTAL_TIMEOUT,
            repeat_window: context.get_repeat_window(),
            is_single_write: self.header.is_single_write,
            ..RecordHeader::default()
        };
        Ok(())
    }

    fn finish_run(&mut self, context: Option<&PageContext>, now: Millis) {
        self.header.run_id = NO_RUN;
        let outcome = self.get_outcome();
        // A function that caught every rejection has done nothing that needs a guard.
        let is_complete = outcome == Outcome::Applied || self.writes.is_empty();
        if let Some(context) = context.filter(|_| is_complete && !self.header.has_failed) {
            self.record_success(context.api_id, context.get_repeat_window(), now);
        } else if outcome == Outcome::NotSent {
            while self.writes.last().is_some_and(|write| !write.has_recent_conflict(now)) {
                self.writes.pop();
            }
        }
    }

    fn resolve_write(
        &mut self,
        index: usize,
        status: Option<u32>,
        now: Millis,
        result: &mut ActionResult,
    ) {
        let is_single_write = self.header.is_single_write && self.writes.len() == 1;
        let Some(write) = self.writes.get_mut(index) else { return };
        write.outcome = match status {
            _ if write.outcome != Outcome::Unknown => return,
            Some(200..400) => Outcome::Applied,
            // As in a call, these statuses do not say whether the write was applied.
            Some(408 | 499) => return,
            Some(400..500) | None => Outcome::Rejected,
            Some(_) => return,
        };
        if status.is_none() {
            write.close_key();
        }
        // A run whose lease has expired must not continue from a record that has changed.
        self.header.run_id = NO_RUN;
        result.outcome = write.outcome;
        if write.outcome == Outcome::Applied && is_single_write {
            self.record_success(self.header.api_id, self.header.repeat_window, now);
        } else {
            self.header.has_failed = true;
            result.set_changed_write(index, *write);
        }
    }

    #[inline(never)]
    fn record_success(&mut self, api_id: ApiId, repeat_window: Millis, now: Millis) {
        self.clear();
        self.header.api_id = api_id;
        self.header.succeeded_at = now;
        self.header.repeat_window = repeat_window;
    }
}
