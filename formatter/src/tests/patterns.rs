//! A message's row is the same whether or not it fits the pattern of the message before it.

use fastrand::Rng;
use lakebed_protocol::batch::Slot;
use lakebed_protocol::wire::{self, Value};
use lakebed_protocol::{batch, entry, pb};
use prost::Message;

use super::support::*;
use crate::envelope::message::{self, FieldNumbers};
use crate::envelope::pattern::Pattern;

/// Gives each message of a run the same fields, with values that are now and then unusual.
struct Metadata {
    numbers: Vec<u32>,
    kinds: FieldNumbers,
}

impl Metadata {
    fn new(random: &mut Rng, kinds: FieldNumbers, required: &[u32], optional: &[u32]) -> Self {
        let mut numbers = required.to_vec();
        numbers.extend((0..random.usize(..4)).map(|_| *random.choice(optional).unwrap()));
        random.shuffle(&mut numbers);
        Self { numbers, kinds }
    }

    fn next(&self, random: &mut Rng, payload_size: usize) -> Vec<u8> {
        let Self { kinds, .. } = self;
        let mut out = Vec::new();
        for &number in &self.numbers {
            let is_unusual = random.u8(..12) == 0;
            let text: &[u8] = random.choice([&b"k"[..], b"", b"longer"]).unwrap();
            let value = match number {
                _ if number == kinds.payload_size => {
                    let is_wrong = is_unusual && kinds.publish_time.is_some();
                    Value::Varint(payload_size as u64 + u64::from(is_wrong))
                }
                _ if number == kinds.key => Value::Bytes(if is_unusual { b"\xff" } else { text }),
                _ if number == kinds.property => Value::Bytes(b"\x0a\x01k\x12\x01v"),
                entry::field::PRODUCER_NAME => {
                    Value::Bytes(if is_unusual { b"\xff" } else { b"p" })
                }
                entry::field::SCHEMA_VERSION => Value::Bytes(&[0; 8]),
                _ if is_unusual => Value::Varint(random.choice([0, 1, u64::MAX]).unwrap()),
                _ if [kinds.sequence_id, kinds.event_time].contains(&number)
                    || kinds.publish_time == Some(number) =>
                {
                    Value::Varint(random.u64(1..1 << 41))
                }
                _ => Value::Varint(0),
            };
            wire::put_field(&mut out, number, value);
            if matches!(value, Value::Varint(..1000)) && random.u8(..20) == 0 {
                *out.last_mut().unwrap() |= 0x80;
                out.push(0);
            }
        }
        out
    }
}

fn without_position(mut row: serde_json::Value) -> serde_json::Value {
    row.as_object_mut().unwrap().remove("__entry_id");
    row
}

#[test]
fn an_entry_has_the_row_that_it_would_have_alone() {
    use entry::field::*;
    let required = [PRODUCER_NAME, SEQUENCE_ID, PUBLISH_TIME];
    let optional = [
        &required[..],
        &[KEY, EVENT_TIME, EVENT_TIME, UNCOMPRESSED_SIZE, UNCOMPRESSED_SIZE, SCHEMA_VERSION],
        &[PROPERTY, HIGHEST_SEQUENCE_ID, NULL_VALUE, KEY_IS_BASE64],
    ];
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let metadata = Metadata::new(random, message::OF_ENTRY, &required, &optional.concat());
        let entry = |size| raw_entry(&metadata.next(random, size), &vec![7; size]);
        let entries: Vec<_> = [1, 1, 200, 0, 3, 3, 1, 1].map(entry).into();
        let together = Table::default().offload(&entries);
        for (row, entry) in together.into_iter().zip(entries) {
            let alone = Table::default().offload(&[entry]).remove(0);
            assert_eq!(without_position(row), without_position(alone), "seed {seed}");
        }
    }
}

#[test]
fn a_message_of_a_batch_has_the_row_that_it_would_have_among_unlike_ones() {
    use batch::field::*;
    let optional =
        [KEY, KEY, EVENT_TIME, EVENT_TIME, SEQUENCE_ID, SEQUENCE_ID, PROPERTY, NULL_VALUE];
    let rows_of = |slots: &[(Vec<u8>, usize)]| {
        let mut payload = Vec::new();
        for (metadata, size) in slots {
            Slot { metadata, payload: &vec![7; *size] }.write(&mut payload);
        }
        let num_messages_in_batch = Some(slots.len() as i32);
        let outer = pb::MessageMetadata { num_messages_in_batch, ..metadata() };
        let mut rows = Table::default().offload(&[entry(&outer, &payload)]);
        rows.iter_mut().for_each(|row| row["__replay"]["checksum"] = 0.into());
        rows
    };
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let metadata = Metadata::new(random, message::OF_SLOT, &[PAYLOAD_SIZE], &optional);
        let slots = [1, 1, 200, 0, 3, 3, 1, 1].map(|size| (metadata.next(random, size), size));
        let together = rows_of(&slots);
        for kept in 0..2 {
            let mut parted = slots.clone();
            let unlike = (Slot::PLACEHOLDER.metadata.to_vec(), 0);
            parted.iter_mut().skip(1 - kept).step_by(2).for_each(|slot| *slot = unlike.clone());
            for (row, own) in together.iter().zip(rows_of(&parted)).skip(kept).step_by(2) {
                assert_eq!(*row, own, "seed {seed}");
            }
        }
    }
}

#[test]
fn a_producers_next_message_fits_its_pattern() {
    let sent = |id: u64, key: &str| pb::MessageMetadata {
        sequence_id: id,
        publish_time: 1_700_000_000_000 + id,
        partition_key: Some(key.into()),
        event_time: Some(id),
        uncompressed_size: Some(id as u32),
        ..versioned(0)
    };
    let (first, next) = (sent(1, "a").encode_to_vec(), sent(300, "other").encode_to_vec());
    let fields: Vec<_> = wire::Fields(&first).flatten().collect();
    let mut pattern = Pattern::default();
    let message = message::Message::read(&fields, message::OF_ENTRY);
    pattern.learn(&first, &fields, message::OF_ENTRY, &message, 1);
    let fitted = pattern.fit(&next, 300).unwrap();
    assert_eq!(fitted.publish_time_micros, Some(1_700_000_000_300_000));
    assert_eq!(
        (fitted.message.sequence_id, fitted.message.raw_key),
        (Some(300), Some(&b"other"[..]))
    );
}
