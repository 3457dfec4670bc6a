//! A Parquet file in memory. The `parquet` crate writes its structure, and the columns of rarer
//! types. Numbers and texts are written here, each column in the encoding that suits its values.

mod column;
mod compressor;
mod differences;
mod hybrid;
mod leaves;
mod levels;
mod numbers;
#[cfg(test)]
mod tests;
mod text_bounds;
mod text_dictionary;
mod texts;
mod values;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
pub(crate) use leaves::leaf_count;
use leaves::{FieldRows, LeafWriter, Leaves};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::errors::Result;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

/// Row groups are kept small, since a replay reads all of a row group's positions at once, and
/// every column's dictionary with each window.
pub(crate) const ROW_GROUP_ROWS: usize = 256 << 10;
pub(crate) const ROW_GROUP_BYTES: usize = 16 << 20;
const ROW_GROUP_DECODED_BYTES: usize = 128 << 20;
/// Pages are kept small, since a page is the least that a replay can fetch of a column.
pub(crate) const PAGE_BYTES: usize = 128 << 10;
/// A column takes about this much at a time, so that no page or dictionary overflows by more.
const SLICE_BYTES: usize = 256 << 10;
/// A file with more leaves than this is written a column at a time, since writers for all of its
/// columns would take far more memory than a row group's rows do.
pub(crate) const MAX_OPEN_LEAVES: usize = 256;
/// A reader goes by a row group's average row. So rows of this size share no group with small ones.
const LARGE_ROW_BYTES: usize = 2 << 20;

pub(crate) struct ParquetFile {
    file: SerializedFileWriter<Vec<u8>>,
    leaves: Leaves,
    /// The open row group's writer for each leaf, unless the file is wide.
    writers: Vec<LeafWriter>,
    /// The open row group's rows, if the file is wide.
    held: Vec<RecordBatch>,
    rows: usize,
    decoded_bytes: usize,
}

impl ParquetFile {
    /// `properties` must give all columns the same codec, since they share one compressor.
    pub(crate) fn new(schema: SchemaRef, properties: WriterProperties) -> Result<Self> {
        let options =
            ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
        let (file, _) = writer.into_serialized_writer()?;
        let leaves = Leaves::new(schema, &file)?;
        Ok(Self { file, leaves, writers: Vec::new(), held: Vec::new(), rows: 0, decoded_bytes: 0 })
    }

    /// The size of the row groups that are complete. The open one does not count.
    pub(crate) fn bytes_written(&self) -> usize {
        self.file.bytes_written()
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let bytes = batch.get_array_memory_size();
        let largest = batch.columns().iter().map(|array| array.get_array_memory_size()).max();
        let step = rows.div_ceil(largest.unwrap_or(0).div_ceil(SLICE_BYTES).max(1)).max(1);
        let is_large = |bytes: usize, rows: usize| bytes / rows.max(1) >= LARGE_ROW_BYTES;
        // A batch's size counts its builders' spare room, so only the filled part shows a large row.
        let has_large_rows = is_large(bytes, rows) && is_large(filled_bytes(batch)?, rows);
        if has_large_rows {
            self.end_row_group()?;
        }
        for first in (0..rows).step_by(step) {
            let count = step.min(rows - first);
            self.write_slice(batch.slice(first, count), bytes / rows * count)?;
        }
        if has_large_rows { self.end_row_group() } else { Ok(()) }
    }

    fn write_slice(&mut self, batch: RecordBatch, decoded_bytes: usize) -> Result<()> {
        if self.rows + batch.num_rows() > ROW_GROUP_ROWS {
            self.end_row_group()?;
        }
        self.rows += batch.num_rows();
        self.decoded_bytes += decoded_bytes;
        let is_full = if self.leaves.count() > MAX_OPEN_LEAVES {
            self.held.push(batch);
            self.decoded_bytes >= ROW_GROUP_BYTES
        } else {
            self.feed_writers(&batch)?;
            self.writers.iter().map(LeafWriter::bytes).sum::<usize>() >= ROW_GROUP_BYTES
                || self.decoded_bytes >= ROW_GROUP_DECODED_BYTES
        };
        if is_full { self.end_row_group() } else { Ok(()) }
    }

    fn feed_writers(&mut self, batch: &RecordBatch) -> Result<()> {
        let Self { leaves, writers, .. } = self;
        if writers.is_empty() {
            *writers = (0..leaves.count()).map(|leaf| leaves.begin(leaf)).collect::<Result<_>>()?;
        }
        for field in 0..batch.num_columns() {
            let mut rows = FieldRows::new(batch, field);
            for leaf in leaves.by_field[field].clone() {
                leaves.write(leaf, &mut writers[leaf], &mut rows)?;
            }
        }
        Ok(())
    }

    /// Ends the row groups, and writes after them the checksums of their bytes. Returns the offset
    /// of that list.
    pub(crate) fn write_checksums(&mut self) -> Result<u64> {
        self.end_row_group()?;
        self.file.flush()?;
        let offset = self.file.bytes_written() as u64;
        let list = crate::seal::checksum_list(self.file.inner());
        self.file.write_all(&list)?;
        Ok(offset)
    }

    /// The row groups that are complete.
    pub(crate) fn row_groups(&self) -> &[RowGroupMetaData] {
        self.file.flushed_row_groups()
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        self.end_row_group()?;
        self.file.into_inner()
    }

    fn end_row_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        self.decoded_bytes = 0;
        let Self { file, leaves, writers, .. } = self;
        let mut group = file.next_row_group()?;
        for writer in writers.drain(..) {
            leaves.end(writer, &mut group)?;
        }
        let held = std::mem::take(&mut self.held);
        for field in 0..held.first().map_or(0, RecordBatch::num_columns) {
            let mut slices: Vec<_> =
                held.iter().map(|batch| FieldRows::new(batch, field)).collect();
            for leaf in leaves.by_field[field].clone() {
                let mut writer = leaves.begin(leaf)?;
                slices.iter_mut().try_for_each(|rows| leaves.write(leaf, &mut writer, rows))?;
                leaves.end(writer, &mut group)?;
            }
        }
        group.close().map(drop)
    }
}

fn filled_bytes(batch: &RecordBatch) -> Result<usize> {
    let sizes = batch.columns().iter().map(|array| array.to_data().get_slice_memory_size());
    Ok(sizes.sum::<std::result::Result<_, _>>()?)
}
