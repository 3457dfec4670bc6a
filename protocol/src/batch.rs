//! The uncompressed payload of a batch: for each message a slot of 4 bytes of size, a Protobuf
//! `SingleMessageMetadata` of that size, and the message's payload.

use crate::Malformed;
use crate::wire::{self, Fields, Value};

/// Field numbers of `SingleMessageMetadata`.
pub mod field {
    pub const PROPERTY: u32 = 1;
    pub const KEY: u32 = 2;
    pub const PAYLOAD_SIZE: u32 = 3;
    pub const COMPACTED_OUT: u32 = 4;
    pub const EVENT_TIME: u32 = 5;
    pub const KEY_IS_BASE64: u32 = 6;
    pub const ORDERING_KEY: u32 = 7;
    pub const SEQUENCE_ID: u32 = 8;
    pub const NULL_VALUE: u32 = 9;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot<'a> {
    pub metadata: &'a [u8],
    pub payload: &'a [u8],
}

/// Splits a payload that must hold exactly `size` messages.
pub fn split(mut payload: &[u8], size: i32) -> Result<Vec<Slot<'_>>, Malformed> {
    // The smallest slot takes six bytes, so a size that lies cannot claim much memory.
    let Some(size) =
        usize::try_from(size).ok().filter(|size| (1..=payload.len() / 6).contains(size))
    else {
        let bytes = payload.len();
        return Err(Malformed::new(format_args!(
            "a batch of {bytes} bytes claims {size} messages"
        )));
    };
    let mut slots = Vec::with_capacity(size);
    for _ in 0..size {
        slots.push(Slot::take(&mut payload)?);
    }
    match payload.len() {
        0 => Ok(slots),
        left => Err(Malformed::new(format_args!("{left} bytes follow a batch's last message"))),
    }
}

impl<'a> Slot<'a> {
    #[inline]
    fn take(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        let size = u32::from_be_bytes(wire::take_array(input)?);
        let metadata = wire::take(input, size.into())?;
        let mut payload_size = None;
        for parsed in Fields(metadata) {
            if let wire::Field { number: field::PAYLOAD_SIZE, value: Value::Varint(size), .. } =
                parsed?
            {
                payload_size = Some(size);
            }
        }
        let size = payload_size.ok_or_else(|| Malformed::new("a batch's message has no size"))?;
        Ok(Self { metadata, payload: wire::take(input, size)? })
    }

    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.metadata.len() as u32).to_be_bytes());
        out.extend_from_slice(self.metadata);
        out.extend_from_slice(self.payload);
    }
}

impl Slot<'static> {
    /// Keeps the place of a message that is gone: no payload, and `compacted_out`.
    pub const PLACEHOLDER: Self = Self { metadata: &[0x18, 0, 0x20, 1], payload: &[] };
}
