//! What the calls of one client learn together about the servers that they call.
//!
//! `breaker` and `budget` stop requests that cannot succeed. `limiter` and `pacer` delay requests
//! that would exceed a limit. `registry` stores this state, and `handle` is one call's view of it.

pub mod breaker;
pub mod budget;
pub mod handle;
pub mod latency;
pub mod limiter;
pub mod pacer;
pub mod recent_map;
pub mod registry;
pub mod route;

/// A position in the order of a client's calls and sends. Clocks are too coarse to give that order.
pub type Sequence = f64;
