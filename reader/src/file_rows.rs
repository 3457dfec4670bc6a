//! All rows of one data file, for a rewrite.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::future::try_join_all;
use lakebed_lake::{DataFile, PositionsChecksum};
use lakebed_platform::Platform;
use parking_lot::Mutex;

use crate::error::decoding;
use crate::file_source::FileSource;
use crate::footprint::{Extent, Footprint};
use crate::row_group::{RowGroup, other_rows, with_partition};
use crate::widen::widen_rows;
use crate::{Error, Result, TableReader};

/// Batches are small, since a merge holds one of each of its files. Each costs a change of threads,
/// so they grow with the workspace.
const BATCH_BYTES: RangeInclusive<usize> = 256 << 10..=1 << 20;
const BATCHES_IN_WORKSPACE: usize = 256;
/// Each column costs allocations in each batch, so a wide table has larger ones.
const BATCH_BYTES_PER_COLUMN: usize = 512;

fn batch_bytes(footprint: Footprint, platform: &Platform) -> usize {
    let share = platform.memory.workspace().capacity() / BATCHES_IN_WORKSPACE;
    let usual = share.clamp(*BATCH_BYTES.start(), *BATCH_BYTES.end());
    usual.max(footprint.columns * BATCH_BYTES_PER_COLUMN)
}

type Batches = Peekable<Box<dyn Iterator<Item = std::result::Result<Batch, ArrowError>> + Send>>;
/// Rows, with how many they were before the deleted ones were left out.
type Batch = (RecordBatch, usize);

/// Reads one file. It holds one row group as it is stored, and decodes a batch at a time. Only after
/// the last batch is it known that the rows are those that were written.
pub struct FileRows {
    platform: Platform,
    file: Arc<DataFile>,
    schema: SchemaRef,
    working_bytes: usize,
    groups: VecDeque<RowGroup>,
    batches: Option<Batches>,
    /// How many rows of the open row group are still to come.
    rows_left: usize,
    positions: Arc<Mutex<PositionsChecksum>>,
}

impl TableReader {
    /// Opens a file for the rows that are not deleted, in the file's order and with all columns of
    /// `schema`.
    pub async fn rows_of(&self, file: Arc<DataFile>, schema: SchemaRef) -> Result<FileRows> {
        // The file is read once, and from the store itself, so the shared cache is left out.
        let source = FileSource { cache: self.cache.scratch(), ..self.source(file.clone()) };
        let groups = VecDeque::from(RowGroup::all_of(source).await?);
        let mut working_bytes = 0;
        for group in &groups {
            let footprint = group.footprint()?;
            let batch = batch_bytes(footprint, &self.cache.platform).min(footprint.decoded_bytes);
            let bytes = footprint.reading_bytes(Extent::Whole) + 2 * batch;
            working_bytes = working_bytes.max(bytes);
        }
        Ok(FileRows {
            platform: self.cache.platform.clone(),
            file,
            schema,
            working_bytes,
            groups,
            batches: None,
            rows_left: 0,
            positions: Arc::default(),
        })
    }
}

impl FileRows {
    /// About the most memory that it holds while it is read. Its caller reserves that.
    pub fn working_bytes(&self) -> usize {
        self.working_bytes
    }

    /// Fetches all of the file, so that reading it does not wait for the store.
    pub async fn fetch_all(&mut self) -> Result<()> {
        try_join_all(Vec::from_iter(self.groups.iter_mut().map(|group| group.fetch_ahead(None))))
            .await
            .map(drop)
    }

    pub(crate) fn is_before_a_row_group(&self) -> bool {
        self.rows_left == 0 && !self.groups.is_empty()
    }

    pub(crate) async fn fetch_next_row_group(&mut self) -> Result<()> {
        match self.groups.front_mut() {
            Some(group) => group.fetch_ahead(None).await,
            None => Ok(()),
        }
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let mut batches = match self.batches.take() {
                Some(batches) => batches,
                None => match self.groups.pop_front() {
                    Some(group) => {
                        self.rows_left = group.row_count();
                        self.open(group).await?
                    }
                    None => return self.check_positions().map(|()| None),
                },
            };
            let rows_left = self.rows_left;
            let decode = self.platform.background(move || {
                let batch = batches.next();
                // A reader holds its last pages until it is dropped, so its end is looked for at once.
                let is_last = matches!(batch, Some(Ok((_, rows))) if rows >= rows_left);
                let goes_on = !is_last || batches.peek().is_some();
                (batch, goes_on.then_some(batches))
            });
            let (batch, batches) = decoding(&self.file.path, async { Ok(decode.await) }).await?;
            if let Some(batch) = batch {
                self.batches = batches;
                let (batch, stored_rows) =
                    batch.map_err(|error| Error::in_file(&self.file.path, error))?;
                self.rows_left = self.rows_left.saturating_sub(stored_rows);
                return Ok(Some(batch));
            }
        }
    }

    fn check_positions(&self) -> Result<()> {
        match self.file.seal.is_none_or(|seal| seal.has_positions(&self.positions.lock())) {
            true => Ok(()),
            false => Err(other_rows(&self.file)),
        }
    }

    /// The future does not borrow `self`, whose open batches cannot be shared between threads.
    fn open(&self, group: RowGroup) -> impl Future<Output = Result<Batches>> + use<> {
        let schema = self.schema.clone();
        let positions = self.positions.clone();
        let platform = self.platform.clone();
        async move {
            let partition = group.file().partition;
            if group.file().seal.is_none() {
                // Reading them checks them.
                group.positions().await?;
            }
            let is_deleted = group.deleted_rows().await?;
            let footprint = group.footprint()?;
            let batch_rows = batch_bytes(footprint, &platform).div_ceil(footprint.row_bytes);
            let batches = group.fetch(None, None, batch_rows).await?;
            let mut first = 0;
            let visible_rows = move |batch: std::result::Result<RecordBatch, ArrowError>| {
                let batch = widen_rows(with_partition(batch?, partition)?, &schema)?;
                positions.lock().add(&batch);
                let rows = first..first + batch.num_rows();
                first = rows.end;
                let is_visible: BooleanArray = rows.map(|row| Some(!is_deleted(row))).collect();
                Ok((filter_record_batch(&batch, &is_visible)?, batch.num_rows()))
            };
            let batches: Box<dyn Iterator<Item = _> + Send> =
                Box::new(batches.into_iter().flatten().map(visible_rows));
            Ok(batches.peekable())
        }
    }
}
