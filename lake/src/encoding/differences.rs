//! Parquet's `DELTA_BINARY_PACKED`: each number as its difference from the one before.

use lakebed_protocol::wire::{put_varint, zigzag};

use super::hybrid;

const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

/// With `is_narrow`, the numbers have 32 bits, and their differences wrap around at that size.
pub(super) fn encode(values: &[i64], is_narrow: bool, out: &mut Vec<u8>) {
    let first = values.first().copied().unwrap_or(0);
    for number in [BLOCK as u64, (BLOCK / MINIBLOCK) as u64, values.len() as u64, zigzag(first)] {
        put_varint(out, number);
    }
    let unused_bits = if is_narrow { 32 } else { 0 };
    let mut differences = [0; BLOCK];
    let mut above_least = [0; BLOCK];
    for (earlier, later) in values.chunks(BLOCK).zip(values[values.len().min(1)..].chunks(BLOCK)) {
        let differences = &mut differences[..later.len()];
        for ((difference, earlier), later) in differences.iter_mut().zip(earlier).zip(later) {
            *difference = later.wrapping_sub(*earlier) << unused_bits >> unused_bits;
        }
        let least = differences.iter().copied().min().unwrap_or(0);
        for (above, difference) in above_least.iter_mut().zip(differences) {
            *above = difference.wrapping_sub(least) as u64;
        }

        put_varint(out, zigzag(least));
        let widths = out.len();
        out.extend_from_slice(&[0; BLOCK / MINIBLOCK]);
        for (index, miniblock) in above_least[..later.len()].chunks(MINIBLOCK).enumerate() {
            let bits = miniblock.iter().fold(0, |bits, value| bits | value);
            let width = u64::BITS - bits.leading_zeros();
            out[widths + index] = width as u8;
            hybrid::pack(miniblock, width, MINIBLOCK, out);
        }
    }
}
