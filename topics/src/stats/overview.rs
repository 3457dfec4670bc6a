//! A topic at a glance, for the console and the metrics.

use lakebed_attached::TopicStatus;
use lakebed_lake::TableStats;
use lakebed_policies::Policies;
use lakebed_protocol::{Position, TopicName};
use serde::Serialize;

use crate::{Partition, Topic};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Overview {
    /// 0 for a topic that has none.
    pub partitions: u32,
    /// Of entries as they were sent: in the bookie, and in confirmed commits. Attached, neither is known.
    pub warm_bytes: Option<u64>,
    pub cold_bytes: Option<u64>,
    /// What is not in confirmed commits.
    pub waiting_bytes: Option<u64>,
    /// The same while some is due, less what a size threshold keeps back. Attached, it may be unknown.
    pub lag_bytes: Option<u64>,
    /// How long the oldest of that has been due.
    pub lag_seconds: Option<u64>,
    pub paused: bool,
    pub halted: bool,
    pub problems: Vec<String>,
    #[serde(flatten)]
    pub counters: Counters,
    pub table: TableStats,
}

/// Since the start.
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
    /// As text, since a browser's numbers have 53 bits.
    pub id: String,
    pub entries: u64,
    pub bytes: u64,
    /// Those that are in confirmed commits.
    pub cold_entries: u64,
    pub warm: bool,
    pub open: bool,
}

impl Overview {
    pub(crate) fn of_unavailable(name: &TopicName, reason: &str) -> Self {
        let problems = vec![format!("{name} could not be opened: {reason}")];
        Self { halted: true, problems, ..Self::default() }
    }
}

impl From<TopicStatus> for Overview {
    fn from(status: TopicStatus) -> Self {
        let (messages_in, rows_committed) = (status.messages_in, status.table_stats.appended.rows);
        Self {
            partitions: status.partitions.keys().next_back().map_or(0, |last| (last + 1) as u32),
            warm_bytes: None,
            cold_bytes: None,
            waiting_bytes: status.lag_bytes,
            lag_bytes: status.lag_bytes,
            lag_seconds: status.lag_seconds,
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
            messages_in: partitions.iter().map(|partition| partition.received.messages()).sum(),
            messages_out: partitions.iter().map(|partition| partition.sent.messages()).sum(),
            rows_committed: self.context.cold().table().appended().rows,
        }
    }

    pub(crate) async fn overview(&self) -> Overview {
        let (context, now) = (&self.context, self.context.shared.platform.clock.now());
        let policies = context.policies();
        let kept = Policies::from(policies).offload_threshold_bytes.unwrap_or(0).max(0) as u64;
        let [mut warm_bytes, mut cold_bytes, mut waiting_bytes, mut lag_bytes, mut lag_seconds] =
            [0; 5];
        for partition in self.partitions() {
            let end = partition.offloaded_end();
            let (oldest_due, chain) = (partition.oldest_due(end).await, partition.chain.read());
            let (warm, waiting) = (
                chain.ledgers.values().filter(|ledger| ledger.is_warm),
                chain.bytes_in(end..Position::END),
            );
            warm_bytes += warm.map(|ledger| ledger.summary.bytes).sum::<u64>();
            cold_bytes += chain.bytes_in(Position::START..end);
            waiting_bytes += waiting;
            if let Some(appended) = oldest_due {
                let is_due_by_age = policies.threshold.is_due(0, now.since(appended));
                lag_bytes += if is_due_by_age { waiting } else { waiting.saturating_sub(kept) };
                // What a threshold has kept back has not been due for as long as it is old.
                lag_seconds = now
                    .since(appended.max(context.offload.lock().caught_up))
                    .as_secs()
                    .max(lag_seconds);
            }
        }
        let errors = [context.offload_error.lock().clone(), context.upkeep_error.lock().clone()];
        Overview {
            partitions: self.partition_count(),
            warm_bytes: Some(warm_bytes),
            cold_bytes: Some(cold_bytes),
            paused: context.is_paused(),
            halted: errors[0].is_some() && context.offload.lock().is_halted,
            problems: errors.into_iter().flatten().collect(),
            counters: self.counters(),
            table: context.cold().table().stats(),
            waiting_bytes: Some(waiting_bytes),
            lag_bytes: Some(lag_bytes),
            lag_seconds: Some(lag_seconds),
        }
    }
}

impl Partition {
    /// The last `most` that have entries, and how many are before those.
    pub fn ledger_overviews(&self, most: usize) -> (Vec<LedgerOverview>, usize) {
        let (end, chain) = (self.offloaded_end(), self.chain.read());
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
