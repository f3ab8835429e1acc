//! Reports the outcome of a key to a client, and makes "no effect" final by closing the key.
//!
//! A read alone cannot prove that a request had no effect, because it may still be in transit.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::fingerprint::strip_byte_order_mark;
use super::key::parse_key;
use super::problem::Problem;
use super::record::{Effects, Record, ResponseHead, State, compute_expiry};

/// The body of a resolution request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolveQuery {
    /// The parsed key.
    pub key: String,
    /// The time since the client first sent the key.
    pub age_ms: u64,
}

impl ResolveQuery {
    /// Parses the JSON `{ key, ageMs }`.
    pub fn from_json(body: &[u8]) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            key: String,
            age_ms: f64,
        }
        match serde_json::from_slice(strip_byte_order_mark(body)) {
            Ok(Fields { key, age_ms }) if age_ms >= 0.0 => {
                Ok(Self { key: parse_key(Some(&key))?, age_ms: age_ms as u64 })
            }
            _ => Err(Problem::QueryInvalid),
        }
    }
}

/// The outcome of a key, as it is reported to the client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyState {
    /// The key has a stored response with this head.
    Completed(ResponseHead),
    /// A request holds the lease.
    Running,
    /// A request may have had an effect, and stored no response.
    Interrupted,
    /// The key had no effect and can no longer be used.
    Closed,
    /// The key is older than the retention, so its record may have been deleted.
    Expired,
}

impl KeyState {
    /// Returns the JSON body of the 200 response. `stored_body` is used only for a completed key.
    pub fn to_json(&self, stored_body: &[u8]) -> String {
        let state = match self {
            Self::Completed(head) => {
                let response = serialize_response(head, stored_body);
                return json!({ "state": "completed", "response": response }).to_string();
            }
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Closed => "closed",
            Self::Expired => "expired",
        };
        json!({ "state": state }).to_string()
    }
}

/// The next step for a resolution request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// Report this state.
    Report(KeyState),
    /// Insert this record, or replace the existing one by compare-and-swap, then report
    /// [`KeyState::Closed`]. If the write conflicts, read the record and decide again.
    Close(Record),
}

/// Decides the response to `query`, given the `existing` record. `token` must be unique.
pub fn decide_resolution(
    query: &ResolveQuery,
    existing: Option<&Record>,
    token: &str,
    now_ms: u64,
    retention_ms: u64,
) -> Resolution {
    let state = existing.filter(|record| !record.is_expired(now_ms)).map(|record| &record.state);
    Resolution::Report(match state {
        Some(State::Completed(head)) => KeyState::Completed(head.to_replay()),
        Some(State::Closed) => KeyState::Closed,
        Some(State::Running { lease_expires_at, .. }) if *lease_expires_at > now_ms => {
            KeyState::Running
        }
        // Replacing the record fences the holder of an expired lease: its transaction rolls back.
        None | Some(State::Running { effects: Effects::Transaction, .. }) => {
            if query.age_ms < retention_ms {
                return Resolution::Close(Record {
                    token: token.to_owned(),
                    fingerprint: String::new(),
                    expires_at: compute_expiry(now_ms, retention_ms),
                    state: State::Closed,
                });
            }
            KeyState::Expired
        }
        Some(State::Running { .. } | State::Interrupted { .. }) => KeyState::Interrupted,
    })
}

fn serialize_response(head: &ResponseHead, body: &[u8]) -> serde_json::Value {
    let mut headers = BTreeMap::<&str, String>::new();
    for (name, value) in &head.headers {
        headers
            .entry(name)
            .and_modify(|list| list.extend([", ", value]))
            .or_insert_with(|| value.clone());
    }
    match str::from_utf8(body) {
        Ok(text) => json!({ "status": head.status, "headers": headers, "body": text }),
        Err(_) => {
            let text = BASE64_STANDARD.encode(body);
            json!({ "status": head.status, "headers": headers, "body": text, "encoding": "base64" })
        }
    }
}
