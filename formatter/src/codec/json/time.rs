//! How each writer spells a date or a time. Values are nanoseconds since 1970, or since midnight.
//! A spelling's number is noted, and so is frozen.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use lakebed_protocol::wire;

use super::number::put;
use super::scalar::{Candidates, candidates};
use crate::codec::scalars::{NANOS_PER_DAY, NANOS_PER_SECOND, TimeUnit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Date,
    TimeOfDay(TimeUnit),
    Timestamp(TimeUnit),
}

// A spelling: one of these forms, then four bits of digits, twelve of the zone's minutes in
// zigzag, and then flags.
/// An integer in the schema's unit.
const COUNT: u64 = 0;
/// Java's `Instant`: `1700000000.123456789`. The nanoseconds count forward, before 1970 too.
const SECONDS: u64 = 1;
/// Java's local types: `[2023,11,14,1,2,3]`.
const PARTS: u64 = 2;
/// RFC 3339, as Go writes it.
const ZONED: u64 = 3;
/// ISO 8601 without a zone: a date, a time of day, or both.
const LOCAL: u64 = 4;
/// RFC 3339 with `+00:00` for UTC, as Python writes it.
const OFFSET: u64 = 5;
/// ISO 8601 that ends at the minute.
const MINUTES: u64 = 6;
const FORM_MASK: u64 = 7;
/// Of the fraction of a second. 0 means as few as it needs.
const DIGITS_SHIFT: u32 = 3;
const ZONE_SHIFT: u32 = 7;
const ZONE_MASK: u64 = 0xfff;
/// A space stands for the `T`, as in SQL and Python's `str`.
const SPACE: u64 = 1 << 19;
/// `+0000`, as Jackson before 2.11 and `strftime` write it.
const NO_COLON: u64 = 1 << 20;
/// `+00`, as PostgreSQL writes it.
const HOURS_ONLY: u64 = 1 << 21;

/// Whether only a reading that follows writers may note this spelling. Earlier releases replay
/// the rows of all other readings, and do not know it.
pub(super) fn is_later_spelling(spelling: u64) -> bool {
    spelling >= SPACE
}

/// What a token says.
pub(super) struct Reading {
    pub(super) nanos: i128,
    /// The spellings that may give the token back.
    pub(super) spellings: Candidates,
}

impl Reading {
    fn new<const N: usize>(nanos: i128, spellings: [u64; N]) -> Self {
        Self { nanos, spellings: candidates(spellings) }
    }
}

impl Kind {
    fn nanos_per_count(self) -> i128 {
        match self {
            Self::Date => NANOS_PER_DAY,
            Self::TimeOfDay(unit) | Self::Timestamp(unit) => match unit {
                TimeUnit::Millis => 1_000_000,
                TimeUnit::Micros => 1000,
                TimeUnit::Nanos => 1,
            },
        }
    }
}

fn nanos_of(time: NaiveDateTime) -> i128 {
    i128::from(time.and_utc().timestamp()) * NANOS_PER_SECOND + i128::from(time.nanosecond())
}

fn from_nanos(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
    Some(DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32)?.naive_utc())
}

/// Returns `None` for a token that is no time of this kind, in any known spelling.
pub(super) fn read(kind: Kind, token: &str) -> Option<Reading> {
    if let Some(text) = token.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
        return read_text(kind, text);
    }
    if let Some(parts) = token.strip_prefix('[').and_then(|parts| parts.strip_suffix(']')) {
        let parts = parts
            .split(',')
            .take(8)
            .map(|part| part.trim().parse().ok())
            .collect::<Option<Vec<u32>>>()?;
        return Some(Reading::new(nanos_of(from_parts(kind, &parts)?), [PARTS]));
    }
    match token.parse::<i64>() {
        Ok(count) => Some(Reading::new(i128::from(count) * kind.nanos_per_count(), [COUNT])),
        Err(_) if matches!(kind, Kind::Timestamp(_)) => {
            Some(Reading::new(read_seconds(token)?, [SECONDS]))
        }
        Err(_) => None,
    }
}

fn read_seconds(token: &str) -> Option<i128> {
    match token
        .split_once('.')
        .filter(|(_, nanos)| nanos.len() == 9)
        .map(|(seconds, nanos)| (seconds.parse::<i64>(), nanos.parse::<u32>()))
    {
        Some((Ok(seconds), Ok(nanos))) => {
            Some(i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos))
        }
        _ => super::number::read_decimal(token, 9),
    }
}

fn from_parts(kind: Kind, parts: &[u32]) -> Option<NaiveDateTime> {
    let (date, time) = match (kind, parts) {
        (Kind::TimeOfDay(_), _) => (DateTime::UNIX_EPOCH.date_naive(), parts),
        (_, [year, month, day, time @ ..]) => {
            (NaiveDate::from_ymd_opt((*year).try_into().ok()?, *month, *day)?, time)
        }
        _ => return None,
    };
    let part = |index: usize| time.get(index).copied().unwrap_or(0);
    date.and_hms_nano_opt(part(0), part(1), part(2), part(3)).filter(|_| time.len() <= 4)
}

fn read_text(kind: Kind, text: &str) -> Option<Reading> {
    let digits = text
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.bytes().take(9).take_while(u8::is_ascii_digit).count());
    let space = if text.as_bytes().get(10) == Some(&b' ') { SPACE } else { 0 };
    let spellings = |form: u64| [form | space, form | space | (digits as u64) << DIGITS_SHIFT];
    if let Kind::TimeOfDay(_) = kind {
        return Some(Reading::new(
            nanos_of(DateTime::UNIX_EPOCH.date_naive().and_time(text.parse().ok()?)),
            spellings(LOCAL),
        ));
    }
    let in_zone = |zoned: DateTime<FixedOffset>, form: u64| {
        // A date is the day in its own zone.
        let time = if kind == Kind::Date { zoned.naive_local() } else { zoned.naive_utc() };
        let zone = wire::zigzag((zoned.offset().local_minus_utc() / 60).into());
        Reading::new(nanos_of(time), spellings(form | zone << ZONE_SHIFT))
    };
    if let Ok(zoned) = DateTime::parse_from_rfc3339(text) {
        return Some(in_zone(zoned, if text.ends_with("+00:00") { OFFSET } else { ZONED }));
    }
    if let Ok(time) = NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M") {
        return Some(Reading::new(nanos_of(time), [MINUTES]));
    }
    let local = text
        .parse()
        .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN)));
    let (local, zone) = local.map(|local| (local, "")).ok().or_else(|| split_zone(text))?;
    if zone.is_empty() {
        return Some(Reading::new(nanos_of(local), spellings(LOCAL)));
    }
    let (offset, form) = read_zone(zone)?;
    Some(in_zone(local.and_local_timezone(offset).single()?, form))
}

/// Reads a date and a time of day with `T` or a space between them, and returns what follows.
fn split_zone(text: &str) -> Option<(NaiveDateTime, &str)> {
    let (date, rest) = text.split_once(['T', ' '])?;
    let is_of_clock = |c: char| c.is_ascii_digit() || matches!(c, ':' | '.');
    let (clock, zone) = rest.split_at(rest.find(|c| !is_of_clock(c)).unwrap_or(rest.len()));
    Some((date.parse::<NaiveDate>().ok()?.and_time(clock.parse().ok()?), zone.trim_start()))
}

/// Reads a zone's offset, and returns it with its form and flags. Java and Go may put the zone's
/// name after it, as `[Europe/Paris]` and ` CET`.
fn read_zone(zone: &str) -> Option<(FixedOffset, u64)> {
    let is_name = |name: &str| {
        name.starts_with('[') && name.ends_with(']')
            || name
                .strip_prefix(' ')
                .is_some_and(|name| name.bytes().all(|c| c.is_ascii_uppercase()))
    };
    let (offset, name) = zone.split_at(zone.find(['[', ' ']).unwrap_or(zone.len()));
    if !name.is_empty() && !is_name(name) {
        return None;
    }
    let (sign, digits) = match offset.as_bytes() {
        b"Z" | b"UTC" => return Some((FixedOffset::east_opt(0)?, ZONED)),
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    let (hours, minutes, flag) = match *digits {
        [a, b] => ([a, b], *b"00", HOURS_ONLY),
        [a, b, c, d] => ([a, b], [c, d], NO_COLON),
        [a, b, b':', c, d] => ([a, b], [c, d], 0),
        _ => return None,
    };
    let number = |pair: [u8; 2]| {
        let [tens, ones] = pair.map(|digit| char::from(digit).to_digit(10));
        Some((tens? * 10 + ones?) as i32).filter(|number| *number < 60)
    };
    let seconds = sign * (number(hours)? * 60 + number(minutes)?) * 60;
    Some((FixedOffset::east_opt(seconds)?, OFFSET | flag))
}

/// Writes nothing for a value that the spelling cannot show.
pub(super) fn write(out: &mut Vec<u8>, kind: Kind, nanos: i128, spelling: u64) -> Option<()> {
    let digits = (spelling >> DIGITS_SHIFT & 15) as usize;
    let between = if spelling & SPACE == 0 { 'T' } else { ' ' };
    match spelling & FORM_MASK {
        COUNT => out.extend_from_slice(
            itoa::Buffer::new().format(nanos / kind.nanos_per_count()).as_bytes(),
        ),
        SECONDS if nanos == 0 => put(out, "0.0"),
        SECONDS => put(
            out,
            format_args!(
                "{}.{:09}",
                nanos.div_euclid(NANOS_PER_SECOND),
                nanos.rem_euclid(NANOS_PER_SECOND)
            ),
        ),
        MINUTES => put(out, from_nanos(nanos)?.format("\"%Y-%m-%dT%H:%M\"")),
        PARTS => write_parts(out, kind, from_nanos(nanos)?),
        form @ (ZONED | OFFSET) => {
            let zone = FixedOffset::east_opt(
                wire::unzigzag(spelling >> ZONE_SHIFT & ZONE_MASK)
                    .checked_mul(60)?
                    .try_into()
                    .ok()?,
            )?;
            let time = from_nanos(nanos)?;
            let local = if kind == Kind::Date { time } else { time.checked_add_offset(zone)? };
            put(out, format_args!("\"{}{between}{}", local.date(), clock(local, digits)));
            if form == ZONED && zone.local_minus_utc() == 0 {
                put(out, "Z\"")
            } else if spelling & (NO_COLON | HOURS_ONLY) == 0 {
                put(out, format_args!("{zone}\""))
            } else {
                let zone = zone.to_string();
                let (hours, minutes) = zone.split_once(':')?;
                let minutes = if spelling & HOURS_ONLY == 0 { minutes } else { "" };
                put(out, format_args!("{hours}{minutes}\""))
            }
        }
        _ => match (kind, from_nanos(nanos)?) {
            (Kind::Date, time) => put(out, format_args!("\"{}\"", time.date())),
            (Kind::TimeOfDay(_), time) => put(out, format_args!("\"{}\"", clock(time, digits))),
            (Kind::Timestamp(_), time) => {
                put(out, format_args!("\"{}{between}{}\"", time.date(), clock(time, digits)))
            }
        },
    }
    Some(())
}

/// Java leaves out the seconds and the nanoseconds, from the end, where they are zero.
fn write_parts(out: &mut Vec<u8>, kind: Kind, time: NaiveDateTime) {
    let parts = [
        time.year() as u32,
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
        time.nanosecond(),
    ];
    let end = parts.iter().rposition(|part| *part != 0).map_or(0, |last| last + 1).max(5);
    let shown = match kind {
        Kind::Date => 0..3,
        Kind::TimeOfDay(_) => 3..end,
        Kind::Timestamp(_) => 0..end,
    };
    let parts: Vec<_> = parts[shown].iter().map(u32::to_string).collect();
    put(out, format_args!("[{}]", parts.join(",")));
}

fn clock(time: NaiveDateTime, digits: usize) -> String {
    let fraction = format!("{:09}", time.nanosecond());
    let fraction =
        if digits == 0 { fraction.trim_end_matches('0') } else { &fraction[..digits.min(9)] };
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{:02}:{:02}:{:02}{point}{fraction}", time.hour(), time.minute(), time.second())
}
