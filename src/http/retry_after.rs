//! The delay that a response requests, in any of the headers that servers use for it.

use super::date::parse_date;
use super::headers::{HeaderName, ResponseHeader, parse_header};
use super::time::{Millis, SECOND, max};

/// No server requests a delay of 31 years, so a reset above this is seconds since the epoch.
const EPOCH_SECONDS: f64 = 1e9;

/// Without a 429 or a count of remaining requests, a reset time may have nothing to do with the
/// failure. A short one costs little to obey; a long one would fail the call.
const MAX_UNCONFIRMED_RESET: Millis = 10.0 * SECOND;

/// A reset above this is milliseconds since the epoch.
const EPOCH_MILLIS: f64 = 1e12;

/// The delay that `headers` request, or `None` if they hold no valid one. `is_rate_limited`: the
/// status is 429.
pub fn parse_retry_after(
    headers: &[ResponseHeader],
    is_rate_limited: bool,
    wall_time: Millis,
) -> Option<Millis> {
    let reader = DelayReader { headers, wall_time };
    reader.read_retry_after().or_else(|| reader.read_quota_delay(is_rate_limited))
}

/// The time until an exhausted quota resets. `Retry-After` is ignored: on a 202 it is a poll interval.
pub fn parse_quota_delay(headers: &[ResponseHeader], wall_time: Millis) -> Option<Millis> {
    DelayReader { headers, wall_time }.read_quota_delay(false)
}

/// A response's headers, and the time at which they arrived.
struct DelayReader<'a> {
    headers: &'a [ResponseHeader],
    wall_time: Millis,
}

impl DelayReader<'_> {
    fn read_retry_after(&self) -> Option<Millis> {
        self.read_number(HeaderName::RetryAfterMs)
            .or_else(|| Some(self.read_number(HeaderName::RetryAfter)? * SECOND))
            .or_else(|| self.get_delay_until(self.read_date(HeaderName::RetryAfter)?))
    }

    fn read_quota_delay(&self, is_rate_limited: bool) -> Option<Millis> {
        use HeaderName::*;
        parse_header(self.headers, Ratelimit, &|text| parse_quota_reset(text, is_rate_limited))
            .map(|seconds| seconds * SECOND)
            .or_else(|| self.read_reset(RatelimitRemaining, RatelimitReset, is_rate_limited))
            .or_else(|| self.read_reset(XRatelimitRemaining, XRatelimitReset, is_rate_limited))
    }

    /// A reset time comes with every response, but is a delay only once the quota is exhausted.
    fn read_reset(
        &self,
        remaining: HeaderName,
        reset: HeaderName,
        is_rate_limited: bool,
    ) -> Option<Millis> {
        let is_exhausted = match self.read_number(remaining) {
            Some(count) if count > 0.0 => return None,
            count => is_rate_limited || count.is_some(),
        };
        let delay = match self.read_number(reset) {
            Some(millis) if millis > EPOCH_MILLIS => self.get_delay_until(millis)?,
            Some(seconds) if seconds > EPOCH_SECONDS => self.get_delay_until(seconds * SECOND)?,
            Some(seconds) => seconds * SECOND,
            None => self.get_delay_until(self.read_date(reset)?)?,
        };
        (is_exhausted || delay <= MAX_UNCONFIRMED_RESET).then_some(delay)
    }

    fn get_delay_until(&self, instant: Millis) -> Option<Millis> {
        // The server's own clock is the one that its dates are written on.
        let delay = instant - self.read_date(HeaderName::Date).unwrap_or(self.wall_time);
        (delay >= 0.0).then_some(delay)
    }

    fn read_number(&self, name: HeaderName) -> Option<f64> {
        parse_header(self.headers, name, &parse_largest)
    }

    fn read_date(&self, name: HeaderName) -> Option<Millis> {
        parse_header(self.headers, name, &parse_date)
    }
}

/// An unsigned decimal number, with nothing but spaces around it.
fn parse_number(text: &[u8]) -> Option<f64> {
    // `scale` is 1 until the decimal point, and then the divisor of the next digit.
    let (mut value, mut has_digit, mut scale) = (0.0, false, 1.0);
    for &byte in text.trim_ascii() {
        let digit = f64::from(byte.wrapping_sub(b'0'));
        match byte {
            b'0'..=b'9' if scale > 1.0 => (value, scale) = (value + digit / scale, scale * 10.0),
            b'0'..=b'9' => (value, has_digit) = (value * 10.0 + digit, true),
            b'.' if has_digit && scale == 1.0 => scale = 10.0,
            _ => return None,
        }
    }
    has_digit.then_some(value)
}

/// The parts of `text` before and after its first separator, which may be absent.
fn split_once(text: &[u8], is_separator: fn(&u8) -> bool) -> (&[u8], Option<&[u8]>) {
    let index = text.iter().position(is_separator).unwrap_or(text.len());
    (text.get(..index).unwrap_or_default(), text.get(index + 1..))
}

/// The largest of a list of numbers, which is how a header sent twice reads.
fn parse_largest(text: &[u8]) -> Option<f64> {
    let (mut largest, mut rest) = (0.0, Some(text));
    while let Some(text) = rest {
        let item;
        (item, rest) = split_once(text, |&byte| byte == b',');
        largest = max(largest, parse_number(item)?);
    }
    Some(largest)
}

/// The seconds until every exhausted quota of a `RateLimit` header resets. It reads both
/// `"api";r=0;t=12, "day";r=5;t=900` and `limit=10, remaining=0, reset=12`.
fn parse_quota_reset(text: &[u8], is_rate_limited: bool) -> Option<f64> {
    let (mut longest, mut reset, mut is_exhausted) = (None, None, is_rate_limited);
    let mut rest = Some(text);
    // A part with no value is the name of the next quota. An empty one after `text` ends the last.
    loop {
        let (part, tail) = split_once(rest.unwrap_or_default(), |byte| matches!(byte, b',' | b';'));
        let (name, value) = split_once(part.trim_ascii(), |&byte| byte == b'=');
        let has_name = |word: &[u8]| name.eq_ignore_ascii_case(word);
        match value {
            Some(count) if has_name(b"r") || has_name(b"remaining") => {
                is_exhausted = parse_number(count) == Some(0.0)
            }
            Some(seconds) if has_name(b"t") || has_name(b"reset") => reset = parse_number(seconds),
            Some(_) => {}
            None => {
                if is_exhausted && let Some(seconds) = reset {
                    longest = Some(max(seconds, longest.unwrap_or(0.0)));
                }
                (reset, is_exhausted) = (None, is_rate_limited);
            }
        }
        if rest.is_none() {
            return longest;
        }
        rest = tail;
    }
}
