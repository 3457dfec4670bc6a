//! A compacted ledger. Each of its entries is a block of the partition's, and an object in the lake.
//!
//! A block is a byte of format, the CRC32C of the rest, four bytes with the size of its content, and
//! that content in zstd. `docs/internals/table-format.md` has the content.

use std::ops::Range;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use lakebed_lake::ErrorKind;
use lakebed_offloader::HostError;
use lakebed_platform::Timestamp;
use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::wire::{put_sized, put_varint, take_array, take_sized, take_varint};
use lakebed_protocol::{Compression, Malformed, Mask, Position};
use lakebed_reader::ColdRead;
use lakebed_storage_core::LedgerWriter;
use serde::{Deserialize, Serialize};

use super::Compaction;
use crate::context::CachedEntries;
use crate::log::{Arrivals, LastMessage, Log};
use crate::{Error, Result};

const FORMAT: u8 = 1;
const MAX_BLOCK_BYTES: usize = 16 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct View {
    /// The id of its ledger.
    pub(crate) id: u64,
    pub(crate) horizon: Position,
    /// The first entry of each block.
    pub(super) blocks: Vec<Position>,
    pub(crate) entries: u64,
    pub(crate) bytes: u64,
    pub(crate) last: Option<LastMessage>,
    /// When the first of its replaced values has been kept long enough.
    pub(super) next_expiry: Option<Timestamp>,
    /// When its entries arrived. Their ledgers' records go when retention expires them.
    #[serde(default)]
    pub(super) arrivals: Arrivals,
}

pub(super) struct ViewWriter<'a> {
    log: &'a Log,
    ledger: LedgerWriter,
    view: View,
    content: Vec<u8>,
}

impl View {
    pub(crate) fn blocks_in_bookie(&self) -> Range<Position> {
        Position::new(self.id, 0)..Position::new(self.id, self.blocks.len() as u64)
    }
}

impl<'a> ViewWriter<'a> {
    pub(super) fn new(
        log: &'a Log,
        ledger: LedgerWriter,
        horizon: Position,
        next_expiry: Option<Timestamp>,
        arrivals: Arrivals,
    ) -> Self {
        let view = View { id: ledger.id(), horizon, next_expiry, arrivals, ..View::default() };
        Self { log, ledger, view, content: Vec::new() }
    }

    pub(super) async fn push(&mut self, entry: &StoredEntry) -> Result<()> {
        let Self { view, content, .. } = self;
        view.blocks.extend(content.is_empty().then_some(entry.position));
        view.entries += 1;
        view.bytes += entry.bytes.len() as u64;
        view.last = Some(
            LastMessage::of(entry)
                .unwrap_or(LastMessage { position: entry.position, index_in_batch: None }),
        );
        put_varint(content, entry.position.ledger);
        put_varint(content, entry.position.entry);
        entry.mask().put(content);
        put_sized(content, &entry.bytes);
        let is_full = content.len() >= self.log.context.shared.limits.compacted_block_bytes;
        if is_full { self.end_block().await } else { Ok(()) }
    }

    pub(super) async fn finish(mut self) -> Result<View> {
        if !self.content.is_empty() {
            self.end_block().await?;
        }
        self.ledger.close().await?;
        Ok(self.view)
    }

    async fn end_block(&mut self) -> Result<()> {
        let shared = &self.log.context.shared;
        let content = std::mem::take(&mut self.content);
        let block =
            shared.platform.blocking(move || seal(&content)).await.map_err(Malformed::new)?;
        let name = block_name(self.log, self.view.id, self.view.blocks.len() - 1);
        let folder = shared.lake.compacted_folder();
        let (warm, cold) = futures::join!(
            self.ledger.append(vec![block.clone()]),
            folder.create_bytes(&name, block)
        );
        warm?;
        cold?.then_some(()).ok_or_else(|| {
            Error::Conflict(format!("the lake has another compacted block named {name}"))
        })
    }
}

fn seal(content: &[u8]) -> std::io::Result<Bytes> {
    let mut rest = (content.len() as u32).to_be_bytes().to_vec();
    rest.extend(Compression::Zstd.compress(content)?);
    let mut block = vec![FORMAT];
    block.put_u32(crc32c::crc32c(&rest));
    block.extend(rest);
    Ok(block.into())
}

fn unseal(mut block: &[u8]) -> std::result::Result<Bytes, Malformed> {
    let [format] = take_array(&mut block)?;
    let checksum = u32::from_be_bytes(take_array(&mut block)?);
    if format != FORMAT || crc32c::crc32c(block) != checksum {
        return Err(Malformed::new("it fails its checksum, or needs a newer Lakebed"));
    }
    let size = u32::from_be_bytes(take_array(&mut block)?) as usize;
    Ok(Compression::Zstd.decompress(block, size.min(MAX_BLOCK_BYTES))?.into())
}

/// Returns a start of `range`, which ends where the next block begins.
fn entries_in(
    content: &Bytes,
    range: Range<Position>,
    max_bytes: usize,
) -> std::result::Result<ColdRead, Malformed> {
    let mut input = &content[..];
    let mut entries = Vec::new();
    let mut bytes = 0;
    while !input.is_empty() {
        let position = Position::new(take_varint(&mut input)?, take_varint(&mut input)?);
        let remaining = Mask::take(&mut input)?.into_words();
        let entry = take_sized(&mut input)?;
        if bytes > max_bytes {
            return Ok(ColdRead { entries, end: position });
        }
        if position >= range.start {
            bytes += entry.len();
            entries.push(StoredEntry { position, bytes: content.slice_ref(entry), remaining });
        }
    }
    Ok(ColdRead { entries, end: range.end })
}

impl Compaction {
    /// Reads the view from `from` on. Where that has no view, it reads nothing.
    pub(super) async fn read_stored(&self, from: Position, max_bytes: usize) -> Result<ColdRead> {
        let Some(view) = self.view().filter(|view| from < view.horizon) else {
            return Ok(ColdRead { entries: Vec::new(), end: from });
        };
        let number = view.blocks.partition_point(|first| *first <= from).saturating_sub(1);
        let end = view.blocks.get(number + 1).copied().unwrap_or(view.horizon);
        match self.block(&view, number).await {
            Err(_) if self.ledger_id() != Some(view.id) => {
                Ok(ColdRead { entries: Vec::new(), end: from })
            }
            Err(error) if error.kind() == ErrorKind::Damaged => {
                let error = Arc::new(error);
                self.log.context.driver.report_damage(error.clone());
                Err(Error::Shared(error))
            }
            content => Ok(entries_in(&content?, from..end, max_bytes)?),
        }
    }

    /// Reads the whole view, and returns what is damaged in it.
    pub(crate) async fn find_damage(&self) -> Result<Option<Error>> {
        let mut from = Position::START;
        loop {
            match self.read_stored(from, usize::MAX).await {
                Ok(read) if read.end == from => return Ok(None),
                Ok(read) => from = read.end,
                Err(error) if error.kind() == ErrorKind::Damaged => return Ok(Some(error)),
                Err(error) => return Err(error),
            }
        }
    }

    /// The bookie has every block, except after a restore. Then the lake answers.
    async fn block(&self, view: &View, number: usize) -> Result<Bytes> {
        let shared = &self.log.context.shared;
        let key = Position::new(view.id, number as u64);
        if view.blocks.is_empty() {
            return Ok(Bytes::new());
        }
        if let Some(cached) = shared.entry_cache.get(&key) {
            return Ok(cached.entries[0].clone());
        }
        let name = block_name(&self.log, view.id, number);
        let block = match shared.bookie.read(view.id, key.entry..key.entry + 1, 0).await {
            Ok(mut blocks) => blocks.pop(),
            Err(_) => shared.lake.compacted_folder().get_bytes(&name).await?,
        };
        let content = shared
            .platform
            .blocking(move || unseal(&block.ok_or_else(|| Malformed::new("it is missing"))?))
            .await;
        let content = content.map_err(|error| lakebed_lake::Error::Unreadable {
            path: format!("_lakebed/compacted/{name}"),
            reason: error.to_string(),
        })?;
        let cached = CachedEntries { first: key, entries: [content.clone()].into() };
        shared.entry_cache.insert(key, cached, content.len());
        Ok(content)
    }

    /// Deletes the lake's views but for one, and those that a later server has made.
    pub(super) async fn sweep_views(&self, kept: Option<u64>) -> Result<()> {
        let shared = &self.log.context.shared;
        let bound = shared.next_id()? | super::DERIVED;
        let folder = format!("{}/{}", self.log.keys.life, self.log.keys.index);
        let id_of = |name: &str| name.split_once('-')?.0.parse::<u64>().ok();
        let is_stale = |name: &str| id_of(name).is_some_and(|id| id < bound && Some(id) != kept);
        Ok(shared.lake.compacted_folder().delete_in(&folder, is_stale).await?)
    }
}

fn block_name(log: &Log, id: u64, number: usize) -> String {
    format!("{}/{}/{id}-{number}.block", log.keys.life, log.keys.index)
}
