//! Routes each message to a partition's open batch, once there is room for it to be pending.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use lakebed_protocol::PartitionName;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Message;
use super::feed::Feed;
use super::lane::{Batch, Common, Lane};
use super::router::Router;
use super::tuning::Tuning;
use crate::Result;

const CONCURRENT_OPENINGS: usize = 32;
const MAX_DELAY: Duration = Duration::from_hours(24);

pub(super) struct Batcher {
    intake: Intake,
    lanes: JoinSet<Result<()>>,
}

struct Intake {
    common: Arc<Common>,
    tuning: Tuning,
    router: Router,
    /// Of each message.
    overhead: usize,
    partitions: Vec<Partition>,
}

struct Partition {
    open: Batch,
    bytes: usize,
    /// When the open batch has waited long enough.
    due: Option<Instant>,
    /// One for each message that may yet be pending. They bound the lane's queue.
    places: Arc<Semaphore>,
    lane: mpsc::UnboundedSender<Batch>,
}

impl Batcher {
    pub(super) async fn open(
        common: Arc<Common>,
        names: Vec<PartitionName>,
        tuning: Tuning,
        router: Router,
        overhead: usize,
    ) -> Result<Self> {
        let (mut lanes, mut partitions) = (JoinSet::new(), Vec::new());
        let mut opened = stream::iter(names)
            .map(async |name| {
                let places = Arc::new(Semaphore::new(tuning.max_pending));
                Lane::open(common.clone(), name, places.clone()).await.map(|lane| (lane, places))
            })
            .buffered(CONCURRENT_OPENINGS);
        while let Some((own, places)) = opened.try_next().await? {
            let (lane, batches) = mpsc::unbounded_channel();
            lanes.spawn(own.run(batches));
            partitions.push(Partition {
                open: Batch::default(),
                bytes: 0,
                due: None,
                places,
                lane,
            });
        }
        drop(opened);
        Ok(Self { intake: Intake { common, tuning, router, overhead, partitions }, lanes })
    }

    /// However the feed ends, what has been taken from it gets its receipts first.
    pub(super) async fn run(self, feed: Feed, interrupted: &CancellationToken) -> Result<()> {
        let Self { mut intake, mut lanes } = self;
        let outcome = tokio::select! {
            outcome = intake.take_all(feed) => outcome,
            () = interrupted.cancelled() => Err("it has been interrupted".into()),
            Some(failure) = lanes.join_next() => return failure?,
        };
        intake.seal_all();
        drop(intake);
        while let Some(ended) = lanes.join_next().await {
            ended??;
        }
        outcome
    }
}

impl Intake {
    async fn take_all(&mut self, mut feed: Feed) -> Result<()> {
        loop {
            let items = match self.partitions.iter().filter_map(|partition| partition.due).min() {
                Some(due) => tokio::time::timeout_at(due, feed.next()).await.unwrap_or_default(),
                None => feed.next().await,
            };
            for item in items {
                let Some(message) = item? else { return Ok(()) };
                self.take(message).await?;
            }
            let now = Instant::now();
            for index in 0..self.partitions.len() {
                if self.partitions[index].due.is_some_and(|due| due <= now) {
                    self.seal(index);
                }
            }
        }
    }

    async fn take(&mut self, message: Message) -> Result<()> {
        let (size, Tuning { batch_size, batch_messages, .. }) =
            (message.size() + self.overhead, self.tuning);
        let mut index = self.router.partition_for(message.key.as_deref());
        while self.partitions[index].bytes > 0 && self.partitions[index].bytes + size > batch_size {
            self.seal(index);
            index = self.router.partition_for(message.key.as_deref());
        }
        // Only a receipt gives room back, so open batches must not hold all of it.
        let memory = size.min(self.tuning.memory);
        let held = || self.partitions.iter().map(|partition| partition.open.memory).sum::<usize>();
        if self.common.memory.available_permits() < memory && held() + memory > self.tuning.memory {
            self.seal_all();
        }
        let partition = &mut self.partitions[index];
        partition.places.acquire().await?.forget();
        self.common.memory.acquire_many(memory.try_into()?).await?.forget();

        let delay = Duration::from_millis(self.tuning.batch_delay_millis).min(MAX_DELAY);
        partition.due.get_or_insert_with(|| Instant::now() + delay);
        partition.open.messages.push(message);
        partition.open.memory += memory;
        partition.bytes += size;
        if partition.open.messages.len() >= batch_messages || partition.bytes >= batch_size {
            self.seal(index);
        }
        Ok(())
    }

    fn seal(&mut self, index: usize) {
        let partition = &mut self.partitions[index];
        if partition.due.take().is_some() {
            partition.bytes = 0;
            // A lane that has ended reports why by itself.
            partition.lane.send(std::mem::take(&mut partition.open)).ok();
            self.router.note_batch_end(index);
        }
    }

    fn seal_all(&mut self) {
        (0..self.partitions.len()).for_each(|index| self.seal(index));
    }
}
