//! Which of a partition's entries the offloader may take.

use std::ops::Range;

use lakebed_policies::Threshold;
use lakebed_protocol::Position;
use lakebed_protocol::entry::StoredEntry;

use super::Partition;
use crate::{Error, Result};

impl Partition {
    /// A start of `range`, as far as `threshold` makes it due. Without one, all is.
    pub(crate) async fn read_due(
        &self,
        range: Range<Position>,
        threshold: Option<Threshold>,
        max_bytes: usize,
    ) -> Result<Vec<StoredEntry>> {
        let now = self.context.shared.platform.clock.now();
        let (entries, bytes_from_ledger_start) = {
            let chain = self.chain.read();
            let Some((ledger, ids)) = chain.within(range).next() else { return Ok(Vec::new()) };
            let entries = Position::new(ledger.id, ids.start)..Position::new(ledger.id, ids.end);
            if !ledger.is_warm {
                let problem = format!(
                    "the table has lost the entries from {}, whose warm copy is gone",
                    entries.start
                );
                return Err(Error::Conflict(problem));
            }
            let bytes = chain.bytes_in(ledger.positions().start..Position::END);
            // Not even the ledger's first entry would be due: no need to read.
            if threshold
                .is_some_and(|threshold| !threshold.is_due(bytes, now.since(ledger.created)))
            {
                return Ok(Vec::new());
            }
            (entries, bytes)
        };
        let stamped = self.read_warm(entries, max_bytes).await?;
        let due = stamped.into_iter().take_while(|(stamp, entry)| {
            let bytes_to_end = bytes_from_ledger_start - stamp.bytes + entry.bytes.len() as u64;
            threshold
                .is_none_or(|threshold| threshold.is_due(bytes_to_end, now.since(stamp.appended)))
        });
        Ok(due.map(|(_, entry)| entry).collect())
    }
}
