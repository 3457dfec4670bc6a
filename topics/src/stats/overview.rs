//! A topic at a glance, for the console and the metrics.

use lakebed_attached::TopicStatus;
use lakebed_lake::TableStats;
use lakebed_policies::Policies;
use lakebed_protocol::Position;
use serde::Serialize;

use crate::topic::{Partition, Topic};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Overview {
    /// It is 0 for a topic without partitions.
    pub partitions: u32,
    /// The bytes of the entries in the bookie, as they were sent. Attached, they are not known.
    pub warm_bytes: Option<u64>,
    /// The bytes of the entries in confirmed commits, as they were sent. Attached, they are not known.
    pub cold_bytes: Option<u64>,
    /// What is not in confirmed commits.
    pub waiting_bytes: Option<u64>,
    /// The same while some is due, less what a size threshold keeps back. Attached, it may be unknown.
    pub lag_bytes: Option<u64>,
    /// How long the oldest of that has been due.
    pub lag_seconds: Option<u64>,
    /// The entries that a cluster has taken from the subscription before their offload.
    pub skipped_entries: Option<u64>,
    /// No message was published after this time, in milliseconds.
    pub last_publish_time: Option<u64>,
    /// Says so if offload is off, with the command that switches it on.
    pub offload_off: Option<String>,
    pub paused: bool,
    pub halted: bool,
    pub problems: Vec<String>,
    #[serde(flatten)]
    pub counters: Counters,
    pub table: TableStats,
}

/// Each counts from the start of the server.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Counters {
    pub messages_in: u64,
    pub messages_out: u64,
    pub rows_committed: u64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LedgerOverview {
    /// The id is text, since a browser's numbers have 53 bits.
    pub id: String,
    pub entries: u64,
    pub bytes: u64,
    /// The entries that are in confirmed commits.
    pub cold_entries: u64,
    pub warm: bool,
    pub open: bool,
}

/// The members of an [`Overview`] that are gathered over a topic's partitions.
#[derive(Default)]
struct Totals {
    warm_bytes: u64,
    cold_bytes: u64,
    waiting_bytes: u64,
    lag_bytes: u64,
    lag_seconds: u64,
    last_publish_time: Option<u64>,
}

impl From<TopicStatus> for Overview {
    fn from(status: TopicStatus) -> Self {
        let messages_in = status.messages_in;
        let rows_committed = status.table_stats.appended.rows;
        Self {
            partitions: status.partitions.keys().next_back().map_or(0, |last| (last + 1) as u32),
            warm_bytes: None,
            cold_bytes: None,
            waiting_bytes: status.lag_bytes,
            lag_bytes: status.lag_bytes,
            lag_seconds: status.lag_seconds,
            skipped_entries: Some(status.skipped_entries),
            last_publish_time: status.table_stats.last_publish_time,
            offload_off: None,
            paused: status.paused,
            halted: status.halted,
            problems: status.last_error.into_iter().chain(status.warnings).collect(),
            counters: Counters { messages_in, messages_out: 0, rows_committed },
            table: status.table_stats,
        }
    }
}

impl Topic {
    pub(crate) fn counters(&self) -> Counters {
        let partitions = self.partitions();
        Counters {
            messages_in: partitions.iter().map(|partition| partition.log.received.messages()).sum(),
            messages_out: partitions
                .iter()
                .map(|partition| partition.subscriptions.sent.messages())
                .sum(),
            rows_committed: self.context.cold().table().appended().rows,
        }
    }

    pub(crate) async fn overview(&self) -> Overview {
        let context = &self.context;
        let now = context.clock().now();
        let policies = context.policies();
        let status = context.driver.status();
        let kept = Policies::from(policies).offload_threshold_bytes.unwrap_or(0).max(0) as u64;
        let mut totals = Totals::default();
        for partition in self.partitions() {
            let end = partition.log.offloaded_end();
            let oldest_due = partition.log.oldest_due(end).await;
            let chain = partition.log.chain();
            let warm = chain.ledgers.values().filter(|ledger| ledger.is_warm);
            let waiting = chain.bytes_in(end..Position::END);
            let written = warm.clone().filter(|ledger| ledger.summary.entries > 0);
            let last_published = written.map(|ledger| ledger.summary.latest_publish_time).max();
            totals.last_publish_time = totals.last_publish_time.max(last_published);
            totals.warm_bytes += warm.map(|ledger| ledger.summary.bytes).sum::<u64>();
            totals.cold_bytes += chain.bytes_in(Position::START..end);
            totals.waiting_bytes += waiting;
            if let Some(appended) = oldest_due {
                let is_due_by_age = policies.threshold.is_due(0, now.since(appended));
                totals.lag_bytes +=
                    if is_due_by_age { waiting } else { waiting.saturating_sub(kept) };
                // What a threshold has kept back has not been due for as long as it is old.
                let due_for = now.since(appended.max(status.caught_up));
                totals.lag_seconds = totals.lag_seconds.max(due_for.as_secs());
            }
        }
        let errors = status.offload_error.clone().into_iter().chain(context.upkeep_error());
        let table = context.cold().table().stats();
        Overview {
            partitions: self.partition_count(),
            warm_bytes: Some(totals.warm_bytes),
            cold_bytes: Some(totals.cold_bytes),
            waiting_bytes: Some(totals.waiting_bytes),
            lag_bytes: Some(totals.lag_bytes),
            lag_seconds: Some(totals.lag_seconds),
            skipped_entries: None,
            last_publish_time: totals.last_publish_time.max(table.last_publish_time),
            offload_off: context.offload_off(),
            paused: status.is_paused,
            halted: context.is_halted(),
            problems: errors.map(|error| error.to_string()).collect(),
            counters: self.counters(),
            table,
        }
    }
}

impl Partition {
    /// The last `most` ledgers that have entries, and how many such ledgers come before them.
    pub fn ledger_overviews(&self, most: usize) -> (Vec<LedgerOverview>, usize) {
        let end = self.log.offloaded_end();
        let chain = self.log.chain();
        let ledgers = || chain.ledgers.values().filter(|ledger| ledger.summary.entries > 0);
        let earlier = ledgers().count().saturating_sub(most);
        let overviews = ledgers().skip(earlier).map(|ledger| LedgerOverview {
            id: ledger.id.to_string(),
            entries: ledger.summary.entries,
            bytes: ledger.summary.bytes,
            cold_entries: ledger.entries_in(&(Position::START..end)).end,
            warm: ledger.is_warm,
            open: ledger.closed.is_none(),
        });
        (overviews.collect(), earlier)
    }
}
