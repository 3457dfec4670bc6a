//! Commits what has arrived, and lets the broker have back what is confirmed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use lakebed_lake::{Outcome, Span};
use lakebed_offloader::{Offloader, Round, Upkeep};
use lakebed_platform::Backoff;
use lakebed_protocol::Position;
use lakebed_reader::ColdTier;
use tokio::time::Instant;

use super::status::Job;
use super::{Topic, open_tables};
use crate::{Error, Result};

const COMMIT_INTERVALS_PER_UPKEEP: u32 = 3;
/// A topic that keeps failing gives its memory back to the others. The cluster has its entries.
const FAILURES_BEFORE_HOLD: u32 = 4;
/// What has arrived of a deleted topic is nowhere else any more, so it is worth this long a try.
const LAST_COMMIT_PATIENCE: Duration = Duration::from_secs(60);

struct Offload {
    cold: Arc<ColdTier>,
    offloader: Offloader,
    is_table_noted: bool,
    next_round: Instant,
}

impl Topic {
    pub(super) fn apply_container_size(&self) {
        self.signals.container_bytes.store(self.policies().container_bytes, Ordering::Relaxed);
    }

    fn begin_offload(&self, next_round: Instant) -> Offload {
        let cold = self.cold();
        Offload {
            offloader: Offloader::new(self.shared.platform.clone(), cold.newest().clone()),
            cold,
            is_table_noted: false,
            next_round,
        }
    }

    pub(super) async fn keep_offloading(&self) {
        let clock = &self.shared.platform.clock;
        let mut wake = clock.instant() + self.policies().commit_interval;
        let (mut offload, mut backoff) = (self.begin_offload(wake), Backoff::default());
        loop {
            tokio::select! {
                biased;
                () = clock.sleep(wake - clock.instant()) => {}
                () = self.signals.round_wanted.notified() => offload.next_round = clock.instant(),
            }
            let resumed = self.resumed.notified();
            let stepped = self.step(&mut offload).await;
            let will_last = |error: &Error| {
                error.is_offload_held() || backoff.failures() >= FAILURES_BEFORE_HOLD
            };
            let is_held = self.is_paused() || stepped.as_ref().is_err_and(will_last);
            self.partitions.read().values().for_each(|partition| partition.inbox.set_held(is_held));
            if let Some(next) = self.report.note(&self.name, Job::Offload, stepped) {
                (wake, backoff) = (next, Backoff::default());
                continue;
            }
            backoff.wait(&**clock, resumed).await;
            (wake, offload.next_round) = (clock.instant(), clock.instant());
        }
    }

    /// Returns when there is next something to do.
    async fn step(&self, offload: &mut Offload) -> Result<Instant> {
        let (policies, now) = (self.policies(), self.shared.platform.clock.instant());
        self.apply_container_size();
        let earlier = self.shared.controls.earlier_tables(&self.name, self.life).len();
        if earlier != offload.cold.earlier().len() {
            let cold = open_tables(&self.shared, &self.name, self.life).await?;
            *self.cold.write() = cold;
            *offload = self.begin_offload(now);
        }
        let table = offload.cold.table().clone();
        table.set_paused(self.is_paused()).await;
        // Or an idle halted topic would pass for a sound one, and take entries again.
        if self.report.has_failed(Job::Offload) {
            table.writable_snapshot().await?;
        }
        self.confirm(offload, policies.commit_interval).await?;

        if now >= offload.next_round {
            let is_behind = !self.is_paused() && self.round(offload).await? == Round::Behind;
            offload.next_round = if is_behind { now } else { now + policies.commit_interval };
        }
        let next_confirmation = self.confirm(offload, policies.commit_interval).await?;
        Ok(next_confirmation.unwrap_or(offload.next_round).min(offload.next_round))
    }

    async fn round(&self, offload: &mut Offload) -> Result<Round> {
        self.close_dead_holes(&offload.cold).await?;
        // A version may have come to mean another schema.
        if self
            .partitions
            .read()
            .values()
            .any(|partition| partition.inbox.has_any_from(Position::START))
        {
            self.schemas.fetch(self).await?;
        }
        Ok(offload.offloader.round(self, &self.policies()).await?)
    }

    /// Nothing is acknowledged before the table's id is noted: from then on, another table in its
    /// folder halts the topic instead of passing for its own.
    async fn confirm(&self, offload: &mut Offload, age: Duration) -> Result<Option<Instant>> {
        let table = offload.cold.table();
        if let Some(reference) = table.last_snapshot().and_then(|snapshot| snapshot.reference())
            && !offload.is_table_noted
        {
            self.notes.add_table(offload.cold.earlier().len(), &reference).await?;
            offload.is_table_noted = true;
        }
        let next = table.confirm(age).await?;
        self.follow_table();
        Ok(next)
    }

    /// What an overwritten commit held may have expired on the cluster since.
    async fn close_dead_holes(&self, cold: &ColdTier) -> Result<()> {
        let table = cold.table().last_snapshot().unwrap_or_default();
        for partition in self.indexes() {
            let hole = table.wanted(partition);
            if hole.end < Position::END && self.is_passable(partition, &hole).await? {
                let (from, to) = (hole.start, hole.end);
                if cold.table().give_up(Span { partition, from, to }).await? == Outcome::Committed {
                    let topic = self.name.partition(partition);
                    tracing::warn!(%topic, %from, %to, "the entries of an overwritten commit are gone from the cluster");
                }
            }
        }
        Ok(())
    }

    /// Commits what has arrived, for a topic that the cluster has deleted.
    pub(super) async fn finish(&self) {
        let (clock, mut backoff) = (&self.shared.platform.clock, Backoff::default());
        let (deadline, mut offload) =
            (clock.instant() + LAST_COMMIT_PATIENCE, self.begin_offload(clock.instant()));
        while !self.is_paused() {
            match offload.offloader.round(self, &self.policies()).await {
                Ok(Round::CaughtUp) => return,
                Ok(Round::Behind) => self.follow_table(),
                Err(_) if clock.instant() < deadline => clock.sleep(backoff.next_wait()).await,
                Err(error) => {
                    return tracing::warn!(%error, topic = %self.name, "a deleted topic's last entries are not in its table");
                }
            }
        }
    }

    /// Upkeep falls to the process that has the first partition. Should two believe so for a moment,
    /// one's commit is refused.
    pub(super) async fn keep_table(&self) {
        let platform = &self.shared.platform;
        let begin =
            |cold: Arc<ColdTier>| (Upkeep::new(platform.clone(), cold.newest().clone()), cold);
        let ((mut upkeep, mut cold), mut backoff) = (begin(self.cold()), Backoff::default());
        loop {
            platform
                .clock
                .sleep(self.policies().commit_interval * COMMIT_INTERVALS_PER_UPKEEP)
                .await;
            if !Arc::ptr_eq(&cold, &self.cold()) {
                (upkeep, cold) = begin(self.cold());
            }
            let kept = match self.does_upkeep() && !self.is_paused() {
                true => upkeep
                    .run(self, &self.policies(), Default::default())
                    .await
                    .map_err(Error::from),
                false => Ok(()),
            };
            match self.report.note(&self.name, Job::Upkeep, kept) {
                Some(()) => backoff = Backoff::default(),
                None => platform.clock.sleep(backoff.next_wait()).await,
            }
        }
    }

    pub(super) fn does_upkeep(&self) -> bool {
        self.partitions.read().values().next().is_some_and(|first| first.inbox.is_active())
    }
}
