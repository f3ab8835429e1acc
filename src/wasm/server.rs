//! The exports of the server module. They are stateless: a claim crosses the boundary as its
//! encoded record, so a trap loses nothing. js/wasm/server.ts declares the result types.

use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::server::{
    self, Claim, Completion, Effects, HandlerResult, KeyState, Problem, Record, Reservation,
    Resolution, ResolveQuery, ResponseHead,
};

/// A record in the form that a store writes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    version: String,
    data: String,
    expires_at: f64,
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        let expires_at = record.expires_at as f64;
        Self { version: record.get_version(), data: record.to_json(), expires_at }
    }
}

/// The result of an export. Exactly one field is set in JavaScript, named after the variant.
#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Decision {
    /// Send this response.
    Respond { status: u16, headers: Vec<(String, String)>, text: String },
    /// Send this head with the stored body.
    Replay(ResponseHead),
    /// The headers are valid. Without a key, the request is not deduplicated.
    Accept { key: Option<String>, timeout_ms: f64 },
    /// The resolution query is valid.
    Query { key: String, age_ms: f64 },
    /// Write this entry, without a body.
    Write(Entry),
    /// Write this entry, with the response body.
    Store(Entry),
    /// Run the handler.
    Run(bool),
    /// Delete the record.
    Release(bool),
    /// The stored record is corrupt or has a newer format.
    Unreadable(bool),
}

impl From<Problem> for Decision {
    fn from(problem: Problem) -> Self {
        let ResponseHead { status, headers } = problem.to_head();
        Self::Respond { status, headers, text: problem.to_json() }
    }
}

fn serialize_decision(decide: impl FnOnce() -> Result<Decision, Decision>) -> JsValue {
    let (Ok(decision) | Err(decision)) = decide();
    // Strings, numbers and sequences are always serializable.
    serde_wasm_bindgen::to_value(&decision).unwrap_or_default()
}

fn decode_record(data: &str) -> Result<Record, Decision> {
    Record::from_json(data).map_err(|_| Decision::Unreadable(true))
}

fn decode_claim(data: &str) -> Result<Claim, Decision> {
    Claim::from_record(decode_record(data)?).ok_or(Decision::Unreadable(true))
}

fn report_state(state: &KeyState, stored_body: &[u8]) -> Decision {
    let headers = [("content-type", "application/json"), ("cache-control", "no-store")];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    Decision::Respond { status: 200, headers, text: state.to_json(stored_body) }
}

/// Returns the response for a problem that the host detected. `limit` is its bytes or milliseconds.
#[wasm_bindgen(js_name = createProblem)]
pub fn create_problem(code: &str, limit: f64) -> JsValue {
    let problems = [
        Problem::BodyIncomplete,
        Problem::BodyTooDeep,
        Problem::BodyTooLarge(limit as u64),
        Problem::DeadlineExceeded(limit as u64),
        Problem::KeyInUse,
        Problem::MethodNotAllowed,
        Problem::StoreUnavailable,
    ];
    let problem = problems.into_iter().find(|problem| problem.get_code() == code);
    serialize_decision(|| Ok(problem.unwrap_or(Problem::Internal).into()))
}

/// Validates the scope and the key, and computes the handler's timeout.
#[wasm_bindgen(js_name = checkHeaders)]
pub fn check_headers(
    method: &str,
    scope: Option<String>,
    scope_header: Option<String>,
    key_header: Option<String>,
    timeout_header: Option<String>,
    max_timeout_ms: f64,
) -> JsValue {
    serialize_decision(|| {
        server::check_scope(scope.as_deref(), scope_header.as_deref())?;
        let key = server::parse_request_key(method, key_header.as_deref())?;
        let timeout_ms =
            server::compute_timeout_ms(timeout_header.as_deref(), max_timeout_ms as u64);
        Ok(Decision::Accept { key, timeout_ms: timeout_ms as f64 })
    })
}

/// Fingerprints a request, and returns the entry that reserves its key.
#[wasm_bindgen(js_name = createClaim)]
#[allow(clippy::too_many_arguments, reason = "an object costs one crossing for each field")]
pub fn create_claim(
    method: &str,
    target: &str,
    content_type: Option<String>,
    body: &[u8],
    token: String,
    effects: JsValue,
    now_ms: f64,
    timeout_ms: f64,
    max_timeout_ms: f64,
    retention_ms: f64,
) -> JsValue {
    serialize_decision(|| {
        let effects: Effects = serde_wasm_bindgen::from_value(effects).unwrap_or_default();
        let fingerprint =
            server::compute_fingerprint(method, target, content_type.as_deref(), body)?;
        let lease_ms = server::compute_lease_ms(effects, timeout_ms as u64, max_timeout_ms as u64);
        let claim =
            Claim::new(token, fingerprint, effects, now_ms as u64, lease_ms, retention_ms as u64);
        Ok(Decision::Write(claim.to_record().into()))
    })
}

/// See [`server::decide_reservation`].
#[wasm_bindgen(js_name = decideReservation)]
pub fn decide_reservation(claim: &str, existing: &str, now_ms: f64) -> JsValue {
    serialize_decision(|| {
        let (claim, existing) = (decode_claim(claim)?, decode_record(existing)?);
        Ok(match server::decide_reservation(&claim, &existing, now_ms as u64) {
            Reservation::Acquired => Decision::Run(true),
            Reservation::TakeOver(claim) => Decision::Write(claim.to_record().into()),
            Reservation::Replay(head) => Decision::Replay(head),
            Reservation::Reject(problem) => problem.into(),
        })
    })
}

/// See [`server::decide_completion`]. `status` is absent if the handler failed or never started.
#[wasm_bindgen(js_name = decideCompletion)]
pub fn decide_completion(
    claim: &str,
    has_started: bool,
    status: Option<u16>,
    headers: JsValue,
    is_body_too_large: bool,
) -> JsValue {
    let result = match (status, serde_wasm_bindgen::from_value(headers)) {
        _ if !has_started => HandlerResult::NotStarted,
        (Some(status), Ok(headers)) => {
            HandlerResult::Responded { head: ResponseHead { status, headers }, is_body_too_large }
        }
        _ => HandlerResult::Failed,
    };
    serialize_decision(|| {
        Ok(match server::decide_completion(&decode_claim(claim)?, result) {
            Completion::Store(record) => Decision::Store(record.into()),
            Completion::Interrupt(record) => Decision::Write(record.into()),
            Completion::Release => Decision::Release(true),
        })
    })
}

/// See [`server::decide_fenced_response`].
#[wasm_bindgen(js_name = decideFencedResponse)]
pub fn decide_fenced_response(claim: &str, current: Option<String>) -> JsValue {
    serialize_decision(|| {
        let current = current.as_deref().map(decode_record).transpose()?;
        let head = server::decide_fenced_response(&decode_claim(claim)?, current.as_ref())?;
        Ok(Decision::Replay(head))
    })
}

/// Validates the scope and the body of a resolution request.
#[wasm_bindgen(js_name = parseQuery)]
pub fn parse_query(scope: Option<String>, scope_header: Option<String>, body: &[u8]) -> JsValue {
    serialize_decision(|| {
        server::check_scope(scope.as_deref(), scope_header.as_deref())?;
        let ResolveQuery { key, age_ms } = ResolveQuery::from_json(body)?;
        Ok(Decision::Query { key, age_ms: age_ms as f64 })
    })
}

/// See [`server::decide_resolution`]. After a write, the host calls it again with that record.
#[wasm_bindgen(js_name = decideResolution)]
pub fn decide_resolution(
    key: String,
    age_ms: f64,
    existing: Option<String>,
    stored_body: Option<Vec<u8>>,
    token: &str,
    now_ms: f64,
    retention_ms: f64,
) -> JsValue {
    serialize_decision(|| {
        let query = ResolveQuery { key, age_ms: age_ms as u64 };
        let existing = existing.as_deref().map(decode_record).transpose()?;
        let (now_ms, retention_ms) = (now_ms as u64, retention_ms as u64);
        Ok(
            match server::decide_resolution(&query, existing.as_ref(), token, now_ms, retention_ms)
            {
                Resolution::Report(state) => report_state(&state, &stored_body.unwrap_or_default()),
                Resolution::Close(record) => Decision::Write(record.into()),
            },
        )
    })
}

/// See [`server::derive_scoped_key`].
#[wasm_bindgen(js_name = deriveScopedKey)]
pub fn derive_scoped_key(scope: &str, key: &str) -> String {
    server::derive_scoped_key(scope, key)
}
