//! Copies changed records to the lake.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use lakebed_platform::Clock;
use lakebed_storage_core::MetadataBatch;

use super::{COPIED_REVISION, Catalog, Mark, RECORDS, Urgency};
use crate::Result;
use crate::shared::Backoff;

const EVENTUALLY: Duration = Duration::from_secs(30);
const CONCURRENT_WRITES: usize = 8;

impl Catalog {
    pub(crate) async fn keep_copying(&self, clock: &dyn Clock) {
        let (mut backoff, mut next_full_copy) = (Backoff::default(), clock.instant());
        while self.fence.check().is_ok() {
            let mut urgency = Urgency::Now;
            if clock.instant() >= next_full_copy {
                (urgency, next_full_copy) = (Urgency::Eventually, clock.instant() + EVENTUALLY);
            }
            if let Err(error) = self.copy(urgency).await {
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

    /// Returns once the lake has every change so far that is at least this urgent.
    pub(crate) async fn copy(&self, urgency: Urgency) -> Result<()> {
        self.fence.check()?;
        let _one_at_a_time = self.copying.lock().await;
        let mut marks = Mark::all(&self.store);
        marks.retain(|mark| mark.urgency >= urgency);
        if marks.is_empty() {
            return Ok(());
        }
        self.copy_marked(marks).await.inspect_err(|error| self.fence.notice(error))
    }

    async fn copy_marked(&self, marks: Vec<Mark>) -> Result<()> {
        // The values are read first, so that the revision covers them all.
        let value =
            |mark: &Mark| (mark.key.clone(), self.store.get(&format!("{RECORDS}{}", mark.key)));
        let records: Vec<_> = marks.iter().map(value).collect();
        let revision = super::revision(&self.store);
        self.remote.check_owner(self.epoch).await?;
        self.remote.set_revision(self.epoch, revision).await?;
        let copy = |(key, content): (String, _)| async move {
            self.remote.set_record(&key, content).await
        };
        stream::iter(records).map(copy).buffered(CONCURRENT_WRITES).try_collect::<()>().await?;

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
