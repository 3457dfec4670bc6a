use lakebed_protocol::Malformed;

use super::binary::{put_blocks, put_bytes, put_long, put_string};
use super::plan::{DURATION_MEMBERS, Node};
use super::{AvroCodec, text};
use crate::codec::{ReplayNotes, Result, Style, scalars};
use crate::columns::view::Cell;

impl AvroCodec {
    /// Encodes the commonest fields inline, without the cost of a call to `encode_value`.
    #[inline(always)]
    fn encode_field(
        &self,
        mut node: &Node,
        value: Cell,
        notes: &mut ReplayNotes,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Node::Optional { value_branch: branch @ 0..2, value: inner, .. } = node
            && !value.is_null()
        {
            out.push(*branch as u8 * 2);
            node = inner;
        }
        match node {
            Node::Int | Node::Long => put_long(out, value.long()?),
            Node::String => put_string(out, value)?,
            Node::Double => put_double(out, value)?,
            Node::Date => put_long(out, value.date()?.into()),
            Node::Decimal(decimal) if decimal.put_if_usual(value, notes, out)? => {}
            other => return self.encode_value(other, value, notes, out),
        }
        Ok(())
    }

    pub(super) fn encode_value(
        &self,
        node: &Node,
        value: Cell,
        notes: &mut ReplayNotes,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match node {
            Node::Null => {}
            Node::Boolean => out.push(value.boolean()?.into()),
            Node::Int | Node::Character | Node::Long => put_long(out, value.long()?),
            Node::Float => {
                out.extend_from_slice(&scalars::float_bits(value.double()?).to_le_bytes())
            }
            Node::Double => put_double(out, value)?,
            Node::Bytes => put_bytes(out, value.binary()?),
            Node::String => put_string(out, value)?,
            Node::Fixed(_) => out.extend_from_slice(value.binary()?),
            Node::Enum(symbols) => {
                let index = symbols.indexes.get(value.string()?);
                put_long(
                    out,
                    *index.ok_or_else(|| Malformed::new("a value is not in its enum"))? as i64,
                );
            }
            Node::Date => put_long(out, value.date()?.into()),
            Node::TimeOfDay(unit) | Node::Timestamp(unit) => {
                put_long(out, scalars::get_time(value, *unit, notes)? as i64)
            }
            Node::Decimal(decimal) => match decimal.fixed_size {
                Some(size) => decimal.encode(value, out, |_, _| size)?,
                None => {
                    let padding = notes.take()? as usize;
                    decimal.encode(value, out, |out, needed| {
                        let size = needed.saturating_add(padding);
                        put_long(out, size as i64);
                        size
                    })?;
                }
            },
            Node::Uuid => out.extend_from_slice(
                uuid::Uuid::try_parse(value.string()?).map_err(Malformed::new)?.as_bytes(),
            ),
            Node::Duration => {
                for index in 0..DURATION_MEMBERS.len() {
                    out.extend_from_slice(&(value.member(index)?.long()? as u32).to_le_bytes());
                }
            }
            Node::Record(record) => {
                for (field, member) in record.fields.iter().zip(value.members()?) {
                    self.encode_field(&field.node, member, notes, out)?;
                }
            }
            Node::Array(item) => put_blocks(
                out,
                block_style(value.items()?.len(), notes)?,
                value.items()?,
                |value, out| self.encode_value(item, value, notes, out),
            )?,
            Node::Map(item) => put_blocks(
                out,
                block_style(value.entries()?.len(), notes)?,
                value.entries()?,
                |(key, value), out| {
                    put_string(out, key)?;
                    self.encode_field(item, value, notes, out)
                },
            )?,
            Node::Optional { null_branch: Some(branch), .. } if value.is_null() => {
                put_long(out, *branch)
            }
            Node::Optional { value_branch, value: node, .. } => {
                put_long(out, *value_branch);
                self.encode_value(node, value, notes, out)?;
            }
            Node::Union { null_branch: Some(branch), .. } if value.is_null() => {
                put_long(out, *branch as i64)
            }
            Node::Union { null_branch, branches } => {
                let (index, member) = value.chosen_member()?;
                put_long(
                    out,
                    (index + usize::from(null_branch.is_some_and(|null| null <= index))) as i64,
                );
                self.encode_value(&branches[index].node, member, notes, out)?;
            }
            Node::Text(id) => text::encode(
                &self.definition,
                *id,
                value.string()?,
                notes.take_style(Style::AvroBlocks)?,
                out,
            )?,
        }
        Ok(())
    }
}

#[inline(always)]
fn put_double(out: &mut Vec<u8>, value: Cell) -> Result<()> {
    value.double().map(|double| out.extend_from_slice(&scalars::double_bits(double).to_le_bytes()))
}

/// An empty array or map has no blocks, and so takes no note.
fn block_style(items: usize, notes: &mut ReplayNotes) -> Result<u64> {
    if items == 0 { Ok(0) } else { notes.take_style(Style::AvroBlocks) }
}
