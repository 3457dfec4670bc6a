//! The bounds that keep hostile input cheap. `docs/table-format.md` states them for users.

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
