//! Keeps one table in shape. Each run does these jobs, in this order, where they are due:
//!
//! 1. It records the partitions' floors in the log.
//! 2. It deletes the rows before those floors, and merges small files ([`rewriting`]).
//! 3. It writes a checkpoint, cleans the log and vacuums ([`cleaning`]).

mod cleaning;
mod expiry;
mod merge_plan;
mod rewriting;

use std::collections::BTreeMap;

pub(crate) use cleaning::Cleaning;
use lakebed_lake::Rewrite;
use lakebed_platform::Platform;
use lakebed_policies::Effective;
use lakebed_protocol::Position;
use lakebed_reader::TableReader;
pub(crate) use merge_plan::{MAX_FILES as MAX_MERGED_FILES, longest_merge};
use rewriting::Rewriting;

use crate::{CommitGuard, Error, Result};

/// Each job reserves this much memory beside its files, which also bounds how many run at once.
pub(crate) const WORKING_BYTES: usize = 8 << 20;

/// The upkeep of one table. Its owner decides when it runs.
#[derive(Debug)]
pub struct Upkeep {
    reader: TableReader,
    rewriting: Rewriting,
    cleaning: Cleaning,
}

impl Upkeep {
    pub fn new(platform: Platform, reader: TableReader) -> Self {
        Self {
            rewriting: Rewriting::new(platform.clone(), reader.clone()),
            cleaning: Cleaning::new(platform),
            reader,
        }
    }

    /// Does all that is due. If nothing is, the lake gets no request. `floors` are the bounds
    /// before which each partition's entries have expired.
    pub async fn run(
        &mut self,
        guard: &dyn CommitGuard,
        policies: &Effective,
        mut floors: BTreeMap<i32, Position>,
    ) -> Result<()> {
        let table = self.reader.table();
        let Some(known) = table.last_snapshot().filter(|known| known.version().is_some()) else {
            return Ok(());
        };
        floors.retain(|partition, floor| *floor > known.floor(*partition));
        if !floors.is_empty() {
            guard.prepare_commit().await?;
            table.rewrite(&Rewrite { floors, ..Rewrite::default() }).await?;
        }
        // A failed rewrite is reported only afterwards, or one bad file would stop checkpoints too.
        let rewritten = self.rewriting.run(guard, policies).await;
        if policies.has_upkeep
            && let Err(error) = self.cleaning.run(table, policies.vacuum_after).await
        {
            return Err(self.as_finding_if_data_file(error));
        }
        rewritten.and_then(|()| self.rewriting.check_nothing_is_left_undone(policies))
    }

    /// A finding keeps the topic halted, although the next cleaning has nothing to delete, and passes.
    fn as_finding_if_data_file(&self, error: Error) -> Error {
        let Error::Lake(lakebed_lake::Error::Unreadable { path, reason }) = &error else {
            return error;
        };
        let table = self.reader.table().last_snapshot().unwrap_or_default();
        if !table.files().any(|file| file.path.as_ref() == path) {
            return error;
        }
        let damage = lakebed_reader::Error::File { path: path.clone(), reason: reason.clone() };
        self.reader.report(&table, damage).into()
    }

    /// Whether the last run found nothing to rewrite among the confirmed files, now or later.
    pub fn is_settled(&self) -> bool {
        self.rewriting.is_settled()
    }
}
