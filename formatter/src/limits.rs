//! The bounds that keep hostile input cheap. `docs/reference/schemas.md` states them for users.

pub(crate) use lakebed_protocol::MAX_INFLATED_BYTES;
use lakebed_protocol::Malformed;

/// How deep columns nest. What lies deeper is kept as JSON text.
pub(crate) const MAX_COLUMN_DEPTH: usize = 24;

/// How deep the values inside JSON text nest.
pub(crate) const MAX_VALUE_DEPTH: usize = 128;

/// How many columns one schema or one table may have, at all depths.
pub(crate) const MAX_COLUMNS: usize = 10_000;

/// How many columns inference may give a table, at all depths.
pub(crate) const MAX_INFERRED_COLUMNS: usize = 1000;

/// How often a table's inferred schema may grow. Each time makes a schema file.
pub(crate) const MAX_INFERRED_SCHEMAS: u32 = 1000;

/// How deep inferred columns nest.
pub(crate) const MAX_INFERRED_DEPTH: usize = 16;

/// How many members of an object at `depth` get columns. With more names, its keys keep changing.
pub(crate) fn max_inferred_members(depth: usize) -> usize {
    if depth == 0 { 500 } else { 200 }
}

/// Each row of a batch repeats the entry's metadata. This bounds the sum.
pub(crate) const MAX_REPEATED_METADATA_BYTES: usize = 256 << 20;

/// A field's aliases are compared with every column's names.
pub(crate) const MAX_ALIASES: usize = 16;

const MAX_NAME_BYTES: usize = 1024;
const MAX_PATH_BYTES: usize = 4 << 20;

/// How many values in lists and maps, or words of text, a message of `bytes` may expand to. This
/// bounds memory, since rows are handed on between messages.
pub(crate) fn max_message_values(bytes: usize) -> usize {
    ((256 << 10) + bytes * 128).min(32 << 20)
}

/// How many values all messages of an entry of `bytes` may expand to together. This bounds time.
pub(crate) fn max_entry_values(bytes: usize) -> usize {
    ((32 << 20) + bytes * 128).min(1 << 30)
}

/// Refuses a name that is too long. `bytes` counts its namespace too.
pub(crate) fn check_name(bytes: usize) -> Result<(), Malformed> {
    if bytes > MAX_NAME_BYTES {
        Err(Malformed::new(format_args!("a name has over {MAX_NAME_BYTES} bytes")))
    } else {
        Ok(())
    }
}

/// Counts what unrolling a schema makes. A few named types, each using the last twice, would
/// unroll to billions of columns, and Parquet repeats a column's whole path.
#[derive(Debug, Default)]
pub(crate) struct ColumnBudget {
    columns: usize,
    all_paths_bytes: usize,
    /// The length of the path of each column that has been entered and not left.
    path_bytes: Vec<usize>,
}

impl ColumnBudget {
    pub(crate) fn enter_column(&mut self, name_bytes: usize) -> Result<(), Malformed> {
        let path_bytes = self.path_bytes.last().unwrap_or(&0) + name_bytes;
        self.path_bytes.push(path_bytes);
        self.columns += 1;
        self.all_paths_bytes += path_bytes;
        match self.columns > MAX_COLUMNS || self.all_paths_bytes > MAX_PATH_BYTES {
            true => Err(Malformed::new(format_args!(
                "the schema has over {MAX_COLUMNS} columns, or their paths have over 4 MiB"
            ))),
            false => Ok(()),
        }
    }

    pub(crate) fn leave_column(&mut self) {
        self.path_bytes.pop();
    }
}
