//! Reads a partition from whichever tier has the entries.

use std::ops::Range;

use bytes::Bytes;
use lakebed_protocol::Position;
use lakebed_protocol::entry::StoredEntry;
use lakebed_reader::ColdRead;

use super::Partition;
use super::stamp::{self, Stamp};
use crate::Result;

impl Partition {
    /// Reads a start of the ledger in which `first` is. That entry exists.
    pub(crate) async fn read(&self, first: Position, max_bytes: usize) -> Result<ColdRead> {
        let (range, is_warm) = self.rest_of_ledger(first);
        if is_warm {
            match self.read_warm(range.clone(), max_bytes).await {
                Ok(stamped) => {
                    let entries: Vec<_> = stamped.into_iter().map(|(_, entry)| entry).collect();
                    return Ok(ColdRead {
                        end: entries.last().map_or(first, |last| last.position.next()),
                        entries,
                    });
                }
                // It has been released meanwhile.
                Err(_) if !self.rest_of_ledger(first).1 => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.context.reader.read(self.name.index, range, max_bytes).await?)
    }

    /// The entries from `first` to the end of its ledger, and whether they are warm.
    fn rest_of_ledger(&self, first: Position) -> (Range<Position>, bool) {
        let chain = self.chain.read();
        let ledger = chain.0.get(&first.ledger);
        (
            first..ledger.map_or(first, |ledger| ledger.positions().end),
            ledger.is_some_and(|ledger| ledger.is_warm),
        )
    }

    /// Reads a start of `range`, which lies in one warm ledger.
    pub(super) async fn read_warm(
        &self,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Vec<(Stamp, StoredEntry)>> {
        let Range { start, end } = range;
        let stored = match self.read_cached(start, max_bytes) {
            Some(cached) => cached,
            None => {
                self.context
                    .shared
                    .bookie
                    .read(start.ledger, start.entry..end.entry, max_bytes)
                    .await?
            }
        };
        let unstamp = |(entry, stored)| {
            let (stamp, bytes) = stamp::split(stored)?;
            Ok((stamp, StoredEntry::whole(Position { entry, ..start }, bytes)))
        };
        (start.entry..end.entry).zip(stored).map(unstamp).collect()
    }

    fn read_cached(&self, first: Position, max_bytes: usize) -> Option<Vec<Bytes>> {
        let (mut found, mut bytes) = (Vec::new(), 0);
        loop {
            let next = Position { entry: first.entry + found.len() as u64, ..first };
            let cached =
                self.context.shared.entry_cache.last_in(Position { entry: 0, ..first }..=next);
            let Some((start, entries)) =
                cached.filter(|(start, entries)| next.entry < start.entry + entries.len() as u64)
            else {
                return (!found.is_empty()).then_some(found);
            };
            for entry in &entries[(next.entry - start.entry) as usize..] {
                bytes += entry.len();
                if bytes > max_bytes && !found.is_empty() {
                    return Some(found);
                }
                found.push(entry.clone());
            }
        }
    }

    /// The first entry that was published at or after `millis`, or else the partition's end.
    /// Publish times are the producers' own, and need not rise.
    pub(crate) async fn first_published_at(&self, millis: u64) -> Result<Position> {
        let (candidates, end) = {
            let chain = self.chain.read();
            let late = chain.0.values().filter(|ledger| {
                ledger.summary.entries > 0 && ledger.summary.latest_publish_time >= millis
            });
            (late.map(|ledger| ledger.positions()).collect::<Vec<_>>(), chain.end())
        };
        for range in candidates {
            if self.rest_of_ledger(range.start).1 {
                match self.search_warm(range.clone(), millis).await {
                    Err(_) if !self.rest_of_ledger(range.start).1 => {}
                    found => return found,
                }
            }
            // Nothing is found where the rows have been deleted.
            if let Some(found) =
                self.context.reader.first_published_at(self.name.index, range, millis).await?
            {
                return Ok(found);
            }
        }
        Ok(end)
    }

    async fn search_warm(&self, mut range: Range<Position>, millis: u64) -> Result<Position> {
        while range.start < range.end {
            let middle =
                Position { entry: range.start.entry.midpoint(range.end.entry), ..range.start };
            let probe = self.read_warm(middle..middle.next(), 0).await?;
            match probe.iter().any(|(stamp, _)| stamp.latest_publish_time >= millis) {
                true => range.end = middle,
                false => range.start = middle.next(),
            }
        }
        Ok(range.start)
    }
}
