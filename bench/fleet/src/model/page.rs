//! Workloads of a single page, on which protecting the server must not cost successful calls.

use std::ops::Range;

use steadfetch::call::settings::PolicyOptions;
use steadfetch::http::time::{Millis, NEVER, SECOND};

use super::client::Strategy;
use super::metrics::Totals;
use super::random::SeededRng;
use super::server::{Algorithm, BAD_URL, Fault, LimitHeaders, NO_RESPONSE, RateLimit, ServerSpec};
use super::simulator::{PlannedCall, Workload, run_workload};

pub const PEERS: [Strategy; 3] = [Strategy::BareFetch, Strategy::Ky, Strategy::AxiosRetry];

pub const ALGORITHMS: [Algorithm; 3] =
    [Algorithm::TokenBucket, Algorithm::FixedWindow, Algorithm::SlidingWindow];

pub const HEADER_STYLES: [LimitHeaders; 3] =
    [LimitHeaders::RetryAfter, LimitHeaders::None, LimitHeaders::RateLimit];

/// `batch_count` batches of `batch_size` GETs, `interval` apart, each call with a URL of its own.
pub fn plan_reads(batch_count: usize, batch_size: usize, interval: Millis) -> Vec<PlannedCall> {
    let plan_call = |url: usize| PlannedCall {
        start_time: (url / batch_size) as f64 * interval,
        url,
        ..PlannedCall::default()
    };
    (0..batch_count * batch_size).map(plan_call).collect()
}

/// Applies `change` to each of `calls`.
pub fn map_calls(
    mut calls: Vec<PlannedCall>,
    change: impl Fn(&mut PlannedCall),
) -> Vec<PlannedCall> {
    calls.iter_mut().for_each(change);
    calls
}

pub fn plan_writes(batch_count: usize, batch_size: usize, interval: Millis) -> Vec<PlannedCall> {
    map_calls(plan_reads(batch_count, batch_size, interval), |call| call.is_write = true)
}

/// `calls` against a server with ample capacity, and with `fault` throughout.
pub fn create_workload(mut calls: Vec<PlannedCall>, fault: Fault) -> Workload {
    calls.sort_by(|a, b| a.start_time.total_cmp(&b.start_time));
    let server = ServerSpec {
        capacity: 1000.0,
        queue_duration: NEVER,
        handler_duration: 5.0,
        fault,
        fault_period: 0.0..NEVER,
    };
    Workload {
        calls,
        worker_count: None,
        options: PolicyOptions::default(),
        latency: 10.0..30.0,
        server,
    }
}

pub fn create_outage(calls: Vec<PlannedCall>, status: u16, period: Range<Millis>) -> Workload {
    let mut workload = create_workload(calls, Fault::Outage(status));
    workload.server.fault_period = period;
    workload
}

/// A limit of ten requests a second.
pub fn create_limit(algorithm: Algorithm, headers: LimitHeaders) -> Fault {
    Fault::RateLimit(RateLimit { algorithm, quota: 10.0, window: SECOND, headers })
}

/// `bad_calls` go to the failing URL, on the same route as `healthy_calls`.
pub fn create_bad_url(
    bad_calls: Vec<PlannedCall>,
    healthy_calls: Vec<PlannedCall>,
    status: u16,
) -> Workload {
    let bad_calls = map_calls(bad_calls, |call| call.url = BAD_URL);
    create_workload([bad_calls, healthy_calls].concat(), Fault::BadUrl(status))
}

/// The totals over the calls that can succeed: not those to a failing URL or during an outage.
pub fn measure_workload(workload: &Workload, strategy: Strategy, seed: u64) -> Totals {
    let history = run_workload(workload, strategy, seed);
    let ServerSpec { fault, fault_period, .. } = &workload.server;
    let is_long_outage =
        matches!(fault, Fault::Outage(_)) && fault_period.end - fault_period.start > 8.0 * SECOND;
    let can_succeed = |call: &PlannedCall| {
        call.url != BAD_URL && !(is_long_outage && call.start_time < fault_period.end)
    };
    let records = workload.calls.iter().zip(&history.calls).filter(|(call, _)| can_succeed(call));
    let totals = Totals::new(&records.map(|(_, record)| *record).collect::<Vec<_>>());
    Totals { requests_per_call: Totals::new(&history.calls).requests_per_call, ..totals }
}

/// How far steadfetch's success rate is above that of the best peer.
pub fn measure_margin(workload: &Workload, seed: u64) -> f64 {
    let get_rate = |strategy| measure_workload(workload, strategy, seed).success_rate;
    get_rate(Strategy::Steadfetch) - PEERS.map(get_rate).into_iter().fold(0.0, f64::max)
}

/// The workloads on which a breaker or a budget can fail calls needlessly, with their titles.
pub fn list_workloads() -> Vec<(String, Workload)> {
    let plan_polls = |count, interval| plan_reads(count, 1, interval);
    let one_url = map_calls(plan_polls(300, 100.0), |call| call.url = 0);
    let mut workloads: Vec<(String, Workload)> = [
        ("20 GET/s, 20% 503", create_workload(plan_polls(1200, 50.0), Fault::Flaky(0.2, 503))),
        ("20 GET/s, 30% 503", create_workload(plan_polls(1200, 50.0), Fault::Flaky(0.3, 503))),
        ("20 GET/s, 30% 500", create_workload(plan_polls(1200, 50.0), Fault::Flaky(0.3, 500))),
        ("one URL, 50% 503", create_workload(one_url.clone(), Fault::Flaky(0.5, 503))),
        ("one URL gives 503", create_bad_url(plan_polls(300, 200.0), plan_polls(60, SECOND), 503)),
        (
            "one query gives 504",
            create_bad_url(plan_polls(60, SECOND), plan_polls(20, 3000.0), 504),
        ),
        (
            "one URL hangs",
            create_bad_url(plan_reads(12, 6, 5000.0), plan_polls(300, 200.0), NO_RESPONSE),
        ),
        ("after a 20 s outage", create_outage(plan_polls(300, 100.0), 503, 1000.0..21_000.0)),
        ("after a 20 s outage of one URL", create_outage(one_url, 503, 1000.0..21_000.0)),
        ("after 20 s of 522", create_outage(plan_polls(300, 100.0), 522, 1000.0..21_000.0)),
        ("after a 20 s hang", create_outage(plan_polls(300, 100.0), NO_RESPONSE, 1000.0..21_000.0)),
        ("20 GETs in a 2 s outage", create_outage(plan_reads(1, 20, 0.0), 503, 0.0..2000.0)),
    ]
    .map(|(title, workload)| (title.into(), workload))
    .into();
    for (algorithm, headers) in ALGORITHMS.into_iter().flat_map(|it| HEADER_STYLES.map(|h| (it, h)))
    {
        let create_limited_workload =
            |calls| create_workload(calls, create_limit(algorithm, headers));
        let burst = create_limited_workload(plan_writes(1, 300, 0.0));
        let rows = [
            ("300 POSTs at once", burst.clone()),
            ("30 POSTs every 4 s", create_limited_workload(plan_writes(10, 30, 4000.0))),
            ("300 POSTs, 5 workers", Workload { worker_count: Some(5), ..burst }),
        ];
        workloads
            .extend(rows.map(|(title, it)| (format!("{title}, {algorithm:?}, {headers:?}"), it)));
    }
    workloads
}

/// A workload whose traffic, network and fault are all drawn from `seed`, with its title.
pub fn draw_workload(seed: u64) -> (String, Workload) {
    let rng = &mut SeededRng(seed);
    let batch_size = rng.draw_item(&[1, 1, 5, 20, 100]);
    let calls_per_second = rng.draw_float(2.0, 30.0).round();
    let (route_count, url_count) = (rng.draw_item(&[1, 1, 3, 12]), rng.draw_item(&[1, 4, 1000]));
    let interval = batch_size as f64 * SECOND / calls_per_second;
    let batch_count = (40.0 * SECOND / interval).ceil() as usize + 1;
    let mut calls = plan_reads(batch_count, batch_size, interval);
    for call in &mut calls {
        call.route = rng.draw_integer(1..=route_count);
        call.url = rng.draw_integer(1..=url_count);
    }
    let status = rng.draw_item(&[500, 502, 503, 504, NO_RESPONSE]);
    let mut workload = match rng.draw_integer(0..=3) {
        0 => create_workload(calls, Fault::Flaky(rng.draw_integer(1..=10) as f64 / 20.0, status)),
        1 => {
            let bad_calls = plan_reads(200, 1, rng.draw_float(100.0, 1000.0));
            create_bad_url(map_calls(bad_calls, |call| call.route = 1), calls, status)
        }
        2 => create_outage(calls, status, 2000.0..rng.draw_integer(3..=30) as f64 * SECOND),
        _ => {
            let seconds = rng.draw_item(&[1.0, 1.0, 5.0, 10.0]);
            let limit = RateLimit {
                algorithm: rng.draw_item(&ALGORITHMS),
                quota: (calls_per_second * seconds * rng.draw_float(0.5, 2.0)).ceil(),
                window: seconds * SECOND,
                headers: rng.draw_item(&HEADER_STYLES),
            };
            create_workload(calls, Fault::RateLimit(limit))
        }
    };
    let latency = rng.draw_item(&[1.0, 20.0, 100.0]);
    workload.latency = latency..1.5 * latency;
    let ServerSpec { fault, fault_period, .. } = &workload.server;
    let traffic = format!(
        "{calls_per_second} GET/s in batches of {batch_size}, {route_count} routes of {url_count} URLs"
    );
    (format!("{traffic}; {fault:?} during {fault_period:?} ms"), workload)
}
