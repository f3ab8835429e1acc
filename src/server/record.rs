//! The stored state of one `(scope, key)`, and its versioned serialization.

use serde::{Deserialize, Serialize};

use super::problem::Problem;

/// The response header that marks a stored response: `false` the first time, `true` afterwards.
pub const REPLAYED_HEADER: &str = "idempotent-replayed";

/// The serialization format that [`Record::to_json`] writes.
const FORMAT_VERSION: u32 = 1;

/// The upper bound of the time for which a record outlives its retention.
const MAX_EXPIRY_MARGIN_MS: u64 = 10 * 60 * 1000;

/// What a handler does, which determines whether it can run again after a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effects {
    /// Effects that can be neither rolled back nor repeated.
    #[default]
    External,
    /// Effects that are deduplicated downstream by the key.
    Idempotent,
    /// Effects that commit in the same transaction as the stored response.
    Transaction,
}

/// The status and headers of a response. The host stores the body beside the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResponseHead {
    /// The HTTP status.
    pub status: u16,
    /// Names and values. Stored names are lowercase.
    pub headers: Vec<(String, String)>,
}

impl ResponseHead {
    /// Returns a copy with `Idempotent-Replayed: true`.
    pub fn to_replay(&self) -> Self {
        let mut head = self.clone();
        head.headers.push((REPLAYED_HEADER.to_owned(), "true".to_owned()));
        head
    }
}

/// The state of a key. The serialized names are part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum State {
    /// A request reserved the key. After its lease has expired, it may have crashed.
    Running {
        /// The handler's declaration.
        effects: Effects,
        /// The end of the lease, in milliseconds since the Unix epoch.
        lease_expires_at: u64,
        /// Whether an earlier holder of the key may have had an effect.
        was_interrupted: bool,
    },
    /// The handler failed and may have had an effect.
    Interrupted {
        /// The handler's declaration.
        effects: Effects,
    },
    /// The key has its final response.
    Completed(ResponseHead),
    /// Resolution made the key unusable before it had an effect.
    Closed,
}

/// The stored value of one `(scope, key)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The fencing token: unique to the request that wrote the record.
    pub token: String,
    /// The fingerprint of the request. It is empty for a closed key.
    pub fingerprint: String,
    /// When the record may be deleted, in milliseconds since the Unix epoch.
    pub expires_at: u64,
    /// The state.
    pub state: State,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    record: T,
}

impl Record {
    /// Returns the value for compare-and-swap. It differs for every write to a key, so a holder
    /// that cannot tell whether its commit succeeded cannot delete its own completed record.
    pub fn get_version(&self) -> String {
        let suffix = match self.state {
            State::Running { .. } => ".running",
            State::Interrupted { .. } => ".interrupted",
            State::Completed(_) => ".completed",
            State::Closed => ".closed",
        };
        [&self.token, suffix].concat()
    }

    /// Serializes the record as JSON, with its format version.
    pub fn to_json(&self) -> String {
        // Serialization of strings, integers and sequences cannot fail.
        serde_json::to_string(&Envelope { format: FORMAT_VERSION, record: self })
            .unwrap_or_default()
    }

    /// Parses the output of [`Record::to_json`]. A corrupt record, or one in a newer format, is an
    /// error and must not be treated as absent: its request may have had an effect.
    pub fn from_json(data: &str) -> Result<Self, Problem> {
        match serde_json::from_str(data) {
            Ok(Envelope { format: FORMAT_VERSION, record }) => Ok(record),
            _ => Err(Problem::StoreUnavailable),
        }
    }

    pub(super) fn is_expired(&self, now_ms: u64) -> bool {
        self.expires_at <= now_ms
    }
}

/// Returns when a record created at `now_ms` may be deleted. The margin covers clock skew and a
/// resolution query that is delayed in transit, whose `ageMs` then understates the key's age.
pub(super) fn compute_expiry(now_ms: u64, retention_ms: u64) -> u64 {
    let margin_ms = (retention_ms / 10).min(MAX_EXPIRY_MARGIN_MS);
    now_ms.saturating_add(retention_ms).saturating_add(margin_ms)
}
