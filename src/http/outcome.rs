//! What is known about a request's effect, and why a call or a run failed.
//!
//! The enums are `repr(u32)` because wasm masks a narrower value wherever it is passed.

use crate::wire::{macro_rules_derive, wire_type};

/// What the server may have done, over every attempt with one idempotency key.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Outcome {
    /// The server never received the request.
    #[default]
    NotSent,
    /// The server rejected the request.
    Rejected,
    /// The server may have applied the request.
    Unknown,
    /// The server applied the request.
    Applied,
}

/// What one attempt proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum AttemptOutcome {
    /// This attempt was rejected, which proves nothing about earlier ones.
    Rejected,
    /// The key's stored result is a rejection, so no attempt with the key was applied.
    FinalRejection,
    /// This attempt may have been applied.
    Unknown,
    /// The request was applied.
    Applied,
}

impl Outcome {
    /// The outcome once `attempt` is included. `Unknown` persists until the key's own result arrives.
    #[must_use]
    pub fn include_attempt(self, attempt: AttemptOutcome) -> Self {
        match attempt {
            AttemptOutcome::FinalRejection if self == Self::Unknown => Self::Rejected,
            AttemptOutcome::Rejected | AttemptOutcome::FinalRejection => self.max(Self::Rejected),
            AttemptOutcome::Unknown => self.max(Self::Unknown),
            AttemptOutcome::Applied => Self::Applied,
        }
    }

    /// Returns true if sending the request with a new key could duplicate its effect.
    pub fn may_be_applied(self) -> bool {
        self >= Self::Unknown
    }
}

/// Why a call or a run failed.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ErrorKind {
    /// The status was 400 or more, or the request was still in progress.
    Http,
    /// An attempt or the whole call exceeded its time limit.
    Timeout,
    /// No response arrived, or its body was truncated.
    Network,
    /// The caller cancelled, or `scope` changed before the first attempt.
    Aborted,
    /// The body could not be parsed, or failed its schema.
    Parse,
    /// The body exceeded `maxResponseSize`.
    TooLarge,
    /// A JSON request received an HTML document, or a write's redirect hid its result.
    UnexpectedResponse,
    /// A circuit breaker refused the call.
    CircuitOpen,
    /// A queue had reached its limit.
    QueueFull,
    /// A later PUT or DELETE to the same URL was sent.
    Superseded,
    /// The operation is running, or has only just succeeded.
    Busy,
    /// The operation runs once, and has succeeded.
    Done,
    /// An earlier write is unresolved, and this request is not a repeat of it.
    Unresolved,
    /// IndexedDB failed.
    Storage,
    /// The caller's own code threw.
    Callback,
    /// An option, URL, header or body is invalid.
    Invalid,
    /// The wasm module trapped, as it does when it is out of memory.
    Internal,
}
