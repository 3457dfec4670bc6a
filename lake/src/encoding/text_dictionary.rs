//! The distinct texts or binaries of one column in one row group.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A value of up to this many bytes fits one `u64` together with its length, and is looked up as
/// that number, which is much faster to hash and to compare.
const SHORT_BYTES: usize = 7;

/// Values in Parquet's plain encoding, in which each follows its length.
#[derive(Default)]
pub(super) struct PlainTexts(pub(super) Vec<u8>);

impl PlainTexts {
    #[inline]
    pub(super) fn push(&mut self, value: &[u8]) {
        self.0.extend_from_slice(&(value.len() as u32).to_le_bytes());
        self.0.extend_from_slice(value);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (length, later) = rest.split_first_chunk()?;
            let (value, after) = later.split_at(u32::from_le_bytes(*length) as usize);
            rest = after;
            Some(value)
        })
    }
}

#[derive(Default)]
pub(super) struct TextDictionary {
    /// The values, in the order of their indexes.
    pub(super) plain: PlainTexts,
    length: u32,
    short: HashMap<u64, u32>,
    long: HashTable<LongValue>,
    hasher: RandomState,
}

struct LongValue {
    index: u32,
    /// Where the value lies in the plain encoding.
    start: u32,
    end: u32,
}

impl LongValue {
    #[inline]
    fn within<'a>(&self, plain: &'a PlainTexts) -> &'a [u8] {
        &plain.0[self.start as usize..self.end as usize]
    }
}

impl TextDictionary {
    pub(super) fn len(&self) -> u32 {
        self.length
    }

    pub(super) fn memory(&self) -> usize {
        self.plain.0.len()
            + size_of::<(u64, u32)>() * self.short.capacity()
            + size_of::<LongValue>() * self.long.capacity()
    }

    /// Appends to `out` the index of each value that lies between two of `offsets` in `data`.
    pub(super) fn look_up(&mut self, data: &[u8], offsets: &[i32], out: &mut Vec<u32>) {
        if are_all_equal(data, offsets) {
            let index = self.index_of(data, offsets[0] as usize, offsets[1] as usize);
            return out.resize(out.len() + offsets.len() - 1, index);
        }
        let index_of = |ends: &[i32]| self.index_of(data, ends[0] as usize, ends[1] as usize);
        out.extend(offsets.windows(2).map(index_of));
    }

    #[inline(always)]
    fn index_of(&mut self, data: &[u8], start: usize, end: usize) -> u32 {
        let value = &data[start..end];
        if value.len() > SHORT_BYTES {
            let hash = self.hasher.hash_one(value);
            let known = self.long.find(hash, |known| known.within(&self.plain) == value);
            return known.map(|known| known.index).unwrap_or_else(|| self.add_long(hash, value));
        }
        let beyond = u64::MAX << (8 * value.len());
        let word = first_word(&data[start..]) & !beyond | (value.len() as u64) << 56;
        self.short.get(&word).copied().unwrap_or_else(|| self.add_short(word, value))
    }

    fn add_short(&mut self, word: u64, value: &[u8]) -> u32 {
        let index = self.add(value);
        self.short.insert(word, index);
        index
    }

    fn add_long(&mut self, hash: u64, value: &[u8]) -> u32 {
        let index = self.add(value);
        let Self { long, plain, hasher, .. } = self;
        let end = plain.0.len() as u32;
        let added = LongValue { index, start: end - value.len() as u32, end };
        long.insert_unique(hash, added, |known| hasher.hash_one(known.within(plain)));
        index
    }

    fn add(&mut self, value: &[u8]) -> u32 {
        self.plain.push(value);
        self.length += 1;
        self.length - 1
    }
}

/// The first eight bytes, lowest first, with zeros for those that are lacking.
#[inline]
pub(super) fn first_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// Whether there are many values, and all are the same. Their bytes then equal themselves, moved by
/// one value, which a single comparison shows.
fn are_all_equal(data: &[u8], offsets: &[i32]) -> bool {
    let &[first, second, _, _, _, .., last] = offsets else { return false };
    let length = second - first;
    data[first as usize..(last - length) as usize] == data[second as usize..last as usize]
        && offsets.windows(2).fold(true, |all, ends| all & (ends[1] - ends[0] == length))
}
