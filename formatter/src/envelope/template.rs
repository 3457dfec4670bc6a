//! A template is metadata with the values that columns hold taken out. What is left is the same
//! for nearly all messages of a producer, so Parquet stores it once.
//!
//! It is a list of steps, one for each field: a byte for the [`Source`], and varints for the
//! field's number and the source's argument. A field that its column would not reproduce exactly
//! is a literal instead: a zero byte, a length, and the field as it was.

use lakebed_protocol::batch::{self, Slot};
use lakebed_protocol::entry::{self, Metadata};
use lakebed_protocol::wire::{self, Field, Value};
use lakebed_protocol::{Malformed, SchemaVersion};

use super::message::{self, FieldNumbers, Message};
use super::view::Row;
use crate::codec::scalars::micros_of_millis;
use crate::columns::view::Cell;

const LITERAL: u8 = 0;

/// Where a field's value comes from. The numbers are stored.
#[derive(Clone, Copy, Debug)]
enum Source {
    ProducerName = 1,
    SequenceId = 2,
    PublishTime = 3,
    /// The argument is its index in the row's properties.
    Property = 4,
    Key = 5,
    EventTime = 6,
    SchemaVersion = 7,
    PayloadSize = 8,
    BatchSize = 9,
    /// The argument is its distance from the last message's id, if ids were consecutive.
    HighestSequenceId = 10,
    /// A batch repeats a message's keys. The argument is that message's index.
    KeyOfSlot = 11,
    OrderingKeyOfSlot = 12,
}

/// How one field is made again: from where, and with what argument. Most sources take 0.
struct Step {
    source: Source,
    argument: u64,
}

impl Source {
    fn from_byte(byte: u8) -> Option<Self> {
        use Source::*;
        #[rustfmt::skip]
        const ALL: [Source; 12] = [
            ProducerName, SequenceId, PublishTime, Property, Key, EventTime, SchemaVersion,
            PayloadSize, BatchSize, HighestSequenceId, KeyOfSlot, OrderingKeyOfSlot,
        ];
        ALL.get(usize::from(byte).checked_sub(1)?).copied()
    }
}

/// Writes the template of a batch slot's metadata.
pub(crate) fn of_slot(out: &mut Vec<u8>, fields: &[Field], message: &Message, payload_size: usize) {
    write(out, fields, |field| message_source(field, message::OF_SLOT, message, payload_size));
}

/// Writes the template of an entry's metadata. `slots` is empty unless the entry is split into a
/// row for each, and then `message` holds nothing: the outer values are no row's own.
pub(crate) fn of_entry(
    out: &mut Vec<u8>,
    fields: &[Field],
    metadata: &Metadata,
    message: &Message,
    payload_size: usize,
    slots: &[Slot],
) {
    write(out, fields, |field| {
        entry_source(field, metadata, slots)
            .or_else(|| message_source(field, message::OF_ENTRY, message, payload_size))
    });
}

/// One step as it is stored, with its field if it is a literal.
pub(crate) struct StoredStep<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) literal: Option<Field<'a>>,
}

pub(crate) fn steps(mut template: &[u8]) -> Result<Vec<StoredStep<'_>>, Malformed> {
    let mut steps = Vec::new();
    while let Some((&byte, mut rest)) = template.split_first() {
        let literal = if byte == LITERAL {
            wire::Fields(wire::take_sized(&mut rest)?).next().transpose()?
        } else {
            wire::take_varint(&mut rest)?;
            wire::take_varint(&mut rest)?;
            None
        };
        steps.push(StoredStep { bytes: &template[..template.len() - rest.len()], literal });
        template = rest;
    }
    Ok(steps)
}

#[inline]
fn write(out: &mut Vec<u8>, fields: &[Field], source: impl Fn(&Field) -> Option<Step>) {
    for field in fields {
        if let Some(Step { source, argument }) = source(field).filter(|_| field.is_canonical) {
            // Every field with a source has a number below 128.
            out.extend_from_slice(&[source as u8, field.number as u8]);
            wire::put_varint(out, argument);
        } else {
            out.push(LITERAL);
            wire::put_sized(out, field.raw);
        }
    }
}

#[inline]
fn message_source(
    field: &Field,
    numbers: FieldNumbers,
    message: &Message,
    payload_size: usize,
) -> Option<Step> {
    let (source, matches) = match (field.number, field.value) {
        (number, Value::Varint(size)) if number == numbers.payload_size => {
            (Source::PayloadSize, size == payload_size as u64)
        }
        (number, Value::Varint(id)) if number == numbers.sequence_id => {
            (Source::SequenceId, Some(id) == message.sequence_id)
        }
        (number, Value::Varint(millis)) if number == numbers.event_time => (
            Source::EventTime,
            message
                .event_time_micros
                .is_some_and(|micros| Some(micros) == micros_of_millis(millis)),
        ),
        (number, Value::Bytes(key)) if number == numbers.key => {
            (Source::Key, Some(key) == message.key.as_deref().map(str::as_bytes))
        }
        (number, Value::Bytes(pair)) if number == numbers.property => {
            return message
                .property_index(pair)
                .map(|index| Step { source: Source::Property, argument: index as u64 });
        }
        _ => return None,
    };
    matches.then_some(Step { source, argument: 0 })
}

fn entry_source(field: &Field, metadata: &Metadata, slots: &[Slot]) -> Option<Step> {
    use entry::field::*;

    let slot_with = |source, number, value| {
        let index =
            slots.iter().position(|slot| message::last_bytes(slot.metadata, number) == Some(value));
        index.map(|index| Step { source, argument: index as u64 })
    };
    let (source, matches) = match (field.number, field.value) {
        (PRODUCER_NAME, Value::Bytes(name)) => {
            (Source::ProducerName, name == metadata.producer_name && str::from_utf8(name).is_ok())
        }
        (SEQUENCE_ID, Value::Varint(id)) => (Source::SequenceId, id == metadata.sequence_id),
        (PUBLISH_TIME, Value::Varint(time)) => {
            (Source::PublishTime, time == metadata.publish_time && micros_of_millis(time).is_some())
        }
        (SCHEMA_VERSION, Value::Bytes(version)) => (
            Source::SchemaVersion,
            Some(version) == metadata.schema_version && SchemaVersion::from_wire(version).is_some(),
        ),
        (BATCH_SIZE, Value::Varint(size)) => {
            (Source::BatchSize, !slots.is_empty() && size == slots.len() as u64)
        }
        (HIGHEST_SEQUENCE_ID, Value::Varint(id)) => {
            let distance = id.wrapping_sub(last_sequence_id(metadata.sequence_id, slots.len()));
            return Some(Step {
                source: Source::HighestSequenceId,
                argument: wire::zigzag(distance as i64),
            });
        }
        (KEY, Value::Bytes(key)) => return slot_with(Source::KeyOfSlot, batch::field::KEY, key),
        (ORDERING_KEY, Value::Bytes(key)) => {
            return slot_with(Source::OrderingKeyOfSlot, batch::field::ORDERING_KEY, key);
        }
        _ => return None,
    };
    matches.then_some(Step { source, argument: 0 })
}

fn last_sequence_id(first: u64, batch_size: usize) -> u64 {
    first.wrapping_add(batch_size.saturating_sub(1) as u64)
}

/// What a template is filled from.
pub(crate) struct TemplateValues<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) sequence_id: u64,
    pub(crate) payload_size: usize,
    /// This is set when the template of a batch's entry is filled.
    pub(crate) batch: Option<Batch<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(crate) payload: &'a [u8],
    pub(crate) size: usize,
}

impl TemplateValues<'_> {
    #[inline]
    pub(crate) fn fill(&self, mut template: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        while let Some(&byte) = template.split_off_first() {
            if byte == LITERAL {
                out.extend_from_slice(wire::take_sized(&mut template)?);
                continue;
            }
            let source = Source::from_byte(byte)
                .ok_or_else(|| Malformed::new("a template has an unknown step"))?;
            let number = wire::take_varint(&mut template)? as u32;
            self.put(source, number, wire::take_varint(&mut template)?, out)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn put(
        &self,
        source: Source,
        number: u32,
        argument: u64,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let row = self.row;
        let batch_size = || self.batch.map_or(0, |batch| batch.size);
        let mut put_bytes = |bytes: &[u8]| {
            wire::put_field(out, number, Value::Bytes(bytes));
            Ok(())
        };
        let value = match source {
            Source::SequenceId => self.sequence_id,
            Source::PayloadSize => self.payload_size as u64,
            Source::PublishTime => row.publish_time().long()? as u64 / 1000,
            Source::EventTime => row.event_time().long()? as u64 / 1000,
            Source::BatchSize => batch_size() as u64,
            Source::HighestSequenceId => last_sequence_id(self.sequence_id, batch_size())
                .wrapping_add_signed(wire::unzigzag(argument)),
            Source::ProducerName => return put_text(out, number, row.producer_name()),
            Source::Key => return put_text(out, number, row.key()),
            Source::SchemaVersion => {
                let version = SchemaVersion(row.schema_version().long()?).to_wire();
                wire::put_field(out, number, Value::Bytes(&version));
                return Ok(());
            }
            Source::Property => {
                let (key, value) = row.properties().entry(argument as usize)?;
                let mut pair = Vec::new();
                message::write_property(&mut pair, key.string()?, value.string()?);
                return put_bytes(&pair);
            }
            Source::KeyOfSlot => {
                return self.of_slot(argument, batch::field::KEY)?.map_or(Ok(()), put_bytes);
            }
            Source::OrderingKeyOfSlot => {
                return self
                    .of_slot(argument, batch::field::ORDERING_KEY)?
                    .map_or(Ok(()), put_bytes);
            }
        };
        wire::put_field(out, number, Value::Varint(value));
        Ok(())
    }

    /// A field of the batch's message at `index`. A deleted message's key goes with it. Key_Shared
    /// routes a batch by its outer key, so the first message that is left stands in.
    fn of_slot(&self, index: u64, number: u32) -> Result<Option<&[u8]>, Malformed> {
        let Some(Batch { payload, size }) = self.batch else { return Ok(None) };
        let slots = batch::split(payload, size as i32)?;
        let mut candidates = slots.get(index as usize).into_iter().chain(&slots);
        let slot = candidates.find(|slot| **slot != Slot::PLACEHOLDER);
        Ok(slot.and_then(|slot| message::last_bytes(slot.metadata, number)))
    }
}

#[inline(always)]
fn put_text(out: &mut Vec<u8>, number: u32, value: Cell) -> Result<(), Malformed> {
    let text = value.string_to_copy()?;
    wire::put_tag(out, number, wire::BYTES);
    wire::put_varint(out, text.len() as u64);
    text.append_to(out);
    Ok(())
}
