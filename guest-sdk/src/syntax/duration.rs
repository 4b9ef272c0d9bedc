//! Durations as Go writes them, such as `90s` and `1h30m`.

use std::fmt;
use std::time::Duration;

const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Why a text is not a duration.
#[derive(Debug, PartialEq, Eq)]
pub struct DurationError {
    text: String,
    why: &'static str,
}

impl fmt::Display for DurationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a duration such as 90s or 1h30m: {}", self.text, self.why)
    }
}

impl std::error::Error for DurationError {}

/// Parses a duration that is not negative. One longer than 584 years is cut to that.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let bad = |why| DurationError { text: text.to_owned(), why };
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    match rest {
        "0" => return Ok(Duration::ZERO),
        "" => return Err(bad("it is empty")),
        _ if rest.starts_with('-') => return Err(bad("it is negative")),
        _ => {}
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0u128;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(bad("expected a number"));
        }
        let Some(&(_, scale)) = UNITS.iter().find(|(name, _)| *name == unit) else {
            return Err(bad("each number needs one of the units ns, us, ms, s, m and h"));
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let part = digits(fraction) * scale / 10u128.pow(fraction.len() as u32);
        nanos = nanos.saturating_add(digits(whole).saturating_mul(scale)).saturating_add(part);
        rest = tail;
    }
    Ok(Duration::from_nanos(u64::try_from(nanos).unwrap_or(u64::MAX)))
}

fn digits(text: &str) -> u128 {
    text.bytes().fold(0, |sum: u128, digit| sum.saturating_mul(10).saturating_add(u128::from(digit - b'0')))
}
