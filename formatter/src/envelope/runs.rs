//! Columns that seldom change from row to row. They are kept as runs until their batch ends.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, NullBufferBuilder, PrimitiveArray, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::error::ArrowError;

#[derive(Debug)]
pub(super) struct Runs<T>(Vec<Run<T>>);

#[derive(Debug)]
struct Run<T> {
    value: T,
    rows: usize,
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Runs<T> {
    /// Adds a row, whose value `make` gives unless `is_same` holds for the last row's.
    #[inline(always)]
    pub(super) fn push_with(&mut self, is_same: impl FnOnce(&T) -> bool, make: impl FnOnce() -> T) {
        match self.0.last_mut() {
            Some(run) if is_same(&run.value) => run.rows += 1,
            _ => self.0.push(Run { value: make(), rows: 1 }),
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: T)
    where
        T: Copy + PartialEq,
    {
        self.push_with(|last| *last == value, || value);
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// A column of what `pick` takes from each row's value.
    pub(super) fn numbers<P: ArrowPrimitiveType>(
        &self,
        pick: impl Fn(&T) -> Option<P::Native>,
    ) -> PrimitiveArray<P> {
        let rows = self.rows();
        let mut values = Vec::with_capacity(rows);
        let value = |run: &Run<T>| pick(&run.value).unwrap_or_default();
        if rows == self.0.len() {
            values.extend(self.0.iter().map(value));
        } else {
            self.0.iter().for_each(|run| values.resize(values.len() + run.rows, value(run)));
        }
        PrimitiveArray::new(values.into(), self.nulls(|value| pick(value).is_some()).finish())
    }

    pub(super) fn binaries(
        &self,
        pick: impl Fn(&T) -> Option<&[u8]>,
    ) -> Result<BinaryArray, ArrowError> {
        let value_of = |run| pick(run).unwrap_or_default();
        let size: usize = self.0.iter().map(|run| run.rows * value_of(&run.value).len()).sum();
        i32::try_from(size).map_err(|_| ArrowError::OffsetOverflowError(size))?;
        let mut bytes = Vec::with_capacity(size);
        let mut offsets = Vec::with_capacity(self.rows() + 1);
        offsets.push(0);
        for Run { value, rows } in &self.0 {
            let (value, start) = (value_of(value), bytes.len());
            let end = start + rows * value.len();
            offsets.extend((1..rows + 1).map(|row| (start + row * value.len()) as i32));
            bytes.extend_from_slice(value);
            while bytes.len() < end {
                bytes.extend_from_within(start..bytes.len().min(start + end - bytes.len()));
            }
        }
        let nulls = self.nulls(|value| pick(value).is_some()).finish();
        BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)
    }

    pub(super) fn texts(&self, pick: impl Fn(&T) -> Option<&str>) -> Result<ArrayRef, ArrowError> {
        let binaries = self.binaries(|value| pick(value).map(str::as_bytes))?;
        Ok(Arc::new(StringArray::try_from_binary(binaries)?))
    }

    fn rows(&self) -> usize {
        self.0.iter().map(|run| run.rows).sum()
    }

    fn nulls(&self, is_valid: impl Fn(&T) -> bool) -> NullBufferBuilder {
        let mut nulls = NullBufferBuilder::new(self.0.len());
        for alike in self.0.chunk_by(|a, b| is_valid(&a.value) == is_valid(&b.value)) {
            let rows = alike.iter().map(|run| run.rows).sum();
            match is_valid(&alike[0].value) {
                true => nulls.append_n_non_nulls(rows),
                false => nulls.append_n_nulls(rows),
            }
        }
        nulls
    }
}
