//! Parses the `Idempotency-Key` header.

use sha2::{Digest, Sha256};

use super::problem::Problem;

/// The request header that carries the key.
pub const KEY_HEADER: &str = "idempotency-key";

/// The maximum number of characters in a key.
pub const MAX_KEY_LENGTH: usize = 255;

/// Parses a bare key (`k`) or an RFC 9651 string (`"k"`); both forms give the same key.
///
/// `header` is the field value, with repeated fields joined by `", "`. A parsed key parses to
/// itself, so a resolution query that names either form finds the same record.
pub fn parse_key(header: Option<&str>) -> Result<String, Problem> {
    let value = header.ok_or(Problem::KeyMissing)?.trim_matches([' ', '\t']);
    let reject_key = |rule| Err(Problem::KeyInvalid(rule));
    if value.contains(", ") {
        return reject_key("must be sent once, and must not contain a comma followed by a space");
    }
    let key = match value.strip_prefix('"').map(unquote_string) {
        None => value.to_owned(),
        Some(Some(key)) => key,
        Some(None) => return reject_key("has an unbalanced quote or an invalid escape sequence"),
    };
    if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return reject_key("must contain only printable ASCII characters");
    }
    if !(1..=MAX_KEY_LENGTH).contains(&key.len()) {
        return reject_key("must have 1 to 255 characters");
    }
    if key.starts_with([' ', '"']) || key.ends_with(' ') {
        return reject_key("must not start with a quote, or start or end with a space");
    }
    Ok(key)
}

/// Like [`parse_key`], but returns `None` for a PUT or DELETE without a key. HTTP defines those
/// methods as idempotent, so clients repeat them without one.
pub fn parse_request_key(method: &str, header: Option<&str>) -> Result<Option<String>, Problem> {
    match (method, header) {
        ("PUT" | "DELETE", None) => Ok(None),
        _ => parse_key(header).map(Some),
    }
}

/// Returns 32 hexadecimal digits that identify `(scope, key)`, for a provider that sees all
/// scopes as one account. Providers retain this value, so its derivation must never change.
pub fn derive_scoped_key(scope: &str, key: &str) -> String {
    let digest = Sha256::digest(format!("{}:{scope}:{key}", scope.len()));
    digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// Decodes the part of an RFC 9651 string that follows its opening quote.
fn unquote_string(quoted: &str) -> Option<String> {
    let mut text = String::new();
    let mut characters = quoted.chars();
    loop {
        match characters.next()? {
            '"' => return characters.next().is_none().then_some(text),
            '\\' => text.push(characters.next().filter(|next| matches!(next, '"' | '\\'))?),
            character => text.push(character),
        }
    }
}
