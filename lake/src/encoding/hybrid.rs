//! Parquet's hybrid of runs and packed bits, for levels and for indexes into a dictionary.

use lakebed_protocol::wire::put_varint;

/// Bits are packed for this many values at a time.
const GROUP: usize = 8;
/// A shorter run is packed with its neighbours, which is quicker to write and to read.
const SHORTEST_RUN: usize = 4 * GROUP;

/// How many bits hold any number up to `greatest`.
pub(super) fn width_for(greatest: u32) -> u32 {
    greatest.max(1).ilog2() + 1
}

pub(super) fn encode<T: Copy + Eq + Into<u64>>(mut values: &[T], width: u32, out: &mut Vec<u8>) {
    // A fold, which does not stop at the first difference, compares many values at once.
    let all_are = |chunk: &[T], one: T| chunk.iter().fold(true, |all, value| all & (*value == one));
    while let Some(&first) = values.first() {
        let chunks = || values.chunks(SHORTEST_RUN);
        let equal = chunks().take_while(|chunk| all_are(chunk, first)).count();
        let count = if equal > 0 {
            let whole = values.len().min(equal * SHORTEST_RUN);
            let count = whole + values[whole..].iter().take_while(|next| **next == first).count();
            put_varint(out, (count as u64) << 1);
            out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
            count
        } else {
            let mixed = chunks().take_while(|chunk| !all_are(chunk, chunk[0])).count();
            let count = values.len().min(mixed * SHORTEST_RUN);
            put_varint(out, (count.div_ceil(GROUP) as u64) << 1 | 1);
            pack(&values[..count], width, count.next_multiple_of(GROUP), out);
            count
        };
        values = &values[count..];
    }
}

/// Packs values into `width` bits each, lowest bit first, with zeros after them until there are
/// `padded` in all. That must be a multiple of eight.
pub(super) fn pack<T: Copy + Into<u64>>(
    values: &[T],
    width: u32,
    padded: usize,
    out: &mut Vec<u8>,
) {
    let end = out.len() + padded / 8 * width as usize;
    match width {
        0 => {}
        1..=8 => pack_joined::<8, T>(values, width, out),
        9..=16 => pack_joined::<4, T>(values, width, out),
        17..=32 => pack_joined::<2, T>(values, width, out),
        _ => pack_joined::<1, T>(values, width, out),
    }
    out.resize(end, 0);
}

/// Joins `N` values at a time, which must fit a word together. It writes whole words.
fn pack_joined<const N: usize, T: Copy + Into<u64>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let join = |some: &[T]| {
        (0..).zip(some).fold(0, |word, (place, value)| word | (*value).into() << (place * width))
    };
    let joined_width = N as u32 * width;
    let mut word = 0_u64;
    let mut filled = 0;
    let mut put = |joined: u64| {
        word |= joined << filled;
        filled += joined_width;
        if filled >= u64::BITS {
            out.extend_from_slice(&word.to_le_bytes());
            filled -= u64::BITS;
            word = joined.unbounded_shr(joined_width - filled);
        }
    };
    let (whole, rest) = values.as_chunks::<N>();
    whole.iter().for_each(|some| put(join(some)));
    put(join(rest));
    out.extend_from_slice(&word.to_le_bytes());
}
