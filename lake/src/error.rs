use crate::{Cure, ErrorKind, cloud, folder_store};

pub type Result<T> = std::result::Result<T, Error>;

/// [`Error::kind`] says what the caller does next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A write that fails so may or may not have happened.
    #[error("the lake failed: {0}")]
    Store(#[from] object_store::Error),
    #[error("the lake refused {0} conditional writes in a row")]
    Contended(usize),
    #[error("{path} in the lake cannot be read: {reason}")]
    Unreadable { path: String, reason: String },
    #[error("the table of {topic} is halted: {reason}. {}", Cure::UndoOrNewTable.advice(topic))]
    Halted { topic: String, reason: String },
    #[error("the offload of {0} is paused; `lakebed topics resume-offload {word}` ends that", word = lakebed_protocol::shell_word(.0))]
    Paused(String),
    #[error("the table of {0} is not halted, so it needs no new one")]
    NotHalted(String),
    /// The caller asks for a version or a time that the table does not have.
    #[error("{0}")]
    NoSuchVersion(String),
    #[error("another server has taken over the lake, with epoch {0}")]
    Fenced(u64),
    #[error("the lake {location} cannot be used: {reason}")]
    Location { location: String, reason: String },
    #[error("the catalog {catalog} {reason}")]
    OutsideCatalog { catalog: String, reason: String },
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(error) if crate::landmark::LakeIsGone::is_cause_of(error) => {
                ErrorKind::Halt(Cure::Remount)
            }
            Self::Store(_) | Self::Contended(_) | Self::OutsideCatalog { .. } => {
                ErrorKind::Transient
            }
            Self::Unreadable { .. } => ErrorKind::Damaged,
            Self::Halted { .. } => ErrorKind::Halt(Cure::UndoOrNewTable),
            Self::Paused(_) => ErrorKind::Paused,
            Self::Fenced(_) => ErrorKind::Fenced,
            Self::NotHalted(_) | Self::NoSuchVersion(_) | Self::Location { .. } => {
                ErrorKind::Invalid
            }
        }
    }

    pub(crate) fn unreadable(path: impl ToString, reason: impl ToString) -> Self {
        Self::Unreadable { path: path.to_string(), reason: reason.to_string() }
    }

    /// Whether a remote store is down or too busy. A disk that fails is not believed again soon.
    pub(crate) fn is_unanswered(&self) -> bool {
        let Self::Store(object_store::Error::Generic { store, source }) = self else {
            return false;
        };
        *store != folder_store::STORE && !cloud::is_refusal(store, &**source)
    }

    /// Whether offload stands still until somebody mends the table.
    pub fn is_halt(&self) -> bool {
        matches!(self.kind(), ErrorKind::Halt(_) | ErrorKind::Damaged)
    }

    /// Whether the disk of a lake in a folder has no room.
    pub fn is_full(&self) -> bool {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let Self::Store(object_store::Error::Generic { source, .. }) = self else { return false };
        let cause = source.downcast_ref::<std::io::Error>();
        cause.is_some_and(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded))
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Store(object_store::Error::NotFound { .. }))
    }
}
