//! Checkpoints, log clean-up and vacuum. None of them commits.
//!
//! None goes past the confirmed version either. A later commit may yet turn out to be overwritten
//! or bad, and mending that takes the log before it and the files that it has removed.

mod checkpointing;
mod erasure;
mod log_cleanup;
pub(super) mod retention;
mod vacuum;

use std::collections::BTreeSet;
use std::time::Duration;

pub use erasure::Orphan;
use lakebed_platform::Timestamp;
use object_store::path::Path;

use super::sound_log::SoundLog;
use super::{Snapshot, Table, checkpoint};
use crate::Result;

const NEVER: Timestamp = Timestamp(u64::MAX);

impl Table {
    /// Deletes old log files, files that left the table over `vacuum_after` ago, and orphans.
    /// Returns when the next of those that are left can go.
    pub async fn clean(&self, vacuum_after: Duration) -> Result<Option<Timestamp>> {
        let snapshot = self.writable_snapshot().await?;
        let Some(mut cleaning) = self.begin_cleaning(&snapshot).await? else { return Ok(None) };
        let next = cleaning.run(retention::of_removed_files(&snapshot, vacuum_after)).await;
        self.note_damage(cleaning.log.damaged);
        Ok(Some(next?).filter(|next| *next < NEVER))
    }

    /// Lists the table as a vacuum does, to make [`replaced_bytes`](super::TableStats) known.
    pub async fn count_replaced_files(&self, vacuum_after: Duration) -> Result<()> {
        let is_unknown = |snapshot: &Snapshot| self.replaced_bytes(snapshot).is_none();
        let Some(snapshot) = self.last_snapshot().filter(|last| is_unknown(last)) else {
            return Ok(());
        };
        let Some(mut cleaning) = self.begin_cleaning(&snapshot).await? else { return Ok(()) };
        let kept = retention::of_removed_files(&snapshot, vacuum_after);
        let listed = cleaning.data_files(kept, |_, _| false).await?;
        // A vacuum that has ended meanwhile has made a later count.
        if is_unknown(&snapshot) {
            self.note_replaced_bytes(&snapshot, listed.bytes_left());
        }
        Ok(())
    }

    /// For a deletion `snapshot` must be writable, as the feature `vacuumProtocolCheck` asks.
    async fn begin_cleaning<'a>(&'a self, snapshot: &'a Snapshot) -> Result<Option<Cleaning<'a>>> {
        let Some(confirmed_version) = self.confirmed_version() else { return Ok(None) };
        Ok(Some(Cleaning {
            table: self,
            log: SoundLog::whole(&self.lake, &snapshot.folder).await?,
            now: self.lake.platform.clock.now(),
            snapshot,
            confirmed_version,
            read_whole: BTreeSet::new(),
        }))
    }
}

/// What the vacuum and the log's clean-up of one [`Table::clean`] both go by.
struct Cleaning<'a> {
    table: &'a Table,
    log: SoundLog<'a>,
    now: Timestamp,
    snapshot: &'a Snapshot,
    confirmed_version: u64,
    /// The parts of each checkpoint that has been read to its end.
    read_whole: BTreeSet<Vec<Path>>,
}

impl Cleaning<'_> {
    async fn run(&mut self, files_kept: Duration) -> Result<Timestamp> {
        let next_file = self.vacuum(files_kept).await?;
        // Other engines begin at the newest checkpoint. A handle that follows the log never reads
        // it, and so would not notice its damage.
        while !self.is_base_sound(u64::MAX).await? {}
        Ok(next_file.min(self.clean_log().await?))
    }

    /// Reads all of the newest base from which `version` can be reached. If it is damaged, the log
    /// is left without it.
    async fn is_base_sound(&mut self, version: u64) -> Result<bool> {
        let parts = self.log.base_for(Some(version))?.parts.to_vec();
        if !self.read_whole.contains(&parts)
            && let Err(error) = checkpoint::check(self.log.lake, &parts).await
        {
            return self.log.pass_over(error).await.map(|()| false);
        }
        self.read_whole.insert(parts);
        Ok(true)
    }
}
