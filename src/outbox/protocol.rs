//! What a [`Sender`](super::Sender) receives and returns in each transaction.

use super::entry::{EntryState, TaskKind};
use super::lease::{Lease, SenderId};
use super::queue::Sequence;
use crate::http::outcome::Outcome;
use crate::http::time::Millis;
use crate::wire::{macro_rules_derive, wire_type};

/// The stored state of a queue, apart from its entries.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SharedState {
    /// Set while a tab is sending.
    pub lease: Option<Lease>,
    /// A 401 has paused the queue.
    pub is_unauthorized: bool,
}

/// The inputs that the host supplies to a transaction.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TransactionEnvironment {
    /// The time, in epoch ms.
    pub now: Millis,
    /// Uniform in `0..1`.
    pub random: f64,
    /// This tab's id.
    pub sender_id: SenderId,
    /// A sender whose Web Lock has been released, or 0.
    pub ended_sender_id: SenderId,
    /// For how long the server retains a key, if the client sets that.
    pub ttl: Option<Millis>,
    /// The client has `idempotency.resolve`.
    pub can_resolve: bool,
    /// The queue's user is the one who last signed in, in any tab.
    pub is_signed_in: bool,
    /// The browser reports that it is offline.
    pub is_offline: bool,
    /// `flush()` was called, the browser came online or the page has just loaded.
    pub should_resume: bool,
    /// The outbox was closed, or this tab's user has changed.
    pub is_closing: bool,
}

/// A request to start once the transaction has committed.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
    /// The entry that it is made for.
    pub sequence: Sequence,
    /// Which request to make.
    pub kind: TaskKind,
    /// The key's outcome before this task.
    pub prior_outcome: Outcome,
}

/// An entry's new state.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// The entry.
    pub sequence: Sequence,
    /// The state to store.
    pub state: EntryState,
    /// The change applies a task's report, so the task's response must be stored with it.
    pub has_result: bool,
}

/// What a queue is doing.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Every partition is empty or blocked.
    #[default]
    Idle,
    /// Every entry that could be sent has failed since the last `flush()`, or must be delayed.
    Waiting,
    /// An entry is due or in flight, and has not failed.
    Draining,
    /// The user has signed out, or the server responded with 401.
    Paused,
}

/// What a transaction must store, and what follows it.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The entries to store, in order.
    pub changes: Vec<Change>,
    /// The new shared state.
    pub shared_state: SharedState,
    /// False if nothing needs to be stored.
    pub has_changes: bool,
    /// The tasks to start after the commit.
    pub tasks: Vec<Task>,
    /// The entries whose running tasks must be aborted.
    pub cancellations: Vec<Sequence>,
    /// What the queue is doing.
    pub activity: Activity,
}
