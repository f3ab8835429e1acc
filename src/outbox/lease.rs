//! Which tab sends. A tab holds the lease only while it has a request in flight.
//!
//! There is no heartbeat, because a hidden tab's timers can run as rarely as once a minute. Another
//! tab challenges a lease that has not been renewed, and the commit notifies the holder, whose
//! messages are not throttled. A holder that does not renew it then is frozen or closed.

use crate::http::time::{Millis, SECOND};
use crate::wire::{macro_rules_derive, wire_type};

/// Identifies a tab for as long as it holds the lease without interruption. It is never 0.
pub type SenderId = f64;

/// The time from a renewal to a challenge, and from a challenge to a takeover.
pub const LEASE_INTERVAL: Millis = 3.0 * SECOND;

/// The right to send.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lease {
    /// The tab that holds it.
    pub holder_id: SenderId,
    /// When it was last renewed or challenged, in epoch ms.
    pub updated_at: Millis,
    /// Another tab is waiting for the holder to renew it.
    pub is_challenged: bool,
}

impl Lease {
    /// The lease after a tab other than its holder has inspected it, or `None` if it has expired.
    pub(super) fn apply_challenge(self, now: Millis) -> Option<Self> {
        if (now - self.updated_at).abs() < LEASE_INTERVAL {
            Some(self)
        } else if self.is_challenged {
            None
        } else {
            Some(Self { updated_at: now, is_challenged: true, ..self })
        }
    }
}
