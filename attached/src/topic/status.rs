//! What a process reports of a topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lakebed_lake::TableStats;
use lakebed_platform::Timestamp;
use lakebed_protocol::{Position, TopicName};
use parking_lot::Mutex;
use serde::Serialize;

use super::{Partition, Topic};
use crate::{Error, Result};

/// In the order in which their errors are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Job {
    Admission,
    Offload,
    Subscription(i32),
    Schemas,
    Watch,
    Upkeep,
}

/// What the subscription has yet to acknowledge.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lag {
    pub(super) entries: u64,
    pub(super) bytes: u64,
}

/// It outlives a topic that is refused, so that the cause is logged once.
#[derive(Debug, Default)]
pub(crate) struct Report(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// Each with whether it is a halt.
    errors: BTreeMap<Job, (String, bool)>,
    warnings: Vec<String>,
    lags: BTreeMap<i32, Lag>,
    /// When the cluster last had nothing of a partition that is not confirmed.
    caught_up: BTreeMap<i32, Timestamp>,
    messages_in: u64,
    offloaded_ledgers: u64,
    unproved_entries: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TopicStatus {
    /// Its newest table's folder, once that exists.
    pub table: Option<String>,
    pub paused: bool,
    pub halted: bool,
    /// Whether it is this process that does the table's upkeep.
    pub does_upkeep: bool,
    /// What is not yet in confirmed commits, as the cluster last counted it. Null until it has.
    pub lag_entries: Option<u64>,
    pub lag_bytes: Option<u64>,
    /// At most how long the oldest of that has waited, in the partitions that this process answers for.
    pub lag_seconds: Option<u64>,
    /// As the cluster's brokers have counted them.
    pub messages_in: u64,
    pub table_stats: TableStats,
    pub last_error: Option<String>,
    pub warnings: Vec<String>,
    /// The ledgers that this process has proved for the broker plugin.
    pub offloaded_ledgers: u64,
    /// Their entries that were missing from the table or differed, and are kept beside it.
    pub unproved_entries: u64,
    pub partitions: BTreeMap<i32, PartitionStatus>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartitionStatus {
    /// Whether it is this process that the cluster sends its entries to.
    pub active: bool,
    pub lag_entries: Option<u64>,
    /// The bound before which all is in confirmed commits, as far as this process has looked.
    pub confirmed: Position,
}

impl Report {
    /// Keeps a job's error until the job succeeds, and logs it once.
    pub(crate) fn note<T>(&self, topic: &TopicName, job: Job, result: Result<T>) -> Option<T> {
        let errors = &mut self.0.lock().errors;
        match &result {
            Ok(_) | Err(Error::Lake(lakebed_lake::Error::Paused(_))) => drop(errors.remove(&job)),
            Err(error) => {
                let text = error.to_string();
                if !errors.values().any(|(known, _)| *known == text) {
                    tracing::warn!(%error, %topic, ?job, "this has failed, and will be tried again");
                }
                errors.insert(job, (text, error.is_halt()));
            }
        }
        result.ok()
    }

    pub(super) fn has_failed(&self, job: Job) -> bool {
        self.0.lock().errors.contains_key(&job)
    }

    pub(super) fn set_warnings(&self, topic: &TopicName, warnings: Vec<String>) {
        let known = &mut self.0.lock().warnings;
        warnings
            .iter()
            .filter(|warning| !known.contains(warning))
            .for_each(|warning| tracing::warn!(%topic, "{warning}"));
        *known = warnings;
    }

    pub(super) fn set_lags(&self, lags: BTreeMap<i32, Lag>, messages_in: u64, now: Timestamp) {
        let state = &mut *self.0.lock();
        state.caught_up.extend(
            lags.iter().filter(|(_, lag)| lag.entries == 0).map(|(index, _)| (*index, now)),
        );
        (state.lags, state.messages_in) = (lags, messages_in);
    }

    pub(crate) fn count_ledger(&self, unproved_entries: u64) {
        let state = &mut *self.0.lock();
        state.offloaded_ledgers += 1;
        state.unproved_entries += unproved_entries;
    }

    /// For a topic that has ended.
    pub(crate) fn clear(&self) {
        *self.0.lock() = State::default();
    }

    pub(crate) fn status(&self) -> TopicStatus {
        let State {
            errors, warnings, lags, offloaded_ledgers, unproved_entries, messages_in, ..
        } = &*self.0.lock();
        let total = |part: fn(&Lag) -> u64| lags.values().map(part).reduce(u64::saturating_add);
        TopicStatus {
            lag_entries: total(|lag| lag.entries),
            lag_bytes: total(|lag| lag.bytes),
            messages_in: *messages_in,
            halted: errors.values().any(|(_, is_halt)| *is_halt),
            last_error: errors.values().next().map(|(text, _)| text.clone()),
            warnings: warnings.clone(),
            offloaded_ledgers: *offloaded_ledgers,
            unproved_entries: *unproved_entries,
            ..TopicStatus::default()
        }
    }
}

impl Topic {
    /// What waits is younger than the topic, the partition's last row, and the last look that found none.
    fn longest_wait(&self, partition: i32) -> Duration {
        let (now, table) = (
            self.shared.platform.clock.now(),
            self.cold().table().last_snapshot().unwrap_or_default(),
        );
        let files = table.files().filter(|file| file.positions(partition).is_some());
        let rows = files
            .map(|file| Timestamp((*file.publish_millis.end()).max(0) as u64))
            .filter(|time| *time <= now);
        let caught_up = self.report.0.lock().caught_up.get(&partition).copied();
        now.since(rows.chain(caught_up).fold(Timestamp(self.life), Timestamp::max))
    }

    pub(crate) fn status(&self) -> TopicStatus {
        let (cold, lags) = (self.cold(), self.report.0.lock().lags.clone());
        let of_partition = |(index, partition): (&i32, &Arc<Partition>)| {
            let lag_entries = lags.get(index).map(|lag| lag.entries);
            (
                *index,
                PartitionStatus {
                    active: partition.inbox.is_active(),
                    lag_entries,
                    confirmed: cold.confirmed(*index),
                },
            )
        };
        let partitions: BTreeMap<_, _> = self.partitions.read().iter().map(of_partition).collect();
        let status = self.report.status();
        let is_stuck = self.is_paused() || status.last_error.is_some();
        let own = partitions.iter().filter(|(_, partition)| partition.active || is_stuck);
        let waits = own.filter_map(|(index, partition)| {
            Some(if partition.lag_entries? > 0 { self.longest_wait(*index).as_secs() } else { 0 })
        });
        TopicStatus {
            lag_seconds: waits.max(),
            table_stats: cold.table().stats(),
            table: cold.table().last_snapshot().and_then(|table| Some(table.reference()?.folder)),
            paused: self.is_paused(),
            does_upkeep: self.does_upkeep(),
            partitions,
            ..status
        }
    }
}
