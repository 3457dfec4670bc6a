//! The narrowest type that all of a column's values have, under each of the two readings.

mod fields;

use std::collections::HashMap;

use super::cell::{Cell, Origin, field_name};
use super::spelling::{Clue, Disguise, Example, Place, READINGS, Spelling};
use super::times::Moment;
use super::{numbers, times};
use crate::Result;

const MAX_COLUMNS: usize = 10_000;
/// A double holds every whole number up to this.
const MAX_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
/// A column is no longer looked at once this many more of its values are text than are not.
const PLAINLY_TEXT: u64 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    #[default]
    Unknown,
    Long,
    /// One that a double would round.
    WideLong,
    Double,
    Date,
    Micros,
    Nanos,
    /// A date without its century.
    Unplaced,
    Boolean,
    List,
    Record,
    Text,
}

#[derive(Debug, Default)]
pub(super) struct Column {
    /// Under each reading, with the value that has made it text.
    kinds: [(Kind, Option<Example>); 2],
    typed: u64,
    untyped: u64,
    /// The first of each sort in each file.
    clues: Vec<(Clue, Example)>,
    /// Whether it has a time that nanoseconds cannot reach.
    has_far_time: bool,
    null_word: Option<Example>,
    first: Option<(Example, Option<Disguise>)>,
    item: Option<Box<Column>>,
    members: Vec<(String, Column)>,
    indexes: HashMap<String, usize>,
}

/// What the user has settled, and how many columns have been met.
pub(super) struct Survey {
    pub(super) spelling: Spelling,
    pub(super) columns: usize,
}

impl Kind {
    fn is_number(self) -> bool {
        (Self::Long..=Self::Double).contains(&self)
    }

    fn is_time(self) -> bool {
        (Self::Date..=Self::Unplaced).contains(&self)
    }

    fn join(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::WideLong, Self::Double) => Self::Text,
            (low, high) if low == high || low == Self::Unknown => high,
            (low, high) if low.is_number() && high.is_number() => high,
            (low, high) if low.is_time() && high.is_time() => high,
            _ => Self::Text,
        }
    }
}

impl Survey {
    /// With a number that differs if the readings of a value do.
    fn kind_of(&self, text: &str, origin: Origin, reading: bool) -> (Kind, i128) {
        let (text, Spelling { has_decimal_comma, date_format, .. }) = (text.trim(), &self.spelling);
        let moment = || match times::read(text, reading, date_format.as_deref())? {
            Moment::Date(nanos) => Some((Kind::Date, nanos)),
            Moment::Timestamp(nanos) if nanos % 1000 == 0 => Some((Kind::Micros, nanos)),
            Moment::Timestamp(nanos) => i64::try_from(nanos).ok().map(|_| (Kind::Nanos, nanos)),
            Moment::Unplaced => Some((Kind::Unplaced, 0)),
        };
        let number = || {
            let has_comma = origin == Origin::Csv && has_decimal_comma.unwrap_or(reading);
            let plain = numbers::plain(text, has_comma).filter(|_| !numbers::is_a_code(text))?;
            if !plain.contains(['.', 'e', 'E']) {
                let long = plain.parse::<i64>().ok()?;
                let is_wide = long.unsigned_abs() > MAX_EXACT;
                return Some((if is_wide { Kind::WideLong } else { Kind::Long }, long.into()));
            }
            let double = plain.parse::<f64>().ok().filter(|double| double.is_finite())?;
            Some((Kind::Double, double.to_bits().into()))
        };
        let word = || {
            let boolean = numbers::boolean(text).map(|_| (Kind::Boolean, 0));
            boolean.or(numbers::non_finite(text).map(|_| (Kind::Double, 0)))
        };
        let found = match origin {
            Origin::JsonString => moment(),
            Origin::JsonToken => number().or_else(word),
            _ if date_format.is_some() => moment().or_else(number).or_else(word),
            _ => number().or_else(moment).or_else(word),
        };
        found.unwrap_or((Kind::Text, 0))
    }
}

impl Column {
    /// `hint` is where it stood in the last record.
    pub(super) fn member(
        &mut self,
        name: &str,
        hint: usize,
        survey: &mut Survey,
    ) -> Result<&mut Self> {
        let index = match self.members.get(hint) {
            Some((known, _)) if known == name => hint,
            _ => self.indexes.get(name).copied().unwrap_or(self.members.len()),
        };
        if index == self.members.len() {
            survey.columns += 1;
            if survey.columns > MAX_COLUMNS {
                return Err("there are over 10,000 columns; for a map, give --schema".into());
            }
            self.indexes.insert(name.to_owned(), index);
            self.members.push((name.to_owned(), Self::default()));
        }
        Ok(&mut self.members[index].1)
    }

    pub(super) fn see(&mut self, cell: &Cell, place: &Place, survey: &mut Survey) -> Result<()> {
        let example = || Example { place: place.clone(), quoted: cell.quoted() };
        let found = match cell {
            Cell::Null | Cell::Text(_, Origin::CsvTextOrNull) => return Ok(()),
            Cell::NullWord(_) => {
                self.null_word.get_or_insert_with(example);
                return Ok(());
            }
            _ if self.untyped > self.typed + PLAINLY_TEXT => return Ok(()),
            // The commonest case has only one reading.
            Cell::Text(text, origin)
                if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                [survey.kind_of(text, *origin, false); 2]
            }
            Cell::Text(text, origin) => {
                READINGS.map(|reading| survey.kind_of(text, *origin, reading))
            }
            Cell::List(items, _) => {
                let column = self.item.get_or_insert_default();
                items.iter().try_for_each(|item| column.see(item, place, survey))?;
                [(Kind::List, 0); 2]
            }
            Cell::Record(members, _) => {
                for (hint, (name, member)) in members.iter().enumerate() {
                    self.member(name, hint, survey)?.see(member, place, survey)?;
                }
                [(Kind::Record, 0); 2]
            }
        };
        self.first.get_or_insert_with(|| (example(), Disguise::of(cell.text())));
        match found.map(|(kind, _)| kind) {
            [Kind::Text, Kind::Text] => self.untyped += 1,
            _ => self.typed += 1,
        }
        self.has_far_time |=
            found.iter().any(|(kind, nanos)| kind.is_time() && i64::try_from(*nanos).is_err());
        if let Some(clue) = clue_in(found, cell.text()) {
            let mut of_this_file =
                self.clues.iter().rev().take_while(|(_, known)| known.place.0 == place.0);
            if of_this_file.all(|(known, _)| *known != clue) {
                self.clues.push((clue, example()));
            }
        }
        for ((kind, cause), (found, _)) in self.kinds.iter_mut().zip(found) {
            *kind = kind.join(found);
            if *kind == Kind::Text {
                cause.get_or_insert_with(example);
            }
        }
        Ok(())
    }

    /// Forgets the columns whose values are to be taken as text.
    pub(super) fn take_as_text(&mut self, is_text: impl Fn(&str) -> bool) {
        let members = self.members.iter_mut().filter(|(name, _)| is_text(&field_name(name)));
        members.for_each(|(_, column)| {
            *column = Self { null_word: column.null_word.take(), ..Self::default() };
        });
    }

    /// Those of the columns that are not text.
    pub(super) fn clues(&self) -> Vec<&(Clue, Example)> {
        let is_typed = |column: &&Self| column.kinds.iter().any(|(kind, _)| *kind != Kind::Text);
        self.with_all_within()
            .into_iter()
            .filter(is_typed)
            .flat_map(|column| &column.clues)
            .collect()
    }

    fn with_all_within(&self) -> Vec<&Self> {
        let inner = self.members.iter().map(|(_, member)| member).chain(self.item.as_deref());
        std::iter::once(self).chain(inner.flat_map(Self::with_all_within)).collect()
    }
}

fn clue_in(found: [(Kind, i128); 2], text: &str) -> Option<Clue> {
    let [first, second] = found.map(|(kind, _)| kind);
    let proof = if first.is_time() || second.is_time() { Clue::Date } else { Clue::Number };
    Some(match (first, second) {
        (Kind::Unplaced, _) | (_, Kind::Unplaced) => Clue::NoCentury,
        _ if found[0] == found[1] => return None,
        (_, Kind::Text) => proof(false),
        (Kind::Text, _) => proof(true),
        _ if first.is_time() => Clue::EitherDate,
        _ => Clue::EitherNumber { has_comma: text.contains(',') },
    })
}
