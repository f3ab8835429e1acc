//! The events that a [`Call`](super::Call) takes, and the commands that it returns.

use super::credentials::CredentialChange;
use crate::http::key::RetryWindow;
use crate::http::outcome::{ErrorKind, Outcome};
use crate::http::response::{BodyKind, ResponseClassification, ResponseHead};
use crate::http::time::Millis;
use crate::wire::{macro_rules_derive, wire_type};

/// Identifies a running call.
pub type CallId = u32;

/// A 53-bit hash that stands for a string, such as a URL with its scope.
pub type TextHash = f64;

/// The clocks and other inputs at the time of an event.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Environment {
    /// The monotonic clock, which may stop while the device sleeps.
    pub now: Millis,
    /// The wall clock, which may jump.
    pub wall_time: Millis,
    /// Uniform in `0..1`.
    pub random: f64,
    /// The browser reports that it is offline. It may be wrong, and the host reads it only once
    /// the call has had a `Tick` or a `NetworkError`.
    pub is_offline: bool,
}

/// Something that happened to a call.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Debug, PartialEq)]
pub enum CallEvent {
    /// The call's timer fired, or another call woke it. A spurious tick is harmless.
    Tick,
    /// The browser reports that it is online again.
    Online,
    /// The call must end now: its signal aborted, or a command failed.
    Failed {
        /// The kind of the call's error.
        kind: ErrorKind,
    },
    /// The body is available, and the key is generated or claimed.
    Ready {
        /// The size of the body, in bytes.
        upload_size: f64,
        /// The outcome of earlier calls with this key, where a journal has recorded it.
        prior_outcome: Option<Outcome>,
        /// The key's retry window, where a journal has recorded it.
        retry_window: Option<RetryWindow>,
    },
    /// `PrepareHeaders` is complete.
    HeadersPrepared {
        /// How `Authorization` compares with the value that the call last used.
        credentials: CredentialChange,
        /// Identifies the URL and user, if that depended on these headers.
        resource: Option<TextHash>,
        /// Identifies the user, if that depended on these headers.
        user_hash: Option<TextHash>,
    },
    /// `PrepareHeaders` found that `scope` has changed.
    ScopeChanged,
    /// A request, or `ResolveKey`, received a response.
    ResponseReceived {
        /// Its status and headers.
        head: ResponseHead,
    },
    /// More of the request's or the response's body has been transferred.
    TransferProgress {
        /// The number of bytes since the previous report.
        byte_count: f64,
        /// When the last of them was transferred.
        time: Millis,
        /// They complete the request's body.
        ends_upload: bool,
    },
    /// A request or a body met a network error.
    NetworkError,
    /// `ReadBody` is complete.
    BodyRead {
        /// What the body is.
        body: BodyKind,
    },
    /// The body exceeds `maxResponseSize`.
    BodyTooLarge,
    /// `RunClassify` is complete.
    Classified {
        /// What `classify` returned.
        classification: Option<ResponseClassification>,
    },
    /// `RunRetryCallbacks` is complete.
    RetryDecided {
        /// Whether to retry.
        should_retry: bool,
        /// The caller's delay, which replaces the backoff.
        delay: Option<Millis>,
    },
    /// `ResolveKey` found that the key was never used, and now cannot be.
    KeyClosed,
    /// `RunAfterResponse` or `RefreshCredentials` is complete, or `ResolveKey` was inconclusive.
    Completed,
}

/// Why a call is waiting.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    /// An attempt failed.
    Backoff,
    /// The server requested a delay.
    Server,
    /// The key's first request may still be in progress.
    InProgress,
    /// The browser is offline.
    Offline,
    /// A circuit breaker is open.
    Breaker,
    /// Credentials are being refreshed.
    Unauthorized,
    /// The rate limiter is pacing the call.
    RateLimit,
    /// Earlier calls must go first.
    Queue,
}

/// Why a failed call was not retried, where the error's kind does not show that.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The last response may mean that the request is still in progress.
    InProgress,
    /// The server is not known to support keys, or to still have this one.
    NotIdempotent,
    /// The `Retry-After` delay exceeds the call's remaining time.
    DelayTooLong,
    /// The origin's retry budget is exhausted.
    BudgetExhausted,
    /// Another user is signed in.
    UserChanged,
    /// Resolution closed the key.
    KeyClosed,
}

/// How a call ended.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallResult {
    /// Why it failed; absent on success.
    pub kind: Option<ErrorKind>,
    /// What the server may have done.
    pub outcome: Outcome,
    /// Why it was not retried.
    pub stop_reason: Option<StopReason>,
    /// When to call again, on the wall clock.
    pub retry_at: Option<Millis>,
    /// The call ended on an error status, and resolving with it would not hide an unknown outcome.
    pub is_response_deliverable: bool,
    /// The limit that was exceeded, if `kind` is `Timeout`.
    pub exceeded_limit: TimeLimit,
}

/// One of a call's time limits.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeLimit {
    /// It is `totalTimeout` rather than `timeout`.
    pub is_total: bool,
    /// Its value.
    pub duration: Millis,
}

/// What the host does next. Every command but `Continue` and a hedge abandons the previous one.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallCommand {
    /// Go on with the previous command.
    Continue,
    /// Check `scope`, and compute the headers for the next attempt.
    PrepareHeaders,
    /// Send the request.
    Send {
        /// It is a second copy of the running attempt.
        is_hedge: bool,
        /// The time until the attempt's deadline.
        time_left: Millis,
        /// Skip the HTTP cache, which may hold the failure or queue a hedge behind the first copy.
        bypasses_cache: bool,
    },
    /// Read the response's body.
    ReadBody,
    /// Run `idempotency.classify`.
    RunClassify,
    /// Run the `afterResponse` hooks.
    RunAfterResponse,
    /// Run `retry.shouldRetry` and `retry.delay`.
    RunRetryCallbacks {
        /// The attempt's failure.
        kind: ErrorKind,
        /// Whether the call would retry by default.
        would_retry: bool,
    },
    /// Wait for a run of `onUnauthorized`.
    RefreshCredentials {
        /// The id of the run to start; absent to join the latest one.
        new_run: Option<u32>,
    },
    /// Ask the server what became of the key.
    ResolveKey {
        /// The time since the key was first sent.
        age: Millis,
    },
    /// Do nothing until the next event.
    Wait {
        /// Why.
        reason: WaitReason,
        /// For how long; 0 if that is not known.
        delay: Millis,
    },
    /// The call is over.
    Finish {
        /// How it ended.
        result: CallResult,
    },
}
