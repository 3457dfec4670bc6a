//! Follows a table's log, and keeps track of which commits have been read back.
//!
//! Spark can overwrite a commit without an error. So a commit is *confirmed* only when it is found
//! unchanged some time after it was first seen, and the log is replayed from before the oldest
//! commit that may be unconfirmed. A commit that is gone then shows as a hole before the next.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use lakebed_protocol::Position;
use object_store::path::Path;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::log::{self, Base, Listing};
use super::progress::CHECKED_TXN;
use super::{Snapshot, Span, actions};
use crate::{Error, Lake, Result};

const CONCURRENT_READS: usize = 16;

#[derive(Debug)]
pub(super) struct Follower {
    pub(super) snapshot: Arc<Snapshot>,
    /// The size of the snapshot's last commit.
    last_size: Option<u64>,
    unconfirmed: VecDeque<SeenCommit>,
    /// For each partition, the bound before which all entries are in confirmed commits.
    pub(super) confirmed: BTreeMap<i32, Position>,
    /// The last version that is confirmed and leaves no hole.
    pub(super) checked: Option<u64>,
}

#[derive(Debug)]
struct SeenCommit {
    version: u64,
    id: String,
    digest: [u8; 32],
    seen: Instant,
    spans: Vec<Span>,
    files: Vec<String>,
    /// How far each partition that it touches is unbroken after it.
    unbroken: Vec<(i32, Position)>,
    leaves_holes: bool,
}

/// What reading a commit back has shown.
pub(super) enum Verdict {
    Confirmed,
    Replaced,
    /// One of its files is missing, or has another size.
    Incomplete {
        spans: Vec<Span>,
        files: Vec<String>,
    },
}

impl Follower {
    pub(super) async fn load(lake: &Lake, folder: &Path) -> Result<Self> {
        let listing = Listing::read(lake, folder, 0).await?;
        let bases = listing.bases();
        let Some(&newest) = bases.last() else {
            return Err(Error::unreadable(
                log::folder(folder),
                "commits are missing, and no checkpoint covers them",
            ));
        };
        let follower = Self::replay(lake, folder, newest, &listing).await?;
        let checked = follower.snapshot.progress.number(CHECKED_TXN);
        let base = bases.iter().rfind(|base| base.version <= checked).unwrap_or(&bases[0]);
        if base.version == newest.version {
            Ok(follower)
        } else {
            Self::replay(lake, folder, *base, &listing).await
        }
    }

    async fn replay(lake: &Lake, folder: &Path, base: Base<'_>, listing: &Listing) -> Result<Self> {
        let generation = super::next_generation();
        let mut snapshot = Snapshot {
            folder: folder.clone(),
            version: base.version,
            generation,
            ..Snapshot::default()
        };
        for part in base.parts {
            snapshot.apply(log::read_checkpoint_part(lake, part).await?);
        }
        let mut follower = Self {
            confirmed: snapshot
                .progress
                .partitions()
                .map(|partition| (partition, snapshot.end(partition)))
                .collect(),
            snapshot: Arc::new(snapshot),
            last_size: base.version.and_then(|version| listing.commits.get(&version).copied()),
            unconfirmed: VecDeque::new(),
            checked: base.version,
        };
        follower.read_commits(lake, listing).await?;
        Ok(follower)
    }

    /// Applies the commits since the snapshot. Returns false if the log is no longer the one that
    /// the snapshot came from, and must be loaded again.
    pub(super) async fn catch_up(&mut self, lake: &Lake) -> Result<bool> {
        let Some(version) = self.snapshot.version else { return Ok(false) };
        let listing = Listing::read(lake, &self.snapshot.folder, version).await?;
        let continues =
            listing.commits.get(&version).is_some_and(|size| Some(*size) == self.last_size)
                && listing.latest() == Some(version + listing.commits.len() as u64 - 1);
        if continues {
            self.read_commits(lake, &listing).await?;
        }
        Ok(continues)
    }

    async fn read_commits(&mut self, lake: &Lake, listing: &Listing) -> Result<()> {
        let folder = self.snapshot.folder.clone();
        let versions = self.next_version()..listing.latest().map_or(0, |latest| latest + 1);
        let paths = stream::iter(versions).map(|version| log::commit_path(&folder, version));
        let mut commits =
            paths.map(|path| async move { lake.get(&path).await }).buffered(CONCURRENT_READS);
        while let Some(content) = commits.next().await {
            self.apply(&content?, lake.platform.clock.instant())?;
        }
        Ok(())
    }

    pub(super) fn next_version(&self) -> u64 {
        self.snapshot.version.map_or(0, |version| version + 1)
    }

    /// Applies the next commit.
    pub(super) fn apply(&mut self, content: &[u8], now: Instant) -> Result<()> {
        let version = self.next_version();
        let unreadable =
            |error| Error::unreadable(log::commit_path(&self.snapshot.folder, version), error);
        let actions = actions::parse(content).map_err(unreadable)?;
        let mut files: Vec<_> =
            actions.iter().filter_map(|action| Some(action.add.as_ref()?.path.clone())).collect();

        let snapshot = Arc::make_mut(&mut self.snapshot);
        let provenance = snapshot.apply(actions);
        (snapshot.version, self.last_size) = (Some(version), Some(content.len() as u64));
        files.retain(|_| !provenance.adds.is_empty());
        // The commits since one that is voided no longer show that anything after it is safe.
        for void in &provenance.voids {
            for earlier in &mut self.unconfirmed {
                let bounds = earlier
                    .unbroken
                    .iter_mut()
                    .filter(|(partition, _)| *partition == void.partition);
                bounds.for_each(|(_, bound)| *bound = void.from.min(*bound));
                earlier.leaves_holes = true;
            }
        }
        let touched = provenance.adds.iter().chain(&provenance.voids).map(|span| span.partition);
        self.unconfirmed.push_back(SeenCommit {
            unbroken: touched
                .map(|partition| (partition, snapshot.wanted(partition).start))
                .collect(),
            leaves_holes: snapshot.progress.has_holes(),
            digest: Sha256::digest(content).into(),
            id: provenance.id,
            spans: provenance.adds,
            seen: now,
            version,
            files,
        });

        // What its writer had read back needs no second reading.
        let checked = snapshot.progress.number(CHECKED_TXN);
        while self.unconfirmed.front().is_some_and(|commit| Some(commit.version) <= checked) {
            self.confirm_oldest();
        }
        Ok(())
    }

    pub(super) fn has_commit(&self, id: &str) -> bool {
        self.unconfirmed.iter().any(|commit| commit.id == id)
    }

    /// When the oldest unconfirmed commit has stood for `age`.
    pub(super) fn next_confirmation(&self, age: Duration) -> Option<Instant> {
        self.unconfirmed.front().map(|commit| commit.seen + age)
    }

    /// Reads the oldest unconfirmed commit back, with the sizes of its files.
    pub(super) async fn read_back(&mut self, lake: &Lake) -> Result<Verdict> {
        let Some(commit) = self.unconfirmed.front() else { return Ok(Verdict::Confirmed) };
        let folder = &self.snapshot.folder;
        let content = lake.get_if_present(&log::commit_path(folder, commit.version)).await?;
        if content.is_none_or(|content| Sha256::digest(content)[..] != commit.digest) {
            return Ok(Verdict::Replaced);
        }
        // A file that has left the table since was merged, or its rows were deleted.
        for file in commit.files.iter().filter_map(|path| self.snapshot.files.get(path)) {
            if lake.size_if_present(&file.path).await? != Some(file.size) {
                return Ok(Verdict::Incomplete {
                    spans: commit.spans.clone(),
                    files: commit.files.clone(),
                });
            }
        }
        lake.settle(&log::folder(folder)).await?;
        self.confirm_oldest();
        Ok(Verdict::Confirmed)
    }

    fn confirm_oldest(&mut self) {
        let Some(commit) = self.unconfirmed.pop_front() else { return };
        self.confirmed.extend(commit.unbroken);
        if !commit.leaves_holes {
            self.checked = Some(commit.version);
        }
    }
}
