//! Copies changed records to the lake.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{StreamExt, stream};
use lakebed_platform::Clock;
use lakebed_storage_core::MetadataBatch;

use super::{COPIED_REVISION, Catalog, Mark, RECORDS, Urgency};
use crate::shared::Backoff;
use crate::{Error, Result};

const EVENTUALLY: Duration = Duration::from_secs(30);
const CONCURRENT_WRITES: usize = 8;

impl Catalog {
    pub(crate) async fn keep_copying(self: &Arc<Self>, clock: &dyn Clock) {
        let (mut backoff, mut next_full_copy) = (Backoff::default(), clock.instant());
        while self.fence.check().is_ok() {
            let mut urgency = Urgency::Now;
            if clock.instant() >= next_full_copy {
                (urgency, next_full_copy) = (Urgency::Eventually, clock.instant() + EVENTUALLY);
            }
            // With offload off, only this tells a server that takes writes of its replacement.
            let checks_owner = urgency == Urgency::Eventually
                && self.has_taken_writes.swap(false, Ordering::Relaxed);
            if let Err(error) = self.copy(urgency, checks_owner).await {
                tracing::warn!(%error, "the catalog could not be copied to the lake");
                clock.sleep(backoff.next_wait()).await;
                continue;
            }
            backoff = Backoff::default();
            tokio::select! {
                biased;
                () = self.has_urgent_changes.notified() => {}
                () = clock.sleep(next_full_copy - clock.instant()) => {}
            }
        }
    }

    /// Returns once the lake has every urgent change so far, and is seen to be this server's still.
    pub(crate) async fn copy_as_owner(self: &Arc<Self>) -> Result<()> {
        self.copy(Urgency::Now, true).await
    }

    pub(crate) async fn copy_all(self: &Arc<Self>) -> Result<()> {
        self.copy(Urgency::Eventually, false).await
    }

    /// In a task of its own: a write that its caller abandoned could land after a newer one.
    async fn copy(self: &Arc<Self>, urgency: Urgency, checks_owner: bool) -> Result<()> {
        self.fence.check()?;
        let catalog = self.clone();
        let copy = async move {
            let _one_at_a_time = catalog.copying.lock().await;
            let mut marks = Mark::all(&catalog.store);
            marks.retain(|mark| mark.urgency >= urgency);
            if checks_owner || !marks.is_empty() {
                catalog.remote.check_owner(catalog.epoch).await?;
            }
            if marks.is_empty() { Ok(()) } else { catalog.copy_marked(marks).await }
        };
        tokio::spawn(copy)
            .await
            .map_err(|_| Error::Closed)?
            .inspect_err(|error| self.fence.notice(error))
    }

    async fn copy_marked(&self, marks: Vec<Mark>) -> Result<()> {
        // The values are read first, so that the revision covers them all.
        let value =
            |mark: &Mark| (mark.key.clone(), self.store.get(&format!("{RECORDS}{}", mark.key)));
        let records: Vec<_> = marks.iter().map(value).collect();
        let revision = super::revision(&self.store);
        self.remote.set_revision(self.epoch, revision).await?;
        let copy = |(key, content): (String, _)| async move {
            self.remote.set_record(&key, content).await
        };
        let results: Vec<_> =
            stream::iter(records).map(copy).buffered(CONCURRENT_WRITES).collect().await;
        results.into_iter().collect::<lakebed_lake::Result<()>>()?;

        let mut batch = MetadataBatch::default();
        marks.iter().for_each(|mark| batch.delete(mark.name()));
        batch.put(COPIED_REVISION, revision.to_string());
        self.store.commit(batch).await?;
        let latest = &mut self.marks.lock().latest;
        for mark in marks {
            if latest.get(&mark.key).is_some_and(|latest| latest.revision == mark.revision) {
                latest.remove(&mark.key);
            }
        }
        Ok(())
    }
}
