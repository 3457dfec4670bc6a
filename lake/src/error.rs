use crate::folder_store;

pub type Result<T> = std::result::Result<T, Error>;

/// Sorted by what the caller does next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Worth another try. A write may or may not have happened.
    #[error("the lake failed: {0}")]
    Store(#[from] object_store::Error),
    /// Worth another try.
    #[error("the lake refused {0} conditional writes in a row")]
    Contended(usize),
    /// Lasts until somebody mends the lake.
    #[error("{path} in the lake cannot be read: {reason}")]
    Unreadable { path: String, reason: String },
    /// Lasts until somebody mends the table.
    #[error(
        "the table of {topic} is halted: {reason}. Undo that and run `lakebed topics resume-offload \
         {topic}`, or add --new-table to go on in another"
    )]
    Halted { topic: String, reason: String },
    #[error("the offload of {0} is paused; `lakebed topics resume-offload {0}` ends that")]
    Paused(String),
    #[error("the table of {0} is not halted, so it needs no new one")]
    NotHalted(String),
    /// The caller asks for a version or a time that the table does not have.
    #[error("{0}")]
    NoSuchVersion(String),
    /// Final.
    #[error("another server has taken over the lake, with epoch {0}")]
    Fenced(u64),
    #[error("the lake {location} cannot be used: {reason}")]
    Location { location: String, reason: String },
}

impl Error {
    pub(crate) fn unreadable(path: impl ToString, reason: impl ToString) -> Self {
        Self::Unreadable { path: path.to_string(), reason: reason.to_string() }
    }

    /// Whether a remote store has failed to answer. A disk that fails is not believed again soon.
    pub(crate) fn is_unanswered(&self) -> bool {
        matches!(self, Self::Store(object_store::Error::Generic { store, .. }) if *store != folder_store::STORE)
    }

    /// Whether offload stands still until somebody mends the table.
    pub fn is_halt(&self) -> bool {
        matches!(self, Self::Halted { .. } | Self::Unreadable { .. })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Store(object_store::Error::NotFound { .. }))
    }
}
