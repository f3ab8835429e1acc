//! Which requests carry an idempotency key, and which may be retried.
//!
//! A key protects a write only where the server supports it, so sending a key and relying on one
//! are separate decisions.

use super::time::{Millis, SECOND};
use crate::wire::{macro_rules_derive, wire_type};

/// How long servers commonly retain a key.
pub const DEFAULT_TTL: Millis = 24.0 * 3600.0 * SECOND;

/// Tabs read the wall clock slightly apart. A larger step backwards means that it was reset.
const CLOCK_TOLERANCE: Millis = 60.0 * SECOND;

/// A request's method, as far as it affects retries.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// GET.
    #[default]
    Get,
    /// HEAD.
    Head,
    /// OPTIONS.
    Options,
    /// QUERY.
    Query,
    /// POST.
    Post,
    /// PUT.
    Put,
    /// PATCH.
    Patch,
    /// DELETE.
    Delete,
    /// Any other method.
    Other,
}

/// What a request does to the server.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// Nothing.
    #[default]
    Read,
    /// The same however often it is sent: PUT and DELETE.
    Replace,
    /// One more effect each time: POST, PATCH and any unknown method.
    Write,
}

impl Method {
    /// The method's effect. `is_safe` marks a POST as a read.
    pub fn get_effect(self, is_safe: bool) -> Effect {
        match self {
            Self::Get | Self::Head | Self::Options | Self::Query => Effect::Read,
            Self::Post if is_safe => Effect::Read,
            Self::Put | Self::Delete => Effect::Replace,
            Self::Post | Self::Patch | Self::Other => Effect::Write,
        }
    }
}

/// What the caller has declared about the server's idempotency support.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IdempotencySupport {
    /// Nothing.
    #[default]
    Undeclared,
    /// The server supports keys.
    Declared,
    /// The server must not receive generated keys.
    Disabled,
    /// The caller supplied a key, which declares support for this one call.
    CallerKey,
}

impl IdempotencySupport {
    /// Returns true if a key must be generated. `needs_cors` is true for another origin in a
    /// browser, where a header that the server does not expect fails the preflight.
    pub fn generates_key(self, effect: Effect, needs_cors: bool) -> bool {
        effect == Effect::Write
            && (self == Self::Declared || (self == Self::Undeclared && !needs_cors))
    }

    /// Returns true if the request carries a key that the server supports.
    pub fn supports_key(self, effect: Effect) -> bool {
        self == Self::CallerKey || (self == Self::Declared && effect == Effect::Write)
    }
}

/// The wall-clock interval in which a request may be sent again.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RetryWindow {
    /// When the request was first sent.
    pub first_sent_at: Millis,
    /// For how long after that a retry is harmless: 0 for a write without idempotency support, and
    /// infinite for a request that needs no key.
    pub ttl: Millis,
}

impl RetryWindow {
    /// Returns true if a retry is harmless at `wall_time`. If the clock was set back past the first
    /// send, the key's age is unknown, so it counts as expired.
    #[inline(never)]
    pub fn contains(self, wall_time: Millis) -> bool {
        let age = wall_time - self.first_sent_at;
        self.ttl.is_infinite() || (self.ttl > 0.0 && age > -CLOCK_TOLERANCE && age < self.ttl)
    }
}
