//! A token bucket whose rate is either configured, or learned from the server's rate limiting.
//!
//! When the server reports its limit, sending pauses. The rate is then estimated from the number of
//! requests that the server accepted since the previous pause. A first estimate may be far too low,
//! so the rate grows exponentially from it. After that, as in CUBIC, the rate starts just below the
//! estimate, stays near it, and then grows ever faster in case the limit has been raised.

use super::Sequence;
use crate::http::time::{Millis, NEVER, SECOND, max, min};

/// Requests are spaced this much wider than a configured rate requires, since the network can bring
/// them closer together.
const CONFIGURED_INTERVAL_FACTOR: f64 = 1.05;

/// The first request after an idle period may be delayed by a new connection, so the refill is too.
const CONNECTION_MARGIN: Millis = 50.0;

/// Queued calls may catch up on this much time, since timers fire late.
const TIMER_TOLERANCE: Millis = 10.0;

/// After a pause, the rate starts this much below [`PLATEAU_FRACTION`].
const RATE_REDUCTION: f64 = 0.02;

/// The rate reaches its plateau after this many successes for each request in the sample, so an
/// estimate from few requests is soon abandoned.
const RECOVERY_FACTOR: f64 = 4.0;

/// The limit on the time that this recovery takes.
const MAX_RECOVERY_TIME: Millis = 12.0 * SECOND;

/// The fraction of a pause during which the server's quota is assumed to have refilled.
const PAUSE_WEIGHT: f64 = 0.1;

/// A longer pause counts as this long. Sending too fast then costs little, since the server says
/// exactly when to resume, whereas a limit that other clients share would give far too low a rate.
const MAX_SAMPLED_PAUSE: Millis = SECOND;

/// A rate that was accepted for this long was nearly right, and this fraction of it is kept.
const MIN_SUSTAINED_TIME: Millis = 1.5 * SECOND;
const SUSTAINED_RATE_FRACTION: f64 = 0.8;

/// Later estimates are approached only up to this fraction, since a network delays requests unevenly.
const PLATEAU_FRACTION: f64 = 0.97;

/// The limit on the interval if the server accepted no request, which shows nothing about its rate.
const MAX_UNMEASURED_INTERVAL: Millis = 250.0;

/// After a quota has been sent at once, the next request waits this long for a response that reports the next.
const QUOTA_REFILL_DELAY: Millis = 250.0;

/// A gap this much longer than the interval starts a new sample.
const SAMPLE_IDLE_TIME: Millis = SECOND;

/// A gap this much longer than the interval discards the learned rate.
const RATE_TTL: Millis = 10.0 * SECOND;

/// A response that reports a rate limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Throttle {
    /// When its request was sent.
    pub sequence: Sequence,
    /// The request was rejected, rather than the last of its quota.
    pub is_rejection: bool,
    /// The whole quota is available again after `delay`.
    pub resets_quota: bool,
    /// The minimum pause.
    pub delay: Millis,
    /// What is added to the pause, so that clients do not resume together.
    pub jitter: Millis,
}

/// The requests that the server accepted in one period.
#[derive(Clone, Copy, Debug, Default)]
struct RateSample {
    accepted_count: f64,
    duration: Millis,
}

/// Decides when requests may be sent.
#[derive(Debug, Default)]
pub struct Pacer {
    /// The time for one token to be added; 0 for no limit.
    interval: Millis,
    /// The bucket's size minus one.
    extra_tokens: f64,
    /// The number of tokens minus one, at `refill_time`.
    spare_tokens: f64,
    /// No token is added before this time.
    refill_time: Millis,
    is_configured: bool,
    /// No request is sent before this time.
    pub resume_time: Millis,
    /// When the server last reported its limit.
    pub throttled_at: Millis,
    /// The number of consecutive pauses with no success between them.
    pub pause_count: u32,
    /// Requests that were sent before this belong to `previous_sample`.
    pause_sequence: Sequence,
    sample: RateSample,
    previous_sample: RateSample,
    last_sent_at: Millis,
    estimated_interval: Millis,
    /// The limit on that estimate.
    max_interval: Millis,
    /// The estimate may show only the server's burst size, or this client's share of a limit.
    is_slow_start: bool,
    success_count: f64,
}

impl Pacer {
    /// Sets a fixed rate.
    pub fn configure_rate(&mut self, per_second: f64, burst: f64) {
        self.interval = CONFIGURED_INTERVAL_FACTOR * SECOND / per_second;
        self.extra_tokens = burst - 1.0;
        if !std::mem::replace(&mut self.is_configured, true) {
            self.spare_tokens = self.extra_tokens;
        }
    }

    /// When the next request may be sent, if `reserved_count` tokens are reserved for others.
    pub fn get_send_time(&mut self, reserved_count: f64, is_queued: bool, now: Millis) -> Millis {
        if !self.is_configured && self.get_idle_time(now) > RATE_TTL {
            (self.interval, self.estimated_interval, self.pause_count) = (0.0, 0.0, 0);
        }
        if self.interval > 0.0 && now > self.refill_time {
            let tolerance = if is_queued { TIMER_TOLERANCE / self.interval } else { 0.0 };
            let refilled = self.spare_tokens + (now - self.refill_time) / self.interval;
            self.spare_tokens =
                max(self.spare_tokens, min(refilled, self.extra_tokens + tolerance));
            self.refill_time = now;
        }
        // The subtraction absorbs rounding errors.
        let missing_tokens = reserved_count - self.spare_tokens;
        if missing_tokens > 1e-6 && self.interval > 0.0 {
            max(self.refill_time + missing_tokens * self.interval, self.resume_time)
        } else {
            self.resume_time
        }
    }

    /// Takes a token. [`Pacer::get_send_time`] must have been called at `now`.
    pub fn record_send(&mut self, is_queued: bool, now: Millis) {
        if self.is_configured && !is_queued && self.spare_tokens >= self.extra_tokens {
            self.refill_time = now + CONNECTION_MARGIN;
        }
        if self.get_idle_time(now) > SAMPLE_IDLE_TIME {
            self.sample = RateSample::default();
        } else {
            self.sample.duration += max(now - max(self.last_sent_at, self.resume_time), 0.0);
        }
        self.sample.accepted_count += 1.0;
        self.spare_tokens -= 1.0;
        self.last_sent_at = now;
    }

    /// Raises a learned rate, since the request that was sent at `sequence` was accepted.
    pub fn record_success(&mut self, sequence: Sequence, now: Millis) {
        if sequence < self.pause_sequence || self.estimated_interval == 0.0 {
            return;
        }
        // Only a call that cannot wait is sent during a pause. Its success ends the pause.
        self.resume_time = min(self.resume_time, now);
        self.refill_time = min(self.refill_time, now);
        self.pause_count = 0;
        self.success_count += 1.0;
        self.update_interval();
    }

    /// Pauses, and estimates the rate. `next_sequence` is later than every request sent so far.
    pub fn record_throttle(&mut self, throttle: Throttle, next_sequence: Sequence, now: Millis) {
        let mut resume_time = now + throttle.delay;
        // The other responses to one burst only correct the estimate.
        if throttle.sequence >= self.pause_sequence {
            self.pause_sequence = next_sequence;
            self.pause_count = self.pause_count.saturating_add(1);
            self.previous_sample = std::mem::take(&mut self.sample);
            self.success_count = 0.0;
            self.is_slow_start = self.interval == 0.0 || throttle.delay > MAX_SAMPLED_PAUSE;
            let was_sustained = self.previous_sample.duration >= MIN_SUSTAINED_TIME;
            self.max_interval = match was_sustained && !self.is_slow_start {
                true => self.interval / SUSTAINED_RATE_FRACTION,
                false => NEVER,
            };
            resume_time += throttle.jitter;
        }
        self.throttled_at = now;
        self.resume_time = max(self.resume_time, resume_time);
        self.refill_time =
            self.resume_time + if throttle.resets_quota { QUOTA_REFILL_DELAY } else { 0.0 };

        let RateSample { accepted_count, duration } = &mut self.previous_sample;
        *accepted_count -= f64::from(u8::from(throttle.is_rejection));
        let pause = min(max(throttle.delay, 1.0), MAX_SAMPLED_PAUSE);
        let period = max(*duration + pause * PAUSE_WEIGHT, pause);
        self.estimated_interval = match *accepted_count >= 1.0 {
            true => min(period / *accepted_count, self.max_interval),
            false => min(period, MAX_UNMEASURED_INTERVAL),
        };
        let quota = pause / self.estimated_interval;
        self.spare_tokens = if throttle.resets_quota { max(quota - 1.0, 0.0) } else { 0.0 };
        self.update_interval();
    }

    /// When the next token of a configured rate is due. Until then, its queue is still draining.
    pub fn get_configured_send_time(&self) -> Millis {
        if self.is_configured { self.last_sent_at + self.interval } else { 0.0 }
    }

    fn get_idle_time(&self, now: Millis) -> Millis {
        now - max(self.last_sent_at, self.resume_time) - self.interval
    }

    fn update_interval(&mut self) {
        let sample_size = max(self.previous_sample.accepted_count, 1.0);
        let recovery_count =
            min(sample_size * RECOVERY_FACTOR, MAX_RECOVERY_TIME / self.estimated_interval);
        let offset = self.success_count / recovery_count - 1.0;
        let rate_factor = match self.is_slow_start {
            true => 1.0 + self.success_count / sample_size,
            false => PLATEAU_FRACTION + RATE_REDUCTION * offset * offset * offset,
        };
        self.interval = self.estimated_interval / rate_factor;
    }
}
