//! Messages from a thread that reads them.

use std::time::Duration;

use tokio::sync::mpsc;

use super::Message;
use crate::Result;

const QUEUED_MESSAGES: usize = 256;
/// The first messages tell their usual size: up to this many, or of this size, or this late.
const SAMPLE_MESSAGES: usize = 1000;
const SAMPLE_BYTES: usize = 4 << 20;
const SAMPLE_PAUSE: Duration = Duration::from_millis(250);

pub(super) type TakeMessage<'a> = &'a mut dyn FnMut(Message) -> Result<()>;

pub(super) struct Feed {
    /// The largest message that the server takes.
    pub(super) limit: usize,
    /// Its last item says how reading has ended.
    queue: mpsc::Receiver<Result<Option<Message>>>,
    sample: Vec<Result<Option<Message>>>,
}

impl Message {
    pub(super) fn size(&self) -> usize {
        self.payload.len() + self.key.as_ref().map_or(0, String::len)
    }
}

impl Feed {
    pub(super) fn start(
        limit: usize,
        read: impl FnOnce(TakeMessage) -> Result<()> + Send + 'static,
    ) -> Self {
        let (sender, queue) = mpsc::channel(QUEUED_MESSAGES);
        std::thread::spawn(move || {
            let outcome = read(&mut |message| match message.size() {
                size if size > limit => {
                    Err(format!("its {size} bytes are more than the server takes, {limit}").into())
                }
                _ => {
                    sender.blocking_send(Ok(Some(message))).map_err(|_| "sending has ended".into())
                }
            });
            sender.blocking_send(outcome.map(|()| None)).ok();
        });
        Self { limit, queue, sample: Vec::new() }
    }

    /// Fails if not even the first message can be read.
    pub(super) async fn usual_size(&mut self) -> Result<usize> {
        let (mut count, mut bytes) = (0, 0);
        while count < SAMPLE_MESSAGES && bytes < SAMPLE_BYTES {
            let patience = if count == 0 { Duration::MAX } else { SAMPLE_PAUSE };
            let Ok(Some(item)) = tokio::time::timeout(patience, self.queue.recv()).await else {
                break;
            };
            match item {
                Err(error) if count == 0 => return Err(error),
                Ok(Some(ref message)) => (count, bytes) = (count + 1, bytes + message.size()),
                _ => {}
            }
            self.sample.push(item);
        }
        Ok(bytes.div_ceil(count.max(1)))
    }

    /// Waits for at least one item. `None` is the end.
    pub(super) async fn next(&mut self) -> Vec<Result<Option<Message>>> {
        let mut items = std::mem::take(&mut self.sample);
        if items.is_empty() && self.queue.recv_many(&mut items, QUEUED_MESSAGES).await == 0 {
            items.push(Err("the input cannot be read any further".into()));
        }
        items
    }
}
