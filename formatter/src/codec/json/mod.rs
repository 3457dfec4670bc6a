//! JSON, typed by an Avro schema, and read as its writers write it.
//!
//! The decoder notes the layout, the order of members and each value's spelling. As it goes, it
//! compares the payload with what the encoder's own functions write from those notes. The row is
//! exact if the two are the same.

mod base64_decimal;
mod decode;
mod encode;
pub(super) mod inferred;
mod layout;
mod misfit;
mod number;
mod order;
mod scalar;
mod string;
mod time;

use super::avro::definition::Definition;
use super::avro::plan::{Format, Node};
use super::{Codec, Decoding, Reading, ReplayNotes, Result, scalars};
use crate::columns::builder::Sink;
use crate::columns::view::Cell;
use crate::shape::Shape;

#[derive(Debug)]
pub(super) struct JsonCodec {
    root: Node,
    reading: Reading,
}

impl JsonCodec {
    pub(super) fn new(definition: &[u8], reading: Reading) -> Result<Self> {
        let definition = Definition::parse(definition)?.with_scales(reading.scales);
        Ok(Self { root: Node::plan(&definition, Format::Json, reading)?, reading })
    }
}

impl Codec for JsonCodec {
    fn shape(&self) -> Shape {
        self.root.shape()
    }

    fn is_record(&self) -> bool {
        matches!(self.root, Node::Record(_))
    }

    fn decode(&self, payload: &[u8], sink: Sink, decoding: &mut Decoding) -> Result<()> {
        decode::document(&self.root, self.reading, scalars::text(payload)?, sink, decoding)
    }

    fn encode(&self, value: Cell, notes: &mut ReplayNotes, out: &mut Vec<u8>) -> Result<()> {
        encode::document(&self.root, value, notes, out)
    }
}
