//! One topic as a read-only server last saw it, and as its readers and queries do.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use lakebed_lake::{Snapshot, Span};
use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::{Position, Schema, SchemaVersion};
use lakebed_reader::{ColdRead, ColdTier, LiveTopic, SchemaSource, SourceError, TableReader};
use tokio::time::Instant;

use super::records::TopicFacts;
use crate::broker::ColdView;
use crate::stats::Overview;

#[derive(Debug)]
pub(super) struct Followed {
    pub(super) facts: TopicFacts,
    pub(super) tables: Arc<ColdTier>,
    pub(super) seen: Instant,
}

impl Followed {
    /// Whether the handles on these tables serve for a topic that now has `facts`.
    pub(super) fn has_tables_of(&self, facts: &TopicFacts) -> bool {
        let own = &self.facts;
        own.life == facts.life
            && own.earlier_tables.len() == facts.earlier_tables.len()
            && (own.table.is_none() || own.table == facts.table)
    }

    /// It is 0 for a topic without partitions. Of a cluster's topic it counts up to the last
    /// partition that had rows in the last snapshot.
    pub(super) fn partition_count(&self) -> u32 {
        self.facts.partitions.unwrap_or_else(|| {
            let table = self.tables.table().last_snapshot().unwrap_or_default();
            let earlier = self.facts.earlier_tables.iter().flat_map(|one| one.ends.keys().copied());
            earlier.chain(table.partitions()).max().map_or(0, |last| (last + 1) as u32)
        })
    }

    pub(super) fn view(&self, partition: i32) -> ColdView {
        let floor = self.facts.floors.get(&partition).copied().unwrap_or_default();
        ColdView { tables: self.tables.clone(), floor }
    }

    pub(super) fn overview(&self) -> Overview {
        let table = self.tables.table().stats();
        Overview {
            partitions: self.partition_count(),
            paused: self.facts.is_paused,
            last_publish_time: table.last_publish_time,
            table,
            ..Overview::default()
        }
    }
}

#[async_trait]
impl SchemaSource for Followed {
    async fn schema(
        &self,
        _: Option<SchemaVersion>,
        _: i32,
        _: Position,
    ) -> Result<Option<Schema>, SourceError> {
        Ok(None)
    }
}

/// Nothing is warm here, so a query has no tail to ask for.
#[async_trait]
impl LiveTopic for Followed {
    fn reader(&self) -> TableReader {
        self.tables.newest().clone()
    }

    /// The usual snapshot takes back a rewrite that has gone wrong, which is the owner's job.
    async fn snapshot(&self) -> lakebed_lake::Result<Arc<Snapshot>> {
        self.tables.table().snapshot(Duration::ZERO).await
    }

    fn spans(&self) -> Vec<Span> {
        Vec::new()
    }

    async fn read_any(&self, _: i32, range: Range<Position>) -> Result<ColdRead, SourceError> {
        Ok(ColdRead { entries: Vec::new(), end: range.end })
    }

    async fn read_warm(&self, _: i32, _: Range<Position>) -> Result<Vec<StoredEntry>, SourceError> {
        Ok(Vec::new())
    }
}
