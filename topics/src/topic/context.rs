use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lakebed_lake::TableRef;
use lakebed_policies::Effective;
use lakebed_protocol::TopicName;
use lakebed_reader::ColdTier;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::TopicRecord;
use crate::catalog::{Changes, Urgency};
use crate::shared::Shared;
use crate::{Error, Result, tiering};

/// What the partitions and tasks of one topic share.
#[derive(Debug)]
pub(crate) struct TopicContext {
    pub(crate) shared: Arc<Shared>,
    pub(crate) name: TopicName,
    pub(crate) life: u64,
    pub(crate) record: RwLock<TopicRecord>,
    /// Held while the record is changed or deleted.
    pub(crate) changing: tokio::sync::Mutex<()>,
    /// Held while offload is paused or resumed.
    pub(crate) controlling: tokio::sync::Mutex<()>,
    /// Held while ledgers are expired or released.
    pub(crate) trimming: tokio::sync::Mutex<()>,
    cold: RwLock<Arc<ColdTier>>,
    pub(crate) closed: CancellationToken,
    pub(crate) tasks: TaskTracker,
    /// Asks for an offload round before its time.
    pub(crate) round_wanted: Notify,
    pub(crate) upkeep_wanted: Notify,
    pub(crate) compaction_wanted: Notify,
    pub(crate) quota_check_wanted: Notify,
    /// Cuts short the wait after a failed round.
    pub(crate) resumed: Notify,
    /// Appended since the last round began.
    pub(crate) fresh_bytes: AtomicU64,
    pub(crate) offload: Mutex<tiering::Standing>,
    /// Why the last round failed, if it did.
    pub(crate) offload_error: Mutex<Option<String>>,
    pub(crate) upkeep_error: Mutex<Option<String>>,
    /// Until then, the warm copy answers whatever the read priority says.
    pub(crate) cold_reads_rest_until: Mutex<Option<Instant>>,
}

impl TopicContext {
    pub(super) fn new(
        shared: Arc<Shared>,
        record: &TopicRecord,
        closed: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: record.name.clone(),
            life: record.life,
            record: RwLock::new(record.clone()),
            changing: Default::default(),
            controlling: Default::default(),
            trimming: Default::default(),
            cold: RwLock::new(record.open_tables(&shared)),
            shared,
            closed,
            tasks: TaskTracker::new(),
            round_wanted: Notify::new(),
            upkeep_wanted: Notify::new(),
            compaction_wanted: Notify::new(),
            quota_check_wanted: Notify::new(),
            resumed: Notify::new(),
            fresh_bytes: AtomicU64::new(0),
            offload: Mutex::default(),
            offload_error: Mutex::default(),
            upkeep_error: Mutex::default(),
            cold_reads_rest_until: Mutex::default(),
        })
    }

    pub(crate) fn cold(&self) -> Arc<ColdTier> {
        self.cold.read().clone()
    }

    /// For a record whose tables have changed.
    pub(crate) fn reopen_cold_tier(&self) {
        *self.cold.write() = self.record.read().open_tables(&self.shared);
    }

    /// Its newest table, once that exists.
    pub(crate) fn table_ref(&self) -> Option<TableRef> {
        let recorded = self.record.read().table.clone();
        recorded.or_else(|| self.cold().table().last_snapshot()?.reference())
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.record.read().is_paused
    }

    pub(crate) fn act_on_policies(&self) {
        [
            &self.round_wanted,
            &self.upkeep_wanted,
            &self.compaction_wanted,
            &self.quota_check_wanted,
        ]
        .into_iter()
        .for_each(Notify::notify_one);
    }

    /// Keeps the error of a background job in `shown` until the job succeeds, and logs it once.
    pub(crate) fn report<T>(
        &self,
        shown: &Mutex<Option<String>>,
        job: &str,
        result: Result<T>,
    ) -> Option<T> {
        let error = result
            .as_ref()
            .err()
            .filter(|error| !matches!(error, Error::Lake(lakebed_lake::Error::Paused(_))));
        let text = error.map(Error::to_string);
        let is_news = std::mem::replace(&mut *shown.lock(), text.clone()) != text;
        if let Some(error) = error.filter(|_| is_news) {
            self.shared.catalog.fence.notice(error);
            tracing::warn!(%error, topic = %self.name, "{job} has failed, and will be tried again");
        }
        result.ok()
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
