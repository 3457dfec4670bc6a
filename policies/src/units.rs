//! Sizes and times as `pulsar-admin` spells them.

use std::time::Duration;

const SIZE_UNITS: &[(&str, i64)] =
    &[("", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("t", 1 << 40)];

const DAY: i64 = 86_400_000;
const TIME_UNITS: &[(&str, i64)] = &[
    ("ms", 1),
    ("", 1000),
    ("s", 1000),
    ("m", 60_000),
    ("h", 3_600_000),
    ("d", DAY),
    ("w", 7 * DAY),
    ("y", 365 * DAY),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidQuantity {
    #[error("expected a size such as 100, 10M, 16G or 3T")]
    Size,
    #[error("expected a time such as 500ms, 10s, 10m, 5h, 3d or 2w")]
    Time,
    #[error("it must be more than zero")]
    NotPositive,
    #[error("it is too large")]
    TooLarge,
}

/// In bytes. The units are powers of 1,024.
pub fn parse_signed_size(text: &str) -> Result<i64, InvalidQuantity> {
    parse(text, SIZE_UNITS, InvalidQuantity::Size)
}

/// In milliseconds. A bare number counts seconds.
pub fn parse_signed_duration(text: &str) -> Result<i64, InvalidQuantity> {
    parse(text, TIME_UNITS, InvalidQuantity::Time)
}

pub fn parse_size(text: &str) -> Result<u64, InvalidQuantity> {
    positive(parse_signed_size(text)?)
}

pub fn parse_duration(text: &str) -> Result<Duration, InvalidQuantity> {
    positive(parse_signed_duration(text)?).map(Duration::from_millis)
}

fn parse(
    text: &str,
    units: &[(&str, i64)],
    invalid: InvalidQuantity,
) -> Result<i64, InvalidQuantity> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    let (number, (_, scale)) = number.trim_end().parse::<i64>().ok().zip(scale).ok_or(invalid)?;
    number.checked_mul(*scale).ok_or(InvalidQuantity::TooLarge)
}

fn positive(number: i64) -> Result<u64, InvalidQuantity> {
    if number > 0 { Ok(number as u64) } else { Err(InvalidQuantity::NotPositive) }
}
