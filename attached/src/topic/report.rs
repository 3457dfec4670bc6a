//! What a topic's own jobs have found out: their errors, warnings and counts.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lakebed_offloader::Supervisor;
use lakebed_platform::Timestamp;
use lakebed_protocol::TopicName;
use parking_lot::Mutex;

use crate::Error;
use crate::cluster::SubscriptionStats;

/// The jobs that the table driver does not run, in the order in which their errors are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Job {
    Admission,
    Subscription { partition: i32 },
    Schemas,
    Watch,
}

/// What a subscription has yet to acknowledge.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Lag {
    pub entries: u64,
    pub bytes: u64,
}

impl From<&SubscriptionStats> for Lag {
    fn from(stats: &SubscriptionStats) -> Self {
        Self { entries: stats.msg_backlog, bytes: stats.backlog_size.max(0) as u64 }
    }
}

/// A report outlives a topic that is refused, so that the cause is shown, and is logged only once.
#[derive(Debug)]
pub(crate) struct Report {
    topic: TopicName,
    pub(crate) supervisor: Supervisor<Job, Error>,
    observations: Mutex<Observations>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Observations {
    pub(super) warnings: Vec<String>,
    /// The lag of Lakebed's own subscription, by partition.
    pub(super) lags: BTreeMap<i32, Lag>,
    pub(super) other_subscriptions: Arc<BTreeMap<String, Lag>>,
    /// When each partition was last seen without a backlog.
    pub(super) caught_up: BTreeMap<i32, Timestamp>,
    pub(super) messages_in: u64,
    pub(super) offloaded_ledgers: u64,
    pub(super) unproved_entries: u64,
    pub(super) skipped_entries: u64,
}

impl Report {
    pub(crate) fn new(topic: TopicName) -> Self {
        Self { supervisor: Supervisor::new(topic.clone()), topic, observations: Mutex::default() }
    }

    pub(super) fn observations(&self) -> Observations {
        self.observations.lock().clone()
    }

    /// Logs the warnings that are new.
    pub(super) fn set_warnings(&self, warnings: Vec<String>) {
        let known = &mut self.observations.lock().warnings;
        for warning in warnings.iter().filter(|warning| !known.contains(warning)) {
            tracing::warn!(topic = %self.topic, "{warning}");
        }
        *known = warnings;
    }

    pub(super) fn set_lags(&self, lags: BTreeMap<i32, Lag>, messages_in: u64, now: Timestamp) {
        let observations = &mut *self.observations.lock();
        let caught_up = lags.iter().filter(|(_, lag)| lag.entries == 0);
        observations.caught_up.extend(caught_up.map(|(index, _)| (*index, now)));
        observations.lags = lags;
        observations.messages_in = messages_in;
    }

    pub(super) fn set_other_subscriptions(&self, lags: BTreeMap<String, Lag>) {
        self.observations.lock().other_subscriptions = lags.into();
    }

    pub(crate) fn count_ledger(&self, unproved_entries: u64) {
        let observations = &mut *self.observations.lock();
        observations.offloaded_ledgers += 1;
        observations.unproved_entries += unproved_entries;
    }

    pub(super) fn count_skipped(&self, entries: u64) {
        self.observations.lock().skipped_entries += entries;
    }

    /// Forgets a topic that has ended, so that the next one of its name starts clean.
    pub(crate) fn clear(&self) {
        self.supervisor.clear();
        *self.observations.lock() = Observations::default();
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admission => formatter.write_str("admission"),
            Self::Subscription { partition: ..0 } => formatter.write_str("subscription"),
            Self::Subscription { partition } => {
                write!(formatter, "subscription to partition {partition}")
            }
            Self::Schemas => formatter.write_str("schema fetch"),
            Self::Watch => formatter.write_str("backlog watch"),
        }
    }
}
