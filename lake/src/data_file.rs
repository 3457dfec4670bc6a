//! Rows to one Parquet file.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use bytes::Bytes;
use deltalake::kernel::Add;
use lakebed_protocol::column;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Encoding, Type, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::statistics::Statistics;

/// A replay reads a row group's positions at once, and every column's dictionary with each window.
const ROW_GROUP_ROWS: usize = 256 << 10;
const ROW_GROUP_BYTES: usize = 16 << 20;
const ROW_GROUP_DECODED_BYTES: usize = 128 << 20;

/// Columns that rise in small steps, and cost next to nothing as differences.
const RISING_COLUMNS: [&str; 6] = [
    column::LEDGER_ID,
    column::ENTRY_ID,
    column::INDEX_IN_BATCH,
    column::PUBLISH_TIME,
    column::EVENT_TIME,
    column::SEQUENCE_ID,
];

/// Encodes the rows of one partition, in memory.
pub struct DataFileWriter {
    partition: i32,
    /// The columns that are stored: the partition is in the log instead.
    stored: Vec<usize>,
    writer: ArrowWriter<Vec<u8>>,
    /// Of the open row group, as Arrow holds it.
    decoded_bytes: usize,
    statistics: Statistics,
}

#[derive(Debug)]
pub struct EncodedFile {
    pub(crate) partition: i32,
    pub(crate) content: Bytes,
    pub(crate) statistics: String,
}

/// A file that is in the store, and in no commit yet.
#[derive(Clone, Debug)]
pub struct UploadedFile(pub(crate) Add);

impl DataFileWriter {
    pub fn new(partition: i32, schema: &Schema) -> Result<Self, ArrowError> {
        let stored: Vec<_> = (0..schema.fields().len())
            .filter(|&index| schema.field(index).name() != column::PARTITION)
            .collect();
        let schema = schema.project(&stored)?;
        let options = ArrowWriterOptions::new()
            .with_properties(properties(&schema)?)
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.into(), options)?;
        Ok(Self { partition, stored, writer, decoded_bytes: 0, statistics: Statistics::default() })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let batch = batch.project(&self.stored)?;
        self.statistics.add(&batch);
        self.writer.write(&batch)?;
        self.decoded_bytes += batch.get_array_memory_size();
        if self.writer.in_progress_size() >= ROW_GROUP_BYTES
            || self.decoded_bytes >= ROW_GROUP_DECODED_BYTES
        {
            self.decoded_bytes = 0;
            self.writer.flush()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<EncodedFile, ArrowError> {
        let content = self.writer.into_inner()?.into();
        Ok(EncodedFile {
            partition: self.partition,
            content,
            statistics: self.statistics.to_json(),
        })
    }
}

fn properties(schema: &Schema) -> Result<WriterProperties, ArrowError> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for name in RISING_COLUMNS {
        properties = properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    // Parquet's bounds leave NaN out, and engines would skip rows that match.
    for leaf in ArrowSchemaConverter::new().convert(schema)?.columns() {
        if leaf.physical_type() == Type::DOUBLE {
            properties = properties
                .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
        }
    }
    Ok(properties.set_column_dictionary_enabled(column::RAW.into(), false).build())
}
