//! Estimates how long a request waits in the browser's own queue.
//!
//! Over HTTP/1.1, a browser opens six connections to an origin and queues further requests, which
//! it does not reveal. Time in that queue is not server inactivity, so it must not count
//! against the default `timeout`.

use crate::http::time::{Millis, max};

/// The number of connections that browsers open to one origin.
const CONNECTION_COUNT: u32 = 6;

/// The start times of this many queued requests are remembered.
const HISTORY_LENGTH: usize = 1024;

/// A request's index among all the requests that have been queued.
#[derive(Clone, Copy, Debug)]
pub struct QueueIndex(usize);

/// The requests in flight to one origin.
#[derive(Debug, Default)]
pub struct ConnectionPool {
    in_flight_count: u32,
    enqueued_count: usize,
    dequeued_count: usize,
    /// When each queued request received a connection, by its index modulo [`HISTORY_LENGTH`].
    start_times: Vec<Millis>,
    /// Until when the connections are known, or assumed, to have been transferring data.
    active_until: Millis,
}

impl ConnectionPool {
    /// Records a send, and returns its index if every connection is in use.
    pub fn begin_request(&mut self) -> Option<QueueIndex> {
        self.in_flight_count += 1;
        (self.in_flight_count > CONNECTION_COUNT).then(|| {
            self.enqueued_count = self.enqueued_count.wrapping_add(1);
            QueueIndex(self.enqueued_count.wrapping_sub(1))
        })
    }

    /// Records that a connection is transferring data until `time`.
    pub fn record_activity(&mut self, time: Millis) {
        self.active_until = max(self.active_until, time);
    }

    /// Records the end of a request. One that timed out shows no activity, so a server that hangs
    /// extends no deadline.
    pub fn end_request(&mut self, has_response: bool, now: Millis) {
        if has_response || self.active_until > now {
            self.active_until = now;
        }
        if self.in_flight_count > CONNECTION_COUNT {
            match self.start_times.get_mut(self.dequeued_count % HISTORY_LENGTH) {
                Some(start_time) => *start_time = self.active_until,
                None => self.start_times.push(self.active_until),
            }
            self.dequeued_count = self.dequeued_count.wrapping_add(1);
        }
        self.in_flight_count = self.in_flight_count.saturating_sub(1);
    }

    /// When the request at `index` received a connection or, if it has not, the latest activity.
    pub fn get_start_time(&self, QueueIndex(index): QueueIndex) -> Millis {
        let start_time = self.start_times.get(index % HISTORY_LENGTH);
        start_time.filter(|_| index < self.dequeued_count).copied().unwrap_or(self.active_until)
    }
}
