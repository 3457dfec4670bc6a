//! What Pulsar's clients are given on top of a log: producers, subscriptions and backlog quotas.

mod cold_only;
mod cold_reader;
mod labels;
mod producer;
mod quota;
mod read_memory;
mod subscription;

pub use cold_only::ColdTopics;
pub(crate) use cold_reader::{ColdPartition, ColdReaders, ColdView};
pub use labels::ClientLabels;
use lakebed_platform::Timestamp;
pub(crate) use producer::Producers;
pub use producer::{AccessMode, Admission, Produce, Producer, PublisherStats, Receipt};
pub(crate) use quota::{BacklogQuotas, keep_quotas};
pub use subscription::{
    Acknowledgement, BacklogCount, Consumer, ConsumerOptions, ConsumerStats, CursorInfo,
    CursorStats, Delivery, Mode, SeekTarget, Subscribe, Subscriber, SubscriptionStats,
};
pub(crate) use subscription::{CursorSaver, Subscriptions};

use crate::{Error, Result};

/// The name under which offload appears among a topic's subscriptions.
pub const OFFLOAD_SUBSCRIPTION: &str = "__lakebed_offload";
/// The name under which compaction appears among a topic's subscriptions.
pub const COMPACTION_SUBSCRIPTION: &str = "__compaction";
const MAX_CLIENT_NAME_BYTES: usize = 1024;

fn check_client_name(role: &str, name: impl AsRef<[u8]>) -> Result<()> {
    match name.as_ref().len() > MAX_CLIENT_NAME_BYTES {
        true => Err(Error::NotAllowed(format!(
            "a {role}'s name has at most {MAX_CLIENT_NAME_BYTES} bytes"
        ))),
        false => Ok(()),
    }
}

/// A time as Pulsar's admin API writes it.
pub fn date_time(time: Timestamp) -> String {
    let time = chrono::DateTime::from_timestamp_millis(time.0 as i64).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
