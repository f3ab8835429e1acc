//! One run of the operation: its function starts at the click, and its writes await the journal.

use steadfetch::call::protocol::CallEvent;
use steadfetch::http::outcome::{ErrorKind, Outcome};
use steadfetch::operation::{
    Action, LastResult, OperationStatus, PageContext, RefusalReason, RunId, Similarity,
};

use super::journal::Step;
use super::start::Start;
use super::task::TaskState;
use super::write::WriteSlot;
use crate::checker::Invariant;
use crate::injected_bug::InjectedBug;
use crate::request::Request;
use crate::simulator::Simulator;

pub struct Run {
    pub tab: usize,
    pub start: Start,
    pub task: TaskState,
    /// The snapshots that `retry()` has yet to send, after the function has ended.
    pub resends: Vec<Request>,
    /// The purchase that it is for, once it owns the record.
    pub purchase: Option<usize>,
    /// Its page has been reloaded or killed.
    pub is_terminated: bool,
    pub is_finishing: bool,
    context: PageContext,
    /// For `retry()`: the purchase of the write that the tab showed.
    shown_purchase: Option<usize>,
    /// By claim id.
    pub writes: Vec<WriteSlot>,
    start_refusal: Option<RefusalReason>,
    pub has_unresolved_refusal: bool,
    is_aborted: bool,
}

pub fn get_run_id(run: usize) -> RunId {
    (run + 1) as RunId
}

impl Simulator {
    pub fn begin_run(&mut self, tab: usize, start: Start, context: PageContext) {
        let (run, task) = (self.runs.len(), self.create_task(tab, start));
        let shown_key = self.tabs[tab].copy.get_shown_key().filter(|_| start.is_retry);
        self.runs.push(Run {
            tab,
            start,
            task,
            resends: Vec::new(),
            purchase: None,
            is_terminated: false,
            is_finishing: false,
            context,
            shown_purchase: shown_key.and_then(|key| self.checker.get_key_purchase(key)),
            writes: Vec::new(),
            start_refusal: None,
            has_unresolved_refusal: false,
            is_aborted: false,
        });
        self.tabs[tab].pending_run = Some(run);
        if self.has_bug(InjectedBug::GuardReadsStaleRecord) {
            self.apply_step(run, Step::Begin);
        } else {
            self.submit_step(run, Step::Begin);
        }
        self.resume_task(run);
    }

    /// If the function could not repeat the unresolved writes, `retry()` sends their snapshots.
    pub fn collect_resends(&mut self, run: usize) {
        let (state, page) = (&self.runs[run], &self.tabs[self.runs[run].tab]);
        if state.start.is_retry && state.has_unresolved_refusal && !state.is_aborted {
            let record = &page.copy.record;
            let find_snapshot = |&index: &u32| {
                let fingerprint = record.writes[index as usize].fingerprint;
                page.snapshots.iter().copied().find(|other| other.get_fingerprint() == fingerprint)
            };
            let indexes = record.list_unresolved_indexes();
            self.runs[run].resends = indexes.iter().rev().filter_map(find_snapshot).collect();
        }
    }

    pub fn abort_run(&mut self, run: usize) {
        let state = &mut self.runs[run];
        if !state.is_finishing && !std::mem::replace(&mut state.is_aborted, true) {
            state.task.has_thrown = true;
            state.resends.clear();
            let event = CallEvent::Failed { kind: ErrorKind::Aborted };
            self.dispatch_to_calls(&event, |call| call.run == Some(run));
        }
    }

    pub fn apply_step(&mut self, run: usize, step: Step) {
        match step {
            Step::Begin => self.acquire_record(run),
            Step::Claim { call } => self.claim_write(run, call),
            Step::Report { call, is_awaited } => {
                let (tab, report) = (self.runs[run].tab, self.get_slot(run, call).report);
                let owns_record = self.tabs[tab].copy.record.header.run_id == report.run_id;
                let outcome = self.apply_action(tab, Action::Report { report }, None).outcome;
                if let Some(purchase) = self.runs[run].purchase.filter(|_| owns_record)
                    && !report.was_granted
                {
                    self.checker.check_unclaimed_outcome(call, purchase, outcome);
                }
                if is_awaited {
                    self.checker.check_outcome(call, outcome);
                    self.settle_promise(run, call, true);
                }
            }
            Step::Finish => self.release_record(run),
        }
    }

    pub fn handle_step_failure(&mut self, run: usize, step: Step) {
        let unstored_steps = &mut self.tabs[self.runs[run].tab].unstored_steps;
        match step {
            Step::Begin | Step::Claim { .. } => self.abort_run(run),
            Step::Finish => unstored_steps.push((run, step)),
            Step::Report { call, is_awaited } => {
                unstored_steps.push((run, Step::Report { call, is_awaited: false }));
                if is_awaited {
                    self.settle_promise(run, call, true);
                }
            }
        }
    }

    fn acquire_record(&mut self, run: usize) {
        let Run { tab, context, shown_purchase, .. } = self.runs[run];
        let had_owner = self.tabs[tab].copy.record.header.run_id != 0.0;
        let action = Action::Begin { run_id: get_run_id(run), context };
        if let Some(refusal) = self.apply_action(tab, action, None).refusal {
            self.runs[run].start_refusal = Some(refusal.reason);
            self.check_start_refusal(refusal, context.similarity == Similarity::Different);
            return self.abort_run(run);
        }
        if had_owner {
            self.checker.statistics.count_event("run taken over");
        }
        self.checker.check_run_start(context.similarity == Similarity::Equal, self.get_wall_time());
        self.runs[run].purchase = shown_purchase.or(Some(self.checker.purchase));
    }

    fn release_record(&mut self, run: usize) {
        let (tab, run_id, wall_time) = (self.runs[run].tab, get_run_id(run), self.get_wall_time());
        let before = self.tabs[tab].copy.clone();
        let context = PageContext { running_api_id: None, ..self.get_context(tab, None) };
        let has_returned = !self.runs[run].task.has_thrown;
        if has_returned && self.has_bug(InjectedBug::UnknownWriteSucceeds) {
            let writes = self.tabs[tab].copy.record.writes.iter_mut();
            writes.for_each(|write| write.outcome = Outcome::Applied);
        }
        let action = Action::Finish { run_id, context: has_returned.then_some(context) };
        self.apply_action(tab, action, None);
        if before.record.header.run_id != run_id {
            return;
        }
        // What a tab shows that has observed only this change.
        let context =
            PageContext { observed_since: wall_time, last_result: LastResult::None, ..context };
        let status = self.tabs[tab].copy.record.get_view(&context, wall_time).status;
        self.checker.statistics.count_variant("run status", status);
        self.checker.check_status(status);
        if status == OperationStatus::Succeeded {
            let Run { writes, task, .. } = &self.runs[run];
            let has_resend = writes.iter().any(|slot| slot.is_resend);
            self.checker.check_invariant(
                !has_resend,
                Invariant::CompleteSuccess,
                "a resend completed a run",
            );
            let has_writes = writes.iter().any(|slot| slot.report.was_granted);
            self.checker.check_success(has_writes, &task.successful_calls, wall_time);
            if self.has_bug(InjectedBug::KeyOutlivesSuccess) {
                let copy = &mut self.tabs[tab].copy;
                (copy.record.writes, copy.keys) = (before.record.writes, before.keys);
                self.store_copy(tab);
            }
        }
    }

    /// The run's promise settles, whether or not its result could be stored.
    pub fn end_run(&mut self, run: usize) {
        let Run { tab, start, start_refusal, ref task, .. } = self.runs[run];
        let page = &mut self.tabs[tab];
        page.pending_run = None;
        if page.copy.record.find_shown_write().is_none() {
            (page.retained_start, page.snapshots) = (None, Vec::new());
        }
        if start_refusal.is_none() {
            page.last_start = Some(start);
            page.last_result =
                if task.has_thrown { LastResult::Threw } else { LastResult::Returned };
        } else if start_refusal == Some(RefusalReason::Running)
            && self.scenario.uses_queue()
            && !start.is_retry
        {
            page.waiting_starts.push_front(start);
        }
    }
}
