//! Single transitions of a `Sender`, with exact expected values.

use steadfetch::http::outcome::{ErrorKind, Outcome};
use steadfetch::outbox::{
    Activity, Entry, EntryState, EntryStatus, MAX_CONCURRENT_TASKS, Plan, Sender, SharedState,
    TaskKind, TaskReport, TransactionEnvironment,
};

/// A sender with one entry in each partition, which has received the response to its probe.
struct SenderFixture {
    sender: Sender,
    shared_state: SharedState,
    environment: TransactionEnvironment,
}

impl SenderFixture {
    fn new(partition_count: u32) -> Self {
        let environment = TransactionEnvironment {
            now: 1e9,
            random: 0.5,
            sender_id: 1.0,
            is_signed_in: true,
            ..TransactionEnvironment::default()
        };
        let (sender, shared_state) = Default::default();
        let mut fixture = Self { sender, shared_state, environment };
        for sequence in 0..partition_count {
            let entry = Entry { sequence, partition_index: sequence, ..Entry::default() };
            fixture.sender.put_entry(entry);
        }
        assert_eq!(list_task_kinds(&fixture.commit_plan()), [TaskKind::Probe]);
        fixture.report_task(TaskReport { status: Some(405), ..TaskReport::default() });
        fixture
    }

    fn commit_plan(&mut self) -> Plan {
        let plan = self.sender.plan_transaction(self.shared_state, &self.environment);
        self.shared_state = plan.shared_state;
        self.sender.end_transaction(true);
        plan
    }

    fn report_task(&mut self, report: TaskReport) {
        self.sender.report_task(0, TaskReport { ended_at: self.environment.now, ..report }, 0.5);
    }

    /// Sends the first entry, and returns its state after `report`.
    fn send_entry(&mut self, report: TaskReport) -> EntryState {
        assert_eq!(list_task_kinds(&self.commit_plan()), [TaskKind::Send]);
        self.report_task(report);
        self.commit_plan().changes[0].state
    }
}

fn list_task_kinds(plan: &Plan) -> Vec<TaskKind> {
    plan.tasks.iter().map(|task| task.kind).collect()
}

fn create_http_failure(status: u16, outcome: Outcome) -> TaskReport {
    TaskReport {
        outcome,
        status: Some(status),
        error_kind: Some(ErrorKind::Http),
        attempt_count: 1,
        is_unauthorized: status == 401,
        is_in_progress: status == 409 && outcome == Outcome::Unknown,
        ..TaskReport::default()
    }
}

#[test]
fn the_status_and_outcome_of_a_failure_set_the_entry_status() {
    for (status, outcome, expected_status) in [
        (400, Outcome::Rejected, EntryStatus::Rejected),
        (400, Outcome::Unknown, EntryStatus::Unknown),
        (401, Outcome::Rejected, EntryStatus::Queued),
        (408, Outcome::Unknown, EntryStatus::Queued),
        (409, Outcome::Rejected, EntryStatus::Rejected),
        (409, Outcome::Unknown, EntryStatus::Queued),
        (410, Outcome::Rejected, EntryStatus::Rejected),
        (429, Outcome::Rejected, EntryStatus::Queued),
        (500, Outcome::Unknown, EntryStatus::Queued),
    ] {
        let state = SenderFixture::new(1).send_entry(create_http_failure(status, outcome));
        assert_eq!((state.status, state.key_index), (expected_status, 0), "{status} {outcome:?}");
    }
}

#[test]
fn a_call_that_sent_nothing_does_not_start_the_ttl() {
    let report = TaskReport { error_kind: Some(ErrorKind::CircuitOpen), ..TaskReport::default() };
    let state = SenderFixture::new(1).send_entry(report);
    assert_eq!(state.status, EntryStatus::Queued);
    assert_eq!((state.outcome, state.retry_window), (Outcome::NotSent, None));
    assert_eq!(state.attempt_count, 0);
}

#[test]
fn retry_takes_a_new_key_only_after_a_rejection() {
    for (outcome, expected_key_index) in [(Outcome::Rejected, 1), (Outcome::Unknown, 0)] {
        let mut state = SenderFixture::new(1).send_entry(create_http_failure(403, outcome));
        state.prepare_retry();
        assert_eq!((state.status, state.key_index), (EntryStatus::Queued, expected_key_index));
    }
}

#[test]
fn a_401_pauses_the_queue_until_it_is_resumed() {
    let mut fixture = SenderFixture::new(1);
    fixture.send_entry(create_http_failure(401, Outcome::Rejected));
    fixture.environment.now += 5000.0;
    let plan = fixture.commit_plan();
    assert_eq!((plan.activity, plan.tasks.len()), (Activity::Paused, 0));
    fixture.environment.should_resume = true;
    assert_eq!(list_task_kinds(&fixture.commit_plan()), [TaskKind::Send]);
}

#[test]
fn setting_the_clock_back_does_not_extend_a_delay() {
    let mut fixture = SenderFixture::new(1);
    fixture.send_entry(create_http_failure(429, Outcome::Rejected));
    assert_eq!(fixture.commit_plan().activity, Activity::Waiting);
    fixture.environment.now -= 1e8;
    assert_eq!(list_task_kinds(&fixture.commit_plan()), [TaskKind::Probe]);
}

#[test]
fn partitions_are_sent_concurrently_up_to_the_limit() {
    let mut fixture = SenderFixture::new(20);
    assert_eq!(list_task_kinds(&fixture.commit_plan()), [TaskKind::Send; MAX_CONCURRENT_TASKS]);
    assert!(!fixture.commit_plan().has_changes);
}
