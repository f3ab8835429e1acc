//! Makes the PUT, PATCH and DELETE calls to one resource take effect in call order.
//!
//! One call at a time holds the resource's lock, from admission until its attempt ends. A PATCH
//! builds on what came before, so it also waits for every earlier call to finish. A PUT or DELETE
//! replaces what came before, so sending one supersedes every earlier call.

use super::protocol::{CallId, TextHash};
use crate::http::time::Millis;

/// The maximum number of unfinished calls to one resource.
pub const MAX_QUEUE_LENGTH: usize = 10_000;

/// Resources are spread over this many lists by their hash, so that a look-up stays short.
const BUCKET_COUNT: usize = 256;

#[derive(Clone, Copy, Debug)]
struct QueuedWrite {
    call: CallId,
    is_patch: bool,
    is_waiting: bool,
}

/// The unfinished calls to one resource, in call order.
#[derive(Debug, Default)]
pub struct WriteQueue {
    resource: TextHash,
    writes: Vec<QueuedWrite>,
    lock_holder: Option<CallId>,
    /// When a call to the resource last received a response.
    pub last_response_at: Millis,
}

impl WriteQueue {
    /// Appends `call`. Returns false if the queue is full.
    pub fn add_call(&mut self, call: CallId, is_patch: bool) -> bool {
        let has_capacity = self.writes.len() < MAX_QUEUE_LENGTH;
        if has_capacity {
            self.writes.push(QueuedWrite { call, is_patch, is_waiting: false });
        }
        has_capacity
    }

    /// The index of `call`, or `None` once it has been superseded.
    pub fn find_call(&self, call: CallId) -> Option<usize> {
        self.writes.iter().position(|write| write.call == call)
    }

    /// Returns true if `call` may send now. Otherwise, it is woken once it holds the lock.
    pub fn poll_turn(&mut self, call: CallId) -> bool {
        let Some(index) = self.find_call(call) else { return false };
        let lock_holder = self.lock_holder;
        self.writes.get_mut(index).is_some_and(|write| {
            let is_next = lock_holder.is_none() && (index == 0 || !write.is_patch);
            write.is_waiting = !is_next && lock_holder != Some(call);
            !write.is_waiting
        })
    }

    /// Gives the lock to `call`, which is being sent, and supersedes the calls that it replaces.
    pub fn record_send(&mut self, call: CallId, wakeups: &mut Vec<CallId>) {
        self.lock_holder = Some(call);
        let Some(index) = self.find_call(call) else { return };
        if self.writes.get(index).is_some_and(|write| !write.is_patch) {
            for write in self.writes.iter().take(index) {
                wakeups.push(write.call);
            }
            remove_range(&mut self.writes, 0, index);
        }
    }

    /// Takes the lock from `call`, if it holds it, and passes it to the first call that can use it.
    pub fn release_lock(&mut self, call: CallId, wakeups: &mut Vec<CallId>) {
        if self.lock_holder.is_some_and(|holder| holder != call) {
            return;
        }
        let mut writes = self.writes.iter_mut().enumerate();
        let next =
            writes.find(|(index, write)| write.is_waiting && (*index == 0 || !write.is_patch));
        self.lock_holder = next.map(|(_, write)| {
            write.is_waiting = false;
            wakeups.push(write.call);
            write.call
        });
    }
}

/// As `writes.drain(start..end)`, whose iterator would take more code.
fn remove_range(writes: &mut Vec<QueuedWrite>, start: usize, end: usize) {
    if start < end {
        writes.copy_within(end.., start);
        writes.truncate(writes.len() - (end - start));
    }
}

/// The queue of each resource that has an unfinished call.
#[derive(Debug, Default)]
pub struct WriteQueues(Vec<Vec<WriteQueue>>);

impl WriteQueues {
    /// The queue of `resource`, which is created if it is absent.
    pub fn get_queue(&mut self, resource: TextHash) -> Option<&mut WriteQueue> {
        let bucket = self.get_bucket(resource)?;
        let index =
            bucket.iter().position(|queue| queue.resource == resource).unwrap_or_else(|| {
                bucket.push(WriteQueue { resource, ..WriteQueue::default() });
                bucket.len() - 1
            });
        bucket.get_mut(index)
    }

    /// Removes `call`, which will send nothing more.
    pub fn remove_call(&mut self, resource: TextHash, call: CallId, wakeups: &mut Vec<CallId>) {
        if let Some(queue) = self.get_queue(resource) {
            if let Some(index) = queue.find_call(call) {
                remove_range(&mut queue.writes, index, index + 1);
            }
            queue.release_lock(call, wakeups);
        }
        if let Some(bucket) = self.get_bucket(resource)
            && let Some(index) = bucket.iter().position(|queue| queue.writes.is_empty())
        {
            bucket.swap_remove(index);
        }
    }

    fn get_bucket(&mut self, resource: TextHash) -> Option<&mut Vec<WriteQueue>> {
        while self.0.len() < BUCKET_COUNT {
            self.0.push(Vec::new());
        }
        self.0.get_mut(resource as u64 as usize % BUCKET_COUNT)
    }
}
