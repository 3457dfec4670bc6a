//! Takes messages that are forgotten or deleted out of the compacted view.

use std::sync::Arc;

use lakebed_lake::{Forgotten, RowId};
use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::{MAX_INFLATED_BYTES, Malformed, Position};
use lakebed_reader::{ColdRead, SNAPSHOT_AGE};

use super::view::{View, ViewWriter};
use super::{Compaction, DERIVED, Record};
use crate::Result;
use crate::log::LastMessage;

const READ_BYTES: usize = 1 << 20;

pub(crate) type RowTest = Arc<dyn Fn(RowId) -> bool + Send + Sync>;

/// Also takes out what is left of the messages that a compaction has masked, whose rows may be gone too.
fn erased(
    entry: StoredEntry,
    partition: i32,
    is_gone: &dyn Fn(RowId) -> bool,
) -> std::result::Result<Option<StoredEntry>, Malformed> {
    let position = entry.position;
    entry.erasing(|index| is_gone(RowId::new(partition, position, index)), MAX_INFLATED_BYTES)
}

impl Compaction {
    /// Reads the view from `from` on, without the messages that it still has of a request to forget.
    /// Where it has no view, it reads nothing.
    pub(crate) async fn read(&self, from: Position, max_bytes: usize) -> Result<ColdRead> {
        let read = self.read_stored(from, max_bytes).await?;
        let Some(hidden) = self.hidden().await? else { return Ok(read) };
        let partition = self.log.name.index;
        let shown = |entry: StoredEntry| match hidden.touches(partition, entry.position) {
            true => erased(entry, partition, &|row| hidden.has_row(row)).transpose(),
            false => Some(Ok(entry)),
        };
        let entries =
            read.entries.into_iter().filter_map(shown).collect::<std::result::Result<_, _>>()?;
        Ok(ColdRead { entries, end: read.end })
    }

    /// The last message that [`Self::read`] gives of `view`. A reader would wait forever for a hidden one.
    pub(crate) async fn last_shown(&self, view: &View) -> Result<Option<LastMessage>> {
        let is_hidden = |hidden: Arc<Forgotten>| {
            view.last.is_some_and(|last| hidden.touches(self.log.name.index, last.position))
        };
        if !self.hidden().await?.is_some_and(is_hidden) {
            return Ok(view.last);
        }
        for first in view.blocks.iter().rev() {
            if let Some(last) = self.read(*first, usize::MAX).await?.entries.last() {
                return LastMessage::of(last).map(Some);
            }
        }
        Ok(None)
    }

    /// While no request is pending, the view is read without a look at the lake.
    async fn hidden(&self) -> Result<Option<Arc<Forgotten>>> {
        let context = &self.log.context;
        match context.is_forgetting() {
            true => Ok(Some(context.cold().table().hidden(SNAPSHOT_AGE).await?.rows)),
            false => Ok(None),
        }
    }

    pub(crate) fn has_record(&self) -> bool {
        self.state.lock().record.is_some()
    }

    /// Writes the view again if it has anything of these messages, and deletes all others in the lake.
    pub(crate) async fn erase(&self, is_gone: RowTest) -> Result<()> {
        let _working = self.working.lock().await;
        self.state.lock().is_settled = false;
        if let Some(view) = self.view()
            && self.has_any(&view, &is_gone).await?
        {
            // The ledger of a compaction that runs is not taken for an orphan.
            self.state.lock().is_running = true;
            let replaced = async {
                let view = Some(Arc::new(self.copy_without(&view, &is_gone).await?));
                self.save(Some(Record { view })).await
            };
            let replaced = replaced.await;
            self.state.lock().is_running = false;
            replaced?;
        }
        self.settle().await
    }

    async fn has_any(&self, view: &View, is_gone: &RowTest) -> Result<bool> {
        let mut from = Position::START;
        while from < view.horizon {
            if self.read_erased(&mut from, is_gone).await?.1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn copy_without(&self, view: &View, is_gone: &RowTest) -> Result<View> {
        let shared = &self.log.context.shared;
        let id = shared.next_id()? | DERIVED;
        let copy = async {
            let ledger = shared.bookie.create_ledger(id).await?;
            let arrivals = view.arrivals.clone();
            let mut copy =
                ViewWriter::new(&self.log, ledger, view.horizon, view.next_expiry, arrivals);
            let mut from = Position::START;
            while from < view.horizon {
                for entry in self.read_erased(&mut from, is_gone).await?.0 {
                    copy.push(&entry).await?;
                }
            }
            copy.finish().await
        };
        let copy = copy.await;
        if copy.is_err() {
            shared.bookie.delete_ledger(id).await?;
        }
        copy
    }

    /// The next entries as they are to be, and whether that differs from how they are.
    async fn read_erased(
        &self,
        from: &mut Position,
        is_gone: &RowTest,
    ) -> Result<(Vec<StoredEntry>, bool)> {
        let ColdRead { entries, end } = self.read_stored(*from, READ_BYTES).await?;
        *from = end;
        let (partition, is_gone) = (self.log.name.index, is_gone.clone());
        let erase_all = move || {
            let each =
                entries.iter().map(|entry| erased(entry.clone(), partition, &*is_gone).transpose());
            let left = each.flatten().collect::<std::result::Result<Vec<_>, _>>()?;
            let has_changed = left != entries;
            Ok((left, has_changed))
        };
        self.log.context.shared.platform.background(erase_all).await
    }
}
