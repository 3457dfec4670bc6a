use lakebed_protocol::Malformed;

use super::layout::{Layout, Punctuation};
use super::order::{Order, Predecessor};
use super::scalar::Scalar;
use crate::codec::avro::plan::{Node, Record};
use crate::codec::{ReplayNotes, Result};
use crate::columns::view::Cell;

pub(super) fn document(
    root: &Node,
    value: Cell,
    notes: &mut ReplayNotes,
    out: &mut Vec<u8>,
) -> Result<()> {
    with_encoder(notes, out, |encoder| encoder.value(root, value))
}

/// Has `encode` write the one value of a document.
#[inline]
pub(super) fn with_encoder(
    notes: &mut ReplayNotes,
    out: &mut Vec<u8>,
    encode: impl FnOnce(&mut Encoder) -> Result<()>,
) -> Result<()> {
    let mut encoder = Encoder {
        text: Punctuation::new(out, Layout(notes.take()?)),
        order: Order::default(),
        notes,
    };
    encode(&mut encoder)?;
    encoder.text.finish();
    Ok(())
}

pub(super) struct Encoder<'a, 'n> {
    pub(super) text: Punctuation<&'a mut Vec<u8>>,
    pub(super) order: Order,
    pub(super) notes: &'a mut ReplayNotes<'n>,
}

impl Encoder<'_, '_> {
    pub(super) fn value(&mut self, node: &Node, value: Cell) -> Result<()> {
        match node {
            _ if value.is_null() => self.text.out.extend_from_slice(b"null"),
            Node::Optional { value: node, .. } => self.value(node, value)?,
            Node::Record(record) => self.record(record, value)?,
            Node::Array(item) => {
                self.text.open(b'[');
                for value in value.items()? {
                    self.text.before_item();
                    self.value(item, value)?;
                }
                self.text.close(b']');
            }
            Node::Map(item) => {
                self.text.open(b'{');
                for (key, value) in value.entries()? {
                    self.name(key.string()?)?;
                    self.value(item, value)?;
                }
                self.text.close(b'}');
            }
            Node::Union { branches, .. } => {
                let (index, member) = value.chosen_member()?;
                self.value(&branches[index].node, member)?;
            }
            Node::Text(_) => self.text.out.extend_from_slice(value.string()?.as_bytes()),
            _ => {
                let scalar = Scalar::load(node, value, self.notes)?;
                self.scalar(&scalar.ok_or_else(|| {
                    Malformed::new("a column that JSON never fills has a value")
                })?)?;
            }
        }
        Ok(())
    }

    fn record(&mut self, record: &Record, value: Cell) -> Result<()> {
        let mut predecessor = Predecessor::start(record);
        self.text.open(b'{');
        // Notes that have been changed could go round in a circle.
        for _ in 0..=record.fields.len() {
            let next = self
                .notes
                .take_choice(self.order.expected(predecessor) as u64)?
                .min(record.fields.len() as u64) as usize;
            self.order.learn(predecessor, next);
            let Some(field) = record.fields.get(next) else { break };
            self.name(&field.name)?;
            self.value(&field.node, value.member(next)?)?;
            predecessor = Predecessor::after(record, next);
        }
        self.text.close(b'}');
        Ok(())
    }

    #[inline]
    pub(super) fn name(&mut self, name: &str) -> Result<()> {
        self.text.before_item();
        self.scalar(&Scalar::Text(name.into())).map(|()| self.text.after_name())
    }

    #[inline]
    fn scalar(&mut self, scalar: &Scalar) -> Result<()> {
        let spelling = scalar.style().map_or(Ok(0), |style| self.notes.take_style(style))?;
        scalar.write(self.text.out, spelling);
        Ok(())
    }
}
