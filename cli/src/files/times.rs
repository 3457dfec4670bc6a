//! Dates and times as people write them. A time without a zone is UTC.

use chrono::{DateTime, Datelike, FixedOffset, Month, NaiveDate, NaiveDateTime, NaiveTime};

pub(super) const NANOS_PER_DAY: i128 = 86_400_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// Both in nanoseconds since 1970.
    Date(i128),
    Timestamp(i128),
    /// Its year has two digits, and so no century.
    Unplaced,
}

/// With a `format`, that alone reads a date whose day and month could be taken for each other.
pub(super) fn read(text: &str, is_day_first: bool, format: Option<&str>) -> Option<Moment> {
    if let Some(format) = format {
        let time = DateTime::parse_from_str(text, format).map(|time| time.naive_utc());
        // `%Y` would take 24 for the year 24.
        let placed =
            |date: NaiveDate, moment| if date.year() < 100 { Moment::Unplaced } else { moment };
        if let Ok(time) = time.or_else(|_| NaiveDateTime::parse_from_str(text, format)) {
            return Some(placed(time.date(), Moment::Timestamp(nanos_of(time))));
        }
        if let Ok((date, rest)) = NaiveDate::parse_and_remainder(text, format) {
            return Some(placed(date, with_time(date, rest)?));
        }
    }
    let (first, rest) = word(text)?;
    let (mark, rest) = marks(rest)?;
    let (second, rest) = word(rest)?;
    let (second_mark, rest) = marks(rest)?;
    let (third, rest) = word(rest)?;

    let is_name = |word: &str| word.starts_with(char::is_alphabetic);
    let is_numeric = mark == second_mark && ["-", "/", "."].contains(&mark);
    let (year, month, day) = match () {
        _ if is_name(first) => (third, first, second),
        _ if !is_name(second) && !is_numeric => return None,
        _ if first.len() == 4 => (first, second, third),
        _ if is_name(second) => (third, second, first),
        _ if format.is_some() => return None,
        _ if is_day_first || mark == "." => (third, second, first),
        _ => (third, first, second),
    };
    // Without this, a version such as 1.2.10 would pass for a date.
    let is_short =
        year.len() == 2 && (mark == "/" || is_name(month) || month.len() + day.len() == 4);
    let small = |word: &str| word.parse().ok().filter(|_| word.len() <= 2);
    let month = small(month).or_else(|| Some(month.parse::<Month>().ok()?.number_from_month()))?;
    let year = year.parse().ok().filter(|_| year.len() == 4 || is_short)?;
    let moment = with_time(NaiveDate::from_ymd_opt(year, month, small(day)?)?, rest)?;
    Some(if is_short { Moment::Unplaced } else { moment })
}

/// In nanoseconds since midnight, with what follows it.
pub(super) fn time_of_day(text: &str) -> Option<(i128, &str)> {
    let has_half = text.contains(['M', 'm']) && !text.contains("GMT");
    let formats = if has_half { ["%I:%M:%S%.f %p", "%I:%M %p"] } else { ["%H:%M:%S%.f", "%H:%M"] };
    let (time, rest) =
        formats.iter().find_map(|format| NaiveTime::parse_and_remainder(text, format).ok())?;
    Some(((time - NaiveTime::MIN).num_nanoseconds()?.into(), rest))
}

fn with_time(date: NaiveDate, rest: &str) -> Option<Moment> {
    let midnight = nanos_of(date.into());
    if rest.is_empty() {
        return Some(Moment::Date(midnight));
    }
    let (time, zone) = time_of_day(rest.strip_prefix(['T', ' ', ','])?.trim_start())?;
    let offset = match zone.trim_start() {
        "" | "Z" | "UTC" | "GMT" => 0,
        hours if hours.len() == 3 => {
            format!("{hours}:00").parse::<FixedOffset>().ok()?.local_minus_utc()
        }
        zone if zone.len() <= 6 => zone.parse::<FixedOffset>().ok()?.local_minus_utc(),
        _ => return None,
    };
    Some(Moment::Timestamp(midnight + time - i128::from(offset) * 1_000_000_000))
}

fn nanos_of(time: NaiveDateTime) -> i128 {
    let time = time.and_utc();
    i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos())
}

/// Digits, or else letters.
fn word(text: &str) -> Option<(&str, &str)> {
    leading(text, u8::is_ascii_digit).or_else(|| leading(text, u8::is_ascii_alphabetic))
}

fn marks(text: &str) -> Option<(&str, &str)> {
    leading(text, |byte| b"-/., ".contains(byte))
}

fn leading(text: &str, belongs: impl Fn(&u8) -> bool) -> Option<(&str, &str)> {
    let length = text.bytes().take_while(belongs).count();
    (length > 0).then(|| text.split_at(length))
}
