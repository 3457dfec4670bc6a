//! Payloads to column values and back. Every encoder's output is frozen: rows depend on it.

mod avro;
mod decoding;
mod json_syntax;
mod primitive;
pub(crate) mod scalars;

use std::fmt::Debug;

pub(crate) use decoding::{Decoding, Notes};
use lakebed_protocol::{Malformed, Schema, SchemaType};

use crate::columns::builder::Sink;
use crate::columns::view::Cell;
use crate::shape::{Member, Shape};

type Result<T> = std::result::Result<T, Malformed>;

trait Codec: Debug + Send + Sync {
    fn shape(&self) -> Shape;

    /// Whether every value is a struct, never null, whose members can be a row's own columns.
    fn is_record(&self) -> bool {
        false
    }

    /// Writes one value to `sink`. Tells `decoding` if `encode` would not give back `payload`.
    fn decode(&self, payload: &[u8], sink: Sink, decoding: &mut Decoding) -> Result<()>;

    fn encode(&self, value: Cell, notes: &mut Notes, out: &mut Vec<u8>) -> Result<()>;
}

fn compile(schema: &Schema) -> Result<Box<dyn Codec>> {
    match schema.kind {
        SchemaType::Avro => Ok(Box::new(avro::AvroCodec::new(&schema.data)?)),
        SchemaType::String => Ok(Box::new(primitive::Text)),
        other => Err(Malformed::new(format_args!("{} schemas are not decoded", other.name()))),
    }
}

/// A codec whose values are rows. What is not a record by itself becomes the column `value`.
#[derive(Debug)]
pub(crate) struct RecordCodec {
    codec: Box<dyn Codec>,
    members: Vec<Member>,
    is_record: bool,
}

impl RecordCodec {
    pub(crate) fn compile(schema: &Schema) -> Result<Self> {
        let codec = compile(schema)?;
        Ok(match codec.shape() {
            Shape::Struct(members) if codec.is_record() => Self { codec, members, is_record: true },
            shape => Self { codec, members: vec![Member::new("value", shape)], is_record: false },
        })
    }

    pub(crate) fn members(&self) -> &[Member] {
        &self.members
    }

    pub(crate) fn decode(
        &self,
        payload: &[u8],
        mut row: Sink,
        decoding: &mut Decoding,
    ) -> Result<()> {
        if self.is_record {
            return self.codec.decode(payload, row, decoding);
        }
        self.codec.decode(payload, row.member(0), decoding)?;
        row.end_struct();
        Ok(())
    }

    pub(crate) fn encode(&self, row: Cell, notes: &mut Notes, out: &mut Vec<u8>) -> Result<()> {
        self.codec.encode(if self.is_record { row } else { row.member(0)? }, notes, out)
    }
}
