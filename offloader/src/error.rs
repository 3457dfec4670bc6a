pub type Result<T> = std::result::Result<T, Error>;

pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Lake(#[from] lakebed_lake::Error),
    #[error("earlier chunks cannot be read from the table: {0}")]
    Read(#[from] lakebed_reader::Error),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("the table's own files cannot be read: {0}")]
    Table(#[from] lakebed_protocol::Malformed),
    #[error("rows cannot be encoded: {0}")]
    Encoding(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    CrashPoint(#[from] std::io::Error),
}
