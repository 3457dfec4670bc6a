//! What attaching would do to a topic, and how to undo it. Nothing here writes to the lake.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lakebed_lake::Lake;
use lakebed_platform::{Platform, Timestamp};
use lakebed_protocol::{PartitionName, Position, TopicName};

use crate::cluster::{Cluster, PartitionStats, Quota};
use crate::shared::subscription_of;
use crate::{Error, Result, Settings, Start, notes};

/// What a cluster says of one topic.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    topic: TopicName,
    partitions: usize,
    stored_bytes: u64,
    #[serde(rename = "warnings", serialize_with = "as_warnings")]
    hazards: Hazards,
    missing_rights: Vec<&'static str>,
    /// Why it would be refused, unless forced.
    refusal: Option<String>,
}

/// What the cluster does to a subscription that falls behind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hazards {
    pub(crate) quotas: Vec<Quota>,
    /// `None` if it may not be read, and then neither may the quotas' policies.
    ttl_seconds: Option<Option<u64>>,
}

fn as_warnings<S: serde::Serializer>(
    hazards: &Hazards,
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    to.collect_seq(hazards.warnings())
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

/// Surveys the topics that `settings` choose, and subscribes to nothing.
pub async fn dry_run(platform: &Platform, lake: &Lake, settings: &Settings) -> Result<Vec<Survey>> {
    let (cluster, now) = (Cluster::new(platform, settings)?, platform.clock.now());
    cluster.brokers.check().await?;
    let owner = notes::check_owner(lake, &settings.name_of(&cluster).await?).await?;
    let subscription =
        lake.catalog().lake_id().await?.map(|id| subscription_of(&id)).unwrap_or_default();
    let surveyor = Surveyor {
        cluster,
        subscription,
        start: settings.start,
        attached: owner.map_or(now, |note| note.attached),
        now,
    };
    let mut surveys = Vec::new();
    for (topic, indexes) in settings.find_topics(&surveyor.cluster).await? {
        surveys.push(surveyor.survey(topic, &indexes).await?);
    }
    Ok(surveys)
}

struct Surveyor {
    cluster: Cluster,
    subscription: String,
    start: Start,
    attached: Timestamp,
    now: Timestamp,
}

impl Surveyor {
    async fn survey(&self, topic: TopicName, indexes: &BTreeSet<i32>) -> Result<Survey> {
        let (cluster, mut missing_rights) = (&self.cluster, Vec::new());
        let first = topic.partition(indexes.first().copied().unwrap_or_default());
        let stats = unless_denied(
            cluster.admin.all_stats(&topic, indexes).await,
            "read its stats",
            &mut missing_rights,
        )?;
        unless_denied(
            cluster.admin.check_may_consume(&first).await,
            "consume",
            &mut missing_rights,
        )?;
        unless_denied(
            cluster.admin.schema_versions(&topic).await,
            "read its schemas",
            &mut missing_rights,
        )?;
        let hazards =
            Hazards::read(cluster, &topic, &stats.values().next().cloned().unwrap_or_default())
                .await?;

        let mut refusal = None;
        if missing_rights.is_empty()
            && !stats.values().any(|stats| stats.subscriptions.contains_key(&self.subscription))
        {
            let starts = starts(cluster, &topic, &stats, self.start, self.attached).await?;
            match check_quotas(cluster, &topic, &starts, &hazards.quotas, self.now).await {
                Err(error @ Error::OverQuota(_)) => refusal = Some(error.to_string()),
                other => other?,
            }
        }
        missing_rights
            .extend(hazards.ttl_seconds.is_none().then_some("read its policies (optional)"));
        let stored_bytes = stats.values().map(|stats| stats.storage_size).sum();
        Ok(Survey {
            topic,
            partitions: indexes.len(),
            stored_bytes,
            hazards,
            missing_rights,
            refusal,
        })
    }
}

fn unless_denied<T: Default>(
    answer: Result<T>,
    right: &'static str,
    missing: &mut Vec<&'static str>,
) -> Result<T> {
    if let Err(Error::Denied { .. }) = answer {
        missing.push(right);
        return Ok(T::default());
    }
    answer
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let or_none = |items: Vec<String>| {
            if items.is_empty() { "none".to_owned() } else { items.join("; ") }
        };
        let quota = |quota: &Quota| {
            format!(
                "{quota}, then it {}",
                if quota.evicts { "evicts" } else { "stops the producers" }
            )
        };
        let ttl = self.hazards.ttl_seconds.map_or("unknown".to_owned(), |ttl| {
            or_none(ttl.iter().map(|ttl| format!("{ttl} seconds")).collect())
        });
        writeln!(f, "{}", self.topic)?;
        writeln!(f, "  partitions      {}", self.partitions)?;
        writeln!(f, "  size            {} bytes", self.stored_bytes)?;
        writeln!(
            f,
            "  backlog quota   {}",
            or_none(self.hazards.quotas.iter().map(quota).collect())
        )?;
        writeln!(f, "  TTL             {ttl}")?;
        write!(
            f,
            "  missing rights  {}",
            or_none(self.missing_rights.iter().map(|right| (*right).to_owned()).collect())
        )?;
        self.hazards
            .warnings()
            .iter()
            .try_for_each(|warning| write!(f, "\n  warning         {warning}"))?;
        self.refusal.iter().try_for_each(|refusal| write!(f, "\n  refused         {refusal}"))
    }
}

/// Removes the lake's subscriptions from the topics that `settings` choose, and tells `removed` of
/// each with the entries that it had yet to acknowledge.
pub async fn detach(
    platform: &Platform,
    lake: &Lake,
    settings: &Settings,
    mut removed: impl FnMut(&PartitionName, u64),
) -> Result<()> {
    let cluster = Cluster::new(platform, settings)?;
    let owner = notes::check_owner(lake, &settings.name_of(&cluster).await?).await?;
    let Some(subscription) =
        owner.and(lake.catalog().lake_id().await?).map(|id| subscription_of(&id))
    else {
        return Err(Error::Setup(format!(
            "the lake {} has never been attached; check --lake",
            lake.location()
        )));
    };
    for (topic, indexes) in settings.find_topics(&cluster).await? {
        for (index, stats) in cluster.admin.all_stats(&topic, &indexes).await? {
            let Some(own) = stats.subscriptions.get(&subscription) else { continue };
            let partition = topic.partition(index);
            match cluster.admin.delete_subscription(&partition, &subscription).await {
                Err(Error::Refused { reason, .. }) => {
                    return Err(Error::Conflict(format!(
                        "{partition} keeps its subscription: {reason}; stop the attached processes first"
                    )));
                }
                other => other?,
            }
            removed(&partition, own.msg_backlog);
        }
    }
    Ok(())
}
