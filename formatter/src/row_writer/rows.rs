use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use lakebed_protocol::Malformed;

use super::SchemaChoice;
use crate::codec::{Decoding, begins_as_object};
use crate::columns::builder::{Builder, Route, Sink};
use crate::envelope::Kind;
use crate::envelope::builder::{Content, EntryValues, EnvelopeBuilder, RowValues};
use crate::envelope::message::Message;
use crate::{BoundSchema, Columns};

/// Rows are handed on in batches of about this size, which are still in the cache when they are encoded.
const BATCH_BYTES: usize = 2 << 20;
/// Each column costs allocations in each batch, so a wide table has larger ones.
const COLUMN_BYTES: usize = 32 << 10;
const MAX_BATCH_BYTES: usize = 16 << 20;

pub(super) type Output<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<(), ArrowError>;

pub(super) enum Decoder {
    Bytes,
    Schema(Arc<BoundSchema>, Vec<Route>),
    Undecodable(Malformed),
    /// The first decodes JSON objects, and the second all else.
    Inferring(Box<(Decoder, Decoder)>),
}

impl Decoder {
    pub(super) fn new(choice: &SchemaChoice, columns: &Columns) -> Self {
        match choice {
            SchemaChoice::Bytes => Self::Bytes,
            SchemaChoice::Undecodable(reason) => Self::Undecodable(reason.clone()),
            SchemaChoice::Decode(schema) if schema.is_inferred() => {
                let otherwise =
                    schema.otherwise().map_or(Self::Bytes, |own| Self::of(own, columns));
                Self::Inferring(Box::new((Self::of(schema, columns), otherwise)))
            }
            SchemaChoice::Decode(schema) => Self::of(schema, columns),
        }
    }

    fn of(schema: &Arc<BoundSchema>, columns: &Columns) -> Self {
        match Route::to_members(&columns.0, &schema.bindings) {
            Some(routes) => Self::Schema(schema.clone(), routes),
            None => Self::Undecodable(Malformed::new("the table lacks its schema's columns")),
        }
    }

    /// Whether it infers columns for messages that have no schema.
    pub(super) fn leaves_bytes(&self) -> bool {
        matches!(self, Self::Inferring(both) if matches!(both.1, Self::Bytes))
    }
}

/// The rows that have not been handed on yet.
pub(super) struct Rows<'a> {
    partition: i32,
    schema: SchemaRef,
    record: Builder,
    envelope: EnvelopeBuilder,
    bytes: usize,
    pub(super) decoding: Decoding,
    pub(super) has_met_new_shape: bool,
    output: Output<'a>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(partition: i32, columns: &Columns, output: Output<'a>) -> Self {
        let schema = columns.row_schema();
        let record = Builder::of_struct(&columns.0);
        Self {
            partition,
            schema,
            record,
            envelope: EnvelopeBuilder::new(),
            bytes: 0,
            decoding: Decoding::default(),
            has_met_new_shape: false,
            output,
        }
    }

    /// Fills the next row's record columns, if the payload can be decoded.
    pub(super) fn decode<'p>(
        &mut self,
        message: &Message,
        payload: &'p [u8],
        decoder: &Decoder,
    ) -> Content<'p> {
        let tombstone = || Content {
            raw: Some(payload).filter(|payload| !payload.is_empty()),
            ..Content::raw(Kind::Null, payload)
        };
        let (schema, routes) = match decoder {
            Decoder::Schema(schema, routes)
                if !message.is_null || schema.compiled.codec.decodes_tombstones() =>
            {
                (schema, routes)
            }
            Decoder::Inferring(both) => {
                let (objects, otherwise) = &**both;
                if begins_as_object(payload) {
                    let content = self.decode(message, payload, objects);
                    if content.schema.is_some() {
                        self.has_met_new_shape |= self.decoding.is_unforeseen;
                        return content;
                    }
                }
                return self.decode(message, payload, otherwise);
            }
            Decoder::Bytes if !message.is_null => return Content::raw(Kind::Bytes, payload),
            Decoder::Undecodable(reason) if !message.is_null => {
                return Content::undecoded(payload, reason.clone());
            }
            _ => return tombstone(),
        };
        self.decoding.begin_message(payload.len());
        let row = self.record.len();
        let values_left = self.decoding.values_left();
        let sink = Sink::new(&mut self.record, routes);
        if let Err(error) = schema.compiled.codec.decode(message, payload, sink, &mut self.decoding)
        {
            self.record.truncate(row);
            return match message.is_null {
                true => Content { error: Some(error), ..tombstone() },
                false => Content::undecoded(payload, error),
            };
        }
        self.bytes += payload.len() + 8 * (values_left - self.decoding.values_left());
        Content {
            kind: if message.is_null { Kind::Null } else { Kind::Record },
            schema: Some(schema.id()),
            raw: Some(payload).filter(|_| !self.decoding.is_exact),
            error: self.decoding.misfit_error(),
        }
    }

    /// Ends a row, whose record columns are filled if its content has a schema.
    #[inline(always)]
    pub(super) fn push(&mut self, entry: &EntryValues, row: RowValues) -> Result<(), ArrowError> {
        if row.content.schema.is_none() {
            Sink::new(&mut self.record, &[]).null();
        }
        let needs_notes = row.content.schema.is_some() && row.content.raw.is_none();
        let notes = if needs_notes { &self.decoding.notes[..] } else { &[] };
        self.bytes += self.envelope.push(entry, &row, notes) + 8 * self.record.width();
        let enough = (COLUMN_BYTES * self.record.width()).clamp(BATCH_BYTES, MAX_BATCH_BYTES);
        if self.bytes >= enough { self.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&mut self) -> Result<(), ArrowError> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let columns = self.envelope.finish(self.partition, self.record.finish_members()?)?;
        (self.output)(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}
