//! Rows to entries. An entry that has all its rows must match its checksum.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use lakebed_protocol::batch::{Slot, SlotWriter};
use lakebed_protocol::entry::{self, Entry, StoredEntry};
use lakebed_protocol::wire::{self, Value};
use lakebed_protocol::{Compression, MAX_MESSAGE_BYTES, Malformed, Mask, Position};

use crate::envelope::recipe::{Form, Recipe};
use crate::envelope::template::{Batch, TemplateValues};
use crate::envelope::view::{EnvelopeView, Row};
use crate::limits::MAX_INFLATED_BYTES;
use crate::payloads::Payloads;
use crate::{BoundSchema, SchemaId};

/// Small entries share buffers of about this size, which spares each an allocation.
const SHARED_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, thiserror::Error)]
pub enum RebuildError {
    #[error("the entry {position} cannot be rebuilt from its rows: {cause}")]
    Entry { position: Position, cause: Malformed },
    #[error("the table's rows cannot be read: {0}")]
    Rows(#[from] Malformed),
}

/// The schemas that [`rebuild_entries`] needs for these rows.
pub fn schemas_named_in(batch: &RecordBatch) -> Result<BTreeSet<SchemaId>, RebuildError> {
    let view = EnvelopeView::new(batch)?;
    let mut named = BTreeSet::new();
    let mut last = None;
    for index in 0..batch.num_rows() {
        // A recipe that cannot be read is reported with its entry.
        let recipe = Row { view: &view, index }.recipe().binary().ok();
        if std::mem::replace(&mut last, recipe) != recipe {
            named.extend(recipe.and_then(|recipe| Recipe::parse(recipe).ok()?.schema));
        }
    }
    Ok(named)
}

/// Rebuilds, in order, the entries whose rows are in `batches`, in any order. The entries before
/// one that fails are returned with its error.
pub fn rebuild_entries(
    batches: &[RecordBatch],
    schemas: &HashMap<SchemaId, Arc<BoundSchema>>,
) -> (Vec<StoredEntry>, Option<RebuildError>) {
    let mut entries = Vec::new();
    let error =
        rebuild_each(batches, schemas, |entry| entry.map(|entry| entries.push(entry))).err();
    (entries, error)
}

/// Does what [`rebuild_entries`] does, but gives `take` each entry or its failure, and goes on for
/// as long as `take` succeeds.
pub fn rebuild_each(
    batches: &[RecordBatch],
    schemas: &HashMap<SchemaId, Arc<BoundSchema>>,
    mut take: impl FnMut(Result<StoredEntry, RebuildError>) -> Result<(), RebuildError>,
) -> Result<(), RebuildError> {
    let envelopes = batches.iter().map(EnvelopeView::new).collect::<Result<Vec<_>, _>>()?;
    let mut located_rows = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
    for (batch, view) in envelopes.iter().enumerate() {
        for index in 0..batches[batch].num_rows() {
            let row = Row { view, index };
            let position = Position::new(row.ledger().long()? as u64, row.entry().long()? as u64);
            located_rows.push(LocatedRow {
                position,
                index_in_batch: row.index_in_batch().long()?,
                batch,
                row,
            });
        }
    }
    located_rows.sort_by_key(|located| (located.position, located.index_in_batch));

    let mut rebuilder = Rebuilder {
        payloads: Payloads::new(batches, schemas),
        metadata: Vec::new(),
        batch_payload: Vec::new(),
    };
    let mut pending = Pending::default();
    for rows in located_rows.chunk_by(|a, b| a.position == b.position) {
        let position = rows[0].position;
        match rebuilder.write_entry(rows, &mut pending.bytes) {
            Ok(remaining) => pending.end_entry(position, remaining),
            Err(cause) => {
                pending.hand_out().try_for_each(|entry| take(Ok(entry)))?;
                take(Err(RebuildError::Entry { position, cause }))?;
            }
        }
        if pending.bytes.len() >= SHARED_BYTES {
            pending.hand_out().try_for_each(|entry| take(Ok(entry)))?;
        }
    }
    pending.hand_out().try_for_each(|entry| take(Ok(entry)))
}

/// Entries that lie in one buffer, and have not been handed out yet.
#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    entries: Vec<PendingEntry>,
}

struct PendingEntry {
    position: Position,
    end: usize,
    remaining: Mask<'static>,
}

impl Pending {
    #[inline]
    fn end_entry(&mut self, position: Position, remaining: Mask<'static>) {
        self.entries.push(PendingEntry { position, end: self.bytes.len(), remaining });
    }

    /// Drops whatever an entry that has failed has left after the others.
    fn hand_out(&mut self) -> impl Iterator<Item = StoredEntry> {
        // After one large entry, the next buffer is left to be made at its entry's size.
        let room = if self.entries.len() > 1 { 2 * SHARED_BYTES } else { 0 };
        let mut bytes = std::mem::replace(&mut self.bytes, Vec::with_capacity(room));
        bytes.truncate(self.entries.last().map_or(0, |last| last.end));
        let mut rest = Bytes::from(bytes.into_boxed_slice());
        let ends_with_a_large_entry = rest.len() > 2 * SHARED_BYTES;
        let mut start = 0;
        self.entries.drain(..).map(move |PendingEntry { position, end, remaining }| {
            let mut bytes = rest.split_to(end - std::mem::replace(&mut start, end));
            // Whoever keeps a small entry must not keep a large one alive.
            if ends_with_a_large_entry && !rest.is_empty() {
                bytes = Bytes::copy_from_slice(&bytes);
            }
            StoredEntry { position, bytes, remaining: remaining.into_words() }
        })
    }
}

#[derive(Clone, Copy)]
struct LocatedRow<'a> {
    position: Position,
    index_in_batch: i64,
    batch: usize,
    row: Row<'a>,
}

impl<'a> LocatedRow<'a> {
    #[inline(always)]
    fn recipe(&self) -> Result<Recipe<'a>, Malformed> {
        Recipe::parse(self.row.recipe().binary()?)
    }

    #[inline]
    fn sequence_id(&self) -> Result<u64, Malformed> {
        Ok(self.row.sequence_id().long()? as u64)
    }
}

struct Rebuilder<'a> {
    payloads: Payloads<'a>,
    metadata: Vec<u8>,
    batch_payload: Vec<u8>,
}

impl Rebuilder<'_> {
    /// Appends an entry to `out`. Returns the mask of the messages that still have their rows.
    #[inline]
    fn write_entry(
        &mut self,
        rows: &[LocatedRow],
        out: &mut Vec<u8>,
    ) -> Result<Mask<'static>, Malformed> {
        let first = rows[0];
        let recipe = rows[0].recipe()?;
        if rows.windows(2).any(|pair| {
            recipe.form != Form::Slot || pair[0].index_in_batch == pair[1].index_in_batch
        }) {
            return Err(Malformed::new("one of its rows is in the table twice"));
        }
        let checksum = first.row.checksum().long()? as u32;
        if recipe.form == Form::Verbatim {
            let bytes = first.row.raw().binary()?;
            check(crc32c::crc32c(bytes) == checksum)?;
            out.extend_from_slice(bytes);
            return Ok(Mask::ALL);
        }

        let mut sequence_id = first.sequence_id()?;
        let mut batch = None;
        let mut remaining = Mask::ALL;
        let payload = if recipe.form == Form::Slot {
            let size = first.row.batch_size().long()?;
            remaining = self.write_slots(rows, size)?;
            sequence_id = sequence_id
                .wrapping_sub(first.index_in_batch.wrapping_add(recipe.sequence_offset) as u64);
            batch.insert(Batch { payload: &self.batch_payload, size: size as usize }).payload
        } else {
            self.payloads.of(first.batch, first.row, &recipe)?
        };

        let metadata = &mut self.metadata;
        metadata.clear();
        TemplateValues { row: first.row, sequence_id, payload_size: payload.len(), batch }
            .fill(recipe.entry_template, metadata)?;
        let start = out.len();
        check(Entry::write(out, metadata, payload) == checksum || !remaining.is_all())?;
        if let Some(compressed) = compress_to_fit(metadata.len(), payload).ok().flatten()
            && Entry::parse(&out[start..])?.may_be_compressed()
        {
            let codec = Value::Varint(Compression::Zstd as u64);
            wire::put_field(metadata, entry::field::COMPRESSION, codec);
            out.truncate(start);
            Entry::write(out, metadata, &compressed);
        }
        Ok(remaining)
    }

    /// Writes a batch's payload. Returns the mask of the messages that still have their rows.
    fn write_slots(&mut self, rows: &[LocatedRow], size: i64) -> Result<Mask<'static>, Malformed> {
        if size > MAX_INFLATED_BYTES as i64 / 6
            || rows.iter().any(|row| !(0..size).contains(&row.index_in_batch))
        {
            return Err(Malformed::new("a row lies outside its batch"));
        }
        let Self { payloads, metadata, batch_payload } = self;
        batch_payload.clear();
        let mut writer = SlotWriter::new(batch_payload, size as usize);
        for located in rows {
            let recipe = located.recipe()?;
            let message = payloads.of(located.batch, located.row, &recipe)?;
            metadata.clear();
            TemplateValues {
                row: located.row,
                sequence_id: located.sequence_id()?,
                payload_size: message.len(),
                batch: None,
            }
            .fill(recipe.slot_template, metadata)?;
            writer.write(located.index_in_batch as usize, &Slot { metadata, payload: message });
        }
        Ok(writer.finish())
    }
}

fn check(matches: bool) -> Result<(), Malformed> {
    if matches {
        Ok(())
    } else {
        Err(Malformed::new("it fails its checksum, so a row has been changed"))
    }
}

/// Returns `None` for a payload that fits a frame as it is. Entries are replayed uncompressed,
/// except one that would then be too large for a client.
#[inline]
pub(crate) fn compress_to_fit(
    metadata_bytes: usize,
    payload: &[u8],
) -> Result<Option<Vec<u8>>, Malformed> {
    // The entry may take half of the padding that a frame has, which leaves the rest for the
    // command.
    let room =
        (MAX_MESSAGE_BYTES + (5 << 10)).saturating_sub(metadata_bytes).min(MAX_MESSAGE_BYTES);
    if payload.len() <= room {
        return Ok(None);
    }
    let compressed = Compression::Zstd.compress(payload).map_err(Malformed::new)?;
    match compressed.len() <= room {
        true => Ok(Some(compressed)),
        false => Err(Malformed::new("it would not fit a frame if it were compressed again")),
    }
}
