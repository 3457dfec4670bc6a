//! What a decoder learns about a payload beyond its values, and how an encoder gets it back.
//!
//! Notes are varints. The first is the *style*: how this writer spells things. The others are in
//! the order of the values that need one, such as the nanoseconds of a timestamp. Zeros at the end
//! are left out, so an ordinary payload has no notes at all.

use lakebed_protocol::{Malformed, wire};

use super::Result;
use crate::limits;

#[derive(Debug, Default)]
pub(crate) struct Decoding {
    /// Whether the encoder will write the very bytes that were decoded.
    pub(crate) is_exact: bool,
    pub(super) style: Option<u64>,
    notes: Vec<u8>,
    values_left: usize,
}

impl Decoding {
    pub(crate) fn begin_entry(&mut self, bytes: usize) {
        self.values_left = limits::max_values(bytes);
    }

    pub(crate) fn begin_message(&mut self) {
        (self.is_exact, self.style) = (true, None);
        self.notes.clear();
    }

    pub(crate) fn values_left(&self) -> usize {
        self.values_left
    }

    /// Accounts for values that a few bytes of input can ask for.
    #[inline]
    pub(super) fn spend(&mut self, values: usize) -> Result<()> {
        let left = self.values_left.checked_sub(values);
        self.values_left = left.ok_or_else(|| Malformed::new("it expands to too many values"))?;
        Ok(())
    }

    /// Accounts for text that comes from the schema, not from the input.
    #[inline]
    pub(super) fn spend_text(&mut self, bytes: usize) -> Result<()> {
        self.spend(bytes / 8)
    }

    #[inline]
    pub(super) fn exact_if(&mut self, condition: bool) {
        self.is_exact &= condition;
    }

    /// A payload has one style: the first that it shows.
    pub(super) fn saw_style(&mut self, style: u64) {
        self.is_exact &= *self.style.get_or_insert(style) == style;
    }

    pub(super) fn note(&mut self, note: u64) {
        wire::put_varint(&mut self.notes, note);
    }

    pub(crate) fn write_notes(&self, out: &mut Vec<u8>) {
        out.clear();
        wire::put_varint(out, self.style.unwrap_or(0));
        out.extend_from_slice(&self.notes);
        // No varint but zero itself ends in a zero byte.
        out.truncate(out.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
    }
}

#[derive(Debug)]
pub(crate) struct Notes<'a> {
    pub(super) style: u64,
    rest: &'a [u8],
}

impl<'a> Notes<'a> {
    pub(crate) fn new(notes: &'a [u8]) -> Result<Self> {
        let mut notes = Self { style: 0, rest: notes };
        notes.style = notes.take()?;
        Ok(notes)
    }

    pub(super) fn take(&mut self) -> Result<u64> {
        if self.rest.is_empty() { Ok(0) } else { wire::take_varint(&mut self.rest) }
    }
}
