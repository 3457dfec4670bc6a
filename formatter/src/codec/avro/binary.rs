//! The pieces of Avro's binary encoding.

use lakebed_protocol::{Malformed, wire};

use crate::codec::{Decoding, Result, Style, scalars};
use crate::columns::view::Cell;

// The two ways in which clients write arrays and maps.
/// One block, with a positive count: Java and Python.
const ONE_BLOCK: u64 = 0;
/// Blocks of [`SIZED_BLOCK_ITEMS`], each with a negative count and its size in bytes: Go.
const SIZED_BLOCKS: u64 = 1;
const SIZED_BLOCK_ITEMS: u64 = 100;

#[inline(always)]
pub(super) fn take_long(input: &mut &[u8], decoding: &mut Decoding) -> Result<i64> {
    wire::take_checked_varint(input, &mut decoding.is_exact).map(wire::unzigzag)
}

#[inline(always)]
pub(super) fn take_int(input: &mut &[u8], decoding: &mut Decoding) -> Result<i64> {
    let value = take_long(input, decoding)?;
    i32::try_from(value).map(|_| value).map_err(|_| Malformed::new("an int has more than 32 bits"))
}

#[inline]
pub(super) fn take_boolean(input: &mut &[u8]) -> Result<bool> {
    match wire::take_array(input)? {
        [byte @ (0 | 1)] => Ok(byte == 1),
        _ => Err(Malformed::new("a boolean is neither 0 nor 1")),
    }
}

#[inline(always)]
pub(super) fn take_bytes<'a>(input: &mut &'a [u8], decoding: &mut Decoding) -> Result<&'a [u8]> {
    let length = u64::try_from(take_long(input, decoding)?);
    wire::take(input, length.map_err(|_| Malformed::new("a length is negative"))?)
}

#[inline]
pub(super) fn take_string<'a>(input: &mut &'a [u8], decoding: &mut Decoding) -> Result<&'a str> {
    scalars::text(take_bytes(input, decoding)?)
}

/// Takes the bytes of a string. Most are ASCII, which is much quicker to tell than UTF-8.
#[inline(always)]
pub(super) fn take_utf8<'a>(input: &mut &'a [u8], decoding: &mut Decoding) -> Result<&'a [u8]> {
    let bytes = take_bytes(input, decoding)?;
    if bytes.is_ascii() { Ok(bytes) } else { scalars::text(bytes).map(str::as_bytes) }
}

/// Reads which of `count` symbols or branches follows.
#[inline]
pub(super) fn take_choice(
    input: &mut &[u8],
    decoding: &mut Decoding,
    count: usize,
) -> Result<usize> {
    let index = take_long(input, decoding)?;
    usize::try_from(index).ok().filter(|index| *index < count).ok_or_else(|| no_such_choice(index))
}

#[cold]
pub(super) fn no_such_choice(index: i64) -> Malformed {
    Malformed::new(format_args!("an enum or a union has no choice {index}"))
}

/// Calls `item` for each item of an array or map. Each costs `item_cost` values.
pub(super) fn take_blocks<'a>(
    input: &mut &'a [u8],
    decoding: &mut Decoding,
    item_cost: usize,
    mut item: impl FnMut(&mut &'a [u8], &mut Decoding) -> Result<()>,
) -> Result<()> {
    let mut is_first = true;
    let mut may_continue = true;
    loop {
        let signed_count = take_long(input, decoding)?;
        let count = signed_count.unsigned_abs();
        if count == 0 {
            return Ok(());
        }
        let size = if signed_count < 0 { Some(take_long(input, decoding)?) } else { None };
        if std::mem::take(&mut is_first) {
            decoding.note_style(
                Style::AvroBlocks,
                if size.is_some() { SIZED_BLOCKS } else { ONE_BLOCK },
            );
        } else {
            decoding.exact_if(may_continue && size.is_some());
        }
        decoding.exact_if(size.is_none() || count <= SIZED_BLOCK_ITEMS);
        may_continue = size.is_some() && count == SIZED_BLOCK_ITEMS;

        decoding.afford(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(item_cost))?;
        let before = input.len();
        (0..count)
            .try_for_each(|_| decoding.spend(item_cost).and_then(|()| item(input, decoding)))?;
        if size.is_some_and(|size| size != (before - input.len()) as i64) {
            return Err(Malformed::new("a block does not have the size that it claims"));
        }
    }
}

#[inline(always)]
pub(super) fn put_long(out: &mut Vec<u8>, value: i64) {
    wire::put_varint(out, wire::zigzag(value));
}

#[inline]
pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub(super) fn put_string(out: &mut Vec<u8>, value: Cell) -> Result<()> {
    let text = value.string_to_copy()?;
    put_long(out, text.len() as i64);
    text.append_to(out);
    Ok(())
}

pub(super) fn put_blocks<T>(
    out: &mut Vec<u8>,
    style: u64,
    mut items: impl ExactSizeIterator<Item = T>,
    mut put_item: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    while items.len() > 0 {
        if style == SIZED_BLOCKS {
            let count = items.len().min(SIZED_BLOCK_ITEMS as usize);
            let mut block = Vec::new();
            items.by_ref().take(count).try_for_each(|item| put_item(item, &mut block))?;
            put_long(out, -(count as i64));
            put_bytes(out, &block);
        } else {
            put_long(out, items.len() as i64);
            items.try_for_each(|item| put_item(item, out))?;
        }
    }
    put_long(out, 0);
    Ok(())
}
