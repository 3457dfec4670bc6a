//! What a partition reports of itself, under the names of Pulsar's admin API.

mod info;
mod internal;
mod overview;

use std::collections::BTreeMap;

pub use info::InternalInfo;
pub use internal::{InternalStats, LedgerStats};
use lakebed_protocol::Position;
pub use overview::{Counters, LedgerOverview, Overview};
use serde::Serialize;

pub use crate::broker::{
    COMPACTION_SUBSCRIPTION, ConsumerStats, CursorInfo, CursorStats, OFFLOAD_SUBSCRIPTION,
    PublisherStats, SubscriptionStats, date_time,
};
use crate::topic::Partition;
pub use crate::traffic::{Inflow, Outflow};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TopicStats {
    #[serde(flatten)]
    pub received: Inflow,
    #[serde(flatten)]
    pub sent: Outflow,
    /// The entries as they were sent, in whichever tier they are.
    pub storage_size: u64,
    pub offloaded_storage_size: u64,
    /// The size of the table's live files. It is the whole topic's, in a partition's stats too.
    pub table_size: u64,
    /// The size of the table's files that wait for the vacuum, likewise, once that is known.
    pub table_replaced_size: Option<u64>,
    pub backlog_size: u64,
    pub backlog_quota_limit_size: i64,
    pub backlog_quota_limit_time: i64,
    pub publishers: Vec<PublisherStats>,
    pub waiting_publishers: usize,
    pub topic_epoch: Option<u64>,
    pub deduplication_status: &'static str,
    pub subscriptions: BTreeMap<String, SubscriptionStats>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_offload_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_upkeep_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl TopicStats {
    /// Adds another partition's stats.
    pub fn add(&mut self, other: Self) {
        self.received.add(other.received);
        self.sent.add(other.sent);
        self.storage_size += other.storage_size;
        self.offloaded_storage_size += other.offloaded_storage_size;
        self.table_size = other.table_size;
        self.table_replaced_size = other.table_replaced_size;
        self.backlog_size += other.backlog_size;
        self.backlog_quota_limit_size = other.backlog_quota_limit_size;
        self.backlog_quota_limit_time = other.backlog_quota_limit_time;
        self.publishers.extend(other.publishers);
        self.waiting_publishers += other.waiting_publishers;
        self.deduplication_status = other.deduplication_status;
        self.last_offload_error = other.last_offload_error;
        self.last_upkeep_error = other.last_upkeep_error;
        self.hint = other.hint;
        for (name, other) in other.subscriptions {
            let own = self.subscriptions.entry(name).or_default();
            own.kind = other.kind;
            own.durable = other.durable;
            own.subscription_properties = other.subscription_properties;
            own.msg_backlog += other.msg_backlog;
            own.msg_backlog_no_delayed += other.msg_backlog_no_delayed;
            own.msg_delayed += other.msg_delayed;
            own.backlog_size += other.backlog_size;
            own.unacked_messages += other.unacked_messages;
            own.sent.add(other.sent);
            own.consumers.extend(other.consumers);
        }
    }
}

/// Offload and compaction are listed as subscriptions, as Pulsar lists its own jobs.
struct JobCursor {
    name: &'static str,
    /// The job is done with all before this bound.
    done: Position,
    /// The job has read all before this bound.
    read: Position,
}

impl Partition {
    pub fn stats(&self) -> TopicStats {
        let log = &self.log;
        let mut subscriptions = BTreeMap::new();
        for subscription in self.subscriptions.all() {
            subscriptions.insert(subscription.name().to_owned(), subscription.stats(log, None));
        }
        for job in self.job_cursors() {
            subscriptions.insert(job.name.to_owned(), SubscriptionStats::at(job.done, log));
        }
        let backlogs =
            subscriptions.values().filter(|stats| stats.durable).map(|stats| stats.backlog_size);
        let policies = log.context.policies();
        let bytes_before = |bound| log.chain().bytes_in(Position::START..bound);
        let offload_error = log.context.driver.status().offload_error;
        let table = log.context.cold().table().stats();
        TopicStats {
            received: log.received.as_inflow(),
            sent: self.subscriptions.sent.as_outflow(),
            storage_size: bytes_before(Position::END),
            offloaded_storage_size: bytes_before(log.offloaded_end()),
            table_size: table.bytes,
            table_replaced_size: table.replaced_bytes,
            backlog_size: backlogs.max().unwrap_or(0),
            backlog_quota_limit_size: policies.size_quota.map_or(-1, |quota| quota.limit),
            backlog_quota_limit_time: policies.age_quota.map_or(-1, |quota| quota.limit),
            publishers: self.producers.stats(),
            waiting_publishers: self.producers.waiting(),
            topic_epoch: self.producers.topic_epoch(),
            deduplication_status: if policies.is_deduplicated { "Enabled" } else { "Disabled" },
            subscriptions,
            last_offload_error: offload_error.map(|error| error.to_string()),
            last_upkeep_error: log.context.upkeep_error().map(|error| error.to_string()),
            hint: table.hint,
        }
    }

    fn job_cursors(&self) -> impl Iterator<Item = JobCursor> {
        let context = &self.log.context;
        let offload = context.policies().threshold.is_on().then(|| JobCursor {
            name: OFFLOAD_SUBSCRIPTION,
            done: self.log.offloaded_end(),
            read: context.cold().committed(self.name().index),
        });
        let compaction = self.compaction.view().map(|view| JobCursor {
            name: COMPACTION_SUBSCRIPTION,
            done: view.horizon,
            read: view.horizon,
        });
        offload.into_iter().chain(compaction)
    }
}
