//! Entries to rows. Whatever an entry holds, it becomes at least one row, and replays.

mod inference;
mod likeness;
mod parsed;
mod rows;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
pub use inference::{Inference, looks_like_json};
use lakebed_protocol::batch::Slot;
use lakebed_protocol::entry::{self, Entry, Metadata, StoredEntry};
use lakebed_protocol::{Malformed, SchemaVersion};
use likeness::{LastEntry, LastSlot};
use parsed::Parsed;
use rows::{Decoder, Rows};

use crate::chunks::Chunks;
use crate::envelope::Kind;
use crate::envelope::builder::{Content, EntryNumbers, EntryValues, RowValues};
use crate::envelope::message::{self, Message};
use crate::envelope::pattern::Fitted;
use crate::envelope::recipe::{Form, Recipe};
use crate::limits::MAX_INFLATED_BYTES;
use crate::{BoundSchema, Columns};

/// A value in a list takes up to this much in a row, although it may have one byte in its payload.
pub const VALUE_BYTES: usize = 16;

/// A payload of this size begins a batch of rows, so that the batch's size shows it to the encoder.
const LARGE_PAYLOAD_BYTES: usize = 2 << 20;

/// How the messages of one schema version are read.
#[derive(Clone, Debug)]
pub enum SchemaChoice {
    /// The messages have no schema.
    Bytes,
    Decode(Arc<BoundSchema>),
    /// The messages' schema is unknown or broken, for this reason.
    Undecodable(Malformed),
}

impl SchemaChoice {
    /// Whether these messages have no schema or are text, so that JSON objects among them may get
    /// inferred columns.
    pub fn admits_inference(&self) -> bool {
        match self {
            Self::Bytes => true,
            Self::Decode(schema) => schema.is_text() || schema.is_inferred(),
            Self::Undecodable(_) => false,
        }
    }

    /// Has `inferred` decode the JSON objects, if this choice admits that. All else is read as before.
    pub fn inferring(&self, inferred: &BoundSchema) -> Self {
        let otherwise = match self {
            Self::Bytes => None,
            Self::Decode(earlier) if earlier.is_inferred() => earlier.otherwise().cloned(),
            Self::Decode(text) if text.is_text() => Some(text.clone()),
            _ => return self.clone(),
        };
        Self::Decode(Arc::new(inferred.or_else(otherwise)))
    }
}

/// How each schema version is read. `None` stands for the messages that name no version.
pub type SchemaChoices = HashMap<Option<SchemaVersion>, SchemaChoice>;

/// The key under which [`RowWriter`] looks an entry's schema up.
pub fn schema_version_of(entry: &[u8]) -> Option<SchemaVersion> {
    SchemaVersion::from_wire(Metadata::of_entry(entry).ok()?.schema_version?)
}

/// Whether an application would see no difference: only the compression may be another.
pub fn is_same_entry(a: &StoredEntry, b: &StoredEntry) -> bool {
    match (Parsed::new(a), Parsed::new(b)) {
        (Ok(a), Ok(b))
            if (a.entry.metadata, a.entry.payload) == (b.entry.metadata, b.entry.payload) =>
        {
            true
        }
        (Ok(a), Ok(b)) => {
            a.plain_fields().eq(b.plain_fields())
                && a.inflate(usize::MAX).is_ok_and(|payload| b.inflate(usize::MAX) == Ok(payload))
        }
        _ => a.bytes == b.bytes,
    }
}

/// How many bytes a [`RowWriter`] that can afford `affordable` holds of an entry's payload. For a
/// chunk, that is its whole message.
pub fn payload_bytes(metadata: &Metadata, entry_bytes: usize, affordable: usize) -> usize {
    let is_inflated = metadata.compression() != Ok(None) || metadata.is_chunk();
    let inflated = metadata.uncompressed_size.and_then(|size| usize::try_from(size).ok());
    let inflated =
        inflated.filter(|size| is_inflated && *size <= affordable.min(MAX_INFLATED_BYTES));
    inflated.unwrap_or(0).max(entry_bytes)
}

/// Formats the entries of one partition.
pub struct RowWriter<'a> {
    decoders: BTreeMap<Option<SchemaVersion>, Decoder>,
    chunks: Chunks,
    rows: Rows<'a>,
    last_entry: LastEntry,
    affordable_bytes: usize,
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
        let decoders = schemas
            .iter()
            .map(|(version, choice)| (*version, Decoder::new(choice, columns)))
            .collect();
        let rows = Rows::new(partition, columns, output);
        Self {
            decoders,
            chunks: Chunks::default(),
            rows,
            last_entry: LastEntry::default(),
            affordable_bytes: usize::MAX,
        }
    }

    /// Has a payload kept as it came, in a row that says so, if it would inflate to more than `bytes`
    /// or if its values would take more than that.
    pub fn inflating_at_most(mut self, bytes: usize) -> Self {
        self.rows.decoding.affordable_values = Some(bytes / VALUE_BYTES);
        Self { affordable_bytes: bytes, ..self }
    }

    /// Remembers a chunk that has its row already, and whose message may end in a later entry.
    pub fn recall_chunk(&mut self, stored: &StoredEntry) {
        self.chunks.add(&stored.bytes);
    }

    pub fn push(&mut self, stored: &StoredEntry) -> Result<(), ArrowError> {
        let LastEntry { pattern, template, producer_name, schema_version } = &self.last_entry;
        if stored.bytes.len() < LARGE_PAYLOAD_BYTES
            && let Ok(entry) = Entry::parse(&stored.bytes)
            && let Some(fitted) = pattern.fit(entry.metadata, entry.payload.len())
            && let Some(decoder) = self.decoders.get(schema_version)
        {
            let Fitted { message, publish_time_micros } = &fitted;
            let numbers = EntryNumbers {
                checksum: entry.actual_checksum(),
                position: stored.position,
                publish_time_micros: *publish_time_micros,
                schema_version: schema_version.map(|version| version.0),
                batch_size: None,
            };
            let rows = &mut self.rows;
            rows.decoding.begin_entry(entry.payload.len());
            let content = decode(rows, *schema_version, message, entry.payload, decoder);
            let values = EntryValues { numbers, producer_name: Some(producer_name) };
            return rows.push(&values, whole(message, content, template));
        }
        self.push_unlike(stored)
    }

    fn push_unlike(&mut self, stored: &StoredEntry) -> Result<(), ArrowError> {
        let parsed = match Parsed::new(stored) {
            Ok(parsed) => parsed,
            Err(error) => return push_verbatim(&mut self.rows, stored, error),
        };
        let rows = &mut self.rows;
        let affordable = self.affordable_bytes;
        if payload_bytes(&parsed.metadata, stored.bytes.len(), affordable) >= LARGE_PAYLOAD_BYTES {
            rows.flush()?;
        }
        let unknown = || Decoder::Undecodable(Malformed::new("its schema is unknown"));
        let decoder = self.decoders.entry(parsed.schema_version()).or_insert_with(unknown);
        let wire_payload = parsed.entry.payload;
        if parsed.metadata.is_encrypted {
            return push_opaque(rows, &parsed, Content::raw(Kind::Encrypted, wire_payload));
        }
        if parsed.metadata.is_chunk() {
            let content =
                match self.chunks.add(&stored.bytes).filter(|_| !matches!(decoder, Decoder::Bytes))
                {
                    Some(chunks) => {
                        decode_chunked(rows, &parsed, parsed.assemble(&chunks, affordable), decoder)
                    }
                    None => Content::raw(Kind::Chunk, wire_payload),
                };
            let content = match content.schema.is_none() && decoder.leaves_bytes() {
                true => Content::raw(Kind::Chunk, wire_payload),
                false => content,
            };
            return push_opaque(rows, &parsed, content);
        }
        let payload = parsed.inflate(affordable);
        match payload
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|payload| Ok((payload, parsed.split(payload)?)))
        {
            Ok((payload, slots)) => {
                push_messages(rows, parsed, payload, &slots, decoder, &mut self.last_entry)
            }
            Err(error) => push_opaque(rows, &parsed, Content::undecoded(wire_payload, error)),
        }
    }

    /// Whether a message has had a value that its inferred schema would grow for. Its row has
    /// `__raw`, so the entries are better written again, after an [`Inference`].
    pub fn has_met_new_shape(&self) -> bool {
        self.rows.has_met_new_shape
    }

    pub fn finish(mut self) -> Result<(), ArrowError> {
        self.rows.flush()
    }
}

/// Decodes one message. One that names no schema has been tried against the topic's latest, which
/// its producer may never have meant, so its error says so.
#[inline]
fn decode<'p>(
    rows: &mut Rows,
    schema_version: Option<SchemaVersion>,
    message: &Message,
    payload: &'p [u8],
    decoder: &Decoder,
) -> Content<'p> {
    let mut content = rows.decode(message, payload, decoder);
    if content.kind == Kind::Undecoded && schema_version.is_none() {
        content.error = content.error.map(|error| {
            Malformed::new(format_args!(
                "its producer sent no schema, and the topic's latest does not fit: {error}"
            ))
        });
    }
    content
}

/// A last chunk's row has the columns of the whole message, and replays from its own bytes.
fn decode_chunked<'p>(
    rows: &mut Rows,
    parsed: &Parsed<'p>,
    assembled: Result<Vec<u8>, Malformed>,
    decoder: &Decoder,
) -> Content<'p> {
    let payload = match assembled {
        Ok(payload) => payload,
        Err(error) => return Content::undecoded(parsed.entry.payload, error),
    };
    rows.decoding.begin_entry(payload.len());
    let message = Message::read(&parsed.fields, message::OF_ENTRY);
    let Content { kind, schema, error, .. } =
        decode(rows, parsed.schema_version(), &message, &payload, decoder);
    Content { kind, schema, error, raw: Some(parsed.entry.payload) }
}

fn push_verbatim(
    rows: &mut Rows,
    stored: &StoredEntry,
    error: Malformed,
) -> Result<(), ArrowError> {
    let checksum = crc32c::crc32c(&stored.bytes);
    let numbers = EntryNumbers { position: stored.position, checksum, ..EntryNumbers::default() };
    let entry = EntryValues { numbers, producer_name: None };
    let message = Message::default();
    let mut row = whole(&message, Content::undecoded(&stored.bytes, error), &[]);
    row.recipe.form = Form::Verbatim;
    rows.push(&entry, row)
}

/// Adds one row for a payload that stays as it was on the wire.
fn push_opaque(rows: &mut Rows, parsed: &Parsed, content: Content) -> Result<(), ArrowError> {
    let Entry { metadata, payload, .. } = parsed.entry;
    let message = Message::read(&parsed.fields, message::OF_ENTRY);
    let entry = parsed.values(Entry::checksum_of(metadata, payload), None);
    rows.push(&entry, whole(&message, content, &parsed.template(&message, payload, &[])))
}

/// Adds a row for each message. The entry will be replayed uncompressed, so its checksum is taken
/// that way.
fn push_messages(
    rows: &mut Rows,
    mut parsed: Parsed,
    payload: &[u8],
    slots: &[Slot],
    decoder: &Decoder,
    last_entry: &mut LastEntry,
) -> Result<(), ArrowError> {
    let mut metadata = Cow::from(parsed.entry.metadata);
    if parsed.metadata.compression() != Ok(None) {
        parsed.fields.retain(|field| field.number != entry::field::COMPRESSION);
        metadata = parsed.fields.iter().flat_map(|field| field.raw).copied().collect();
    }
    let batch_size = parsed.metadata.batch_size;
    let entry = parsed.values(Entry::checksum_of(&metadata, payload), batch_size);
    rows.decoding.begin_entry(payload.len());

    let schema_version = parsed.schema_version();
    if batch_size.is_none() {
        let message = Message::read(&parsed.fields, message::OF_ENTRY);
        let content = decode(rows, schema_version, &message, payload, decoder);
        let template = parsed.template(&message, payload, &[]);
        rows.push(&entry, whole(&message, content, &template))?;
        last_entry.remember(&parsed, &message, template);
        return Ok(());
    }

    let entry_template = parsed.template(&Message::default(), payload, slots);
    let mut last_slot = LastSlot::default();
    for (index, slot) in slots.iter().enumerate() {
        let message = last_slot.read(slot);
        let consecutive_id = parsed.metadata.sequence_id.wrapping_add(index as u64);
        let sequence_id = message.sequence_id.unwrap_or(consecutive_id);
        let content = match slot.payload.is_empty() && slot.is_compacted_out() {
            true => Content::raw(Kind::Compacted, slot.payload),
            false => decode(rows, schema_version, &message, slot.payload, decoder),
        };
        let recipe = Recipe {
            form: Form::Slot,
            schema: content.schema,
            sequence_offset: sequence_id.wrapping_sub(consecutive_id) as i64,
            entry_template: &entry_template,
            slot_template: &last_slot.template,
        };
        rows.push(
            &entry,
            RowValues {
                index_in_batch: index as i32,
                sequence_id: Some(sequence_id),
                message: &message,
                content,
                recipe,
            },
        )?;
    }
    Ok(())
}

/// The one row of an entry that is no batch, or is not split.
#[inline]
fn whole<'a>(
    message: &'a Message,
    content: Content<'a>,
    entry_template: &'a [u8],
) -> RowValues<'a> {
    let recipe = Recipe {
        form: Form::Whole,
        schema: content.schema,
        sequence_offset: 0,
        entry_template,
        slot_template: &[],
    };
    RowValues { index_in_batch: -1, sequence_id: message.sequence_id, message, content, recipe }
}
