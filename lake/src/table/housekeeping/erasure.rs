//! Ends a table's past: all that its confirmed version does not need, whatever any retention says.
//!
//! A row that has left the table is still in the file that was replaced, and its values may be that
//! file's bounds in the log, in checkpoints and in Iceberg's manifests.

use std::sync::Arc;
use std::time::Duration;

use lakebed_platform::Timestamp;
use object_store::ObjectMeta;

use super::retention::MIN_ORPHAN_AGE;
use super::{Cleaning, NEVER};
use crate::table::{DataFile, Table, log};
use crate::{Error, Result, paths};

/// A data file that the log does not name. Some writer may be about to commit it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Orphan {
    pub file: Arc<DataFile>,
    pub written: Timestamp,
}

impl Table {
    /// Leaves the confirmed version as the table's oldest, and returns the orphans that a vacuum would
    /// spare. Writes that were broken off before `settled` are deleted too.
    pub async fn erase_history(
        &self,
        has_iceberg: bool,
        settled: Timestamp,
    ) -> Result<Vec<Orphan>> {
        let Some(first_kept) = self.confirmed_version() else { return Ok(Vec::new()) };
        self.checkpoint_of(first_kept, Duration::ZERO).await?;
        Box::pin(self.erase_icebergs_history(has_iceberg)).await?;

        let snapshot = self.writable_snapshot().await?;
        let Some(mut cleaning) = self.begin_cleaning(&snapshot).await? else {
            return Ok(Vec::new());
        };
        let orphans = cleaning.erase(first_kept).await;
        self.note_damage(cleaning.log.damaged);
        self.lake.delete_unfinished(&snapshot.folder, settled).await?;
        orphans
    }

    /// Deletes those of `files` that no commit has added since they were found.
    pub async fn delete_orphans(&self, files: Vec<Arc<DataFile>>) -> Result<()> {
        let table = self.writable_snapshot().await?;
        let orphans = files.iter().filter(|file| table.files.get(&file.log_path).is_none());
        self.lake.delete_all(orphans.map(|file| file.path.clone()).collect()).await
    }
}

impl Cleaning<'_> {
    async fn erase(&mut self, first_kept: u64) -> Result<Vec<Orphan>> {
        let (now, folder) = (self.now, self.log.folder);
        let mut orphans = Vec::new();
        let may_go = |object: &ObjectMeta, needed_until: Option<Timestamp>| {
            let written = log::modified(object);
            let is_young_orphan = needed_until.is_none() && now.since(written) < MIN_ORPHAN_AGE;
            if is_young_orphan && paths::is_data_file(folder, &object.location) {
                let file = DataFile::stray(folder, object.clone());
                orphans.extend(file.map(|file| Orphan { file: file.into(), written }));
            }
            !is_young_orphan && needed_until != Some(NEVER)
        };
        let replaced = self.data_files(Duration::ZERO, may_go).await?;
        self.delete(replaced).await?;

        let has_checkpoint = self.log.base_for(Some(first_kept))?.version == Some(first_kept);
        if !has_checkpoint || !self.delete_log_before(first_kept).await? {
            let path = log::checkpoint_path(folder, first_kept);
            return Err(Error::unreadable(path, "it is damaged, and so cannot stand for the log"));
        }
        Ok(orphans)
    }
}
