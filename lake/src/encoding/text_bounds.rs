//! The least and the greatest of a column's texts or binaries.

use parquet::file::statistics::{Statistics, ValueStatistics};

use super::text_dictionary::{PlainTexts, first_word};

const MAX_BOUND_BYTES: usize = 64;

/// Each bound is kept with one byte more than is written, which tells whether it has been cut.
#[derive(Default)]
pub(super) struct TextBounds {
    least: Option<Vec<u8>>,
    greatest: Option<Vec<u8>>,
}

impl TextBounds {
    pub(super) fn add(&mut self, values: &PlainTexts) {
        // Most values differ from both bounds in their first eight bytes, which compare as a number.
        let mut values = values.iter().map(|value| (first_word(value).swap_bytes(), value));
        let Some(first) = values.next() else { return };
        let (mut least, mut greatest) = (first, first);
        for value in values {
            if value < least {
                least = value;
            } else if value > greatest {
                greatest = value;
            }
        }
        let kept =
            |(_, value): (u64, &[u8])| value[..value.len().min(MAX_BOUND_BYTES + 1)].to_vec();
        self.least = self.least.take().into_iter().chain([kept(least)]).min();
        self.greatest = self.greatest.take().max(Some(kept(greatest)));
    }

    pub(super) fn to_statistics(&self, nulls: u64) -> Statistics {
        let (least, greatest) = (self.least.as_deref(), self.greatest.as_deref());
        let is_exact =
            |bound: Option<&[u8]>| bound.is_some_and(|bound| bound.len() <= MAX_BOUND_BYTES);
        let (low, high) = least.map(lower_bound).zip(greatest.and_then(upper_bound)).unzip();
        let all = ValueStatistics::new(
            low.map(Into::into),
            high.map(Into::into),
            None,
            Some(nulls),
            false,
        );
        Statistics::ByteArray(
            all.with_min_is_exact(is_exact(least)).with_max_is_exact(is_exact(greatest)),
        )
    }
}

/// Cuts a value short to make a lower bound. The cut is between two characters, so that text stays
/// text.
fn lower_bound(value: &[u8]) -> Vec<u8> {
    let is_inside = |end: &usize| value.get(*end).is_some_and(|byte| byte >> 6 == 0b10);
    let end = (0..=value.len().min(MAX_BOUND_BYTES)).rfind(|end| !is_inside(end));
    value[..end.unwrap_or(0)].to_vec()
}

/// Returns a short value as it is. A long one is cut short, and its last byte is raised within
/// ASCII, so that it is an upper bound and text stays text.
fn upper_bound(value: &[u8]) -> Option<Vec<u8>> {
    if value.len() <= MAX_BOUND_BYTES {
        return Some(value.to_vec());
    }
    let last = value[..MAX_BOUND_BYTES].iter().rposition(|byte| *byte < 0x7f)?;
    Some([&value[..last], &[value[last] + 1]].concat())
}
