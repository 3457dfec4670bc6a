//! The state of a table at one version, and how a commit's actions lead to the next.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::Fields;
use lakebed_policies::Layout;
use lakebed_protocol::Position;
use object_store::path::Path;

use super::actions::{Action, Metadata, Protocol, ProvedResults, Provenance};
use super::foreign_rewrite::{ForeignCommit, Intent, paths_of};
use super::identity::TableRef;
use super::live_files::LiveFiles;
use super::progress::{CONFIRMED_VERSION_TXN, Progress, Txn};
use super::replaced::Removals;
use super::{DataFile, ForeignRewrite, Span, delta_schema};
use crate::{Forgotten, UploadedFile};

/// A table at one version.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(super) folder: Path,
    /// The version is `None` until the first commit.
    pub(super) version: Option<u64>,
    pub(super) protocol: Option<Protocol>,
    pub(super) metadata: Option<Arc<Metadata>>,
    /// Whether another engine has given the table clustering columns.
    pub(super) is_clustered: bool,
    pub(super) progress: Progress,
    pub(super) files: LiveFiles,
    /// This number changes whenever rows that were in the table may be gone from it, so that no
    /// reader serves them from its cache.
    pub(super) generation: u64,
    pub(super) unsettled_rewrites: Vec<Arc<ForeignRewrite>>,
    /// Other engines' deletions that have written no row again, until they are confirmed. Damage to
    /// its commit can make a rewrite look like one.
    pub(super) plain_deletions: Vec<Arc<ForeignRewrite>>,
    /// The version of the last commit that has begun the log anew. No earlier snapshot leads to it.
    pub(super) restarted_at: Option<u64>,
    /// It is empty unless the snapshot is one that [`Self::hiding`] has made.
    pub(super) hidden: Arc<Forgotten>,
    pub(super) removals: Removals,
}

/// A file that may hold rows of some partition.
#[derive(Debug)]
pub struct BoundedFile {
    /// All of the file's rows of that partition lie within these bounds.
    pub bounds: Range<Position>,
    pub file: Arc<DataFile>,
}

/// What a commit has done.
#[derive(Debug, Default)]
pub(super) struct Applied {
    pub(super) provenance: Provenance,
    pub(super) added: Vec<Arc<DataFile>>,
    pub(super) removed: Vec<Arc<DataFile>>,
    /// Whether it removes a file that was not in the table.
    pub(super) misses_a_file: bool,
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
        self.property(delta_schema::COLUMNS)
    }

    /// The bound after the last entry that was offloaded.
    pub fn end(&self, partition: i32) -> Position {
        self.progress.end(partition)
    }

    /// The entries that the table needs next. All before them are in it, or were deleted from it.
    pub fn wanted(&self, partition: i32) -> Range<Position> {
        self.progress.wanted(partition)
    }

    /// All that the table does not hold, in order. The last range has no end.
    pub fn lacking(&self, partition: i32) -> impl Iterator<Item = Range<Position>> {
        self.progress.lacking(partition)
    }

    /// The bound before which retention has expired the partition's entries, whether or not their
    /// rows are kept.
    pub fn floor(&self, partition: i32) -> Position {
        self.progress.floor(partition)
    }

    /// The floors that the log records, by partition.
    pub fn floors(&self) -> BTreeMap<i32, Position> {
        let floors = self.progress.partitions().map(|partition| (partition, self.floor(partition)));
        floors.filter(|(_, floor)| *floor > Position::START).collect()
    }

    /// The bound from which no other engine is known to have deleted a row.
    pub fn deletion_end(&self, partition: i32) -> Position {
        self.progress.deletion_end(partition)
    }

    /// The entries that were given up, since no copy of them was left.
    pub fn losses(&self) -> impl Iterator<Item = Span> {
        self.progress.losses()
    }

    /// The rewrites by other engines of which no commit says yet that they are proved or mended.
    pub fn unsettled_rewrites(&self) -> &[Arc<ForeignRewrite>] {
        &self.unsettled_rewrites
    }

    /// This table as it would be with only these files. Rows can be read from that, but it must
    /// not be cached or committed to.
    pub fn with_files(&self, files: impl IntoIterator<Item = Arc<DataFile>>) -> Self {
        Self {
            folder: self.folder.clone(),
            protocol: self.protocol.clone(),
            metadata: self.metadata.clone(),
            progress: self.progress.clone(),
            files: files.into_iter().collect(),
            unsettled_rewrites: Vec::new(),
            plain_deletions: Vec::new(),
            hidden: self.hidden.clone(),
            ..*self
        }
    }

    /// The file as the table would have it after a commit.
    pub fn describe(&self, file: &UploadedFile) -> Arc<DataFile> {
        Arc::new(DataFile::new(&self.folder, file.add.clone(), 0))
    }

    /// The partitions of which anything was offloaded, in order.
    pub fn partitions(&self) -> Vec<i32> {
        let mut partitions: Vec<_> = self.progress.partitions().collect();
        partitions.sort_unstable();
        partitions
    }

    /// The table's layout, which is `None` until the first commit.
    pub fn layout(&self) -> Option<Layout> {
        let is_flat = self.metadata.as_ref()?.partition_columns.is_empty();
        Some(if is_flat { Layout::Flat } else { Layout::Mirrored })
    }

    /// Whether the property `delta.appendOnly` forbids deleting rows.
    pub fn is_append_only(&self) -> bool {
        self.property("delta.appendOnly").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The names of the top-level columns, in order.
    pub fn column_names(&self) -> Vec<String> {
        self.metadata.as_ref().map(|metadata| metadata.column_names()).unwrap_or_default()
    }

    /// Whether the table has a column, or a field inside one, that is not among `fields`.
    pub fn has_fields_beyond(&self, fields: &Fields) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.has_fields_beyond(fields))
    }

    /// Whether a file is still in the table, with the same deletion vector.
    pub fn holds(&self, file: &DataFile) -> bool {
        self.files
            .get(&file.log_path)
            .is_some_and(|live| live.deletion_vector == file.deletion_vector)
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.files.iter()
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// The files that may hold a part of `range`, in the order in which their bounds start.
    pub fn files_in(
        &self,
        partition: i32,
        range: Range<Position>,
    ) -> impl Iterator<Item = BoundedFile> + Send {
        self.files_published_from(partition, range, i64::MIN)
    }

    /// Those of [`Self::files_in`] that may hold a row which was published at `millis` or later.
    pub fn files_published_from(
        &self,
        partition: i32,
        range: Range<Position>,
        millis: i64,
    ) -> impl Iterator<Item = BoundedFile> + Send {
        let places = self.files.by_position.find(partition, range, millis);
        // The box hides the closures' types, which the compiler cannot show to be `Send` in a future.
        let files: Box<dyn Iterator<Item = BoundedFile> + Send> =
            Box::new(places.map(|place| BoundedFile {
                bounds: place.bounds.clone(),
                file: place.file.clone(),
            }));
        files
    }

    /// Two snapshots of one generation agree on every entry that both hold.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub(super) fn property(&self, name: &str) -> Option<&str> {
        self.metadata.as_ref()?.configuration.get(name).map(String::as_str)
    }

    /// Applies a commit, or a part of a checkpoint, of the version that the snapshot has been given.
    pub(super) fn apply(&mut self, mut actions: Vec<Action>) -> Applied {
        let mut info = actions.iter_mut().find_map(|action| action.commit_info.take());
        let provenance = info.as_mut().and_then(|info| info.lakebed.take());
        let is_foreign = provenance.is_none();
        let provenance = provenance.unwrap_or_default();
        if provenance.restarts {
            self.restarted_at = self.version;
        }
        let mut changes_data = false;
        // A span past its partition's end makes a hole of all before it, so the last comes first.
        provenance.adds.iter().rev().for_each(|span| self.progress.add(span));
        provenance.voids.iter().for_each(|span| self.progress.void(span));
        let mut applied = Applied { provenance, ..Applied::default() };
        // Removals come first, since a commit removes and adds the same file to change its deletion
        // vector.
        for remove in actions.iter().filter_map(|action| action.remove.as_ref()) {
            if self.files.get(&remove.path).is_some_and(|file| file.is_removed_by(remove)) {
                applied.removed.extend(self.files.remove(&remove.path));
            } else {
                applied.misses_a_file = true;
            }
            changes_data |= remove.data_change;
        }
        if changes_data || applied.provenance.undoes.is_some() || applied.provenance.mends {
            self.generation = next_generation();
        }
        for action in actions {
            self.note_clustering(&action);
            self.protocol = action.protocol.or(self.protocol.take());
            self.metadata = action.meta_data.map(Arc::new).or(self.metadata.take());
            if let Some(txn) = action.txn {
                self.progress.set(Txn { app_id: txn.app_id, number: txn.version }, self.version);
            }
            if let Some(add) = action.add {
                let file = Arc::new(DataFile::new(&self.folder, add, self.version.unwrap_or(0)));
                self.files.insert(file.clone());
                applied.added.push(file);
            }
        }
        let is_gone = |file: &&Arc<DataFile>| self.files.get(&file.log_path).is_none();
        applied.removed.iter().filter(is_gone).for_each(|file| self.removals.add(file));
        if !is_foreign {
            self.settle_rewrites(&applied);
        }
        // A checkpoint has no `commitInfo`, and its removals are of files that are long gone.
        let misses_a_file = applied.misses_a_file && info.is_some() && !applied.added.is_empty();
        let operation = info.as_ref().and_then(|info| info.rest.get("operation")?.as_str());
        let intent = match changes_data {
            _ if !is_foreign => applied.provenance.repeats.clone(),
            true => Some(Intent::of_change(operation.unwrap_or("change"))),
            false => Some(Intent::default()),
        };
        if let Some(intent) = intent.filter(|_| !applied.removed.is_empty() || misses_a_file) {
            let Applied { removed, added, .. } = &applied;
            if changes_data {
                removed.iter().for_each(|file| self.progress.note_deletion(file));
            }
            let version = self.version.unwrap_or(0);
            if intent.deletes_rows {
                let first = self.progress.deleting_versions.map_or(version, |(first, _)| first);
                self.progress.deleting_versions = Some((first, version));
            }
            self.note_foreign_commit(ForeignCommit {
                version,
                intent,
                misses_a_file,
                removed,
                added,
            });
        }
        applied
    }

    fn note_foreign_commit(&mut self, commit: ForeignCommit) {
        let rewrite = Arc::new(commit.join(&mut self.unsettled_rewrites));
        match rewrite.has_lost_results || rewrite.needs_proof() {
            true => self.unsettled_rewrites.push(rewrite),
            false => self.plain_deletions.push(rewrite),
        }
    }

    /// A commit of Lakebed's settles the rewrites that it names, that it has confirmed, or whose
    /// results it replaces. That does not hold for one that has lost results since.
    fn settle_rewrites(&mut self, commit: &Applied) {
        let Provenance { settles, results, .. } = &commit.provenance;
        let has_lost_results = |rewrite: &&Arc<ForeignRewrite>| {
            let has_changed = |proved: &ProvedResults| {
                proved.version == rewrite.version && proved.crc != rewrite.results_crc()
            };
            commit.removed.is_empty() && results.iter().any(has_changed)
        };
        let all = self.unsettled_rewrites.iter().chain(&self.plain_deletions);
        let damaged: Vec<_> =
            all.filter(has_lost_results).map(|one| Arc::new(one.with_lost_results())).collect();

        let confirmed = self.progress.number(CONFIRMED_VERSION_TXN);
        let removed = paths_of(&commit.removed);
        let is_unsettled = |rewrite: &Arc<ForeignRewrite>| {
            (Some(rewrite.version) > confirmed || rewrite.has_lost_results)
                && !settles.contains(&rewrite.version)
                && !rewrite.has_result_among(&removed)
        };
        self.unsettled_rewrites.retain(is_unsettled);
        self.plain_deletions.retain(is_unsettled);
        self.unsettled_rewrites.extend(damaged);
    }
}

/// Returns a number that no snapshot in this process has had, so that tables can share a cache.
pub(super) fn next_generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}
