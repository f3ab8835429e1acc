//! The targets of flow control, on simulated workloads.

use steadfetch::http::time::{NEVER, SECOND};

use crate::fixture::check_property;
use crate::model::client::Strategy::{self, Steadfetch};
use crate::model::fleet::{FLEET_STRATEGIES, Scenario};
use crate::model::page::*;
use crate::model::server::{BAD_URL, Fault, LimitHeaders};
use crate::model::simulator::{Workload, run_workload};

/// 300 POSTs at once against a limit of ten a second: each algorithm, header style and network.
fn list_bursts() -> impl Iterator<Item = Workload> {
    let limits =
        ALGORITHMS.into_iter().flat_map(|it| HEADER_STYLES.map(|style| create_limit(it, style)));
    limits.flat_map(|limit| {
        let workload = create_workload(plan_writes(1, 300, 0.0), limit);
        [0.5..2.0, 10.0..30.0, 40.0..60.0].map(|latency| Workload { latency, ..workload.clone() })
    })
}

#[test]
fn successes_are_within_one_point_of_the_best_peer() {
    for (title, workload) in list_workloads() {
        for seed in 0..5 {
            let margin = measure_margin(&workload, seed);
            assert!(margin >= -0.01, "{title}, seed {seed}: {margin}");
        }
    }
}

/// The exception is a short run of 500s: the budget stops retries that a peer's last one outlasts.
#[test]
fn so_are_those_of_random_workloads() {
    for seed in 1000..1200 {
        let (title, workload) = draw_workload(seed);
        if !matches!(workload.server.fault, Fault::Outage(500)) {
            let margin = measure_margin(&workload, seed);
            assert!(margin >= -0.01, "{title}, seed {seed}: {margin}");
        }
    }
}

#[test]
fn a_rate_limited_burst_succeeds_with_few_extra_requests_in_nearly_the_ideal_time() {
    for (workload, seed) in list_bursts().flat_map(|it| (0..5).map(move |seed| (it.clone(), seed)))
    {
        let totals = measure_workload(&workload, Steadfetch, seed);
        let is_met = totals.success_rate == 1.0
            && totals.requests_per_call <= 1.25
            && totals.end_time <= 36.0 * SECOND;
        assert!(
            is_met,
            "{:?}, {:?}, seed {seed}: {totals:?}",
            workload.server.fault, workload.latency
        );
    }
}

#[test]
fn with_rate_limit_set_it_receives_no_429_and_is_served_in_order() {
    for mut workload in list_bursts() {
        workload.options.per_second = Some(10.0);
        let history = run_workload(&workload, Steadfetch, 1);
        assert!(history.requests.iter().all(|&(_, status)| status == 200));
        assert!(history.calls.is_sorted_by_key(|call| call.ended_at));
        assert!(history.calls.iter().all(|call| call.is_success && call.ended_at < 36.0 * SECOND));
    }
}

#[test]
fn paced_calls_are_served_in_order() {
    for algorithm in ALGORITHMS {
        let limit = create_limit(algorithm, LimitHeaders::RetryAfter);
        let workload =
            Workload { latency: 5.0..5.0, ..create_workload(plan_writes(1, 300, 0.0), limit) };
        let history = run_workload(&workload, Steadfetch, 1);
        assert!(history.calls.is_sorted_by_key(|call| call.ended_at), "{algorithm:?}");
    }
}

#[test]
fn a_url_that_always_receives_429_does_not_fail_the_rest_of_its_route() {
    let workload = create_bad_url(plan_reads(3, 1, 10.0 * SECOND), plan_reads(200, 1, 200.0), 429);
    assert_eq!(measure_workload(&workload, Steadfetch, 1).success_rate, 1.0);
}

#[test]
fn one_failing_url_delays_no_other() {
    let workload = create_bad_url(plan_reads(300, 1, 200.0), plan_reads(20, 1, 3000.0), 503);
    let history = run_workload(&workload, Steadfetch, 1);
    let mut healthy =
        workload.calls.iter().zip(history.calls).filter(|(plan, _)| plan.url != BAD_URL);
    assert!(healthy.all(|(_, call)| call.ended_at - call.started_at < 100.0));
}

#[test]
fn an_outage_receives_few_requests_and_a_transient_one_fails_no_call() {
    for (url_count, route_count, max_requests) in
        [(120, 1, 30), (1, 1, 30), (10, 1, 30), (1, 120, 132)]
    {
        let distribute_calls = |calls| {
            map_calls(calls, |call| {
                (call.route, call.url) = (call.url % route_count, call.url % url_count)
            })
        };
        let outage = create_outage(distribute_calls(plan_reads(120, 1, 100.0)), 503, 0.0..NEVER);
        let transient =
            create_outage(distribute_calls(plan_reads(1, 20, 0.0)), 503, 0.0..2.0 * SECOND);
        for seed in 0..200 {
            let request_count = run_workload(&outage, Steadfetch, seed).requests.len();
            assert!(
                request_count <= max_requests,
                "{url_count} URLs, seed {seed}: {request_count}"
            );
            assert_eq!(measure_workload(&transient, Steadfetch, seed).success_rate, 1.0);
        }
    }
}

/// A lost wakeup would leave a call waiting until its deadline, or for ever if it has none.
#[test]
fn every_call_ends_under_any_combination_of_limits_and_faults() {
    check_property(150, |rng| {
        let mut workload = draw_workload(rng.next_index(1 << 30) as u64).1;
        workload.calls.truncate(300);
        workload.options.max_concurrency = rng.choose_item(&[None, Some(1), Some(7)]);
        workload.options.per_second = rng.choose_item(&[None, Some(3.0), Some(500.0)]);
        workload.options.burst = rng.choose_item(&[None, Some(5)]);
        workload.options.total_timeout = Some(NEVER);
        workload.calls.iter_mut().for_each(|call| call.user = rng.next_index(2));
        let history = run_workload(&workload, Steadfetch, 1);
        assert!(history.calls.iter().all(|call| call.ended_at > 0.0));
    });
}

#[test]
fn a_fleet_loses_no_more_calls_than_with_other_strategies() {
    for (name, max_requests_per_call) in [
        ("transient-outage", 1.12),
        ("outage", 1.5),
        ("overload", 1.85),
        ("rate-limit", 1.7),
        ("flaky", 1.15),
        ("bad-url", 1.03),
    ] {
        let scenario = Scenario::new(name, 2000, 7, false);
        let measure_totals = |strategy: Strategy| scenario.measure_strategy(strategy, 7).totals;
        let [others @ .., own] = FLEET_STRATEGIES.map(measure_totals);
        let best_rate = others.iter().map(|totals| totals.success_rate).fold(0.0, f64::max);
        assert!(own.success_rate >= best_rate - 0.01, "{name}: {own:?} against {best_rate}");
        assert!(own.requests_per_call <= max_requests_per_call, "{name}: {own:?}");
    }
}

#[test]
fn a_fleet_lets_a_backlog_drain() {
    let scenario = Scenario::new("backlog", 1000, 7, false);
    let get_recovery_time = |strategy| scenario.measure_strategy(strategy, 7).recovery_time;
    assert_eq!(
        [Strategy::JitteredBackoff, Steadfetch].map(|it| get_recovery_time(it).is_some()),
        [false, true]
    );
}
