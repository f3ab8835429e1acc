//! Classifies a response. Whether to retry, and when, is decided in `call`.

use super::headers::{HeaderName, ResponseHeader, get_boolean_header};
use super::outcome::AttemptOutcome;
use super::retry_after::{parse_quota_delay, parse_retry_after};
use super::time::Millis;
use crate::wire::{macro_rules_derive, wire_type};

const REPLAY_HEADERS: [HeaderName; 4] = [
    HeaderName::IdempotentReplayed,
    HeaderName::IdempotencyReplayed,
    HeaderName::XIdempotentReplayed,
    HeaderName::XIdempotencyReplayed,
];

/// What the caller's `idempotency.classify` returned.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResponseClassification {
    /// The key's first request is still in progress.
    InProgress,
    /// This is the key's stored result.
    Final,
}

/// What the host recognised in a body. The body itself never enters wasm memory.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BodyKind {
    /// It is unread or empty, or it only restates the status.
    #[default]
    Uninformative,
    /// It has a known server's wording for a request that is still in progress.
    InProgress,
    /// It is an HTML document, and the request asked for JSON.
    UnexpectedHtml,
    /// Anything else.
    Other,
}

/// A response's status line and headers, as the host received them.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResponseHead {
    /// The status; 0 for an opaque response.
    pub status: u16,
    /// A redirect was followed.
    pub is_redirected: bool,
    /// The status is 401, or the caller's `isUnauthorized` returned true.
    pub is_unauthorized: bool,
    /// The request asked for JSON, and the Content-Type is HTML.
    pub has_unexpected_type: bool,
    /// Whether `retry.statuses` lists the status, if that option is set.
    pub is_listed_status: Option<bool>,
    /// The headers that affect a decision.
    pub headers: Vec<ResponseHeader>,
}

/// Everything that is known about one response.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ResponseMetadata {
    /// The status; 0 for an opaque response.
    pub status: u16,
    /// A redirect was followed, so the first server may have applied the request.
    pub is_redirected: bool,
    /// The credentials were refused.
    pub is_unauthorized: bool,
    /// The replay header's value: false for a key's first stored response, true for its replays.
    pub is_replayed: Option<bool>,
    /// The value of `Stripe-Should-Retry` or `X-Should-Retry`.
    pub should_retry: Option<bool>,
    /// The minimum delay that the server requested.
    pub retry_after: Option<Millis>,
    /// The time until the rate limit resets, if the headers show that no request remains.
    pub quota_reset: Option<Millis>,
    /// Whether `retry.statuses` lists the status, if that option is set.
    pub is_listed_status: Option<bool>,
    /// What `classify` returned.
    pub classification: Option<ResponseClassification>,
    /// What the body is.
    pub body: BodyKind,
}

/// What is known about the request that a response belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestContext {
    /// It is not a read.
    pub is_write: bool,
    /// It carries a key, which the server may or may not support.
    pub has_key: bool,
    /// The caller has declared that the server supports its key.
    pub supports_key: bool,
    /// An earlier attempt with its key has an unknown outcome.
    pub has_unanswered_attempt: bool,
    /// It is in an operation, and the caller has not set `redirect: 'follow'`.
    pub distrusts_redirects: bool,
}

impl ResponseMetadata {
    /// Parses `head`. Until the body is read, the Content-Type decides whether it is HTML.
    pub fn parse(head: &ResponseHead, wall_time: Millis) -> Self {
        let retry_headers = [HeaderName::StripeShouldRetry, HeaderName::XShouldRetry];
        Self {
            status: head.status,
            is_redirected: head.is_redirected,
            is_unauthorized: head.is_unauthorized,
            is_replayed: get_boolean_header(&head.headers, &REPLAY_HEADERS),
            should_retry: get_boolean_header(&head.headers, &retry_headers),
            retry_after: parse_retry_after(&head.headers, head.status == 429, wall_time),
            quota_reset: parse_quota_delay(&head.headers, wall_time),
            is_listed_status: head.is_listed_status,
            classification: None,
            body: if head.has_unexpected_type {
                BodyKind::UnexpectedHtml
            } else {
                BodyKind::Uninformative
            },
        }
    }

    /// Returns true if the status alone fails the call.
    pub fn is_error(&self) -> bool {
        self.status >= 400
    }

    /// Returns true if the status is a 4xx.
    pub fn is_client_error(&self) -> bool {
        matches!(self.status, 400..=499)
    }

    /// Returns true if the status reports a fault of the server rather than of the request.
    pub fn is_outage(&self) -> bool {
        // Cloudflare reports an unreachable origin as 520 to 530.
        matches!(self.status, 502..=504 | 520..=530)
    }

    /// Returns true if a retry with the same idempotency key would replay this response.
    pub fn is_replay(&self) -> bool {
        self.is_replayed == Some(true) || self.classification == Some(ResponseClassification::Final)
    }

    /// Returns true if this is the key's own result, replayed or not.
    pub fn is_stored(&self) -> bool {
        self.is_replayed.is_some() || self.is_replay()
    }

    /// Returns true if the server declined to process the request, so that any method may be retried.
    pub fn is_unprocessed(&self) -> bool {
        matches!(self.status, 425 | 429) && !self.is_redirected
    }

    /// Returns true if the response states that the key's first request is still in progress.
    pub fn states_in_progress(&self, request: RequestContext) -> bool {
        let indicates_progress = (self.is_client_error() && self.body == BodyKind::InProgress)
            || (request.supports_key && self.status == 423);
        self.classification == Some(ResponseClassification::InProgress)
            || (request.has_key && indicates_progress && !self.is_stored())
    }

    /// Returns true if the key's first request may still be in progress.
    pub fn is_in_progress(&self, request: RequestContext) -> bool {
        let explains_conflict = self.body == BodyKind::Other
            && self.retry_after.is_none()
            && !request.has_unanswered_attempt;
        self.states_in_progress(request)
            || (request.supports_key
                && self.status == 409
                && !self.is_stored()
                && !explains_conflict)
    }

    /// Returns true if the status reports success, but the response is probably not the API's.
    pub fn is_unexpected(&self, request: RequestContext) -> bool {
        // A 301, 302 or 303 turns the write into a GET, whose status is then 200.
        let may_be_get = request.distrusts_redirects && self.is_redirected && self.status == 200;
        let is_suspect = self.body == BodyKind::UnexpectedHtml || (request.is_write && may_be_get);
        !self.is_error() && (self.is_unauthorized || (is_suspect && !self.is_stored()))
    }

    /// Returns true if another attempt could receive a better response.
    pub fn is_transient(&self) -> bool {
        let is_transient_status = match self.status {
            413 => self.retry_after.is_some(),
            status => matches!(status, 408 | 425 | 429 | 500..) && !self.is_unsupported(),
        };
        self.is_listed_status.unwrap_or(is_transient_status || self.should_retry == Some(true))
    }

    /// What this response proves about the effect of `request`.
    #[inline(never)]
    pub fn classify_outcome(&self, request: RequestContext) -> AttemptOutcome {
        // A gateway sends 408 and 499 whether or not the server behind it has committed.
        let is_timeout = request.is_write && matches!(self.status, 408 | 499);
        let is_rejection = (self.is_client_error() && !is_timeout)
            || self.is_unsupported()
            || (self.is_unauthorized && !self.is_error());
        let is_final = self.classification == Some(ResponseClassification::Final)
            || (self.is_client_error() && self.is_stored());
        if self.is_in_progress(request) {
            AttemptOutcome::Unknown
        } else if matches!(self.status, 200..=299) && !self.is_unexpected(request) {
            AttemptOutcome::Applied
        } else if !is_rejection || self.is_redirected {
            // Even a stored 500 may follow a commit.
            AttemptOutcome::Unknown
        } else if request.supports_key && is_final {
            AttemptOutcome::FinalRejection
        } else {
            AttemptOutcome::Rejected
        }
    }

    fn is_unsupported(&self) -> bool {
        matches!(self.status, 501 | 505)
    }
}
