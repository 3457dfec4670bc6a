//! Merges data files in order of partition and position, a batch of each at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use lakebed_lake::{DataFile, FileSeries, RowPosition, UploadedFile, row_positions};
use lakebed_reader::FileRows;

use super::{ArrowResult, Output, Rewriter, RowDigest, RowFilter};
use crate::upkeep::WORKING_BYTES;
use crate::{Error, Result};

/// Slices are joined before they are encoded. Each keeps alive the whole batch that it was cut from,
/// so their number is bounded, and so is the size of those batches.
const SLICES_AT_ONCE: usize = 32;
const HELD_BYTES: usize = 8 << 20;
/// A slice of such a batch is encoded by itself.
const LARGE_BATCH_BYTES: usize = 2 << 20;

struct Merge<'a> {
    rewriter: &'a Rewriter<'a>,
    filter: &'a RowFilter,
    inputs: Vec<Input>,
    /// This covers the rows as they are read, so that the proof catches a flaw in the merge too.
    expected: RowDigest,
}

/// A file that has rows left.
struct Input {
    rows: FileRows,
    batch: RecordBatch,
    /// The position of each row of `batch`.
    positions: Vec<Option<RowPosition>>,
    /// The first row of `batch` that has not been taken.
    next: usize,
}

impl Rewriter<'_> {
    /// Writes what `filter` makes of the rows of `files`. If one of those is damaged, the error
    /// names it.
    pub(crate) async fn merge(
        &self,
        files: &[Arc<DataFile>],
        filter: &RowFilter,
    ) -> Result<Vec<UploadedFile>> {
        let _memory = self.reserve(files.iter().map(|file| file.size).sum()).await;
        let columns = self.columns()?;
        let schema = columns.row_schema();
        let stored_bytes =
            files.iter().map(|file| file.size as usize).fold(0, usize::saturating_add);
        let writing = FileSeries::working_bytes(&schema, stored_bytes);
        let workspace = self.platform.memory.workspace();
        // A wide table's footers are large, so fewer are opened ahead.
        let at_once = (workspace.capacity() / 8 / FileSeries::working_bytes(&schema, 0)).max(1);
        // A file too large for the upkeep's memory is fetched as it is read.
        let fits = stored_bytes <= self.file_bytes();
        let open = async |file: &Arc<DataFile>| {
            let mut rows = self.reader.rows_of(file.clone(), schema.clone()).await?;
            if fits {
                rows.fetch_all().await?;
            }
            Result::Ok(rows)
        };
        let opening: Vec<_> = files.iter().map(open).collect();
        let mut opened = stream::iter(opening).buffered(at_once).boxed();
        let mut merge =
            Merge { rewriter: self, filter, inputs: Vec::new(), expected: RowDigest::default() };
        let mut output = Output::new(self, columns);
        // Files that do not all fit the workspace are merged in turns. Rows need no order to be found.
        loop {
            let mut together = Vec::new();
            let mut reading = 0;
            while reading < WORKING_BYTES.max(workspace.capacity() / 2)
                && let Some(rows) = opened.try_next().await?
            {
                reading += rows.working_bytes();
                together.push(rows);
            }
            if together.is_empty() {
                break;
            }
            let _memory = workspace.reserve(reading + writing).await;
            merge.write_all(together, &mut output).await?;
        }
        let merged = output.finish(merge.expected).await;
        if matches!(merged, Err(Error::Unproved(_))) {
            // An entry that cannot be rebuilt may have come so from an input.
            for file in files {
                self.reader.check_file(self.base, file).await?;
            }
        }
        merged
    }
}

impl Merge<'_> {
    async fn write_all(&mut self, files: Vec<FileRows>, output: &mut Output<'_>) -> Result<()> {
        for rows in files {
            self.advance(rows).await?;
        }
        let faults = &self.rewriter.platform.fault_points;
        let mut slices = Vec::new();
        let mut held_bytes = 0;
        while !self.inputs.is_empty() {
            let slice = self.take_first_rows().await?;
            let bytes = slice.get_array_memory_size();
            let is_large = bytes >= LARGE_BATCH_BYTES;
            if is_large && !slices.is_empty() {
                output.write(faults.pass("merge/rows", std::mem::take(&mut slices))).await?;
            }
            slices.push(slice);
            held_bytes += bytes;
            let are_enough = slices.len() == SLICES_AT_ONCE || held_bytes >= HELD_BYTES;
            if is_large || are_enough || self.inputs.is_empty() {
                output.write(faults.pass("merge/rows", std::mem::take(&mut slices))).await?;
                held_bytes = 0;
            }
        }
        Ok(())
    }

    /// Takes the rows of one input that come before those of all others.
    async fn take_first_rows(&mut self) -> Result<RecordBatch> {
        let inputs = &mut self.inputs;
        inputs.sort_by_key(|input| std::cmp::Reverse(input.positions[input.next]));
        let mut first = inputs.remove(inputs.len() - 1);
        let limit = inputs.last().map(|second| second.positions[second.next]);
        let positions = first.positions[first.next..].iter();
        let count = positions.take_while(|row| limit.is_none_or(|limit| **row <= limit)).count();
        let rows = first.batch.slice(first.next, count);
        first.next += count;
        match first.next < first.positions.len() {
            true => inputs.push(first),
            false => self.advance(first.rows).await?,
        }
        Ok(rows)
    }

    /// Makes an input of a file's next batch that has rows to keep, if there is one.
    async fn advance(&mut self, mut rows: FileRows) -> Result<()> {
        while let Some(batch) = rows.next().await? {
            let filter = self.filter.clone();
            let prepare = move || -> ArrowResult<_> {
                let batch = filter(batch)?;
                RowDigest::of(&batch).map(|digest| (batch, digest))
            };
            let (batch, digest) = self.rewriter.platform.background(prepare).await?;
            self.expected.add(digest);
            if batch.num_rows() > 0 {
                let positions = row_positions(&batch)?.collect();
                self.inputs.push(Input { rows, batch, positions, next: 0 });
                break;
            }
        }
        Ok(())
    }
}
