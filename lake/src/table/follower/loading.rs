//! Makes a follower from a log: from the newest checkpoint that can be read and has nothing
//! unconfirmed behind it, and the commits since.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::path::Path;

use super::Follower;
use crate::table::log::{Base, Listing};
use crate::table::progress::CONFIRMED_VERSION_TXN;
use crate::table::replaced::Removals;
use crate::table::snapshot::next_generation;
use crate::table::sound_log::SoundLog;
use crate::table::{Snapshot, checkpoint};
use crate::{Lake, Result};

impl Follower {
    pub(in crate::table) async fn load(lake: &Lake, folder: &Path) -> Result<Self> {
        let mut log = SoundLog::reaching(lake, folder, None).await?;
        let mut follower = Self::replay_from_before(&mut log, Some(u64::MAX)).await?;
        let checkpoint = follower.checkpoint;
        let confirmed_version = follower.snapshot.progress.number(CONFIRMED_VERSION_TXN);
        if checkpoint > confirmed_version {
            log.list_whole().await?;
            follower = Self::replay_from_before(&mut log, confirmed_version).await?;
        }
        Ok(Self { checkpoint, damaged_checkpoints: log.damaged, ..follower })
    }

    /// Replays from the newest sound base that is not after `version`, or else from the oldest.
    async fn replay_from_before(log: &mut SoundLog<'_>, version: Option<u64>) -> Result<Self> {
        loop {
            let base = log.listing.base_for(version).or(log.listing.bases().first().copied());
            let base = base.ok_or_else(|| log.lack_of_base())?;
            match Self::replay(log.lake, log.folder, base, &log.listing).await {
                Ok(follower) => return Ok(follower),
                Err(error) => log.pass_over(error).await?,
            }
        }
    }

    async fn replay(lake: &Lake, folder: &Path, base: Base<'_>, listing: &Listing) -> Result<Self> {
        let generation = next_generation();
        let mut snapshot = Snapshot {
            folder: folder.clone(),
            version: base.version,
            generation,
            removals: Removals::since(base.version),
            ..Snapshot::default()
        };
        let mut batches = checkpoint::read(lake, base.parts, checkpoint::STATE);
        while let Some(actions) = batches.try_next().await? {
            snapshot.apply(actions);
        }
        let mut follower = Self {
            confirmed: snapshot
                .progress
                .partitions()
                .map(|partition| (partition, snapshot.wanted(partition).start))
                .collect(),
            snapshot: Arc::new(snapshot),
            last_size: base.version.and_then(|version| Some(listing.commits.get(&version)?.size)),
            unconfirmed: VecDeque::new(),
            confirmed_version: base.version,
            checkpoint: base.version,
            damaged_checkpoints: Vec::new(),
        };
        follower.read_commits(lake, listing).await?;
        Ok(follower)
    }
}
