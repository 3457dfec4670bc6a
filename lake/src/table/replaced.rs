//! How many bytes wait for the vacuum, in files that merges and deletions have replaced.
//!
//! Only a listing tells which of those files are still there. So each vacuum counts what it leaves,
//! and the removals of later commits are added to that.

use super::{DataFile, Snapshot, Table};

/// What the commits that a snapshot has applied have taken out of the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Removals {
    /// The version of the checkpoint that those commits follow, or `None` if they are the whole log.
    checkpoint: Option<u64>,
    bytes: u64,
}

/// What the store had of the files that had left the table by some snapshot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    removals: Removals,
    bytes: u64,
}

impl Removals {
    pub(super) fn since(checkpoint: Option<u64>) -> Self {
        Self { checkpoint, bytes: 0 }
    }

    pub(super) fn add(&mut self, file: &DataFile) {
        self.bytes = self.bytes.saturating_add(file.size);
    }

    /// How many bytes wait after these removals, unless that takes a new count.
    fn bytes_waiting(self, count: Option<Count>) -> Option<u64> {
        match count {
            Some(count) if count.removals.checkpoint == self.checkpoint => {
                Some(count.bytes.saturating_add(self.bytes.saturating_sub(count.removals.bytes)))
            }
            _ => (self == Self::default()).then_some(0),
        }
    }
}

impl Table {
    pub(super) fn replaced_bytes(&self, snapshot: &Snapshot) -> Option<u64> {
        snapshot.removals.bytes_waiting(self.published.read().replaced)
    }

    /// Has later removals added to the figure. Returns false if there is none, until
    /// [`Self::count_replaced_files`] or a vacuum has made one.
    pub fn keep_counting_replaced_files(&self) -> bool {
        let published = &mut *self.published.write();
        let Some(last) = &published.snapshot else { return true };
        let removals = last.snapshot.removals;
        let bytes = removals.bytes_waiting(published.replaced);
        published.replaced = bytes.map(|bytes| Count { removals, bytes });
        bytes.is_some()
    }

    pub(super) fn note_replaced_bytes(&self, snapshot: &Snapshot, bytes: u64) {
        self.published.write().replaced = Some(Count { removals: snapshot.removals, bytes });
    }

    /// Gives the figure up, as a process must that does not see the table's vacuums.
    pub fn stop_counting_replaced_files(&self) {
        self.published.write().replaced = None;
    }
}
