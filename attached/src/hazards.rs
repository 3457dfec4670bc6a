//! Where a new subscription begins, and what the cluster's quotas and TTL would do to it.

use std::collections::BTreeMap;
use std::fmt;

use lakebed_platform::Timestamp;
use lakebed_protocol::{Position, TopicName};

use crate::cluster::{Cluster, PartitionStats, Quota};
use crate::{Error, Result, Start};

/// What the cluster does to a subscription that falls behind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hazards {
    pub(crate) quotas: Vec<Quota>,
    /// `None` if it may not be read, and then neither may the quotas' policies.
    pub(crate) ttl_seconds: Option<Option<u64>>,
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.limit, if self.limits_age { "seconds" } else { "bytes" })
    }
}

impl Hazards {
    /// Without the right to read policies, the stats still have the limits, and the worst is assumed.
    pub(crate) async fn read(
        cluster: &Cluster,
        topic: &TopicName,
        stats: &PartitionStats,
    ) -> Result<Self> {
        match futures::try_join!(cluster.admin.quotas(topic), cluster.admin.ttl_seconds(topic)) {
            Ok((quotas, ttl)) => Ok(Self { quotas, ttl_seconds: Some(ttl) }),
            Err(Error::Denied { .. } | Error::Refused { .. }) => {
                let limits = [
                    (stats.backlog_quota_limit_size, false),
                    (stats.backlog_quota_limit_time, true),
                ];
                let limits = limits.into_iter().filter(|(limit, _)| *limit > 0);
                let quotas = limits.map(|(limit, limits_age)| Quota {
                    limit: limit as u64,
                    limits_age,
                    evicts: false,
                });
                Ok(Self { quotas: quotas.collect(), ttl_seconds: None })
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let evictions = self.quotas.iter().filter(|quota| quota.evicts).map(|quota| {
            format!("the cluster evicts a backlog of over {quota}, and what it evicts before its offload is lost")
        });
        let ttl = match self.ttl_seconds {
            None => Some("the topic's TTL and quota policies may not be read, and could drop messages before their offload".to_owned()),
            Some(ttl) => ttl.map(|seconds| format!("the topic has a TTL of {seconds} seconds, and what expires before its offload is lost")),
        };
        ttl.into_iter().chain(evictions).collect()
    }
}

/// Where each partition's new subscription would begin. `attached` is when the lake first was.
pub(crate) async fn starts(
    cluster: &Cluster,
    topic: &TopicName,
    stats: &BTreeMap<i32, PartitionStats>,
    start: Start,
    attached: Timestamp,
) -> Result<BTreeMap<i32, Position>> {
    let mut starts = BTreeMap::new();
    for (index, stats) in stats {
        let position = match start {
            _ if stats.created >= attached.0 => Position::START,
            Start::Earliest => Position::START,
            Start::Latest => Position::END,
            Start::Time(time) => {
                cluster.admin.position_at(&topic.partition(*index), time.0).await?
            }
        };
        starts.insert(*index, position);
    }
    Ok(starts)
}

/// Subscribing makes all from its start on a backlog. Fails if that would stop the producers.
pub(crate) async fn check_quotas(
    cluster: &Cluster,
    topic: &TopicName,
    starts: &BTreeMap<i32, Position>,
    quotas: &[Quota],
    now: Timestamp,
) -> Result<()> {
    for quota in quotas.iter().filter(|quota| !quota.evicts) {
        for (index, start) in starts.iter().filter(|(_, start)| **start < Position::END) {
            let partition = topic.partition(*index);
            let backlog = cluster.admin.backlog(&partition, "").await?;
            let excess = if quota.limits_age {
                let cutoff = now.0.saturating_sub(quota.limit.saturating_mul(1000));
                let young = cluster.admin.position_at(&partition, cutoff).await?;
                (backlog.bytes_from(*start) > backlog.bytes_from(young))
                    .then(|| "older messages".to_owned())
            } else {
                Some(backlog.bytes_from(*start))
                    .filter(|bytes| *bytes >= quota.limit)
                    .map(|bytes| format!("{bytes} bytes"))
            };
            if let Some(excess) = excess {
                return Err(Error::OverQuota(format!(
                    "{partition} has a backlog quota of {quota}, and {excess} to catch up on, so subscribing would stop its producers"
                )));
            }
        }
    }
    Ok(())
}
