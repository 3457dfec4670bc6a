//! Messages from a thread that reads them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;

use super::Message;
use crate::Result;

const QUEUED_MESSAGES: usize = 256;
const QUEUED_BYTES: usize = 4 << 20;
/// The first messages tell their usual size: up to this many, or of this size, or for this long.
const SAMPLE_MESSAGES: usize = 1000;
const SAMPLE_BYTES: usize = 4 << 20;
const SAMPLE_TIME: Duration = Duration::from_millis(250);

pub(super) type TakeMessage<'a> = &'a mut dyn FnMut(Message) -> Result<()>;
/// The last says how reading has ended: with `None`, or an error.
type Item = Result<Option<Message>>;

pub(super) struct Feed {
    /// The largest message that the server takes.
    pub(super) limit: usize,
    queue: mpsc::Receiver<Item>,
    room: Arc<Semaphore>,
    sample: Vec<Item>,
}

impl Message {
    pub(super) fn size(&self) -> usize {
        self.payload.len() + self.key.as_ref().map_or(0, String::len)
    }
}

fn messages_in(items: &[Item]) -> impl Iterator<Item = &Message> {
    items.iter().flatten().flatten()
}

impl Feed {
    pub(super) fn start(
        limit: usize,
        read: impl FnOnce(TakeMessage) -> Result<()> + Send + 'static,
    ) -> Self {
        let ((sender, queue), room) =
            (mpsc::channel(QUEUED_MESSAGES), Arc::new(Semaphore::new(QUEUED_BYTES)));
        let feed = Self { limit, queue, room: room.clone(), sample: Vec::new() };
        std::thread::spawn(move || {
            let outcome = read(&mut |message| {
                let size = message.size();
                if size > limit {
                    return Err(format!(
                        "its {size} bytes are more than the server takes, {limit}"
                    )
                    .into());
                }
                futures::executor::block_on(async {
                    room.acquire_many(size.min(QUEUED_BYTES) as u32).await?.forget();
                    sender.send(Ok(Some(message))).await.map_err(|_| "sending has ended".into())
                })
            });
            sender.blocking_send(outcome.map(|()| None)).ok();
        });
        feed
    }

    /// Fails if not even the first message can be read.
    pub(super) async fn usual_size(&mut self) -> Result<usize> {
        let mut sample = self.next().await;
        if sample[0].is_err() {
            sample.remove(0)?;
        }
        let deadline = Instant::now() + SAMPLE_TIME;
        loop {
            let sizes: Vec<_> =
                messages_in(&sample).take(SAMPLE_MESSAGES).map(Message::size).collect();
            let bytes: usize = sizes.iter().sum();
            let wants_more = sizes.len() == sample.len()
                && sizes.len() < SAMPLE_MESSAGES
                && bytes < SAMPLE_BYTES;
            if wants_more && let Ok(more) = tokio::time::timeout_at(deadline, self.next()).await {
                sample.extend(more);
                continue;
            }
            self.sample = sample;
            return Ok(bytes.div_ceil(sizes.len().max(1)));
        }
    }

    /// Waits for at least one.
    pub(super) async fn next(&mut self) -> Vec<Item> {
        let mut items = std::mem::take(&mut self.sample);
        if items.is_empty() {
            if self.queue.recv_many(&mut items, QUEUED_MESSAGES).await == 0 {
                items.push(Err("the input cannot be read any further".into()));
            }
            self.room.add_permits(
                messages_in(&items).map(|message| message.size().min(QUEUED_BYTES)).sum(),
            );
        }
        items
    }
}
