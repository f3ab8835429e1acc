//! One tab's scheduler: it applies reports, holds the lease and chooses the entries to send.

use super::BACKOFF;
use super::entry::{EntryStatus, TaskKind, TaskReport};
use super::lease::{LEASE_INTERVAL, Lease, SenderId};
use super::origin::OriginState;
use super::protocol::{Activity, Change, Plan, SharedState, Task, TransactionEnvironment};
use super::queue::{Entry, Partition, Sequence, get_or_extend};
use crate::http::key::DEFAULT_TTL;
use crate::http::time::{Millis, NEVER, max, min};

/// Browsers open this many HTTP/1.1 connections to an origin. It also bounds the bodies in memory.
pub const MAX_CONCURRENT_TASKS: usize = 6;

/// A task, from the transaction that plans it to the one that stores its report.
#[derive(Clone, Copy, Debug)]
struct Job {
    task: Task,
    partition_index: u32,
    origin_index: u32,
    sender_id: SenderId,
    phase: Phase,
    report: TaskReport,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// The open transaction records it.
    Planned,
    Running,
    Reported,
    /// The open transaction stores its report.
    Storing,
}

/// One tab's view of a queue.
///
/// For each transaction, the host calls [`Self::put_entry`] for the entries that changed since its
/// last one, then [`Self::plan_transaction`], and [`Self::end_transaction`] when it has ended.
#[derive(Debug, Default)]
pub struct Sender {
    partitions: Vec<Partition>,
    origins: Vec<OriginState>,
    jobs: Vec<Job>,
    /// The time from the last plan until an entry is due or the lease must be inspected.
    delay: Millis,
    /// Consecutive transactions that failed.
    failure_count: u32,
    /// Where the next scan starts, so that partitions are served round-robin.
    next_partition_index: usize,
}

impl Plan {
    fn add_change(&mut self, entry: &mut Entry, now: Millis, has_result: bool) {
        entry.state.updated_at = now;
        self.changes.push(Change { sequence: entry.sequence, state: entry.state, has_result });
    }
}

impl Sender {
    /// Updates the copy of an entry. A removed entry is given as succeeded.
    pub fn put_entry(&mut self, entry: Entry) {
        if let Some(partition) = get_or_extend(&mut self.partitions, entry.partition_index) {
            partition.put_entry(entry);
        }
    }

    /// Discards the copy of the entries, which must be loaded again after a failed transaction.
    pub fn clear_entries(&mut self) {
        self.partitions.clear();
    }

    /// Accepts the report of the running task for `sequence`. The next transaction stores it.
    pub fn report_task(&mut self, sequence: Sequence, report: TaskReport, random: f64) {
        for job in self.jobs.iter_mut().filter(|job| job.task.sequence == sequence) {
            (job.phase, job.report) = (Phase::Reported, report);
            if let Some(origin) = get_or_extend(&mut self.origins, job.origin_index) {
                origin.apply_report(job.task.kind, &report, random);
            }
        }
    }

    /// Decides what the open transaction stores, given the `stored` shared state.
    pub fn plan_transaction(
        &mut self,
        stored: SharedState,
        environment: &TransactionEnvironment,
    ) -> Plan {
        let TransactionEnvironment { now, sender_id, .. } = *environment;
        let mut plan = Plan { shared_state: stored, ..Plan::default() };
        let mut is_sending = self.update_jobs(&mut plan, environment);
        if environment.should_resume {
            plan.shared_state.is_unauthorized = false;
            self.origins.iter_mut().for_each(OriginState::clear_backoff);
        }

        let foreign_lease = stored
            .lease
            .filter(|lease| ![sender_id, environment.ended_sender_id].contains(&lease.holder_id))
            .and_then(|lease| lease.apply_challenge(now));
        self.delay = foreign_lease.map_or(NEVER, |lease| lease.updated_at + LEASE_INTERVAL - now);
        let is_paused = plan.shared_state.is_unauthorized || !environment.is_signed_in;
        if !environment.is_closing {
            self.scan_partitions(&mut plan, environment, foreign_lease.is_none(), is_paused);
        }
        if is_paused {
            plan.activity = Activity::Paused;
        }

        is_sending |= plan.tasks.iter().any(|task| task.kind != TaskKind::Probe);
        // Other tabs run a transaction after each write, so a renewal alone must not cause one.
        let is_renewal_needed = !plan.changes.is_empty()
            || stored.lease.is_none_or(|lease| lease.is_challenged || lease.holder_id != sender_id);
        plan.shared_state.lease = match foreign_lease {
            None if is_sending && is_renewal_needed => {
                Some(Lease { holder_id: sender_id, updated_at: now, is_challenged: false })
            }
            None if is_sending => stored.lease,
            _ => foreign_lease,
        };
        plan.has_changes = !plan.changes.is_empty() || plan.shared_state != stored;
        plan
    }

    /// Applies reports, and cancels the tasks that must stop. Returns true if a running task still
    /// owns its entry.
    fn update_jobs(&mut self, plan: &mut Plan, environment: &TransactionEnvironment) -> bool {
        let mut is_sending = false;
        for job in &mut self.jobs {
            let Task { sequence, kind, prior_outcome } = job.task;
            let owned_entry = self
                .partitions
                .get_mut(job.partition_index as usize)
                .and_then(Partition::get_head)
                .filter(|entry| entry.sequence == sequence && kind != TaskKind::Probe)
                .filter(|entry| entry.state.sender_id == job.sender_id);
            if job.phase == Phase::Running {
                is_sending |= owned_entry.is_some();
                let is_stale = owned_entry.is_none() && kind != TaskKind::Probe;
                if is_stale || environment.is_closing || !environment.is_signed_in {
                    plan.cancellations.push(sequence);
                }
                continue;
            }
            job.phase = Phase::Storing;
            if let Some(entry) = owned_entry {
                entry.state.sender_id = 0.0;
                entry.state.apply_report(kind, prior_outcome, &job.report, environment.random);
                plan.shared_state.is_unauthorized |=
                    job.report.is_unauthorized && entry.state.status == EntryStatus::Queued;
                plan.add_change(entry, environment.now, true);
            }
        }
        is_sending
    }

    /// Inspects the first entry of each partition. `has_lease` is false if another tab is sending.
    fn scan_partitions(
        &mut self,
        plan: &mut Plan,
        environment: &TransactionEnvironment,
        has_lease: bool,
        is_paused: bool,
    ) {
        let now = environment.now;
        let (first_index, partition_count) = (self.next_partition_index, self.partitions.len());
        for offset in 0..partition_count {
            let index = (first_index + offset) % partition_count;
            let Some(entry) = self.partitions.get_mut(index).and_then(Partition::get_head) else {
                continue;
            };
            if !matches!(entry.state.status, EntryStatus::Queued | EntryStatus::Sending) {
                continue;
            }
            let Some(origin) = get_or_extend(&mut self.origins, entry.origin_index) else {
                continue;
            };
            let list_jobs = || self.jobs.iter().filter(|job| job.phase != Phase::Storing);
            let may_change =
                has_lease && !list_jobs().any(|job| job.task.sequence == entry.sequence);

            let stored_state = entry.state;
            if environment.should_resume {
                entry.state.clear_backoff();
            }
            let needs_resolution = entry.state.needs_resolution(now);
            if may_change {
                // If it is stored as sending, its sender has crashed or lost the lease.
                entry.state.sender_id = 0.0;
                entry.state.status = if needs_resolution && !environment.can_resolve {
                    EntryStatus::Unknown
                } else {
                    EntryStatus::Queued
                };
            }

            let due_time = entry.state.get_due_time(now);
            let has_failed = entry.state.failure_count > 0 || origin.probe_failure_count > 0;
            let is_delayed = has_failed || due_time > now;
            let delay = max(due_time, origin.get_due_time(now)) - now;
            if entry.state.status != EntryStatus::Unknown {
                let activity = if is_delayed { Activity::Waiting } else { Activity::Draining };
                plan.activity = plan.activity.max(activity);
            }

            let is_ready = may_change && !is_paused && entry.state.status == EntryStatus::Queued;
            let needs_probe = !origin.has_recent_response(now, environment.is_offline);
            let is_probe_of_origin = |job: &Job| {
                job.task.kind == TaskKind::Probe && job.origin_index == entry.origin_index
            };
            if is_ready && delay > 0.0 {
                self.delay = min(self.delay, delay);
            } else if is_ready
                && list_jobs().count() < MAX_CONCURRENT_TASKS
                && !(needs_probe && list_jobs().any(is_probe_of_origin))
            {
                let job = create_job(entry, environment, needs_probe, needs_resolution);
                plan.tasks.push(job.task);
                self.jobs.push(job);
                self.next_partition_index = index + usize::from(!needs_probe);
            }
            if entry.state != stored_state {
                plan.add_change(entry, now, false);
            }
        }
    }

    /// Ends the transaction. Returns the time until the next one, unless an event comes first. If
    /// it did not commit, its tasks must not start, and its reports are applied again.
    pub fn end_transaction(&mut self, is_committed: bool) -> Millis {
        let ended_phase = if is_committed { Phase::Storing } else { Phase::Planned };
        self.jobs.retain_mut(|job| {
            let is_retained = job.phase != ended_phase;
            if job.phase == Phase::Planned {
                job.phase = Phase::Running;
            }
            is_retained
        });
        self.failure_count = if is_committed { 0 } else { self.failure_count.saturating_add(1) };
        if is_committed { self.delay } else { BACKOFF.get_delay(self.failure_count, 0.5) }
    }

    /// Returns true if a task is running, or its report has not been stored.
    pub fn has_tasks(&self) -> bool {
        !self.jobs.is_empty()
    }
}

/// Chooses the task for `entry`, which is due, and updates its state to match.
fn create_job(
    entry: &mut Entry,
    environment: &TransactionEnvironment,
    needs_probe: bool,
    needs_resolution: bool,
) -> Job {
    let Entry { sequence, partition_index, origin_index, ref mut state } = *entry;
    let sender_id = environment.sender_id;
    let mut task = Task { sequence, kind: TaskKind::Probe, prior_outcome: state.outcome };
    if !needs_probe {
        (state.status, state.sender_id) = (EntryStatus::Sending, sender_id);
        if needs_resolution {
            task.kind = TaskKind::Resolve;
        } else {
            task.kind = TaskKind::Send;
            let ttl = environment.ttl.unwrap_or(DEFAULT_TTL);
            task.prior_outcome = state.begin_send(environment.now, ttl);
        }
    }
    let report = TaskReport::default();
    Job { task, partition_index, origin_index, sender_id, phase: Phase::Planned, report }
}
