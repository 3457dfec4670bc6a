//! One life of one of the cluster's topics, as a host of the table driver.
//!
//! The driver commits and confirms. The topic's own jobs keep its partitions subscribed, fetch its
//! schemas and watch its backlog. Each runs under the supervisor in its [`Report`].

mod admission;
mod control_store;
mod forgetting;
mod gaps;
mod host;
mod identity;
mod report;
mod schemas;
mod source;
mod status;
mod subscribing;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use control_store::open_tables;
use gaps::Gaps;
use identity::Witness;
pub(crate) use identity::{creation_of, listed_partitions};
use lakebed_offloader::{Driver, Host};
use lakebed_protocol::{Position, TopicName};
use lakebed_reader::ColdTier;
use parking_lot::{Mutex, RwLock};
pub use report::Lag;
pub(crate) use report::{Job, Report};
use schemas::Schemas;
pub use status::{PartitionStatus, TopicStatus};
use tokio_util::sync::CancellationToken;

use crate::cluster::Backlog;
use crate::intake::{Inbox, Signals};
use crate::shared::Shared;
use crate::topic_folder::TopicFolder;
use crate::{Error, Result};

/// What has arrived of a deleted topic is nowhere else any more, so it is worth this long a try.
const DRAIN_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Topic {
    shared: Arc<Shared>,
    pub(crate) name: TopicName,
    /// This number tells the topic from an earlier one of the same name. It is about when it was made.
    pub(crate) life: u64,
    /// When its first partition's metadata was made, as the life's first process was told.
    created: u64,
    witness: Mutex<Witness>,
    pub(crate) driver: Arc<Driver<Error>>,
    folder: TopicFolder,
    schemas: Schemas,
    partitions: RwLock<BTreeMap<i32, Arc<Partition>>>,
    signals: Arc<Signals>,
    pub(crate) report: Arc<Report>,
    /// This is cancelled when the cluster no longer has this life of the topic.
    ended: CancellationToken,
}

#[derive(Debug)]
struct Partition {
    inbox: Arc<Inbox>,
    /// Entries before this bound are not offloaded. [`Position::END`] leaves the bound to the broker,
    /// which begins the subscription after its last entry.
    start: Position,
    /// The broker's last account of the subscription's cursor.
    backlog: tokio::sync::Mutex<Option<Backlog>>,
    /// Where the cursor was in that account. It is `None` while the broker must be asked again.
    cursor: Mutex<Option<Position>>,
    /// The bound before which this process or another is known to have released all.
    released: Mutex<Position>,
    /// From this bound on, the compacted view has nothing that the subscription will not deliver.
    compacted_end: Mutex<Position>,
    gaps: Mutex<Gaps>,
}

impl Topic {
    /// Offloads the topic until the cluster deletes it, and then commits what has arrived.
    pub(crate) async fn run(&self) {
        let jobs = async {
            futures::join!(self.driver.run(self), self.keep_watching(), self.keep_schemas())
        };
        self.ended.run_until_cancelled(Box::pin(jobs)).await;
        if let Err(error) = self.driver.drain_patiently(self, DRAIN_PATIENCE).await {
            tracing::warn!(%error, topic = %self.name, "a deleted topic's last entries are not in its table");
        }
    }

    /// Partitions that are new to the topic start at their earliest entry. The others stay as they are.
    pub(crate) fn add_partitions(self: &Arc<Self>, indexes: &BTreeSet<i32>) {
        indexes.iter().for_each(|index| self.add_partition(*index, Position::START));
    }

    fn add_partition(self: &Arc<Self>, index: i32, start: Position) {
        let partition = {
            let mut partitions = self.partitions.write();
            if partitions.contains_key(&index) {
                return;
            }
            let inbox = Inbox::new(
                self.shared.budget.clone(),
                self.signals.clone(),
                self.shared.platform.clock.clone(),
            );
            let partition = Arc::new(Partition {
                inbox: Arc::new(inbox),
                start,
                backlog: Default::default(),
                cursor: Mutex::default(),
                released: Mutex::default(),
                // With a later start, the old keys are left out like all else before it.
                compacted_end: Mutex::new(if start == Position::START {
                    Position::END
                } else {
                    Position::START
                }),
                gaps: Mutex::default(),
            });
            partitions.entry(index).or_insert(partition).clone()
        };
        self.update_inboxes();
        let topic = self.clone();
        let feed = async move { topic.keep_subscribed(index, &partition).await };
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(feed));
    }

    pub(crate) fn indexes(&self) -> BTreeSet<i32> {
        self.partitions.read().keys().copied().collect()
    }

    pub(crate) fn tables(&self) -> Arc<ColdTier> {
        self.driver.tables()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// If the halted table cannot be read, the new one begins with what is not released.
    pub(crate) async fn resume_in_new_table(&self) -> Result<()> {
        let mut released = BTreeMap::new();
        for index in self.indexes() {
            self.copies(index).await?;
            released.insert(index, self.released_end(index));
        }
        self.driver.resume_in_new_table(released).await
    }
}
