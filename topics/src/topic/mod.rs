mod context;
mod record;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use context::TopicContext;
use lakebed_policies::{Layout, Policies};
use lakebed_protocol::{TopicName, UNPARTITIONED};
use parking_lot::RwLock;
pub(crate) use record::TopicRecord;
use tokio_util::sync::CancellationToken;

use crate::catalog::keys::{self, PartitionKeys};
use crate::catalog::{Changes, Urgency};
use crate::partition::{Chain, keep_quotas};
use crate::shared::Shared;
use crate::subscription::Subscription;
use crate::{Error, Partition, Registry, Result, compaction, tiering, upkeep};

/// Beyond these, a file for each partition in each commit costs more than it gains.
const MANY_PARTITIONS: u32 = 16;

const MAX_PARTITIONS: u32 = 4096;

pub(crate) fn check_partition_count(count: u32) -> Result<()> {
    match count > MAX_PARTITIONS {
        true => Err(Error::NotAllowed(format!("a topic has at most {MAX_PARTITIONS} partitions"))),
        false => Ok(()),
    }
}

#[derive(Debug)]
pub struct Topic {
    pub(crate) context: Arc<TopicContext>,
    /// It only grows.
    partitions: RwLock<Vec<Arc<Partition>>>,
    registry: Arc<Registry>,
}

impl Topic {
    /// Makes a topic without asking the lake, which may be down. `reserved` holds the schemas that
    /// were uploaded beforehand.
    pub(crate) async fn create(
        shared: Arc<Shared>,
        name: TopicName,
        partitions: u32,
        reserved: Option<Arc<Registry>>,
        closed: CancellationToken,
    ) -> Result<Arc<Self>> {
        let (registry, changes) = match reserved {
            Some(registry) => (registry, Changes::default().delete(keys::reservation(&name))),
            None => (Registry::load(shared.clone(), shared.next_id()?)?, Changes::default()),
        };
        let record = TopicRecord {
            name,
            life: registry.life,
            partitions,
            table: None,
            earlier_tables: Vec::new(),
            policies: Policies::default(),
            is_paused: false,
        };
        shared.catalog.write(record.put(changes), Urgency::Now).await?;
        let chains = record.partition_indexes().map(|index| (index, Chain::default())).collect();
        let context = TopicContext::new(shared, &record, closed);
        if partitions > MANY_PARTITIONS && context.policies().layout == Layout::Mirrored {
            tracing::info!(
                "each commit of {0} may write {partitions} files; before the first, `lakebed topics \
                 set-lake-policy --layout flat {0}` makes that one",
                record.name
            );
        }
        Self::start(context, registry, chains)
    }

    pub(crate) async fn recover(
        shared: Arc<Shared>,
        record: TopicRecord,
        closed: CancellationToken,
    ) -> Result<Arc<Self>> {
        let registry = Registry::load(shared.clone(), record.life)?;
        let context = TopicContext::new(shared, &record, closed);
        context.cold().table().set_paused(record.is_paused).await;
        let chains = Chain::recover_all(&context, &record).await?;
        Self::start(context, registry, record.partition_indexes().zip(chains).collect())
    }

    fn start(
        context: Arc<TopicContext>,
        registry: Arc<Registry>,
        chains: Vec<(i32, Chain)>,
    ) -> Result<Arc<Self>> {
        let partitions = chains
            .into_iter()
            .map(|(index, chain)| Partition::start(context.clone(), index, chain));
        let topic = Arc::new(Self {
            partitions: RwLock::new(partitions.collect::<Result<_>>()?),
            context,
            registry,
        });
        topic.context.spawn(tiering::run(topic.clone()));
        topic.context.spawn(upkeep::run(topic.clone()));
        topic.context.spawn(compaction::run(topic.clone()));
        topic.context.spawn(keep_quotas(topic.clone()));
        Ok(topic)
    }

    pub fn name(&self) -> &TopicName {
        &self.context.name
    }

    /// 0 for a topic without partitions.
    pub fn partition_count(&self) -> u32 {
        self.partitions.read().last().map_or(0, |last| (last.name.index + 1) as u32)
    }

    /// For a topic without partitions, the one that holds all its messages.
    pub fn partitions(&self) -> Vec<Arc<Partition>> {
        self.partitions.read().clone()
    }

    /// Brings it to `count` partitions. The new ones get its durable subscriptions, so that those
    /// miss nothing before their consumers notice.
    pub async fn grow(&self, count: u32) -> Result<()> {
        let context = &self.context;
        let _one_at_a_time = context.changing.lock().await;
        let (mut record, earlier) = (context.record.read().clone(), self.partition_count());
        check_partition_count(count)?;
        if context.closed.is_cancelled() {
            return Err(Error::Closed);
        }
        if earlier == 0 || count < earlier {
            return Err(Error::Conflict(format!(
                "{} has {earlier} partitions, and only a partitioned topic can get more",
                self.name()
            )));
        }
        let subscriptions =
            self.partitions().into_iter().flat_map(|partition| partition.durable_subscriptions());
        let (names, added): (BTreeSet<_>, _) =
            (subscriptions.map(|(name, _)| name).collect(), earlier as i32..count as i32);
        record.partitions = count;
        let mut changes = record.put(Changes::default());
        for keys in added.clone().map(|index| PartitionKeys { life: context.life, index }) {
            changes = names
                .iter()
                .fold(changes, |changes, name| Subscription::with_new_record(changes, keys, name));
        }
        context.shared.catalog.write(changes, Urgency::Now).await?;
        *context.record.write() = record;
        let started = added
            .map(|index| Partition::start(context.clone(), index, Chain::default()))
            .collect::<Result<Vec<_>>>()?;
        self.partitions.write().extend(started);
        Ok(())
    }

    pub fn partition(&self, index: i32) -> Result<Arc<Partition>> {
        let found = self
            .partitions
            .read()
            .get(index.max(0) as usize)
            .filter(|partition| partition.name.index == index)
            .cloned();
        found.ok_or_else(|| match index {
            UNPARTITIONED => Error::NotAllowed(format!(
                "{} is partitioned, so one of its partitions must be named",
                self.name()
            )),
            _ => Error::NoSuchTopic(self.name().partition(index).to_string()),
        })
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    /// That of its table, once it has one.
    pub fn layout(&self) -> Option<Layout> {
        self.context.cold().table().last_snapshot()?.layout()
    }

    /// What the topic has set itself.
    pub fn own_policies(&self) -> Policies {
        self.context.record.read().policies.clone()
    }

    pub async fn change_policies(&self, change: impl FnOnce(&mut Policies)) -> Result<()> {
        self.context.change_record(|record| change(&mut record.policies)).await?;
        self.context.act_on_policies();
        Ok(())
    }

    pub(crate) fn refuse_if_in_use(&self) -> Result<()> {
        let is_in_use = self.partitions().iter().any(|partition| partition.has_clients());
        if is_in_use { Err(Error::InUse(self.name().to_string())) } else { Ok(()) }
    }

    /// Disconnects its clients, closes its ledgers, and waits for its tasks.
    pub(crate) async fn close(&self) {
        self.context.closed.cancel();
        self.context.tasks.close();
        self.context.tasks.wait().await;
    }

    /// Deletes its records, and then its warm ledgers. A table that stays first gets what is due.
    pub(crate) async fn delete(&self) -> Result<()> {
        // A commit that was broken off could land after the table's deletion.
        let table = self.context.cold().table().clone();
        table.set_paused(true).await;
        self.close().await;
        table.set_paused(false).await;
        if !self.context.policies().is_data_managed
            && let Err(error) = tiering::offload_due(self).await
        {
            tracing::warn!(%error, topic = %self.name(), "a deleted topic's last entries are not in its table");
        }
        let shared = &self.context.shared;
        {
            *self.registry.is_closed.lock().await = true;
            let _no_other_writers =
                (self.context.changing.lock().await, shared.cursor_saver.writing.lock().await);
            for partition in self.partitions() {
                partition
                    .subscriptions
                    .lock()
                    .values()
                    .for_each(|subscription| subscription.mark_removed());
            }
            let record = self.context.record.read().clone();
            TopicRecord { table: self.context.table_ref(), ..record }.delete(shared).await?;
        }
        for partition in self.partitions() {
            let warm: Vec<_> = partition
                .chain
                .read()
                .ledgers
                .values()
                .filter(|ledger| ledger.is_warm)
                .map(|ledger| ledger.positions())
                .collect();
            for range in warm
                .into_iter()
                .chain(partition.compacted_view().map(|view| view.blocks_in_bookie()))
            {
                partition.delete_warm_copy(range).await?;
            }
        }
        Ok(())
    }
}
