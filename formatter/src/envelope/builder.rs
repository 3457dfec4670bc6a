use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, MapArray, StringBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow::error::ArrowError;
use lakebed_protocol::{Malformed, Position};

use super::message::{Message, Property};
use super::recipe::{KeptRecipe, Recipe};
use super::runs::Runs;
use super::{Kind, replay_fields};
use crate::SchemaId;
use crate::columns::builder::{Builder, Sink};
use crate::columns::{map_entries, map_entry_fields};
use crate::shape::{Leaf, Shape};

/// What all rows of one entry have in common.
#[derive(Debug, Default)]
pub(crate) struct EntryValues<'a> {
    pub(crate) numbers: EntryNumbers,
    pub(crate) producer_name: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EntryNumbers {
    pub(crate) checksum: u32,
    pub(crate) position: Position,
    pub(crate) publish_time_micros: Option<i64>,
    pub(crate) schema_version: Option<i64>,
    pub(crate) batch_size: Option<i32>,
}

/// What became of a row's payload.
#[derive(Debug)]
pub(crate) struct Content<'a> {
    pub(crate) kind: Kind,
    /// The schema that has filled the record columns.
    pub(crate) schema: Option<SchemaId>,
    pub(crate) raw: Option<&'a [u8]>,
    pub(crate) error: Option<Malformed>,
}

impl<'a> Content<'a> {
    pub(crate) fn raw(kind: Kind, payload: &'a [u8]) -> Self {
        Self { kind, schema: None, raw: Some(payload), error: None }
    }

    pub(crate) fn undecoded(payload: &'a [u8], error: Malformed) -> Self {
        Self { error: Some(error), ..Self::raw(Kind::Undecoded, payload) }
    }
}

pub(crate) struct RowValues<'a> {
    pub(crate) index_in_batch: i32,
    pub(crate) sequence_id: Option<u64>,
    pub(crate) message: &'a Message<'a>,
    pub(crate) content: Content<'a>,
    pub(crate) recipe: Recipe<'a>,
}

/// An error may quote names from a schema, which can be of any length.
const MAX_ERROR_BYTES: usize = 1024;

/// About how many bytes a row takes, beside its texts and binaries.
const FIXED_ROW_BYTES: usize = 130;

#[derive(Debug)]
pub(crate) struct EnvelopeBuilder {
    entries: Runs<EntryNumbers>,
    producer_names: Runs<Option<String>>,
    event_times: Runs<Option<i64>>,
    kinds: Runs<Kind>,
    recipes: Runs<KeptRecipe>,
    sequence_ids: Runs<Option<u64>>,
    indexes_in_batch: Vec<i32>,
    properties: Properties,
    keys: Sparse,
    raws: Sparse,
    errors: Sparse,
    notes: Sparse,
}

/// A column of texts or binaries in which a null costs nothing until the next value.
#[derive(Debug)]
struct Sparse(Builder);

#[derive(Debug, Default)]
struct Properties {
    counts: Runs<usize>,
    keys: StringBuilder,
    values: StringBuilder,
}

impl EnvelopeBuilder {
    pub(crate) fn new() -> Self {
        let sparse = |leaf| Sparse(Builder::new(&Shape::Leaf(leaf)));
        Self {
            entries: Runs::default(),
            producer_names: Runs::default(),
            event_times: Runs::default(),
            kinds: Runs::default(),
            recipes: Runs::default(),
            sequence_ids: Runs::default(),
            indexes_in_batch: Vec::new(),
            properties: Properties::default(),
            keys: sparse(Leaf::String),
            raws: sparse(Leaf::Binary),
            errors: sparse(Leaf::String),
            notes: sparse(Leaf::Binary),
        }
    }

    /// Adds a row, and returns about how many bytes it takes.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: &EntryValues, row: &RowValues, notes: &[u8]) -> usize {
        let RowValues { message, content, recipe, .. } = row;
        let producer_name = entry.producer_name;
        let index = self.indexes_in_batch.len();
        self.indexes_in_batch.push(row.index_in_batch);
        self.entries.push(entry.numbers);
        self.producer_names
            .push_with(|last| last.as_deref() == producer_name, || producer_name.map(Into::into));
        self.event_times.push(message.event_time_micros);
        self.kinds.push(content.kind);
        self.recipes.push_with(|last| last.is(recipe), || KeptRecipe::new(recipe));
        self.sequence_ids.push(row.sequence_id);

        let error = content.error.as_ref().map(Malformed::to_string);
        let error = error.as_deref().map(|text| &text[..text.floor_char_boundary(MAX_ERROR_BYTES)]);
        FIXED_ROW_BYTES
            + producer_name.map_or(0, str::len)
            + recipe.entry_template.len()
            + recipe.slot_template.len()
            + self.properties.push(&message.properties)
            + self.keys.set(index, message.key.as_deref().map(str::as_bytes))
            + self.raws.set(index, content.raw)
            + self.errors.set(index, error.map(str::as_bytes))
            + self.notes.set(index, Some(notes).filter(|notes| !notes.is_empty()))
    }

    /// The columns of `row_schema`, with `record` in its place.
    pub(crate) fn finish(
        &mut self,
        partition: i32,
        record: Vec<ArrayRef>,
    ) -> Result<Vec<ArrayRef>, ArrowError> {
        let rows = self.indexes_in_batch.len();
        let Self { entries, event_times, sequence_ids, .. } = self;
        let publish_times =
            entries.numbers::<TimestampMicrosecondType>(|at| at.publish_time_micros);
        let position: [ArrayRef; 5] = [
            Arc::new(Int32Array::from_value(partition, rows)),
            Arc::new(entries.numbers::<Int64Type>(|entry| Some(entry.position.ledger as i64))),
            Arc::new(entries.numbers::<Int64Type>(|entry| Some(entry.position.entry as i64))),
            Arc::new(Int32Array::from_iter_values(self.indexes_in_batch.drain(..))),
            Arc::new(publish_times.with_timezone("UTC")),
        ];
        let replay: Vec<ArrayRef> = vec![
            Arc::new(entries.numbers::<Int32Type>(|entry| Some(entry.checksum as i32))),
            Arc::new(entries.numbers::<Int32Type>(|entry| entry.batch_size)),
            Arc::new(self.recipes.binaries(|recipe| Some(recipe.bytes()))?),
            self.notes.finish(rows)?,
        ];
        let rest: [ArrayRef; 10] = [
            Arc::new(
                event_times.numbers::<TimestampMicrosecondType>(|at| *at).with_timezone("UTC"),
            ),
            self.keys.finish(rows)?,
            self.properties.finish()?,
            self.producer_names.texts(Option::as_deref)?,
            Arc::new(sequence_ids.numbers::<Int64Type>(|id| id.map(|id| id as i64))),
            Arc::new(entries.numbers::<Int64Type>(|entry| entry.schema_version)),
            self.kinds.texts(|kind| Some(kind.name()))?,
            self.raws.finish(rows)?,
            self.errors.finish(rows)?,
            Arc::new(StructArray::try_new(replay_fields(), replay, None)?),
        ];
        entries.clear();
        event_times.clear();
        sequence_ids.clear();
        self.producer_names.clear();
        self.kinds.clear();
        self.recipes.clear();
        Ok(position.into_iter().chain(record).chain(rest).collect())
    }
}

impl Sparse {
    /// Returns the value's length.
    #[inline(always)]
    fn set(&mut self, row: usize, value: Option<&[u8]>) -> usize {
        let Some(value) = value else { return 0 };
        self.0.pad(row);
        Sink::new(&mut self.0, &[]).binary(value);
        value.len()
    }

    fn finish(&mut self, rows: usize) -> Result<ArrayRef, ArrowError> {
        self.0.pad(rows);
        self.0.finish()
    }
}

impl Properties {
    /// Returns about how many bytes they take.
    #[inline(always)]
    fn push(&mut self, properties: &[Property]) -> usize {
        self.counts.push(properties.len());
        let append = |Property { key, value }: &Property| {
            self.keys.append_value(key);
            self.values.append_value(value);
            8 + key.len() + value.len()
        };
        properties.iter().map(append).sum()
    }

    fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let counts = std::mem::take(&mut self.counts).numbers::<Int64Type>(|n| Some(*n as i64));
        let offsets = OffsetBuffer::from_lengths(counts.values().iter().map(|n| *n as usize));
        let columns: Vec<ArrayRef> =
            vec![Arc::new(self.keys.finish()), Arc::new(self.values.finish())];
        let entries = StructArray::try_new(map_entry_fields(DataType::Utf8), columns, None)?;
        Ok(Arc::new(MapArray::try_new(map_entries(DataType::Utf8), offsets, entries, None, false)?))
    }
}
