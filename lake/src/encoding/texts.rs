//! A column of texts or binaries. It begins with a dictionary, and gives that up if hardly any
//! value repeats.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use parquet::basic::Encoding;
use parquet::bloom_filter::Sbbf;
use parquet::errors::Result;

use super::compressor::Compressor;
use super::text_bounds::TextBounds;
use super::text_dictionary::{PlainTexts, TextDictionary};
use super::values::{IndexPacker, MAX_DICTIONARY_BYTES, PageValues, Summary, Values, wrong_type};
use super::{PAGE_BYTES, ROW_GROUP_ROWS};

/// A dictionary is judged once it has this many values, or a page's bytes.
const JUDGED_LENGTH: u32 = 8192;
/// It is given up if fewer than one value in this many has been a repeat.
const RAREST_REPEAT: usize = 64;

pub(super) struct Texts {
    dictionary: TextDictionary,
    /// Whether an earlier page points into the dictionary.
    is_dictionary_used: bool,
    is_plain: bool,
    packer: IndexPacker,
    /// The open page has one of these two.
    indexes: Vec<u32>,
    plain: PlainTexts,
    page_values: usize,
    all_values: usize,
    all_bytes: usize,
    bounds: Option<TextBounds>,
    filter: Option<Filter>,
}

struct Filter {
    false_hits: f64,
    /// This is made at the first value, since its size depends on whether that has a dictionary.
    bits: Option<Sbbf>,
}

impl Texts {
    pub(super) fn takes(data_type: &DataType) -> bool {
        matches!(data_type, DataType::Utf8 | DataType::Binary)
    }

    /// With `false_hits`, the column gets a Bloom filter.
    pub(super) fn new(has_dictionary: bool, has_bounds: bool, false_hits: Option<f64>) -> Self {
        Self {
            dictionary: TextDictionary::default(),
            is_dictionary_used: false,
            is_plain: !has_dictionary,
            packer: IndexPacker::default(),
            indexes: Vec::new(),
            plain: PlainTexts::default(),
            page_values: 0,
            all_values: 0,
            all_bytes: 0,
            bounds: has_bounds.then(TextBounds::default),
            filter: false_hits.map(|false_hits| Filter { false_hits, bits: None }),
        }
    }

    fn is_dictionary_useless(&self) -> bool {
        let Self { dictionary, all_values, .. } = self;
        let repeats = all_values - dictionary.len() as usize;
        (dictionary.len() >= JUDGED_LENGTH || dictionary.plain.0.len() >= PAGE_BYTES)
            && repeats * RAREST_REPEAT < *all_values
    }

    fn give_up_dictionary(&mut self) {
        let values: Vec<_> = self.dictionary.plain.iter().collect();
        for index in std::mem::take(&mut self.indexes) {
            self.plain.push(values[index as usize]);
        }
        self.is_plain = true;
        if !self.is_dictionary_used {
            self.dictionary = TextDictionary::default();
        }
    }

    /// Has the bounds and the filter cover `values`. A new filter gets room for `most_values`.
    fn summarise(&mut self, values: &PlainTexts, most_values: usize) -> Result<()> {
        self.bounds.iter_mut().for_each(|bounds| bounds.add(values));
        let Some(Filter { false_hits, bits }) =
            self.filter.as_mut().filter(|_| !values.0.is_empty())
        else {
            return Ok(());
        };
        let new = || Sbbf::new_with_ndv_fpp(most_values as u64, *false_hits);
        let bits = bits.take().map_or_else(new, Ok).map(|made| bits.insert(made))?;
        values.iter().for_each(|value| bits.insert(value));
        Ok(())
    }
}

impl Values for Texts {
    fn write(&mut self, array: &dyn Array, present: &[Range<usize>]) -> Result<()> {
        let (data, offsets) = match (array.as_string_opt::<i32>(), array.as_binary_opt::<i32>()) {
            (Some(texts), _) => (texts.value_data(), texts.value_offsets()),
            (_, Some(binaries)) => (binaries.value_data(), binaries.value_offsets()),
            _ => return Err(wrong_type(array)),
        };
        for range in present {
            let offsets = &offsets[range.start..=range.end];
            self.page_values += range.len();
            self.all_values += range.len();
            self.all_bytes += (offsets[range.len()] - offsets[0]) as usize;
            if self.is_plain {
                let value = |ends: &[i32]| &data[ends[0] as usize..ends[1] as usize];
                offsets.windows(2).for_each(|ends| self.plain.push(value(ends)));
            } else {
                self.dictionary.look_up(data, offsets, &mut self.indexes);
            }
        }
        if !self.is_plain && self.is_dictionary_useless() {
            self.give_up_dictionary();
        }
        Ok(())
    }

    fn is_page_full(&self) -> bool {
        match self.is_plain {
            true => self.plain.0.len() >= PAGE_BYTES,
            false => self.dictionary.plain.0.len() > MAX_DICTIONARY_BYTES,
        }
    }

    fn memory(&self) -> usize {
        self.dictionary.memory() + size_of_val(&self.indexes[..]) + self.plain.0.len()
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<PageValues> {
        let count = std::mem::take(&mut self.page_values);
        if self.is_plain {
            let page = std::mem::take(&mut self.plain);
            self.summarise(&page, ROW_GROUP_ROWS)?;
            return Ok(PageValues {
                encoding: Encoding::PLAIN,
                content: page.0,
                count,
                bounds: None,
            });
        }
        let content = self.packer.pack(&self.indexes, self.dictionary.len(), compressor)?;
        self.indexes.clear();
        self.is_dictionary_used = true;
        self.is_plain = self.is_page_full();
        Ok(PageValues { encoding: Encoding::RLE_DICTIONARY, content, count, bounds: None })
    }

    fn finish(mut self: Box<Self>, nulls: u64) -> Result<Summary> {
        let dictionary = std::mem::take(&mut self.dictionary);
        self.summarise(&dictionary.plain, dictionary.len() as usize)?;
        let fitted = |Filter { false_hits, mut bits }| {
            bits.as_mut()?.fold_to_target_fpp(false_hits);
            bits
        };
        Ok(Summary {
            dictionary_length: dictionary.len(),
            dictionary: dictionary.plain.0,
            statistics: self.bounds.map(|bounds| bounds.to_statistics(nulls)),
            bloom_filter: self.filter.and_then(fitted),
            unencoded_bytes: Some(self.all_bytes),
        })
    }
}
