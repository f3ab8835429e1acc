//! The invariant on `maxConcurrency` and `rateLimit`.

use steadfetch::http::time::{Millis, SECOND};

use super::{Invariant, InvariantChecker};

/// A queue may catch up on this much time, since timers fire late.
const TIMER_TOLERANCE: Millis = 10.0;

impl InvariantChecker {
    /// The call at `index` has just sent a request.
    pub(super) fn check_configured_limits(&mut self, index: usize, now: Millis) {
        let (page, options) = (self.calls[index].page, self.scenario.options);
        if let Some(max_count) = options.max_concurrency {
            let calls = self.calls.iter().filter(|call| call.page == page && call.is_transferring);
            let is_within_limit = calls.count() <= max_count as usize;
            self.check_invariant(
                is_within_limit,
                Invariant::ConfiguredLimits,
                "maxConcurrency was exceeded",
            );
        }
        if let Some(per_second) = options.per_second {
            // Every interval that ends now holds at most the burst, plus the rate times its length.
            let burst = f64::from(options.burst.unwrap_or(1));
            let attempts = self.attempts.iter().rev().filter(|a| self.calls[a.call].page == page);
            let is_within_limit = attempts.zip(1_u32..).all(|(attempt, count)| {
                f64::from(count)
                    <= burst + per_second * (now - attempt.sent_at + TIMER_TOLERANCE) / SECOND
            });
            self.check_invariant(
                is_within_limit,
                Invariant::ConfiguredLimits,
                "rateLimit was exceeded",
            );
        }
    }
}
