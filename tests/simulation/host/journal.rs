//! The operation's record in storage. Each change is a transaction, which may be slow or fail.

use steadfetch::operation::{Action, ActionResult, NO_RUN, Record, Write};

use super::run::get_run_id;
use crate::request::Key;
use crate::simulator::{Event, Simulator};

/// A record, and the key of each of its writes.
#[derive(Clone, Debug, Default)]
pub struct StoredRecord {
    pub record: Record,
    pub keys: Vec<Key>,
    /// Increases with each change.
    pub revision: u32,
}

impl StoredRecord {
    /// Removes the fields that only the page which set them has.
    fn remove_unstored_fields(&mut self) {
        self.record.header.next_index = 0;
        for write in &mut self.record.writes {
            let Write { fingerprint, api_id, retry_window, outcome, conflict_at, .. } = *write;
            let stored = Write { fingerprint, api_id, retry_window, ..Write::default() };
            *write = Write { outcome, conflict_at, ..stored };
        }
    }

    /// The key of the write to look up on the server.
    pub fn get_shown_key(&self) -> Option<Key> {
        self.record.find_shown_index().map(|index| self.keys[index])
    }
}

/// A run's change to the record.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Begin,
    Claim {
        call: usize,
    },
    /// `is_awaited`: the call's caller receives its outcome only once this is stored.
    Report {
        call: usize,
        is_awaited: bool,
    },
    Finish,
}

impl Simulator {
    pub fn submit_step(&mut self, run: usize, step: Step) {
        let is_slow = self.rng.next_bool(self.scenario.fault_rates.slow_storage);
        let duration = self.rng.next_millis(if is_slow { 10_000 } else { 4 });
        let tab = &mut self.tabs[self.runs[run].tab];
        tab.journal_busy_until = tab.journal_busy_until.max(self.now) + duration;
        let time = tab.journal_busy_until;
        self.schedule_at(time, Event::TransactionCommitted { run, step });
    }

    pub fn commit_step(&mut self, run: usize, step: Step) {
        let tab = self.runs[run].tab;
        if self.runs[run].is_terminated {
            return;
        }
        if self.rng.next_bool(self.scenario.fault_rates.failed_storage) {
            self.write_trace(format_args!("  the transaction failed"));
            self.handle_step_failure(run, step);
        } else {
            self.begin_transaction(tab);
            self.apply_step(run, step);
        }
        if let Step::Finish = step {
            self.end_run(run);
        }
        self.end_transaction(tab);
    }

    /// Reads the record, ends a run whose tab has been terminated, and stores overdue results.
    pub fn begin_transaction(&mut self, tab: usize) {
        if self.tabs[tab].copy.revision != self.storage.revision {
            self.tabs[tab].copy.clone_from(&self.storage);
            self.tabs[tab].last_result = Default::default();
        }
        for (run, step) in std::mem::take(&mut self.tabs[tab].unstored_steps) {
            self.apply_step(run, step);
        }
        let run_id = self.tabs[tab].copy.record.header.run_id;
        let holds_lock =
            self.tabs.iter().any(|tab| tab.pending_run.map(get_run_id) == Some(run_id));
        if self.scenario.has_locks && run_id != NO_RUN && !holds_lock {
            self.apply_action(tab, Action::Finish { run_id, context: None }, None);
        }
    }

    /// Applies `action` to the tab's copy of the record, and stores the result.
    pub fn apply_action(
        &mut self,
        tab: usize,
        action: Action,
        new_key: Option<Key>,
    ) -> ActionResult {
        let wall_time = self.get_wall_time();
        let copy = &mut self.tabs[tab].copy;
        let result = copy.record.apply_action(&action, wall_time);
        let (index, write_count) = (result.changed_index as usize, result.write_count as usize);
        copy.keys.truncate(write_count);
        match new_key.filter(|_| result.changed_write.is_some() && result.has_new_key) {
            Some(key) if write_count > copy.keys.len() => copy.keys.insert(index, key),
            Some(key) => copy.keys[index] = key,
            None => {}
        }
        if result.header.is_some() {
            self.store_copy(tab);
        }
        if let Some(refusal) = result.refusal {
            self.checker.statistics.count_variant("refusal", refusal.reason);
        }
        let StoredRecord { record, keys, .. } = &self.tabs[tab].copy;
        let writes =
            || keys.iter().zip(&record.writes).map(|(key, w)| (key, w.fingerprint, w.outcome));
        self.write_trace(format_args!("  {:?}: {:?}", result.refusal, Vec::from_iter(writes())));
        result
    }

    pub fn store_copy(&mut self, tab: usize) {
        self.tabs[tab].copy.revision = self.storage.revision + 1;
        self.storage.clone_from(&self.tabs[tab].copy);
        self.storage.remove_unstored_fields();
        if !self.rng.next_bool(self.scenario.fault_rates.missed_broadcast) {
            self.schedule_within(30, Event::RecordChanged { tab: 1 - tab });
        }
    }

    /// Acts on the tab's new copy of the record.
    pub fn end_transaction(&mut self, tab: usize) {
        if let Some(run) = self.tabs[tab].pending_run
            && self.runs[run].purchase.is_some()
            && self.tabs[tab].copy.record.header.run_id != get_run_id(run)
        {
            // Another tab has cancelled the run, or has taken the record over after its lease.
            self.abort_run(run);
        }
        self.watch_unknown_outcome(tab);
        self.advance_start_queue(tab);
    }

    pub fn refresh_record(&mut self, tab: usize) {
        self.begin_transaction(tab);
        self.end_transaction(tab);
    }
}
