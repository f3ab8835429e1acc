//! Stores the state of the requests, routes, origins and limiters that a client used most recently.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Sequence;
use super::breaker::{Breaker, BreakerState};
use super::budget::Budget;
use super::handle::EndpointHandle;
use super::latency::LatencyHistogram;
use super::limiter::{Limit, Limiter};
use super::recent_map::RecentMap;
use crate::wire::Text;

/// The number of routes and origins that are stored. The least recently used one is evicted.
pub const CAPACITY: usize = 256;

/// The failures of one request, route or origin.
#[derive(Debug, Default)]
pub struct Health {
    /// Its circuit breaker.
    pub breaker: Breaker,
    /// Its retry budget.
    pub retry_budget: Budget,
}

/// What is counted for one endpoint.
#[derive(Debug, Default)]
pub struct Metrics {
    /// The durations of a route's attempts.
    pub latency: LatencyHistogram,
    /// The number of requests sent to a route.
    pub request_count: u32,
    /// The number of those that met an outage.
    pub failure_count: u32,
    /// The breaker state that was last reported to the caller.
    pub reported_state: BreakerState,
    /// An origin's budget for hedges.
    pub(super) hedge_budget: Budget,
}

/// A route or an origin.
#[derive(Debug)]
pub struct Endpoint {
    /// Its name.
    pub name: Text,
    /// It is a route rather than an origin.
    pub is_route: bool,
    /// Its metrics. A borrow must end before any other module runs.
    pub metrics: RefCell<Metrics>,
    pub(super) health: RefCell<Health>,
    id: u32,
}

/// The state that one client's calls share.
#[derive(Debug, Default)]
pub struct EndpointRegistry {
    /// Least recently used first, each with the hash of its name.
    endpoints: Vec<(u32, Rc<Endpoint>)>,
    requests: RecentMap<Rc<RefCell<Health>>>,
    limiters: RecentMap<Rc<RefCell<Limiter>>>,
    last_sequence: Rc<Cell<Sequence>>,
    last_id: u32,
}

impl EndpointRegistry {
    /// The handle for one call. `request_hash` identifies its request within `route`.
    pub fn get_handle(&mut self, origin: Text, route: Text, request_hash: f64) -> EndpointHandle {
        let (origin, route) =
            (self.touch_endpoint(origin, false), self.touch_endpoint(route, true));
        let request = Rc::clone(self.requests.touch_entry(get_key(&route, request_hash)));
        EndpointHandle::new(request, route, origin, Rc::clone(&self.last_sequence))
    }

    /// The limiter of `endpoint` that `discriminator` identifies, which now enforces `limit`.
    pub fn get_limiter(
        &mut self,
        endpoint: &Endpoint,
        discriminator: f64,
        limit: Limit,
    ) -> Rc<RefCell<Limiter>> {
        let limiter = self.limiters.touch_entry(get_key(endpoint, discriminator));
        limiter.borrow_mut().set_limit(limit);
        Rc::clone(limiter)
    }

    /// Every route and origin that is stored.
    pub fn list_endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().map(|(_, endpoint)| &**endpoint)
    }

    fn touch_endpoint(&mut self, name: Text, is_route: bool) -> Rc<Endpoint> {
        let mix_unit = |hash: u32, unit: &u16| hash.wrapping_mul(31).wrapping_add(u32::from(*unit));
        let hash = name.0.iter().fold(u32::from(is_route), mix_unit);
        let is_match =
            |(other, endpoint): &(u32, Rc<Endpoint>)| *other == hash && endpoint.name == name;
        let endpoint = match self.endpoints.iter().rposition(is_match) {
            Some(index) => self.endpoints.remove(index).1,
            None => {
                self.last_id = self.last_id.wrapping_add(1);
                let (metrics, health) = Default::default();
                Rc::new(Endpoint { name, is_route, metrics, health, id: self.last_id })
            }
        };
        if self.endpoints.len() >= CAPACITY {
            self.endpoints.remove(0);
        }
        self.endpoints.push((hash, Rc::clone(&endpoint)));
        endpoint
    }
}

/// Combines the endpoint's id with a 32-bit hash of `discriminator`.
fn get_key(endpoint: &Endpoint, discriminator: f64) -> u64 {
    let bits = discriminator.to_bits();
    ((bits ^ (bits >> 32)) << 32) | u64::from(endpoint.id)
}
