//! Brings a data directory from any crash to a state in which every answered append can be read.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use lakebed_platform::{Cache, Disk, DiskLock, MemoryUse, Platform};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::encoding::{FILE_HEADER_BYTES, NumberedFiles};
use crate::entry_log::{self, EntryLogReader, LogId};
use crate::error::{AtPath, Error, Result, WriteGuard};
use crate::flusher::EntryLogs;
use crate::index::{Index, LogSummary};
use crate::journal::Journal;
use crate::metadata::MetadataWriter;
use crate::records::{self, Checkpoint};
use crate::run::Run;
use crate::store::Store;
use crate::write_cache::{Half, WriteCache};
use crate::{LedgerId, MetadataBatch, MetadataStore, Settings};

pub(crate) struct Recovered {
    pub(crate) store: Store,
    pub(crate) journal: Journal,
    pub(crate) logs: EntryLogs,
    pub(crate) metadata_writer: MetadataWriter,
    /// To commit before anything else: it closes the ledgers that were open.
    pub(crate) first_changes: MetadataBatch,
}

pub(crate) fn recover(platform: Platform, settings: Settings) -> Result<Recovered> {
    let disk = &*platform.disk;
    let locks = lock_folders(disk, &settings)?;
    let guard = WriteGuard::default();
    let (metadata, metadata_writer) =
        MetadataStore::open(&platform, settings.data_dir.join("metadata"), guard.clone())?;
    let checkpoint = records::checkpoint(&metadata)?;
    let stored_ledgers = records::ledgers(&metadata)?;

    let log_files = entry_log::files(&settings.ledger_dir);
    let journal_files =
        NumberedFiles { dir: settings.journal_dir.clone(), extension: "journal", magic: *b"LBJN" };
    if checkpoint.is_none() {
        refuse_foreign_data(disk, &log_files)?;
        refuse_foreign_data(disk, &journal_files)?;
    }

    let log_sizes = records::logs(&metadata)?;
    cut_logs_to_checkpoint(disk, &log_files, &log_sizes)?;
    let index = Index::open(&platform, &settings.data_dir.join("index"))?;
    let summaries = catch_up_index(disk, &log_files, &index, &log_sizes)?;

    let mut filling = Half::default();
    let start = checkpoint.map(|checkpoint| checkpoint.journal);
    let (files, file_bytes) = (journal_files.clone(), settings.journal_file_bytes);
    let journal = Journal::open(platform.disk.clone(), files, file_bytes, start, |mut group| {
        while !group.is_empty() {
            let run = Run::read_journal_record(&mut group)?;
            if stored_ledgers.contains_key(&run.ledger) {
                filling.push(run);
            }
        }
        Some(())
    })?;
    filling.journal_end = journal.end();

    let mut first_changes = MetadataBatch::default();
    let next_log = checkpoint.map_or(1, |checkpoint| checkpoint.next_log);
    if filling.runs.is_empty() {
        records::put_checkpoint(
            &mut first_changes,
            Checkpoint { journal: journal.end(), next_log },
        );
    }
    let mut ledgers = BTreeMap::new();
    for (id, closed_entries) in stored_ledgers {
        let entries = closed_entries.map_or_else(|| count_entries(id, &filling, &index), Ok)?;
        if closed_entries.is_none() {
            records::put_ledger(&mut first_changes, id, Some(entries));
        }
        ledgers.insert(id, entries);
    }

    let store = Store {
        read_cache: Cache::new(platform.memory.pool(MemoryUse::ReadCache)),
        write_cache: Mutex::new(WriteCache { filling, ..WriteCache::default() }),
        ledgers: Mutex::new(ledgers),
        flush_wanted: Notify::new(),
        flush_begun: Notify::new(),
        _locks: locks,
        platform,
        settings,
        journal_files,
        log_files,
        guard,
        metadata,
        index,
    };
    let logs = EntryLogs { summaries, next_id: next_log, current: None };
    Ok(Recovered { store, journal, logs, metadata_writer, first_changes })
}

fn lock_folders(disk: &dyn Disk, settings: &Settings) -> Result<Vec<DiskLock>> {
    let lock = |(dir, name): (&Path, &str)| {
        disk.ensure_dir(dir).at(dir)?;
        match disk.lock(&dir.join(name)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Err(Error::InUse(dir.to_owned()))
            }
            result => result.at(dir),
        }
    };
    let Settings { data_dir, journal_dir, ledger_dir, .. } = settings;
    [(&**data_dir, "lock"), (journal_dir, "journal.lock"), (ledger_dir, "ledgers.lock")]
        .into_iter()
        .map(lock)
        .collect()
}

/// The first start writes a checkpoint before any entry. Entries without one belong to metadata
/// that is lost or elsewhere, and going on would delete them.
fn refuse_foreign_data(disk: &dyn Disk, files: &NumberedFiles) -> Result<()> {
    for path in files.list(disk)?.into_iter().map(|number| files.path(number)) {
        if disk.info(&path).at(&path)?.size > FILE_HEADER_BYTES {
            return Err(Error::Unclaimed(path));
        }
    }
    Ok(())
}

/// Removes what an unfinished flush or deletion left. The journal still holds all that matters.
fn cut_logs_to_checkpoint(
    disk: &dyn Disk,
    files: &NumberedFiles,
    sizes: &BTreeMap<LogId, u64>,
) -> Result<()> {
    for id in files.list(disk)?.into_iter().filter(|id| !sizes.contains_key(id)) {
        files.remove(disk, id)?;
    }
    for (&id, &size) in sizes {
        let path = files.path(id);
        let found = disk.info(&path).at(&path)?.size;
        if found < size {
            return Err(Error::damaged(&path, found, "it ends before the last checkpoint"));
        } else if found > size {
            disk.truncate(&path, size).at(&path)?;
        }
    }
    Ok(())
}

fn catch_up_index(
    disk: &dyn Disk,
    files: &NumberedFiles,
    index: &Index,
    sizes: &BTreeMap<LogId, u64>,
) -> Result<BTreeMap<LogId, LogSummary>> {
    let agrees = |summaries: &BTreeMap<LogId, LogSummary>| {
        summaries.iter().all(|(id, summary)| sizes.get(id) >= Some(&summary.indexed_bytes))
    };
    let mut summaries = match index.logs().ok().filter(agrees) {
        Some(summaries) => summaries,
        None => index.clear().map(|()| BTreeMap::new())?,
    };
    for (&id, &size) in sizes {
        let summary = summaries.entry(id).or_default();
        let missing = summary.indexed_bytes.max(FILE_HEADER_BYTES)..size;
        if !missing.is_empty() {
            index.add(id, summary, &EntryLogReader::open(disk, files, id)?.scan(missing)?)?;
        }
    }
    Ok(summaries)
}

fn count_entries(ledger: LedgerId, replayed: &Half, index: &Index) -> Result<u64> {
    match replayed.runs.get(&ledger) {
        Some(run) => Ok(run.end()),
        None => Ok(index.runs(ledger, 0, usize::MAX)?.last().map_or(0, |run| run.entries.end)),
    }
}
