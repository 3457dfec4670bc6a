use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use lakebed_platform::Platform;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::appender::{self, Append, MAX_QUEUED_APPENDS};
use crate::error::{Error, Result};
use crate::flusher::{self, FlushRequest};
use crate::journal::MAX_WRITE_BYTES;
use crate::metadata::Owner;
use crate::recovery::{self, Recovered};
use crate::run::{Run, footprint};
use crate::store::Store;
use crate::{EntryId, LedgerId, MetadataBatch, MetadataStore, Settings, records};

/// The ledgers of one data directory. Dropping it is as safe as a crash.
#[derive(Debug)]
pub struct Bookie {
    store: Arc<Store>,
    appends: mpsc::Sender<Append>,
    flushes: mpsc::Sender<FlushRequest>,
    tasks: tokio::sync::Mutex<JoinSet<()>>,
    /// Held while a ledger is closed or deleted, so that a close never brings a record back.
    record_changes: Arc<tokio::sync::RwLock<()>>,
}

impl Bookie {
    /// Opens or creates a data directory. Ledgers that were open are closed at their last entry.
    pub async fn open(platform: Platform, settings: Settings) -> Result<Self> {
        let machine = platform.clone();
        let Recovered { store, journal, logs, metadata_writer, first_changes } =
            platform.blocking(move || recovery::recover(machine, settings)).await?;
        let store = Arc::new(store);
        let mut tasks = JoinSet::new();
        tasks.spawn(metadata_writer.run());
        store.metadata.commit(first_changes).await?;

        let (appends, append_queue) = mpsc::channel(MAX_QUEUED_APPENDS);
        let (flushes, flush_queue) = mpsc::channel(1);
        tasks.spawn(appender::run(store.clone(), journal, append_queue));
        tasks.spawn(flusher::run(store.clone(), logs, flush_queue));
        Ok(Self { store, appends, flushes, tasks: tasks.into(), record_changes: Arc::default() })
    }

    /// The store for the caller's own metadata.
    pub fn metadata(&self) -> MetadataStore {
        self.store.metadata.of(Owner::Caller)
    }

    pub fn ledgers(&self) -> Vec<LedgerId> {
        self.store.ledgers.lock().keys().copied().collect()
    }

    /// How many entries of a ledger can be read.
    pub fn entry_count(&self, ledger: LedgerId) -> Result<u64> {
        self.store.entry_count(ledger)
    }

    pub async fn create_ledger(&self, id: LedgerId) -> Result<LedgerWriter> {
        match self.store.ledgers.lock().entry(id) {
            std::collections::btree_map::Entry::Vacant(place) => place.insert(0),
            _ => return Err(Error::LedgerExists(id)),
        };
        let mut batch = MetadataBatch::default();
        records::put_ledger(&mut batch, id, None);
        self.store.metadata.commit(batch).await?;
        Ok(LedgerWriter {
            id,
            next: 0,
            store: self.store.clone(),
            appends: self.appends.clone(),
            record_changes: self.record_changes.clone(),
        })
    }

    /// Reads from the start of `entries`: at least one entry, unless the range is empty, and as
    /// many more as are at hand and fit `max_bytes`.
    pub async fn read(
        &self,
        ledger: LedgerId,
        entries: Range<EntryId>,
        max_bytes: usize,
    ) -> Result<Vec<Bytes>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        if entries.start >= self.entry_count(ledger)? {
            return Err(Error::NoSuchEntry(ledger, entries.start));
        }
        let mut found = self.store.read(ledger, entries.start, max_bytes).await?;
        found.truncate((entries.end - entries.start).try_into().unwrap_or(usize::MAX));
        Ok(found)
    }

    /// Deletes a ledger, if it exists. An entry log goes at the first flush after its last ledger.
    pub async fn delete_ledger(&self, id: LedgerId) -> Result<()> {
        let _exclusive = self.record_changes.write().await;
        let mut batch = MetadataBatch::default();
        records::delete_ledger(&mut batch, id);
        self.store.metadata.commit(batch).await?;
        self.store.ledgers.lock().remove(&id);
        self.store.read_cache.remove_range((id, 0)..=(id, EntryId::MAX));
        Ok(())
    }

    /// Does now what the flush interval would: writes the write cache to the entry logs, trims
    /// the journal, and deletes the logs that hold no live ledger.
    pub async fn flush(&self) -> Result<()> {
        let (request, result) = oneshot::channel();
        self.flushes.send(request).await.map_err(|_| Error::ShutDown)?;
        result.await.map_err(|_| Error::ShutDown)?
    }

    /// Flushes, so that the next start has nothing to replay, and refuses all further writes.
    pub async fn shut_down(&self) -> Result<()> {
        let flushed = self.flush().await;
        self.tasks.lock().await.shutdown().await;
        flushed
    }
}

/// The one writer of an open ledger.
#[derive(Debug)]
pub struct LedgerWriter {
    id: LedgerId,
    next: EntryId,
    store: Arc<Store>,
    appends: mpsc::Sender<Append>,
    record_changes: Arc<tokio::sync::RwLock<()>>,
}

impl LedgerWriter {
    pub fn id(&self) -> LedgerId {
        self.id
    }

    /// Appends entries, and returns the id of the first once all are on disk. If the future is
    /// dropped, either all or none of them are appended.
    pub async fn append(&mut self, entries: Vec<Bytes>) -> Result<EntryId> {
        let first = self.next;
        match footprint(&entries) {
            0 => return Ok(first),
            bytes if bytes > MAX_WRITE_BYTES => return Err(Error::TooLarge(bytes)),
            _ => {}
        }
        let place = self.appends.reserve().await.map_err(|_| Error::ShutDown)?;
        let (done, result) = oneshot::channel();
        self.next += entries.len() as u64;
        place.send(Append { run: Run { ledger: self.id, first, entries }, done });
        result.await.map_err(|_| Error::ShutDown)??;
        self.store.entry_count(self.id).map(|_| first)
    }

    /// Closes the ledger, and returns how many entries it has.
    pub async fn close(self) -> Result<u64> {
        let _shared = self.record_changes.read().await;
        let entries = self.store.entry_count(self.id)?;
        let mut batch = MetadataBatch::default();
        records::put_ledger(&mut batch, self.id, Some(entries));
        self.store.metadata.commit(batch).await?;
        Ok(entries)
    }
}
