//! One producer's messages differ in a few values of their metadata. A pattern is the last
//! message's metadata with gaps for those. A message that fits it has the same template, and is
//! read without looking at its fields one by one.

use std::ops::Range;

use lakebed_protocol::wire::{self, Field, Value};

use super::message::{FieldNumbers, Message};
use crate::codec::scalars::micros_of_millis;

#[derive(Debug, Default)]
pub(crate) struct Pattern {
    is_usable: bool,
    /// All that lies around the gaps.
    fixed: Vec<u8>,
    gaps: Vec<Gap>,
    is_key_base64: bool,
    is_null: bool,
}

#[derive(Debug)]
struct Gap {
    /// The fixed bytes that come before it, of which the last are its field's tag.
    after: Range<usize>,
    value: Varying,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Varying {
    SequenceId,
    PublishTime,
    EventTime,
    PayloadSize,
    Key,
}

/// What a message that fits has in the gaps.
pub(crate) struct Fitted<'a> {
    pub(crate) message: Message<'a>,
    pub(crate) publish_time_micros: Option<i64>,
}

impl Varying {
    fn of(field: &Field, numbers: FieldNumbers) -> Option<Self> {
        Some(match (field.number, field.value) {
            (number, Value::Varint(_)) if number == numbers.sequence_id => Self::SequenceId,
            (number, Value::Varint(_)) if Some(number) == numbers.publish_time => Self::PublishTime,
            (number, Value::Varint(1..)) if number == numbers.event_time => Self::EventTime,
            (number, Value::Varint(_)) if number == numbers.payload_size => Self::PayloadSize,
            (number, Value::Bytes(_)) if number == numbers.key => Self::Key,
            _ => return None,
        })
    }
}

impl Pattern {
    /// Takes the pattern of `metadata`, whose `fields` say `message`. Nothing will fit it if that
    /// has properties, or a value that its template must keep as a literal.
    pub(crate) fn learn(
        &mut self,
        metadata: &[u8],
        fields: &[Field],
        numbers: FieldNumbers,
        message: &Message,
        payload_size: usize,
    ) {
        self.is_usable = false;
        if !message.properties.is_empty() {
            return;
        }
        self.fixed.clear();
        self.gaps.clear();
        for field in fields {
            let Some(value) = Varying::of(field, numbers) else {
                self.fixed.extend_from_slice(field.raw);
                continue;
            };
            if !field.is_canonical || self.gaps.iter().any(|gap| gap.value == value) {
                return;
            }
            let tag_bytes = wire::varint_length(u64::from(field.number) << 3);
            self.fixed.extend_from_slice(&field.raw[..tag_bytes]);
            self.gaps.push(Gap { after: self.last_gap()..self.fixed.len(), value });
        }
        self.is_key_base64 = message.is_key_base64;
        self.is_null = message.is_null;
        // A time of zero is fixed, and overrides an earlier one, so the times are compared too.
        self.is_usable = self
            .read(metadata, payload_size)
            .is_some_and(|own| own.message.event_time_micros == message.event_time_micros);
    }

    #[inline(always)]
    pub(crate) fn fit<'a>(&self, metadata: &'a [u8], payload_size: usize) -> Option<Fitted<'a>> {
        if self.is_usable { self.read(metadata, payload_size) } else { None }
    }

    #[inline(always)]
    fn read<'a>(&self, mut rest: &'a [u8], payload_size: usize) -> Option<Fitted<'a>> {
        let Self { is_key_base64, is_null, .. } = *self;
        let mut message = Message { is_key_base64, is_null, ..Message::default() };
        let mut publish_time_micros = None;
        let mut is_plain = true;
        for Gap { after, value } in &self.gaps {
            rest = match &self.fixed[after.clone()] {
                [tag] => rest.strip_prefix(&[*tag])?,
                several => rest.strip_prefix(several)?,
            };
            let number = wire::take_checked_varint(&mut rest, &mut is_plain).ok()?;
            match value {
                Varying::SequenceId => message.sequence_id = Some(number),
                Varying::PublishTime => publish_time_micros = Some(micros_of_millis(number)?),
                Varying::EventTime => {
                    is_plain &= number != 0;
                    message.event_time_micros = Some(micros_of_millis(number)?);
                }
                Varying::PayloadSize => is_plain &= number == payload_size as u64,
                Varying::Key => {
                    let key = wire::take(&mut rest, number).ok()?;
                    message.key = Some(str::from_utf8(key).ok()?.into());
                    message.raw_key = Some(key);
                }
            }
        }
        let end = &self.fixed[self.last_gap()..];
        let fits = is_plain && rest.len() == end.len() && (end.is_empty() || rest == end);
        fits.then_some(Fitted { message, publish_time_micros })
    }

    /// Where in the fixed bytes the last gap lies.
    #[inline]
    fn last_gap(&self) -> usize {
        self.gaps.last().map_or(0, |gap| gap.after.end)
    }
}
