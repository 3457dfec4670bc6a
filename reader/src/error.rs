use lakebed_protocol::{Malformed, Position};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Lake(#[from] lakebed_lake::Error),
    #[error("the data file {path} cannot be read: {reason}")]
    File { path: String, reason: String },
    #[error(transparent)]
    Rebuild(#[from] lakebed_formatter::RebuildError),
    #[error(transparent)]
    Schema(#[from] Malformed),
    #[error("the table does not hold the entries from {0} on, or not yet")]
    NotInTable(Position),
    /// The query is at fault.
    #[error("{0}")]
    Query(String),
}

impl Error {
    pub(crate) fn in_file(path: impl ToString, reason: impl ToString) -> Self {
        Self::File { path: path.to_string(), reason: reason.to_string() }
    }
}
