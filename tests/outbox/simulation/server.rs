//! A server with idempotency support, and the network in front of it.

use std::collections::HashMap;

use crate::simulator::{Context, TTL};

/// The server retains a key slightly longer than the client's `ttl`.
const RETENTION: f64 = TTL + 60_000.0;

/// An entry's id and a number that differs for each of its keys.
pub type Key = (usize, u32);

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub key: Key,
    /// The user whose session cookie the browser attached.
    pub cookie_user: Option<usize>,
    /// `Idempotency-Scope`, which only a client with `resolve` sends.
    pub scope: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Response {
    /// The key's own result, with a replay header.
    Stored(u16),
    Unstored(u16),
    LoginPage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    Completed(u16),
    Closed,
    Expired,
    Failed(Option<u16>),
}

#[derive(Default)]
pub struct Server {
    /// For each user and key: the stored status, and when it was stored.
    results: HashMap<(usize, Key), (u16, f64)>,
    /// Requests that arrive after their client has timed out, each with its arrival time.
    delayed_requests: Vec<(f64, Request)>,
}

impl Request {
    fn get_authenticated_user(self) -> Option<usize> {
        self.cookie_user.filter(|&user| self.scope.is_none_or(|scope| scope == user))
    }
}

impl Server {
    fn get_result(&self, user: usize, key: Key, now: f64) -> Option<u16> {
        let &(status, stored_at) = self.results.get(&(user, key))?;
        (now - stored_at < RETENTION).then_some(status)
    }
}

impl Context {
    fn handle_request(&mut self, request: Request) -> Response {
        let Some(user) = request.get_authenticated_user() else {
            return Response::Unstored(401);
        };
        if let Some(status) = self.server.get_result(user, request.key, self.now) {
            return Response::Stored(status);
        }
        let status = self.storage.records[request.key.0].rejection_status.unwrap_or(201);
        if status == 400 {
            return Response::Unstored(status);
        }
        self.server.results.insert((user, request.key), (status, self.now));
        if status == 201 {
            self.checker.check_effect(&self.storage, request.key.0, user);
        }
        Response::Stored(status)
    }

    /// Returns `None` for a network error or a timeout.
    pub fn send_request(&mut self, request: Request) -> Option<Response> {
        if self.offline_since.is_some() {
            return None;
        }
        if !self.rng.next_bool(self.fault_rate) {
            return Some(self.handle_request(request));
        }
        match self.rng.next_index(11) {
            0 => return Some(Response::Unstored(503)),
            1 => return Some(Response::Unstored(429)),
            2 => return Some(Response::Unstored(401)),
            3 => return Some(Response::LoginPage),
            4 => {
                self.handle_request(request);
                return Some(Response::Unstored(504));
            }
            5 | 6 => {
                let arrival_time = self.now + self.rng.next_fraction() * 20_000.0;
                self.server.delayed_requests.push((arrival_time, request));
            }
            7 | 8 => _ = self.handle_request(request),
            9 if self.rng.next_bool(0.3) => {
                self.storage.records[request.key.0].was_rejected_by_gateway = true;
                return Some(Response::Unstored(403));
            }
            _ => {}
        }
        None
    }

    /// Delivers the delayed requests that arrive by `time`.
    pub fn deliver_requests(&mut self, time: f64) {
        let arrivals = self.server.delayed_requests.extract_if(.., |(arrival, _)| *arrival <= time);
        for (_, request) in arrivals.collect::<Vec<_>>() {
            self.handle_request(request);
        }
    }

    pub fn resolve_key(&mut self, request: Request, age: f64) -> Resolution {
        if self.offline_since.is_some() {
            return Resolution::Failed(None);
        }
        let Some(user) = request.get_authenticated_user() else {
            return Resolution::Failed(Some(401));
        };
        let resolution = match self.server.get_result(user, request.key, self.now) {
            Some(410) => Resolution::Closed,
            Some(status) => Resolution::Completed(status),
            None if age >= RETENTION => Resolution::Expired,
            None => {
                self.server.results.insert((user, request.key), (410, self.now));
                Resolution::Closed
            }
        };
        if self.rng.next_bool(self.fault_rate) { Resolution::Failed(None) } else { resolution }
    }
}
