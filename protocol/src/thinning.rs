//! Keeping part of a batch.
//!
//! [`StoredEntry::keep_only`] masks the other messages, which hides them from a client but leaves
//! their bytes. These rewrites then take those bytes out:
//!
//! | | a masked message | the others' ids |
//! |---|---|---|
//! | [`StoredEntry::with_placeholders`] | becomes a placeholder | stay, and so does the mask |
//! | [`StoredEntry::without_gaps`] | is left out | change, and no mask is needed |
//! | [`StoredEntry::with_repeats`] | becomes a repeat of its neighbour | stay, and no mask is needed |
//!
//! They keep the rest of the entry's own metadata, where a client may have repeated the key and the
//! properties of the batch's first message. [`StoredEntry::erasing`] takes those out too.

use crate::batch::{self, SlotWriter};
use crate::entry::{Entry, Metadata, StoredEntry, field};
use crate::wire::{self, Fields, Value};
use crate::{Malformed, Mask};

/// A batch that has been inflated and split.
struct OpenBatch<'a> {
    metadata: &'a [u8],
    parsed: &'a Metadata<'a>,
    slots: &'a [batch::Slot<'a>],
}

impl StoredEntry {
    /// Masks all messages but those at `indexes`. One that is masked already stays so. Returns
    /// `None` if no message is left. An entry that is no batch has one message, at index 0.
    pub fn keep_only(self, indexes: impl IntoIterator<Item = usize>) -> Option<Self> {
        let size = Metadata::of_entry(&self.bytes).map_or(1, |metadata| metadata.message_count());
        let mut kept = Mask::of(size as usize, indexes.into_iter().filter(|at| self.has_slot(*at)));
        if kept.count() == Some(size) {
            kept = Mask::ALL;
        }
        (!kept.is_none()).then(|| Self { remaining: kept.into_words(), ..self })
    }

    /// The bytes of this batch with a placeholder for each masked message, compressed as it was.
    pub fn with_placeholders(&self, max_inflated_bytes: usize) -> Result<Vec<u8>, Malformed> {
        self.open(max_inflated_bytes, |batch| {
            let (metadata, payload) = self.parts_with_placeholders(batch)?;
            Ok(entry_of(&metadata, &payload))
        })
    }

    /// The bytes of an uncompressed batch of only the messages that remain, for a reader that cannot
    /// be given a mask.
    pub fn without_gaps(&self, max_inflated_bytes: usize) -> Result<Vec<u8>, Malformed> {
        self.unmasked(max_inflated_bytes, batch::write_without_gaps)
    }

    /// The bytes of an uncompressed batch in which each message that remains has its index, for a
    /// client that acknowledges a batch only once it has been given a message at every index.
    pub fn with_repeats(&self, max_inflated_bytes: usize) -> Result<Vec<u8>, Malformed> {
        self.unmasked(max_inflated_bytes, batch::write_with_repeats)
    }

    /// Leaves no byte of the messages that are masked already, or that `is_gone` names by their
    /// indexes. An entry that is not split into messages has the index `None`, and goes whole.
    /// Returns `None` if no message is left.
    pub fn erasing(
        self,
        is_gone: impl Fn(Option<usize>) -> bool,
        max_inflated_bytes: usize,
    ) -> Result<Option<Self>, Malformed> {
        if is_gone(None) {
            return Ok(None);
        }
        let size = Metadata::of_entry(&self.bytes).map_or(1, |metadata| metadata.message_count());
        let indexes = (0..size as usize).filter(|index| !is_gone(Some(*index)));
        let Some(kept) = self.keep_only(indexes) else { return Ok(None) };
        if kept.mask().is_all() {
            return Ok(Some(kept));
        }
        let bytes = kept.open(max_inflated_bytes, |batch| {
            let (metadata, payload) = kept.parts_with_placeholders(batch)?;
            let mut outer = fields_except(&metadata, &field::OF_A_MESSAGE)?;
            kept.put_keys_of_first(batch, &mut outer)?;
            Ok(entry_of(&outer, &payload))
        })?;
        Ok(Some(Self { bytes: bytes.into(), ..kept }))
    }

    fn open<T>(
        &self,
        max_inflated_bytes: usize,
        work: impl FnOnce(&OpenBatch) -> Result<T, Malformed>,
    ) -> Result<T, Malformed> {
        let entry = Entry::parse(&self.bytes)?;
        let parsed = Metadata::parse(entry.metadata)?;
        let inflated = parsed.inflate(entry.payload, max_inflated_bytes)?;
        let slots = batch::split(&inflated, parsed.message_count() as i32)?;
        work(&OpenBatch { metadata: entry.metadata, parsed: &parsed, slots: &slots })
    }

    /// The metadata and the payload.
    fn parts_with_placeholders(&self, batch: &OpenBatch) -> Result<(Vec<u8>, Vec<u8>), Malformed> {
        let mut payload = Vec::new();
        let mut writer = SlotWriter::new(&mut payload, batch.slots.len());
        for (index, slot) in
            batch.slots.iter().enumerate().filter(|(index, _)| self.has_slot(*index))
        {
            writer.write(index, slot);
        }
        writer.finish();

        let mut metadata = fields_except(batch.metadata, &[field::UNCOMPRESSED_SIZE])?;
        put_number(&mut metadata, field::UNCOMPRESSED_SIZE, payload.len());
        if let Some(codec) = batch.parsed.compression()? {
            payload = codec.compress(&payload).map_err(Malformed::new)?;
        }
        Ok((metadata, payload))
    }

    /// Key_Shared routes a batch by its outer keys, so the first message that remains lends its own.
    fn put_keys_of_first(&self, batch: &OpenBatch, outer: &mut Vec<u8>) -> Result<(), Malformed> {
        let OpenBatch { parsed, slots, .. } = batch;
        let first = (0..slots.len()).find(|index| self.has_slot(*index));
        for own in Fields(first.map_or(&[], |index| slots[index].metadata)) {
            let own = own?;
            let number = match own.number {
                batch::field::KEY if parsed.key.is_some() => field::KEY,
                batch::field::ORDERING_KEY if parsed.ordering_key.is_some() => field::ORDERING_KEY,
                _ => continue,
            };
            wire::put_field(outer, number, own.value);
        }
        Ok(())
    }

    /// Masks the placeholders of a batch that has come without its mask. Any other entry stays as it is.
    pub fn masking_placeholders(self, max_inflated_bytes: usize) -> Self {
        let mask = || {
            let entry = Entry::parse(&self.bytes).ok()?;
            let parsed = Metadata::parse(entry.metadata).ok().filter(|own| !own.is_encrypted)?;
            let size = parsed.batch_size?;
            let inflated = parsed.inflate(entry.payload, max_inflated_bytes).ok()?;
            let mask = batch::not_compacted_out(&batch::split(&inflated, size).ok()?);
            (mask.count() != Some(size as u32)).then_some(mask)
        };
        match mask() {
            Some(mask) => Self { remaining: mask.into_words(), ..self },
            None => self,
        }
    }

    /// `write` appends the new batch's slots, and returns how many they are.
    fn unmasked(
        &self,
        max_inflated_bytes: usize,
        write: fn(&[batch::Slot], &Mask, &mut Vec<u8>) -> usize,
    ) -> Result<Vec<u8>, Malformed> {
        self.open(max_inflated_bytes, |batch| {
            let mut payload = Vec::new();
            let size = write(batch.slots, &self.mask(), &mut payload);

            let replaced = [field::COMPRESSION, field::UNCOMPRESSED_SIZE, field::BATCH_SIZE];
            let mut metadata = fields_except(batch.metadata, &replaced)?;
            put_number(&mut metadata, field::UNCOMPRESSED_SIZE, payload.len());
            put_number(&mut metadata, field::BATCH_SIZE, size);
            Ok(entry_of(&metadata, &payload))
        })
    }
}

fn fields_except(metadata: &[u8], numbers: &[u32]) -> Result<Vec<u8>, Malformed> {
    let mut kept = Vec::new();
    for field in Fields(metadata) {
        let field = field?;
        if !numbers.contains(&field.number) {
            kept.extend_from_slice(field.raw);
        }
    }
    Ok(kept)
}

fn put_number(metadata: &mut Vec<u8>, field: u32, number: usize) {
    wire::put_field(metadata, field, Value::Varint(number as u64));
}

fn entry_of(metadata: &[u8], payload: &[u8]) -> Vec<u8> {
    let mut entry = Vec::new();
    Entry::write(&mut entry, metadata, payload);
    entry
}
