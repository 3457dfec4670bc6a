use std::sync::Arc;

use bytes::Bytes;
use lakebed_platform::{MemoryPool, MemoryUse, Timestamp};
use lakebed_protocol::entry::{Entry, Metadata};
use lakebed_protocol::{MAX_MESSAGE_BYTES, Position};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::partition::{Publish, Request};
use crate::stats::Traffic;
use crate::{Error, Partition, Result};

/// What a queued send costs beyond its entry, which is held twice: as it came, and stamped.
const SEND_OVERHEAD_BYTES: usize = 256;

#[derive(Debug)]
pub(crate) struct ProducerInfo {
    pub(crate) address: String,
    pub(crate) connected: Timestamp,
    pub(crate) received: Traffic,
}

/// A producer that is connected until this is dropped.
#[derive(Debug)]
pub struct Producer {
    name: String,
    info: Arc<ProducerInfo>,
    partition: Arc<Partition>,
    memory: MemoryPool,
}

/// The outcome of a send. A producer's receipts become ready in the order of its sends.
#[derive(Debug)]
pub struct Receipt(oneshot::Receiver<Result<Position>>);

impl Receipt {
    /// The entry's id, once it is on disk.
    pub async fn position(self) -> Result<Position> {
        self.0.await.map_err(|_| Error::Closed)?
    }
}

impl Partition {
    /// Connects a producer, and makes up a name if it has none.
    pub fn producer(self: &Arc<Self>, name: Option<String>, address: String) -> Result<Producer> {
        let shared = &self.context.shared;
        shared.catalog.fence.check()?;
        let name = name.map_or_else(|| shared.next_id().map(|id| format!("lakebed-{id}")), Ok)?;
        crate::engine::check_client_name("producer", &name)?;
        let info = Arc::new(ProducerInfo {
            address,
            connected: shared.platform.clock.now(),
            received: Traffic::default(),
        });
        let mut producers = self.producers.lock();
        if producers.contains_key(&name) {
            return Err(Error::ProducerBusy(name));
        }
        producers.insert(name.clone(), info.clone());
        Ok(Producer {
            name,
            info,
            partition: self.clone(),
            memory: shared.platform.memory.pool(MemoryUse::Sends),
        })
    }
}

impl Producer {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Cancelled when the topic is deleted or the server stops.
    pub fn closed(&self) -> &CancellationToken {
        &self.partition.context.closed
    }

    /// Queues an entry. This waits while earlier sends use up their share of memory.
    pub async fn send(&self, entry: Bytes) -> Result<Receipt> {
        let parsed = Entry::parse(&entry)?;
        if !parsed.passes_checksum() {
            return Err(Error::Checksum);
        }
        if parsed.payload.len() > MAX_MESSAGE_BYTES {
            let size = parsed.payload.len();
            return Err(Error::NotAllowed(format!(
                "a message of {size} bytes exceeds the limit of {MAX_MESSAGE_BYTES}"
            )));
        }
        let metadata = Metadata::parse(parsed.metadata)?;
        if metadata.is_marker {
            return Err(Error::NotAllowed(
                "markers are for brokers, and are not taken from producers".to_owned(),
            ));
        }
        // Each name is kept in its ledger's summary.
        crate::engine::check_client_name("producer", metadata.producer_name)?;
        self.info.received.add(metadata.message_count().into(), entry.len() as u64);

        let memory = self.memory.reserve(2 * entry.len() + SEND_OVERHEAD_BYTES).await;
        let (receipt, result) = oneshot::channel();
        let publish = Request::Publish(Publish { entry, receipt, _memory: memory });
        self.partition.requests.send(publish).await.map_err(|_| Error::Closed)?;
        Ok(Receipt(result))
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.partition.producers.lock().remove(&self.name);
    }
}
