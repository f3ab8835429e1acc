//! The error responses of the protocol, as `application/problem+json` (RFC 9457).

use serde_json::json;

use super::fingerprint::MAX_JSON_DEPTH;
use super::record::{REPLAYED_HEADER, ResponseHead};
use super::scope::MAX_SCOPE_BYTES;

/// A response that is sent instead of the handler's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// 400: the request has no key.
    KeyMissing,
    /// 400: the key violates the given rule.
    KeyInvalid(&'static str),
    /// 400: the JSON body is nested deeper than [`MAX_JSON_DEPTH`].
    BodyTooDeep,
    /// 400: the connection closed before the body was complete.
    BodyIncomplete,
    /// 400: the body of a resolution query is malformed.
    QueryInvalid,
    /// 401: the request is not authenticated.
    ScopeMissing,
    /// 401: the request is authenticated as a different user than it declares.
    ScopeMismatch,
    /// 405: a resolution query used a method other than POST.
    MethodNotAllowed,
    /// 409: another request holds the lease.
    KeyInUse,
    /// 410: resolution closed the key.
    KeyClosed,
    /// 413: the body is larger than the given number of bytes.
    BodyTooLarge(u64),
    /// 422: the key belongs to a request with a different fingerprint.
    KeyReused,
    /// 500: an earlier request may have had an effect, and the handler cannot safely run again.
    KeyInterrupted,
    /// 500: the authenticated scope cannot be stored.
    ScopeInvalid,
    /// 500: the handler or another callback failed.
    Internal,
    /// 503: the store failed, timed out or returned an unreadable record.
    StoreUnavailable,
    /// 504: the request exceeded the given timeout in milliseconds.
    DeadlineExceeded(u64),
}

impl Problem {
    /// Returns the HTTP status.
    pub fn get_status(self) -> u16 {
        self.get_status_fields().0
    }

    /// Returns the stable identifier in the body's `code` member.
    pub fn get_code(self) -> &'static str {
        self.get_status_fields().2
    }

    /// Returns the status and the headers.
    pub fn to_head(self) -> ResponseHead {
        let extra_header = match self {
            Self::KeyInUse | Self::StoreUnavailable => Some(("retry-after", "1")),
            Self::KeyClosed => Some((REPLAYED_HEADER, "true")),
            Self::KeyInterrupted => Some(("x-should-retry", "false")),
            Self::MethodNotAllowed => Some(("allow", "POST")),
            _ => None,
        };
        let headers = [("content-type", "application/problem+json"), ("cache-control", "no-store")]
            .into_iter()
            .chain(extra_header)
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        ResponseHead { status: self.get_status(), headers: headers.collect() }
    }

    /// Returns the JSON body.
    pub fn to_json(self) -> String {
        let (status, title, code) = self.get_status_fields();
        let detail = self.format_detail();
        json!({ "type": "about:blank", "title": title, "status": status, "code": code, "detail": detail })
            .to_string()
    }

    /// Returns the message in the body's `detail` member.
    pub fn format_detail(self) -> String {
        match self {
            Self::KeyMissing => "The Idempotency-Key header is required. Send a new UUID for each \
                write, and the same one on each retry."
                .into(),
            Self::KeyInvalid(rule) => format!("The idempotency key {rule}."),
            Self::BodyTooDeep => {
                format!("The JSON body exceeds the nesting limit of {MAX_JSON_DEPTH} levels.")
            }
            Self::BodyIncomplete => "The request body was not received completely.".into(),
            Self::QueryInvalid => "The body must be a JSON object with a string `key` and a \
                non-negative number `ageMs`."
                .into(),
            Self::ScopeMissing => "The request is not authenticated.".into(),
            Self::ScopeMismatch => {
                "The Idempotency-Scope header does not match the authenticated user.".into()
            }
            Self::MethodNotAllowed => "Key resolution requires the POST method.".into(),
            Self::KeyInUse => {
                "A request with this idempotency key is in progress. Retry with the same key."
                    .into()
            }
            Self::KeyClosed => "This idempotency key was closed by resolution and had no effect. \
                Use a new key."
                .into(),
            Self::BodyTooLarge(limit) => {
                format!("The request body exceeds the limit of {limit} bytes.")
            }
            Self::KeyReused => "This idempotency key was used with a different method, URL or \
                body. Use a new key for a new request."
                .into(),
            Self::KeyInterrupted => "An earlier request with this idempotency key was interrupted \
                and may have had an effect. It will not be run again."
                .into(),
            Self::ScopeInvalid => format!(
                "The authenticated scope exceeds {MAX_SCOPE_BYTES} bytes or contains a NUL character."
            ),
            Self::Internal => "The server failed while processing the request.".into(),
            Self::StoreUnavailable => {
                "The idempotency store is unavailable. Retry with the same key.".into()
            }
            Self::DeadlineExceeded(timeout_ms) => format!(
                "The request exceeded its timeout of {timeout_ms} ms. Retry with the same key."
            ),
        }
    }

    /// Returns the status, its reason phrase and the code.
    fn get_status_fields(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::KeyMissing => (400, "Bad Request", "key_missing"),
            Self::KeyInvalid(_) => (400, "Bad Request", "key_invalid"),
            Self::BodyTooDeep => (400, "Bad Request", "body_too_deep"),
            Self::BodyIncomplete => (400, "Bad Request", "body_incomplete"),
            Self::QueryInvalid => (400, "Bad Request", "query_invalid"),
            Self::ScopeMissing => (401, "Unauthorized", "scope_missing"),
            Self::ScopeMismatch => (401, "Unauthorized", "scope_mismatch"),
            Self::MethodNotAllowed => (405, "Method Not Allowed", "method_not_allowed"),
            Self::KeyInUse => (409, "Conflict", "key_in_use"),
            Self::KeyClosed => (410, "Gone", "key_closed"),
            Self::BodyTooLarge(_) => (413, "Content Too Large", "body_too_large"),
            Self::KeyReused => (422, "Unprocessable Content", "key_reused"),
            Self::KeyInterrupted => (500, "Internal Server Error", "key_interrupted"),
            Self::ScopeInvalid => (500, "Internal Server Error", "scope_invalid"),
            Self::Internal => (500, "Internal Server Error", "internal"),
            Self::StoreUnavailable => (503, "Service Unavailable", "store_unavailable"),
            Self::DeadlineExceeded(_) => (504, "Gateway Timeout", "deadline_exceeded"),
        }
    }
}
