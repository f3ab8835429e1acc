//! Workloads in which many pages share one server of limited capacity.

use std::ops::RangeInclusive;

use steadfetch::call::settings::PolicyOptions;
use steadfetch::http::time::{Millis, SECOND};

use super::client::Strategy;
use super::metrics::FleetMetrics;
use super::random::SeededRng;
use super::server::{Algorithm, BAD_URL, Fault, LimitHeaders, RateLimit, ServerSpec};
use super::simulator::{PlannedCall, Workload, run_workload};

pub const FLEET_STRATEGIES: [Strategy; 4] =
    [Strategy::NoRetries, Strategy::FixedDelay, Strategy::JitteredBackoff, Strategy::Steadfetch];

pub const SCENARIO_NAMES: [&str; 7] =
    ["transient-outage", "outage", "overload", "backlog", "rate-limit", "flaky", "bad-url"];

const FAULT_START: Millis = 10.0 * SECOND;

/// How long the fleet is observed after the fault.
pub const OBSERVATION_TIME: Millis = 90.0 * SECOND;

/// Calls continue for this much longer, so that no observed call retries on an idle server.
const TRAILING_TIME: Millis = 35.0 * SECOND;

/// Pages poll one URL of this route. Their other calls each have a URL of their own.
const POLLED_ROUTE: usize = 0;

/// How one kind of page uses its API.
struct PageProfile {
    /// The number of parallel calls that one user action makes.
    burst_size: RangeInclusive<usize>,
    mean_burst_interval: Millis,
    poll_interval: Millis,
}

const fn create_profile(burst_size: RangeInclusive<usize>, burst: f64, poll: f64) -> PageProfile {
    PageProfile { burst_size, mean_burst_interval: burst * SECOND, poll_interval: poll * SECOND }
}

const QUIET_PAGE: PageProfile = create_profile(1..=5, 40.0, 30.0);
const APP: PageProfile = create_profile(4..=14, 30.0, 10.0);
const DASHBOARD: PageProfile = create_profile(12..=20, 60.0, 1.0);

/// The pages of a fleet. Those that are neither apps nor dashboards are quiet.
#[derive(Clone, Copy, Debug)]
pub struct Population {
    pub page_count: usize,
    pub app_fraction: f64,
    pub dashboard_fraction: f64,
    /// The number of routes other than the polled one.
    pub route_count: usize,
}

impl Population {
    /// Every call before `end_time`, in order of time. No call depends on a response.
    pub fn plan_calls(&self, end_time: Millis, rng: &mut SeededRng) -> Vec<PlannedCall> {
        let mut calls = Vec::new();
        for page in 0..self.page_count {
            let profile = match (page as f64 + 0.5) / self.page_count as f64 {
                rank if rank < self.dashboard_fraction => DASHBOARD,
                rank if rank < self.dashboard_fraction + self.app_fraction => APP,
                _ => QUIET_PAGE,
            };
            let mut call = PlannedCall { page, route: POLLED_ROUTE, ..PlannedCall::default() };
            call.start_time = rng.draw_float(0.0, profile.poll_interval);
            while call.start_time < end_time {
                calls.push(call);
                call.start_time += profile.poll_interval;
            }
            call.start_time = rng.draw_interval(profile.mean_burst_interval);
            while call.start_time < end_time {
                for _ in 0..rng.draw_integer(profile.burst_size.clone()) {
                    let route = rng.draw_integer(1..=self.route_count);
                    calls.push(PlannedCall { route, url: calls.len(), ..call });
                }
                call.start_time += rng.draw_interval(profile.mean_burst_interval);
            }
        }
        calls.sort_by(|a, b| a.start_time.total_cmp(&b.start_time));
        calls
    }
}

pub struct Scenario {
    pub title: String,
    /// The healthy server's capacity, as a multiple of the rate of calls.
    pub headroom: f64,
    pub workload: Workload,
}

impl Scenario {
    /// The scenario called `name`. If `is_randomized`, each of its parameters is drawn from a range.
    pub fn new(name: &str, page_count: usize, seed: u64, is_randomized: bool) -> Self {
        let mut rng = SeededRng(seed);
        let mut choose_value = |standard: f64, low: f64, high: f64| match is_randomized {
            true => rng.draw_float(low, high),
            false => standard,
        };
        let population = Population {
            page_count,
            app_fraction: choose_value(0.25, 0.0, 0.6),
            dashboard_fraction: choose_value(0.05, 0.0, 0.2),
            route_count: choose_value(12.0, 2.0, 30.0) as usize,
        };
        let headroom = choose_value(1.5, 1.3, 2.5);
        let (short_queue, long_queue) =
            (choose_value(0.25, 0.1, 0.5), choose_value(20.0, 12.0, 30.0));
        let capacity_fraction = choose_value(0.4, 0.2, 0.7);
        let window = choose_value(5.0, 2.0, 10.0).round();
        let quota_fraction = choose_value(0.8, 0.6, 0.95);
        let durations = [
            choose_value(40.0, 30.0, 60.0),
            choose_value(2.0, 1.0, 6.0),
            choose_value(60.0, 20.0, 120.0),
        ];
        let failure_fraction = choose_value(0.2, 0.05, 0.3);
        let seconds = match name {
            "transient-outage" => durations[1].round(),
            "outage" => durations[2].round(),
            _ => durations[0].round(),
        };
        let queue_seconds = if name == "backlog" { long_queue } else { short_queue };

        let fault_period = FAULT_START..FAULT_START + seconds * SECOND;
        let end_time = fault_period.end + OBSERVATION_TIME + TRAILING_TIME;
        let mut calls = population.plan_calls(end_time, &mut SeededRng(seed ^ (1 << 62)));
        let call_rate = calls.len() as f64 / end_time;
        let format_percent = |fraction: f64| format!("{:.0}%", fraction * 100.0);
        let (fault, description) = match name {
            "overload" | "backlog" => (
                Fault::ReducedCapacity(capacity_fraction * call_rate),
                format!(
                    "a queue of {queue_seconds} s, and capacity for {} of demand,",
                    format_percent(capacity_fraction)
                ),
            ),
            "rate-limit" => (
                Fault::RateLimit(RateLimit {
                    algorithm: Algorithm::FixedWindow,
                    quota: quota_fraction * call_rate * window * SECOND,
                    window: window * SECOND,
                    headers: LimitHeaders::RetryAfter,
                }),
                format!(
                    "429 past {} of demand in each {window} s window",
                    format_percent(quota_fraction)
                ),
            ),
            "flaky" => (
                Fault::Flaky(failure_fraction, 503),
                format!("503 to {} of requests", format_percent(failure_fraction)),
            ),
            "bad-url" => {
                // The dashboards poll the failing URL, on a route that their other calls use too.
                let dashboard_count = population.dashboard_fraction * page_count as f64;
                let is_dashboard_poll = |call: &&mut PlannedCall| {
                    call.route == POLLED_ROUTE && (call.page as f64) < dashboard_count
                };
                for call in calls.iter_mut().filter(is_dashboard_poll) {
                    (call.route, call.url) = (1, BAD_URL);
                }
                (Fault::BadUrl(503), "503 to the URL that dashboards poll".into())
            }
            _ => (Fault::Outage(503), "503 to every request".into()),
        };
        let server = ServerSpec {
            capacity: headroom * call_rate,
            queue_duration: queue_seconds * SECOND,
            handler_duration: 0.0,
            fault,
            fault_period,
        };
        let (options, latency) = (PolicyOptions::default(), 15.0..60.0);
        let workload = Workload { calls, worker_count: None, options, latency, server };
        Self { title: format!("{description} for {seconds} s"), headroom, workload }
    }

    pub fn measure_strategy(&self, strategy: Strategy, seed: u64) -> FleetMetrics {
        let history = run_workload(&self.workload, strategy, seed ^ (1 << 63));
        FleetMetrics::new(&history, &self.workload.server.fault_period)
    }
}
