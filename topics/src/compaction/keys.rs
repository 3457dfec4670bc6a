//! The keys in an entry, and the entry with only some of its messages.

use lakebed_protocol::entry::{Entry, Metadata, StoredEntry};
use lakebed_protocol::wire::{Fields, Value};
use lakebed_protocol::{MAX_INFLATED_BYTES, Malformed, batch};
use sha2::{Digest, Sha256};

/// The first 16 bytes of a key's SHA-256.
pub(super) type KeyDigest = u128;

/// A message that has a key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keyed {
    pub(super) digest: KeyDigest,
    pub(super) index: u32,
    pub(super) deletes: bool,
}

#[derive(Debug)]
pub(super) enum Content {
    /// An entry that cannot be read may hold any key's only value, so it stays.
    Unknown,
    Messages {
        keyed: Vec<Keyed>,
    },
    Chunk {
        keyed: Keyed,
        uuid: Vec<u8>,
        id: usize,
        is_last: bool,
    },
}

fn keyed(key: &[u8], index: usize, deletes: bool) -> Keyed {
    let hash = Sha256::digest(key);
    let digest = KeyDigest::from_be_bytes(std::array::from_fn(|byte| hash[byte]));
    Keyed { digest, index: index as u32, deletes }
}

pub(super) fn content_of(stored: &StoredEntry) -> Content {
    read(stored).unwrap_or(Content::Unknown)
}

fn read(stored: &StoredEntry) -> Result<Content, Malformed> {
    let entry = Entry::parse(&stored.bytes)?;
    let metadata = Metadata::parse(entry.metadata)?;
    let Some(size) = metadata.batch_size else {
        let is_coded = metadata.is_encrypted || metadata.compression()?.is_some();
        let is_empty =
            entry.payload.is_empty() || (is_coded && metadata.uncompressed_size == Some(0));
        return Ok(match metadata.key.map(|key| keyed(key, 0, metadata.is_null || is_empty)) {
            Some(keyed) if metadata.is_chunk() => Content::Chunk {
                keyed,
                uuid: metadata.chunk_uuid.to_vec(),
                id: metadata.chunk_id as usize,
                is_last: metadata.ends_a_message(),
            },
            keyed => Content::Messages { keyed: keyed.into_iter().collect() },
        });
    };
    if metadata.is_encrypted {
        return Ok(Content::Unknown);
    }
    let payload = metadata.inflate(entry.payload, MAX_INFLATED_BYTES)?;
    let mut all = Vec::new();
    for (index, slot) in batch::split(&payload, size)?
        .iter()
        .enumerate()
        .filter(|(index, _)| stored.has_slot(*index))
    {
        let mut key = None;
        let mut deletes = slot.payload.is_empty();
        for field in Fields(slot.metadata) {
            match field.map(|field| (field.number, field.value))? {
                (batch::field::KEY, Value::Bytes(own)) => key = Some(own),
                (batch::field::NULL_VALUE, Value::Varint(1..)) => deletes = true,
                _ => {}
            }
        }
        all.extend(key.map(|key| keyed(key, index, deletes)));
    }
    Ok(Content::Messages { keyed: all })
}

/// Masks a batch's other messages, and makes them placeholders if that saves bytes. Returns `None`
/// if no message is left.
pub(super) fn with_only(
    stored: StoredEntry,
    indexes: impl IntoIterator<Item = usize>,
) -> Option<StoredEntry> {
    let mut kept = stored.keep_only(indexes)?;
    if !kept.mask().is_all()
        && let Ok(thinned) = kept.with_placeholders(MAX_INFLATED_BYTES)
        && thinned.len() < kept.bytes.len()
    {
        kept.bytes = thinned.into();
    }
    Some(kept)
}
