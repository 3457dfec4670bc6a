//! What a decoder learns about a payload beyond its values, and how an encoder gets it back.
//!
//! Notes are numbers, in the order in which the encoder will ask for them. Zero stands for the
//! usual case and is not written: each other note is two varints, the count of zeros before it and
//! itself. So an ordinary payload has no notes at all.

use std::fmt::Display;

use lakebed_protocol::{Malformed, wire};

use super::Result;
use super::misfits::Misfits;
use crate::limits;

/// A kind of choice that a writer tends to make the same way throughout a message. Only changes of
/// the choice are noted.
#[derive(Clone, Copy, Debug)]
pub(super) enum Style {
    AvroBlocks,
    JsonText,
    JsonNumber,
    JsonInteger,
    JsonBytes,
    JsonTime,
    JsonDecimal,
    ProtobufOrder,
}

/// The last choice of each [`Style`], which indexes it.
type Styles = [u64; Style::ProtobufOrder as usize + 1];

#[derive(Debug, Default)]
pub(crate) struct Decoding {
    /// Whether the encoder will write the very bytes that were decoded.
    pub(crate) is_exact: bool,
    /// Whether an inferred schema would grow for the message in hand.
    pub(crate) is_unforeseen: bool,
    pub(crate) notes: Vec<u8>,
    zeros: u64,
    last_styles: Styles,
    misfits: Misfits,
    /// How many more values the message in hand may expand to.
    values_left: usize,
    /// How many values its entry may expand to beyond those.
    spare_values: usize,
    /// How many values of one message the process has memory for, if that is bounded.
    pub(crate) affordable_values: Option<usize>,
    /// Whether it is the memory that sets `values_left`.
    is_bound_by_memory: bool,
}

impl Decoding {
    pub(crate) fn begin_entry(&mut self, bytes: usize) {
        self.values_left = 0;
        self.spare_values = limits::max_entry_values(bytes);
    }

    #[inline]
    pub(crate) fn begin_message(&mut self, bytes: usize) {
        let available = self.values_left + self.spare_values;
        let allowed = available.min(limits::max_message_values(bytes));
        self.values_left = allowed.min(self.affordable_values.unwrap_or(allowed));
        self.is_bound_by_memory = self.values_left < allowed;
        self.spare_values = available - self.values_left;
        self.is_exact = true;
        self.is_unforeseen = false;
        self.zeros = 0;
        self.last_styles = Styles::default();
        self.notes.clear();
        self.misfits.clear();
    }

    /// Runs a decoder whose notes and exactness are of no concern to the payload's encoder.
    pub(super) fn isolated<T>(&mut self, decode: impl FnOnce(&mut Self) -> T) -> T {
        let mut isolated = Self {
            values_left: self.values_left,
            last_styles: self.last_styles,
            is_bound_by_memory: self.is_bound_by_memory,
            misfits: std::mem::take(&mut self.misfits),
            ..Self::default()
        };
        let decoded = decode(&mut isolated);
        self.values_left = isolated.values_left;
        self.misfits = isolated.misfits;
        decoded
    }

    pub(crate) fn values_left(&self) -> usize {
        self.values_left
    }

    /// Accounts for values that a few bytes of input can ask for.
    #[inline]
    pub(super) fn spend(&mut self, values: usize) -> Result<()> {
        self.afford(values).map(|()| self.values_left -= values)
    }

    /// Fails if so many values could not be spent.
    #[inline]
    pub(super) fn afford(&self, values: usize) -> Result<()> {
        if values <= self.values_left {
            Ok(())
        } else if self.is_bound_by_memory {
            Err(Malformed::new("it expands to more values than --memory allows"))
        } else {
            Err(Malformed::new("it expands to too many values"))
        }
    }

    /// Accounts for text that comes from the schema, not from the input.
    #[inline]
    pub(super) fn spend_text(&mut self, bytes: usize) -> Result<()> {
        self.spend(bytes / 8)
    }

    /// Tells that the value in hand has filled no column.
    #[cold]
    pub(super) fn misfit(&mut self, reason: impl Display) {
        self.is_exact = false;
        self.misfits.add(&reason);
    }

    #[inline]
    pub(crate) fn has_misfit(&self) -> bool {
        self.misfits.count() > 0
    }

    /// The `__error` of the message in hand, if some value of it has filled no column.
    #[inline]
    pub(crate) fn misfit_error(&self) -> Option<Malformed> {
        self.has_misfit().then(|| self.misfits.to_error())
    }

    #[inline]
    pub(super) fn misfit_count(&self) -> usize {
        self.misfits.count()
    }

    /// Says that the misfits after the first `earlier` lie in the member `name`.
    #[inline]
    pub(super) fn place_misfits(&mut self, earlier: usize, name: &str) {
        if self.misfits.count() > earlier {
            self.misfits.place(earlier, name);
        }
    }

    /// Runs the decoder of the member `name`, so that its misfits are told with that name.
    #[inline(always)]
    pub(super) fn in_member<T>(&mut self, name: &str, decode: impl FnOnce(&mut Self) -> T) -> T {
        let earlier = self.misfit_count();
        let decoded = decode(self);
        self.place_misfits(earlier, name);
        decoded
    }

    #[inline]
    pub(super) fn exact_if(&mut self, condition: bool) {
        self.is_exact &= condition;
    }

    #[inline(always)]
    pub(super) fn note(&mut self, note: u64) {
        if note == 0 { self.zeros += 1 } else { self.write_note(note) }
    }

    fn write_note(&mut self, note: u64) {
        wire::put_varint(&mut self.notes, std::mem::take(&mut self.zeros));
        wire::put_varint(&mut self.notes, note);
    }

    /// Notes a choice, which costs nothing if it is the `expected` one.
    #[inline]
    pub(super) fn note_choice(&mut self, choice: u64, expected: u64) {
        self.note(if choice == expected { 0 } else { choice + 1 });
    }

    #[inline]
    pub(super) fn last_style(&self, style: Style) -> u64 {
        self.last_styles[style as usize]
    }

    #[inline]
    pub(super) fn note_style(&mut self, style: Style, choice: u64) {
        let last = std::mem::replace(&mut self.last_styles[style as usize], choice);
        self.note_choice(choice, last);
    }
}

/// Gives an encoder the notes of one row, from `__replay.notes`.
#[derive(Debug)]
pub(crate) struct ReplayNotes<'a> {
    rest: &'a [u8],
    /// How many zeros are left before the next written note, once their count has been read.
    zeros: Option<u64>,
    last_styles: Styles,
}

impl<'a> ReplayNotes<'a> {
    pub(crate) fn new(notes: &'a [u8]) -> Self {
        Self { rest: notes, zeros: None, last_styles: Styles::default() }
    }

    /// Whether every note from here on is zero.
    #[inline(always)]
    pub(super) fn are_all_taken(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> Result<u64> {
        if self.rest.is_empty() { Ok(0) } else { self.take_written() }
    }

    fn take_written(&mut self) -> Result<u64> {
        self.zeros =
            self.zeros.map_or_else(|| wire::take_varint(&mut self.rest), Ok)?.checked_sub(1);
        if self.zeros.is_some() { Ok(0) } else { wire::take_varint(&mut self.rest) }
    }

    #[inline]
    pub(super) fn take_choice(&mut self, expected: u64) -> Result<u64> {
        Ok(self.take()?.checked_sub(1).unwrap_or(expected))
    }

    #[inline]
    pub(super) fn take_style(&mut self, style: Style) -> Result<u64> {
        self.last_styles[style as usize] = self.take_choice(self.last_styles[style as usize])?;
        Ok(self.last_styles[style as usize])
    }
}
