use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Holds the lock, the metadata and the index.
    pub data_dir: PathBuf,
    pub journal_dir: PathBuf,
    pub ledger_dir: PathBuf,
    /// The size at which a journal file is followed by the next.
    pub journal_file_bytes: u64,
    /// The size at which an entry log is followed by the next.
    pub entry_log_bytes: u64,
    /// How long entries stay in a write cache that is not full.
    pub flush_interval: Duration,
}

impl Settings {
    /// The defaults, with everything under `data_dir`.
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        let data_dir = data_dir.into();
        Self {
            journal_dir: data_dir.join("journal"),
            ledger_dir: data_dir.join("ledgers"),
            data_dir,
            journal_file_bytes: 64 << 20,
            entry_log_bytes: 128 << 20,
            flush_interval: Duration::from_secs(10),
        }
    }
}
