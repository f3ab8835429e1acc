//! Carries out the core's decision on each start: run, join, wait or refuse.

use steadfetch::http::outcome::Outcome;
use steadfetch::operation::{
    ApiId, Concurrency, PageContext, Refusal, Similarity, StartDecision, View, Write,
};

use super::Tab;
use crate::checker::Invariant;
use crate::injected_bug::InjectedBug;
use crate::simulator::{Event, Simulator};

pub const API_ID: ApiId = 1.0;

/// A call of `run()` or `retry()`.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// The form's values, if the function takes them as arguments.
    pub arguments: Option<[u32; 3]>,
    pub is_retry: bool,
}

impl Simulator {
    pub fn get_context(&self, tab: usize, start: Option<Start>) -> PageContext {
        let page = &self.tabs[tab];
        let record = &page.copy.record;
        let has_snapshot = |write: &Write| {
            page.snapshots.iter().any(|request| request.get_fingerprint() == write.fingerprint)
        };
        let mut retained_writes = record.writes.iter().filter(|write| write.is_retained());
        let is_retry = start.is_some_and(|start| start.is_retry);
        PageContext {
            api_id: API_ID,
            once: self.scenario.once,
            concurrency: self.scenario.concurrency,
            running_api_id: page.pending_run.map(|_| API_ID),
            last_result: page.last_result,
            observed_since: page.observed_since,
            was_read: true,
            is_durable: true,
            has_snapshots: page.pending_run.is_none() && retained_writes.all(has_snapshot),
            queue_length: page.waiting_starts.len() as u32,
            similarity: match start.zip(self.get_previous_start(page)) {
                None => Similarity::Incomparable,
                Some((start, _)) if start.arguments.is_none() => Similarity::NoArguments,
                Some((start, previous)) if start.arguments == previous.arguments => {
                    Similarity::Equal
                }
                Some(_) => Similarity::Different,
            },
            is_retry,
            shown_sent_at: if is_retry { self.get_shown_sent_at(tab) } else { 0.0 },
            ..PageContext::default()
        }
    }

    fn get_previous_start(&self, page: &Tab) -> Option<Start> {
        page.pending_run.map(|run| self.runs[run].start).or(page.retained_start).or(page.last_start)
    }

    /// When the write that the tab shows was first sent. The tab may have missed a broadcast.
    pub fn get_shown_sent_at(&self, tab: usize) -> f64 {
        let shown_write = self.tabs[tab].copy.record.find_shown_write();
        let shown_write = shown_write.filter(|_| !self.has_bug(InjectedBug::ShownWriteIgnored));
        shown_write.map_or(0.0, |write| write.retry_window.first_sent_at)
    }

    pub fn get_view(&self, tab: usize) -> View {
        self.tabs[tab].copy.record.get_view(&self.get_context(tab, None), self.get_wall_time())
    }

    /// Returns false if `start` must wait. `is_queued`: it was taken from the head of the queue.
    pub fn admit_start(&mut self, tab: usize, start: Start, is_queued: bool) -> bool {
        let context = PageContext { is_queued, ..self.get_context(tab, Some(start)) };
        let page = &self.tabs[tab];
        let decision = page.copy.record.decide_start(&context, self.get_wall_time());
        let is_different = (self.get_previous_start(page))
            .is_some_and(|previous| previous.arguments != start.arguments);
        self.write_trace(format_args!("  {start:?} -> {decision:?}"));
        match decision {
            StartDecision::Run => {
                // Only a repeat of an unresolved run may go ahead of the queue.
                let is_in_order = is_queued || !is_different || page.waiting_starts.is_empty();
                self.checker.check_invariant(
                    is_in_order,
                    Invariant::WriteOrder,
                    "a start overtook the queue",
                );
                self.begin_run(tab, start, context);
            }
            StartDecision::Join => {
                self.checker.statistics.count_event("start joined");
                let message = "a start joined a run with other arguments";
                self.checker.check_invariant(!is_different, Invariant::OwnResponse, message);
            }
            StartDecision::Refuse { refusal } => {
                self.checker.statistics.count_variant("refusal", refusal.reason);
                self.check_start_refusal(refusal, is_different);
                if self.tabs[tab].pending_run.is_none() {
                    self.schedule_within(4, Event::RecordChanged { tab });
                }
            }
            StartDecision::Wait | StartDecision::Replace => {
                self.enqueue_start(tab, start, is_queued, decision == StartDecision::Replace);
                return false;
            }
        }
        true
    }

    pub fn check_start_refusal(&mut self, refusal: Refusal, is_different: bool) {
        if refusal.outcome == Outcome::Applied {
            let is_repeat = self.checker.has_succeeded && !is_different;
            let message = "a refusal reported applied, but did not repeat a success";
            self.checker.check_invariant(is_repeat, Invariant::TrueOutcome, message);
        }
    }

    fn enqueue_start(&mut self, tab: usize, start: Start, is_queued: bool, replaces_others: bool) {
        let waiting_starts = &mut self.tabs[tab].waiting_starts;
        if is_queued {
            return waiting_starts.push_front(start);
        }
        if replaces_others && !std::mem::take(waiting_starts).is_empty() {
            self.checker.statistics.count_event("start replaced");
            let is_latest = self.scenario.concurrency == Concurrency::Latest;
            self.checker.check_invariant(
                is_latest,
                Invariant::CompleteSuccess,
                "a queued start was dropped",
            );
        }
        self.checker.statistics.count_event("start queued");
        waiting_starts.push_back(start);
        // Another tab's run may end by the expiry of its lease, without a broadcast.
        let delay = self.get_view(tab).changes_at - self.get_wall_time();
        if delay < 120_000.0 {
            self.schedule_at(self.now + delay, Event::RecordChanged { tab });
        }
    }

    /// Runs or refuses waiting starts, until one must keep waiting.
    pub fn advance_start_queue(&mut self, tab: usize) {
        while self.tabs[tab].pending_run.is_none()
            && let Some(start) = self.tabs[tab].waiting_starts.pop_front()
            && self.admit_start(tab, start, true)
        {}
    }
}
