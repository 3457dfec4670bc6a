//! Asks the cluster how a topic's subscription fares.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use lakebed_offloader::Host;

use super::report::Lag;
use super::{Job, Topic};
use crate::backlog_policies::BacklogPolicies;
use crate::cluster::PartitionStats;
use crate::{Error, Result};

const INTERVALS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(30);
const LOOKS_PER_POLICY_CHECK: u32 = 10;

#[derive(Default)]
struct Watch {
    looks: u32,
    backlog_policies: BacklogPolicies,
    /// What the topic's activity was when the table's log was last read for upkeep.
    activity: Activity,
}

/// These are sums over all partitions. While they stay the same, no process has anything to commit.
#[derive(Default, PartialEq)]
struct Activity {
    messages_in: u64,
    backlog_entries: u64,
}

impl Topic {
    pub(super) async fn keep_watching(&self) {
        let mut watch = Watch::default();
        loop {
            let interval =
                self.policies().commit_interval.clamp(*INTERVALS.start(), *INTERVALS.end());
            self.shared.platform.clock.sleep(interval).await;
            self.report.supervisor.attempt(Job::Watch, self.look(&mut watch)).await;
        }
    }

    /// Sums each subscription of the cluster's own applications over all partitions.
    fn lags_of_others(&self, stats: &BTreeMap<i32, PartitionStats>) -> BTreeMap<String, Lag> {
        let mut totals = BTreeMap::<String, Lag>::new();
        for (name, stats) in stats.values().flat_map(|partition| &partition.subscriptions) {
            let lag = Lag::from(stats);
            let total = totals.entry(name.clone()).or_default();
            total.entries = total.entries.saturating_add(lag.entries);
            total.bytes = total.bytes.saturating_add(lag.bytes);
        }
        totals.remove(&self.shared.subscription);
        totals
    }

    async fn look(&self, watch: &mut Watch) -> Result<()> {
        let cluster = &*self.shared.cluster;
        let stats = match cluster.all_stats(&self.name, &self.indexes()).await {
            Err(Error::NotFound(_)) => Default::default(),
            stats => stats?,
        };
        // While its consumers are closed, nothing else would notice the topic's end. A topic that is
        // made again has another time, where the stats have one, and lacks the subscription.
        let witness = *self.witness.lock();
        let is_unchanged = stats.get(&witness.index).is_some_and(|own| match own.created {
            0 => own.subscriptions.contains_key(&self.shared.subscription),
            created => created == witness.created,
        });
        if !is_unchanged {
            self.check_life().await?;
        }
        let Some(first) = stats.values().next() else { return Ok(()) };
        if watch.looks.is_multiple_of(LOOKS_PER_POLICY_CHECK) {
            watch.backlog_policies = BacklogPolicies::read(cluster, &self.name, first).await?;
        }
        watch.looks = watch.looks.wrapping_add(1);

        let own = stats.iter().filter_map(|(index, stats)| {
            Some((*index, *stats.subscriptions.get(&self.shared.subscription)?))
        });
        let mut warnings = watch.backlog_policies.warnings();
        if own.clone().any(|(_, own)| own.total_msg_expired > 0) {
            warnings.push("the TTL has expired messages before their commit was confirmed, so the table may lack them".to_owned());
        }
        self.report.set_warnings(warnings);
        let lags: BTreeMap<_, _> = own.map(|(index, own)| (index, Lag::from(&own))).collect();
        self.report.set_other_subscriptions(self.lags_of_others(&stats));
        let messages_in = stats.values().map(|stats| stats.msg_in_counter).sum();
        self.report.set_lags(lags.clone(), messages_in, self.shared.platform.clock.now());

        // Other processes commit too, of which upkeep must know. An idle topic costs no request.
        let backlog_entries = lags.values().map(|lag| lag.entries).sum();
        let activity = Activity { messages_in, backlog_entries };
        let tables = self.tables();
        if self.does_upkeep() && watch.activity != activity {
            tables.table().snapshot(Duration::ZERO).await?;
            watch.activity = activity;
        }
        for (index, partition) in self.partitions.read().iter() {
            let is_settled = tables.committed(*index) <= *partition.released.lock();
            if is_settled && lags.get(index).is_some_and(|lag| lag.entries > 0) {
                partition.inbox.report_backlog();
            }
        }
        Ok(())
    }
}
