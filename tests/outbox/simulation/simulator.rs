//! One history: a phase with faults and user actions, then a phase in which the queue must drain.

use steadfetch::outbox::EntryStatus;

use crate::invariants::{CoveragePoint, InjectedBug, Invariant, InvariantChecker};
use crate::rng::SeededRng;
use crate::server::Server;
use crate::storage::{Record, Storage, USER_COUNT};
use crate::tab::Tab;

const DAY: f64 = 86_400_000.0;
pub const TTL: f64 = DAY;

const TICK_DURATION: f64 = 250.0;
const FAULTY_TICK_COUNT: usize = 800;
const MAX_DRAIN_TICK_COUNT: usize = 3000;
const MAX_TAB_COUNT: usize = 4;

/// Everything outside the tabs.
pub struct Context {
    pub rng: SeededRng,
    pub now: f64,
    pub storage: Storage,
    pub server: Server,
    pub checker: InvariantChecker,
    pub bug: Option<InjectedBug>,
    pub can_resolve: bool,
    pub has_web_locks: bool,
    pub fault_rate: f64,
    pub offline_since: Option<f64>,
}

impl Context {
    pub fn has_bug(&self, bug: InjectedBug) -> bool {
        self.bug == Some(bug)
    }
}

pub struct Simulator {
    context: Context,
    tabs: Vec<Tab>,
    partition_count: usize,
}

impl Simulator {
    pub fn new(seed: u64, bug: Option<InjectedBug>) -> Self {
        let mut rng = SeededRng(seed.wrapping_mul(0xd134_2543_de82_ef95));
        let partition_count = 1 + rng.next_index(10);
        let context = Context {
            now: 1000.0 * DAY,
            storage: Storage { signed_in_user: Some(0), ..Storage::default() },
            server: Server::default(),
            checker: InvariantChecker::default(),
            bug,
            can_resolve: rng.next_bool(0.5),
            has_web_locks: rng.next_bool(0.7),
            fault_rate: rng.next_fraction() * 0.8,
            offline_since: None,
            rng,
        };
        Self { context, tabs: vec![Tab::new(0)], partition_count }
    }

    pub fn run_history(mut self) -> InvariantChecker {
        for _ in 0..FAULTY_TICK_COUNT {
            self.run_random_action();
            self.run_tick();
        }
        (self.context.fault_rate, self.context.offline_since) = (0.0, None);
        for user in 0..USER_COUNT {
            let is_drained = self.drain_queue(user);
            self.context.checker.check_invariant(Invariant::EveryEntryEnds, is_drained);
        }
        self.context.deliver_requests(f64::INFINITY);
        self.context.checker
    }

    /// Signs `user` in, in a new tab. Frozen tabs stay frozen, and keep their Web Locks.
    fn drain_queue(&mut self, user: usize) -> bool {
        for tab in self.tabs.iter_mut().filter(|tab| tab.frozen_until > self.context.now) {
            tab.frozen_until = f64::INFINITY;
        }
        self.sign_in(Some(user));
        (0..MAX_DRAIN_TICK_COUNT).any(|_| {
            self.run_tick();
            self.handle_blocked_entries();
            // A 401 from before the faults stopped can arrive after the tab has opened.
            if self.context.storage.shared_states[user].is_unauthorized {
                self.tabs.last_mut().unwrap().should_resume = true;
            }
            self.context.storage.records.iter().all(|record| {
                record.user != user
                    || record.is_removed
                    || record.state.status == EntryStatus::Succeeded
            })
        })
    }

    fn run_tick(&mut self) {
        let now = self.context.now + TICK_DURATION;
        self.context.now = now;
        self.context.deliver_requests(now);
        for index in 0..self.tabs.len() {
            let live_tabs = self.tabs.iter().filter(|tab| !tab.has_ended && tab.sender_id != 0.0);
            let lock_holders: Vec<_> =
                live_tabs.map(|tab| (tab.sender_id, tab.is_responsive(now))).collect();
            if !self.tabs[index].has_ended && self.tabs[index].frozen_until <= now {
                self.tabs[index].run_tick(&mut self.context, &lock_holders);
            }
        }
        self.tabs.retain(|tab| !tab.has_ended);
    }

    fn sign_in(&mut self, user: Option<usize>) {
        self.context.storage.signed_in_user = user;
        self.context.storage.revision += 1;
        self.tabs.extend(user.map(Tab::new));
    }

    fn run_random_action(&mut self) {
        let context = &mut self.context;
        let (tab_count, now) = (self.tabs.len(), context.now);
        let tab = self.tabs.get_mut(context.rng.next_index(tab_count));
        let signed_in_user = context.storage.signed_in_user;
        match (context.rng.next_index(400), tab) {
            (0..30, Some(tab)) => {
                let id = context.storage.records.len();
                let partition = context.rng.next_index(self.partition_count) as u32;
                let rejection_status =
                    [Some(400), Some(402)].get(context.rng.next_index(20)).copied().flatten();
                let user = tab.user;
                let record = Record { id, user, partition, rejection_status, ..Record::default() };
                context.storage.records.push(record);
                context.storage.update_record(id, |_| {});
            }
            (30..34, Some(tab)) => {
                if !tab.calls.is_empty() {
                    context.checker.coverage_points.insert(CoveragePoint::CrashDuringCall);
                }
                tab.has_ended = true;
            }
            (34..40, Some(tab)) => tab.frozen_until = now + context.rng.next_fraction() * 20_000.0,
            (40..55, Some(tab)) => tab.should_resume = true,
            (55..57, Some(tab)) => {
                if !tab.calls.is_empty() {
                    context.checker.coverage_points.insert(CoveragePoint::UserSwitchDuringCall);
                }
                tab.is_closing = true;
                let user = Some(context.rng.next_index(USER_COUNT + 1));
                self.sign_in(user.filter(|&user| user < USER_COUNT));
            }
            (57..80, _) if tab_count < MAX_TAB_COUNT => self.sign_in(signed_in_user.or(Some(0))),
            (80..82, _) => _ = context.offline_since.get_or_insert(now),
            (82..88, _) => context.offline_since = None,
            (88, _) => self.suspend_device(),
            (89..100, _) => self.handle_blocked_entries(),
            _ => {}
        }
    }

    /// Advances the clock to just past the key's `ttl`, or by a week.
    fn suspend_device(&mut self) {
        self.context.deliver_requests(f64::INFINITY);
        self.context.now += if self.context.rng.next_bool(0.5) { TTL } else { 7.0 * DAY };
        for tab in &mut self.tabs {
            tab.unresponsive_at = self.context.now;
        }
    }

    /// Does what an app does with a rejected or unknown entry: `retryEntry` or `removeEntry`.
    fn handle_blocked_entries(&mut self) {
        let Context { storage, checker, rng, .. } = &mut self.context;
        for id in 0..storage.records.len() {
            let coverage_point = match storage.records[id] {
                Record { is_removed: true, .. } => continue,
                Record { state, .. } if state.status == EntryStatus::Rejected => {
                    CoveragePoint::RejectedEntry
                }
                Record { state, .. } if state.status == EntryStatus::Unknown => {
                    CoveragePoint::UnknownEntry
                }
                _ => continue,
            };
            checker.coverage_points.insert(coverage_point);
            storage.update_record(id, |record| {
                if rng.next_bool(0.3) {
                    record.is_removed = true;
                } else {
                    record.state.prepare_retry();
                    record.retry_after_end = 0.0;
                    // The cause is fixed for a new key only: the old key's result is stored.
                    record
                        .rejection_status
                        .take_if(|_| coverage_point == CoveragePoint::RejectedEntry);
                }
            });
        }
    }
}
