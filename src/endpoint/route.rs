//! Route names. `/orders/17` and `/orders/18` fail together, so they share a breaker.
//!
//! Normalizing too little does less harm: the origin's breaker still sees those routes fail,
//! while normalizing too much would let a failing route delay a healthy one.

use crate::wire::Text;

/// Deeper segments are left out, which bounds a name's length.
const MAX_SEGMENTS: usize = 16;

/// No word in a path is this long.
const MAX_WORD_LENGTH: usize = 64;

const SLASH: u16 = b'/' as u16;
const ID_PLACEHOLDER: [u16; 3] = [b':' as u16, b'i' as u16, b'd' as u16];

/// The origin followed by the path, with `:id` for each segment that looks like an id.
pub fn get_route_name(origin: &Text, path: &Text) -> Text {
    // A placeholder is at most two code units longer than its id, so this is the only allocation.
    let mut name = Vec::with_capacity(origin.0.len() + path.0.len() + 2 * MAX_SEGMENTS);
    name.extend_from_slice(&origin.0);
    for (index, segment) in path.0.split(|&unit| unit == SLASH).take(MAX_SEGMENTS).enumerate() {
        if index > 0 {
            name.extend_from_slice(&[SLASH]);
        }
        name.extend_from_slice(if is_id(segment) { &ID_PLACEHOLDER } else { segment });
    }
    Text(name)
}

/// Numbers, UUIDs, hashes, tokens and e-mail addresses are ids; `v2` and `oauth2` are not.
#[inline(never)]
fn is_id(segment: &[u16]) -> bool {
    let (mut digit_count, mut has_uppercase, mut is_email) = (0, false, false);
    // A parsed URL's path is ASCII.
    for byte in segment.iter().map(|&unit| unit as u8) {
        digit_count += usize::from(byte.is_ascii_digit());
        has_uppercase |= byte.is_ascii_uppercase();
        is_email |= byte == b'@';
    }
    let length = segment.len();
    is_email
        || length > MAX_WORD_LENGTH
        || (digit_count > 0 && (digit_count == length || (has_uppercase && length >= 16)))
        || (digit_count >= 3 && length >= 6)
}
