//! Protobuf's wire format, field by field. Generated code drops order, unknown fields and
//! spelling, all of which an exact replay needs.

use crate::Malformed;

const MAX_GROUP_DEPTH: usize = 32;

const VARINT: u8 = 0;
const FIXED64: u8 = 1;
pub const BYTES: u8 = 2;
pub const START_GROUP: u8 = 3;
pub const END_GROUP: u8 = 4;
const FIXED32: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    /// The fields between a group's two tags.
    Group(&'a [u8]),
    Fixed32(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub number: u32,
    pub value: Value<'a>,
    /// The whole field, with its tag.
    pub raw: &'a [u8],
    /// Whether [`put_field`] writes `raw`. A varint can be padded.
    pub is_canonical: bool,
}

/// The fields of a message, in order. It ends after the first error.
#[derive(Clone, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| take_field(&mut self.0, 0).inspect_err(|_| self.0 = &[]))
    }
}

#[inline]
fn take_field<'a>(input: &mut &'a [u8], depth: usize) -> Result<Field<'a>, Malformed> {
    let start = *input;
    let mut is_canonical = true;
    let tag = take_checked_varint(input, &mut is_canonical)?;
    let number = u32::try_from(tag >> 3).ok().filter(|number| (1..1 << 29).contains(number));
    let number = number.ok_or_else(|| Malformed::new("a field's number is out of range"))?;
    let value = match (tag & 7) as u8 {
        VARINT => Value::Varint(take_checked_varint(input, &mut is_canonical)?),
        FIXED64 => Value::Fixed64(u64::from_le_bytes(take_array(input)?)),
        FIXED32 => Value::Fixed32(u32::from_le_bytes(take_array(input)?)),
        BYTES => {
            let length = take_checked_varint(input, &mut is_canonical)?;
            Value::Bytes(take(input, length)?)
        }
        START_GROUP => Value::Group(take_group(input, tag, depth, &mut is_canonical)?),
        other => return Err(Malformed::new(format_args!("a field has the wire type {other}"))),
    };
    Ok(Field { number, value, raw: &start[..start.len() - input.len()], is_canonical })
}

#[cold]
fn take_group<'a>(
    input: &mut &'a [u8],
    start_tag: u64,
    depth: usize,
    is_canonical: &mut bool,
) -> Result<&'a [u8], Malformed> {
    if depth == MAX_GROUP_DEPTH {
        return Err(Malformed::new(format_args!("groups nest more than {MAX_GROUP_DEPTH} deep")));
    }
    let start = *input;
    loop {
        let mut after_tag = *input;
        let mut is_minimal = true;
        if take_checked_varint(&mut after_tag, &mut is_minimal)? == start_tag + 1 {
            let content = &start[..start.len() - input.len()];
            *input = after_tag;
            *is_canonical &= is_minimal;
            return Ok(content);
        }
        take_field(input, depth + 1)?;
    }
}

#[inline]
pub fn take<'a>(input: &mut &'a [u8], length: u64) -> Result<&'a [u8], Malformed> {
    let left = input.len();
    usize::try_from(length).ok().and_then(|length| input.split_off(..length)).ok_or_else(|| {
        Malformed::new(format_args!("a value of {length} bytes is cut off after {left}"))
    })
}

#[inline]
pub fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let mut array = [0; N];
    array.copy_from_slice(take(input, N as u64)?);
    Ok(array)
}

#[inline]
pub fn take_varint(input: &mut &[u8]) -> Result<u64, Malformed> {
    take_checked_varint(input, &mut true)
}

/// Clears `is_canonical` if [`put_varint`] would spell the number differently.
#[inline(always)]
pub fn take_checked_varint(input: &mut &[u8], is_canonical: &mut bool) -> Result<u64, Malformed> {
    if let [byte @ 0..0x80, rest @ ..] = *input {
        *input = rest;
        return Ok(u64::from(*byte));
    }
    if let [low, high @ 1..0x80, rest @ ..] = *input {
        *input = rest;
        return Ok(u64::from(low & 0x7f) | u64::from(*high) << 7);
    }
    take_long_varint(input, is_canonical)
}

#[inline]
fn take_long_varint(input: &mut &[u8], is_canonical: &mut bool) -> Result<u64, Malformed> {
    let mut value = 0;
    for (index, &byte) in input.iter().enumerate().take(10) {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *is_canonical &= byte != 0 && (index < 9 || byte == 1);
            *input = &input[index + 1..];
            return Ok(value);
        }
    }
    Err(Malformed::new(if input.len() < 10 {
        "a number is cut off"
    } else {
        "a number is too long"
    }))
}

#[inline(always)]
pub fn put_varint(out: &mut Vec<u8>, value: u64) {
    if value >> 14 != 0 {
        return put_long_varint(out, value);
    }
    // Both bytes are written, since a branch on the length would often be mispredicted.
    let continues = u8::from(value >= 0x80);
    let bytes = [value as u8 & 0x7f | continues << 7, (value >> 7) as u8];
    put_first(out, &bytes, 1 + usize::from(continues));
}

/// Appends the first `length` of `bytes`. A copy of a fixed size needs no call, so it is quicker
/// to write them all and drop the rest.
#[inline(always)]
pub fn put_first<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

#[inline]
fn put_long_varint(out: &mut Vec<u8>, mut value: u64) {
    if value >> 56 == 0 {
        let length = varint_length(value);
        let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
        let quarters = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
        let bytes = quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
        let continuations = 0x0080_8080_8080_8080_u64 >> (8 * (8 - length));
        return put_first(out, &(bytes | continuations).to_le_bytes(), length);
    }
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn varint_length(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Writes `bytes` after their length.
#[inline]
pub fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn take_sized<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = take_varint(input)?;
    take(input, length)
}

#[inline(always)]
pub fn put_tag(out: &mut Vec<u8>, number: u32, wire_type: u8) {
    put_varint(out, u64::from(number) << 3 | u64::from(wire_type));
}

#[inline(always)]
pub fn put_field(out: &mut Vec<u8>, number: u32, value: Value) {
    match value {
        Value::Varint(value) => {
            put_tag(out, number, VARINT);
            put_varint(out, value);
        }
        Value::Fixed64(value) => {
            put_tag(out, number, FIXED64);
            out.extend_from_slice(&value.to_le_bytes());
        }
        Value::Bytes(bytes) => {
            put_tag(out, number, BYTES);
            put_sized(out, bytes);
        }
        Value::Group(fields) => {
            put_tag(out, number, START_GROUP);
            out.extend_from_slice(fields);
            put_tag(out, number, END_GROUP);
        }
        Value::Fixed32(value) => {
            put_tag(out, number, FIXED32);
            out.extend_from_slice(&value.to_le_bytes());
        }
    }
}

/// Maps small numbers of either sign to small unsigned ones.
#[inline]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
