use lakebed_protocol::{Malformed, wire};

use super::binary::{
    no_such_choice, take_blocks, take_boolean, take_bytes, take_choice, take_int, take_long,
    take_string, take_utf8,
};
use super::plan::{DURATION_MEMBERS, Field, Node};
use super::{AvroCodec, text};
use crate::codec::scalars::{self, TimeUnit};
use crate::codec::{Decoding, Result};
use crate::columns::builder::Sink;

impl AvroCodec {
    /// Decodes the commonest fields inline, without the cost of a call to `decode_value`.
    #[inline(always)]
    fn decode_field(
        &self,
        field: &Field,
        input: &mut &[u8],
        sink: Sink,
        decoding: &mut Decoding,
    ) -> Result<()> {
        let mut node = &field.node;
        if let Node::Optional { value_branch: branch @ 0..2, value, .. } = node
            && let Some(rest) = input.strip_prefix(&[*branch as u8 * 2])
        {
            *input = rest;
            node = value;
        }
        match node {
            Node::Int => sink.long(take_int(input, decoding)?),
            Node::Long => sink.long(take_long(input, decoding)?),
            Node::String => sink.binary(take_utf8(input, decoding)?),
            Node::Double => {
                scalars::put_double(f64::from_le_bytes(wire::take_array(input)?), sink, decoding)
            }
            other => {
                return decoding.in_member(&field.name, |decoding| {
                    self.decode_value(other, input, sink, decoding)
                });
            }
        }
        Ok(())
    }

    pub(super) fn decode_value(
        &self,
        node: &Node,
        input: &mut &[u8],
        mut sink: Sink,
        decoding: &mut Decoding,
    ) -> Result<()> {
        match node {
            Node::Null => sink.null(),
            Node::Boolean => sink.boolean(take_boolean(input)?),
            Node::Int | Node::Character => sink.long(take_int(input, decoding)?),
            Node::Long => sink.long(take_long(input, decoding)?),
            Node::Float => {
                scalars::put_float(f32::from_le_bytes(wire::take_array(input)?), sink, decoding)
            }
            Node::Double => {
                scalars::put_double(f64::from_le_bytes(wire::take_array(input)?), sink, decoding)
            }
            Node::Bytes => sink.binary(take_bytes(input, decoding)?),
            Node::String => sink.binary(take_utf8(input, decoding)?),
            Node::Fixed(size) => sink.binary(wire::take(input, *size as u64)?),
            Node::Enum(symbols) => {
                let symbol = &symbols.names[take_choice(input, decoding, symbols.names.len())?];
                decoding.spend_text(symbol.len())?;
                sink.string(symbol);
            }
            Node::Date => scalars::put_date(take_int(input, decoding)?, sink, decoding),
            Node::TimeOfDay(unit) => {
                let take = if *unit == TimeUnit::Millis { take_int } else { take_long };
                scalars::put_time_of_day(take(input, decoding)?.into(), *unit, sink, decoding);
            }
            Node::Timestamp(unit) => {
                scalars::put_timestamp(take_long(input, decoding)?.into(), *unit, sink, decoding)
            }
            Node::Decimal(decimal) => match decimal.fixed_size {
                Some(size) => drop(decimal.decode(wire::take(input, size as u64)?, sink, decoding)),
                None => {
                    let padding = decimal.decode(take_bytes(input, decoding)?, sink, decoding);
                    decoding.note(padding as u64);
                }
            },
            Node::Uuid => {
                sink.string(&uuid::Uuid::from_bytes(wire::take_array(input)?).to_string())
            }
            Node::Duration => {
                for index in 0..DURATION_MEMBERS.len() {
                    sink.member(index).long(u32::from_le_bytes(wire::take_array(input)?).into());
                }
                sink.end_struct();
            }
            Node::Record(record) => {
                for (index, field) in record.fields.iter().enumerate() {
                    let decoded = self.decode_field(field, input, sink.member(index), decoding);
                    decoded
                        .map_err(|error| Malformed::new(format_args!("{}: {error}", field.name)))?;
                }
                sink.end_struct();
            }
            Node::Array(item) => {
                take_blocks(input, decoding, sink.item_width(), |input, decoding| {
                    self.decode_value(item, input, sink.item(), decoding)
                })?;
                sink.end_list();
            }
            Node::Map(value) => {
                take_blocks(input, decoding, sink.item_width(), |input, decoding| {
                    let key = take_string(input, decoding)?;
                    self.decode_value(value, input, sink.entry(key), decoding)
                })?;
                scalars::end_map(sink, decoding);
            }
            Node::Optional { null_branch, value_branch, value } => {
                match take_long(input, decoding)? {
                    branch if branch == *value_branch => {
                        self.decode_value(value, input, sink, decoding)?
                    }
                    branch if Some(branch) == *null_branch => sink.null(),
                    branch => return Err(no_such_choice(branch)),
                }
            }
            Node::Union { null_branch, branches } => {
                let branch = take_choice(
                    input,
                    decoding,
                    branches.len() + usize::from(null_branch.is_some()),
                )?;
                if Some(branch) == *null_branch {
                    sink.null();
                    return Ok(());
                }
                let index = branch - usize::from(null_branch.is_some_and(|null| null < branch));
                self.decode_value(&branches[index].node, input, sink.member(index), decoding)?;
                sink.end_struct();
            }
            Node::Text(id) => sink.binary(&text::decode(&self.definition, *id, input, decoding)?),
        }
        Ok(())
    }
}
