//! What the user does, and what happens to the device and the server meanwhile.

use steadfetch::call::protocol::CallEvent;
use steadfetch::http::key::Method;
use steadfetch::http::outcome::{ErrorKind, Outcome};
use steadfetch::http::time::Millis;
use steadfetch::operation::{Action, NO_RUN, PageContext, RETENTION, Record, StartDecision};

use crate::checker::Invariant;
use crate::host::Tab;
use crate::host::start::{API_ID, Start};
use crate::injected_bug::InjectedBug;
use crate::request::Request;
use crate::scenario::FaultRates;
use crate::server_profile::HOUR;
use crate::simulator::{Event, Simulator};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UserAction {
    Submit,
    EditForm,
    Retry,
    Cancel,
    /// Checks on the server whether the shown write was applied, and if so calls `settle()`.
    Settle,
    Discard,
    /// A reload, or a killed browser.
    Reload,
    /// Reads and POSTs outside the operation.
    SendPlainCalls,
    /// PUTs, PATCHes and DELETEs outside the operation.
    SaveDocuments,
    SendWithCallerKey,
    /// A client of another API uses the operation's name.
    UseOtherApi,
    SwitchUser,
    RotateToken,
    ExpireToken,
    StartOutage,
    ToggleRateLimit,
    /// The network fails, whatever the browser reports.
    Disconnect,
    /// `navigator.onLine` changes, rightly or not.
    ToggleOnline,
    Sleep,
    SetClock,
    /// Storage is cleared while no page is open.
    ClearStorage,
    CorruptStorage,
}

const OCCASIONAL_ACTIONS: [UserAction; 21] = {
    use UserAction::*;
    [
        EditForm,
        Retry,
        Cancel,
        Settle,
        Discard,
        Reload,
        SendPlainCalls,
        SaveDocuments,
        SendWithCallerKey,
        UseOtherApi,
        SwitchUser,
        RotateToken,
        ExpireToken,
        StartOutage,
        ToggleRateLimit,
        Disconnect,
        ToggleOnline,
        Sleep,
        SetClock,
        ClearStorage,
        CorruptStorage,
    ]
};

impl Simulator {
    /// Schedules submissions, mixed with a few other kinds of action.
    pub fn schedule_user_actions(&mut self) {
        let mut actions = vec![UserAction::Submit; 3];
        actions.extend(OCCASIONAL_ACTIONS.iter().filter(|_| self.rng.next_bool(0.28)));
        actions.extend([UserAction::Retry; 2].iter().filter(|_| self.rng.next_bool(0.4)));
        let (tab_count, mut time) = (self.rng.choose_item(&[1, 2, 2]), 0.0);
        let mut action = UserAction::Submit;
        for _ in 0..4 + self.rng.next_index(24) {
            let tab = self.rng.next_index(tab_count);
            self.schedule_at(time, Event::UserAction { tab, action });
            action = self.rng.choose_item(&actions);
            let max_delay = self.rng.choose_item(&[1, 8, 150, 700, 3000, 15_000, 60_000]);
            time += self.rng.next_millis(max_delay);
        }
    }

    pub fn perform_action(&mut self, tab: usize, action: UserAction) {
        use UserAction::*;
        match action {
            // The operation belongs to user 0.
            Submit | Retry | Settle | Discard if self.session.token.user != 0 => {}
            Submit => {
                let arguments = self.scenario.task.has_arguments.then_some(self.form);
                self.admit_start(tab, Start { arguments, is_retry: false }, false);
            }
            EditForm => self.form[self.rng.next_index(3)] += 1,
            Retry => {
                if let Some(start) = self.tabs[tab].retained_start {
                    self.admit_start(tab, Start { is_retry: true, ..start }, false);
                }
            }
            Cancel => self.cancel_calls(tab),
            Settle => {
                if self.tabs[tab]
                    .copy
                    .get_shown_key()
                    .is_some_and(|key| self.checker.has_effect(key))
                {
                    self.release_keys(tab, true);
                }
            }
            Discard => self.release_keys(tab, false),
            Reload => self.reload_page(tab),
            SendPlainCalls => self.send_calls(tab, &[Method::Get, Method::Get, Method::Post]),
            SaveDocuments => {
                self.send_calls(tab, &[Method::Put, Method::Patch, Method::Patch, Method::Delete]);
            }
            SendWithCallerKey => self.send_with_caller_key(tab),
            UseOtherApi => self.use_other_api(tab),
            SwitchUser => self.switch_user(),
            RotateToken => drop(self.session.issue_token(self.session.token.user)),
            ExpireToken => self.server.min_token_serial = self.session.token.serial + 1,
            StartOutage => {
                self.server.down_until =
                    self.now + self.rng.choose_item(&[2000.0, 12_000.0, 60_000.0]);
            }
            ToggleRateLimit => {
                self.server.min_request_interval = self.rng.choose_item(&[0.0, 200.0, 2000.0])
            }
            Disconnect => self.network.disconnected_until = self.now + self.rng.next_millis(40_000),
            ToggleOnline => {
                self.network.is_reported_offline ^= true;
                if !self.network.is_reported_offline {
                    self.dispatch_to_calls(&CallEvent::Online, |_| true);
                }
            }
            Sleep => self.sleep_time += self.choose_clock_jump(),
            SetClock => {
                self.clock_skew += self.choose_clock_jump() * self.rng.choose_item(&[-1.0, 1.0]);
                self.checker.was_clock_set = true;
            }
            ClearStorage => {
                self.replace_stored_record(Record::default());
                self.checker.begin_purchase(None);
                (0..2).for_each(|tab| self.terminate_page(tab));
            }
            CorruptStorage => {
                let mut record = self.storage.record.clone();
                record.header.updated_at = f64::NAN;
                record.apply_action(&Action::Validate, self.get_wall_time());
                self.replace_stored_record(record);
            }
        }
    }

    /// Long enough to expire a lease, or each server's keys. Together, the jumps stay within the
    /// retention of a record, after which an operation is documented to start over.
    fn choose_clock_jump(&mut self) -> Millis {
        let jumps = [2000.0, 45_000.0, 2.0 * HOUR, 7.0 * HOUR, 25.0 * HOUR, 200.0 * HOUR];
        let max_jump = RETENTION - 24.0 * HOUR - self.checker.clock_jump_sum;
        let jump = self.rng.choose_item(&jumps).min(max_jump);
        self.checker.clock_jump_sum += jump;
        jump
    }

    fn replace_stored_record(&mut self, record: Record) {
        (self.storage.record, self.storage.keys) = (record, Vec::new());
        self.storage.revision += 1;
    }

    fn send_calls(&mut self, tab: usize, methods: &[Method]) {
        for _ in 0..self.rng.choose_item(&[1, 2, 6]) {
            let (method, url) = (self.rng.choose_item(methods), self.rng.choose_item(&[3, 3, 4]));
            self.start_plain_call(
                tab,
                Request { method, url, body: self.calls.len() as u32 },
                None,
            );
        }
    }

    fn send_with_caller_key(&mut self, tab: usize) {
        if !self.scenario.server.supports_keys() || self.session.token.user != 0 {
            return;
        }
        let key = self.tabs[tab].caller_key.filter(|_| self.rng.next_bool(0.8));
        let key = key.unwrap_or_else(|| self.checker.create_key(None, self.get_wall_time()));
        self.tabs[tab].caller_key = Some(key);
        let request = Request { method: Method::Post, url: 3, body: self.form[0] };
        self.start_plain_call(tab, request, Some(key));
    }

    /// The other client tries a start. It also discards what `unresolved()` lists for it, since its
    /// own server has never seen those keys.
    fn use_other_api(&mut self, tab: usize) {
        let api_id = if self.has_bug(InjectedBug::ApiIdIgnored) { API_ID } else { API_ID + 1.0 };
        self.begin_transaction(tab);
        let context = PageContext { api_id, ..self.get_context(tab, None) };
        let (record, wall_time) = (&self.tabs[tab].copy.record, self.get_wall_time());
        if let StartDecision::Refuse { refusal } = record.decide_start(&context, wall_time)
            && api_id != API_ID
        {
            self.checker.statistics.count_variant("refusal", refusal.reason);
            let message = "another API's start was reported as applied";
            self.checker.check_invariant(
                refusal.outcome != Outcome::Applied,
                Invariant::TrueOutcome,
                message,
            );
        }
        if record.get_view(&context, wall_time).is_listed && !record.header.is_unreadable {
            self.apply_action(tab, Action::Release { is_success: false, context }, None);
        }
        self.end_transaction(tab);
    }

    fn cancel_calls(&mut self, tab: usize) {
        let event = CallEvent::Failed { kind: ErrorKind::Aborted };
        self.dispatch_to_calls(&event, |call| call.tab == tab && call.run.is_none());
        self.tabs[tab].waiting_starts.clear();
        let run_id = self.tabs[tab].copy.record.header.run_id;
        if let Some(run) = self.tabs[tab].pending_run {
            self.abort_run(run);
        } else if run_id != NO_RUN {
            self.begin_transaction(tab);
            self.apply_action(tab, Action::Finish { run_id, context: None }, None);
            self.end_transaction(tab);
        }
    }

    /// `settle()` if `is_success`, and otherwise `discard()`.
    fn release_keys(&mut self, tab: usize, is_success: bool) {
        let shown_key = self.tabs[tab].copy.get_shown_key();
        let shown_sent_at = self.get_shown_sent_at(tab);
        let context = PageContext { shown_sent_at, ..self.get_context(tab, None) };
        self.begin_transaction(tab);
        let was_unreadable = self.tabs[tab].copy.record.header.is_unreadable;
        if self.apply_action(tab, Action::Release { is_success, context }, None).refusal.is_none() {
            let shown_purchase = shown_key.and_then(|key| self.checker.get_key_purchase(key));
            if shown_purchase.is_some_and(|shown| shown != self.checker.purchase) && !was_unreadable
            {
                // The user meant an earlier purchase, so the current one must have had no effect.
                self.checker.check_purchase_not_applied();
            }
            self.checker.statistics.count_event(if is_success { "settled" } else { "discarded" });
            self.checker.begin_purchase(is_success.then_some(self.get_wall_time()));
        }
        self.end_transaction(tab);
    }

    fn reload_page(&mut self, tab: usize) {
        // Before the page is unloaded, its requests may fail and its handlers may run.
        if self.rng.next_bool(0.5) {
            self.dispatch_to_calls(&CallEvent::NetworkError, |call| call.tab == tab);
        }
        self.terminate_page(tab);
        self.refresh_record(tab);
    }

    fn terminate_page(&mut self, tab: usize) {
        self.runs.iter_mut().for_each(|run| run.is_terminated |= run.tab == tab);
        self.calls.iter_mut().for_each(|call| call.is_finished |= call.tab == tab);
        self.tabs[tab] = Tab::new(self.tabs[tab].page_id + 1, self.get_wall_time());
    }

    /// Whatever has happened, once the faults stop the user can discard and then succeed.
    pub fn check_recovery(&mut self) {
        (self.scenario.fault_rates, self.scenario.max_timer_lag) = (FaultRates::default(), 0.0);
        (self.server.min_token_serial, self.server.min_request_interval) = (0, 0.0);
        self.session.issue_token(0);
        self.now += HOUR;
        let is_idle = self.tabs.iter().all(|tab| tab.pending_run.is_none());
        self.checker.check_invariant(is_idle, Invariant::Termination, "a run never ended");
        self.tabs.iter_mut().for_each(|tab| tab.waiting_starts.clear());
        self.refresh_record(0);
        self.cancel_calls(0);
        self.release_keys(0, false);
        let purchase = self.checker.purchase;
        self.perform_action(0, UserAction::Submit);
        self.drain_events();
        let has_succeeded = self.checker.purchase == purchase + 1;
        self.checker.check_invariant(
            has_succeeded,
            Invariant::Termination,
            "the operation cannot succeed",
        );
    }
}
