//! The state that the bookie's callers, its appender and its flusher share, and reads from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use lakebed_platform::{Cache, DiskLock, Platform};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::encoding::NumberedFiles;
use crate::entry_log::{EntryLogReader, RunPlace};
use crate::error::{Error, Result, WriteGuard};
use crate::index::Index;
use crate::run::{Run, footprint};
use crate::write_cache::WriteCache;
use crate::{EntryId, LedgerId, MetadataStore, Settings};

/// How many runs a read from the disk brings into the read cache, at most.
const READ_AHEAD_RUNS: usize = 8;
const READ_AHEAD_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) platform: Platform,
    pub(crate) settings: Settings,
    pub(crate) journal_files: NumberedFiles,
    pub(crate) log_files: NumberedFiles,
    pub(crate) guard: WriteGuard,
    pub(crate) metadata: MetadataStore,
    /// Each ledger, with the number of its entries that are durable.
    pub(crate) ledgers: Mutex<BTreeMap<LedgerId, u64>>,
    pub(crate) write_cache: Mutex<WriteCache>,
    pub(crate) read_cache: Cache<(LedgerId, EntryId), Arc<Run>>,
    pub(crate) index: Index,
    /// Asks for a flush before its time, because the filling half is full.
    pub(crate) flush_wanted: Notify,
    /// Says that the filling half has been emptied, or that it never will be.
    pub(crate) flush_begun: Notify,
    pub(crate) _locks: Vec<DiskLock>,
}

impl Store {
    pub(crate) fn entry_count(&self, ledger: LedgerId) -> Result<u64> {
        self.ledgers.lock().get(&ledger).copied().ok_or(Error::NoSuchLedger(ledger))
    }

    /// An entry moves from the filling half to the flushing half to the disk, and is in the next
    /// place before it leaves the last. Looking in that order therefore never misses it.
    pub(crate) async fn read(
        self: &Arc<Self>,
        ledger: LedgerId,
        first: EntryId,
        max_bytes: usize,
    ) -> Result<Vec<Bytes>> {
        let cached = self.write_cache.lock().read(ledger, first, max_bytes).or_else(|| {
            self.read_cache.last_in((ledger, 0)..=(ledger, first))?.read(first, max_bytes)
        });
        if let Some(entries) = cached {
            return Ok(entries);
        }
        let store = self.clone();
        let run = self.platform.blocking(move || store.read_from_disk(ledger, first)).await;
        // If the ledger was deleted meanwhile, that is the cause of any error.
        self.entry_count(ledger)?;
        run?.read(first, max_bytes).ok_or(Error::NoSuchEntry(ledger, first))
    }

    fn read_from_disk(&self, ledger: LedgerId, first: EntryId) -> Result<Arc<Run>> {
        let places = self.index.runs(ledger, first, READ_AHEAD_RUNS)?;
        let (wanted, ahead) = places.split_first().ok_or(Error::NoSuchEntry(ledger, first))?;
        let log = EntryLogReader::open(&*self.platform.disk, &self.log_files, wanted.log)?;
        let read_into_cache = |place: &RunPlace| -> Result<_> {
            let run = Arc::new(log.read(place)?);
            self.read_cache.insert((ledger, run.first), run.clone(), footprint(&run.entries));
            Ok(run)
        };
        let run = read_into_cache(wanted)?;

        let mut allowance = READ_AHEAD_BYTES.min(self.read_cache.capacity() as u64 / 4);
        for place in ahead.iter().take_while(|place| place.log == wanted.log) {
            let Some(left) = allowance.checked_sub(place.bytes.end - place.bytes.start) else {
                break;
            };
            allowance = left;
            // A run that cannot be read is reported to whoever asks for it.
            if read_into_cache(place).is_err() {
                break;
            }
        }
        Ok(run)
    }
}
