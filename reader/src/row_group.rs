//! Reads parts of one row group of a Parquet file, whoever wrote it and in whatever order.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, Field, FieldRef, Fields, Int64Type, Schema, TimeUnit, TimestampMillisecondType,
};
use lakebed_lake::{DataFile, Lake};
use lakebed_protocol::{Position, column};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;

use crate::cache::{ColdCache, Item, Key};
use crate::file_source::FileSource;
use crate::{Error, Result};

const BATCH_ROWS: usize = 8192;

/// Neighbouring rows of one entry.
#[derive(Clone, Debug)]
pub(crate) struct RowRun {
    pub(crate) position: Position,
    pub(crate) rows: Range<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct RowGroup {
    cache: ColdCache,
    lake: Lake,
    source: FileSource,
    footer: ArrowReaderMetadata,
    index: usize,
}

impl RowGroup {
    pub(crate) async fn all_of(
        cache: &ColdCache,
        lake: &Lake,
        file: &Arc<DataFile>,
    ) -> Result<Vec<Self>> {
        let mut source = FileSource { store: lake.store().clone(), file: file.clone() };
        let key = Key::Footer(file.path.clone());
        let footer = if let Some(Item::Footer(footer)) = cache.items.get(&key) {
            footer
        } else {
            // Without a writer's Arrow hints, every writer's file has the same types.
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let footer = ArrowReaderMetadata::load_async(&mut source, options)
                .await
                .map_err(|error| Error::in_file(&file.path, error))?;
            let footer =
                with_microseconds(footer).map_err(|error| Error::in_file(&file.path, error))?;
            cache.items.insert(key, Item::Footer(footer.clone()), footer.metadata().memory_size());
            footer
        };
        let group = |index| Self {
            cache: cache.clone(),
            lake: lake.clone(),
            source: source.clone(),
            footer: footer.clone(),
            index,
        };
        Ok((0..footer.metadata().num_row_groups()).map(group).collect())
    }

    fn metadata(&self) -> &RowGroupMetaData {
        self.footer.metadata().row_group(self.index)
    }

    /// Holds all of its rows, though perhaps not tightly.
    pub(crate) fn bounds(&self) -> Range<Position> {
        let extremes = |name: &str| {
            let chunk = self
                .metadata()
                .columns()
                .iter()
                .find(|chunk| chunk.column_path().parts() == [name])?;
            let Statistics::Int64(statistics) = chunk.statistics()? else { return None };
            Some((*statistics.min_opt()? as u64, *statistics.max_opt()? as u64))
        };
        match (extremes(column::LEDGER_ID), extremes(column::ENTRY_ID)) {
            (Some(ledger), Some(entry)) => {
                Position::new(ledger.0, entry.0)..Position::new(ledger.1, entry.1).next()
            }
            _ => self.source.file.positions.clone(),
        }
    }

    /// About how much memory an average row takes once it is decoded.
    pub(crate) fn row_bytes(&self) -> usize {
        let decoded = self.metadata().columns().iter().map(|chunk| {
            let content =
                chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size());
            content.saturating_add(chunk.num_values().saturating_mul(8))
        });
        (decoded.fold(0, i64::saturating_add) / self.metadata().num_rows().max(1)) as usize
    }

    /// Where its rows are, but for those that a deletion vector hides.
    pub(crate) async fn positions(&self) -> Result<Arc<[RowRun]>> {
        let key = Key::Positions(
            self.source.file.path.clone(),
            self.source.file.deletion_vector.clone(),
            self.index,
        );
        if let Some(Item::Positions(runs)) = self.cache.items.get(&key) {
            return Ok(runs);
        }
        let mut runs: Vec<RowRun> = Vec::new();
        let deleted = self.source.file.deleted_rows(&self.lake).await?;
        let rows_before: i64 = self.footer.metadata().row_groups()[..self.index]
            .iter()
            .map(|group| group.num_rows())
            .sum();
        let mut row = 0;
        for batch in self.read(Some(&[column::LEDGER_ID, column::ENTRY_ID]), None).await? {
            let (ledgers, entries) = (
                self.column(&batch, column::LEDGER_ID, DataType::Int64)?,
                self.column(&batch, column::ENTRY_ID, DataType::Int64)?,
            );
            let ids =
                ledgers.as_primitive::<Int64Type>().iter().zip(entries.as_primitive::<Int64Type>());
            for (ledger, entry) in ids {
                // A row without an id is not a message: some other engine has inserted it.
                if let Some((ledger @ 0.., entry @ 0..)) = ledger.zip(entry)
                    && !deleted.contains(rows_before as u64 + u64::from(row))
                {
                    let position = Position::new(ledger as u64, entry as u64);
                    match runs.last_mut() {
                        Some(run) if run.position == position && run.rows.end == row => {
                            run.rows.end += 1
                        }
                        _ => runs.push(RowRun { position, rows: row..row + 1 }),
                    }
                }
                row += 1;
            }
        }
        let runs: Arc<[RowRun]> = runs.into();
        self.cache.items.insert(key, Item::Positions(runs.clone()), size_of_val(&*runs));
        Ok(runs)
    }

    /// Each row's publish time. One too late for the column reads as the latest there is.
    pub(crate) async fn publish_millis(&self) -> Result<Vec<i64>> {
        let mut times = Vec::new();
        for batch in self.read(Some(&[column::PUBLISH_TIME]), None).await? {
            let millis = self.column(
                &batch,
                column::PUBLISH_TIME,
                DataType::Timestamp(TimeUnit::Millisecond, None),
            )?;
            times.extend(
                millis
                    .as_primitive::<TimestampMillisecondType>()
                    .iter()
                    .map(|time| time.unwrap_or(i64::MAX)),
            );
        }
        Ok(times)
    }

    /// All columns of these rows, which are in the file's order.
    pub(crate) async fn rows(&self, rows: Vec<Range<usize>>) -> Result<Vec<RecordBatch>> {
        self.read(
            None,
            Some(RowSelection::from_consecutive_ranges(
                rows.into_iter(),
                self.metadata().num_rows() as usize,
            )),
        )
        .await
    }

    fn column(&self, batch: &RecordBatch, name: &str, data_type: DataType) -> Result<ArrayRef> {
        let array = batch.column_by_name(name).ok_or_else(|| {
            Error::in_file(&self.source.file.path, format_args!("it has no column {name}"))
        })?;
        arrow::compute::cast(array, &data_type)
            .map_err(|error| Error::in_file(&self.source.file.path, error))
    }

    async fn read(
        &self,
        columns: Option<&[&str]>,
        rows: Option<RowSelection>,
    ) -> Result<Vec<RecordBatch>> {
        let failed =
            |error: &dyn ToString| Error::in_file(&self.source.file.path, error.to_string());
        let mut builder = ParquetRecordBatchStreamBuilder::new_with_metadata(
            self.source.clone(),
            self.footer.clone(),
        )
        .with_row_groups(vec![self.index])
        .with_batch_size(BATCH_ROWS);
        if let Some(columns) = columns {
            builder = builder.with_projection(ProjectionMask::columns(
                self.footer.parquet_schema(),
                columns.iter().copied(),
            ));
        }
        if let Some(rows) = rows {
            builder = builder.with_row_selection(rows);
        }
        let mut stream = builder.build().map_err(|error| failed(&error))?;
        let Some(fetched) = stream.next_row_group().await.map_err(|error| failed(&error))? else {
            return Ok(Vec::new());
        };
        let decoded = self
            .cache
            .platform
            .blocking(move || fetched.collect::<std::result::Result<Vec<_>, _>>())
            .await;
        decoded.map_err(|error| failed(&error))
    }
}

/// Spark writes times as INT96, which is read as nanoseconds unless told otherwise. Those end in
/// the years 1677 and 2262, and times beyond would come out wrong.
fn with_microseconds(footer: ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    fn convert(field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(convert).collect()),
            DataType::List(item) => DataType::List(convert(item)),
            DataType::Map(entries, is_sorted) => DataType::Map(convert(entries), *is_sorted),
            other => other.clone(),
        };
        Arc::new(Field::clone(field).with_data_type(data_type))
    }
    let fields: Fields = footer.schema().fields().iter().map(convert).collect();
    if fields == *footer.schema().fields() {
        return Ok(footer);
    }
    ArrowReaderMetadata::try_new(
        footer.metadata().clone(),
        ArrowReaderOptions::new().with_schema(Schema::new(fields).into()),
    )
}
