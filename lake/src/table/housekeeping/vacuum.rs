//! Deletes the data files and deletion vectors that no reader can need any more.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures::TryStreamExt;
use lakebed_platform::Timestamp;
use object_store::ObjectMeta;
use object_store::path::Path;

use super::retention::{self, MIN_ORPHAN_AGE};
use super::{Cleaning, NEVER};
use crate::table::checkpoint::WITH_TOMBSTONES;
use crate::table::log::{self, Base};
use crate::table::reconciliation::{ActionBatch, NamedFile, actions_in_force, file_of, removed_at};
use crate::{DeletionVector, Error, Result, paths};

/// One vacuum deletes at most this many files, and leaves the rest to the next.
const MAX_DELETIONS: usize = 100_000;

/// The files that a log names. They are known by hashes, since there may be millions.
#[derive(Default)]
struct NamedFiles {
    hasher: RandomState,
    /// This goes by the last part of a file's name, since the log may spell its folder in several
    /// ways. A collision only keeps a file longer.
    needed_until: HashMap<u64, Timestamp>,
    /// The whole paths of the data files that only the log shows to be such, and not their names.
    oddly_named: HashSet<u64>,
    /// The files that had left the table by the cleaning's snapshot, by the same keys.
    replaced: HashSet<u64>,
    /// The parts of the checkpoint from which the log was read.
    base_parts: Vec<Path>,
}

/// What a listing of a table's folder has found.
pub(super) struct Listed {
    pub(super) chosen: Vec<Path>,
    /// The size of each file that has left the table.
    replaced: HashMap<u64, u64>,
    named: NamedFiles,
}

impl Listed {
    /// The size of the files that have left the table, but for the chosen ones.
    pub(super) fn bytes_left(&self) -> u64 {
        let chosen =
            self.chosen.iter().filter_map(|path| self.replaced.get(&self.named.key(path.as_ref())));
        self.replaced.values().sum::<u64>().saturating_sub(chosen.sum())
    }
}

impl NamedFiles {
    fn key(&self, path: &str) -> u64 {
        self.hasher.hash_one(path.rsplit('/').next())
    }

    fn add(&mut self, table: &Path, file: &NamedFile, until: Timestamp) {
        let vector = file.vector.map(|vector| match DeletionVector::new(table, vector) {
            DeletionVector::Stored { path, .. } => self.key(path.as_ref()),
            _ => self.key(&vector.path_or_inline_dv),
        });
        for key in vector.into_iter().chain([self.key(file.path)]) {
            let known = self.needed_until.entry(key).or_insert(until);
            *known = until.max(*known);
        }
        let path = paths::join(table, file.path);
        if !paths::is_data_file(table, &path) {
            self.oddly_named.insert(self.hasher.hash_one(&path));
        }
    }

    /// Whether an object is a data file or a deletion vector. Any other belongs to somebody else,
    /// and must not be vacuumed.
    fn is_data(&self, table: &Path, path: &Path) -> bool {
        let name = path.filename().unwrap_or_default();
        let is_vector = name.starts_with("deletion_vector_") && name.ends_with(".bin");
        let is_logged = self.oddly_named.contains(&self.hasher.hash_one(path));
        paths::is_data_file(table, path)
            || ((is_vector || is_logged) && paths::is_visible(table, path))
    }
}

impl Cleaning<'_> {
    /// Deletes the files that have been out of the table for `kept`, and old orphans. Returns when
    /// the next file can go.
    pub(super) async fn vacuum(&mut self, kept: Duration) -> Result<Timestamp> {
        let now = self.now;
        let mut next = NEVER;
        let mut count = 0;
        let is_expired = |object: &ObjectMeta, needed_until: Option<Timestamp>| {
            let as_orphan = || log::modified(object).after(kept.max(MIN_ORPHAN_AGE));
            let until = needed_until.unwrap_or_else(as_orphan);
            let is_expired = until <= now && count < MAX_DELETIONS;
            match is_expired {
                true => count += 1,
                false => next = next.min(until),
            }
            is_expired
        };
        let mut expired = self.data_files(kept, is_expired).await?;

        let spared = self.table.spare_icebergs_files(self.log.folder, &mut expired.chosen, kept);
        let next = next.min(Box::pin(spared).await?.unwrap_or(NEVER));
        self.delete(expired).await.map(|()| next)
    }

    pub(super) async fn delete(&self, listed: Listed) -> Result<()> {
        let bytes_left = listed.bytes_left();
        self.log.lake.delete_all(listed.chosen).await?;
        self.table.note_replaced_bytes(self.snapshot, bytes_left);
        Ok(())
    }

    /// Lists the data files and deletion vectors that `may_go` chooses. That is told until when the log
    /// needs each, if removed files are `kept` so long, or `None` for an orphan.
    pub(super) async fn data_files(
        &mut self,
        kept: Duration,
        mut may_go: impl FnMut(&ObjectMeta, Option<Timestamp>) -> bool,
    ) -> Result<Listed> {
        let named = loop {
            match self.named_files(kept).await {
                Ok(named) => break named,
                Err(error) => self.log.pass_over(error).await?,
            }
        };
        self.read_whole.insert(named.base_parts.clone());

        let mut objects = self.log.lake.store().list(Some(self.log.folder));
        let mut chosen = Vec::new();
        let mut replaced = HashMap::new();
        let confirmed = self.snapshot.files().filter(|file| file.version <= self.confirmed_version);
        let mut unseen: HashMap<_, _> =
            confirmed.map(|file| (file.path.as_ref(), file.size)).collect();
        while let Some(object) = objects.try_next().await? {
            if unseen.get(object.location.as_ref()) == Some(&object.size) {
                unseen.remove(object.location.as_ref());
            }
            let key = named.key(object.location.as_ref());
            if named.replaced.contains(&key) {
                replaced.insert(key, object.size);
            }
            let logged = named.needed_until.get(&key);
            if named.is_data(self.log.folder, &object.location) && may_go(&object, logged.copied())
            {
                chosen.push(object.location);
            }
        }
        // The files that would go may be the last copies of what such a file had.
        match unseen.into_keys().min().filter(|_| !chosen.is_empty()) {
            Some(path) => {
                Err(Error::unreadable(path, "it is missing, or has another size than the log says"))
            }
            None => Ok(Listed { chosen, replaced, named }),
        }
    }

    /// A removal counts only once it is confirmed, since one that is overwritten or undone leaves
    /// its file in the table.
    async fn named_files(&self, kept: Duration) -> Result<NamedFiles> {
        let folder = self.log.folder;
        let base = self.base_with_tombstones(kept).ok_or_else(|| self.log.lack_of_base())?;
        let latest = self.log.listing.latest().ok_or_else(|| log::broken(folder))?;
        let mut named = NamedFiles { base_parts: base.parts.to_vec(), ..NamedFiles::default() };
        let mut batches = actions_in_force(self.log.lake, folder, base, latest, WITH_TOMBSTONES);
        while let Some(ActionBatch { version, actions }) = batches.try_next().await? {
            for action in &actions {
                let Some(file) = file_of(action) else { continue };
                let is_gone = action.remove.is_some() && version <= self.confirmed_version;
                let until = if is_gone { removed_at(action).after(kept) } else { NEVER };
                named.add(folder, &file, until);
                if action.remove.is_some()
                    && Some(version) <= self.snapshot.version()
                    && self.snapshot.files.get(file.path).is_none()
                {
                    named.replaced.insert(named.key(file.path));
                }
            }
        }
        Ok(named)
    }

    /// Other engines' checkpoints forget a removal after the table's own retention. To know of
    /// older ones, the log must be read from further back.
    fn base_with_tombstones(&self, kept: Duration) -> Option<Base<'_>> {
        let remembered = retention::of_other_engines_tombstones(self.snapshot);
        let is_old_enough = |base: &Base| {
            let commit = base.version.and_then(|version| self.log.listing.commits.get(&version));
            commit.is_none_or(|commit| {
                self.now.since(commit.written) >= kept.saturating_sub(remembered)
            })
        };
        let mut bases = self.log.listing.bases();
        bases.retain(|base| base.version <= Some(self.confirmed_version));
        bases.iter().copied().rfind(is_old_enough).or(bases.first().copied())
    }
}
