//! A topic's background task: it offloads what is due, confirms commits, and releases ledgers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use lakebed_offloader::{Offloader, Round};
use lakebed_platform::{Backoff, Timestamp};
use lakebed_reader::ColdTier;
use tokio::time::Instant;

use crate::topic::TopicRecord;
use crate::{Error, Result, Topic, trimming};

/// A deletion waits for its last commit to stand this long, where the commit interval is longer.
const MAX_WAIT_TO_DELETE: Duration = Duration::from_secs(10);
const MAX_OVERWRITES: usize = 4;

/// How a topic's offload stands.
#[derive(Debug, Default)]
pub(crate) struct Standing {
    /// When the last round began that left nothing due.
    pub(crate) caught_up: Timestamp,
    pub(crate) is_halted: bool,
}

struct Tiering {
    topic: Arc<Topic>,
    cold: Arc<ColdTier>,
    offloader: Offloader,
    next_round: Instant,
}

pub(crate) async fn run(topic: Arc<Topic>) {
    let context = topic.context.clone();
    let (clock, fence) = (&context.shared.platform.clock, &context.shared.catalog.fence);
    let mut wake = clock.instant() + context.policies().commit_interval;
    let (mut tiering, mut backoff) = (Tiering::new(topic, wake), Backoff::default());
    while fence.check().is_ok() {
        tokio::select! {
            biased;
            () = clock.sleep(wake - clock.instant()) => {}
            () = context.round_wanted.notified() => tiering.next_round = clock.instant(),
        }
        if !Arc::ptr_eq(&tiering.cold, &context.cold()) {
            tiering = Tiering::new(tiering.topic, clock.instant());
        }
        let resumed = context.resumed.notified();
        let stepped = tiering.step().await;
        context.offload.lock().is_halted =
            matches!(&stepped, Err(Error::Lake(error)) if error.is_halt());
        if let Some(next) = context.report(&context.offload_error, "offload", stepped) {
            (wake, backoff) = (next, Backoff::default());
            continue;
        }
        backoff.wait(&**clock, resumed).await;
        (wake, tiering.next_round) = (clock.instant(), clock.instant());
    }
}

/// Commits all that is due now, beside the topic's own task or after its end.
pub(crate) async fn commit_due(topic: &Topic) -> Result<()> {
    let (context, policies) = (&topic.context, topic.context.policies());
    context.shared.purge(Some(&context.name)).await?;
    let mut offloader =
        Offloader::new(context.shared.platform.clone(), context.cold().newest().clone());
    while offloader.round(topic, &policies).await? == Round::Behind {}
    Ok(())
}

/// The same, and waits until it is confirmed. What arrives meanwhile may be left.
pub(crate) async fn offload_due(topic: &Topic) -> Result<()> {
    let (context, cold) = (&topic.context, topic.context.cold());
    let (platform, policies) = (&context.shared.platform, context.policies());
    let age = policies.commit_interval.min(MAX_WAIT_TO_DELETE);
    for _ in 0..MAX_OVERWRITES {
        commit_due(topic).await?;
        let indexes = topic.partitions().into_iter().map(|partition| partition.name.index);
        let ends: Vec<_> = indexes.map(|index| (index, cold.committed(index))).collect();
        let is_confirmed = || ends.iter().all(|(index, end)| cold.confirmed(*index) >= *end);
        let deadline = platform.clock.instant() + age;
        while !is_confirmed()
            && let Some(next) = cold.table().confirm(age).await?.filter(|next| *next <= deadline)
        {
            platform.clock.sleep(next - platform.clock.instant()).await;
        }
        if is_confirmed() {
            return Ok(());
        }
    }
    Err(Error::Conflict(format!(
        "another writer keeps overwriting the commits of {}",
        context.name
    )))
}

impl Tiering {
    fn new(topic: Arc<Topic>, next_round: Instant) -> Self {
        let cold = topic.context.cold();
        let offloader =
            Offloader::new(topic.context.shared.platform.clone(), cold.newest().clone());
        Self { topic, cold, offloader, next_round }
    }

    /// Returns when there is next something to do.
    async fn step(&mut self) -> Result<Instant> {
        let (context, table) = (self.topic.context.clone(), self.cold.table().clone());
        let (policies, now) = (context.policies(), context.shared.platform.clock.instant());
        context.shared.purge(Some(&context.name)).await?;
        // Before the round, whose commit then records what has been confirmed.
        table.confirm(policies.commit_interval).await?;
        self.remember_table().await?;
        trimming::trim(&self.topic, &policies).await?;

        if now >= self.next_round {
            context.fresh_bytes.store(0, Ordering::Relaxed);
            let (began, mut is_behind) = (context.shared.platform.clock.now(), false);
            if !context.is_paused() {
                is_behind = self.offloader.round(&*self.topic, &policies).await? == Round::Behind;
                if !is_behind {
                    context.offload.lock().caught_up = began;
                }
            }
            self.next_round = if is_behind { now } else { now + policies.commit_interval };
        }
        let next_confirmation = table.confirm(policies.commit_interval).await?;
        Ok(next_confirmation.unwrap_or(self.next_round).min(self.next_round))
    }

    /// From then on, another table in that folder halts the topic instead of passing for its own.
    async fn remember_table(&self) -> Result<()> {
        let context = &self.topic.context;
        let table = self.cold.table().last_snapshot().and_then(|snapshot| snapshot.reference());
        if table.is_none() || context.record.read().table.is_some() {
            return Ok(());
        }
        let remember = |record: &mut TopicRecord| {
            if record.earlier_tables.len() == self.cold.earlier().len() {
                record.table = table;
            }
        };
        context.change_record(remember).await
    }
}
