//! The message that a row holds, as far as its decoding depends on it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use lakebed_protocol::batch::Slot;
use lakebed_protocol::entry::{Entry, Metadata, StoredEntry, field};
use lakebed_protocol::wire::{self, Fields, Value};
use lakebed_protocol::{Malformed, Position, SchemaVersion};

use crate::chunks::Chunks;
use crate::envelope::message::{self, Message};
use crate::envelope::recipe::{Form, Recipe};
use crate::envelope::template::TemplateValues;
use crate::envelope::view::{EnvelopeView, Row};
use crate::limits::MAX_INFLATED_BYTES;
use crate::payloads::Payloads;
use crate::{BoundSchema, RebuildError, SchemaId};

#[derive(Debug)]
pub struct RowMessage {
    /// The index of its row.
    pub row: usize,
    pub position: Position,
    pub publish_millis: u64,
    /// The version that its producer has named.
    pub version: Option<SchemaVersion>,
    /// The schema that has decoded its row.
    pub schema: Option<SchemaId>,
    /// Whether its row has `__raw`.
    pub has_raw: bool,
    /// The fields of an entry's metadata that a decoder reads.
    metadata: Vec<u8>,
    payload: Vec<u8>,
    /// The row's own entry, if that is the last chunk of the message.
    last_chunk: Option<Bytes>,
}

/// The messages of those rows that can be decoded. The others are no messages, are not the last of
/// their chunks, or hold an entry that is encrypted or could not be inflated or split.
pub fn messages_in(
    batch: &RecordBatch,
    schemas: &HashMap<SchemaId, Arc<BoundSchema>>,
) -> Result<Vec<RowMessage>, RebuildError> {
    let view = EnvelopeView::new(batch)?;
    let mut payloads = Payloads::new(std::slice::from_ref(batch), schemas);
    let mut messages = Vec::new();
    for index in 0..batch.num_rows() {
        let row = Row { view: &view, index };
        let ids = (row.ledger().long(), row.entry().long(), row.index_in_batch().long());
        let (Ok(ledger @ 0..), Ok(entry @ 0..), Ok(_)) = ids else { continue };
        let position = Position::new(ledger as u64, entry as u64);
        let message = RowMessage::read(row, position, &mut payloads);
        messages.extend(message.map_err(|cause| RebuildError::Entry { position, cause })?);
    }
    Ok(messages)
}

impl RowMessage {
    fn read(
        row: Row,
        position: Position,
        payloads: &mut Payloads,
    ) -> Result<Option<Self>, Malformed> {
        let recipe = Recipe::parse(row.recipe().binary()?)?;
        let (template, numbers) = match recipe.form {
            Form::Whole => (recipe.entry_template, message::OF_ENTRY),
            Form::Slot => (recipe.slot_template, message::OF_SLOT),
            Form::Verbatim => return Ok(None),
        };
        let mut payload = payloads.of(0, row, &recipe)?.to_vec();
        let mut metadata = Vec::new();
        let sequence_id = row.sequence_id().long()? as u64;
        TemplateValues { row, sequence_id, payload_size: payload.len(), batch: None }
            .fill(template, &mut metadata)?;

        let mut last_chunk = None;
        if recipe.form == Form::Slot {
            let slot = Slot { metadata: &metadata, payload: &payload };
            if payload.is_empty() && slot.is_compacted_out() {
                return Ok(None);
            }
        } else {
            let entry = Metadata::parse(&metadata)?;
            let is_readable = match entry.is_chunk() {
                true => entry.chunk_id == entry.chunk_count - 1,
                false => entry.batch_size.is_none() && entry.compression() == Ok(None),
            };
            if entry.is_encrypted || !is_readable {
                return Ok(None);
            }
            if entry.is_chunk() {
                last_chunk = Some(entry_of(&metadata, &std::mem::take(&mut payload)));
            }
        }
        let fields: Vec<_> = Fields(&metadata).flatten().collect();
        Ok(Some(Self {
            row: row.index,
            position,
            publish_millis: row.publish_time().long().map_or(u64::MAX, |at| at as u64 / 1000),
            version: row.schema_version().long().ok().map(SchemaVersion),
            schema: recipe.schema,
            has_raw: !row.raw().is_null(),
            metadata: fields_for_decoder(&Message::read(&fields, numbers)),
            payload,
            last_chunk,
        }))
    }

    /// Such a message has no payload before [`Self::join_chunks`].
    pub fn is_chunked(&self) -> bool {
        self.last_chunk.is_some()
    }

    /// Its key, and whether that is Base64.
    pub(crate) fn key(&self) -> Option<(&[u8], bool)> {
        let message = self.message();
        Some((message.raw_key?, message.is_key_base64))
    }

    /// Its payload, unless that is null or empty.
    pub(crate) fn value(&self) -> Option<&[u8]> {
        Some(&self.payload[..]).filter(|payload| !payload.is_empty() && !self.message().is_null)
    }

    fn message(&self) -> Message<'_> {
        Message::read(&Fields(&self.metadata).flatten().collect::<Vec<_>>(), message::OF_ENTRY)
    }

    pub fn payload_bytes(&self) -> usize {
        self.payload.len()
    }

    /// Gives a chunked message its payload. Returns false if a chunk is not among the `earlier`
    /// ones, or if the message has over `max_bytes`.
    pub fn join_chunks(&mut self, earlier: &[StoredEntry], max_bytes: usize) -> bool {
        let max_bytes = max_bytes.min(MAX_INFLATED_BYTES);
        let join = |last: &Bytes| {
            let mut chunks = Chunks::default();
            for chunk in earlier {
                chunks.add(&chunk.bytes);
            }
            let is_small =
                |all: &Vec<Bytes>| all.iter().map(Bytes::len).sum::<usize>() <= max_bytes;
            let joined = chunks.add(last).filter(is_small)?.concat();
            Some(Metadata::of_entry(last).ok()?.inflate(&joined, max_bytes).ok()?.into_owned())
        };
        self.last_chunk.as_ref().and_then(join).map(|payload| self.payload = payload).is_some()
    }

    /// An entry of this message alone, which becomes exactly one row. It names `version`, whatever
    /// the producer has named.
    pub fn into_entry(self, version: Option<SchemaVersion>) -> StoredEntry {
        let Self { mut metadata, payload, position, .. } = self;
        if let Some(version) = version {
            wire::put_field(&mut metadata, field::SCHEMA_VERSION, Value::Bytes(&version.to_wire()));
        }
        StoredEntry::whole(position, entry_of(&metadata, &payload))
    }
}

fn fields_for_decoder(message: &Message) -> Vec<u8> {
    let mut metadata = Vec::new();
    // No entry is read without the first three.
    wire::put_field(&mut metadata, field::PRODUCER_NAME, Value::Bytes(&[]));
    for (number, value) in [
        (field::SEQUENCE_ID, 0),
        (field::PUBLISH_TIME, 0),
        (field::KEY_IS_BASE64, message.is_key_base64.into()),
        (field::NULL_VALUE, message.is_null.into()),
    ] {
        wire::put_field(&mut metadata, number, Value::Varint(value));
    }
    if let Some(key) = message.raw_key {
        wire::put_field(&mut metadata, field::KEY, Value::Bytes(key));
    }
    metadata
}

fn entry_of(metadata: &[u8], payload: &[u8]) -> Bytes {
    let mut entry = Vec::new();
    Entry::write(&mut entry, metadata, payload);
    entry.into()
}
