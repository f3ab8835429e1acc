//! Checks the workload simulator itself, against results that can be calculated by hand.

use steadfetch::http::time::{NEVER, SECOND};

use crate::model::client::Strategy;
use crate::model::fleet::{FLEET_STRATEGIES, Population, Scenario};
use crate::model::metrics::FleetMetrics;
use crate::model::page::*;
use crate::model::random::SeededRng;
use crate::model::server::{Algorithm, Fault, LimitHeaders, RateLimit, Server, ServerSpec};
use crate::model::simulator::{CallRecord, History, PlannedCall, run_workload};

/// A server that needs 5 ms for a request, and queues 10.
fn create_spec(fault: Fault) -> ServerSpec {
    let fault_period = 1000.0..9000.0;
    ServerSpec { capacity: 0.2, queue_duration: 50.0, handler_duration: 0.0, fault, fault_period }
}

#[test]
fn the_server_works_in_order_and_rejects_requests_when_its_queue_is_full() {
    let spec = create_spec(Fault::ReducedCapacity(0.05));
    let mut server = Server::new(&spec, 0);
    let mut send_request = |now| server.handle_request(0, PlannedCall::default(), 1, now);
    assert!((1..=10).all(|index| send_request(0.0).sent_at == f64::from(index) * 5.0));
    assert_eq!(send_request(4.0).status, 503);
    assert_eq!([5.0, 1000.0, 9000.0].map(|now| send_request(now).sent_at), [55.0, 1020.0, 9005.0]);
}

#[test]
fn each_rate_limit_algorithm_reports_its_own_delay() {
    for (algorithm, expected) in [
        (Algorithm::TokenBucket, [0.0, 0.0, 0.0, 0.0, 2000.0]),
        (Algorithm::FixedWindow, [0.0, 0.0, 1000.0, 0.0, 0.0]),
        (Algorithm::SlidingWindow, [0.0, 0.0, 1000.0, 0.0, 2000.0]),
    ] {
        let headers = LimitHeaders::RetryAfter;
        let spec = create_spec(Fault::RateLimit(RateLimit {
            algorithm,
            quota: 2.0,
            window: 4000.0,
            headers,
        }));
        let mut server = Server::new(&spec, 0);
        let delays = [1000.0, 3200.0, 4000.0, 5300.0, 6000.0].map(|now| {
            server.handle_request(0, PlannedCall::default(), 1, now).retry_after.unwrap_or(0.0)
        });
        assert_eq!(delays, expected, "{algorithm:?}");
    }
}

#[test]
fn pages_call_at_the_rate_of_their_profile() {
    let apps =
        Population { page_count: 1000, app_fraction: 1.0, dashboard_fraction: 0.0, route_count: 3 };
    let calls = apps.plan_calls(300.0 * SECOND, &mut SeededRng(1));
    // Each page makes 30 polls, and about 10 bursts of 9 calls.
    assert_eq!(calls.iter().filter(|call| call.route == 0).count(), 30_000);
    assert!(calls.len().abs_diff(120_000) < 4000, "{} calls", calls.len());
}

#[test]
fn a_single_call_to_a_failing_server_uses_its_attempts() {
    let workload = create_outage(plan_reads(1, 1, 0.0), 503, 0.0..NEVER);
    let count_requests = |strategy| run_workload(&workload, strategy, 1).requests.len();
    assert_eq!(FLEET_STRATEGIES.map(count_requests), [1, 3, 3, 3]);
    assert_eq!(PEERS.map(count_requests), [1, 3, 3]);
}

#[test]
fn jittered_backoff_loses_the_fraction_of_calls_that_its_delays_predict() {
    // Delays of up to 1 s and 2 s, and five latencies of 20 ms, are under 1.6 s half of the time.
    let workload = create_outage(plan_reads(1, 4000, 0.0), 503, 0.0..1600.0);
    let success_rate = measure_workload(&workload, Strategy::JitteredBackoff, 1).success_rate;
    assert!((success_rate - 0.5).abs() < 0.04, "{success_rate}");
}

#[test]
fn the_seed_determines_the_whole_run() {
    let Scenario { workload, .. } = Scenario::new("outage", 100, 7, true);
    let run_seed = |seed| run_workload(&workload, Strategy::Steadfetch, seed);
    assert!(run_seed(1) == run_seed(1) && run_seed(1) != run_seed(2));
}

#[test]
fn fleet_metrics_cover_the_fault_and_the_time_after_it() {
    // One call a second. Those of the fault fail after 3 requests, and the next 5 take 2 s.
    let create_record = |second: u32| CallRecord {
        started_at: f64::from(second) * SECOND,
        ended_at: f64::from(second) * SECOND
            + if (20..25).contains(&second) { 2000.0 } else { 50.0 },
        request_count: if (10..20).contains(&second) { 3 } else { 1 },
        is_success: !(10..20).contains(&second),
    };
    let mut history =
        History { calls: (0..110).map(create_record).collect(), requests: vec![(0.0, 200); 2] };
    let fault = 10.0 * SECOND..20.0 * SECOND;
    let FleetMetrics { totals, recovery_time, load_by_second, success_by_second } =
        FleetMetrics::new(&history, &fault);
    assert_eq!((totals.requests_per_call, totals.success_rate), (1.5, 0.75));
    assert_eq!((totals.p99, recovery_time), (Some(2000.0), Some(5000.0)));
    assert_eq!(
        (&load_by_second[..2], &success_by_second[19..21]),
        (&[2.0, 0.0][..], &[0.0, 1.0][..])
    );
    history.calls[109].is_success = false;
    assert_eq!(FleetMetrics::new(&history, &fault).recovery_time, None);
}
