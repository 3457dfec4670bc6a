//! Entries to rows. Whatever an entry holds, it becomes at least one row, and replays.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use lakebed_protocol::batch::{self, Slot};
use lakebed_protocol::entry::{self, Entry, Metadata, StoredEntry};
use lakebed_protocol::wire::{Field, Fields};
use lakebed_protocol::{Malformed, Position, SchemaVersion};

use crate::codec::Decoding;
use crate::codec::scalars::micros_of_millis;
use crate::columns::builder::{Builder, Route, Sink};
use crate::envelope::builder::{Content, EntryValues, EnvelopeBuilder, RowValues};
use crate::envelope::message::{self, Message};
use crate::envelope::recipe::{Form, Recipe};
use crate::envelope::{Kind, template};
use crate::limits::{MAX_INFLATED_BYTES, MAX_REPEATED_METADATA_BYTES};
use crate::{BoundSchema, Columns, SchemaId, rebuild};

/// Rows are handed on in batches of about this size.
const BATCH_BYTES: usize = 4 << 20;

/// How the messages of one schema version are read.
#[derive(Clone, Debug)]
pub enum SchemaChoice {
    /// They have no schema.
    Bytes,
    Decode(Arc<BoundSchema>),
    /// Their schema is unknown or broken, for this reason.
    Undecodable(Malformed),
}

/// By schema version. `None` stands for the messages that name none.
pub type SchemaChoices = HashMap<Option<SchemaVersion>, SchemaChoice>;

/// The key under which [`RowWriter`] looks an entry's schema up.
pub fn schema_version_of(entry: &[u8]) -> Option<SchemaVersion> {
    SchemaVersion::from_wire(Metadata::of_entry(entry).ok()?.schema_version?)
}

enum Decoder {
    Bytes,
    Schema(Arc<BoundSchema>, Vec<Route>),
    Undecodable(Malformed),
}

/// Formats the entries of one partition.
pub struct RowWriter<'a> {
    decoders: HashMap<Option<SchemaVersion>, Decoder>,
    rows: Rows<'a>,
}

struct Rows<'a> {
    partition: i32,
    schema: SchemaRef,
    record: Builder,
    envelope: EnvelopeBuilder,
    bytes: usize,
    decoding: Decoding,
    notes: Vec<u8>,
    output: &'a mut dyn FnMut(RecordBatch) -> Result<(), ArrowError>,
}

/// An entry whose metadata has been read.
struct Parsed<'a> {
    position: Position,
    entry: Entry<'a>,
    fields: Vec<Field<'a>>,
    metadata: Metadata<'a>,
    producer_name: Cow<'a, str>,
}

impl<'a> RowWriter<'a> {
    /// `columns` have been extended by every schema in `schemas`. Only `output` can make the
    /// writer fail.
    pub fn new(
        partition: i32,
        columns: &Columns,
        schemas: &SchemaChoices,
        output: &'a mut dyn FnMut(RecordBatch) -> Result<(), ArrowError>,
    ) -> Self {
        let decoder = |choice: &SchemaChoice| match choice {
            SchemaChoice::Bytes => Decoder::Bytes,
            SchemaChoice::Undecodable(reason) => Decoder::Undecodable(reason.clone()),
            SchemaChoice::Decode(schema) => match Route::to_members(&columns.0, &schema.bindings) {
                Some(routes) => Decoder::Schema(schema.clone(), routes),
                None => {
                    Decoder::Undecodable(Malformed::new("the table lacks its schema's columns"))
                }
            },
        };
        let rows = Rows {
            partition,
            schema: columns.row_schema(),
            record: Builder::of_struct(&columns.0),
            envelope: EnvelopeBuilder::new(),
            bytes: 0,
            decoding: Decoding::default(),
            notes: Vec::new(),
            output,
        };
        Self {
            decoders: schemas.iter().map(|(version, choice)| (*version, decoder(choice))).collect(),
            rows,
        }
    }

    pub fn push(&mut self, stored: &StoredEntry) -> Result<(), ArrowError> {
        let parsed = match Parsed::new(stored) {
            Ok(parsed) => parsed,
            Err(error) => return self.rows.push_verbatim(stored, error),
        };
        let wire_payload = parsed.entry.payload;
        if parsed.metadata.is_encrypted {
            return self.rows.push_opaque(&parsed, Content::raw(Kind::Encrypted, wire_payload));
        }
        if parsed.metadata.is_chunk() {
            return self.rows.push_opaque(&parsed, Content::raw(Kind::Chunk, wire_payload));
        }
        let payload = match parsed.inflate() {
            Ok(payload) => payload,
            Err(error) => {
                return self.rows.push_opaque(&parsed, Content::undecoded(wire_payload, error));
            }
        };
        let slots = match parsed.split(&payload) {
            Ok(slots) => slots,
            Err(error) => {
                return self.rows.push_opaque(&parsed, Content::undecoded(wire_payload, error));
            }
        };
        let version = parsed.metadata.schema_version.and_then(SchemaVersion::from_wire);
        let decoder = self
            .decoders
            .entry(version)
            .or_insert_with(|| Decoder::Undecodable(Malformed::new("its schema is unknown")));
        self.rows.push_messages(parsed, &payload, &slots, decoder)
    }

    pub fn finish(mut self) -> Result<(), ArrowError> {
        self.rows.flush()
    }
}

impl<'a> Parsed<'a> {
    fn new(stored: &'a StoredEntry) -> Result<Self, Malformed> {
        let entry = Entry::parse(&stored.bytes)?;
        let metadata = Metadata::parse(entry.metadata)?;
        let producer_name = String::from_utf8_lossy(metadata.producer_name);
        let fields = Fields(entry.metadata).collect::<Result<_, _>>()?;
        Ok(Self { position: stored.position, entry, fields, metadata, producer_name })
    }

    fn inflate(&self) -> Result<Cow<'a, [u8]>, Malformed> {
        let Some(codec) = self.metadata.compression()? else {
            return Ok(self.entry.payload.into());
        };
        let size = self.metadata.uncompressed_size.unwrap_or(0);
        if size > MAX_INFLATED_BYTES as u64 {
            let problem =
                format_args!("it inflates to {size} bytes, past the limit of {MAX_INFLATED_BYTES}");
            return Err(Malformed::new(problem));
        }
        let payload = codec.decompress(self.entry.payload, size as usize)?;
        // A replay must be able to fit it into a frame again.
        rebuild::compress_to_fit(self.entry.metadata.len(), &payload)?;
        Ok(payload.into())
    }

    /// A batch's slots, or none for a plain entry.
    fn split<'p>(&self, payload: &'p [u8]) -> Result<Vec<Slot<'p>>, Malformed> {
        let Some(size) = self.metadata.batch_size else { return Ok(Vec::new()) };
        if self.entry.metadata.len().saturating_mul(size.max(0) as usize)
            > MAX_REPEATED_METADATA_BYTES
        {
            return Err(Malformed::new(
                "its metadata is too large to repeat in a row for each message",
            ));
        }
        batch::split(payload, size)
    }

    fn values(&self, checksum: u32, batch_size: Option<i32>) -> EntryValues<'_> {
        EntryValues {
            position: self.position,
            publish_time_micros: micros_of_millis(self.metadata.publish_time),
            producer_name: Some(&self.producer_name),
            schema_version: self
                .metadata
                .schema_version
                .and_then(SchemaVersion::from_wire)
                .map(|version| version.0),
            checksum,
            batch_size,
        }
    }

    fn template(&self, message: &Message, payload: &[u8], slots: &[Slot]) -> Vec<u8> {
        let mut template = Vec::with_capacity(64);
        template::of_entry(
            &mut template,
            &self.fields,
            &self.metadata,
            message,
            payload.len(),
            slots,
        );
        template
    }
}

impl Rows<'_> {
    fn push_verbatim(&mut self, stored: &StoredEntry, error: Malformed) -> Result<(), ArrowError> {
        let entry = EntryValues {
            position: stored.position,
            checksum: crc32c::crc32c(&stored.bytes),
            ..EntryValues::default()
        };
        let recipe = Recipe { form: Form::Verbatim, ..whole(None, &[]) };
        self.push_row(
            &entry,
            -1,
            None,
            &Message::default(),
            Content::undecoded(&stored.bytes, error),
            recipe,
        )
    }

    /// One row for a payload that stays as it was on the wire.
    fn push_opaque(&mut self, parsed: &Parsed, content: Content) -> Result<(), ArrowError> {
        let Entry { metadata, payload, .. } = parsed.entry;
        let message = Message::read(&parsed.fields, message::OF_ENTRY);
        let entry = parsed.values(Entry::checksum_of(metadata, payload), None);
        let template = parsed.template(&message, payload, &[]);
        self.push_row(&entry, -1, message.sequence_id, &message, content, whole(None, &template))
    }

    /// A row for each message. The entry will be replayed uncompressed.
    fn push_messages(
        &mut self,
        mut parsed: Parsed,
        payload: &[u8],
        slots: &[Slot],
        decoder: &Decoder,
    ) -> Result<(), ArrowError> {
        if parsed.metadata.compression() != Ok(None) {
            parsed.fields.retain(|field| field.number != entry::field::COMPRESSION);
        }
        let metadata: Vec<u8> = parsed.fields.iter().flat_map(|field| field.raw).copied().collect();
        let batch_size = parsed.metadata.batch_size;
        let entry = parsed.values(Entry::checksum_of(&metadata, payload), batch_size);
        self.decoding.begin_entry(payload.len());

        if batch_size.is_none() {
            let message = Message::read(&parsed.fields, message::OF_ENTRY);
            let template = parsed.template(&message, payload, &[]);
            let (content, schema) = self.decode(&message, payload, decoder);
            return self.push_row(
                &entry,
                -1,
                message.sequence_id,
                &message,
                content,
                whole(schema, &template),
            );
        }

        let entry_template = parsed.template(&Message::default(), payload, slots);
        let (mut fields, mut slot_template) = (Vec::new(), Vec::new());
        for (index, slot) in slots.iter().enumerate() {
            fields.clear();
            fields.extend(Fields(slot.metadata).flatten());
            let message = Message::read(&fields, message::OF_SLOT);
            slot_template.clear();
            template::of_slot(&mut slot_template, &fields, &message, slot.payload.len());

            let consecutive_id = parsed.metadata.sequence_id.wrapping_add(index as u64);
            let sequence_id = message.sequence_id.unwrap_or(consecutive_id);
            let (content, schema) = self.decode(&message, slot.payload, decoder);
            let recipe = Recipe {
                form: Form::Slot,
                schema,
                sequence_offset: sequence_id.wrapping_sub(consecutive_id) as i64,
                entry_template: &entry_template,
                slot_template: &slot_template,
            };
            self.push_row(&entry, index as i32, Some(sequence_id), &message, content, recipe)?;
        }
        Ok(())
    }

    /// Fills the next row's record columns and notes, if the payload can be decoded.
    fn decode<'p>(
        &mut self,
        message: &Message,
        payload: &'p [u8],
        decoder: &Decoder,
    ) -> (Content<'p>, Option<SchemaId>) {
        if message.is_null {
            let raw = Some(payload).filter(|payload| !payload.is_empty());
            return (Content { kind: Kind::Null, raw, error: None }, None);
        }
        let (schema, routes) = match decoder {
            Decoder::Schema(schema, routes) => (schema, routes),
            Decoder::Bytes => return (Content::raw(Kind::Bytes, payload), None),
            Decoder::Undecodable(reason) => {
                return (Content::undecoded(payload, reason.clone()), None);
            }
        };
        let (row, values_left) = (self.record.len(), self.decoding.values_left());
        self.decoding.begin_message();
        let decoded = schema.compiled.codec.decode(
            payload,
            Sink::new(&mut self.record, routes),
            &mut self.decoding,
        );
        if let Err(error) = decoded {
            self.record.truncate(row);
            return (Content::undecoded(payload, error), None);
        }
        self.bytes += payload.len() + 8 * (values_left - self.decoding.values_left());
        if self.decoding.is_exact {
            self.decoding.write_notes(&mut self.notes);
        }
        let raw = Some(payload).filter(|_| !self.decoding.is_exact);
        (Content { kind: Kind::Record, raw, error: None }, Some(schema.id()))
    }

    fn push_row(
        &mut self,
        entry: &EntryValues,
        index_in_batch: i32,
        sequence_id: Option<u64>,
        message: &Message,
        content: Content,
        recipe: Recipe,
    ) -> Result<(), ArrowError> {
        if recipe.schema.is_none() {
            Sink::new(&mut self.record, &[]).null();
        }
        let row =
            RowValues { index_in_batch, sequence_id, message, content, recipe, notes: &self.notes };
        self.bytes += self.envelope.push(entry, row)? + 8 * self.record.width();
        self.notes.clear();
        if self.bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), ArrowError> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let columns = self.envelope.finish(self.partition, self.record.finish_members()?)?;
        (self.output)(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

fn whole(schema: Option<SchemaId>, entry_template: &[u8]) -> Recipe<'_> {
    Recipe { form: Form::Whole, schema, sequence_offset: 0, entry_template, slot_template: &[] }
}
