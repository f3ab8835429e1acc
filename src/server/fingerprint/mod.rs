//! Identifies a request by its method, URL and canonical body.
//!
//! A fingerprint is compared only within one `(scope, key)`, so a deliberate collision only
//! replays the same user's own response. The hash is therefore XXH3-128 rather than a
//! cryptographic one. Fingerprints are stored: the canonical form must never change.

mod form;
mod json;
mod number;
mod string;

use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

pub(super) use self::json::strip_byte_order_mark;
pub use self::json::{JsonError, MAX_JSON_DEPTH, canonicalize_json};
use super::problem::Problem;

/// Returns 32 hexadecimal digits. `target` is the path and query of the URL.
///
/// The canonical form ignores member order, whitespace, escapes and number notation in JSON; field
/// order and escapes in a URL-encoded form; and the boundary of a multipart body. Any other body,
/// including a malformed one, is compared byte for byte.
pub fn compute_fingerprint(
    method: &str,
    target: &str,
    content_type: Option<&str>,
    body: &[u8],
) -> Result<String, Problem> {
    let content_type = content_type.unwrap_or_default();
    let (media_type, parameters) = content_type.split_once(';').unwrap_or((content_type, ""));
    let media_type = media_type.trim().to_ascii_lowercase();
    let canonical_body = if media_type.ends_with("/json") || media_type.ends_with("+json") {
        match json::summarize_json(body) {
            Err(JsonError::TooDeep) => return Err(Problem::BodyTooDeep),
            result => result.ok().map(|bytes| (BodyFormat::Json, bytes)),
        }
    } else if media_type == "application/x-www-form-urlencoded" {
        Some((BodyFormat::UrlEncoded, form::canonicalize_url_encoded(body)))
    } else if media_type.starts_with("multipart/") {
        form::summarize_multipart(parameters, body).map(|bytes| (BodyFormat::Multipart, bytes))
    } else {
        None
    };
    let body_digest = match canonical_body.filter(|_| !body.is_empty()) {
        Some((format, bytes)) => xxh3_128_with_seed(&bytes, format as u64),
        None => xxh3_128_with_seed(body, BodyFormat::Opaque as u64),
    };
    let method = method.to_ascii_uppercase();
    let parts = [&body_digest.to_le_bytes(), method.as_bytes(), b" ", target.as_bytes()];
    Ok(format!("{:032x}", xxh3_128(&parts.concat())))
}

/// The hash seed, which separates the canonical forms from each other.
enum BodyFormat {
    Opaque = 0,
    Json = 1,
    UrlEncoded = 2,
    Multipart = 3,
}
