use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::{EntryId, LedgerId};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: Arc<io::Error> },
    #[error("{} is damaged at byte {offset}: {reason}", path.display())]
    Damaged { path: PathBuf, offset: u64, reason: &'static str },
    #[error("{} has format version {version}, which needs a newer Lakebed", path.display())]
    UnknownVersion { path: PathBuf, version: u32 },
    #[error("the metadata record {0} is damaged")]
    DamagedRecord(String),
    #[error("the entry index failed: {0}")]
    Index(String),
    #[error("the data directory {} is in use by another process", .0.display())]
    InUse(PathBuf),
    #[error("{} holds entries, but this data directory has no metadata for them", .0.display())]
    Unclaimed(PathBuf),
    #[error("the journal {} is missing; is that the journal folder of the last start?", .0.display())]
    JournalMissing(PathBuf),
    #[error("ledger {0} already exists")]
    LedgerExists(LedgerId),
    #[error("ledger {0} does not exist")]
    NoSuchLedger(LedgerId),
    #[error("ledger {0} has no entry {1}")]
    NoSuchEntry(LedgerId, EntryId),
    #[error("a write of {0} bytes is larger than the limit of 1 GiB")]
    TooLarge(usize),
    #[error("writing has stopped until the next start, because of this error: {0}")]
    Stopped(Box<Error>),
    #[error("the store has been shut down")]
    ShutDown,
}

impl Error {
    pub(crate) fn damaged(path: &Path, offset: u64, reason: &'static str) -> Self {
        Self::Damaged { path: path.to_owned(), offset, reason }
    }
}

pub(crate) trait AtPath<T> {
    /// Names the file that an I/O error is about.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause: Arc::new(cause) })
    }
}

/// Remembers the first failed write. After a failed sync nobody knows what the disk holds, and a
/// second sync could report success for pages that the kernel has dropped. So nothing is retried.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteGuard(Arc<OnceLock<Error>>);

impl WriteGuard {
    pub(crate) fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |cause| Err(Error::Stopped(Box::new(cause.clone()))))
    }

    /// Runs `write` unless an earlier one has failed.
    pub(crate) async fn run<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        self.check()?;
        write.await.inspect_err(|error| {
            if self.0.set(error.clone()).is_ok() {
                tracing::error!(%error, "a write failed; all writes are refused until the next start");
            }
        })
    }
}
