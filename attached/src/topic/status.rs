//! What a process reports of a topic. Its errors become text only here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lakebed_lake::{Snapshot, TableStats};
use lakebed_platform::Timestamp;
use lakebed_protocol::Position;
use serde::Serialize;

use super::report::{Lag, Observations};
use super::{Report, Topic};
use crate::Error;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TopicStatus {
    /// The folder of the topic's newest table, once that exists.
    pub table: Option<String>,
    pub paused: bool,
    pub halted: bool,
    /// Whether it is this process that does the table's upkeep.
    pub does_upkeep: bool,
    /// The entries that are not yet in confirmed commits, as the cluster last counted them. This is
    /// `None` until the cluster has been asked.
    pub lag_entries: Option<u64>,
    pub lag_bytes: Option<u64>,
    /// At most how long the oldest of those entries has waited, in the partitions that this process answers for.
    pub lag_seconds: Option<u64>,
    /// The messages that the topic has received, as the cluster's brokers have counted them.
    pub messages_in: u64,
    pub table_stats: TableStats,
    pub last_error: Option<String>,
    pub warnings: Vec<String>,
    /// The ledgers that this process has proved for the broker plugin.
    pub offloaded_ledgers: u64,
    /// Those ledgers' entries that were missing from the table or differed, and are kept beside it.
    pub unproved_entries: u64,
    /// The entries that this process has found taken from the subscription before their offload.
    pub skipped_entries: u64,
    pub partitions: BTreeMap<i32, PartitionStatus>,
    /// The cluster's subscriptions but for Lakebed's, as it last counted them.
    #[serde(skip)]
    pub other_subscriptions: Arc<BTreeMap<String, Lag>>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartitionStatus {
    /// Whether it is this process that the cluster sends the partition's entries to.
    pub active: bool,
    pub lag_entries: Option<u64>,
    /// The bound before which all is in confirmed commits, as far as this process has looked.
    pub confirmed: Position,
}

impl TopicStatus {
    /// The first of `errors` is the one that is shown.
    fn new(observations: &Observations, errors: &[Arc<Error>]) -> Self {
        let total = |part: fn(&Lag) -> u64| {
            observations.lags.values().map(part).reduce(u64::saturating_add)
        };
        Self {
            lag_entries: total(|lag| lag.entries),
            lag_bytes: total(|lag| lag.bytes),
            messages_in: observations.messages_in,
            halted: errors.iter().any(|error| error.kind().cure().is_some()),
            last_error: errors.first().map(ToString::to_string),
            warnings: observations.warnings.clone(),
            offloaded_ledgers: observations.offloaded_ledgers,
            unproved_entries: observations.unproved_entries,
            skipped_entries: observations.skipped_entries,
            other_subscriptions: observations.other_subscriptions.clone(),
            ..Self::default()
        }
    }
}

impl Report {
    /// The status of a topic that has not been admitted.
    pub(crate) fn status(&self) -> TopicStatus {
        TopicStatus::new(&self.observations(), &self.supervisor.errors())
    }
}

impl Topic {
    pub(crate) fn status(&self) -> TopicStatus {
        let driver = self.driver.status();
        let observations = self.report.observations();
        let tables = self.tables();
        let table = tables.table().last_snapshot().unwrap_or_default();

        let mut errors = Vec::from_iter(driver.offload_error);
        errors.extend(self.report.supervisor.errors());
        errors.extend(driver.upkeep_error);

        let mut partitions = BTreeMap::new();
        for (index, partition) in self.partitions.read().iter() {
            let status = PartitionStatus {
                active: partition.inbox.is_active(),
                lag_entries: observations.lags.get(index).map(|lag| lag.entries),
                confirmed: tables.confirmed(*index),
            };
            partitions.insert(*index, status);
        }

        // A topic that is stuck may have no active consumer anywhere, so every process answers for it.
        let is_stuck = driver.is_paused || !errors.is_empty();
        let own = partitions.iter().filter(|(_, partition)| partition.active || is_stuck);
        let waits = own.filter_map(|(index, partition)| match partition.lag_entries? {
            0 => Some(0),
            _ => Some(self.longest_wait(*index, &table, &observations).as_secs()),
        });
        TopicStatus {
            lag_seconds: waits.max(),
            table_stats: tables.table().stats(),
            table: table.reference().map(|table| table.folder),
            paused: driver.is_paused,
            does_upkeep: self.does_upkeep(),
            partitions,
            ..TopicStatus::new(&observations, &errors)
        }
    }

    /// An entry that waits is younger than the topic, than the partition's last row, and than the
    /// last look that found no backlog.
    fn longest_wait(
        &self,
        partition: i32,
        table: &Snapshot,
        observations: &Observations,
    ) -> Duration {
        let now = self.shared.platform.clock.now();
        let end = table.end(partition);
        let rows = table
            .files_in(partition, Position::new(end.ledger, 0)..end)
            .map(|found| Timestamp((*found.file.publish_millis.end()).max(0) as u64))
            .filter(|time| *time <= now);
        let caught_up = observations.caught_up.get(&partition).copied();
        now.since(rows.chain(caught_up).fold(Timestamp(self.life), Timestamp::max))
    }
}
