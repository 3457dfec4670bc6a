//! The loop that keeps the table in shape. It runs beside offload, which must not wait for a merge.

use std::sync::Arc;
use std::time::Duration;

use lakebed_platform::{Backoff, supervise};
use lakebed_reader::ColdTier;

use super::{Driver, Host, HostError, Job};
use crate::Upkeep;
use crate::scrub::Scrub;

const COMMIT_INTERVALS_PER_PASS: u32 = 3;
const WAIT_AFTER_A_FAILED_COUNT: Duration = Duration::from_hours(1);

impl<E: HostError> Driver<E> {
    pub(super) async fn keep_table_in_shape(&self, host: &impl Host<E>) {
        let clock = &*self.platform.clock;
        let begin = |tables: &ColdTier| Upkeep::new(self.platform.clone(), tables.newest().clone());
        let mut tables = self.tables();
        let mut upkeep = begin(&tables);
        let mut scrub = Scrub::new(clock.now());
        let mut backoff = Backoff::default();
        loop {
            tokio::select! {
                biased;
                () = self.upkeep_wanted.notified() => {}
                () = clock.sleep(host.policies().commit_interval * COMMIT_INTERVALS_PER_PASS) => {}
            }
            if !Arc::ptr_eq(&tables, &self.tables()) {
                tables = self.tables();
                upkeep = begin(&tables);
            }
            let passed = self
                .supervisor
                .attempt(Job::Upkeep, self.pass(host, &mut upkeep, &mut scrub))
                .await;
            host.hear(&self.status());
            if passed.is_some() {
                backoff = Backoff::default();
                continue;
            }
            if self.recover_from_panic(Job::Upkeep).await {
                upkeep = begin(&tables);
            }
            clock.sleep(backoff.next_wait()).await;
        }
    }

    /// The count is only a figure. So no other job waits for it, and its failure stops nothing.
    pub(super) async fn count_replaced_files_when_wanted(&self, host: &impl Host<E>) {
        loop {
            self.count_wanted.notified().await;
            let turn = self.platform.turns.counts.take_turn().await;
            let tables = self.tables();
            let count = tables.table().count_replaced_files(host.policies().vacuum_after);
            let counted = Box::pin(supervise(count)).await;
            drop(turn);
            if !matches!(counted, Ok(Ok(()))) {
                tracing::debug!(topic = %tables.table().topic(), ?counted, "the replaced files are not counted");
                self.platform.clock.sleep(WAIT_AFTER_A_FAILED_COUNT).await;
            }
        }
    }

    async fn pass(
        &self,
        host: &impl Host<E>,
        upkeep: &mut Upkeep,
        scrub: &mut Scrub,
    ) -> Result<(), E> {
        let now = self.platform.clock.now();
        let floors = host.floors();
        let tables = self.tables();
        if floors.is_none() || !host.policies().has_upkeep {
            tables.table().stop_counting_replaced_files();
        } else if !tables.table().keep_counting_replaced_files() {
            self.count_wanted.notify_one();
        }
        let Some(mut floors) = floors.filter(|_| !self.is_paused()) else {
            *scrub = Scrub::new(now);
            return Ok(());
        };
        let mut policies = host.policies();
        self.hold_retention_back(&mut floors, &mut policies);
        // A repair may need any file that a vacuum would delete.
        if self.status().cure().is_some() {
            policies.vacuum_after = Duration::MAX;
        }
        let kept = {
            let _no_retype = self.rewriting.lock().await;
            upkeep.run(host, &policies, floors).await
        };
        if let Some(interval) = policies.scrub_interval {
            scrub.run(self.tables().newest(), interval, now).await?;
        }
        Ok(kept?)
    }
}
