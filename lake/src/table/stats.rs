//! The totals that a topic's status and the metrics show of its table.

use serde::Serialize;

use super::{Append, Snapshot};

/// What one handle has committed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Appended {
    pub commits: u64,
    pub rows: u64,
    pub raw_rows: u64,
    pub undecoded_rows: u64,
    /// How many rows were decoded but for some value, which has filled no column.
    pub incomplete_rows: u64,
}

/// What one handle has read back from the store and rebuilt.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Proofs {
    pub files: u64,
    pub bytes: u64,
    /// How many files, merges and rewrites by other engines have failed their proof.
    pub failures: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TableStats {
    /// The version is `None` before the table's first commit.
    pub version: Option<u64>,
    pub files: u64,
    pub bytes: u64,
    /// How many rows the live files have, counting those that a deletion vector hides.
    pub rows: u64,
    /// How many of those have an `__error`. It leaves out files whose statistics do not say.
    pub rows_with_errors: u64,
    /// The size of the files that have left the table, and wait for the vacuum. Only the process
    /// that does the table's upkeep knows it.
    pub replaced_bytes: Option<u64>,
    /// No row was published after this time, in milliseconds.
    pub last_publish_time: Option<u64>,
    pub appended: Appended,
    pub proofs: Proofs,
    /// How many ranges of ids have been given up as lost.
    pub lost_ranges: u64,
    /// How many rewrites by other engines still need the files that they have replaced.
    pub unsettled_rewrites: u64,
    /// What would make the table more useful, with the command for it.
    pub hint: Option<String>,
    /// The version up to which the table's Iceberg metadata is known to follow it.
    pub iceberg_version: Option<u64>,
    /// Only the process that keeps the topic's current table has these.
    pub current: Option<CurrentStats>,
}

/// How a topic's current table stands.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CurrentStats {
    pub version: Option<u64>,
    pub iceberg_version: Option<u64>,
    pub files: u64,
    pub bytes: u64,
    /// The size of its files that wait for the vacuum, once the first of those has counted them.
    pub replaced_bytes: Option<u64>,
    /// How many keys it has.
    pub rows: u64,
    /// How many messages it has taken in since it was made, with those that it has passed over.
    pub applied_messages: u64,
    pub keyless_messages: u64,
    pub undecoded_messages: u64,
    /// About how many of the topic's confirmed rows it has yet to take in.
    pub behind_rows: u64,
    /// For how long it has been behind.
    pub lag_seconds: u64,
    pub last_round_millis: u64,
    pub last_round_messages: u64,
}

impl Appended {
    pub(super) fn add(&mut self, append: &Append) {
        self.commits += 1;
        for rows in append.files.iter().map(|file| file.rows) {
            self.rows += rows.all;
            self.raw_rows += rows.raw;
            self.undecoded_rows += rows.undecoded;
            self.incomplete_rows += rows.incomplete;
        }
    }
}

impl TableStats {
    pub(super) fn new(snapshot: &Snapshot, appended: Appended, proofs: Proofs) -> Self {
        Self {
            version: snapshot.version(),
            files: snapshot.file_count() as u64,
            bytes: snapshot.files.bytes(),
            rows: snapshot.files.rows(),
            rows_with_errors: snapshot.files.rows_with_errors(),
            replaced_bytes: None,
            last_publish_time: snapshot.files.by_position.latest_millis(),
            appended,
            proofs,
            unsettled_rewrites: snapshot.unsettled_rewrites().len() as u64,
            lost_ranges: snapshot.losses().count() as u64,
            hint: None,
            iceberg_version: None,
            current: None,
        }
    }
}
