//! The authenticated user. Keys and payments belong to a user.
//!
//! **This is the one part to replace for production.** The example has no authentication, so it
//! trusts a header. Read the user from your session or token instead.

use axum::extract::FromRequestParts;
use axum::http::HeaderName;
use axum::http::request::Parts;

use crate::problem::Problem;

/// Names the user. Without it, the user is `demo`.
pub const HEADER: HeaderName = HeaderName::from_static("x-demo-user");

/// A user's id. It holds no colon, so `user:key` is never ambiguous.
#[derive(Clone, Debug)]
pub struct User(String);

impl User {
    /// Validates an id.
    pub fn from_id(id: &str) -> Result<Self, Problem> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
        if (1..=64).contains(&id.len()) && id.chars().all(is_allowed) {
            return Ok(Self(id.to_owned()));
        }
        Err(Problem::bad_request(
            "user_invalid",
            "X-Demo-User must be 1 to 64 letters, digits or any of - _ . @",
        ))
    }

    /// Returns the id.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<S: Sync> FromRequestParts<S> for User {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let id = parts.headers.get(HEADER);
        Self::from_id(id.map_or("demo", |id| id.to_str().unwrap_or_default()))
    }
}
