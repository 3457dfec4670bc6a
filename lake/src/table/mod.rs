//! One topic's Delta table.
//!
//! Rows get there in this order: schema files, data files, the commit, and later its confirmation.
//! A crash before the commit leaves files that no commit names, and a crash after it leaves
//! progress that says what not to offer again.
//!
//! [`Table`] is the handle. It reads in [`loading`], writes in [`commit`], reads back in
//! [`confirmation`], and tidies up in [`housekeeping`]. [`rescue`] has what a repair needs, and
//! [`iceberg`] describes the same files to the engines that want that format.

mod actions;
mod change;
mod checkpoint;
mod commit;
mod compatibility;
mod confirmation;
mod current;
mod data_file;
mod deletions;
mod delta_schema;
mod description;
mod features;
mod field_ids;
mod file_index;
mod folder;
mod follower;
mod foreign_rewrite;
mod forgetting;
mod halt;
mod history;
mod housekeeping;
mod iceberg;
mod identity;
mod live_files;
mod loading;
mod log;
mod progress;
mod purge;
mod query_view;
mod reconciliation;
mod replaced;
mod rescue;
mod retype_request;
mod schema_files;
mod snapshot;
mod sound_log;
mod stats;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use change::{Append, Mend, Outcome, Rewrite};
pub use current::CurrentChange;
pub use data_file::DataFile;
pub use deletions::Deletion;
pub use description::Description;
pub use folder::TableFolder;
use follower::Follower;
pub use foreign_rewrite::ForeignRewrite;
pub use forgetting::Hidden;
pub use history::{AsOf, Commit};
pub use housekeeping::Orphan;
pub use iceberg::IcebergMetadata;
pub use identity::{Identity, TableRef};
use lakebed_protocol::{Position, TopicName};
use object_store::path::Path;
use parking_lot::RwLock;
pub use progress::Span;
pub use rescue::FileStamp;
pub use retype_request::{Retype, RetypeRequest};
pub use schema_files::SchemaFiles;
pub use snapshot::{BoundedFile, Snapshot};
use sound_log::DamagedCheckpoint;
pub use stats::{Appended, CurrentStats, Proofs, TableStats};
use tokio::time::Instant;

use crate::Lake;

/// A handle on one topic's table, shared by all in the process that read or write it.
#[derive(Debug)]
pub struct Table {
    lake: Lake,
    identity: Identity,
    epoch: u64,
    /// A current table has its one place. A topic's own table takes the first folder that is free.
    fixed_folder: Option<Path>,
    /// This lock is held across requests to the store, so that the handle commits one change at a
    /// time.
    state: tokio::sync::Mutex<State>,
    /// A copy of the state, for callers that must not wait for the store.
    published: RwLock<Published>,
    /// This lock is held during a publication, and while a vacuum asks which files Iceberg names.
    iceberg: tokio::sync::Mutex<iceberg::Publisher>,
    /// This lock is held while the requests to forget are read, which may be large.
    reading_requests: tokio::sync::Mutex<()>,
    /// Whether the topic has gone on in another table, so that this one's progress does not matter.
    is_left: bool,
}

#[derive(Debug)]
struct State {
    reference: Option<TableRef>,
    follower: Option<Follower>,
    is_paused: bool,
}

#[derive(Debug, Default)]
struct Published {
    snapshot: Option<TimedSnapshot>,
    confirmed: BTreeMap<i32, Position>,
    confirmed_version: Option<u64>,
    checkpoint: Option<u64>,
    /// The checkpoints that have failed to be read, and are still to be replaced.
    damaged_checkpoints: BTreeSet<DamagedCheckpoint>,
    uploads: u64,
    appended: Appended,
    proofs: Proofs,
    replaced: Option<replaced::Count>,
    hint: Option<String>,
    iceberg: Option<iceberg::Progress>,
    current: Option<CurrentStats>,
    forgetting: forgetting::Heard,
    /// The version up to which this process has followed other engines' deletions.
    followed_deletions: Option<u64>,
}

#[derive(Clone, Debug)]
struct TimedSnapshot {
    snapshot: Arc<Snapshot>,
    /// When the snapshot was last known to be the newest.
    read_at: Instant,
}

impl Table {
    /// Makes a handle that has read nothing yet. The first commit creates the table, unless `known`
    /// says which table it already is. Commits carry `epoch`, and fail once a commit with a higher
    /// one is in the log.
    pub fn new(lake: Lake, identity: Identity, known: Option<TableRef>, epoch: u64) -> Self {
        let state = State { reference: known, follower: None, is_paused: false };
        Self {
            lake,
            identity,
            epoch,
            fixed_folder: None,
            state: state.into(),
            published: Default::default(),
            iceberg: Default::default(),
            reading_requests: Default::default(),
            is_left: false,
        }
    }

    /// Makes it the handle on a table that its topic has left, and that is written only to forget rows.
    pub fn left(self) -> Self {
        Self { is_left: true, ..self }
    }

    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    pub fn topic(&self) -> &TopicName {
        &self.identity.topic
    }

    /// Which table it is, once that exists.
    pub async fn reference(&self) -> Option<TableRef> {
        self.state.lock().await.reference.clone()
    }

    /// The table as it was when it was last read or written.
    pub fn last_snapshot(&self) -> Option<Arc<Snapshot>> {
        self.published.read().snapshot.as_ref().map(|timed| timed.snapshot.clone())
    }

    /// The last version that is confirmed and leaves no hole.
    pub fn confirmed_version(&self) -> Option<u64> {
        self.published.read().confirmed_version
    }

    /// How many files this handle has begun to upload. Any of them may be an orphan.
    pub fn uploads(&self) -> u64 {
        self.published.read().uploads
    }

    /// The bound before which every entry of a partition is in a confirmed commit.
    pub fn confirmed(&self, partition: i32) -> Position {
        self.published.read().confirmed.get(&partition).copied().unwrap_or_default()
    }

    /// The table's totals, as of the last snapshot. The store gets no request.
    pub fn stats(&self) -> TableStats {
        let snapshot = self.last_snapshot().unwrap_or_default();
        let appended = self.appended();
        let proofs = self.published.read().proofs;
        let current = self.published.read().current;
        TableStats {
            current,
            hint: self.hint(),
            iceberg_version: self.iceberg_version(),
            replaced_bytes: self.replaced_bytes(&snapshot),
            ..TableStats::new(&snapshot, appended, proofs)
        }
    }

    /// What [`TableStats::hint`] says. Only this handle keeps it.
    pub fn hint(&self) -> Option<String> {
        self.published.read().hint.clone()
    }

    pub fn set_hint(&self, hint: Option<String>) {
        self.published.write().hint = hint;
    }

    /// Gives [`TableStats::current`] its value.
    pub fn set_current_stats(&self, stats: Option<CurrentStats>) {
        self.published.write().current = stats;
    }

    pub fn count_proved(&self, file: &DataFile) {
        let proofs = &mut self.published.write().proofs;
        proofs.files += 1;
        proofs.bytes += file.size;
    }

    pub fn count_failed_proof(&self) {
        self.published.write().proofs.failures += 1;
    }

    pub fn appended(&self) -> Appended {
        self.published.read().appended
    }
}
