//! One tab: the host that runs a `Sender`'s transactions and tasks.

use std::collections::HashMap;

use steadfetch::http::outcome::{ErrorKind, Outcome};
use steadfetch::outbox::{
    Change, Entry, EntryStatus, KeyState, LEASE_INTERVAL, MAX_CONCURRENT_TASKS, Plan, Sender,
    SenderId, Task, TaskKind, TaskReport, TransactionEnvironment,
};

use crate::client::Call;
use crate::invariants::{CoveragePoint, InjectedBug, Invariant};
use crate::simulator::{Context, TTL};

#[derive(Default)]
pub struct Tab {
    /// The user whose queue it sends. It is stale if another tab has signed out.
    pub user: usize,
    pub calls: Vec<Call>,
    pub should_resume: bool,
    pub is_closing: bool,
    pub has_ended: bool,
    pub frozen_until: f64,
    /// The last time at which it could not have renewed its lease.
    pub unresponsive_at: f64,
    /// The name of the Web Lock that it holds, or 0.
    pub sender_id: SenderId,
    sender: Sender,
    /// For each entry, the end of the `Retry-After` delay that its last call received.
    retry_after_ends: HashMap<usize, f64>,
    loaded_change_count: usize,
    seen_revision: u32,
    wake_time: f64,
}

/// The tabs that hold a Web Lock: each one's id, and whether it is responsive.
pub type LockHolders = [(SenderId, bool)];

impl Tab {
    pub fn new(user: usize) -> Self {
        Self { user, should_resume: true, ..Self::default() }
    }

    /// Runs whatever is due in this tick.
    pub fn run_tick(&mut self, context: &mut Context, lock_holders: &LockHolders) {
        for call in &mut self.calls {
            if !call.is_finished && context.rng.next_bool(0.3) {
                call.advance_call(context);
            }
        }
        for call in self.calls.extract_if(.., |call| call.is_finished) {
            let mut report = call.report;
            self.retry_after_ends.insert(call.key.0, report.retry_at);
            if context.has_bug(InjectedBug::IgnoreRetryAfter) {
                report.retry_at = 0.0;
            }
            if context.has_bug(InjectedBug::DropKeyClosed)
                && report.key_state == Some(KeyState::Closed)
            {
                (report.key_state, report.error_kind) = (None, None);
            }
            report.is_unauthorized = report.status == Some(401);
            self.sender.report_task(call.task.sequence, report, context.rng.next_fraction());
            self.wake_time = 0.0;
        }
        let has_event =
            self.should_resume || self.is_closing || self.seen_revision != context.storage.revision;
        if has_event || context.now >= self.wake_time {
            self.run_transaction(context, lock_holders);
        }
    }

    fn load_changes(&mut self, context: &Context) {
        let storage = &context.storage;
        for &id in &storage.change_log[self.loaded_change_count..] {
            let record = &storage.records[id];
            let (sequence, mut state) = (id as u32, record.state);
            if record.is_removed {
                state.status = EntryStatus::Succeeded;
            }
            let ignores_partitions = context.has_bug(InjectedBug::IgnorePartitions);
            let partition_index = if ignores_partitions { sequence } else { record.partition };
            if record.user == self.user {
                let origin_index = record.partition % 2;
                self.sender.put_entry(Entry { sequence, partition_index, origin_index, state });
            }
        }
        self.loaded_change_count = storage.change_log.len();
    }

    fn create_plan(&mut self, context: &mut Context, lock_holders: &LockHolders) -> Plan {
        if self.sender_id == 0.0 {
            self.sender_id = 1.0 + context.rng.next_fraction();
        }
        let mut stored = context.storage.shared_states[self.user];
        let holder_id = stored.lease.map_or(0.0, |lease| lease.holder_id);
        let has_holder_ended =
            context.has_web_locks && lock_holders.iter().all(|&(id, _)| id != holder_id);
        if context.has_bug(InjectedBug::IgnoreLease) {
            stored.lease = None;
        }
        if let Some(lease) = &mut stored.lease
            && context.has_bug(InjectedBug::NeverExpireLease)
        {
            lease.updated_at = context.now;
        }
        let environment = TransactionEnvironment {
            now: context.now,
            random: context.rng.next_fraction(),
            sender_id: self.sender_id,
            ended_sender_id: if has_holder_ended { holder_id } else { 0.0 },
            ttl: Some(if context.has_bug(InjectedBug::IgnoreTtl) { f64::INFINITY } else { TTL }),
            can_resolve: context.can_resolve,
            is_signed_in: context.storage.signed_in_user == Some(self.user)
                || context.has_bug(InjectedBug::IgnoreSignOut),
            is_offline: context.offline_since.is_some() && context.rng.next_bool(0.5),
            should_resume: self.should_resume,
            is_closing: self.is_closing,
        };
        self.sender.plan_transaction(stored, &environment)
    }

    fn run_transaction(&mut self, context: &mut Context, lock_holders: &LockHolders) {
        self.load_changes(context);
        let plan = self.create_plan(context, lock_holders);
        let has_fault = plan.has_changes && context.rng.next_bool(context.fault_rate / 4.0);
        let fault = has_fault.then(|| {
            use CoveragePoint::{AbortedTransaction, CrashAfterCommit, CrashBeforeCommit};
            [AbortedTransaction, CrashBeforeCommit, CrashAfterCommit][context.rng.next_index(3)]
        });
        context.checker.coverage_points.extend(fault);
        let is_committed = matches!(fault, None | Some(CoveragePoint::CrashAfterCommit));
        if is_committed {
            self.commit_plan(context, &plan, lock_holders);
            self.should_resume = false;
        } else {
            self.sender.clear_entries();
            (self.loaded_change_count, self.unresponsive_at) = (0, context.now);
        }
        self.seen_revision = context.storage.revision;
        self.wake_time = context.now + self.sender.end_transaction(is_committed);
        self.has_ended = fault.is_some_and(|fault| fault != CoveragePoint::AbortedTransaction)
            || (self.is_closing && !self.sender.has_tasks());
        for call in &mut self.calls {
            call.is_cancelled |= plan.cancellations.contains(&call.task.sequence);
        }
        if !self.has_ended && (is_committed || context.has_bug(InjectedBug::SendWithoutCommit)) {
            for &task in &plan.tasks {
                self.start_task(context, task);
            }
        }
        if !self.sender.has_tasks() {
            self.sender_id = 0.0;
        }
    }

    fn commit_plan(&self, context: &mut Context, plan: &Plan, lock_holders: &LockHolders) {
        if !plan.has_changes {
            return;
        }
        context.storage.shared_states[self.user] = plan.shared_state;
        context.storage.revision += 1;
        if plan.shared_state.is_unauthorized {
            context.checker.coverage_points.insert(CoveragePoint::PausedBy401);
        }
        for &Change { sequence, state, has_result } in &plan.changes {
            let id = sequence as usize;
            let previous_id = context.storage.records[id].state.sender_id;
            if ![self.sender_id, state.sender_id].contains(&previous_id)
                && let Some(&(_, is_responsive)) =
                    lock_holders.iter().find(|&&(id, _)| id == previous_id)
            {
                context.checker.coverage_points.insert(CoveragePoint::TakeoverFromFrozenTab);
                context.checker.check_invariant(Invariant::OneSender, !is_responsive);
            }
            let retry_after_end = self.retry_after_ends.get(&id).copied().filter(|_| has_result);
            context.storage.update_record(id, |record| {
                record.state = state;
                record.retry_after_end = retry_after_end.unwrap_or(record.retry_after_end);
            });
            let record = &context.storage.records[id];
            context.checker.check_record(record);
            let is_expired = state.retry_window.is_some_and(|window| !window.contains(context.now));
            let is_blocked = matches!(state.status, EntryStatus::Rejected | EntryStatus::Unknown);
            let has_cause =
                record.rejection_status.is_some() || record.was_rejected_by_gateway || is_expired;
            context.checker.check_invariant(Invariant::NoSpuriousFailure, !is_blocked || has_cause);
        }
    }

    fn start_task(&mut self, context: &mut Context, task: Task) {
        let record = &context.storage.records[task.sequence as usize];
        let state = record.state;
        if task.kind == TaskKind::Send {
            let offline_duration = context.now - context.offline_since.unwrap_or(context.now);
            for (invariant, is_satisfied) in [
                (Invariant::SendWasRecorded, state.outcome == Outcome::Unknown),
                (Invariant::NoSendWhileLongOffline, offline_duration <= 10_000.0),
                (Invariant::RetryAfterIsHonoured, context.now >= record.retry_after_end),
            ] {
                context.checker.check_invariant(invariant, is_satisfied);
            }
        }
        let has_new_key = context.has_bug(InjectedBug::NewKeyForEachSend);
        let forgets_outcome = context.has_bug(InjectedBug::ForgetPriorOutcome);
        let mut call = Call {
            task,
            key: (record.id, if has_new_key { state.attempt_count } else { state.key_index }),
            user: self.user,
            retry_window: state.retry_window,
            report: TaskReport {
                outcome: if forgets_outcome { Outcome::NotSent } else { task.prior_outcome },
                error_kind: Some(ErrorKind::Unresolved),
                ..TaskReport::default()
            },
            is_cancelled: false,
            is_finished: false,
        };
        if context.rng.next_bool(0.5) {
            call.advance_call(context);
        }
        self.calls.push(call);
        assert!(self.calls.len() <= MAX_CONCURRENT_TASKS || context.bug.is_some());
    }

    /// Returns true if it has been able to renew its lease throughout the last challenge.
    pub fn is_responsive(&self, now: f64) -> bool {
        now - self.unresponsive_at.max(self.frozen_until) > 2.0 * LEASE_INTERVAL
    }
}
