//! A topic, put together from its partitions, its schemas and its background jobs.

mod admission;
mod deletion;
mod forgetting;
mod host;
mod partition;
mod release;
mod retention;
mod truncation;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use deletion::PreparedDeletion;
use lakebed_policies::{Layout, Policies};
use lakebed_protocol::{TopicName, UNPARTITIONED, shell_word};
use parking_lot::RwLock;
pub use partition::Partition;
use tokio_util::sync::CancellationToken;

use crate::broker::{self, CursorSaver};
use crate::context::{Shared, TopicContext};
use crate::log::{Chain, recover_chains};
use crate::metadata::keys::{self, PartitionKeys};
use crate::metadata::offload_off::{log_if_new, switched_off_by};
use crate::metadata::{Changes, Properties, Registry, TopicRecord, Urgency};
use crate::{Error, Result, compaction};

/// Beyond this many partitions, a file for each partition in each commit costs more than it gains.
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
    cursor_saver: Arc<CursorSaver>,
    /// The list only grows.
    partitions: RwLock<Vec<Arc<Partition>>>,
    registry: Arc<Registry>,
    /// Held while ledgers are expired or released.
    releasing: tokio::sync::Mutex<()>,
}

impl Topic {
    /// Makes a topic without asking the lake, which may be down. `reserved` holds the schemas that
    /// were uploaded beforehand.
    pub(crate) async fn create(
        shared: Arc<Shared>,
        cursor_saver: Arc<CursorSaver>,
        name: TopicName,
        partitions: u32,
        reserved: Option<Arc<Registry>>,
        closed: CancellationToken,
    ) -> Result<Arc<Self>> {
        let (registry, changes) = match reserved {
            Some(registry) => (registry, Changes::default().delete(keys::reservation(&name))),
            None => (shared.load_registry(shared.next_id()?)?, Changes::default()),
        };
        let record = TopicRecord {
            name,
            life: registry.life,
            partitions,
            table: None,
            earlier_tables: Vec::new(),
            policies: Policies::default(),
            is_paused: false,
            properties: Properties::default(),
            truncated: BTreeMap::new(),
            forgetting: None,
        };
        shared.catalog.write(record.put(changes), Urgency::Now).await?;
        let chains = record.partition_indexes().map(|index| (index, Chain::default())).collect();
        let context = TopicContext::open(shared, &record, closed).await?;
        if partitions > MANY_PARTITIONS && context.policies().layout == Layout::Mirrored {
            tracing::info!(
                "each commit of {0} may write {partitions} files; before the first, `lakebed topics \
                 set-lake-policy --layout flat {1}` makes that one",
                record.name,
                shell_word(&record.name)
            );
        }
        Self::start(context, cursor_saver, registry, chains)
    }

    pub(crate) async fn recover(
        shared: Arc<Shared>,
        cursor_saver: Arc<CursorSaver>,
        record: TopicRecord,
        closed: CancellationToken,
    ) -> Result<Arc<Self>> {
        log_if_new(None, switched_off_by(&record.name, &record.policies));
        let registry = shared.load_registry(record.life)?;
        let context = TopicContext::open(shared, &record, closed).await?;
        let chains = recover_chains(&context, &record).await?;
        Self::start(context, cursor_saver, registry, chains)
    }

    fn start(
        context: Arc<TopicContext>,
        cursor_saver: Arc<CursorSaver>,
        registry: Arc<Registry>,
        chains: BTreeMap<i32, Chain>,
    ) -> Result<Arc<Self>> {
        let start =
            |(index, chain)| Partition::start(context.clone(), cursor_saver.clone(), index, chain);
        let partitions = RwLock::new(chains.into_iter().map(start).collect::<Result<_>>()?);
        let releasing = Default::default();
        let topic = Arc::new(Self { context, cursor_saver, partitions, registry, releasing });
        let tasks = &topic.context.tasks;
        tasks.spawn(topic.clone().drive_table());
        tasks.spawn(retention::keep_finding_expired(topic.clone()));
        tasks.spawn(topic.clone().keep_compacting());
        tasks.spawn(topic.clone().keep_quotas());
        Ok(topic)
    }

    async fn drive_table(self: Arc<Self>) {
        self.context.driver.run(&*self).await;
    }

    async fn keep_compacting(self: Arc<Self>) {
        let partitions = || self.partitions().iter().map(|one| one.compaction.clone()).collect();
        compaction::keep_compacting(&self.context, partitions).await;
    }

    async fn keep_quotas(self: Arc<Self>) {
        let partitions = || self.partitions().iter().map(|one| one.quotas.clone()).collect();
        broker::keep_quotas(&self.context, partitions).await;
    }

    pub fn name(&self) -> &TopicName {
        &self.context.name
    }

    /// It is 0 for a topic without partitions.
    pub fn partition_count(&self) -> u32 {
        self.partitions.read().last().map_or(0, |last| (last.name().index + 1) as u32)
    }

    /// For a topic without partitions, the one that holds all its messages.
    pub fn partitions(&self) -> Vec<Arc<Partition>> {
        self.partitions.read().clone()
    }

    /// Brings it to `count` partitions. The new ones get its durable subscriptions, so that those
    /// miss nothing before their consumers notice.
    pub async fn grow(&self, count: u32) -> Result<()> {
        let context = &self.context;
        check_partition_count(count)?;
        let writer = context.record.writer().await?;
        let earlier = self.partition_count();
        if earlier == 0 || count < earlier {
            return Err(Error::Conflict(format!(
                "{} has {earlier} partitions, and only a partitioned topic can get more",
                self.name()
            )));
        }
        let subscriptions =
            self.partitions().into_iter().flat_map(|one| one.subscriptions.durable());
        let by_name: BTreeMap<_, _> =
            subscriptions.map(|one| (one.name().to_owned(), one)).collect();
        let added = earlier as i32..count as i32;
        let mut cursors = Changes::default();
        for keys in added.clone().map(|index| PartitionKeys { life: context.life, index }) {
            for subscription in by_name.values() {
                cursors = subscription.with_new_record(cursors, keys);
            }
        }
        writer.update(cursors, |record| record.partitions = count).await?;
        let start = |index| {
            Partition::start(context.clone(), self.cursor_saver.clone(), index, Chain::default())
        };
        let started = added.map(start).collect::<Result<Vec<_>>>()?;
        self.partitions.write().extend(started);
        Ok(())
    }

    pub fn partition(&self, index: i32) -> Result<Arc<Partition>> {
        let found = self
            .partitions
            .read()
            .get(index.max(0) as usize)
            .filter(|partition| partition.name().index == index)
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

    /// The layout of its table, once it has one.
    pub fn layout(&self) -> Option<Layout> {
        self.context.cold().table().last_snapshot()?.layout()
    }

    /// What the topic has set itself.
    pub fn own_policies(&self) -> Policies {
        self.context.record.read().policies.clone()
    }

    pub async fn change_policies(&self, change: impl FnOnce(&mut Policies)) -> Result<()> {
        let before = self.context.offload_off();
        self.context.record.update(|record| change(&mut record.policies)).await?;
        log_if_new(before, self.context.offload_off());
        self.context.act_on_policies();
        Ok(())
    }

    pub fn properties(&self) -> Properties {
        self.context.record.read().properties.clone()
    }

    pub async fn change_properties(
        &self,
        change: impl FnOnce(&mut BTreeMap<String, String>),
    ) -> Result<()> {
        let writer = self.context.record.writer().await?;
        let mut pairs = self.properties().into_map();
        change(&mut pairs);
        let properties = Properties::new(pairs)?;
        writer.update(Changes::default(), |record| record.properties = properties).await
    }

    /// Once this returns, neither offload nor upkeep commits to the table.
    pub async fn pause_offload(&self) -> Result<()> {
        self.context.driver.pause().await
    }

    /// Has the table's rows decoded again, in the background.
    pub async fn retype(&self) -> Result<crate::RetypeStatus> {
        self.context.driver.retype(self).await
    }

    pub async fn retype_status(&self) -> Result<crate::RetypeStatus> {
        self.context.driver.retype_status().await
    }

    /// Brings the table's Iceberg metadata up to its confirmed commits, before its time.
    pub async fn publish_iceberg(&self) -> Result<()> {
        self.context.driver.publish_iceberg(self).await
    }

    /// Ends a pause. Fails if the table is halted, unless the topic goes on `in_new_table`.
    pub async fn resume_offload(&self, in_new_table: bool) -> Result<()> {
        if !in_new_table {
            return self.context.driver.resume().await;
        }
        let partitions = self.partitions();
        let released = partitions.iter().map(|one| (one.name().index, one.log.released_end()));
        self.context.driver.resume_in_new_table(released.collect()).await
    }

    /// Disconnects its clients, closes its ledgers, and waits for its tasks.
    pub(crate) async fn close(&self) {
        self.context.tasks.close().await;
    }
}
