//! Moves the write cache into entry logs, and deletes the logs that no ledger needs.
//!
//! One task does both, so checkpoints cannot overtake each other. A flush goes in this order:
//!
//! 1. Write and sync the logs. After a crash here, a start cuts them back and replays the journal.
//! 2. Commit their sizes with the checkpoint. After a crash here, a start indexes them.
//! 3. Index them, let go of the flushing half, and trim the journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::entry_log::{EntryLogWriter, LogId, RunPlace};
use crate::error::{AtPath, Result};
use crate::index::LogSummary;
use crate::records::{self, Checkpoint};
use crate::store::Store;
use crate::write_cache::Half;
use crate::{MetadataBatch, journal};

#[derive(Debug)]
pub(crate) struct EntryLogs {
    pub(crate) summaries: BTreeMap<LogId, LogSummary>,
    pub(crate) next_id: LogId,
    pub(crate) current: Option<EntryLogWriter>,
}

pub(crate) type FlushRequest = oneshot::Sender<Result<()>>;

pub(crate) async fn run(
    store: Arc<Store>,
    logs: EntryLogs,
    mut requests: mpsc::Receiver<FlushRequest>,
) {
    let flusher = Flusher { store: store.clone(), logs: Arc::new(Mutex::new(logs)) };
    loop {
        let request = tokio::select! {
            biased;
            Some(request) = requests.recv() => Some(request),
            () = store.flush_wanted.notified() => None,
            () = store.platform.clock.sleep(store.settings.flush_interval) => None,
        };
        let round = async {
            flusher.flush().await?;
            flusher.delete_dead_logs().await
        };
        let result = store.guard.run(round).await;
        store.flush_begun.notify_one();
        if let Some(request) = request {
            request.send(result).ok();
        }
    }
}

struct Flusher {
    store: Arc<Store>,
    logs: Arc<Mutex<EntryLogs>>,
}

impl Flusher {
    async fn flush(&self) -> Result<()> {
        let Some(half) = self.store.write_cache.lock().begin_flush() else { return Ok(()) };
        self.store.flush_begun.notify_one();
        let journal = half.journal_end;

        let places = self.blocking(move |store, logs| logs.write(store, &half)).await?;
        self.crash_point("flush/logs-synced")?;

        let mut batch = MetadataBatch::default();
        for runs in places.chunk_by(|a, b| a.log == b.log) {
            records::put_log(&mut batch, runs[0].log, runs[runs.len() - 1].bytes.end);
        }
        let next_log = self.logs.lock().next_id;
        records::put_checkpoint(&mut batch, Checkpoint { journal, next_log });
        self.store.metadata.commit(batch).await?;
        self.crash_point("flush/checkpointed")?;

        self.blocking(move |store, logs| {
            for runs in places.chunk_by(|a, b| a.log == b.log) {
                store.index.add(
                    runs[0].log,
                    logs.summaries.entry(runs[0].log).or_default(),
                    runs,
                )?;
            }
            store.write_cache.lock().end_flush();
            journal::trim_before(&*store.platform.disk, &store.journal_files, journal.file)
        })
        .await
    }

    /// A log's record goes before its file. A start removes any file that has no record.
    async fn delete_dead_logs(&self) -> Result<()> {
        let dead: Vec<_> = {
            let ledgers = self.store.ledgers.lock();
            let is_dead = |_: &LogId, summary: &mut LogSummary| {
                summary.bytes_by_ledger.keys().all(|ledger| !ledgers.contains_key(ledger))
            };
            self.logs.lock().summaries.extract_if(.., is_dead).collect()
        };
        if dead.is_empty() {
            return Ok(());
        }
        let mut batch = MetadataBatch::default();
        dead.iter().for_each(|(id, _)| records::delete_log(&mut batch, *id));
        self.store.metadata.commit(batch).await?;

        self.blocking(move |store, logs| {
            for (id, summary) in dead {
                logs.current.take_if(|current| current.id == id);
                store.log_files.remove(&*store.platform.disk, id)?;
                store.index.forget(id, &summary)?;
            }
            Ok(())
        })
        .await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store, &mut EntryLogs) -> T + Send + 'static,
    ) -> T {
        let (store, logs) = (self.store.clone(), self.logs.clone());
        self.store.platform.blocking(move || work(&store, &mut logs.lock())).await
    }

    fn crash_point(&self, name: &'static str) -> Result<()> {
        self.store.platform.crash_points.pass(name).at(&self.store.settings.data_dir)
    }
}

impl EntryLogs {
    /// Writes a half, ledger by ledger, and syncs it.
    fn write(&mut self, store: &Store, half: &Half) -> Result<Vec<RunPlace>> {
        let mut places = Vec::new();
        for run in half.runs.values().filter(|run| store.entry_count(run.ledger).is_ok()) {
            let mut next = run.first;
            while next < run.end() {
                let place = self.log_with_room(store)?.append(run, next)?;
                next = place.entries.end;
                places.push(place);
            }
        }
        self.current.iter_mut().try_for_each(EntryLogWriter::sync)?;
        Ok(places)
    }

    fn log_with_room(&mut self, store: &Store) -> Result<&mut EntryLogWriter> {
        if let Some(mut full) =
            self.current.take_if(|log| log.size >= store.settings.entry_log_bytes)
        {
            full.sync()?;
        }
        let log = match self.current.take() {
            Some(log) => log,
            None => {
                self.next_id += 1;
                EntryLogWriter::create(&*store.platform.disk, &store.log_files, self.next_id - 1)?
            }
        };
        Ok(self.current.insert(log))
    }
}
