//! An entry: what a producer sends, a ledger stores and a consumer gets.
//!
//! | bytes | |
//! |---|---|
//! | 2, 4 | optional: `0e01`, and the CRC32C of all that follows |
//! | 4 | the size of the metadata |
//! | | the metadata, a Protobuf `MessageMetadata` |
//! | the rest | the payload: one message or a batch, perhaps compressed, perhaps encrypted |

use std::borrow::Cow;

use bytes::Bytes;

use crate::wire::{self, Fields, Value};
use crate::{Compression, Malformed, Mask, Position};

const CHECKSUM_MAGIC: [u8; 2] = [0x0e, 0x01];
const CHECKSUM_BYTES: usize = 6;

/// Field numbers of `MessageMetadata`.
pub mod field {
    pub const PRODUCER_NAME: u32 = 1;
    pub const SEQUENCE_ID: u32 = 2;
    pub const PUBLISH_TIME: u32 = 3;
    pub const PROPERTY: u32 = 4;
    pub const KEY: u32 = 6;
    pub const REPLICATE_TO: u32 = 7;
    pub const COMPRESSION: u32 = 8;
    pub const UNCOMPRESSED_SIZE: u32 = 9;
    pub const BATCH_SIZE: u32 = 11;
    pub const EVENT_TIME: u32 = 12;
    pub(crate) const ENCRYPTION_KEY: u32 = 13;
    pub const SCHEMA_VERSION: u32 = 16;
    pub const KEY_IS_BASE64: u32 = 17;
    pub const ORDERING_KEY: u32 = 18;
    pub(crate) const DELIVER_AT: u32 = 19;
    pub const MARKER_TYPE: u32 = 20;
    pub(crate) const TRANSACTION_ID: u32 = 22;
    pub const HIGHEST_SEQUENCE_ID: u32 = 24;
    pub const NULL_VALUE: u32 = 25;
    pub const CHUNK_UUID: u32 = 26;
    pub(crate) const CHUNK_COUNT: u32 = 27;
    pub(crate) const CHUNK_ID: u32 = 29;

    /// In a batch, a client fills these with the values of one of its messages.
    pub const OF_A_MESSAGE: [u32; 4] = [PROPERTY, KEY, EVENT_TIME, ORDERING_KEY];
}

/// An entry with its id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredEntry {
    pub position: Position,
    pub bytes: Bytes,
    /// The words of its [`mask`](Self::mask). A whole entry has none.
    pub remaining: Vec<u64>,
}

impl StoredEntry {
    pub fn whole(position: Position, bytes: Bytes) -> Self {
        Self { position, bytes, remaining: Vec::new() }
    }

    /// Which of its messages remain.
    #[inline]
    pub fn mask(&self) -> Mask<'_> {
        Mask::from_words(&self.remaining[..])
    }

    /// Whether a batch still has the message at `index`.
    pub fn has_slot(&self, index: usize) -> bool {
        self.mask().contains(index)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub metadata: &'a [u8],
    pub payload: &'a [u8],
    stated_checksum: Option<u32>,
    /// All that a checksum covers.
    covered: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut stated_checksum = None;
        if let Some(rest) = bytes.strip_prefix(&CHECKSUM_MAGIC) {
            bytes = rest;
            stated_checksum = Some(u32::from_be_bytes(wire::take_array(&mut bytes)?));
        }
        let covered = bytes;
        let size = u32::from_be_bytes(wire::take_array(&mut bytes)?);
        let metadata = wire::take(&mut bytes, size.into())?;
        Ok(Self { metadata, payload: bytes, stated_checksum, covered })
    }

    /// An entry without a checksum passes.
    pub fn passes_checksum(&self) -> bool {
        self.stated_checksum.is_none_or(|stated| self.actual_checksum() == stated)
    }

    /// The checksum of the bytes that were parsed, whatever they state.
    #[inline]
    pub fn actual_checksum(&self) -> u32 {
        crc32c::crc32c(self.covered)
    }

    /// Whether it states its uncompressed size, and is neither compressed, split nor encrypted.
    pub fn may_be_compressed(&self) -> bool {
        Metadata::parse(self.metadata).is_ok_and(|metadata| {
            metadata.compression() == Ok(None)
                && metadata.uncompressed_size == Some(self.payload.len() as u64)
                && !metadata.is_chunk()
                && !metadata.is_encrypted
        })
    }

    /// The checksum of an entry of these parts.
    pub fn checksum_of(metadata: &[u8], payload: &[u8]) -> u32 {
        let size = (metadata.len() as u32).to_be_bytes();
        [metadata, payload].into_iter().fold(crc32c::crc32c(&size), crc32c::crc32c_append)
    }

    /// Appends an entry of these parts to `out`, and returns its checksum.
    #[inline]
    pub fn write(out: &mut Vec<u8>, metadata: &[u8], payload: &[u8]) -> u32 {
        let covered = out.len() + CHECKSUM_BYTES;
        out.reserve(CHECKSUM_BYTES + 4 + metadata.len() + payload.len());
        out.extend_from_slice(&CHECKSUM_MAGIC);
        out.extend_from_slice(&[0; 4]);
        out.extend_from_slice(&(metadata.len() as u32).to_be_bytes());
        out.extend_from_slice(metadata);
        out.extend_from_slice(payload);
        let checksum = crc32c::crc32c(&out[covered..]);
        out[covered - 4..covered].copy_from_slice(&checksum.to_be_bytes());
        checksum
    }
}

/// What a broker needs of an entry's metadata. Of a repeated field, the last counts.
#[derive(Clone, Debug, Default)]
pub struct Metadata<'a> {
    pub producer_name: &'a [u8],
    pub sequence_id: u64,
    pub highest_sequence_id: Option<u64>,
    pub publish_time: u64,
    pub key: Option<&'a [u8]>,
    pub is_key_base64: bool,
    pub ordering_key: Option<&'a [u8]>,
    /// When a delayed message is to be delivered, in milliseconds since 1970. It is 0 for any
    /// other.
    pub deliver_at: u64,
    pub is_null: bool,
    /// Every batch has a size, even a batch of one, and no other entry has.
    pub batch_size: Option<i32>,
    compression: u64,
    pub uncompressed_size: Option<u64>,
    pub schema_version: Option<&'a [u8]>,
    pub is_encrypted: bool,
    pub is_marker: bool,
    pub is_in_transaction: bool,
    pub chunk_uuid: &'a [u8],
    pub chunk_id: u32,
    pub chunk_count: u32,
}

impl<'a> Metadata<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        use Value::{Bytes, Varint};

        let mut metadata = Self::default();
        let mut producer_name = None;
        let mut sequence_id = None;
        let mut publish_time = None;
        for parsed in Fields(bytes) {
            let wire::Field { number, value, .. } = parsed?;
            match (number, value) {
                (field::PRODUCER_NAME, Bytes(name)) => producer_name = Some(name),
                (field::SEQUENCE_ID, Varint(id)) => sequence_id = Some(id),
                (field::PUBLISH_TIME, Varint(time)) => publish_time = Some(time),
                (field::HIGHEST_SEQUENCE_ID, Varint(id)) => metadata.highest_sequence_id = Some(id),
                (field::BATCH_SIZE, Varint(size)) => metadata.batch_size = Some(size as i32),
                (field::COMPRESSION, Varint(codec)) => metadata.compression = codec,
                (field::UNCOMPRESSED_SIZE, Varint(size)) => metadata.uncompressed_size = Some(size),
                (field::SCHEMA_VERSION, Bytes(version)) => metadata.schema_version = Some(version),
                (field::KEY, Bytes(key)) => metadata.key = Some(key),
                (field::KEY_IS_BASE64, Varint(flag)) => metadata.is_key_base64 = flag != 0,
                (field::ORDERING_KEY, Bytes(key)) => metadata.ordering_key = Some(key),
                (field::DELIVER_AT, Varint(time)) => {
                    metadata.deliver_at = (time as i64).max(0) as u64
                }
                (field::NULL_VALUE, Varint(flag)) => metadata.is_null = flag != 0,
                (field::ENCRYPTION_KEY, _) => metadata.is_encrypted = true,
                (field::MARKER_TYPE, _) => metadata.is_marker = true,
                (field::TRANSACTION_ID, _) => metadata.is_in_transaction = true,
                (field::CHUNK_UUID, Bytes(uuid)) => metadata.chunk_uuid = uuid,
                (field::CHUNK_ID, Varint(id)) => metadata.chunk_id = id as u32,
                (field::CHUNK_COUNT, Varint(count)) => metadata.chunk_count = count as u32,
                _ => {}
            }
        }
        let missing = |name: &str| Malformed::new(format_args!("the metadata has no {name}"));
        metadata.producer_name = producer_name.ok_or_else(|| missing("producer name"))?;
        metadata.sequence_id = sequence_id.ok_or_else(|| missing("sequence id"))?;
        metadata.publish_time = publish_time.ok_or_else(|| missing("publish time"))?;
        Ok(metadata)
    }

    pub fn of_entry(entry: &'a [u8]) -> Result<Self, Malformed> {
        Self::parse(Entry::parse(entry)?.metadata)
    }

    /// How many messages a consumer counts this entry as.
    pub fn message_count(&self) -> u32 {
        self.batch_size.map_or(1, |size| size.max(1) as u32)
    }

    pub fn compression(&self) -> Result<Option<Compression>, Malformed> {
        Compression::from_wire(self.compression)
    }

    pub fn is_chunk(&self) -> bool {
        self.chunk_count > 1
    }

    /// Whether a message is complete with this entry, as it is unless more chunks of it follow.
    pub fn ends_a_message(&self) -> bool {
        !self.is_chunk() || self.chunk_id >= self.chunk_count - 1
    }

    /// Returns `payload` uncompressed. It fails if inflating would give more than `max_bytes`.
    pub fn inflate<'p>(
        &self,
        payload: &'p [u8],
        max_bytes: usize,
    ) -> Result<Cow<'p, [u8]>, Malformed> {
        match (self.compression()?, self.uncompressed_size.unwrap_or(0)) {
            (None, _) => Ok(payload.into()),
            (Some(codec), size) if size <= max_bytes as u64 => {
                Ok(codec.decompress(payload, size as usize)?.into())
            }
            (_, size) => Err(Malformed::new(format_args!(
                "it comes to {size} bytes, past the limit of {max_bytes}"
            ))),
        }
    }
}
