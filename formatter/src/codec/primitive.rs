//! Schemas that have a type and no definition.

use super::{Codec, Decoding, Notes, Result, scalars};
use crate::columns::builder::Sink;
use crate::columns::view::Cell;
use crate::shape::{Leaf, Shape};

#[derive(Debug)]
pub(super) struct Text;

impl Codec for Text {
    fn shape(&self) -> Shape {
        Shape::Leaf(Leaf::String)
    }

    fn decode(&self, payload: &[u8], sink: Sink, _: &mut Decoding) -> Result<()> {
        scalars::text(payload).map(|text| sink.string(text))
    }

    fn encode(&self, value: Cell, _: &mut Notes, out: &mut Vec<u8>) -> Result<()> {
        value.string().map(|text| out.extend_from_slice(text.as_bytes()))
    }
}
