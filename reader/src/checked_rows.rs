//! Reads one data file from the store and rebuilds its entries, in one pass.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::error::ArrowError;
use lakebed_formatter::{Columns, rebuild_each};
use lakebed_lake::{DataFile, RowId, Snapshot, row_ids, row_positions};
use lakebed_platform::{Reservation, Workspace};
use tokio::sync::SemaphorePermit;

use crate::cache::MAX_FILE_CHECKS;
use crate::error::decoding;
use crate::window::FileBatch;
use crate::{Error, FileRows, Result, TableReader};

const LARGE_ROW_BYTES: usize = 2 << 20;
/// Lakebed ends a row group at about this size, as it is stored.
const OWN_ROW_GROUP_BYTES: u64 = 16 << 20;
/// However large a file is, and however slowly it comes, others are checked beside it.
const MAX_TURNS_OF_A_CHECK: u64 = MAX_FILE_CHECKS as u64 / 3;

/// A file's rows. If the last call of [`Self::next`] succeeds, the file has the positions that it
/// was written with, and every entry that has all its rows together has passed its checksum.
pub struct CheckedRows<'a> {
    reader: &'a TableReader,
    table: &'a Snapshot,
    file: Arc<DataFile>,
    rows: FileRows,
    /// The rows of the last entry so far, which may go on in the next batch.
    open_entry: Vec<RecordBatch>,
    /// The memory covers an open entry of up to this size.
    room_for_entry: usize,
    memory: Option<Reservation>,
    _turn: Option<SemaphorePermit<'a>>,
}

/// A check fetches each row group before it reserves memory, so that a store which hangs holds none of
/// the workspace. So the turns bound what is fetched: all of them stand for the workspace's size, or
/// for three row groups if those are larger.
fn turns_for(file: &DataFile, workspace: &Workspace) -> u32 {
    let largest_group = if file.seal.is_some() { OWN_ROW_GROUP_BYTES } else { u64::MAX };
    let bytes_per_turn = workspace.capacity().div_ceil(MAX_FILE_CHECKS) as u64;
    file.size.min(largest_group).div_ceil(bytes_per_turn).clamp(1, MAX_TURNS_OF_A_CHECK) as u32
}

impl TableReader {
    /// The file need not be in `table`, which gives its columns and schemas.
    pub async fn checked_rows_of<'a>(
        &'a self,
        table: &'a Snapshot,
        file: &Arc<DataFile>,
        columns: &Columns,
    ) -> Result<CheckedRows<'a>> {
        let turns = turns_for(file, self.cache.platform.memory.workspace());
        let turn = self.cache.limits.file_checks.acquire_many(turns).await.ok();
        let rows = self.rows_of(file.clone(), columns.row_schema()).await?;
        Ok(CheckedRows {
            memory: None,
            room_for_entry: 0,
            _turn: turn,
            rows,
            reader: self,
            table,
            file: file.clone(),
            open_entry: Vec::new(),
        })
    }

    /// Reads all of [`Self::checked_rows_of`] a file.
    pub async fn check_file(&self, table: &Snapshot, file: &Arc<DataFile>) -> Result<()> {
        let columns = Columns::from_text(table.columns())?;
        let mut rows = self.checked_rows_of(table, file, &columns).await?;
        while rows.next().await?.is_some() {}
        Ok(())
    }
}

impl CheckedRows<'_> {
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.rows.is_before_a_row_group() {
            self.memory = None;
            self.rows.fetch_next_row_group().await?;
            self.reserve().await;
        }
        let Some(batch) = self.rows.next().await? else {
            let last_entry = std::mem::take(&mut self.open_entry);
            rebuild(self.reader, self.table, &self.file, last_entry).await?;
            self.reader.table().count_proved(&self.file);
            return Ok(None);
        };
        let ended = self.add(&batch).map_err(|error| Error::in_file(&self.file.path, error))?;
        rebuild(self.reader, self.table, &self.file, ended).await?;
        self.make_room_for_open_entry().await;
        Ok(Some(batch))
    }

    /// No footer says how large a batch of messages is, so that shows only as its rows come.
    async fn make_room_for_open_entry(&mut self) {
        let later_rows = self.open_entry.iter().skip(2);
        let bytes: usize = later_rows.map(RecordBatch::get_array_memory_size).sum();
        if bytes <= self.room_for_entry {
            return;
        }
        self.room_for_entry = 2 * bytes;
        self.reserve().await;
    }

    async fn reserve(&mut self) {
        // It is given back first, or two checks could each wait for the other's.
        self.memory = None;
        let needed = self.rows.working_bytes() + Workspace::COPIES * self.room_for_entry;
        self.memory = Some(self.reader.cache.platform.memory.workspace().reserve(needed).await);
    }

    /// Returns the rows of the entries that have ended.
    fn add(&mut self, batch: &RecordBatch) -> std::result::Result<Vec<RecordBatch>, ArrowError> {
        let is_message: BooleanArray = row_ids(batch)?.map(|id| Some(id.is_some())).collect();
        let messages = filter_record_batch(batch, &is_message)?;
        let positions: Vec<_> = row_positions(&messages)?.collect();
        let Some(last) = positions.last() else { return Ok(Vec::new()) };
        // A large row would otherwise be held beside the next, in case its entry went on.
        let is_whole = |id: Option<RowId>| id.is_some_and(|id| id.index_in_batch < 0);
        if messages.get_array_memory_size() >= LARGE_ROW_BYTES * positions.len()
            && row_ids(&messages)?.all(is_whole)
        {
            let mut ended = std::mem::take(&mut self.open_entry);
            ended.push(messages);
            return Ok(ended);
        }
        let start = positions.iter().rposition(|other| other != last).map_or(0, |row| row + 1);
        let open =
            self.open_entry.first().map(|rows| row_positions(rows).map(|mut all| all.next()));
        if start == 0 && open.transpose()?.flatten().as_ref() == Some(last) {
            self.open_entry.push(messages);
            return Ok(Vec::new());
        }
        let last_entry = messages.slice(start, messages.num_rows() - start);
        let mut ended = std::mem::replace(&mut self.open_entry, vec![last_entry]);
        ended.push(messages.slice(0, start));
        Ok(ended)
    }
}

async fn rebuild(
    reader: &TableReader,
    table: &Snapshot,
    file: &Arc<DataFile>,
    batches: Vec<RecordBatch>,
) -> Result<()> {
    let of_file = |rows: &RecordBatch| FileBatch { file: file.clone(), rows: rows.clone() };
    let schemas = reader.schemas_for(table, batches.iter().map(of_file).collect()).await?;
    let rebuild = move || rebuild_each(&batches, &schemas, |entry| entry.map(drop));
    let rebuilt = async {
        let outcome = reader.cache.platform.background(rebuild).await;
        outcome.map_err(|cause| Error::BadRows { path: file.path.to_string(), cause })
    };
    decoding(&file.path, rebuilt).await
}
