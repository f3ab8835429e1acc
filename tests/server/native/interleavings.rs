//! Runs copies of one request and resolution queries in random interleavings, with crashes, handler
//! failures and skewed clocks, against a store that has only insert and compare-and-swap.

use steadfetch::server::*;

use crate::SeededRng;

const LEASE_MS: u64 = 1000;

/// The next store operation or side effect of one concurrent task.
enum Step {
    Insert(Claim),
    TakeOver { claim: Claim, version: String },
    RunHandler(Claim),
    Complete(Claim, HandlerResult),
    Resolve,
    Close { record: Record, version: Option<String> },
}

struct Simulator {
    rng: SeededRng,
    effects: Effects,
    has_fencing: bool,
    now_ms: u64,
    token_count: u32,
    stored_data: Option<String>,
    effect_count: u32,
    was_reported_closed: bool,
    final_heads: Vec<ResponseHead>,
}

impl Simulator {
    fn read_record(&self) -> Option<Record> {
        self.stored_data.as_deref().map(|data| Record::from_json(data).unwrap())
    }

    fn swap_record(&mut self, version: Option<String>, record: Option<&Record>) -> bool {
        let is_current = self.read_record().map(|record| record.get_version()) == version;
        if is_current || !self.has_fencing {
            self.stored_data = record.map(Record::to_json);
        }
        is_current || !self.has_fencing
    }

    fn read_skewed_clock(&mut self) -> u64 {
        self.now_ms + self.rng.choose_item(&[0, 0, 0, 2 * LEASE_MS])
    }

    fn create_token(&mut self) -> String {
        self.token_count += 1;
        self.token_count.to_string()
    }

    fn create_task(&mut self) -> Step {
        if self.rng.generate_below(4) == 0 {
            return Step::Resolve;
        }
        let (token, now_ms) = (self.create_token(), self.read_skewed_clock());
        let fingerprint = "fingerprint".to_owned();
        Step::Insert(Claim::new(
            token,
            fingerprint,
            self.effects,
            now_ms,
            LEASE_MS,
            DEFAULT_RETENTION_MS,
        ))
    }

    fn run_step(&mut self, step: Step) -> Option<Step> {
        let now_ms = self.read_skewed_clock();
        match step {
            Step::Insert(claim) => {
                let Some(existing) = self.read_record() else {
                    self.swap_record(None, Some(&claim.to_record()));
                    return Some(Step::RunHandler(claim));
                };
                match decide_reservation(&claim, &existing, now_ms) {
                    Reservation::Acquired => return Some(Step::RunHandler(claim)),
                    Reservation::TakeOver(claim) => {
                        return Some(Step::TakeOver { claim, version: existing.get_version() });
                    }
                    Reservation::Replay(head) => self.final_heads.push(head),
                    Reservation::Reject(problem) => {
                        self.was_reported_closed |= problem == Problem::KeyClosed;
                    }
                }
            }
            Step::TakeOver { claim, version } => {
                let is_swapped = self.swap_record(Some(version), Some(&claim.to_record()));
                return is_swapped.then_some(Step::RunHandler(claim));
            }
            Step::RunHandler(claim) => {
                let result = self.run_handler();
                return Some(Step::Complete(claim, result));
            }
            Step::Complete(claim, result) => self.complete_claim(&claim, result),
            Step::Resolve => {
                let query = ResolveQuery { key: "key".to_owned(), age_ms: self.now_ms };
                let (existing, token) = (self.read_record(), self.create_token());
                match decide_resolution(
                    &query,
                    existing.as_ref(),
                    &token,
                    now_ms,
                    DEFAULT_RETENTION_MS,
                ) {
                    Resolution::Close(record) => {
                        let version = existing.map(|record| record.get_version());
                        return Some(Step::Close { record, version });
                    }
                    Resolution::Report(KeyState::Completed(head)) => self.final_heads.push(head),
                    Resolution::Report(state) => {
                        self.was_reported_closed |= state == KeyState::Closed
                    }
                }
            }
            Step::Close { record, version } => {
                self.was_reported_closed |= self.swap_record(version, Some(&record));
            }
        }
        None
    }

    fn run_handler(&mut self) -> HandlerResult {
        let status = self.rng.choose_item(&[Some(201), Some(201), Some(429), Some(503), None]);
        match self.effects {
            _ if status == Some(429) => {}
            Effects::External => self.effect_count += 1,
            Effects::Idempotent => self.effect_count = 1,
            Effects::Transaction => {}
        }
        status.map_or(HandlerResult::Failed, |status| HandlerResult::Responded {
            head: ResponseHead { status, headers: vec![("x-run".to_owned(), self.create_token())] },
            is_body_too_large: false,
        })
    }

    fn complete_claim(&mut self, claim: &Claim, result: HandlerResult) {
        let version = Some(claim.to_record().get_version());
        match decide_completion(claim, result) {
            Completion::Store(record) if self.swap_record(version.clone(), Some(&record)) => {
                self.effect_count += u32::from(self.effects == Effects::Transaction);
                let State::Completed(head) = record.state else { panic!("stored {record:?}") };
                self.final_heads.push(head.to_replay());
            }
            Completion::Store(_) => {
                match decide_fenced_response(claim, self.read_record().as_ref()) {
                    Ok(head) => self.final_heads.push(head),
                    Err(problem) => self.was_reported_closed |= problem == Problem::KeyClosed,
                }
            }
            Completion::Interrupt(record) => _ = self.swap_record(version, Some(&record)),
            Completion::Release => _ = self.swap_record(version, None),
        }
    }

    fn find_violation(&self) -> Option<&'static str> {
        let is_completed = !self.final_heads.is_empty();
        [
            (self.effect_count > 1, "the effect was duplicated"),
            (self.was_reported_closed && self.effect_count > 0, "a closed key had an effect"),
            (is_completed && self.effect_count == 0, "a stored response had no effect"),
            (self.final_heads.windows(2).any(|pair| pair[0] != pair[1]), "replays differ"),
        ]
        .into_iter()
        .find_map(|(is_violated, message)| is_violated.then_some(message))
    }
}

fn run_history(seed: u64, effects: Effects, has_fencing: bool) -> Simulator {
    let mut simulator = Simulator {
        rng: SeededRng(seed),
        effects,
        has_fencing,
        now_ms: 0,
        token_count: 0,
        stored_data: None,
        effect_count: 0,
        was_reported_closed: false,
        final_heads: Vec::new(),
    };
    let mut tasks = Vec::new();
    for _ in 0..60 {
        match simulator.rng.generate_below(12) {
            _ if tasks.is_empty() => tasks.push(simulator.create_task()),
            0..=2 => tasks.push(simulator.create_task()),
            3 => simulator.now_ms += LEASE_MS,
            action => {
                let step = tasks.swap_remove(simulator.rng.generate_below(tasks.len()));
                let has_crashed = action == 4;
                if !has_crashed {
                    tasks.extend(simulator.run_step(step));
                }
            }
        }
    }
    simulator
}

#[test]
fn no_interleaving_duplicates_an_effect_or_reports_a_false_state() {
    for effects in [Effects::External, Effects::Idempotent, Effects::Transaction] {
        let (mut completed_count, mut closed_count) = (0, 0);
        for seed in 0..5000 {
            let simulator = run_history(seed, effects, true);
            assert_eq!(simulator.find_violation(), None, "seed {seed}, {effects:?}");
            completed_count += usize::from(!simulator.final_heads.is_empty());
            closed_count += usize::from(simulator.was_reported_closed);
        }
        assert!(completed_count > 500 && closed_count > 500, "{completed_count}, {closed_count}");
    }
}

#[test]
fn invariants_detect_a_store_without_fencing() {
    for effects in [Effects::External, Effects::Idempotent, Effects::Transaction] {
        assert!((0..500).any(|seed| run_history(seed, effects, false).find_violation().is_some()));
    }
}
