//! Apache Pulsar's vocabulary: names, ids, frames, entries, batches and their masks, codecs and schemas.

pub mod batch;
pub mod column;
mod compression;
pub mod entry;
pub mod frame;
mod key_value;
mod mask;
mod names;
mod position;
mod schema;
#[cfg(test)]
mod tests;
mod thinning;
pub mod wire;

pub use compression::Compression;
pub use key_value::KeyValueSchema;
/// The commands of Pulsar's binary protocol.
pub use magnetar_proto::pb;
pub use mask::Mask;
pub use names::{InvalidName, NamespaceName, PartitionName, TopicName, UNPARTITIONED, shell_word};
pub use position::Position;
pub use schema::{Schema, SchemaType, SchemaVersion};

/// The largest message, or batch, that a client may send. It is Pulsar's own default.
pub const MAX_MESSAGE_BYTES: usize = 5 << 20;

/// No entry is inflated beyond this size.
pub const MAX_INFLATED_BYTES: usize = 64 << 20;

/// Bytes that are not what their format says, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(Box<str>);

impl Malformed {
    #[cold]
    pub fn new(reason: impl std::fmt::Display) -> Self {
        Self(reason.to_string().into())
    }
}
