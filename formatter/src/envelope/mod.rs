//! All that a row holds beside its record: the position, the message's metadata, and `__replay`.

pub(crate) mod builder;
pub(crate) mod message;
pub(crate) mod pattern;
pub(crate) mod recipe;
mod runs;
pub(crate) mod template;
pub(crate) mod view;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use lakebed_protocol::column;

use crate::columns::map_entries;
use crate::shape::Leaf;

/// What a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Record,
    Bytes,
    Null,
    Chunk,
    Compacted,
    Encrypted,
    Undecoded,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Bytes => "bytes",
            Self::Null => "null",
            Self::Chunk => "chunk",
            Self::Compacted => "compacted",
            Self::Encrypted => "encrypted",
            Self::Undecoded => "undecoded",
        }
    }
}

pub(crate) fn row_schema(record: &Fields) -> SchemaRef {
    let timestamp = || Leaf::Timestamp.data_type();
    let position = [
        (column::PARTITION, DataType::Int32),
        (column::LEDGER_ID, DataType::Int64),
        (column::ENTRY_ID, DataType::Int64),
        (column::INDEX_IN_BATCH, DataType::Int32),
        (column::PUBLISH_TIME, timestamp()),
    ];
    let rest = [
        (column::EVENT_TIME, timestamp()),
        (column::KEY, DataType::Utf8),
        (column::PROPERTIES, DataType::Map(map_entries(DataType::Utf8), false)),
        (column::PRODUCER_NAME, DataType::Utf8),
        (column::SEQUENCE_ID, DataType::Int64),
        (column::SCHEMA_VERSION, DataType::Int64),
        (column::KIND, DataType::Utf8),
        (column::RAW, DataType::Binary),
        (column::ERROR, DataType::Utf8),
        (column::REPLAY, DataType::Struct(replay_fields())),
    ];
    let field = |(name, data_type)| Arc::new(Field::new(name, data_type, true));
    let fields =
        position.map(field).into_iter().chain(record.iter().cloned()).chain(rest.map(field));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

/// The members of `__replay`. They are separate because each changes at its own pace: by entry, by
/// producer and by message.
pub(crate) mod replay_member {
    pub(super) const CHECKSUM: &str = "checksum";
    pub(super) const BATCH_SIZE: &str = "batch_size";
    pub(crate) const RECIPE: &str = "recipe";
    pub(crate) const NOTES: &str = "notes";
}

pub(crate) fn replay_fields() -> Fields {
    Fields::from(vec![
        Field::new(replay_member::CHECKSUM, DataType::Int32, true),
        Field::new(replay_member::BATCH_SIZE, DataType::Int32, true),
        Field::new(replay_member::RECIPE, DataType::Binary, true),
        Field::new(replay_member::NOTES, DataType::Binary, true),
    ])
}
