//! A first-in, first-out queue in front of a limit on the rate or the concurrency of requests.
//!
//! Only the first waiting call has a timer. Every change wakes it, and it computes its own send time.

use std::collections::VecDeque;

use super::Sequence;
use super::pacer::Pacer;
use crate::http::time::{Millis, NEVER, max};

/// The maximum number of calls that wait for one limiter.
pub const MAX_QUEUE_LENGTH: usize = 100_000;

/// The admission window doubles if it stays full for this long, as it does with long polls.
const WINDOW_STALL_TIME: Millis = 500.0;

/// A call keeps its turn for this long while its headers are prepared. A slower callback may be
/// waiting for another call in the same queue.
pub const RESERVATION_TIMEOUT: Millis = 100.0;

/// What a limiter enforces.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Limit {
    /// The rate that the server reports, and an admission window that grows.
    #[default]
    Adaptive,
    /// The caller's `rateLimit`.
    Rate {
        /// The sustained number of requests in a second.
        per_second: f64,
        /// The number of requests that may be sent at once.
        burst: f64,
    },
    /// The caller's `maxConcurrency`.
    Concurrency(f64),
}

/// A call that needs a limiter's permission.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waiter {
    /// Its id.
    pub call: u32,
    /// Its position in the queue.
    pub sequence: Sequence,
    /// It has its turn, and is preparing its headers.
    pub has_reservation: bool,
}

/// The calls that share one limit.
#[derive(Debug, Default)]
pub struct Limiter {
    /// The limit on the rate.
    pub pacer: Pacer,
    /// The number of requests in flight.
    pub active_count: f64,
    /// When a request last ended without being rate-limited.
    pub last_progress_at: Millis,
    /// The next sequence at the time of the last success.
    pub last_success_sequence: Sequence,
    limit: Limit,
    waiters: VecDeque<Waiter>,
    reservation_count: u32,
    /// When every reservation expires, unless a request is sent before then.
    reservation_deadline: Millis,
    /// What has been added to the admission window since the limiter was last idle.
    window_growth: f64,
    window_stall_time: Millis,
}

impl Limiter {
    pub(super) fn set_limit(&mut self, limit: Limit) {
        self.limit = limit;
        if let Limit::Rate { per_second, burst } = limit {
            self.pacer.configure_rate(per_second, burst);
        }
    }

    /// The number of calls in the queue.
    pub fn count_waiters(&self) -> usize {
        self.waiters.len()
    }

    /// Returns true if the queue is not empty.
    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    /// When the call at `sequence` may send, and whether the rate is what delays it. The time is
    /// [`NEVER`] if the call must wait to be woken.
    pub fn get_send_time(
        &mut self,
        sequence: Sequence,
        initial_window: f64,
        now: Millis,
    ) -> (Millis, bool) {
        let earlier_count = self.find_index(sequence);
        let has_reservations = now < self.reservation_deadline;
        let reserved_count = if has_reservations { earlier_count as f64 } else { 0.0 };
        let rate_time = self.pacer.get_send_time(reserved_count, self.has_waiters(), now);
        let is_paced = rate_time > now;
        if self.find_first_waiting().is_some_and(|first| first.sequence < sequence) {
            return (NEVER, is_paced);
        }
        let used_count = self.active_count + reserved_count;
        let slot_time = match self.limit {
            Limit::Concurrency(max_count) if used_count >= max_count => NEVER,
            Limit::Adaptive if used_count >= initial_window + self.window_growth => {
                if now >= self.window_stall_time && !is_paced {
                    self.window_growth += used_count;
                }
                self.window_stall_time
            }
            _ => now,
        };
        let send_time = max(rate_time, slot_time);
        let is_reserved = reserved_count > 0.0 && send_time > self.reservation_deadline;
        (if is_reserved { self.reservation_deadline } else { send_time }, is_paced)
    }

    /// Adds `waiter` to the queue, or updates it. Returns false if the queue is full.
    pub fn add_waiter(&mut self, waiter: Waiter, now: Millis) -> bool {
        if waiter.has_reservation && self.reservation_count == 0 {
            self.reservation_deadline = now + RESERVATION_TIMEOUT;
        }
        self.remove_waiter(waiter.sequence);
        let has_capacity = self.waiters.len() < MAX_QUEUE_LENGTH;
        if has_capacity {
            self.reservation_count += u32::from(waiter.has_reservation);
            self.waiters.insert(self.find_index(waiter.sequence), waiter);
        }
        has_capacity
    }

    /// Removes the call at `sequence` from the queue, if it is there.
    pub fn remove_waiter(&mut self, sequence: Sequence) {
        let index = self.find_index(sequence);
        let is_queued = self.waiters.get(index).is_some_and(|waiter| waiter.sequence == sequence);
        if is_queued && let Some(waiter) = self.waiters.remove(index) {
            self.reservation_count -= u32::from(waiter.has_reservation);
        }
    }

    /// The first call in the queue that has no reservation.
    pub fn find_first_waiting(&self) -> Option<&Waiter> {
        self.waiters.iter().find(|waiter| !waiter.has_reservation)
    }

    /// Takes a slot and a token for a request that is being sent.
    pub fn acquire_slot(&mut self, now: Millis) {
        if self.active_count == 0.0 && self.waiters.is_empty() {
            self.window_growth = 0.0;
        }
        self.active_count += 1.0;
        self.reservation_deadline = now + RESERVATION_TIMEOUT;
        self.window_stall_time = now + WINDOW_STALL_TIME;
        self.pacer.record_send(self.has_waiters(), now);
    }

    /// Records that the request sent at `sequence` succeeded, which widens a full window by one.
    pub fn record_success(&mut self, sequence: Sequence, next_sequence: Sequence, now: Millis) {
        self.window_growth += f64::from(u8::from(self.has_waiters()));
        self.last_success_sequence = next_sequence;
        self.pacer.record_success(sequence, now);
    }

    fn find_index(&self, sequence: Sequence) -> usize {
        self.waiters.partition_point(|waiter| waiter.sequence < sequence)
    }
}
