//! A topic's background task: it offloads what is due, confirms commits, and releases ledgers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use lakebed_offloader::{Offloader, Round, Source, SourceError};
use lakebed_policies::Effective;
use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::{Position, Schema, SchemaVersion};
use tokio::time::Instant;

use crate::shared::Backoff;
use crate::{Result, Topic};

struct Tiering {
    topic: Arc<Topic>,
    offloader: Offloader,
    next_round: Instant,
}

pub(crate) async fn run(topic: Arc<Topic>) {
    let context = topic.context.clone();
    let (platform, fence) = (&context.shared.platform, &context.shared.catalog.fence);
    let offloader = Offloader::new(platform.clone(), context.reader.clone());
    let mut wake = platform.clock.instant() + context.policies().commit_interval;
    let (mut tiering, mut backoff) =
        (Tiering { topic, offloader, next_round: wake }, Backoff::default());
    while fence.check().is_ok() {
        tokio::select! {
            biased;
            () = platform.clock.sleep(wake - platform.clock.instant()) => {}
            () = context.round_wanted.notified() => tiering.next_round = platform.clock.instant(),
        }
        match tiering.step().await {
            Ok(next) => {
                (wake, backoff) = (next, Backoff::default());
                *context.offload_error.lock() = None;
            }
            Err(error) => {
                fence.notice(&error);
                let text = Some(error.to_string());
                if std::mem::replace(&mut *context.offload_error.lock(), text.clone()) != text {
                    tracing::warn!(%error, topic = %context.name, "offload has failed, and will be tried again");
                }
                platform.clock.sleep(backoff.next_wait()).await;
                tiering.next_round = platform.clock.instant();
            }
        }
    }
}

/// Commits all that is due now, beside the topic's own task or after its end.
pub(crate) async fn offload_due(topic: &Topic) -> Result<()> {
    let context = &topic.context;
    let mut offloader = Offloader::new(context.shared.platform.clone(), context.reader.clone());
    while offloader.round(topic, context.policies().container_bytes).await? == Round::Behind {}
    Ok(())
}

impl Tiering {
    /// Returns when there is next something to do.
    async fn step(&mut self) -> Result<Instant> {
        let context = self.topic.context.clone();
        let (policies, now) = (context.policies(), context.shared.platform.clock.instant());
        // Before the round, whose commit then records what has been confirmed.
        context.table.confirm(policies.commit_interval).await?;
        self.remember_table().await?;
        self.release(&policies).await?;

        if now >= self.next_round {
            context.fresh_bytes.store(0, Ordering::Relaxed);
            self.next_round =
                match self.offloader.round(&*self.topic, policies.container_bytes).await? {
                    Round::CaughtUp => now + policies.commit_interval,
                    Round::Behind => now,
                };
        }
        let next_confirmation = context.table.confirm(policies.commit_interval).await?;
        Ok(next_confirmation.unwrap_or(self.next_round).min(self.next_round))
    }

    /// From then on, another table in that folder halts the topic instead of passing for its own.
    async fn remember_table(&self) -> Result<()> {
        let context = &self.topic.context;
        let table = context.table.last_snapshot().and_then(|snapshot| snapshot.reference());
        let is_news = table.is_some() && context.record.read().table.is_none();
        if is_news { context.change_record(|record| record.table = table).await } else { Ok(()) }
    }

    async fn release(&self, policies: &Effective) -> Result<()> {
        let context = &self.topic.context;
        let mut releases = Vec::new();
        for partition in self.topic.partitions() {
            partition.note_offloaded().await?;
            partition.close_if_due(policies.deletion_lag).await?;
            releases.push((partition, partition.releasable(policies.deletion_lag).len()));
        }
        releases.retain(|(_, count)| *count > 0);
        if releases.is_empty() {
            return Ok(());
        }
        context.shared.catalog.copy_as_owner().await?;
        context.table.writable_snapshot().await?;
        for (partition, count) in releases {
            // Asked again, because that check may have found a hole in the table.
            let mut ledgers = partition.releasable(policies.deletion_lag);
            ledgers.truncate(count);
            partition.release(ledgers).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Source for Topic {
    fn partitions(&self) -> Vec<i32> {
        self.partitions().iter().map(|partition| partition.name.index).collect()
    }

    async fn has_due(
        &self,
        partition: i32,
        from: Position,
    ) -> std::result::Result<bool, SourceError> {
        Ok(!self.read(partition, from..Position::END, 0).await?.is_empty())
    }

    async fn read(
        &self,
        partition: i32,
        range: Range<Position>,
        max_bytes: usize,
    ) -> std::result::Result<Vec<StoredEntry>, SourceError> {
        let threshold = (range.end == Position::END).then(|| self.context.policies().threshold);
        if threshold.is_some_and(|threshold| !threshold.is_on()) {
            return Ok(Vec::new());
        }
        Ok(self.partition(partition)?.read_due(range, threshold, max_bytes).await?)
    }

    async fn schema(
        &self,
        version: Option<SchemaVersion>,
        partition: i32,
        at: Position,
    ) -> std::result::Result<Option<Schema>, SourceError> {
        Ok(self.registry().schema_at(version, partition, at))
    }

    fn versions_hold_until(&self, partition: i32, at: Position) -> Position {
        self.registry().era_end(partition, at)
    }

    /// A restore must find the topic, the schemas and the ledgers of every row.
    async fn prepare_commit(&self) -> std::result::Result<(), SourceError> {
        Ok(self.context.shared.catalog.copy_as_owner().await?)
    }
}
