//! A column of numbers. Its first page is tried in each encoding that every engine reads, and the
//! smallest is kept.

use std::ops::{Range, RangeInclusive};

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimeUnit, TimestampMicrosecondType,
};
use foldhash::HashMap;
use parquet::basic::{Encoding, Type};
use parquet::errors::Result;
use parquet::file::statistics::ValueStatistics;

use super::compressor::Compressor;
use super::differences;
use super::values::{
    FEWEST_FOR_TRIAL, IndexPacker, MAX_DICTIONARY_BYTES, PageValues, Summary, TRIAL_VALUES, Values,
    wrong_type,
};

/// A page whose values lie within this many times their count is looked up in a table, not hashed.
const MAX_SPREAD: u64 = 4;

pub(super) struct Numbers {
    physical: Type,
    /// This is `None` until a page has been large enough for a trial.
    encoding: Option<Encoding>,
    may_use_dictionary: bool,
    has_pages: bool,
    /// The open page's values. A double is there as its bits.
    page: Vec<i64>,
    bounds: Option<RangeInclusive<i64>>,
    dictionary: Dictionary,
    packer: IndexPacker,
}

#[derive(Default)]
struct Dictionary {
    values: Vec<i64>,
    indexes: HashMap<i64, u32>,
}

impl Numbers {
    pub(super) fn takes(data_type: &DataType, physical: Type) -> bool {
        use DataType::*;
        match data_type {
            Int32 | Int64 | Float64 | Date32 | Timestamp(TimeUnit::Microsecond, _) => true,
            Decimal128(..) => matches!(physical, Type::INT32 | Type::INT64),
            _ => false,
        }
    }

    /// With `encoding`, there is no trial.
    pub(super) fn new(
        physical: Type,
        encoding: Option<Encoding>,
        may_use_dictionary: bool,
    ) -> Self {
        Self {
            physical,
            encoding,
            may_use_dictionary,
            has_pages: false,
            page: Vec::new(),
            bounds: None,
            dictionary: Dictionary::default(),
            packer: IndexPacker::default(),
        }
    }

    fn append<T: ArrowPrimitiveType>(
        &mut self,
        array: &dyn Array,
        present: &[Range<usize>],
        widen: impl Fn(T::Native) -> i64,
    ) {
        let values = array.as_primitive::<T>().values();
        for range in present {
            self.page.extend(values[range.clone()].iter().map(|value| widen(*value)));
        }
    }

    /// Encodes the first `count` values of the open page, all of which lie within `bounds`.
    fn encode(
        &mut self,
        encoding: Encoding,
        count: usize,
        bounds: &RangeInclusive<i64>,
        compressor: &mut Compressor,
    ) -> Result<Vec<u8>> {
        let values = &self.page[..count];
        Ok(match encoding {
            Encoding::RLE_DICTIONARY => {
                let indexes = self.dictionary.look_up(values, bounds);
                self.packer.pack(&indexes, self.dictionary.values.len() as u32, compressor)?
            }
            Encoding::DELTA_BINARY_PACKED => {
                let mut content = Vec::new();
                differences::encode(values, self.physical == Type::INT32, &mut content);
                content
            }
            _ => plain(values, self.physical),
        })
    }

    fn choose(&mut self, bounds: &RangeInclusive<i64>, codec: &mut Compressor) -> Result<Encoding> {
        let usual =
            if self.may_use_dictionary { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        if self.page.len() < FEWEST_FOR_TRIAL || bounds.start() == bounds.end() {
            return Ok(usual);
        }
        let count = self.page.len().min(TRIAL_VALUES);
        let mut size_in = |numbers: &mut Self, encoding| {
            let sample = numbers.encode(encoding, count, bounds, codec)?;
            codec.size_of(&sample)
        };
        let mut sizes = vec![(size_in(self, Encoding::PLAIN)?, Encoding::PLAIN)];
        // Every engine knows a dictionary that gives way to plain pages, but no other mixture.
        if self.physical != Type::DOUBLE && !self.has_pages {
            let encoding = Encoding::DELTA_BINARY_PACKED;
            sizes.push((size_in(self, encoding)?, encoding));
        }
        if self.may_use_dictionary {
            self.dictionary.look_up(&self.page, bounds);
            // The dictionary also serves later pages, the more of them the fewer values are new.
            let new_share = self.dictionary.values.len() as f64 / self.page.len() as f64;
            let own_bytes = sizes[0].0 as f64 * new_share * new_share;
            sizes.push((size_in(self, usual)? + own_bytes as usize, usual));
        }
        let smallest =
            sizes.into_iter().min_by_key(|(size, _)| *size).map_or(usual, |(_, one)| one);
        if smallest != Encoding::RLE_DICTIONARY && !self.has_pages {
            self.dictionary = Dictionary::default();
        }
        Ok(*self.encoding.insert(smallest))
    }
}

impl Values for Numbers {
    fn write(&mut self, array: &dyn Array, present: &[Range<usize>]) -> Result<()> {
        match array.data_type() {
            DataType::Int32 => self.append::<Int32Type>(array, present, i64::from),
            DataType::Date32 => self.append::<Date32Type>(array, present, i64::from),
            DataType::Int64 => self.append::<Int64Type>(array, present, |value| value),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.append::<TimestampMicrosecondType>(array, present, |micros| micros)
            }
            DataType::Decimal128(..) => {
                self.append::<Decimal128Type>(array, present, |unscaled| unscaled as i64)
            }
            DataType::Float64 => {
                self.append::<Float64Type>(array, present, |value| value.to_bits() as i64)
            }
            _ => return Err(wrong_type(array)),
        }
        Ok(())
    }

    fn is_page_full(&self) -> bool {
        false
    }

    fn memory(&self) -> usize {
        size_of_val(&self.page[..])
            + size_of_val(&self.dictionary.values[..])
            + size_of::<(i64, u32)>() * self.dictionary.indexes.capacity()
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<PageValues> {
        let bounds = bounds_of(&self.page);
        let within = bounds.clone().unwrap_or(0..=0);
        let encoding = self.encoding.map_or_else(|| self.choose(&within, compressor), Ok)?;
        let count = self.page.len();
        let content = self.encode(encoding, count, &within, compressor)?;
        if size_of_val(&self.dictionary.values[..]) > MAX_DICTIONARY_BYTES {
            self.encoding = Some(Encoding::PLAIN);
        }
        self.page.clear();
        self.has_pages = true;
        let ends = self.bounds.iter().chain(&bounds).flat_map(|each| [*each.start(), *each.end()]);
        self.bounds = bounds_of(&ends.collect::<Vec<_>>());
        let bounds = bounds.filter(|_| self.physical != Type::DOUBLE);
        Ok(PageValues { encoding, content, count, bounds })
    }

    /// Doubles get no statistics, since Parquet's bounds leave NaN out.
    fn finish(self: Box<Self>, nulls: u64) -> Result<Summary> {
        let (min, max) = self.bounds.map(RangeInclusive::into_inner).unzip();
        let narrow = |bound: Option<i64>| bound.map(|bound| bound as i32);
        let nulls = Some(nulls);
        let statistics = match self.physical {
            Type::INT32 => {
                Some(ValueStatistics::new(narrow(min), narrow(max), None, nulls, false).into())
            }
            Type::INT64 => Some(ValueStatistics::new(min, max, None, nulls, false).into()),
            _ => None,
        };
        Ok(Summary {
            dictionary: plain(&self.dictionary.values, self.physical),
            dictionary_length: self.dictionary.values.len() as u32,
            statistics,
            ..Summary::default()
        })
    }
}

impl Dictionary {
    /// Returns the index of each value. They must all lie within `bounds`.
    fn look_up(&mut self, values: &[i64], bounds: &RangeInclusive<i64>) -> Vec<u32> {
        const UNKNOWN: u32 = u32::MAX;
        let least = *bounds.start();
        match bounds.end().abs_diff(least) {
            _ if values.is_empty() => Vec::new(),
            0 => vec![self.index_of(least); values.len()],
            spread if spread <= MAX_SPREAD * values.len() as u64 => {
                let mut table = vec![UNKNOWN; spread as usize + 1];
                let look_up = |value: &i64| {
                    let known = &mut table[(value - least) as usize];
                    if *known == UNKNOWN {
                        *known = self.index_of(*value);
                    }
                    *known
                };
                values.iter().map(look_up).collect()
            }
            _ => values.iter().map(|value| self.index_of(*value)).collect(),
        }
    }

    #[inline]
    fn index_of(&mut self, value: i64) -> u32 {
        self.indexes.get(&value).copied().unwrap_or_else(|| self.add(value))
    }

    #[cold]
    fn add(&mut self, value: i64) -> u32 {
        let index = self.values.len() as u32;
        self.values.push(value);
        self.indexes.insert(value, index);
        index
    }
}

fn bounds_of(values: &[i64]) -> Option<RangeInclusive<i64>> {
    let first = *values.first()?;
    let widen = |(min, max): (i64, i64), value: &i64| (min.min(*value), max.max(*value));
    let (min, max) = values.iter().fold((first, first), widen);
    Some(min..=max)
}

fn plain(values: &[i64], physical: Type) -> Vec<u8> {
    match physical {
        Type::INT32 => values.iter().flat_map(|value| (*value as i32).to_le_bytes()).collect(),
        _ => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
    }
}
