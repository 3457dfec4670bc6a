//! Encodes rows as a table's Parquet files, and gathers what the log is to say of each file.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::{Int32Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use bytes::Bytes;
use deltalake::kernel::Add;
use itertools::Itertools;
use lakebed_platform::FaultPoints;
use lakebed_policies::{Codec, Layout};
use lakebed_protocol::column;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::encoding::{MAX_OPEN_LEAVES, PAGE_BYTES, ParquetFile, ROW_GROUP_BYTES, leaf_count};
use crate::file_statistics::Statistics;
use crate::row_position::typed;
use crate::{PositionsChecksum, RowPosition, Seal, Span, row_positions};

/// What a column's writer takes with its compressor, and what its part of the footer takes.
const OPEN_LEAF_BYTES: usize = 48 << 10;
const DESCRIBED_LEAF_BYTES: usize = 2 << 10;

/// These columns rise in small steps, so they cost next to nothing when stored as differences.
const RISING_COLUMNS: [&str; 6] = [
    column::LEDGER_ID,
    column::ENTRY_ID,
    column::INDEX_IN_BATCH,
    column::PUBLISH_TIME,
    column::EVENT_TIME,
    column::SEQUENCE_ID,
];

/// These columns get no bounds, which would spare no query a read.
const UNSEARCHED_COLUMNS: [&str; 2] = [column::RAW, column::REPLAY];

/// A row group's filter takes about this share of other keys for its own, at 10 to 20 bits a key.
const KEY_FILTER_FALSE_HITS: f64 = 0.01;

/// Encodes rows in memory, as files of about one size: rows of one partition, unless the layout is
/// flat.
pub struct FileSeries {
    schema: SchemaRef,
    layout: Layout,
    codec: Codec,
    max_bytes: usize,
    fault_points: FaultPoints,
    open: Option<DataFileWriter>,
}

struct DataFileWriter {
    layout: Layout,
    /// The partition of the first row, which even a row without a position has.
    partition: Option<i32>,
    /// The indexes of the columns that go into the file. A partition column is left out, since
    /// Delta keeps its value in the log.
    stored: Vec<usize>,
    writer: ParquetFile,
    statistics: Statistics,
    spans: BTreeMap<i32, Span>,
    positions: PositionsChecksum,
    rows: RowCounts,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowCounts {
    pub(crate) all: u64,
    /// How many rows have `__raw`.
    pub(crate) raw: u64,
    pub(crate) undecoded: u64,
    /// How many rows of other kinds have `__error`, since some value has filled no column.
    pub(crate) incomplete: u64,
}

/// A Parquet file that is complete in memory, and not yet in the store.
#[derive(Debug)]
pub struct EncodedFile {
    /// The value of the partition column, if the table has one.
    pub(crate) partition: Option<i32>,
    pub(crate) content: Bytes,
    pub(crate) statistics: String,
    pub(crate) spans: Vec<Span>,
    pub(crate) seal: Seal,
    pub(crate) rows: RowCounts,
}

/// A file that is in the store, and in no commit yet.
#[derive(Clone, Debug)]
pub struct UploadedFile {
    /// The action that adds the file to the table.
    pub(crate) add: Add,
    pub(crate) rows: RowCounts,
}

impl EncodedFile {
    pub fn content(&self) -> &Bytes {
        &self.content
    }
}

impl FileSeries {
    pub fn new(schema: SchemaRef, layout: Layout, codec: Codec, max_bytes: usize) -> Self {
        Self { schema, layout, codec, max_bytes, fault_points: FaultPoints::default(), open: None }
    }

    /// Has the rows pass the point `parquet/rows` on their way into the Parquet writer.
    pub fn with_fault_points(self, fault_points: FaultPoints) -> Self {
        Self { fault_points, ..self }
    }

    /// About how much memory it takes to encode `row_bytes` of rows of `schema`, beside the files.
    pub fn working_bytes(schema: &Schema, row_bytes: usize) -> usize {
        let leaves = leaf_count(schema);
        let (writers, groups) = if leaves > MAX_OPEN_LEAVES { (1, 3) } else { (leaves, 1) };
        // A wide file has a batch that is being built, beside the batches that are held.
        (row_bytes.saturating_mul(3)).min(groups * ROW_GROUP_BYTES)
            + writers * OPEN_LEAF_BYTES
            + leaves * DESCRIBED_LEAF_BYTES
    }

    /// Adds rows to the open file, and returns that file if they have filled it.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Option<EncodedFile>, ArrowError> {
        if batch.num_rows() == 0 {
            return Ok(None);
        }
        let file = match &mut self.open {
            Some(file) => file,
            None => self.open.insert(DataFileWriter::new(&self.schema, self.layout, self.codec)?),
        };
        file.write(batch, &self.fault_points)?;
        if file.writer.bytes_written() < self.max_bytes { Ok(None) } else { self.finish() }
    }

    /// Returns the last file, unless it would have no rows.
    pub fn finish(&mut self) -> Result<Option<EncodedFile>, ArrowError> {
        self.open.take().map(DataFileWriter::finish).transpose()
    }
}

/// A merge has the rows of other engines' files, whose texts may be of any Arrow type.
fn count_undecoded(batch: &RecordBatch) -> Result<u64, ArrowError> {
    let Some(kinds) = batch.column_by_name(column::KIND) else { return Ok(0) };
    let kinds = arrow::compute::cast(kinds, &arrow::datatypes::DataType::Utf8)?;
    let kinds = arrow::array::as_string_array(&kinds);
    Ok(kinds.iter().filter(|kind| *kind == Some("undecoded")).count() as u64)
}

impl DataFileWriter {
    fn new(schema: &Schema, layout: Layout, codec: Codec) -> Result<Self, ArrowError> {
        let is_stored = |index: &usize| {
            layout == Layout::Flat || schema.field(*index).name() != column::PARTITION
        };
        let stored: Vec<_> = (0..schema.fields().len()).filter(is_stored).collect();
        let schema = schema.project(&stored)?;
        let properties = properties(&schema, codec)?;
        let writer = ParquetFile::new(schema.into(), properties)?;
        Ok(Self {
            layout,
            partition: None,
            stored,
            writer,
            statistics: Statistics::default(),
            spans: BTreeMap::new(),
            positions: PositionsChecksum::default(),
            rows: RowCounts::default(),
        })
    }

    fn write(&mut self, batch: &RecordBatch, faults: &FaultPoints) -> Result<(), ArrowError> {
        let partitions = typed::<Int32Type>(batch, column::PARTITION)?;
        self.partition = self.partition.or_else(|| partitions.iter().next()?);
        let mut last = None;
        let entries =
            row_positions(batch)?.flatten().filter(|row| last.replace(*row) != Some(*row));
        for RowPosition { partition, position } in entries {
            let from = position;
            let to = position.next();
            let span = self.spans.entry(partition).or_insert(Span { partition, from, to });
            span.from = span.from.min(from);
            span.to = span.to.max(to);
        }
        let filled = |name| {
            batch.column_by_name(name).map_or(0, |array| array.len() - array.null_count()) as u64
        };
        self.rows.all += batch.num_rows() as u64;
        self.rows.raw += filled(column::RAW);
        let errors = filled(column::ERROR);
        if errors > 0 {
            let undecoded = count_undecoded(batch)?;
            self.rows.undecoded += undecoded;
            self.rows.incomplete += errors.saturating_sub(undecoded);
        }
        self.positions.add(batch);
        let batch = batch.project(&self.stored)?;
        self.statistics.add(&batch);
        Ok(self.writer.write(&faults.pass("parquet/rows", batch))?)
    }

    fn finish(mut self) -> Result<EncodedFile, ArrowError> {
        let list = self.writer.write_checksums()?;
        let statistics = self.statistics.to_json(self.writer.row_groups());
        let content = self.writer.finish()?;
        Ok(EncodedFile {
            partition: self.partition.filter(|_| self.layout == Layout::Mirrored),
            seal: Seal::new(&content, list, &self.positions),
            content: content.into(),
            statistics,
            spans: self.spans.into_values().collect(),
            rows: self.rows,
        })
    }
}

fn properties(schema: &Schema, codec: Codec) -> Result<WriterProperties, ArrowError> {
    let compression = match codec {
        Codec::Zstd => Compression::ZSTD(Default::default()),
        Codec::Snappy => Compression::SNAPPY,
        Codec::Lz4 => Compression::LZ4_RAW,
        Codec::Gzip => Compression::GZIP(Default::default()),
        Codec::None => Compression::UNCOMPRESSED,
    };
    // Spark takes a file from a version of 3.1.0 or later to use the Gregorian calendar throughout.
    // Without one, Spark 3 fails the query at any day before 1582 or time before 1900.
    let calendar = KeyValue::new("org.apache.spark.version".to_owned(), "3.1.0".to_owned());
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(Some(vec![calendar]))
        .set_compression(compression)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for name in RISING_COLUMNS {
        properties = properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    for name in [column::PARTITION, column::LEDGER_ID, column::ENTRY_ID, column::PUBLISH_TIME] {
        properties = properties.set_column_statistics_enabled(name.into(), EnabledStatistics::Page);
    }
    let leaves = ArrowSchemaConverter::new().convert(schema)?;
    let dotted_paths = leaves.columns().iter().map(|leaf| leaf.path().string()).counts();
    for leaf in leaves.columns() {
        // Spark with Iceberg would skip rows of `who.name` by the dictionary of `name` in `who`.
        if dotted_paths[&leaf.path().string()] > 1 {
            properties = properties.set_column_dictionary_enabled(leaf.path().clone(), false);
        }
        // Parquet's bounds leave NaN out, and engines would skip rows that match.
        if leaf.physical_type() == Type::DOUBLE
            || UNSEARCHED_COLUMNS.contains(&&*leaf.path().parts()[0])
        {
            properties = properties
                .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
        }
    }
    // Bounds say little of keys, so a search for one goes by each row group's filter.
    properties = properties.set_column_bloom_filter_fpp(column::KEY.into(), KEY_FILTER_FALSE_HITS);
    Ok(properties.set_column_dictionary_enabled(column::RAW.into(), false).build())
}
