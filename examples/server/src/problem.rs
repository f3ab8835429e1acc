//! Every error response is `application/problem+json` (RFC 9457).

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Map, Value};
use steadfetch::server::{self, ResponseHead};

/// The media type of a [`Problem`].
pub const CONTENT_TYPE: &str = "application/problem+json";

/// An error that is safe to return to the caller.
#[derive(Debug)]
pub struct Problem {
    head: ResponseHead,
    members: Map<String, Value>,
}

impl Problem {
    /// `code` is machine-readable and stable; `detail` is human-readable and states the fix.
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let headers = vec![("content-type".to_owned(), CONTENT_TYPE.to_owned())];
        Self { head: ResponseHead { status: status.as_u16(), headers }, members: Map::new() }
            .with_member("type", "about:blank")
            .with_member("title", status.canonical_reason().unwrap_or("Error"))
            .with_member("status", status.as_u16())
            .with_member("code", code)
            .with_member("detail", detail.into())
    }

    /// A 400.
    pub fn bad_request(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, detail)
    }

    /// A 429 with `Retry-After`.
    pub fn rate_limited(delay_seconds: u32) -> Self {
        let detail = format!("The rate limit is exceeded. Retry after {delay_seconds} s.");
        let mut problem = Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail);
        problem.head.headers.push(("retry-after".to_owned(), delay_seconds.to_string()));
        problem
    }

    /// A 500. The cause goes to the log and never to the caller.
    pub fn from_internal_error(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "request failed");
        server::Problem::Internal.into()
    }

    /// Adds a member to the body.
    pub fn with_member(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.members.insert(name.to_owned(), value.into());
        self
    }

    /// Returns the HTTP status.
    pub fn get_status(&self) -> u16 {
        self.head.status
    }

    /// Converts a 500 from the idempotency store to the protocol's 503. A 504 is unchanged.
    pub fn into_store_failure(self) -> Self {
        if self.head.status == 500 { server::Problem::StoreUnavailable.into() } else { self }
    }

    /// Returns the head and the JSON body.
    pub fn into_parts(self) -> (ResponseHead, String) {
        (self.head, Value::Object(self.members).to_string())
    }
}

impl From<server::Problem> for Problem {
    fn from(problem: server::Problem) -> Self {
        let members = serde_json::from_str(&problem.to_json()).unwrap_or_default();
        Self { head: problem.to_head(), members }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (head, body) = self.into_parts();
        create_response(head, body)
    }
}

/// Builds a response. An invalid status or header in `head` gives a 500.
pub fn create_response(head: ResponseHead, body: String) -> Response {
    let mut builder = Response::builder().status(head.status);
    for (name, value) in head.headers {
        builder = builder.header(name, value);
    }
    builder
        .body(body.into())
        .unwrap_or_else(|error| Problem::from_internal_error(error).into_response())
}
