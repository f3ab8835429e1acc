//! One call's view of the breakers and budgets of its request, its route and its origin.
//!
//! A failure counts against the request first, and against the route and the origin only as far as
//! it is new evidence. So one failing URL never affects its route, nor one route its origin. The
//! origin's breaker delays only retries, so the first attempt on a healthy route is always sent.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

use super::Sequence;
use super::breaker::{Admission, BreakerSettings, BreakerState, Sample};
use super::budget;
use super::registry::{Endpoint, Health};
use crate::http::time::Millis;

/// The levels at which health is tracked, from the narrowest.
const REQUEST_LEVEL: usize = 0;
const ROUTE_LEVEL: usize = 1;
const ORIGIN_LEVEL: usize = 2;
const LEVEL_COUNT: usize = 3;

/// The number of different failing sources that opens the breaker of a route or an origin.
const MIN_FAILING_SOURCES: u32 = 3;

/// One request can take at most this many tokens from its route, and one route from its origin.
const MAX_TOKENS_PER_SOURCE: f64 = 4.0;

/// What a successful retry earns. Retries continue while at least one in six succeeds.
const TOKENS_PER_SUCCESSFUL_RETRY: f64 = 5.0;

/// What any other success earns.
const TOKENS_PER_SUCCESS: f64 = 0.5;

/// Hedges are limited to this fraction of the successful requests.
const HEDGES_PER_SUCCESS: f64 = 0.1;

/// What one attempt shows about the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HealthSignal {
    /// It served the request.
    Success,
    /// It rejected the request with a 4xx.
    Rejection,
    /// It is reachable, but failed to serve the request.
    Error,
    /// A network error, or a gateway's error status.
    Outage,
    /// An outage whose duration is also a latency sample.
    Timeout,
}

/// One call's access to the shared state of its request, route and origin.
#[derive(Debug)]
pub struct EndpointHandle {
    /// The call's route.
    pub route: Rc<Endpoint>,
    /// The call's origin.
    pub origin: Rc<Endpoint>,
    /// When the call was created.
    pub call_sequence: Sequence,
    /// When the latest attempt was sent.
    pub send_sequence: Sequence,
    /// Only probes that start after this can refuse the call. `None` means the next check.
    waiting_since: Option<Sequence>,
    request_health: Rc<RefCell<Health>>,
    last_sequence: Rc<Cell<Sequence>>,
}

impl EndpointHandle {
    pub(super) fn new(
        request_health: Rc<RefCell<Health>>,
        route: Rc<Endpoint>,
        origin: Rc<Endpoint>,
        last_sequence: Rc<Cell<Sequence>>,
    ) -> Self {
        let call_sequence = last_sequence.get() + 1.0;
        last_sequence.set(call_sequence);
        let (send_sequence, waiting_since) = (0.0, None);
        Self {
            route,
            origin,
            call_sequence,
            send_sequence,
            waiting_since,
            request_health,
            last_sequence,
        }
    }

    /// A sequence that is later than every call and send so far.
    pub fn get_next_sequence(&self) -> Sequence {
        self.last_sequence.get() + 1.0
    }

    /// Takes that sequence for the caller.
    pub fn allocate_sequence(&self) -> Sequence {
        self.last_sequence.set(self.get_next_sequence());
        self.last_sequence.get()
    }

    /// What the breakers allow the call to do now.
    pub fn check_admission(&mut self, is_retry: bool, now: Millis) -> Admission {
        let sequence = *self.waiting_since.get_or_insert(self.last_sequence.get());
        let mut call = Sample { sequence, now, ..Sample::default() };
        let mut admission = Admission::Allow;
        for index in 0..LEVEL_COUNT {
            let breaker = &mut self.borrow_level(index).breaker;
            breaker.expire_failures(now);
            // The route's probes replace the request's. The origin's apply only if neither is open.
            if breaker.is_open()
                && (index != ORIGIN_LEVEL || (is_retry && admission == Admission::Allow))
            {
                admission = breaker.check_admission(call);
            }
            call.is_failing_source = breaker.is_failing();
        }
        admission
    }

    /// Makes the call wait for a new probe, whatever probes fail before its next check.
    pub fn discard_probes(&mut self) {
        self.waiting_since = None;
    }

    /// Records that an attempt is being sent. `settings` is `None` if breakers are disabled.
    pub fn record_send(&mut self, settings: Option<BreakerSettings>, now: Millis, random: f64) {
        self.send_sequence = self.allocate_sequence();
        if let Some(settings) = settings {
            self.visit_levels(now, random, |health, _, request| {
                health.breaker.record_send(request, settings);
            });
        }
    }

    /// Counts one request, which may be a hedge.
    pub fn count_request(&self) {
        let mut metrics = self.route.metrics.borrow_mut();
        metrics.request_count = metrics.request_count.saturating_add(1);
    }

    /// Adds an attempt that took `duration` to the route's metrics.
    pub fn record_metrics(&self, signal: HealthSignal, duration: Millis) {
        if signal == HealthSignal::Success {
            self.origin.metrics.borrow_mut().hedge_budget.add_tokens(HEDGES_PER_SUCCESS);
        }
        let mut metrics = self.route.metrics.borrow_mut();
        let is_outage = matches!(signal, HealthSignal::Outage | HealthSignal::Timeout);
        metrics.failure_count = metrics.failure_count.saturating_add(u32::from(is_outage));
        if signal != HealthSignal::Outage {
            metrics.latency.add_sample(duration);
        }
    }

    /// Updates the breakers and budgets with the latest attempt's result.
    pub fn record_result(
        &self,
        signal: HealthSignal,
        is_budgeted_retry: bool,
        settings: BreakerSettings,
        now: Millis,
        random: f64,
    ) {
        let mut is_charged = is_budgeted_retry && signal != HealthSignal::Rejection;
        let mut is_isolated = false;
        let next_sequence = self.get_next_sequence();
        self.visit_levels(now, random, |health, index, request| {
            let Health { breaker, retry_budget } = health;
            if signal == HealthSignal::Success {
                retry_budget.add_tokens(match is_budgeted_retry {
                    true => TOKENS_PER_SUCCESSFUL_RETRY,
                    false => TOKENS_PER_SUCCESS,
                });
            } else if is_charged {
                retry_budget.take_token(now);
                is_charged =
                    retry_budget.count_tokens(now) >= budget::CAPACITY - MAX_TOKENS_PER_SOURCE;
            }
            if !matches!(signal, HealthSignal::Outage | HealthSignal::Timeout) {
                return breaker.record_success(request.sequence);
            }
            // A failure that a lower level accounts for does not make a healthy level fail.
            if is_isolated && !breaker.is_failing() {
                return;
            }
            let was_open = breaker.is_open();
            let (failures, min_sources) = match index {
                REQUEST_LEVEL => (settings.failures, 0),
                ROUTE_LEVEL => (settings.failures, settings.failures.clamp(2, MIN_FAILING_SOURCES)),
                // Failures on different routes are stronger evidence, and only retries are delayed.
                _ => (0, MIN_FAILING_SOURCES.max(settings.failures / 2 + 1)),
            };
            let settings = BreakerSettings { failures, ..settings };
            breaker.record_failure(request, settings, min_sources, next_sequence);
            is_isolated = was_open || !breaker.is_failing();
        });
    }

    /// Lets another call probe, if the latest attempt was a probe and ended with no result.
    pub fn record_cancellation(&self, now: Millis) {
        self.visit_levels(now, 0.0, |health, _, request| {
            health.breaker.record_cancellation(request);
        });
    }

    /// Returns true unless the retry budget of the request, route or origin is exhausted.
    pub fn has_retry_token(&self, now: Millis) -> bool {
        (0..LEVEL_COUNT).all(|index| self.borrow_level(index).retry_budget.count_tokens(now) >= 1.0)
    }

    /// Takes a token for a hedge. Returns false if there is none, or if a breaker is open.
    pub fn take_hedge_token(&self, now: Millis) -> bool {
        !self.borrow_level(REQUEST_LEVEL).breaker.is_open()
            && !self.borrow_level(ROUTE_LEVEL).breaker.is_open()
            && self.origin.metrics.borrow_mut().hedge_budget.take_token(now)
    }

    /// How long a read on this route may take before it is hedged.
    pub fn get_hedge_delay(&self) -> Option<Millis> {
        self.route.metrics.borrow().latency.get_hedge_delay()
    }

    /// The route or the origin, if its breaker state has changed since it was last reported. While
    /// nothing succeeds on a route, it reports the breakers of its requests as its own.
    pub fn take_state_change(&self) -> Option<(&Endpoint, BreakerState)> {
        let request_state = self.borrow_level(REQUEST_LEVEL).breaker.get_state();
        [&*self.route, &*self.origin].into_iter().find_map(|endpoint| {
            let breaker = &endpoint.health.borrow_mut().breaker;
            let mut state = breaker.get_state();
            if endpoint.is_route && breaker.is_failing() && !breaker.is_open() {
                state = Some(request_state).filter(|&state| state != BreakerState::Closed)?;
            }
            let reported_state = &mut endpoint.metrics.borrow_mut().reported_state;
            (std::mem::replace(reported_state, state) != state).then_some((endpoint, state))
        })
    }

    fn borrow_level(&self, index: usize) -> RefMut<'_, Health> {
        let health = match index {
            REQUEST_LEVEL => &self.request_health,
            ROUTE_LEVEL => &self.route.health,
            _ => &self.origin.health,
        };
        health.borrow_mut()
    }

    /// Calls `visit` with each level's health, its index, and the latest attempt as it sees it.
    fn visit_levels(
        &self,
        now: Millis,
        random: f64,
        mut visit: impl FnMut(&mut Health, usize, Sample),
    ) {
        let mut request =
            Sample { sequence: self.send_sequence, is_failing_source: false, now, random };
        for index in 0..LEVEL_COUNT {
            let health = &mut *self.borrow_level(index);
            let was_failing = health.breaker.is_failing();
            visit(health, index, request);
            request.is_failing_source = was_failing;
        }
    }
}
