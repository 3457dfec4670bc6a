//! The bounds that keep hostile input cheap. `docs/schemas.md` states them for users.

use lakebed_protocol::Malformed;

/// What one entry's payload may inflate to.
pub(crate) const MAX_INFLATED_BYTES: usize = 64 << 20;

/// How deep columns nest. What lies deeper is kept as JSON text.
pub(crate) const MAX_COLUMN_DEPTH: usize = 24;

/// How deep the values inside JSON text nest.
pub(crate) const MAX_VALUE_DEPTH: usize = 128;

/// Columns at all depths, of one schema and of one table.
pub(crate) const MAX_COLUMNS: usize = 10_000;

/// Each row of a batch repeats the entry's metadata. This bounds the sum.
pub(crate) const MAX_REPEATED_METADATA_BYTES: usize = 256 << 20;

/// How many values in lists and maps, or words of text, an entry of `bytes` may expand to.
pub(crate) fn max_values(bytes: usize) -> usize {
    ((256 << 10) + bytes * 32).min(32 << 20)
}

/// Counts what unrolling a schema makes. A few named types, each using the last twice, would
/// unroll to billions of columns.
#[derive(Debug, Default)]
pub(crate) struct Unrolled {
    columns: usize,
    name_bytes: usize,
}

impl Unrolled {
    pub(crate) fn add_column(&mut self, name_bytes: usize) -> Result<(), Malformed> {
        (self.columns, self.name_bytes) = (self.columns + 1, self.name_bytes + name_bytes);
        match self.columns > MAX_COLUMNS || self.name_bytes > 4 << 20 {
            true => Err(Malformed::new(format_args!(
                "the schema has over {MAX_COLUMNS} columns, or 4 MiB of names"
            ))),
            false => Ok(()),
        }
    }
}
