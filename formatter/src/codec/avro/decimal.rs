//! Decimals: a two's complement integer, and a scale that the schema gives.

use arrow::datatypes::MAX_DECIMAL128_FOR_EACH_PRECISION;
use lakebed_protocol::{Malformed, wire};
use num_bigint::BigInt;

use super::binary::put_long;
use crate::codec::{Decoding, ReplayNotes, Result, scalars};
use crate::columns::builder::Sink;
use crate::columns::view::Cell;
use crate::shape::Leaf;

/// Delta's decimals end here. Longer ones are kept as text.
const MAX_COLUMN_DIGITS: u64 = 38;

/// Turning bytes into digits takes quadratic time, so beyond these a decimal stays binary.
const MAX_DIGITS: u64 = 1000;
pub(in crate::codec) const MAX_BYTES: usize = 512;

#[derive(Clone, Copy, Debug)]
pub(in crate::codec) struct Decimal {
    pub(in crate::codec) precision: u64,
    pub(in crate::codec) scale: u64,
    pub(super) fixed_size: Option<usize>,
    /// Whether a JSON string holds its bytes in Base64, as Kafka Connect writes it.
    pub(in crate::codec) is_base64: bool,
}

impl Decimal {
    pub(super) fn new(precision: u64, scale: u64, fixed_size: Option<usize>) -> Option<Self> {
        let is_valid = (1..=MAX_DIGITS).contains(&precision) && scale <= precision;
        let has_room = fixed_size.is_none_or(|size| (1..=MAX_BYTES).contains(&size));
        (is_valid && has_room).then_some(Self { precision, scale, fixed_size, is_base64: false })
    }

    pub(in crate::codec) fn is_text(&self) -> bool {
        self.precision > MAX_COLUMN_DIGITS
    }

    pub(super) fn leaf(&self) -> Leaf {
        match self.is_text() {
            true => Leaf::String,
            false => Leaf::Decimal { precision: self.precision as u8, scale: self.scale as u8 },
        }
    }

    /// Writes the value to `sink`, and returns how many of `bytes` only repeat the sign.
    #[inline]
    pub(super) fn decode(&self, bytes: &[u8], sink: Sink, decoding: &mut Decoding) -> usize {
        decoding.exact_if(!bytes.is_empty());
        let digits = without_padding(bytes);
        if bytes.len() > MAX_BYTES {
            scalars::put_misfit(
                format_args!("the decimal has over {MAX_BYTES} bytes"),
                sink,
                decoding,
            );
        } else if self.is_text() {
            sink.string(&self.to_text(&BigInt::from_signed_bytes_be(digits)));
        } else {
            self.put_unscaled(to_i128(digits), sink, decoding);
        }
        bytes.len() - digits.len()
    }

    #[inline]
    pub(in crate::codec) fn put_unscaled(
        &self,
        unscaled: Option<i128>,
        sink: Sink,
        decoding: &mut Decoding,
    ) {
        let most = MAX_DECIMAL128_FOR_EACH_PRECISION[self.precision as usize];
        match unscaled.filter(|value| (-most..=most).contains(value)) {
            Some(value) => sink.decimal(value),
            None => scalars::put_misfit(
                format_args!("the number has too many digits for {self}"),
                sink,
                decoding,
            ),
        }
    }

    /// Appends a value that fits a long, in as few bytes as it needs and after their count, unless
    /// its schema or a note asks for more. Returns whether it has.
    #[inline(always)]
    pub(super) fn put_if_usual(
        &self,
        value: Cell,
        notes: &ReplayNotes,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        if self.fixed_size.is_some() || self.is_text() || !notes.are_all_taken() {
            return Ok(false);
        }
        let Ok(unscaled) = i64::try_from(value.decimal()?) else { return Ok(false) };
        let sign_bits = (unscaled ^ unscaled >> 63).leading_zeros();
        let padding = (sign_bits - 1) / 8;
        let size = size_of::<i64>() - padding as usize;
        put_long(out, size as i64);
        wire::put_first(out, &(unscaled << (8 * padding)).to_be_bytes(), size);
        Ok(true)
    }

    /// Appends the value in as many bytes as `size` makes of the fewest that it needs.
    pub(super) fn encode(
        &self,
        value: Cell,
        out: &mut Vec<u8>,
        size: impl FnOnce(&mut Vec<u8>, usize) -> usize,
    ) -> Result<()> {
        let small;
        let large;
        let digits = if self.is_text() {
            let unscaled: BigInt =
                value.string()?.replace('.', "").parse().map_err(Malformed::new)?;
            large = unscaled.to_signed_bytes_be();
            &large[..]
        } else {
            small = value.decimal()?.to_be_bytes();
            without_padding(&small)
        };
        let padding = size(out, digits.len())
            .checked_sub(digits.len())
            .filter(|padding| *padding <= MAX_BYTES);
        let padding = padding.ok_or_else(|| Malformed::new("a decimal does not fit its bytes"))?;
        out.extend(std::iter::repeat_n(sign_byte(digits), padding));
        out.extend_from_slice(digits);
        Ok(())
    }

    /// Spells the number with exactly `scale` digits after the point.
    pub(in crate::codec) fn to_text(self, unscaled: &impl ToString) -> String {
        with_point(&unscaled.to_string(), self.scale as usize)
    }
}

pub(crate) fn with_point(unscaled: &str, scale: usize) -> String {
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let digits = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "decimal({},{})", self.precision, self.scale)
    }
}

fn sign_byte(bytes: &[u8]) -> u8 {
    if bytes.first().is_some_and(|first| *first >= 0x80) { 0xff } else { 0 }
}

pub(in crate::codec) fn without_padding(mut bytes: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = bytes
        && !rest.is_empty()
        && *first == sign_byte(rest)
    {
        bytes = rest;
    }
    bytes
}

pub(in crate::codec) fn to_i128(digits: &[u8]) -> Option<i128> {
    let sign = i128::from(sign_byte(digits) as i8);
    let value = || digits.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte));
    (digits.len() <= size_of::<i128>()).then(value)
}
