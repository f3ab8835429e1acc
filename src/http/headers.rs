//! The response headers that affect a decision. The host passes only these across the boundary.

use crate::wire::{Text, macro_rules_derive, wire_type};

/// A header's name. In TypeScript, each variant is the header's lower-case name.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is its header's name")]
pub enum HeaderName {
    IdempotentReplayed,
    IdempotencyReplayed,
    XIdempotentReplayed,
    XIdempotencyReplayed,
    Ratelimit,
    RatelimitRemaining,
    RatelimitReset,
    XRatelimitRemaining,
    XRatelimitReset,
    RetryAfter,
    RetryAfterMs,
    StripeShouldRetry,
    XShouldRetry,
    Date,
}

/// One header of a response.
#[macro_rules_derive(wire_type!)]
#[derive(Clone, Debug, PartialEq)]
pub struct ResponseHeader {
    /// Its name.
    pub name: HeaderName,
    /// Its value. A header that was sent twice has its values joined by a comma.
    pub value: Text,
}

/// Applies `parse` to the value of the header called `name`, if there is one.
pub fn parse_header(
    headers: &[ResponseHeader],
    name: HeaderName,
    parse: &dyn Fn(&[u8]) -> Option<f64>,
) -> Option<f64> {
    parse(&find_header(headers, name)?.to_latin1())
}

fn find_header(headers: &[ResponseHeader], name: HeaderName) -> Option<&Text> {
    headers.iter().find(|header| header.name == name).map(|header| &header.value)
}

/// The first boolean among the headers called `names`: `true`, `false`, or their structured forms.
pub fn get_boolean_header(headers: &[ResponseHeader], names: &[HeaderName]) -> Option<bool> {
    names.iter().find_map(|&name| {
        // A header that was sent twice reads as a list, so only its start counts.
        let [first, second, ..] = *find_header(headers, name)?.0 else { return None };
        match [first as u8, second as u8] {
            [b't' | b'T', b'r' | b'R'] | [b'?', b'1'] => Some(true),
            [b'f' | b'F', b'a' | b'A'] | [b'?', b'0'] => Some(false),
            _ => None,
        }
    })
}
