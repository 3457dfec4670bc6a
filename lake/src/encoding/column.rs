//! A column chunk: its pages with their levels, and what the footer says of them.

use std::ops::RangeInclusive;

use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::{Encoding, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::EnabledStatistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::compressor::Compressor;
use super::hybrid;
use super::levels::LeafRows;
use super::values::{PageValues, Values};

/// A page ends with the rows that take it to this many values and nulls.
const PAGE_SLOTS: usize = 16 << 10;

pub(super) struct Column {
    leaf: ColumnDescPtr,
    statistics: EnabledStatistics,
    values: Box<dyn Values>,
    /// The open page's levels, and its count of rows.
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
    rows: usize,
    pages: Vec<DataPage>,
    page_bytes: usize,
}

struct DataPage {
    page: CompressedPage,
    rows: usize,
    nulls: usize,
    bounds: Option<RangeInclusive<i64>>,
}

/// A finished column chunk, which can be appended to a row group.
pub(super) struct Chunk {
    pub(super) content: Bytes,
    pub(super) description: ColumnCloseResult,
}

impl Column {
    /// Only a column of whole numbers may ask for statistics of each page.
    pub(super) fn new(
        leaf: ColumnDescPtr,
        statistics: EnabledStatistics,
        values: Box<dyn Values>,
    ) -> Self {
        Self {
            leaf,
            statistics,
            values,
            repetitions: Vec::new(),
            definitions: Vec::new(),
            rows: 0,
            pages: Vec::new(),
            page_bytes: 0,
        }
    }

    /// About how many bytes the column holds in memory.
    pub(super) fn bytes(&self) -> usize {
        self.page_bytes + self.values.memory() + self.repetitions.len() + self.definitions.len()
    }

    pub(super) fn write(
        &mut self,
        LeafRows { values, slots }: &LeafRows,
        rows: usize,
        compressor: &mut Compressor,
    ) -> Result<()> {
        let greatest = self.leaf.max_def_level() as u8;
        self.definitions.extend(slots.definitions.iter().map(|level| greatest.min(*level)));
        self.repetitions.extend_from_slice(&slots.repetitions);
        self.rows += rows;
        self.values.write(values, &slots.present)?;
        let is_full = self.definitions.len() >= PAGE_SLOTS || self.values.is_page_full();
        if is_full { self.end_page(compressor) } else { Ok(()) }
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        let PageValues { encoding, mut content, count, bounds } =
            self.values.end_page(compressor)?;
        let slots = self.definitions.len();
        let mut levels = Vec::new();
        put_levels(&mut self.repetitions, self.leaf.max_rep_level(), &mut levels);
        put_levels(&mut self.definitions, self.leaf.max_def_level(), &mut levels);
        content.reserve_exact(levels.len());
        content.splice(..0, levels);
        let page = Page::DataPage {
            buf: compressor.compress(&content)?,
            num_values: slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let page = CompressedPage::new(page, content.len());
        self.page_bytes += page.compressed_size();
        let rows = std::mem::take(&mut self.rows);
        self.pages.push(DataPage { page, rows, nulls: slots - count, bounds });
        Ok(())
    }

    pub(super) fn close(mut self, compressor: &mut Compressor) -> Result<Chunk> {
        if self.rows > 0 {
            self.end_page(compressor)?;
        }
        let column_index = (self.statistics == EnabledStatistics::Page)
            .then(|| page_bounds(&self.pages, self.leaf.physical_type()))
            .transpose()?;
        let mut page_counts = data_page_counts(&self.pages);
        let summary = self.values.finish(self.pages.iter().map(|page| page.nulls as u64).sum())?;

        let room = self.page_bytes + summary.dictionary.len() + 32 * self.pages.len();
        let mut chunk = TrackedWrite::new(Vec::with_capacity(room));
        let mut writer = SerializedPageWriter::new(&mut chunk);
        let mut uncompressed = 0;
        let mut data_offset = 0;
        let has_dictionary = page_counts[0].encoding == Encoding::RLE_DICTIONARY;
        if has_dictionary {
            let page = Page::DictionaryPage {
                buf: compressor.compress(&summary.dictionary)?,
                num_values: summary.dictionary_length,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            let written = writer.write_page(CompressedPage::new(page, summary.dictionary.len()))?;
            uncompressed += written.uncompressed_size;
            data_offset = written.bytes_written as i64;
            let page_type = PageType::DICTIONARY_PAGE;
            page_counts
                .insert(0, PageEncodingStats { page_type, encoding: Encoding::PLAIN, count: 1 });
        }
        let mut offsets = OffsetIndexBuilder::new();
        let (mut all_rows, mut slots) = (0, 0);
        for DataPage { page, rows, .. } in self.pages {
            let written = writer.write_page(page)?;
            offsets.append_row_count(rows as i64);
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            all_rows += rows as u64;
            slots += i64::from(written.num_values);
            uncompressed += written.uncompressed_size;
        }
        let chunk = Bytes::from(chunk.into_inner()?);

        let encodings = page_counts.iter().map(|pages| pages.encoding).chain([Encoding::RLE]);
        let mut metadata = ColumnChunkMetaData::builder(self.leaf)
            .set_compression(compressor.codec)
            .set_encodings(encodings.collect())
            .set_page_encoding_stats(page_counts)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_num_values(slots)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data_offset)
            .set_unencoded_byte_array_data_bytes(summary.unencoded_bytes.map(|bytes| bytes as i64));
        if let Some(statistics) = summary.statistics
            && self.statistics != EnabledStatistics::None
        {
            metadata = metadata.set_statistics(statistics);
        }
        let description = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: all_rows,
            metadata: metadata.build()?,
            bloom_filter: summary.bloom_filter,
            column_index,
            offset_index: Some(offsets.build()),
        };
        Ok(Chunk { content: chunk, description })
    }
}

/// Moves `levels` to `out`, after their size. A page has none of a kind whose greatest is zero.
fn put_levels(levels: &mut Vec<u8>, greatest: i16, out: &mut Vec<u8>) {
    if greatest > 0 {
        let mut encoded = Vec::new();
        hybrid::encode(levels, hybrid::width_for(greatest as u32), &mut encoded);
        out.extend_from_slice(&(encoded.len() as u32).to_le_bytes());
        out.extend_from_slice(&encoded);
    }
    levels.clear();
}

/// By these, an engine knows whether the dictionary has all of a chunk's values.
fn data_page_counts(pages: &[DataPage]) -> Vec<PageEncodingStats> {
    let counts = pages.iter().map(|page| page.page.encoding()).dedup_with_count();
    let page_type = PageType::DATA_PAGE;
    counts
        .map(|(count, encoding)| PageEncodingStats { page_type, encoding, count: count as i32 })
        .collect()
}

fn page_bounds(pages: &[DataPage], physical: Type) -> Result<ColumnIndexMetaData> {
    let size = if physical == Type::INT32 { size_of::<i32>() } else { size_of::<i64>() };
    let plain = |bound: Option<i64>| bound.map_or(Vec::new(), |n| n.to_le_bytes()[..size].to_vec());
    let mut index = ColumnIndexBuilder::new(physical);
    for DataPage { bounds, nulls, .. } in pages {
        let (min, max) = bounds.clone().map(RangeInclusive::into_inner).unzip();
        index.append(bounds.is_none(), plain(min), plain(max), *nulls as i64);
    }
    index.build()
}
