//! Compares two sets of rows, in every column, without holding either and in whatever order they come.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use foldhash::quality::FixedState;

use super::ArrowResult;

/// Only digests of rows with the same schema can be compared, and only within one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RowDigest {
    pub(crate) rows: u64,
    sum_of_hashes: u64,
}

impl RowDigest {
    pub(crate) fn of(batch: &RecordBatch) -> ArrowResult<Self> {
        let sum_of_hashes = row_hashes(batch)?.into_iter().fold(0, u64::wrapping_add);
        Ok(Self { rows: batch.num_rows() as u64, sum_of_hashes })
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.sum_of_hashes = self.sum_of_hashes.wrapping_add(other.sum_of_hashes);
    }
}

/// A hash tells null from empty, and floats by their bits. What lies under a null does not count.
pub(crate) fn row_hashes(batch: &RecordBatch) -> ArrowResult<Vec<u64>> {
    joined_hashes(batch.columns(), batch.num_rows())
}

fn joined_hashes(columns: &[ArrayRef], rows: usize) -> ArrowResult<Vec<u64>> {
    let mut joined = vec![0; rows];
    for column in columns {
        for (joined, own) in joined.iter_mut().zip(value_hashes(column)?) {
            *joined = hash((*joined, own));
        }
    }
    Ok(joined)
}

fn value_hashes(array: &ArrayRef) -> ArrowResult<Vec<u64>> {
    const NULL: u64 = 0;
    let rows = array.len();
    let mut hashes = match array.data_type() {
        _ if array.null_count() == rows => return Ok(vec![NULL; rows]),
        DataType::Struct(_) => joined_hashes(array.as_struct().columns(), rows)?,
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            list_hashes(list.values(), list.value_offsets())?
        }
        DataType::Map(..) => {
            let map = array.as_map();
            list_hashes(&(Arc::new(map.entries().clone()) as _), map.value_offsets())?
        }
        DataType::Utf8 => array.as_string::<i32>().iter().map(hash).collect(),
        DataType::Binary => array.as_binary::<i32>().iter().map(hash).collect(),
        other => match other.primitive_width() {
            Some(4) => array.to_data().buffer::<u32>(0)[..rows].iter().map(hash).collect(),
            Some(8) => array.to_data().buffer::<u64>(0)[..rows].iter().map(hash).collect(),
            _ => {
                let converter = RowConverter::new(vec![SortField::new(other.clone())])?;
                converter.convert_columns(std::slice::from_ref(array))?.iter().map(hash).collect()
            }
        },
    };
    if let Some(nulls) = array.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| hashes[row] = NULL);
    }
    Ok(hashes)
}

fn list_hashes(items: &ArrayRef, offsets: &[i32]) -> ArrowResult<Vec<u64>> {
    let (first, end) = (offsets[0], offsets[offsets.len() - 1]);
    let items = value_hashes(&items.slice(first as usize, (end - first) as usize))?;
    let of_list = |ends: &[i32]| {
        let own = &items[(ends[0] - first) as usize..(ends[1] - first) as usize];
        hash((own.len(), own))
    };
    Ok(offsets.windows(2).map(of_list).collect())
}

#[inline(always)]
fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use arrow::array::*;
    use arrow::buffer::{NullBuffer, OffsetBuffer};
    use arrow::datatypes::Field;
    use fastrand::Rng;

    use super::*;

    /// Has so few values that many rows are alike, and has values under its nulls too.
    fn array(random: &mut Rng, kind: u64, rows: usize) -> ArrayRef {
        let nulls = Some(NullBuffer::from_iter((0..rows).map(|_| random.u8(..4) > 0)));
        let picks: Vec<_> = (0..rows).map(|_| random.usize(..3)).collect();
        let picks = picks.into_iter();
        let field = |array: &ArrayRef| Arc::new(Field::new("a", array.data_type().clone(), true));
        let lengths = OffsetBuffer::from_lengths(picks.clone());
        match kind % 8 {
            5 if kind > 8 => {
                let members = [0, 1].map(|_| array(random, kind / 8, rows));
                let fields = members.iter().map(field).collect();
                Arc::new(StructArray::new(fields, members.into(), nulls))
            }
            6 | 7 if kind > 8 => {
                let items = array(random, kind / 8, lengths[rows] as usize);
                Arc::new(ListArray::new(field(&items), lengths, items, nulls))
            }
            0 | 5 => Arc::new(Int32Array::new(picks.map(|pick| pick as i32).collect(), nulls)),
            1 => {
                let doubles = picks.map(|pick| [0.0, -0.0, f64::NAN][pick]);
                Arc::new(Float64Array::new(doubles.collect(), nulls))
            }
            2 | 6 => {
                let zeros = vec![0_u8; lengths[rows] as usize];
                Arc::new(StringArray::new(lengths, zeros.into(), nulls))
            }
            3 => Arc::new(BooleanArray::new(picks.map(|pick| pick == 0).collect(), nulls)),
            _ => Arc::new(Decimal128Array::new(picks.map(|n| (n as i128) << 64).collect(), nulls)),
        }
    }

    #[test]
    fn rows_have_one_hash_exactly_if_arrows_row_format_has_them_equal() {
        for seed in 0..512 {
            let random = &mut Rng::with_seed(seed);
            let columns = [0, 1].map(|_| array(random, seed, 60));
            let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
            let converter = RowConverter::new(fields.collect()).unwrap();
            let rows = converter.convert_columns(&columns).unwrap();
            let part = |first| {
                joined_hashes(&columns.clone().map(|column| column.slice(first, 30)), 30).unwrap()
            };
            let hashes = [part(0), part(30)].concat();
            for (one, other) in (0..60).flat_map(|one| (0..one).map(move |other| (one, other))) {
                let are_equal = rows.row(one) == rows.row(other);
                assert_eq!(hashes[one] == hashes[other], are_equal, "seed {seed}");
            }
        }
    }
}
