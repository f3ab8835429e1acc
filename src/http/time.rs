//! Time as JavaScript represents it. Floats cannot overflow, and infinity means "no limit".

/// A duration, or an instant on a clock that the context names, in milliseconds.
pub type Millis = f64;

/// A limit that is never reached.
pub const NEVER: Millis = f64::INFINITY;

/// One second.
pub const SECOND: Millis = 1000.0;

/// The smallest default `totalTimeout`, so that a short `timeout` still leaves time for retries.
pub const MIN_TOTAL_TIMEOUT: Millis = 30.0 * SECOND;

/// The smaller of two numbers. `f64::min` would link a library routine for its NaN rules, and a
/// call is shorter than the inlined comparison.
#[inline(never)]
pub fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The larger of two numbers.
#[inline(never)]
pub fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
