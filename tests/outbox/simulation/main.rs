//! Runs the outbox's state machine in several simulated tabs, against a faulty network and server.
//!
//! Tabs crash before, during and after transactions and requests. They freeze, change user and stay
//! offline for a week. Each seed is one reproducible history: `SEED=7 cargo test --features outbox
//! --test outbox`.

mod client;
mod invariants;
mod rng;
mod server;
mod simulator;
mod storage;
mod tab;
mod transitions;

use invariants::{InjectedBug, Invariant};
use simulator::Simulator;

const SEED_COUNT: u64 = 1500;

#[test]
fn every_history_keeps_the_invariants() {
    let chosen_seed = std::env::var("SEED").ok().map(|seed| seed.parse().unwrap());
    let mut coverage = std::collections::BTreeMap::<_, u32>::new();
    for seed in chosen_seed.map_or(0..SEED_COUNT, |seed| seed..seed + 1) {
        let checker = Simulator::new(seed, None).run_history();
        assert_eq!(checker.violations, [], "seed {seed}");
        for coverage_point in checker.coverage_points {
            *coverage.entry(coverage_point).or_default() += 1;
        }
    }
    if chosen_seed.is_none() {
        println!("Histories with each coverage point: {coverage:#?}");
        assert_eq!(coverage.len(), invariants::COVERAGE_POINT_COUNT, "{coverage:?}");
        assert!(coverage.values().all(|&count| count >= 20), "{coverage:?}");
    }
}

#[test]
fn each_invariant_fails_under_an_injected_bug() {
    for (bug, invariant) in [
        (InjectedBug::NewKeyForEachSend, Invariant::AppliedAtMostOnce),
        (InjectedBug::IgnoreTtl, Invariant::AppliedAtMostOnce),
        (InjectedBug::AcceptLoginPage, Invariant::SucceededWasApplied),
        (InjectedBug::ForgetPriorOutcome, Invariant::RejectedWasNotApplied),
        (InjectedBug::SendWithoutCommit, Invariant::SendWasRecorded),
        (InjectedBug::IgnorePartitions, Invariant::PartitionOrder),
        (InjectedBug::IgnoreSignOut, Invariant::SameUser),
        (InjectedBug::IgnoreLease, Invariant::OneSender),
        (InjectedBug::NeverExpireLease, Invariant::EveryEntryEnds),
        (InjectedBug::SkipProbe, Invariant::NoSendWhileLongOffline),
        (InjectedBug::IgnoreRetryAfter, Invariant::RetryAfterIsHonoured),
        (InjectedBug::DropKeyClosed, Invariant::NoSpuriousFailure),
    ] {
        let is_detected = (0..SEED_COUNT).any(|seed| {
            Simulator::new(seed, Some(bug)).run_history().violations.contains(&invariant)
        });
        assert!(is_detected, "{invariant:?} held in every history with {bug:?}");
    }
}
