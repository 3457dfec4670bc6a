use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lakebed_lake::{Identity, Table, TableRef};
use lakebed_policies::{Effective, Policies};
use lakebed_protocol::{TopicName, UNPARTITIONED};
use lakebed_reader::TableReader;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::catalog::{Changes, Urgency, keys};
use crate::partition::Chain;
use crate::shared::Shared;
use crate::{Error, Partition, Registry, Result, tiering};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TopicRecord {
    pub(crate) name: TopicName,
    /// Tells this topic from an earlier one of the same name.
    pub(crate) life: u64,
    /// 0 for a topic without partitions.
    pub(crate) partitions: u32,
    /// Known from shortly after its first commit.
    pub(crate) table: Option<TableRef>,
    pub(crate) policies: Policies,
}

impl TopicRecord {
    pub(crate) fn partition_indexes(&self) -> impl Iterator<Item = i32> + use<> {
        if self.partitions == 0 { UNPARTITIONED..0 } else { 0..self.partitions as i32 }
    }

    /// Deletes a topic's record, and all that belongs to it.
    pub(crate) async fn delete(shared: &Shared, name: &TopicName, life: u64) -> Result<()> {
        let changes = shared
            .catalog
            .deletion_of(&keys::life(life))
            .delete(keys::topic(name))
            .delete(keys::reservation(name));
        shared.catalog.write(changes, Urgency::Now).await
    }

    fn put(&self, changes: Changes) -> Changes {
        changes.put(keys::topic(&self.name), self)
    }
}

/// What the partitions and tasks of one topic share.
#[derive(Debug)]
pub(crate) struct TopicContext {
    pub(crate) shared: Arc<Shared>,
    pub(crate) name: TopicName,
    pub(crate) life: u64,
    pub(crate) record: RwLock<TopicRecord>,
    /// Held while the record is changed or deleted.
    changing: tokio::sync::Mutex<()>,
    pub(crate) table: Arc<Table>,
    pub(crate) reader: TableReader,
    pub(crate) closed: CancellationToken,
    pub(crate) tasks: TaskTracker,
    /// Asks for an offload round before its time.
    pub(crate) round_wanted: Notify,
    /// Appended since the last round began.
    pub(crate) fresh_bytes: AtomicU64,
    /// Why the last round failed, if it did.
    pub(crate) offload_error: Mutex<Option<String>>,
}

impl TopicContext {
    fn new(shared: Arc<Shared>, record: &TopicRecord, closed: CancellationToken) -> Arc<Self> {
        let identity = Identity {
            source: shared.ownership.lake_id.clone(),
            topic: record.name.clone(),
            life: record.life,
        };
        let table = Arc::new(Table::new(
            shared.lake.clone(),
            identity,
            record.table.clone(),
            shared.ownership.epoch,
        ));
        Arc::new(Self {
            name: record.name.clone(),
            life: record.life,
            record: RwLock::new(record.clone()),
            changing: Default::default(),
            reader: TableReader::new(table.clone(), shared.cold_cache.clone()),
            table,
            shared,
            closed,
            tasks: TaskTracker::new(),
            round_wanted: Notify::new(),
            fresh_bytes: AtomicU64::new(0),
            offload_error: Mutex::default(),
        })
    }

    pub(crate) fn policies(&self) -> Effective {
        self.shared.namespaces.effective(self.name.namespace(), &self.record.read().policies)
    }

    pub(crate) async fn change_record(&self, change: impl FnOnce(&mut TopicRecord)) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        if self.closed.is_cancelled() {
            return Err(Error::Closed);
        }
        let mut record = self.record.read().clone();
        change(&mut record);
        self.shared.catalog.write(record.put(Changes::default()), Urgency::Now).await?;
        *self.record.write() = record;
        Ok(())
    }

    pub(crate) fn count_appended(&self, bytes: u64) {
        self.shared.catalog.has_taken_writes.store(true, Ordering::Relaxed);
        let fresh = self.fresh_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if fresh >= self.policies().container_bytes as u64 {
            self.round_wanted.notify_one();
        }
    }

    /// Runs `work` until the topic is closed.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.closed.clone().run_until_cancelled_owned(work));
    }
}

#[derive(Debug)]
pub struct Topic {
    pub(crate) context: Arc<TopicContext>,
    partitions: Vec<Arc<Partition>>,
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
            policies: Policies::default(),
        };
        shared.catalog.write(record.put(changes), Urgency::Now).await?;
        let chains = record.partition_indexes().map(|index| (index, Chain::default())).collect();
        Self::start(TopicContext::new(shared, &record, closed), registry, chains)
    }

    pub(crate) async fn recover(
        shared: Arc<Shared>,
        record: TopicRecord,
        closed: CancellationToken,
    ) -> Result<Arc<Self>> {
        let registry = Registry::load(shared.clone(), record.life)?;
        let context = TopicContext::new(shared, &record, closed);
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
        let topic =
            Arc::new(Self { partitions: partitions.collect::<Result<_>>()?, context, registry });
        topic.context.spawn(tiering::run(topic.clone()));
        Ok(topic)
    }

    pub fn name(&self) -> &TopicName {
        &self.context.name
    }

    /// 0 for a topic without partitions.
    pub fn partition_count(&self) -> u32 {
        self.partitions.iter().filter(|partition| partition.name.index != UNPARTITIONED).count()
            as u32
    }

    /// For a topic without partitions, the one that holds all its messages.
    pub fn partitions(&self) -> &[Arc<Partition>] {
        &self.partitions
    }

    pub fn partition(&self, index: i32) -> Result<&Arc<Partition>> {
        let found = self
            .partitions
            .get(index.max(0) as usize)
            .filter(|partition| partition.name.index == index);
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

    /// What the topic has set itself.
    pub fn own_policies(&self) -> Policies {
        self.context.record.read().policies.clone()
    }

    pub async fn change_policies(&self, change: impl FnOnce(&mut Policies)) -> Result<()> {
        self.context.change_record(|record| change(&mut record.policies)).await?;
        self.context.round_wanted.notify_one();
        Ok(())
    }

    pub(crate) fn refuse_if_in_use(&self) -> Result<()> {
        let is_in_use = self.partitions.iter().any(|partition| partition.has_clients());
        if is_in_use { Err(Error::InUse(self.name().to_string())) } else { Ok(()) }
    }

    /// Disconnects its clients, closes its ledgers, and waits for its tasks.
    pub(crate) async fn close(&self) {
        self.context.closed.cancel();
        self.context.tasks.close();
        self.context.tasks.wait().await;
    }

    /// Deletes its records, and then its warm ledgers. The table stays.
    pub(crate) async fn delete(&self) -> Result<()> {
        self.close().await;
        if let Err(error) = tiering::offload_due(self).await {
            tracing::warn!(%error, topic = %self.name(), "a deleted topic's last entries are not in its table");
        }
        let shared = &self.context.shared;
        {
            *self.registry.is_closed.lock().await = true;
            let _no_other_writers =
                (self.context.changing.lock().await, shared.cursor_saver.writing.lock().await);
            for partition in &self.partitions {
                partition
                    .subscriptions
                    .lock()
                    .values()
                    .for_each(|subscription| subscription.mark_removed());
            }
            TopicRecord::delete(shared, self.name(), self.context.life).await?;
        }
        for partition in &self.partitions {
            let warm: Vec<_> = partition
                .chain
                .read()
                .0
                .values()
                .filter(|ledger| ledger.is_warm)
                .map(|ledger| ledger.positions())
                .collect();
            for range in warm {
                partition.delete_warm_copy(range).await?;
            }
        }
        Ok(())
    }
}
