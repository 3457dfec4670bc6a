//! The narrowest type that all of a column's values have.
//!
//! `1,234` and `01/02/2024` can each be read in two ways. So a column is judged under both of the
//! [`READINGS`], and the columns that only one of them suits decide for all.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::cell::{Cell, Origin, field_name};
use super::encoder::Spelling;
use super::times::Moment;
use super::{numbers, times};
use crate::Result;

const MAX_COLUMNS: usize = 10_000;
/// A double holds every whole number up to this.
const MAX_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
/// A column is no longer looked at once this many more of its values are text than are not.
const PLAINLY_TEXT: u64 = 100;
/// Whether a comma is the decimal mark, and whether the day comes first.
const READINGS: [bool; 2] = [false, true];

/// A file and a line in it.
#[derive(Clone, Debug)]
pub(super) struct Place(pub(super) Arc<str>, pub(super) u64);

#[derive(Clone, Debug)]
struct Example {
    place: Place,
    quoted: String,
}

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
    /// The first value that the readings disagree on, or that has no century.
    doubtful: Option<Example>,
    null_word: Option<Example>,
    item: Option<Box<Column>>,
    members: Vec<(String, Column)>,
    indexes: HashMap<String, usize>,
}

/// What the user has settled, and how many columns have been met.
pub(super) struct Survey<'a> {
    pub(super) has_decimal_comma: Option<bool>,
    pub(super) date_format: Option<&'a str>,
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

impl Survey<'_> {
    /// With a number that differs if the readings of a value do.
    fn kind_of(&self, text: &str, origin: Origin, reading: bool) -> (Kind, i128) {
        let text = text.trim();
        let moment = || match times::read(text, reading, self.date_format)? {
            Moment::Date(nanos) => Some((Kind::Date, nanos)),
            Moment::Timestamp(nanos) if nanos % 1000 == 0 => Some((Kind::Micros, nanos)),
            Moment::Timestamp(nanos) => i64::try_from(nanos).ok().map(|_| (Kind::Nanos, nanos)),
            Moment::Unplaced => Some((Kind::Unplaced, 0)),
        };
        let number = || {
            let has_comma = origin == Origin::Csv && self.has_decimal_comma.unwrap_or(reading);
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
            _ if self.date_format.is_some() => moment().or_else(number).or_else(word),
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
            Cell::Text(text, origin)
                if text.bytes().skip(1).all(|byte| byte.is_ascii_digit())
                    && !text.starts_with(['.', ',']) =>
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
        match found.map(|(kind, _)| kind) {
            [Kind::Text, Kind::Text] => self.untyped += 1,
            _ => self.typed += 1,
        }
        if found[0] != found[1] || found[0].0 == Kind::Unplaced {
            self.doubtful.get_or_insert_with(example);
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

    /// How the values are spelled. With `point_is_usual`, `1.234` by itself has a fraction.
    pub(super) fn spelling(&self, survey: &Survey, point_is_usual: bool) -> Result<Spelling> {
        let columns = self.with_all_within();
        let decide = |is_of_kind: fn(Kind) -> bool| {
            let suits = |column: &&Self| column.kinds.each_ref().map(|(kind, _)| is_of_kind(*kind));
            let proven = READINGS
                .into_iter()
                .find(|reading| columns.iter().any(|column| suits(column) == [!reading, *reading]));
            let undecided = columns.iter().filter(|column| suits(column) == [true; 2]);
            (proven, undecided.filter_map(|column| column.doubtful.as_ref()).collect::<Vec<_>>())
        };
        let ((comma, numbers), (day_first, dates)) =
            (decide(Kind::is_number), decide(Kind::is_time));
        let is_unplaced =
            |column: &&&Self| column.kinds.iter().any(|(kind, _)| *kind == Kind::Unplaced);
        if let Some(date) =
            columns.iter().filter(is_unplaced).find_map(|column| column.doubtful.as_ref())
        {
            return Err(date
                .says("has no century; give its form, as with --date-format %m/%d/%y")
                .into());
        }
        if let (None, Some(date)) = (day_first, dates.first()) {
            return Err(date
                .says("may have its day or its month first; give its form, as with --date-format %d/%m/%Y")
                .into());
        }
        let is_open = |number: &&&Example| !point_is_usual || number.quoted.contains(',');
        if let (None, Some(number)) = (comma, numbers.iter().find(is_open)) {
            return Err(number
                .says("may have thousands or a fraction; give --decimal-mark")
                .into());
        }
        Ok(Spelling {
            has_decimal_comma: survey.has_decimal_comma.or(comma).unwrap_or(false),
            is_day_first: day_first.unwrap_or(false),
            date_format: survey.date_format.map(str::to_owned),
        })
    }

    fn with_all_within(&self) -> Vec<&Self> {
        let inner = self.members.iter().map(|(_, member)| member).chain(self.item.as_deref());
        std::iter::once(self).chain(inner.flat_map(Self::with_all_within)).collect()
    }

    /// The Avro fields of its members, each with what the user should know of it.
    pub(super) fn fields(
        &self,
        spelling: &Spelling,
        records: &mut usize,
    ) -> Vec<(Value, Vec<String>)> {
        let field = |(name, column): &(String, Self)| {
            let mut warnings = Vec::new();
            let kind = column.avro_type(name, spelling, records, &mut warnings);
            (json!({"name": field_name(name), "type": ["null", kind], "default": null}), warnings)
        };
        self.members.iter().map(field).collect()
    }

    /// `records` counts those that have been named.
    fn avro_type(
        &self,
        name: &str,
        spelling: &Spelling,
        records: &mut usize,
        warnings: &mut Vec<String>,
    ) -> Value {
        let is_time = self.kinds.iter().any(|(kind, _)| kind.is_time());
        let reading = if is_time { spelling.is_day_first } else { spelling.has_decimal_comma };
        let (kind, cause) = &self.kinds[usize::from(reading)];
        match (kind, &self.item) {
            (Kind::Long | Kind::WideLong, _) => json!("long"),
            (Kind::Double, _) => json!("double"),
            (Kind::Boolean, _) => json!("boolean"),
            (Kind::Date, _) => json!({"type": "int", "logicalType": "date"}),
            (Kind::Micros, _) => json!({"type": "long", "logicalType": "timestamp-micros"}),
            (Kind::Nanos, _) => json!({"type": "long", "logicalType": "timestamp-nanos"}),
            (Kind::List, Some(item)) => {
                json!({"type": "array", "items": ["null", item.avro_type(name, spelling, records, warnings)]})
            }
            (Kind::Record, _) if !self.members.is_empty() => {
                *records += 1;
                let name = format!("Record{records}");
                let (fields, inner): (Vec<_>, Vec<_>) =
                    self.fields(spelling, records).into_iter().unzip();
                warnings.extend(inner.concat());
                json!({"type": "record", "name": name, "fields": fields})
            }
            _ => {
                warnings.extend(cause.iter().filter(|_| self.typed >= self.untyped).map(|cause| {
                    cause.says(&format!(
                        "makes the column {name:?} text, though most of it is not; see --null and --schema"
                    ))
                }));
                json!("string")
            }
        }
    }

    /// For the member that has this name as a field, if that is text.
    pub(super) fn null_word_warning(&self, field: &str) -> Option<String> {
        let is_it = |name: &str| field_name(name).to_lowercase() == field.to_lowercase();
        let (name, column) = self.members.iter().find(|(name, _)| is_it(name))?;
        Some(column.null_word.as_ref()?.says(&format!(
            "is read as null in the text column {name:?}; if it is text, such as Namibia's code, \
             give --null ''"
        )))
    }
}

impl Example {
    fn says(&self, what: &str) -> String {
        let Self { place: Place(file, line), quoted } = self;
        format!("{file}: line {line}: {quoted} {what}")
    }
}
