//! What a page's entries need besides their rows. `docs/internals/table-format.md` has the format.

use std::io::Read;

use bytes::Bytes;
use lakebed_protocol::Malformed;
use lakebed_protocol::wire::{self, Fields, Value};

use super::{MAX_ENTRY_BYTES, PAGE_BYTES};

const FORMAT: u8 = 1;
const ZSTD_LEVEL: i32 = 9;
const MAX_NOTES_BYTES: usize = MAX_ENTRY_BYTES + 2 * PAGE_BYTES;

// Broker entry metadata is this magic number, four bytes with a size, and Protobuf fields.
const BROKER_MAGIC: [u8; 2] = [0x0e, 0x02];
const BROKER_HEADER_BYTES: usize = 6;
const TIME_FIELD: u32 = 1;
const INDEX_FIELD: u32 = 2;

// Each entry has a byte with these flags.
const HAS_TIME: u8 = 1;
const HAS_INDEX: u8 = 1 << 1;
const HAS_OTHER_METADATA: u8 = 1 << 2;
const IS_KEPT: u8 = 1 << 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Note {
    /// The broker entry metadata before the entry. It is empty unless the cluster adds any.
    pub(super) broker_metadata: Bytes,
    /// The entry itself, unless the table has it.
    pub(super) kept: Option<Bytes>,
}

/// Broker entry metadata that has no fields but these two, which are stored as numbers.
#[derive(Clone, Copy, Default, PartialEq)]
struct UsualMetadata {
    time: Option<u64>,
    index: Option<u64>,
}

/// A column of numbers, each of which is stored as the step from the one before.
#[derive(Default)]
struct Steps<B> {
    bytes: B,
    last: u64,
}

/// Takes the broker entry metadata off an entry as a bookie has it.
pub(super) fn take_broker_metadata(entry: &mut Bytes) -> Bytes {
    let size = entry.strip_prefix(&BROKER_MAGIC).and_then(|rest| rest.first_chunk());
    let size = size.map(|size| BROKER_HEADER_BYTES + u32::from_be_bytes(*size) as usize);
    entry.split_to(size.filter(|size| *size <= entry.len()).unwrap_or(0))
}

impl UsualMetadata {
    /// Returns `None` unless the numbers give the very same bytes back.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut usual = Self::default();
        for field in Fields(bytes.get(BROKER_HEADER_BYTES..).unwrap_or_default()) {
            let field = field.ok()?;
            match (field.number, field.value) {
                (TIME_FIELD, Value::Varint(time)) => usual.time = Some(time),
                (INDEX_FIELD, Value::Varint(index)) => usual.index = Some(index),
                _ => return None,
            }
        }
        (usual.to_bytes() == bytes).then_some(usual)
    }

    fn to_bytes(self) -> Bytes {
        if self == Self::default() {
            return Bytes::new();
        }
        let mut fields = Vec::new();
        if let Some(time) = self.time {
            wire::put_field(&mut fields, TIME_FIELD, Value::Varint(time));
        }
        if let Some(index) = self.index {
            wire::put_field(&mut fields, INDEX_FIELD, Value::Varint(index));
        }
        [&BROKER_MAGIC[..], &(fields.len() as u32).to_be_bytes(), &fields].concat().into()
    }
}

impl Steps<Vec<u8>> {
    fn put(&mut self, number: u64) {
        wire::put_varint(&mut self.bytes, wire::zigzag(number.wrapping_sub(self.last) as i64));
        self.last = number;
    }
}

impl Steps<&[u8]> {
    fn take(&mut self) -> Result<u64, Malformed> {
        let step = wire::unzigzag(wire::take_varint(&mut self.bytes)?);
        self.last = self.last.wrapping_add(step as u64);
        Ok(self.last)
    }
}

/// The result is empty if the rows are all that is needed.
pub(super) fn encode(notes: &[Note]) -> std::io::Result<Vec<u8>> {
    let mut all_flags = Vec::new();
    let mut times = Steps::<Vec<u8>>::default();
    let mut indexes = Steps::<Vec<u8>>::default();
    let mut rest = Vec::new();
    for Note { broker_metadata, kept } in notes {
        let mut flags = 0;
        let usual = UsualMetadata::parse(broker_metadata);
        if let Some(time) = usual.and_then(|usual| usual.time) {
            times.put(time);
            flags |= HAS_TIME;
        }
        if let Some(index) = usual.and_then(|usual| usual.index) {
            indexes.put(index);
            flags |= HAS_INDEX;
        }
        if usual.is_none() {
            wire::put_sized(&mut rest, broker_metadata);
            flags |= HAS_OTHER_METADATA;
        }
        if let Some(entry) = kept {
            wire::put_sized(&mut rest, entry);
            flags |= IS_KEPT;
        }
        all_flags.push(flags);
    }
    if all_flags.iter().all(|flags| *flags == 0) {
        return Ok(Vec::new());
    }
    let mut plain = Vec::new();
    for column in [&all_flags, &times.bytes, &indexes.bytes, &rest] {
        wire::put_sized(&mut plain, column);
    }
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    Ok([vec![FORMAT], compressor.compress(&plain)?].concat())
}

pub(super) fn decode(encoded: &[u8], entries: usize) -> Result<Vec<Note>, Malformed> {
    let plain = match encoded {
        [] => return Ok(vec![Note::default(); entries]),
        [FORMAT, compressed @ ..] => inflate(compressed).map_err(Malformed::new)?,
        [other, ..] => {
            return Err(Malformed::new(format_args!("its format, {other}, needs a newer Lakebed")));
        }
    };
    let mut input = &plain[..];
    let all_flags = wire::take_sized(&mut input)?;
    let mut times = Steps { bytes: wire::take_sized(&mut input)?, last: 0 };
    let mut indexes = Steps { bytes: wire::take_sized(&mut input)?, last: 0 };
    let mut rest = wire::take_sized(&mut input)?;
    if all_flags.len() != entries {
        return Err(Malformed::new(format_args!(
            "it describes {} entries of {entries}",
            all_flags.len()
        )));
    }
    let mut take_bytes = || wire::take_sized(&mut rest).map(|bytes| plain.slice_ref(bytes));
    let mut notes = Vec::with_capacity(entries);
    for flags in all_flags {
        let has = |flag: u8| flags & flag != 0;
        let time = has(HAS_TIME).then(|| times.take()).transpose()?;
        let index = has(HAS_INDEX).then(|| indexes.take()).transpose()?;
        let other_metadata = has(HAS_OTHER_METADATA).then(&mut take_bytes).transpose()?;
        let kept = has(IS_KEPT).then(&mut take_bytes).transpose()?;
        let broker_metadata =
            other_metadata.unwrap_or_else(|| UsualMetadata { time, index }.to_bytes());
        notes.push(Note { broker_metadata, kept });
    }
    Ok(notes)
}

fn inflate(compressed: &[u8]) -> std::io::Result<Bytes> {
    let mut plain = Vec::new();
    zstd::Decoder::new(compressed)?.take(MAX_NOTES_BYTES as u64).read_to_end(&mut plain)?;
    Ok(plain.into())
}
