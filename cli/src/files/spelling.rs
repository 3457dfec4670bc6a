//! `1,234` and `01/02/2024` can each be read in two ways. Other values in the same file may leave
//! only one, and otherwise the user must choose.

use std::sync::Arc;

use super::numbers;
use crate::Result;

/// Whether a comma is the decimal mark, and whether the day comes first.
pub(super) const READINGS: [bool; 2] = [false, true];

/// A file and a line in it.
#[derive(Clone, Debug)]
pub(super) struct Place(pub(super) Arc<str>, pub(super) u64);

#[derive(Clone, Debug)]
pub(super) struct Example {
    pub(super) place: Place,
    pub(super) quoted: String,
}

/// What a value whose readings differ shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clue {
    /// Each with the one reading that it allows.
    Number(bool),
    Date(bool),
    EitherNumber {
        has_comma: bool,
    },
    EitherDate,
    NoCentury,
}

/// `None` is what neither the user nor the values have decided.
#[derive(Clone, Debug, Default)]
pub(super) struct Spelling {
    pub(super) has_decimal_comma: Option<bool>,
    pub(super) is_day_first: Option<bool>,
    pub(super) date_format: Option<String>,
    /// Whether `1.234` has a fraction, unless something says otherwise.
    pub(super) point_is_usual: bool,
    /// Whether `007` may be taken for 7.
    pub(super) drops_zeros: bool,
}

impl Example {
    pub(super) fn says(&self, what: &str) -> String {
        let Self { place: Place(file, line), quoted } = self;
        format!("{file}: line {line}: {quoted} {what}")
    }
}

impl Spelling {
    /// Fails on the first value that stays in doubt.
    pub(super) fn decide(&mut self, clues: &[&(Clue, Example)]) -> Result<()> {
        let proven = |proof: fn(bool) -> Clue| {
            READINGS.map(|one| clues.iter().any(|(clue, _)| *clue == proof(one)))
        };
        let (numbers, dates) = (proven(Clue::Number), proven(Clue::Date));
        // Beside numbers with a point, `1,2` is rather a list.
        let comma = READINGS.into_iter().find(|reading| numbers[usize::from(*reading)]);
        let day_first = Some(dates[1]).filter(|_| dates[0] != dates[1]);
        for (clue, example) in clues {
            let is_in_its_file = |proof: Option<Clue>| {
                clues
                    .iter()
                    .any(|(clue, other)| Some(*clue) == proof && other.place.0 == example.place.0)
            };
            let doubt = match clue {
                Clue::NoCentury => "has no century; give its form, as with --date-format %m/%d/%y",
                Clue::EitherDate if !is_in_its_file(day_first.map(Clue::Date)) => {
                    "may have its day or its month first; give its form, as with --date-format %d/%m/%Y"
                }
                Clue::EitherNumber { has_comma } => {
                    let is_settled = match self.point_is_usual && !has_comma {
                        true => comma != Some(true),
                        false => numbers != [true; 2] && is_in_its_file(comma.map(Clue::Number)),
                    };
                    if is_settled {
                        continue;
                    }
                    "may have thousands or a fraction; give --decimal-mark"
                }
                _ => continue,
            };
            return Err(example.says(doubt).into());
        }
        (self.has_decimal_comma, self.is_day_first) = (self.has_decimal_comma.or(comma), day_first);
        Ok(())
    }
}

/// By the reading that is `decided`, or else by the only one that it has.
pub(super) fn read_one_way<T: PartialEq>(
    decided: Option<bool>,
    read: impl Fn(bool) -> Option<T>,
) -> Option<T> {
    decided.map_or_else(
        || match READINGS.map(&read) {
            [Some(one), Some(other)] => (one == other).then_some(one),
            [one, other] => one.or(other),
        },
        &read,
    )
}

/// What a spreadsheet may have made of a column. It is read as it is written, with a warning.
#[derive(Clone, Copy, Debug)]
pub(super) enum Disguise {
    SerialDate,
    Amount,
}

impl Disguise {
    pub(super) fn of(text: &str) -> Option<Self> {
        /// The days from 1900 to the years 1954 and 2064.
        const SERIAL_DATES: std::ops::Range<f64> = 20_000.0..60_000.0;
        let bare = text.trim_matches(['$', '€', '£', '¥', '%']);
        if bare != text {
            return read_one_way(None, |comma| numbers::plain(bare.trim(), comma).map(drop))
                .map(|()| Self::Amount);
        }
        text.parse().is_ok_and(|days| SERIAL_DATES.contains(&days)).then_some(Self::SerialDate)
    }

    pub(super) fn warning(self, column: &str) -> Option<String> {
        let words = column.to_lowercase();
        let is_a_date =
            words.split(|c: char| !c.is_alphabetic()).any(|word| ["date", "day"].contains(&word));
        match self {
            Self::SerialDate => is_a_date.then(|| {
                format!("is read as a number; if the column {column:?} has a spreadsheet's dates, save them as text")
            }),
            Self::Amount => Some(format!("has a unit, so the column {column:?} is text")),
        }
    }
}
