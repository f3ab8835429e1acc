//! Whether a start runs, waits, shares the pending run's result or is refused.

use super::record::{ApiId, NO_API, Record};
use crate::http::outcome::Outcome;
use crate::http::time::{Millis, NEVER};
use crate::wire::{macro_rules_derive, wire_type};

/// The double-click interval of the common desktops.
pub const DEFAULT_REPEAT_WINDOW: Millis = 500.0;

/// How many starts may wait for one operation.
pub const MAX_QUEUE_LENGTH: u32 = 1000;

/// What a start does while a run is pending.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Concurrency {
    /// It is refused.
    #[default]
    Reject,
    /// It shares the run's result if its arguments are equal, and is refused otherwise.
    Join,
    /// It waits, and starts run in order.
    Queue,
    /// It waits, and replaces the start that was waiting.
    Latest,
}

/// How a start's arguments, or its request, compare with those of the page's previous run.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Similarity {
    /// They cannot be compared.
    #[default]
    Incomparable,
    /// Both are the same function with no arguments, which may still read different state.
    NoArguments,
    /// They are equal.
    Equal,
    /// They differ.
    Different,
}

/// How the page's last run ended.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LastResult {
    /// There was none, or another tab has changed the record since.
    #[default]
    None,
    /// Its function returned.
    Returned,
    /// Its function threw, or it was cancelled.
    Threw,
}

/// The operation's options, and what only the page knows.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default)]
pub struct PageContext {
    /// The API of the client that is asking.
    pub api_id: ApiId,
    /// The `once` option.
    pub once: bool,
    /// The `repeatWindow` option.
    pub repeat_window: Option<Millis>,
    /// The `concurrency` option.
    pub concurrency: Concurrency,
    /// The API of the page's own pending run, if it has one.
    pub running_api_id: Option<ApiId>,
    /// How the page's last run ended.
    pub last_result: LastResult,
    /// When the page began to observe the operation, or last started a run.
    pub observed_since: Millis,
    /// The record reflects storage. Until it does, it could hide any write.
    pub was_read: bool,
    /// The record is in storage, so memory is not its only copy.
    pub is_durable: bool,
    /// The page has the function and the request snapshots of all retained writes.
    pub has_snapshots: bool,
    /// How many starts are waiting, apart from this one.
    pub queue_length: u32,
    /// This start's relation to the previous run.
    pub similarity: Similarity,
    /// This start comes from an Enter key that is held down, which outlasts any repeat window.
    pub is_enter_held: bool,
    /// This start is `retry()`.
    pub is_retry: bool,
    /// This start is at the head of the queue.
    pub is_queued: bool,
    /// When the write that the page shows was first sent, or 0.
    pub shown_sent_at: Millis,
}

impl PageContext {
    /// For how long a success refuses starts.
    pub(super) fn get_repeat_window(&self) -> Millis {
        if self.once { NEVER } else { self.repeat_window.unwrap_or(DEFAULT_REPEAT_WINDOW) }
    }

    /// Returns true if this start waits for a pending run.
    pub(super) fn uses_queue(&self) -> bool {
        !self.is_retry && matches!(self.concurrency, Concurrency::Queue | Concurrency::Latest)
    }

    /// Returns true if this start is known to repeat the previous run. An autosave with no
    /// arguments reads the newest state, so it never is.
    fn is_repeat(&self) -> bool {
        self.similarity == Similarity::Equal
            || (self.similarity == Similarity::NoArguments
                && self.concurrency != Concurrency::Latest)
    }
}

/// Why a start, a write, `settle()` or `discard()` is refused.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalReason {
    /// A run is pending.
    Running,
    /// A run succeeded within the repeat window.
    RepeatWindow,
    /// The operation runs once, and has succeeded.
    Done,
    /// An earlier write is unresolved, and this is not a safe repeat of it.
    Unresolved,
    /// The record is unreadable, or is not the one that the page showed.
    UnexpectedRecord,
    /// The record belongs to another API.
    OtherApi,
    /// `retry()` was called with no retained write.
    NothingToRetry,
    /// The run has made [`MAX_WRITE_COUNT`](super::MAX_WRITE_COUNT) writes.
    TooManyWrites,
    /// [`MAX_QUEUE_LENGTH`] starts are waiting.
    QueueFull,
}

/// A refusal, and the outcome that its error reports.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The cause.
    pub reason: RefusalReason,
    /// `Applied` only for a repeat of a success; `Unknown` if it may duplicate an earlier write.
    pub outcome: Outcome,
}

impl RefusalReason {
    /// The refusal of a request that has `similarity` to the previous run.
    pub(super) fn to_refusal(self, similarity: Similarity) -> Refusal {
        let outcome = match self {
            Self::RepeatWindow | Self::Done if similarity != Similarity::Different => {
                Outcome::Applied
            }
            Self::OtherApi | Self::NothingToRetry | Self::TooManyWrites | Self::QueueFull => {
                Outcome::NotSent
            }
            _ => Outcome::Unknown,
        };
        Refusal { reason: self, outcome }
    }
}

/// What happens to a start.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartDecision {
    /// It runs now.
    Run,
    /// It shares the result of the page's pending run.
    Join,
    /// It waits at the end of the queue, or stays at its head.
    Wait,
    /// It waits, and the start that was waiting is superseded.
    Replace,
    /// It is refused.
    Refuse {
        /// The cause and the outcome.
        refusal: Refusal,
    },
}

impl Record {
    /// Decides a start from the page's copy of the record. [`Action::Begin`](super::Action::Begin)
    /// checks a start that runs again, against the stored record.
    pub fn decide_start(&self, context: &PageContext, now: Millis) -> StartDecision {
        self.get_unexpired(now).evaluate_start(context, now)
    }

    fn evaluate_start(&self, context: &PageContext, now: Millis) -> StartDecision {
        let guard_reason = self.check_guard(context, now);
        let is_running = guard_reason == Some(RefusalReason::Running);
        let is_unresolved = !is_running && self.get_outcome().may_be_applied();
        // Only a repeat can resolve the run, and after a reload any start may be one.
        let may_resolve = is_unresolved
            && !context.is_queued
            && (context.is_repeat()
                || (context.last_result == LastResult::None && context.queue_length == 0));
        let is_behind_others = context.queue_length > 0 && !context.is_queued;
        let must_wait = !may_resolve && (is_running || is_unresolved || is_behind_others);
        let reason = if self.belongs_to_other_api(context, now) {
            RefusalReason::OtherApi
        } else if context.uses_queue() && must_wait {
            if context.is_queued {
                return StartDecision::Wait;
            } else if context.concurrency == Concurrency::Latest {
                return StartDecision::Replace;
            } else if context.queue_length < MAX_QUEUE_LENGTH {
                return StartDecision::Wait;
            }
            RefusalReason::QueueFull
        } else if context.concurrency == Concurrency::Join
            && context.running_api_id.is_some()
            && context.is_repeat()
        {
            return StartDecision::Join;
        } else if let Some(reason) = guard_reason {
            reason
        } else if !context.is_retry || (context.has_snapshots && self.is_repeatable(now)) {
            return StartDecision::Run;
        } else if is_unresolved {
            RefusalReason::Unresolved
        } else {
            RefusalReason::NothingToRetry
        };
        StartDecision::Refuse { refusal: reason.to_refusal(context.similarity) }
    }

    /// Why a start cannot run now, if a pending run or a success prevents it.
    pub(super) fn check_guard(&self, context: &PageContext, now: Millis) -> Option<RefusalReason> {
        let (succeeded_at, window) = (self.header.succeeded_at, self.header.repeat_window);
        // The difference may be negative, since tabs read the clock slightly apart.
        let is_in_window =
            (now - succeeded_at).abs() < window || (context.is_enter_held && window > 0.0);
        if context.running_api_id.is_some() || self.is_running(now) {
            Some(RefusalReason::Running)
        } else if succeeded_at == 0.0 {
            None
        } else if context.once || window == NEVER {
            Some(RefusalReason::Done)
        } else if is_in_window && (!context.uses_queue() || context.is_repeat()) {
            Some(RefusalReason::RepeatWindow)
        } else {
            None
        }
    }

    /// Returns true if another API's run, retained write or success occupies the record.
    pub(super) fn belongs_to_other_api(&self, context: &PageContext, now: Millis) -> bool {
        let shown_write = self.find_shown_write();
        let write_api_id = shown_write.map_or(NO_API, |write| write.api_id);
        let run_api_id = context.running_api_id.unwrap_or(self.header.api_id);
        (run_api_id != NO_API || write_api_id != NO_API)
            && context.api_id != NO_API
            && context.api_id != run_api_id
            && context.api_id != write_api_id
            && (shown_write.is_some() || self.check_guard(context, now).is_some())
    }

    /// Refuses `retry()`, `settle()` or `discard()` if another tab has since resolved the write
    /// that the page shows.
    pub(super) fn check_shown_write(&self, context: &PageContext) -> Result<(), RefusalReason> {
        match self.find_shown_write() {
            _ if context.shown_sent_at == 0.0 => Ok(()),
            Some(write) if write.retry_window.first_sent_at == context.shown_sent_at => Ok(()),
            None if self.header.succeeded_at > 0.0 => Err(RefusalReason::Done),
            None if !context.is_retry => Ok(()),
            _ => Err(RefusalReason::UnexpectedRecord),
        }
    }
}
