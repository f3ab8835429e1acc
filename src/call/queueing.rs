//! Takes a call through its limiters: the adaptive one, `rateLimit` and `maxConcurrency`.
//!
//! A call waits in the queue of the first limiter that delays it. It keeps its position in the
//! queues before that one and leaves those after it, so a paused route never blocks another route.

use std::cell::RefCell;
use std::rc::Rc;

use super::protocol::{CallCommand, StopReason, TextHash, WaitReason};
use super::retry::JITTER_FRACTION;
use super::settings::Delivery;
use super::settings::{CallRequest, PolicyOptions};
use super::{Call, Phase};
use crate::endpoint::Sequence;
use crate::endpoint::handle::EndpointHandle;
use crate::endpoint::limiter::{Limit, Limiter, Waiter};
use crate::endpoint::pacer::Throttle;
use crate::endpoint::registry::EndpointRegistry;
use crate::http::key::Effect;
use crate::http::outcome::ErrorKind;
use crate::http::time::{Millis, SECOND, max, min};

/// The initial admission window of a route, for reads and for writes.
const READ_WINDOW: f64 = 64.0;
const WRITE_WINDOW: f64 = 32.0;

/// A queue still counts as draining during a pause this long, which covers quotas for one minute.
const MAX_DRAINING_PAUSE: Millis = 65.0 * SECOND;

/// A call that cannot wait for a pause to end is refused if the limit was reported this recently.
/// Otherwise it is sent, since the limit may not apply to it.
const THROTTLE_TTL: Millis = SECOND;

/// This many 429s can return a call to the queue without using an attempt.
const MAX_REQUEUE_COUNT: u32 = 4;

/// This many return it to its own position. A request that receives more may have a limit of its
/// own, so it goes to the back, where it does not block the others.
const MAX_FRONT_REQUEUE_COUNT: u32 = 2;

/// With more waiting calls than this, the jitter of a pause shrinks, since it delays them all.
const FULL_JITTER_WAITERS: f64 = 4.0;

/// The placeholder for the user until the call's headers show who that is. No hash has this value.
const UNKNOWN_USER: TextHash = -1.0;

/// A call's limiters, and its state in them.
#[derive(Debug)]
pub(super) struct Limiters {
    /// The adaptive limiter is first.
    list: Vec<Rc<RefCell<Limiter>>>,
    /// The number of slots that the call holds in each: two while it is hedged.
    slot_count: f64,
    pub(super) is_queued: bool,
    /// The number of 429s that the call has received.
    throttle_count: u32,
    /// The call's position in the queues.
    sequence: Sequence,
    has_configured_rate: bool,
}

impl Limiters {
    pub(super) fn new(
        registry: &mut EndpointRegistry,
        endpoint: &EndpointHandle,
        options: &PolicyOptions,
        request: &CallRequest,
    ) -> Self {
        let mut list = Vec::new();
        let mut add_limiter = |endpoint, discriminator, limit| {
            list.push(registry.get_limiter(endpoint, discriminator, limit));
        };
        add_limiter(&endpoint.route, request.user_hash.unwrap_or(UNKNOWN_USER), Limit::Adaptive);
        // Calls share a configured limit if they have the same origin and the same value.
        if let Some(per_second) = options.per_second {
            let burst = f64::from(options.burst.unwrap_or(1));
            add_limiter(&endpoint.origin, per_second, Limit::Rate { per_second, burst });
        }
        if let Some(max_count) = options.max_concurrency.map(f64::from) {
            add_limiter(&endpoint.origin, -max_count, Limit::Concurrency(max_count));
        }
        let has_configured_rate = options.per_second.is_some();
        Self {
            list,
            slot_count: 0.0,
            is_queued: false,
            throttle_count: 0,
            sequence: endpoint.call_sequence,
            has_configured_rate,
        }
    }
}

impl Call {
    /// Moves the call to the adaptive limiter of `user_hash`, if its user was unknown.
    pub(super) fn identify_user(&mut self, user_hash: Option<TextHash>) {
        let Some(user_hash) = user_hash.filter(|_| self.request.user_hash.is_none()) else {
            return;
        };
        self.request.user_hash = Some(user_hash);
        self.leave_limiter_queues();
        if let Some(limiter) = self.limiters.list.first_mut() {
            let registry = &mut self.shared.borrow_mut().endpoints;
            *limiter = registry.get_limiter(&self.endpoint.route, user_hash, Limit::Adaptive);
        }
    }

    /// Returns the command that delays or ends the call, unless every limiter allows it to send.
    pub(super) fn check_limiters(&mut self) -> Option<CallCommand> {
        let now = self.environment.now;
        let (resume_time, is_limit_current, is_awaiting_responses) =
            self.with_adaptive_limiter(|limiter| {
                let is_limit_current = now < limiter.pacer.throttled_at + THROTTLE_TTL;
                (limiter.pacer.resume_time, is_limit_current, limiter.active_count > 0.0)
            })?;
        // A response that is still in flight may show that the queue is draining.
        let is_pause_too_long = resume_time - now >= self.get_max_delay(false)
            && resume_time > now
            && !is_awaiting_responses;
        // A caller of `fetch` expects the server's response, so its request is sent.
        let needs_response = self.request.is_urgent || self.request.delivery == Delivery::Fetch;
        if is_pause_too_long && is_limit_current && !needs_response {
            self.set_retry_time(resume_time);
            return Some(
                self.stop_retrying(ErrorKind::CircuitOpen, Some(StopReason::DelayTooLong)),
            );
        }
        let first_index =
            if self.request.is_urgent { usize::MAX } else { is_pause_too_long.into() };
        let (index, send_time, is_paced) = self.find_blocking_limiter(first_index)?;
        if !self.update_queues(index + 1, false) {
            return Some(self.fail_with(ErrorKind::QueueFull));
        }
        let reason = match self.phase {
            // The limit that delays a queued call can alternate, but it reports one wait.
            Phase::Waiting(WaitReason::RateLimit) => WaitReason::RateLimit,
            _ if is_paced => WaitReason::RateLimit,
            _ => WaitReason::Queue,
        };
        self.extend_queued_deadline();
        let delay = if is_paced && send_time.is_finite() { send_time - now } else { 0.0 };
        Some(self.enter_wait(reason, min(send_time, self.deadline), delay))
    }

    /// The index of the first limiter that delays the call, with its [`Limiter::get_send_time`].
    fn find_blocking_limiter(&self, first_index: usize) -> Option<(usize, Millis, bool)> {
        let (sequence, now) = (self.limiters.sequence, self.environment.now);
        let window = if self.settings.effect == Effect::Read { READ_WINDOW } else { WRITE_WINDOW };
        self.limiters.list.iter().enumerate().find_map(|(index, limiter)| {
            let (send_time, is_paced) = limiter.borrow_mut().get_send_time(sequence, window, now);
            (index >= first_index && send_time > now).then_some((index, send_time, is_paced))
        })
    }

    /// Keeps the turn of a call that has waited, while its headers are prepared.
    pub(super) fn reserve_turn(&mut self) {
        if self.limiters.is_queued {
            self.update_queues(usize::MAX, true);
        }
    }

    pub(super) fn leave_limiter_queues(&mut self) {
        if self.limiters.is_queued {
            self.update_queues(0, false);
        }
    }

    /// Puts the call in the first `queue_count` queues only. Returns false if one of them is full.
    fn update_queues(&mut self, queue_count: usize, has_reservation: bool) -> bool {
        let sequence = self.limiters.sequence;
        let waiter = Waiter { call: self.id, sequence, has_reservation };
        let mut has_capacity = true;
        self.limiters.is_queued = queue_count > 0;
        for (index, limiter) in self.limiters.list.iter().enumerate() {
            let limiter = &mut *limiter.borrow_mut();
            let was_first = limiter.find_first_waiting().is_some_and(|first| first.call == self.id);
            if index < queue_count {
                has_capacity &= limiter.add_waiter(waiter, self.environment.now);
            } else {
                limiter.remove_waiter(sequence);
            }
            // The first call has the queue's only timer. It also waits for reservations to end.
            if was_first || queue_count == 0 {
                self.wake_first_waiter(limiter);
            }
        }
        has_capacity
    }

    fn wake_first_waiter(&self, limiter: &Limiter) {
        if let Some(waiter) = limiter.find_first_waiting().filter(|first| first.call != self.id) {
            self.shared.borrow_mut().wakeups.push(waiter.call);
        }
    }

    /// Returns true if a hedge would exceed no limit.
    pub(super) fn has_spare_capacity(&self) -> bool {
        let has_waiters = |limiter: &Rc<RefCell<Limiter>>| limiter.borrow().has_waiters();
        !self.limiters.list.iter().any(has_waiters) && self.find_blocking_limiter(0).is_none()
    }

    pub(super) fn acquire_slots(&mut self) {
        self.limiters.slot_count += 1.0;
        for limiter in &self.limiters.list {
            limiter.borrow_mut().acquire_slot(self.environment.now);
        }
        self.leave_limiter_queues();
    }

    /// Frees the call's slots. Unless the server rate-limited it, its queues have made progress.
    pub(super) fn release_slots(&mut self) {
        let slot_count = std::mem::take(&mut self.limiters.slot_count);
        if slot_count == 0.0 {
            return;
        }
        if !self.is_rate_limited() {
            self.record_queue_progress(self.environment.now);
        }
        for limiter in &self.limiters.list {
            let limiter = &mut *limiter.borrow_mut();
            limiter.active_count -= slot_count;
            self.wake_first_waiter(limiter);
        }
    }

    /// Records that a transfer is moving until `time`, so the calls queued behind it do not time out.
    pub(super) fn record_queue_progress(&self, time: Millis) {
        for limiter in &self.limiters.list {
            let last_progress_at = &mut limiter.borrow_mut().last_progress_at;
            *last_progress_at = max(*last_progress_at, time);
        }
    }

    /// Updates the adaptive limiter with the latest attempt's response.
    pub(super) fn record_rate_limit(&mut self) {
        if !self.attempt.has_response {
            return;
        }
        let response = &self.attempt.response;
        let (now, random, backoff) =
            (self.environment.now, self.environment.random, self.settings.backoff);
        let (sequence, next_sequence) =
            (self.endpoint.send_sequence, self.endpoint.get_next_sequence());
        let (is_rejection, max_delay) = (self.is_rate_limited(), self.get_max_delay(false));
        self.limiters.throttle_count += u32::from(is_rejection);
        // Repeated 429s mean that other clients compete for the limit, so the jitter grows quickly.
        let throttle_count = f64::from(self.limiters.throttle_count);
        // A reset is rounded up to a second, so pausing for it could halve a configured rate.
        let max_ignored_reset = if self.limiters.has_configured_rate { SECOND } else { 0.0 };
        if is_rejection && self.limiters.throttle_count > MAX_FRONT_REQUEUE_COUNT {
            self.limiters.sequence = self.endpoint.allocate_sequence();
        }
        self.with_adaptive_limiter(|limiter| {
            if !is_rejection && !response.is_outage() {
                limiter.record_success(sequence, next_sequence, now);
            }
            let delay = match response.quota_reset {
                _ if is_rejection => response.retry_after.unwrap_or_else(|| {
                    let is_new_pause = now >= limiter.pacer.resume_time;
                    let pause_count = limiter.pacer.pause_count + u32::from(is_new_pause);
                    max(backoff.get_delay(pause_count, 1.0), backoff.base)
                }),
                // The `Retry-After` of an error takes precedence over the reset.
                Some(delay) if delay > max_ignored_reset => {
                    response.retry_after.filter(|_| response.is_error()).unwrap_or(delay)
                }
                _ => return,
            };
            let jitter_limit = delay + (max_delay - delay) * JITTER_FRACTION;
            let waiter_count = limiter.count_waiters() as f64;
            let scale = min(FULL_JITTER_WAITERS / waiter_count, 1.0)
                * throttle_count
                * throttle_count
                * throttle_count;
            let jitter = backoff.add_jitter(delay, jitter_limit, random) - delay;
            let jitter = min(jitter * scale, max(jitter_limit - delay, 0.0));
            let resets_quota = response.quota_reset.is_some();
            let throttle = Throttle { sequence, is_rejection, resets_quota, delay, jitter };
            limiter.pacer.record_throttle(throttle, next_sequence, now);
        });
    }

    /// Returns true if the latest response is a 429 that the server did not replay.
    pub(super) fn is_rate_limited(&self) -> bool {
        self.attempt.response.status == 429 && !self.attempt.response.is_replay()
    }

    /// The time until the adaptive limiter's pause ends.
    pub(super) fn get_pause_delay(&self) -> Millis {
        let resume_time = self.with_adaptive_limiter(|limiter| limiter.pacer.resume_time);
        resume_time.unwrap_or_default() - self.environment.now
    }

    /// Returns true if the call received a 429 in a queue that other calls are getting through.
    pub(super) fn is_paced_retry(&self) -> bool {
        self.can_requeue() && self.settings.max_attempts > 1 && self.has_limiter_succeeded()
    }

    /// Returns true if the call received a 429, and other calls are competing for the same limit.
    pub(super) fn should_requeue(&self) -> bool {
        let is_busy = |limiter: &mut Limiter| limiter.active_count > 0.0 || limiter.has_waiters();
        self.can_requeue()
            && (self.has_limiter_succeeded() || self.with_adaptive_limiter(is_busy) == Some(true))
    }

    fn can_requeue(&self) -> bool {
        self.is_rate_limited() && self.limiters.throttle_count <= MAX_REQUEUE_COUNT
    }

    /// Returns true if the server has accepted a request under the same limit since the call began.
    fn has_limiter_succeeded(&self) -> bool {
        let sequence = self.with_adaptive_limiter(|limiter| limiter.last_success_sequence);
        sequence > Some(self.endpoint.call_sequence)
    }

    /// Restarts the default `totalTimeout` of a queued call whenever its queue makes progress.
    pub(super) fn extend_queued_deadline(&mut self) {
        if self.settings.total_timeout.is_some() {
            return;
        }
        let mut progress_time =
            self.with_write_queue(|_, queue, _| queue.last_response_at).unwrap_or_default();
        for limiter in &self.limiters.list {
            let Limiter { pacer, last_progress_at, last_success_sequence, .. } = &*limiter.borrow();
            let is_draining = *last_success_sequence > self.endpoint.call_sequence
                && pacer.resume_time <= last_progress_at + MAX_DRAINING_PAUSE;
            let next_time =
                if is_draining { pacer.resume_time } else { pacer.get_configured_send_time() };
            progress_time = max(progress_time, max(*last_progress_at, next_time));
        }
        let timeout = self.settings.get_total_timeout(self.get_unobserved_upload_size());
        self.deadline = max(self.deadline, progress_time + timeout);
    }

    fn with_adaptive_limiter<T>(&self, action: impl FnOnce(&mut Limiter) -> T) -> Option<T> {
        Some(action(&mut self.limiters.list.first()?.borrow_mut()))
    }
}
