//! Most values are short, and a call to copy a few bytes costs more than the copy. So a value is
//! kept together with the bytes that follow it, and a fixed number of those is copied.

use lakebed_protocol::wire;

const COPIED_BYTES: usize = 32;

/// The first bytes of a slice.
#[derive(Clone, Copy)]
pub(crate) struct Leading<'a> {
    all: &'a [u8],
    length: usize,
}

impl<'a> Leading<'a> {
    /// `length` must be within `all`.
    #[inline(always)]
    pub(crate) fn new(all: &'a [u8], length: usize) -> Self {
        Self { all, length }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub(crate) fn append_to(self, out: &mut Vec<u8>) {
        match self.all.first_chunk::<COPIED_BYTES>() {
            Some(chunk) if self.length <= COPIED_BYTES => wire::put_first(out, chunk, self.length),
            _ => out.extend_from_slice(&self.all[..self.length]),
        }
    }
}
