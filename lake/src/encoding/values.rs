//! What the writers of numbers and of texts have in common.

use std::ops::{Range, RangeInclusive};

use arrow::array::Array;
use parquet::basic::Encoding;
use parquet::bloom_filter::Sbbf;
use parquet::errors::{ParquetError, Result};
use parquet::file::statistics::Statistics;

use super::compressor::Compressor;
use super::hybrid;

/// Past this size, a dictionary takes no more values, and the later pages are plain.
pub(super) const MAX_DICTIONARY_BYTES: usize = 1 << 20;
/// Encodings are compared only on a page of this many values, since a smaller one gains little.
pub(super) const FEWEST_FOR_TRIAL: usize = 1024;
/// A trial encodes this many of a page's values.
pub(super) const TRIAL_VALUES: usize = 2048;

/// The values of one column in one row group.
pub(super) trait Values: Send {
    /// Adds the values in these parts of `array` to the open page.
    fn write(&mut self, array: &dyn Array, present: &[Range<usize>]) -> Result<()>;

    /// Whether the open page must end, however few values it has.
    fn is_page_full(&self) -> bool;

    /// About how many bytes it holds in memory.
    fn memory(&self) -> usize;

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<PageValues>;

    fn finish(self: Box<Self>, nulls: u64) -> Result<Summary>;
}

pub(super) struct PageValues {
    pub(super) encoding: Encoding,
    pub(super) content: Vec<u8>,
    pub(super) count: usize,
    /// Only whole numbers have these.
    pub(super) bounds: Option<RangeInclusive<i64>>,
}

/// What is known of a column's values once they have all been written.
#[derive(Default)]
pub(super) struct Summary {
    /// The distinct values in Parquet's plain encoding, in the order of their indexes.
    pub(super) dictionary: Vec<u8>,
    pub(super) dictionary_length: u32,
    pub(super) statistics: Option<Statistics>,
    pub(super) bloom_filter: Option<Sbbf>,
    /// The total length of all texts or binaries.
    pub(super) unencoded_bytes: Option<usize>,
}

pub(super) fn wrong_type(array: &dyn Array) -> ParquetError {
    ParquetError::General(format!("a column has values of the type {}", array.data_type()))
}

/// Packs the indexes of one dictionary's pages. A codec finds repeats only among whole bytes, so
/// indexes that are widened to those often come out smaller.
#[derive(Default)]
pub(super) struct IndexPacker {
    /// The width that the dictionary needed at the last trial.
    tried_at: u32,
    widens: bool,
}

impl IndexPacker {
    pub(super) fn pack(
        &mut self,
        indexes: &[u32],
        dictionary_length: u32,
        compressor: &mut Compressor,
    ) -> Result<Vec<u8>> {
        let needed = hybrid::width_for(dictionary_length.saturating_sub(1));
        let widened = needed.next_multiple_of(8);
        // Indexes of one, two or four bits never straddle two bytes.
        let may_gain = !needed.is_power_of_two() && indexes.len() >= FEWEST_FOR_TRIAL;
        if may_gain && self.tried_at != needed {
            let sample = &indexes[..indexes.len().min(TRIAL_VALUES)];
            self.widens = compressor.size_of(&packed(sample, widened))?
                < compressor.size_of(&packed(sample, needed))?;
            self.tried_at = needed;
        }
        Ok(packed(indexes, if may_gain && self.widens { widened } else { needed }))
    }
}

fn packed(indexes: &[u32], width: u32) -> Vec<u8> {
    let mut content = Vec::with_capacity(indexes.len() * width as usize / 8 + 64);
    content.push(width as u8);
    hybrid::encode(indexes, width, &mut content);
    content
}
