//! A token bucket that bounds extra requests.
//!
//! A breaker sees only outages. A server that returns 500 to everything opens none, and retries
//! would triple its load. So a retry that fails costs a token, and a retry that succeeds earns
//! several: retries stop only while nearly all of them fail.

use crate::http::time::{Millis, SECOND, max};

/// The bucket's size: enough for every call of a busy page load to have one failed retry.
pub const CAPACITY: f64 = 20.0;

/// One token is added in each such interval, so that a client whose calls all fail can retry again.
const REFILL_INTERVAL: Millis = 5.0 * SECOND;

/// A token bucket that starts full.
#[derive(Debug, Default)]
pub struct Budget {
    spent_tokens: f64,
    refilled_at: Millis,
}

impl Budget {
    /// The number of tokens at `now`.
    pub fn count_tokens(&mut self, now: Millis) -> f64 {
        if now > self.refilled_at {
            self.add_tokens((now - self.refilled_at) / REFILL_INTERVAL);
            self.refilled_at = now;
        }
        // Ten tenths add up to slightly less than one.
        CAPACITY - self.spent_tokens + 1e-9
    }

    /// Removes one token. Returns false if there is none.
    pub fn take_token(&mut self, now: Millis) -> bool {
        let has_token = self.count_tokens(now) >= 1.0;
        self.spent_tokens += f64::from(u8::from(has_token));
        has_token
    }

    /// Adds `count` tokens, up to [`CAPACITY`].
    pub fn add_tokens(&mut self, count: f64) {
        self.spent_tokens = max(self.spent_tokens - count, 0.0);
    }
}
