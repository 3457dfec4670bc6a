//! What a partition reports of itself, under the names of Pulsar's admin API.

mod internal;
mod overview;
mod traffic;

use std::collections::BTreeMap;

pub use internal::{CursorStats, InternalStats, LedgerStats};
use lakebed_platform::Timestamp;
use lakebed_protocol::Position;
pub use overview::{Counters, LedgerOverview, Overview};
use serde::Serialize;
pub(crate) use traffic::Traffic;

use crate::partition::Chain;
use crate::producer::Member;
use crate::subscription::{Attachment, Cursor, Subscription};
use crate::{AccessMode, Partition};

/// The names under which the offloader and compaction appear among a topic's subscriptions.
pub(crate) const OFFLOAD_SUBSCRIPTION: &str = "__lakebed_offload";
pub const COMPACTION_SUBSCRIPTION: &str = "__compaction";

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Inflow {
    pub msg_in_counter: u64,
    pub bytes_in_counter: u64,
    pub msg_rate_in: f64,
    pub msg_throughput_in: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outflow {
    pub msg_out_counter: u64,
    pub bytes_out_counter: u64,
    pub msg_rate_out: f64,
    pub msg_throughput_out: f64,
}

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
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PublisherStats {
    pub producer_name: String,
    pub access_mode: AccessMode,
    pub address: String,
    pub connected_since: String,
    #[serde(flatten)]
    pub received: Inflow,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubscriptionStats {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub durable: bool,
    /// In entries, as Pulsar counts it.
    pub msg_backlog: u64,
    pub msg_backlog_no_delayed: u64,
    pub msg_delayed: u64,
    pub backlog_size: u64,
    pub unacked_messages: u64,
    #[serde(flatten)]
    pub sent: Outflow,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_consumer_name: Option<String>,
    pub consumers: Vec<ConsumerStats>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConsumerStats {
    pub consumer_name: String,
    pub address: String,
    pub connected_since: String,
    pub available_permits: i32,
    pub unacked_messages: u64,
    pub blocked_consumer_on_unacked_msgs: bool,
    #[serde(flatten)]
    pub sent: Outflow,
}

impl Inflow {
    fn of(traffic: &Traffic) -> Self {
        let ([msg_in_counter, bytes_in_counter], [msg_rate_in, msg_throughput_in]) = traffic.look();
        Self { msg_in_counter, bytes_in_counter, msg_rate_in, msg_throughput_in }
    }

    fn add(&mut self, other: Self) {
        self.msg_in_counter += other.msg_in_counter;
        self.bytes_in_counter += other.bytes_in_counter;
        self.msg_rate_in += other.msg_rate_in;
        self.msg_throughput_in += other.msg_throughput_in;
    }
}

impl Outflow {
    fn of(traffic: &Traffic) -> Self {
        let ([msg_out_counter, bytes_out_counter], [msg_rate_out, msg_throughput_out]) =
            traffic.look();
        Self { msg_out_counter, bytes_out_counter, msg_rate_out, msg_throughput_out }
    }

    fn add(&mut self, other: Self) {
        self.msg_out_counter += other.msg_out_counter;
        self.bytes_out_counter += other.bytes_out_counter;
        self.msg_rate_out += other.msg_rate_out;
        self.msg_throughput_out += other.msg_throughput_out;
    }
}

impl TopicStats {
    /// Adds another partition's.
    pub fn add(&mut self, other: Self) {
        self.received.add(other.received);
        self.sent.add(other.sent);
        self.storage_size += other.storage_size;
        self.offloaded_storage_size += other.offloaded_storage_size;
        self.backlog_size += other.backlog_size;
        self.backlog_quota_limit_size = other.backlog_quota_limit_size;
        self.backlog_quota_limit_time = other.backlog_quota_limit_time;
        self.publishers.extend(other.publishers);
        self.waiting_publishers += other.waiting_publishers;
        self.deduplication_status = other.deduplication_status;
        self.last_offload_error = other.last_offload_error;
        self.last_upkeep_error = other.last_upkeep_error;
        for (name, other) in other.subscriptions {
            let own = self.subscriptions.entry(name).or_default();
            (own.kind, own.durable) = (other.kind, other.durable);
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

impl Partition {
    pub fn stats(&self) -> TopicStats {
        let subscriptions = self.subscriptions.lock().clone().into_iter();
        let mut subscriptions: BTreeMap<_, _> =
            subscriptions.map(|(name, one)| (name, self.subscription_stats(&one, None))).collect();
        let (publishers, waiting_publishers, topic_epoch) = {
            let roster = self.producers.lock();
            (
                roster.connected.values().map(|member| publisher_stats(member)).collect(),
                roster.waiting.len(),
                roster.record.epoch,
            )
        };
        let (policies, offloaded_end) = (self.context.policies(), self.offloaded_end());
        let own = [
            (OFFLOAD_SUBSCRIPTION, self.offload_cursor()),
            (COMPACTION_SUBSCRIPTION, self.compacted_view().map(|view| Cursor::at(view.horizon))),
        ];

        let chain = self.chain.read();
        subscriptions.extend(
            own.into_iter().filter_map(|(name, cursor)| {
                Some((name.to_owned(), backlog_stats(&cursor?, &chain)))
            }),
        );
        let backlogs =
            subscriptions.values().filter(|stats| stats.durable).map(|stats| stats.backlog_size);
        TopicStats {
            received: Inflow::of(&self.received),
            sent: Outflow::of(&self.sent),
            storage_size: chain.bytes_in(Position::START..Position::END),
            offloaded_storage_size: chain.bytes_in(Position::START..offloaded_end),
            backlog_size: backlogs.max().unwrap_or(0),
            backlog_quota_limit_size: policies.size_quota.map_or(-1, |quota| quota.limit),
            backlog_quota_limit_time: policies.age_quota.map_or(-1, |quota| quota.limit),
            publishers,
            waiting_publishers,
            topic_epoch,
            deduplication_status: if policies.is_deduplicated { "Enabled" } else { "Disabled" },
            subscriptions,
            last_offload_error: self.context.offload_error.lock().clone(),
            last_upkeep_error: self.context.upkeep_error.lock().clone(),
        }
    }

    /// The offloader acknowledges what is in confirmed commits.
    fn offload_cursor(&self) -> Option<Cursor> {
        self.context.policies().threshold.is_on().then(|| Cursor::at(self.offloaded_end()))
    }

    /// With all its consumers, or `only` one.
    pub(crate) fn subscription_stats(
        &self,
        subscription: &Subscription,
        only: Option<u64>,
    ) -> SubscriptionStats {
        let state = subscription.state.lock();
        let of_consumer = |(id, consumer): (&u64, &Attachment)| ConsumerStats {
            consumer_name: consumer.options.name.clone(),
            address: consumer.options.address.clone(),
            connected_since: date_time(consumer.connected),
            available_permits: consumer.permits.clamp(i32::MIN.into(), i32::MAX.into()) as i32,
            unacked_messages: state.spread.load(*id).messages,
            blocked_consumer_on_unacked_msgs: state.is_blocked(*id),
            sent: Outflow::of(&consumer.sent),
        };
        let consumers: Vec<_> = state
            .consumers
            .iter()
            .filter(|(id, _)| only.is_none_or(|only| only == **id))
            .map(of_consumer)
            .collect();
        let (backlog, msg_delayed) =
            (backlog_stats(&state.cursor, &self.chain.read()), state.spread.delayed() as u64);
        SubscriptionStats {
            kind: state.mode.name(),
            durable: subscription.is_durable(),
            msg_backlog_no_delayed: backlog.msg_backlog.saturating_sub(msg_delayed),
            msg_delayed,
            unacked_messages: consumers.iter().map(|consumer| consumer.unacked_messages).sum(),
            sent: Outflow::of(&subscription.sent),
            active_consumer_name: state.active.map(|id| state.consumers[&id].options.name.clone()),
            consumers,
            ..backlog
        }
    }
}

fn publisher_stats(member: &Member) -> PublisherStats {
    PublisherStats {
        producer_name: member.name.clone(),
        access_mode: member.request.access,
        address: member.request.address.clone(),
        connected_since: date_time(member.connected),
        received: Inflow::of(&member.received),
    }
}

fn backlog_stats(cursor: &Cursor, chain: &Chain) -> SubscriptionStats {
    let (msg_backlog, backlog_size) =
        (cursor.backlog(chain), chain.bytes_in(cursor.floor()..Position::END));
    SubscriptionStats {
        kind: "Exclusive",
        durable: true,
        msg_backlog,
        msg_backlog_no_delayed: msg_backlog,
        backlog_size,
        ..SubscriptionStats::default()
    }
}

/// As Pulsar's admin API writes a time.
pub fn date_time(time: Timestamp) -> String {
    let time = chrono::DateTime::from_timestamp_millis(time.0 as i64).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
