//! Reads a partition from whichever tier has the entries.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use lakebed_platform::CacheLayer;
use lakebed_policies::ReadPriority;
use lakebed_protocol::Position;
use lakebed_protocol::entry::StoredEntry;
use lakebed_reader::{ColdRead, Replay};

use super::Partition;
use super::stamp::{self, Stamp};
use crate::topic::TopicContext;
use crate::{Error, Result};

/// Where the table has priority, the warm copy answers if the table takes longer than this.
const COLD_PATIENCE: Duration = Duration::from_secs(5);
/// And it then goes on answering for this long.
const COLD_REST: Duration = Duration::from_secs(30);

impl TopicContext {
    /// The start of `range` that the table has, where the bookie has failed to read it.
    pub(super) fn stand_in(
        &self,
        partition: i32,
        range: Range<Position>,
        error: Error,
    ) -> Result<Range<Position>> {
        let rest = range.start..range.end.min(self.cold().committed(partition));
        if rest.is_empty() || !matches!(error, Error::Storage(_)) {
            return Err(error);
        }
        tracing::warn!(%error, topic = %self.name, "the warm copy cannot be read, so the table answers");
        Ok(rest)
    }
}

impl Partition {
    /// Reads a start of the ledger in which `first` is. If that has just expired, it reads nothing.
    pub(crate) async fn read(
        &self,
        replay: &Replay,
        first: Position,
        max_bytes: usize,
    ) -> Result<ColdRead> {
        let (cold, index) = (self.context.cold(), self.name.index);
        let (range, is_warm) = self.rest_of_ledger(first);
        if is_warm {
            let preferred =
                cold.read(replay, index, first..range.end.min(cold.confirmed(index)), max_bytes);
            if let Some(read) = self.cold_if_preferred(first, preferred).await {
                return Ok(read);
            }
            match self.read_unless_released(range.clone(), max_bytes).await {
                Ok(Some(entries)) => {
                    replay.rest();
                    let end = entries.last().map_or(first, |last| last.position.next());
                    return Ok(ColdRead { entries, end });
                }
                Ok(None) => {}
                Err(error) => {
                    let rest = self.context.stand_in(index, range, error)?;
                    return Ok(cold.read(replay, index, rest, max_bytes).await?);
                }
            }
        }
        Ok(cold.read(replay, index, self.rest_of_ledger(first).0, max_bytes).await?)
    }

    /// Reads a start of `range`. The table answers for what has expired since the query began.
    pub(crate) async fn read_for_query(
        &self,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<ColdRead> {
        let (floor, first) = {
            let chain = self.chain.read();
            (chain.floor, chain.first_from(range.start).filter(|first| *first < range.end))
        };
        let (cold, replay) = (self.context.cold(), Replay::default());
        let expired = range.start..range.end.min(floor).min(cold.committed(self.name.index));
        let mut read = match first {
            _ if !expired.is_empty() => {
                cold.read(&replay, self.name.index, expired, max_bytes).await?
            }
            Some(first) => self.read(&replay, first, max_bytes).await?,
            None => ColdRead { entries: Vec::new(), end: range.end },
        };
        read.entries.retain(|entry| entry.position < range.end);
        Ok(read)
    }

    /// The first entries of `range` that the bookie holds.
    pub(crate) async fn read_first_warm(
        &self,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Vec<StoredEntry>> {
        loop {
            let entries = self.chain.read().within(range.clone()).find_map(|(ledger, ids)| {
                ledger
                    .is_warm
                    .then(|| Position::new(ledger.id, ids.start)..Position::new(ledger.id, ids.end))
            });
            let Some(entries) = entries else { return Ok(Vec::new()) };
            if let Some(entries) = self.read_unless_released(entries, max_bytes).await? {
                return Ok(entries);
            }
        }
    }

    /// The table's answer about an entry that is also warm, if it has priority and gives one.
    pub(super) async fn cold_if_preferred<T>(
        &self,
        entry: Position,
        read: impl Future<Output = lakebed_reader::Result<T>>,
    ) -> Option<T> {
        let (context, clock) = (&self.context, &self.context.shared.platform.clock);
        let is_preferred = entry < context.cold().confirmed(self.name.index)
            && context.policies().read_priority == ReadPriority::TieredStorageFirst
            && *context.cold_reads_rest_until.lock() < Some(clock.instant());
        if !is_preferred {
            return None;
        }
        let error = tokio::select! {
            biased;
            answer = read => match answer {
                Ok(answer) => return Some(answer),
                Err(error) => error.to_string(),
            },
            () = clock.sleep(COLD_PATIENCE) => "it is too slow".to_owned(),
        };
        tracing::warn!(error, topic = %self.name, "the table cannot be read, so the warm copy answers");
        *context.cold_reads_rest_until.lock() = Some(clock.instant() + COLD_REST);
        None
    }

    async fn read_unless_released(
        &self,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Option<Vec<StoredEntry>>> {
        match self.read_warm(range.clone(), max_bytes).await {
            Ok(stamped) => Ok(Some(stamped.into_iter().map(|(_, entry)| entry).collect())),
            Err(_) if !self.rest_of_ledger(range.start).1 => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The entries from `first` to the end of its ledger, and whether they are warm.
    fn rest_of_ledger(&self, first: Position) -> (Range<Position>, bool) {
        let chain = self.chain.read();
        let ledger = chain.ledgers.get(&first.ledger);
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
        let meters = &self.context.shared.platform.meters;
        let stored = match meters.looked_up(CacheLayer::Entry, self.read_cached(start, max_bytes)) {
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
    pub async fn first_published_at(&self, millis: u64) -> Result<Position> {
        let (candidates, end) = {
            let chain = self.chain.read();
            let late = chain
                .within(Position::START..Position::END)
                .filter(|(ledger, _)| ledger.summary.latest_publish_time >= millis)
                .map(|(ledger, ids)| Position::new(ledger.id, ids.start)..ledger.positions().end);
            (late.collect::<Vec<_>>(), chain.end())
        };
        for range in candidates {
            // Nothing is found where the rows have been deleted.
            if let Some(found) =
                self.search(range, millis, |stamp| stamp.latest_publish_time).await?
            {
                return Ok(found);
            }
        }
        Ok(end)
    }

    /// The first entry from `millis` on, in a range of one ledger. While that is warm, `time` says
    /// when an entry is from, and never falls.
    pub(super) async fn search(
        &self,
        range: Range<Position>,
        millis: u64,
        time: fn(&Stamp) -> u64,
    ) -> Result<Option<Position>> {
        if self.rest_of_ledger(range.start).1 {
            match self.search_warm(range.clone(), millis, time).await {
                Err(_) if !self.rest_of_ledger(range.start).1 => {}
                Err(error) if self.context.cold().committed(self.name.index) < range.end => {
                    return Err(error);
                }
                Err(error) => _ = self.context.stand_in(self.name.index, range.clone(), error)?,
                Ok(found) => return Ok(Some(found).filter(|found| *found < range.end)),
            }
        }
        let range = range.start..range.end.min(self.rest_of_ledger(range.start).0.end);
        Ok(self.context.cold().first_published_at(self.name.index, range, millis).await?)
    }

    async fn search_warm(
        &self,
        mut range: Range<Position>,
        millis: u64,
        time: fn(&Stamp) -> u64,
    ) -> Result<Position> {
        while range.start < range.end {
            let middle =
                Position { entry: range.start.entry.midpoint(range.end.entry), ..range.start };
            let probe = self.read_warm(middle..middle.next(), 0).await?;
            match probe.iter().any(|(stamp, _)| time(stamp) >= millis) {
                true => range.end = middle,
                false => range.start = middle.next(),
            }
        }
        Ok(range.start)
    }
}
