//! Dates in headers. `Date.parse` reads the zoneless form as local time and `-1` as a date, and
//! the `httpdate` crate would add an eighth to the bundle.

use super::time::{Millis, SECOND};

const MONTHS: [[u8; 3]; 12] = [
    *b"jan", *b"feb", *b"mar", *b"apr", *b"may", *b"jun", *b"jul", *b"aug", *b"sep", *b"oct",
    *b"nov", *b"dec",
];

/// The characters of `GMT`, `UTC`, `Z` and an offset of zero.
const UTC_ZONE_BYTES: &[u8] = b"GMTUCZgmtucz +-:0";

/// Milliseconds since the epoch, for any of these, in any letter case:
///
/// - `Tue, 05 Jan 2027 09:03:07 GMT`
/// - `Tuesday, 05-Jan-27 09:03:07 GMT`
/// - `Tue Jan  5 09:03:07 2027`
/// - `2027-01-05T09:03:07Z`
///
/// A zone other than UTC gives `None`. Of a header sent twice, the first date counts.
pub fn parse_date(text: &[u8]) -> Option<Millis> {
    let mut numbers = [0u32; 6];
    let (mut count, mut month, mut is_month_first) = (0, 0, false);
    let mut word = [0u8; 3];
    let mut rest = text;
    // The month is a name or a sixth number.
    while count < if month == 0 { 6 } else { 5 } {
        let (&byte, tail) = rest.split_first()?;
        rest = tail;
        if byte.is_ascii_digit() {
            let number = numbers.get_mut(count)?;
            *number = (*number * 10 + u32::from(byte - b'0')).min(10_000);
            count += usize::from(!tail.first().is_some_and(u8::is_ascii_digit));
        }
        word = [word[1], word[2], byte.to_ascii_lowercase()];
        if let Some(index) = MONTHS.iter().position(|name| *name == word) {
            (month, is_month_first) = (index as u32 + 1, count == 0);
        }
    }
    let [a, b, c, d, e, f] = numbers;
    let [year, month, day, hour, minute, second] = match (month, is_month_first) {
        (0, _) => [a, b, c, d, e, f],
        (_, true) => [e, month, a, b, c, d],
        (_, false) => [b, month, a, c, d, e],
    };
    let year = match year {
        0..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    };
    let is_valid = matches!(
        (year, month, day, hour, minute, second),
        (1970..10_000, 1..=12, 1..=31, 0..24, 0..60, 0..=60)
    );
    (is_valid && is_utc(rest)).then(|| {
        let seconds = (hour * 60 + minute) * 60 + second;
        (f64::from(count_days_since_epoch(year, month, day)) * 86_400.0 + f64::from(seconds))
            * SECOND
    })
}

/// Returns true if what follows the time, past any fraction of a second, names no zone but UTC.
fn is_utc(rest: &[u8]) -> bool {
    let mut is_fraction = true;
    for byte in rest {
        is_fraction &= matches!(byte, b'.' | b'0'..=b'9');
        if !is_fraction && !UTC_ZONE_BYTES.iter().any(|allowed| allowed == byte) {
            return *byte == b',';
        }
    }
    true
}

fn count_days_since_epoch(year: u32, month: u32, day: u32) -> u32 {
    // Counting years from March puts the leap day last, and the other months follow a 153-day cycle.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let leap_days = year / 4 - year / 100 + year / 400;
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 719_469
}
