//! `__replay.recipe`: how to put a row's entry together again.
//!
//! | bytes | |
//! |---|---|
//! | 1 | the encoder: 1 |
//! | 1 | the [`Form`] |
//! | 1 | 1 if a schema decoded the row, else 0 |
//! | 16, 1 | only with a schema: its hash, and the variant of its mapping |
//! | varint, zigzag | the row's sequence id, less its index in the batch, less the entry's id |
//! | varint, and as many | the template of the entry's metadata |
//! | the rest | in a batch, the template of the message's metadata |

use lakebed_protocol::{Malformed, wire};

use crate::SchemaId;

/// Names this layout and the output of every codec. A change to either needs the next number.
const ENCODER: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The row's payload is the entry's: one message, or bytes that could not be split.
    Whole = 0,
    /// The row is one message of a batch.
    Slot = 1,
    /// The entry's metadata could not be read, and `__raw` is the entire entry.
    Verbatim = 2,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe<'a> {
    pub(crate) form: Form,
    pub(crate) schema: Option<SchemaId>,
    pub(crate) sequence_offset: i64,
    pub(crate) entry_template: &'a [u8],
    pub(crate) slot_template: &'a [u8],
}

impl<'a> Recipe<'a> {
    #[inline]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[ENCODER, self.form as u8, self.schema.is_some().into()]);
        if let Some(SchemaId { hash, variant }) = self.schema {
            out.extend_from_slice(&hash);
            out.push(variant);
        }
        wire::put_varint(out, wire::zigzag(self.sequence_offset));
        wire::put_sized(out, self.entry_template);
        out.extend_from_slice(self.slot_template);
    }

    #[inline(always)]
    pub(crate) fn parse(mut input: &'a [u8]) -> Result<Self, Malformed> {
        let [encoder, form, has_schema] = wire::take_array(&mut input)?;
        if encoder != ENCODER {
            return Err(Malformed::new(format_args!(
                "its encoder, {encoder}, needs a newer Lakebed"
            )));
        }
        let form = [Form::Whole, Form::Slot, Form::Verbatim].get(usize::from(form));
        let mut schema = None;
        if has_schema != 0 {
            let hash = wire::take_array(&mut input)?;
            let [variant] = wire::take_array(&mut input)?;
            schema = Some(SchemaId { hash, variant });
        }
        Ok(Self {
            form: *form.ok_or_else(|| Malformed::new("its recipe has an unknown form"))?,
            schema,
            sequence_offset: wire::unzigzag(wire::take_varint(&mut input)?),
            entry_template: wire::take_sized(&mut input)?,
            slot_template: input,
        })
    }
}

/// A written recipe, which tells cheaply whether another would be written the same.
#[derive(Debug)]
pub(super) struct KeptRecipe {
    head: (Form, Option<SchemaId>, i64),
    bytes: Vec<u8>,
    /// The two templates end the bytes, and begin at these offsets.
    entry_template: usize,
    slot_template: usize,
}

impl KeptRecipe {
    pub(super) fn new(recipe: &Recipe) -> Self {
        let mut bytes = Vec::with_capacity(128);
        recipe.write(&mut bytes);
        let slot_template = bytes.len() - recipe.slot_template.len();
        Self {
            head: (recipe.form, recipe.schema, recipe.sequence_offset),
            entry_template: slot_template - recipe.entry_template.len(),
            slot_template,
            bytes,
        }
    }

    #[inline(always)]
    pub(super) fn is(&self, recipe: &Recipe) -> bool {
        self.head == (recipe.form, recipe.schema, recipe.sequence_offset)
            && self.bytes[self.entry_template..self.slot_template] == *recipe.entry_template
            && self.bytes[self.slot_template..].iter().eq(recipe.slot_template)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
