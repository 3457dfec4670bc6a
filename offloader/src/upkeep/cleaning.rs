//! Decides when a table gets a checkpoint, and when its log is cleaned and its files are vacuumed.
//!
//! A cleaning lists the whole table, so it waits until there may be something to delete.

use std::time::Duration;

use lakebed_lake::Table;
use lakebed_platform::{MemoryPool, MemoryUse, Platform, Timestamp};
use tokio::time::Instant;

use super::WORKING_BYTES;
use crate::Result;

const MAX_INTERVAL: Duration = Duration::from_hours(6);
/// Without this limit, a server that is restarted every few hours would never clean.
const MAX_WAIT_FOR_FIRST: Duration = Duration::from_hours(1);

#[derive(Debug)]
pub(crate) struct Cleaning {
    platform: Platform,
    memory: MemoryPool,
    started: Instant,
    last: Option<LastCleaning>,
}

#[derive(Debug)]
struct LastCleaning {
    at: Instant,
    inputs: CleaningInputs,
    /// When the first of the files that it had to keep may be deleted.
    next_expiry: Option<Timestamp>,
}

/// All that decides, beside the time, which of a table's files may be deleted.
#[derive(Debug, PartialEq, Eq)]
struct CleaningInputs {
    confirmed_version: Option<u64>,
    /// An upload may leave an orphan, of which no version of the table tells.
    uploads: u64,
    vacuum_after: Duration,
}

impl Cleaning {
    pub(crate) fn new(platform: Platform) -> Self {
        let memory = platform.memory.pool(MemoryUse::Upkeep);
        let started = platform.clock.instant();
        Self { platform, memory, started, last: None }
    }

    pub(crate) async fn run(&mut self, table: &Table, vacuum_after: Duration) -> Result<()> {
        if table.is_checkpoint_due() {
            let _memory = self.memory.reserve(WORKING_BYTES).await;
            table.checkpoint(vacuum_after).await?;
        }
        let inputs = CleaningInputs {
            confirmed_version: table.confirmed_version(),
            uploads: table.uploads(),
            vacuum_after,
        };
        if self.is_due(&inputs) {
            let _memory = self.memory.reserve(WORKING_BYTES).await;
            let next_expiry = table.clean(vacuum_after).await?;
            self.last =
                Some(LastCleaning { at: self.platform.clock.instant(), inputs, next_expiry });
        }
        Ok(())
    }

    fn is_due(&self, inputs: &CleaningInputs) -> bool {
        let clock = &self.platform.clock;
        let interval = (inputs.vacuum_after / 4).min(MAX_INTERVAL);
        let Some(last) = &self.last else {
            return clock.instant() - self.started >= interval.min(MAX_WAIT_FOR_FIRST);
        };
        let has_expired = last.next_expiry.is_some_and(|expiry| expiry <= clock.now());
        (has_expired || last.inputs != *inputs) && clock.instant() - last.at >= interval
    }
}
