//! A topic's part in forgetting: its warm copies, its compacted views and its consumers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use lakebed_lake::{RowId, Span};
use lakebed_offloader::{Erasure, Extent, Forget, ForgetAnswer, ForgetStatus};
use lakebed_protocol::Position;
use lakebed_reader::{ColdRead, LooseEntries, SchemaSource, SourceError};

use super::{Partition, Topic};
use crate::compaction::DERIVED;
use crate::{Error, Result};

const READ_BYTES: usize = 1 << 20;

/// The compacted views, which keep a key's last value after its row has left the table.
#[derive(Debug)]
struct Views(Arc<Topic>);

impl Topic {
    /// Once this returns, nobody is served the messages. They leave the files in the background.
    pub async fn forget(self: Arc<Self>, forget: Forget) -> Result<ForgetAnswer> {
        let has_view = self.partitions().iter().any(|one| one.compaction.view().is_some());
        let views = has_view.then(|| Arc::new(Views(self.clone())) as Arc<dyn LooseEntries>);
        let asked = self.context.driver.forget(&*self, forget, views);
        self.context.tasks.closed().run_until_cancelled(asked).await.ok_or(Error::Closed)?
    }

    pub async fn forget_status(&self) -> Result<ForgetStatus> {
        self.context.driver.forget_status(self).await
    }

    pub(super) fn make_all_entries_due(&self) -> Result<BTreeMap<i32, Extent>> {
        if let Some(warning) = self.context.offload_off() {
            let refusal = format!("no message can be forgotten while offload is off. {warning}");
            return Err(Error::Conflict(refusal));
        }
        let extent = |partition: Arc<Partition>| {
            let end = partition.log.chain().end();
            partition.log.make_due_by_request(end);
            (partition.name().index, Extent { end, backlog_start: None })
        };
        Ok(self.partitions().into_iter().map(extent).collect())
    }

    pub(super) async fn withhold_warm_copies(&self, erasure: &Erasure) -> Result<()> {
        let context = &self.context;
        let writer = context.record.writer().await?;
        let before = context.record.read().forgetting.clone().unwrap_or_default();
        let mut after = before.clone();
        after.counts.asked = after.counts.asked.max(erasure.number);
        for (partition, end) in erasure.ends.iter().filter(|_| !erasure.is_empty()) {
            let withheld = after.withheld.entry(*partition).or_default();
            *withheld = *end.max(withheld);
        }
        if after != before {
            writer
                .update(Default::default(), |record| record.forgetting = Some(after.clone()))
                .await?;
            // What has been read for a consumer, or lies in its client's queue, goes with its connection.
            for partition in self.partitions() {
                let index = partition.name().index;
                let awaits_any = |from| erasure.rows.has_any_in(index, from..Position::END);
                partition.subscriptions.disconnect(awaits_any);
            }
        }
        drop(writer);
        context.driver.request_round();
        context.copy_records_as_owner().await
    }

    pub(super) async fn note_forgetting_complete(&self, complete: u64) -> Result<()> {
        let record = &self.context.record;
        let known = record.read().forgetting.as_ref().map(|own| own.counts.complete);
        if known.is_none_or(|known| known >= complete) {
            return Ok(());
        }
        record
            .update(|record| {
                record.forgetting.iter_mut().for_each(|own| own.counts.complete = complete)
            })
            .await
    }

    pub(super) async fn erase_from_views(
        &self,
        is_gone: impl Fn(RowId) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        let is_gone = Arc::new(is_gone);
        for partition in self.partitions() {
            partition.compaction.erase(is_gone.clone()).await?;
        }
        Ok(())
    }

    /// Also deletes the blocks of views that a crash has left half written in the lake.
    pub(super) async fn forget_in_views(&self, erasure: &Erasure) -> Result<()> {
        let shared = &self.context.shared;
        let began = self.context.clock().now();
        let rows = erasure.rows.clone();
        self.erase_from_views(move |row| rows.has_row(row)).await?;
        let folder = self.context.life.to_string();
        Ok(shared.lake.compacted_folder().delete_unfinished_in(&folder, began).await?)
    }

    /// Returns false while a ledger that has withheld entries waits for its release.
    pub(super) async fn erase_from_bookie(&self, erasure: &Erasure) -> Result<bool> {
        let bookie = &self.context.shared.bookie;
        let partitions = self.partitions();
        let has_rows = |ledger: u64| {
            let positions = Position::new(ledger, 0)..Position::new(ledger, u64::MAX);
            erasure
                .ends
                .keys()
                .any(|partition| erasure.rows.has_any_in(*partition, positions.clone()))
        };
        {
            let _no_release = self.releasing.lock().await;
            let is_withheld = |partition: &Arc<Partition>| {
                let end = erasure.ends.get(&partition.name().index).copied().unwrap_or_default();
                partition
                    .log
                    .warm_ledgers()
                    .iter()
                    .any(|ledger| !ledger.is_empty() && ledger.start < end)
            };
            if partitions.iter().any(is_withheld) {
                return Ok(false);
            }
            // A release that has failed after its record has left its ledger to the next search for orphans.
            for ledger in bookie.ledgers().into_iter().filter(|ledger| has_rows(*ledger)) {
                bookie.delete_ledger(ledger).await?;
            }
        }

        // Nothing says whose view or spill a deleted ledger was, or whose expired entries.
        let may_have_rows =
            |ledger: &u64| erasure.follows_deletions || has_rows(*ledger) || ledger & DERIVED != 0;
        let deleted = bookie.deleted_ledgers().await?;
        bookie.erase(deleted.into_iter().filter(may_have_rows).collect()).await?;
        Ok(true)
    }
}

#[async_trait]
impl LooseEntries for Views {
    fn schemas(&self) -> &dyn SchemaSource {
        &*self.0
    }

    /// Past the floor and other engines' deletions, the tables have every message that a view has.
    fn spans(&self) -> Vec<Span> {
        let cold = self.0.context.cold();
        let table = cold.table().last_snapshot().unwrap_or_default();
        let span = |partition: Arc<Partition>| {
            let (index, horizon) = (partition.name().index, partition.compaction.view()?.horizon);
            let deletion_end = table.deletion_end(index).max(cold.start(index));
            let to = horizon.min(partition.log.chain().floor.max(deletion_end));
            Some(Span { partition: index, from: Position::START, to })
        };
        let spans = self.0.partitions().into_iter().filter_map(span);
        spans.filter(|span| span.from < span.to).collect()
    }

    async fn read(
        &self,
        partition: i32,
        range: Range<Position>,
    ) -> std::result::Result<ColdRead, SourceError> {
        let compaction = &self.0.partition(partition)?.compaction;
        let mut read = compaction.read(range.start, READ_BYTES).await?;
        if compaction.view().is_none_or(|view| range.start >= view.horizon) {
            read.end = range.end;
        }
        Ok(read)
    }
}
