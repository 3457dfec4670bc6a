//! Pulsar entries to Arrow rows and back, byte for byte.
//!
//! A schema is compiled into a codec and a shape ([`CompiledSchema`]), and its shape is mapped to
//! the table's [`Columns`] ([`BoundSchema`]). [`RowWriter`] then turns entries into rows, and
//! [`rebuild_entries`] turns rows into entries. `docs/internals/table-format.md` describes the rows.

mod bound_schema;
mod changes;
mod chunks;
mod codec;
mod columns;
mod envelope;
mod forgetting;
mod leading;
mod limits;
mod payloads;
mod rebuild;
mod registry;
mod retyping;
mod row_schemas;
mod row_writer;
mod shape;
#[cfg(test)]
mod tests;

pub use bound_schema::{BoundSchema, CompiledSchema, SchemaId};
pub use changes::{
    Action, Change, ChangeReader, CurrentColumns, NewRow, SOURCE_ORDER, current_spellings,
};
pub use chunks::chunked_messages_begun_before;
pub use codec::JsonShapes;
pub use columns::by_name::members_by_name;
pub use columns::{Columns, LateDouble};
pub use forgetting::{RowTies, without_outer_values};
pub use rebuild::{RebuildError, rebuild_each, rebuild_entries, schemas_named_in};
pub use registry::{check_can_read, check_schema, is_same_schema, schema_fingerprint};
pub use retyping::{Redecoded, RowMessage, messages_in, splice_rows};
pub use row_schemas::schema_of_each_row;
pub use row_writer::{
    Inference, RowWriter, SchemaChoice, SchemaChoices, VALUE_BYTES, is_same_entry, looks_like_json,
    payload_bytes, schema_version_of,
};
