//! Whether an origin is reachable. A send starts its key's `ttl`, so it requires a recent response.

use super::BACKOFF;
use super::entry::{TaskKind, TaskReport};
use crate::http::time::{Millis, SECOND};

/// For how long a response shows that its origin is reachable.
const RESPONSE_MAX_AGE: Millis = 10.0 * SECOND;

/// The same while the browser reports that it is offline, which is sometimes wrong.
const OFFLINE_RESPONSE_MAX_AGE: Millis = SECOND;

/// One tab's reachability state for one origin.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OriginState {
    /// When the last task ended.
    updated_at: Millis,
    /// The last task received a response from the server itself.
    is_reachable: bool,
    backoff_until: Millis,
    /// Consecutive failed probes.
    pub probe_failure_count: u32,
}

impl OriginState {
    pub fn has_recent_response(&self, now: Millis, is_offline: bool) -> bool {
        let max_age = if is_offline { OFFLINE_RESPONSE_MAX_AGE } else { RESPONSE_MAX_AGE };
        self.is_reachable && (now - self.updated_at).abs() < max_age
    }

    /// When the next probe may start. If the clock was set back, the delay is ignored.
    pub fn get_due_time(&self, now: Millis) -> Millis {
        if now < self.updated_at { 0.0 } else { self.backoff_until }
    }

    pub fn apply_report(&mut self, kind: TaskKind, report: &TaskReport, random: f64) {
        // These come from a gateway or a captive portal, or temporarily reject every request.
        let is_reachable = !matches!(report.status, None | Some(429 | 502..=504 | 511));
        self.updated_at = report.ended_at;
        self.is_reachable = is_reachable;
        if is_reachable {
            self.clear_backoff();
        } else {
            let increment = u32::from(kind == TaskKind::Probe);
            self.probe_failure_count = self.probe_failure_count.saturating_add(increment);
            self.backoff_until =
                report.ended_at + BACKOFF.get_delay(self.probe_failure_count, random);
        }
    }

    pub fn clear_backoff(&mut self) {
        self.probe_failure_count = 0;
        self.backoff_until = 0.0;
    }
}
