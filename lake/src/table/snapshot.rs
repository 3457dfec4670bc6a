use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use deltalake::kernel::Add;
use lakebed_protocol::{Position, column};
use object_store::path::Path;
use serde_json::Value;

use super::actions::{Action, Metadata, Protocol, Provenance};
use super::metadata::{self, TableRef};
use super::progress::Progress;
use crate::{DeletionVector, paths};

/// A table at one version.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(super) folder: Path,
    /// `None` until the first commit.
    pub(super) version: Option<u64>,
    pub(super) protocol: Option<Protocol>,
    pub(super) metadata: Option<Arc<Metadata>>,
    pub(super) progress: Progress,
    /// By their paths in the log.
    pub(super) files: BTreeMap<String, Arc<DataFile>>,
    /// Changes whenever rows that were in the table may be gone from it.
    pub(super) generation: u64,
}

/// A live file, with what the log says of its rows.
#[derive(Debug)]
pub struct DataFile {
    pub path: Path,
    pub size: u64,
    pub deletion_vector: Option<DeletionVector>,
    /// `None` if it may hold any.
    pub partition: Option<i32>,
    /// Holds all of its rows, though perhaps not tightly.
    pub positions: Range<Position>,
    /// Holds the publish times of all its rows. One too late for its column counts as the latest.
    pub publish_millis: RangeInclusive<i64>,
}

impl Snapshot {
    pub fn version(&self) -> Option<u64> {
        self.version
    }

    /// Which table this is, once it exists.
    pub fn reference(&self) -> Option<TableRef> {
        Some(TableRef { folder: self.folder.to_string(), id: self.metadata.as_ref()?.id.clone() })
    }

    /// The formatter's description of the record columns.
    pub fn columns(&self) -> Option<&str> {
        self.property(metadata::COLUMNS)
    }

    /// The bound after the last entry that was offloaded.
    pub fn end(&self, partition: i32) -> Position {
        self.progress.end(partition)
    }

    /// The entries that the table needs next. All before them are in it, or were deleted from it.
    pub fn wanted(&self, partition: i32) -> Range<Position> {
        self.progress.wanted(partition)
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.files.values()
    }

    /// Two snapshots of one generation agree on every entry that both hold.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub(super) fn property(&self, name: &str) -> Option<&str> {
        self.metadata.as_ref()?.configuration.get(name).map(String::as_str)
    }

    /// Applies a commit, or a part of a checkpoint. Returns what Lakebed said of it.
    pub(super) fn apply(&mut self, mut actions: Vec<Action>) -> Provenance {
        let provenance = actions
            .iter_mut()
            .find_map(|action| action.commit_info.take()?.lakebed)
            .unwrap_or_default();
        provenance.adds.iter().for_each(|span| self.progress.add(span));
        provenance.voids.iter().for_each(|span| self.progress.void(span));
        // A file can be removed and added in one commit, to change its deletion vector.
        for removed in actions.iter().filter_map(|action| action.remove.as_ref()) {
            self.files.remove(&removed.path);
            if removed.data_change {
                self.generation = super::next_generation();
            }
        }
        for action in actions {
            self.protocol = action.protocol.or(self.protocol.take());
            self.metadata = action.meta_data.map(Arc::new).or(self.metadata.take());
            self.progress.txns.extend(action.txn.map(|txn| (txn.app_id, txn.version)));
            if let Some(add) = action.add {
                self.files.insert(add.path.clone(), Arc::new(DataFile::new(&self.folder, &add)));
            }
        }
        provenance
    }
}

impl DataFile {
    fn new(table: &Path, add: &Add) -> Self {
        let statistics: Value = add
            .stats
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        let bound = |part: &str| {
            let number = |name| statistics[part][name].as_u64();
            Some(Position::new(number(column::LEDGER_ID)?, number(column::ENTRY_ID)?))
        };
        let millis = |part: &str| {
            let time = chrono::DateTime::parse_from_rfc3339(
                statistics[part][column::PUBLISH_TIME].as_str()?,
            );
            Some(time.ok()?.timestamp_millis())
        };
        let has_no_nulls = statistics["nullCount"][column::PUBLISH_TIME] == 0;
        Self {
            path: paths::join(table, &add.path),
            size: add.size as u64,
            deletion_vector: add
                .deletion_vector
                .as_ref()
                .map(|vector| DeletionVector::new(table, vector)),
            partition: add
                .partition_values
                .get(column::PARTITION)
                .and_then(|value| value.as_ref()?.parse().ok()),
            positions: bound("minValues").unwrap_or(Position::START)
                ..bound("maxValues").map_or(Position::END, Position::next),
            publish_millis: millis("minValues").unwrap_or(i64::MIN)
                ..=millis("maxValues").filter(|_| has_no_nulls).unwrap_or(i64::MAX),
        }
    }
}
