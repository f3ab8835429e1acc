//! The time limits of an attempt. A limit that the caller set is fixed. A default one measures
//! inactivity: it moves later while a transfer makes progress, or the browser's queue drains.

use std::cell::RefMut;

use super::Call;
use super::connection_pool::{ConnectionPool, QueueIndex};
use super::settings::{DEFAULT_TIMEOUT, get_upload_allowance};
use crate::http::time::{Millis, max, min};

/// Each transferred byte adds this much time, so a transfer at 1 kB/s or more never times out.
const CREDIT_PER_BYTE: Millis = 1.0;

/// Once an upload is reported complete, this many bytes may still be in the socket's buffer.
const SOCKET_BUFFER_SIZE: f64 = 1_000_000.0;

/// The timing of one attempt.
#[derive(Debug, Default)]
pub(super) struct AttemptTiming {
    pub started_at: Millis,
    /// When `timeout` expires.
    pub expires_at: Millis,
    /// The time up to which progress has been credited.
    credited_until: Millis,
    uses_connection: bool,
    queue_index: Option<QueueIndex>,
}

impl Call {
    /// When the attempt ends at the latest.
    pub(super) fn get_attempt_deadline(&self) -> Millis {
        min(self.attempt.timing.expires_at, self.deadline)
    }

    /// The size of the part of the body whose upload cannot be observed.
    pub(super) fn get_unobserved_upload_size(&self) -> f64 {
        if self.request.observes_upload { 0.0 } else { self.request.upload_size }
    }

    pub(super) fn start_attempt_timing(&mut self) {
        let (now, upload_size) = (self.environment.now, self.get_unobserved_upload_size());
        if get_upload_allowance(upload_size) > 0.0 {
            self.record_queue_progress(now + get_upload_allowance(upload_size));
        }
        let queue_index = self.borrow_connection_pool().and_then(|mut pool| {
            if upload_size > 0.0 {
                pool.record_activity(now + get_upload_allowance(upload_size));
            }
            pool.begin_request()
        });
        self.attempt.timing = AttemptTiming {
            started_at: now,
            expires_at: now + self.settings.get_attempt_timeout(upload_size),
            credited_until: now,
            uses_connection: true,
            queue_index,
        };
    }

    /// `byte_count` more bytes have been transferred, the last of them at `time`.
    pub(super) fn credit_progress(&mut self, byte_count: f64, time: Millis, ends_upload: bool) {
        let timing = &mut self.attempt.timing;
        let mut credit = min(byte_count * CREDIT_PER_BYTE, max(time - timing.credited_until, 0.0));
        timing.credited_until = time;
        timing.queue_index = None;
        if ends_upload && !self.attempt.has_response {
            credit += get_upload_allowance(min(self.request.upload_size, SOCKET_BUFFER_SIZE));
        }
        if let Some(mut pool) = self.borrow_connection_pool() {
            pool.record_activity(time);
        }
        self.record_queue_progress(time);
        self.extend_default_limits(credit);
    }

    /// Discounts the time that the request has spent in the browser's queue.
    pub(super) fn credit_browser_queue(&mut self) {
        if let Some(index) = self.attempt.timing.queue_index
            && self.settings.timeout.is_none()
            && let Some(start_time) =
                self.borrow_connection_pool().map(|pool| pool.get_start_time(index))
        {
            let start_time = min(start_time, self.environment.now);
            let credit = max(start_time - self.attempt.timing.credited_until, 0.0);
            self.attempt.timing.credited_until += credit;
            self.extend_default_limits(credit);
        }
    }

    /// The headers have arrived, so the upload is over and the body has a full `timeout` to start.
    pub(super) fn restart_default_timeout(&mut self, is_success: bool) {
        let now = self.environment.now;
        self.credit_browser_queue();
        self.attempt.timing.credited_until = now;
        self.attempt.timing.queue_index = None;
        if self.settings.timeout.is_none() {
            self.attempt.timing.expires_at = now + DEFAULT_TIMEOUT;
        }
        if is_success && self.settings.total_timeout.is_none() {
            self.deadline = max(self.deadline, now + DEFAULT_TIMEOUT);
        }
    }

    pub(super) fn release_connection(&mut self) {
        if std::mem::take(&mut self.attempt.timing.uses_connection)
            && let Some(mut pool) = self.borrow_connection_pool()
        {
            pool.end_request(self.attempt.has_response, self.environment.now);
        }
    }

    fn extend_default_limits(&mut self, credit: Millis) {
        if self.settings.timeout.is_none() {
            self.attempt.timing.expires_at += credit;
        }
        if self.settings.total_timeout.is_none() {
            self.deadline += credit;
        }
    }

    /// The pool of the request's origin, in a browser.
    fn borrow_connection_pool(&self) -> Option<RefMut<'_, ConnectionPool>> {
        let key = self.request.connection_pool?.to_bits();
        Some(RefMut::map(self.shared.borrow_mut(), |shared| {
            shared.connection_pools.touch_entry(key)
        }))
    }
}
