//! What the parts of a topic are handed: the engine's share of the machine, and the topic's own
//! record, table driver and tasks. Each of those keeps its locks to itself.

mod producer_bar;
mod saved_record;
mod shared;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use lakebed_lake::TableRef;
use lakebed_offloader::{Driver, Supervisor};
use lakebed_platform::Clock;
use lakebed_policies::Effective;
use lakebed_protocol::TopicName;
use lakebed_reader::ColdTier;
use parking_lot::Mutex;
pub(crate) use producer_bar::BarredProducers;
use producer_bar::ProducerBar;
use saved_record::SavedRecord;
pub(crate) use shared::{CachedEntries, Shared, Tenure};
pub(crate) use tasks::Job;
use tasks::Tasks;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::metadata::TopicRecord;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct TopicContext {
    pub(crate) shared: Arc<Shared>,
    pub(crate) name: TopicName,
    pub(crate) life: u64,
    pub(crate) record: Arc<SavedRecord>,
    pub(crate) driver: Driver<Error>,
    pub(crate) tasks: Tasks,
    pub(crate) producer_bar: ProducerBar,
    /// Runs after the table has failed a read that the warm copy could answer too.
    pub(crate) cold_read_cooldown: Cooldown,
}

#[derive(Debug, Default)]
pub(crate) struct Cooldown {
    until: Mutex<Option<Instant>>,
}

impl TopicContext {
    pub(crate) async fn open(
        shared: Arc<Shared>,
        record: &TopicRecord,
        closed: CancellationToken,
    ) -> Result<Arc<Self>> {
        let saved = Arc::new(SavedRecord::new(shared.clone(), record.clone(), closed.clone()));
        Ok(Arc::new(Self {
            name: record.name.clone(),
            life: record.life,
            driver: Driver::open(shared.platform.clone(), saved.clone()).await?,
            record: saved,
            tasks: Tasks::new(shared.clone(), Supervisor::new(record.name.clone()), closed),
            producer_bar: ProducerBar::default(),
            cold_read_cooldown: Cooldown::default(),
            shared,
        }))
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.shared.platform.clock
    }

    pub(crate) fn cold(&self) -> Arc<ColdTier> {
        self.driver.tables()
    }

    /// The topic's newest table, once that exists.
    pub(crate) fn table_ref(&self) -> Option<TableRef> {
        let recorded = self.record.read().table.clone();
        recorded.or_else(|| self.cold().table().last_snapshot()?.reference())
    }

    /// Returns once the lake has the topic's urgent changes so far, and is seen to be this server's still.
    pub(crate) async fn copy_records_as_owner(&self) -> Result<()> {
        self.shared.catalog.copy_as_owner(&self.name, self.life).await
    }

    /// Whether a request to forget is not complete.
    pub(crate) fn is_forgetting(&self) -> bool {
        self.record.read().forgetting.as_ref().is_some_and(|own| own.counts.is_pending())
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.tasks.closed().is_cancelled()
    }

    pub(crate) fn policies(&self) -> Effective {
        let own = &self.record.read().policies;
        let policies = self.shared.namespaces.effective(self.name.namespace(), own);
        if self.shared.bookie.is_short_of_space() {
            policies.under_disk_pressure()
        } else {
            policies
        }
    }

    /// Says so if offload is off, with the command that switches it on.
    pub(crate) fn offload_off(&self) -> Option<String> {
        self.shared.namespaces.offload_off_for(&self.name, &self.record.read().policies)
    }

    /// Whether offload, or one of the topic's own jobs, stands still until somebody acts.
    pub(crate) fn is_halted(&self) -> bool {
        self.driver.status().cure().is_some() || self.tasks.halt().is_some()
    }

    /// Has every job look at the policies now.
    pub(crate) fn act_on_policies(&self) {
        self.driver.wake();
        for job in [Job::Retention, Job::Compaction, Job::Quotas] {
            self.tasks.request(job);
        }
    }

    /// Why the table's upkeep or one of the topic's own jobs has failed. The admin API has one
    /// member for all.
    pub(crate) fn upkeep_error(&self) -> Option<Arc<Error>> {
        self.tasks
            .halt()
            .or_else(|| self.tasks.last_error(Job::Dispatch))
            .or_else(|| self.tasks.last_error(Job::Retention))
            .or_else(|| self.driver.status().upkeep_error)
    }
}

impl Cooldown {
    pub(crate) fn start(&self, clock: &dyn Clock, length: Duration) {
        *self.until.lock() = Some(clock.instant() + length);
    }

    pub(crate) fn is_over(&self, clock: &dyn Clock) -> bool {
        *self.until.lock() < Some(clock.instant())
    }
}
