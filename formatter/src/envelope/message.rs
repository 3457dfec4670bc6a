//! What a message says of itself, whether its metadata is an entry's or a batch slot's.

use std::borrow::Cow;

use lakebed_protocol::wire::{self, Field, Fields, Value};
use lakebed_protocol::{batch, entry};

use crate::codec::scalars::micros_of_millis;

/// The numbers that one kind of metadata gives to the fields of a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FieldNumbers {
    pub(crate) property: u32,
    pub(crate) key: u32,
    pub(crate) event_time: u32,
    pub(crate) sequence_id: u32,
    pub(crate) payload_size: u32,
    /// Only an entry has one.
    pub(crate) publish_time: Option<u32>,
    null_value: u32,
    key_is_base64: u32,
}

pub(crate) const OF_ENTRY: FieldNumbers = FieldNumbers {
    property: entry::field::PROPERTY,
    key: entry::field::KEY,
    event_time: entry::field::EVENT_TIME,
    sequence_id: entry::field::SEQUENCE_ID,
    payload_size: entry::field::UNCOMPRESSED_SIZE,
    publish_time: Some(entry::field::PUBLISH_TIME),
    null_value: entry::field::NULL_VALUE,
    key_is_base64: entry::field::KEY_IS_BASE64,
};

pub(crate) const OF_SLOT: FieldNumbers = FieldNumbers {
    property: batch::field::PROPERTY,
    key: batch::field::KEY,
    event_time: batch::field::EVENT_TIME,
    sequence_id: batch::field::SEQUENCE_ID,
    payload_size: batch::field::PAYLOAD_SIZE,
    publish_time: None,
    null_value: batch::field::NULL_VALUE,
    key_is_base64: batch::field::KEY_IS_BASE64,
};

/// The values of a message's own columns. Text that is not UTF-8 is mended here, and so differs
/// from its field, which the template then keeps as it is.
#[derive(Debug, Default)]
pub(crate) struct Message<'a> {
    pub(crate) key: Option<Cow<'a, str>>,
    pub(crate) raw_key: Option<&'a [u8]>,
    pub(crate) is_key_base64: bool,
    /// The properties are sorted by key. Where a key is repeated, its last value is kept.
    pub(crate) properties: Vec<Property<'a>>,
    pub(crate) event_time_micros: Option<i64>,
    pub(crate) sequence_id: Option<u64>,
    pub(crate) is_null: bool,
}

#[derive(Debug)]
pub(crate) struct Property<'a> {
    pub(crate) key: Cow<'a, str>,
    pub(crate) value: Cow<'a, str>,
}

/// Field numbers of Pulsar's `KeyValue`, which a property is on the wire.
const PROPERTY_KEY: u32 = 1;
const PROPERTY_VALUE: u32 = 2;

impl<'a> Message<'a> {
    pub(crate) fn read(fields: &[Field<'a>], numbers: FieldNumbers) -> Self {
        let mut message = Self::default();
        for field in fields {
            match (field.number, field.value) {
                (number, Value::Bytes(key)) if number == numbers.key => {
                    message.key = Some(String::from_utf8_lossy(key));
                    message.raw_key = Some(key);
                }
                (number, Value::Bytes(pair)) if number == numbers.property => {
                    let text = |number| {
                        String::from_utf8_lossy(last_bytes(pair, number).unwrap_or_default())
                    };
                    message
                        .properties
                        .push(Property { key: text(PROPERTY_KEY), value: text(PROPERTY_VALUE) });
                }
                (number, Value::Varint(millis)) if number == numbers.event_time => {
                    // Pulsar's clients take 0 for "not set".
                    message.event_time_micros = micros_of_millis(millis).filter(|_| millis != 0);
                }
                (number, Value::Varint(id)) if number == numbers.sequence_id => {
                    message.sequence_id = Some(id)
                }
                (number, Value::Varint(flag)) if number == numbers.null_value => {
                    message.is_null = flag != 0
                }
                (number, Value::Varint(flag)) if number == numbers.key_is_base64 => {
                    message.is_key_base64 = flag != 0
                }
                _ => {}
            }
        }
        if message.properties.len() > 1 {
            message.properties.reverse();
            message.properties.sort_by(|a, b| a.key.cmp(&b.key));
            message.properties.dedup_by(|a, b| a.key == b.key);
        }
        message
    }

    /// The index of the property from which [`write_property`] writes exactly `pair`.
    pub(crate) fn property_index(&self, pair: &[u8]) -> Option<usize> {
        let key = last_bytes(pair, PROPERTY_KEY).unwrap_or_default();
        let index = self.properties.binary_search_by(|own| own.key.as_bytes().cmp(key)).ok()?;
        let Property { key, value } = &self.properties[index];
        let mut written = Vec::with_capacity(pair.len());
        (key.len() + value.len() < pair.len()).then(|| write_property(&mut written, key, value))?;
        (written == pair).then_some(index)
    }
}

pub(crate) fn write_property(out: &mut Vec<u8>, key: &str, value: &str) {
    wire::put_field(out, PROPERTY_KEY, Value::Bytes(key.as_bytes()));
    wire::put_field(out, PROPERTY_VALUE, Value::Bytes(value.as_bytes()));
}

/// The value of the last field `number` in `metadata`.
pub(crate) fn last_bytes(metadata: &[u8], number: u32) -> Option<&[u8]> {
    let value = |field: Field<'_>| matches!(field.value, Value::Bytes(_)) && field.number == number;
    match Fields(metadata).flatten().filter(|field| value(*field)).last()?.value {
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}
