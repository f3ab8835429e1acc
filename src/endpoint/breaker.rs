//! A circuit breaker that never refuses a call on evidence older than the call.
//!
//! While it is open, calls wait and single probes test the server. A call is refused only when the
//! failure has lasted for [`OUTAGE_THRESHOLD`], and a probe that started after the call has failed.
//!
//! The same type guards a request, a route and an origin. A route's *sources* are its requests, and
//! an origin's are its routes. A source that was already failing proves nothing about the others.

use super::Sequence;
use crate::http::time::{Millis, SECOND, max, min};
use crate::wire::{macro_rules_derive, wire_type};

/// Failure that lasts this long is no longer treated as transient.
pub const OUTAGE_THRESHOLD: Millis = 10.0 * SECOND;

/// The limit on the doubling cooldown, which applies to calls that have already had a probe.
const MAX_COOLDOWN: Millis = 5.0 * SECOND;

/// A probe with no result after this long is replaced, though its success would still count.
const PROBE_TIMEOUT: Millis = 10.0 * SECOND;

/// A probe that is still in flight delays the next one by this much more. A server that responds
/// slowly has a backlog, which a probe every second would keep full.
const SLOW_PROBE_DELAY: Millis = 4.0 * SECOND;

/// During an outage, a call waits at most this long for its probe to start.
const MAX_PROBE_DELAY: Millis = SECOND;

/// How much of the time before opening counts towards [`OUTAGE_THRESHOLD`]. Failures that are far
/// apart show nothing about the time between them.
const MAX_FAILURE_HISTORY: Millis = SECOND;

/// Failures expire this long after the last failure or scheduled probe.
const FAILURE_TTL: Millis = 60.0 * SECOND;

/// A server counts as flaky once this many runs of failures have ended by themselves. It then takes
/// twice the longest of them to open the breaker, up to [`MAX_THRESHOLD_FACTOR`] times `failures`.
const FLAKY_RUN_COUNT: u32 = 4;
const MAX_THRESHOLD_FACTOR: u32 = 4;

/// The caller's `breaker` option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakerSettings {
    /// The number of consecutive failures that opens the breaker.
    pub failures: u32,
    /// The maximum delay before a call's first probe.
    pub cooldown: Millis,
}

impl Default for BreakerSettings {
    fn default() -> Self {
        Self { failures: 5, cooldown: SECOND }
    }
}

/// A breaker's state.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BreakerState {
    /// Calls are sent.
    #[default]
    Closed,
    /// Calls wait for a probe.
    Open,
    /// A probe is in flight.
    HalfOpen,
}

/// What a call may do now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admission {
    /// Send.
    Allow,
    /// Send, as the request that tests the server.
    Probe,
    /// Check again at about this time.
    Wait(Millis),
    /// Fail. The next probe is due at this time.
    Refuse(Millis),
}

/// One request, as a breaker sees it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// When it was sent.
    pub sequence: Sequence,
    /// Its source had already failed.
    pub is_failing_source: bool,
    /// When it was sent, or when it ended.
    pub now: Millis,
    /// Uniform in `0..1`.
    pub random: f64,
}

/// The probes that count as evidence for one class of calls.
#[derive(Clone, Copy, Debug, Default)]
struct ProbeHistory {
    /// When a call that has had no probe may send one.
    due_time: Millis,
    last_sent: Sequence,
    last_failed: Sequence,
}

/// The health of one request, route or origin.
#[derive(Debug, Default)]
pub struct Breaker {
    state: BreakerState,
    failure_count: u32,
    /// The number of different sources among those failures.
    source_count: u32,
    /// The number of runs of failures that ended while closed, and the length of the longest.
    run_count: u32,
    longest_run: u32,
    failing_since: Millis,
    /// A probe has failed after [`OUTAGE_THRESHOLD`].
    is_outage: bool,
    /// The results of requests that were sent before this are obsolete.
    valid_from: Sequence,
    cooldown: Millis,
    /// When a call that has had a probe may send another; while closed, the last failure's time.
    retry_time: Millis,
    /// Every probe, which is the evidence for calls from failing sources.
    all_probes: ProbeHistory,
    /// The probes from sources that had not failed, which is the evidence for the other calls.
    new_source_probes: ProbeHistory,
}

impl Breaker {
    /// The current state.
    pub fn get_state(&self) -> BreakerState {
        self.state
    }

    /// Returns true unless the breaker is closed.
    pub fn is_open(&self) -> bool {
        self.state != BreakerState::Closed
    }

    /// Returns true if a failure has been counted since the last success.
    pub fn is_failing(&self) -> bool {
        self.failure_count > 0
    }

    /// Closes the breaker if nothing has tested it for [`FAILURE_TTL`].
    pub fn expire_failures(&mut self, now: Millis) {
        if now > self.retry_time + FAILURE_TTL {
            (self.run_count, self.longest_run) = (0, 0);
            self.close_circuit();
        }
    }

    /// What a call that has been waiting since `call.sequence` may do.
    pub fn check_admission(&self, call: Sample) -> Admission {
        let probes = if call.is_failing_source { self.all_probes } else { self.new_source_probes };
        let has_probe = probes.last_sent > call.sequence;
        let is_in_flight = probes.last_sent > probes.last_failed;
        let due_time = probes.due_time + if is_in_flight { SLOW_PROBE_DELAY } else { 0.0 };
        let probe_time = if has_probe { self.retry_time } else { due_time };
        let is_probe_distant = !has_probe
            && call.now >= self.failing_since + OUTAGE_THRESHOLD
            && probes.due_time > call.now + MAX_PROBE_DELAY;
        match self.state {
            BreakerState::Closed => Admission::Allow,
            _ if is_probe_distant || (self.is_outage && probes.last_failed > call.sequence) => {
                Admission::Refuse(max(probes.due_time, call.now))
            }
            _ if call.now >= probe_time => Admission::Probe,
            BreakerState::HalfOpen => Admission::Wait(call.now),
            BreakerState::Open => Admission::Wait(probe_time),
        }
    }

    /// Records a send. Any request that is sent while the breaker is open is a probe.
    pub fn record_send(&mut self, request: Sample, settings: BreakerSettings) {
        if self.is_open() {
            self.state = BreakerState::HalfOpen;
            self.retry_time = request.now + PROBE_TIMEOUT;
            let due_time = request.now + settings.cooldown * (3.0 + request.random) / 4.0;
            self.update_probes(request, |probes| {
                (probes.due_time, probes.last_sent) = (due_time, request.sequence);
            });
        }
    }

    /// Records that the server responded to the request that was sent at `sequence`.
    pub fn record_success(&mut self, sequence: Sequence) {
        if sequence >= self.valid_from {
            self.valid_from = sequence;
            if self.is_failing() && !self.is_open() {
                self.run_count = self.run_count.saturating_add(1);
                self.longest_run = self.longest_run.max(self.failure_count);
            }
            self.close_circuit();
        }
    }

    /// Records a failure. It opens the breaker only once `min_sources` sources have failed.
    /// `next_sequence` is later than every request that has been sent.
    pub fn record_failure(
        &mut self,
        request: Sample,
        settings: BreakerSettings,
        min_sources: u32,
        next_sequence: Sequence,
    ) {
        let now = request.now;
        if request.sequence < self.valid_from {
            return;
        }
        if self.is_open() {
            self.is_outage = now >= self.failing_since + OUTAGE_THRESHOLD;
            self.update_probes(request, |probes| {
                probes.last_failed = max(probes.last_failed, request.sequence);
            });
            if request.sequence == self.all_probes.last_sent {
                self.cooldown = min(self.cooldown * 2.0, max(settings.cooldown, MAX_COOLDOWN));
                self.start_cooldown(request);
                // Waiting calls get a last probe, however far the cooldown has grown.
                if !self.is_outage && self.cooldown > settings.cooldown {
                    self.retry_time = min(self.retry_time, self.failing_since + OUTAGE_THRESHOLD);
                }
            }
        } else {
            self.source_count += u32::from(!(request.is_failing_source && self.is_failing()));
            if !self.is_failing() {
                self.failing_since = now;
            }
            self.failure_count = self.failure_count.saturating_add(1);
            self.retry_time = now;
            let is_typical_run = self.run_count >= FLAKY_RUN_COUNT
                && self.failure_count / 2 < self.longest_run
                && self.failure_count / MAX_THRESHOLD_FACTOR < settings.failures;
            let is_long_run = self.failure_count >= settings.failures && !is_typical_run;
            if is_long_run && self.source_count >= min_sources {
                self.valid_from = next_sequence;
                self.failing_since = max(self.failing_since, now - MAX_FAILURE_HISTORY);
                self.cooldown = settings.cooldown;
                self.start_cooldown(request);
                self.all_probes = ProbeHistory { due_time: self.retry_time, ..Default::default() };
                self.new_source_probes = self.all_probes;
            }
        }
    }

    /// Records that a request ended without a result. If it was the probe, another may start now.
    pub fn record_cancellation(&mut self, request: Sample) {
        if self.state == BreakerState::HalfOpen && request.sequence == self.all_probes.last_sent {
            self.state = BreakerState::Open;
            self.retry_time = request.now;
            self.update_probes(request, |probes| {
                (probes.due_time, probes.last_sent) = (request.now, 0.0);
            });
        }
    }

    fn update_probes(&mut self, request: Sample, update: impl Fn(&mut ProbeHistory)) {
        update(&mut self.all_probes);
        if !request.is_failing_source {
            update(&mut self.new_source_probes);
        }
    }

    fn start_cooldown(&mut self, request: Sample) {
        self.state = BreakerState::Open;
        self.retry_time = request.now + self.cooldown * (1.0 + request.random) / 2.0;
    }

    fn close_circuit(&mut self) {
        (self.state, self.is_outage) = (BreakerState::Closed, false);
        (self.failure_count, self.source_count) = (0, 0);
    }
}
