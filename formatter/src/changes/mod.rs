//! Reads a topic's rows as changes to the current row of each key.
//!
//! | the message | its change |
//! |---|---|
//! | has a null or empty payload, or is an inline KeyValue without a value | deletes its key |
//! | is a Debezium envelope | puts `after`, deletes its key, or truncates |
//! | is any other record | puts its fields, unless `__deleted` is true |
//! | has no schema | puts its payload as `value` |
//!
//! Envelopes are read from the payload, since they come as Avro, as JSON and as bytes, and their
//! columns in the topic's table have only base types. Other records keep the columns that they have.

mod cells;
mod columns;
mod connect_types;
mod document;
mod key;
mod placeholder;
mod rows;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::error::ArrowError;
pub use columns::{CurrentColumns, SOURCE_ORDER};
use document::{Document, Object, Operation, Part, Readings};
pub use key::current_spellings;
use lakebed_protocol::column;
use rows::{Own, Put};

use crate::{BoundSchema, RowMessage, SchemaId};

#[derive(Clone, Debug)]
pub struct Change {
    /// The index of its message's row.
    pub row: usize,
    /// Where Debezium's source has it: a position in the database's log, or else a time.
    pub source_order: Option<i64>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Put { key: String, row: NewRow },
    Delete { key: String },
    Truncate,
    Keyless,
    Undecoded,
}

/// A row of the current table. Its batch has only the columns that some of its rows fill.
#[derive(Clone, Debug)]
pub struct NewRow {
    pub batch: Arc<RecordBatch>,
    pub index: usize,
    /// The columns that the source has left out, since they are as in the row before.
    pub unchanged: Vec<String>,
    /// Whether the source calls it an insert. One with unchanged columns had another key before.
    pub is_insert: bool,
}

/// Reads the changes of one table's rows. It keeps what it has learned of their schemas.
#[derive(Debug, Default)]
pub struct ChangeReader {
    /// The fields that make the key of a message that has none.
    key_fields: Vec<String>,
    readings: Readings,
}

/// A change whose row is still to be built.
enum Planned<'a> {
    Done(Action),
    Put(Put<'a>),
}

impl ChangeReader {
    pub fn new(key_fields: Vec<String>) -> Self {
        Self { key_fields, readings: Readings::default() }
    }

    /// `batch` has the columns of its table. `messages` are its rows' that can be read, and `unjoined`
    /// the rows of last chunks that could not be joined. `columns` gains what the changes need.
    pub fn read(
        &mut self,
        batch: &RecordBatch,
        (messages, unjoined): (&[RowMessage], &[usize]),
        schemas: &HashMap<SchemaId, Arc<BoundSchema>>,
        columns: &mut CurrentColumns,
    ) -> Result<Vec<Change>, ArrowError> {
        let kinds =
            batch.column_by_name(column::KIND).and_then(|kinds| kinds.as_string_opt::<i32>());
        let kind = |row| kinds.filter(|kinds| kinds.is_valid(row)).map(|kinds| kinds.value(row));
        let parts: Vec<_> = (messages.iter())
            .map(|message| {
                let schema = message.schema.and_then(|id| schemas.get(&id));
                self.readings.split(message, schema.map(Arc::as_ref), !self.key_fields.is_empty())
            })
            .collect();

        let mut planned = Vec::new();
        let mut is_read = vec![false; batch.num_rows()];
        for (message, part) in messages.iter().zip(&parts) {
            let row = message.row;
            is_read[row] = true;
            let document = part.json.as_deref().and_then(|json| self.readings.document(json, part));
            let source_order = document.as_ref().and_then(|found| found.source_order(message));
            let own = match kind(row) {
                Some("record") => Some(Own::Columns),
                Some("undecoded") => None,
                // It begins as an envelope does and is no JSON, so it has been cut off or garbled.
                _ if document.is_none()
                    && part.json.as_ref().is_some_and(|json| json.starts_with('{')) =>
                {
                    None
                }
                _ => part.value.map(Own::Bytes),
            };
            let steps = self.plan(part, document, own, (batch, row));
            planned.extend(steps.into_iter().map(|step| (row, source_order, step)));
        }
        // The others are earlier chunks, the empty places in a batch, and other engines' rows.
        let is_unread = |row: &usize| {
            !is_read[*row]
                && (unjoined.contains(row)
                    || matches!(kind(*row), Some("record" | "undecoded" | "encrypted")))
        };
        let unread = (0..batch.num_rows()).filter(is_unread);
        planned.extend(unread.map(|row| (row, None, Planned::Done(Action::Undecoded))));

        let puts = planned.iter().filter_map(|(row, source_order, step)| match step {
            Planned::Put(put) => Some((*row, *source_order, put)),
            Planned::Done(_) => None,
        });
        let mut rows = rows::build(batch, &puts.collect::<Vec<_>>(), columns)?.into_iter();
        let finish = |(row, source_order, step)| {
            let action = match step {
                Planned::Done(action) => action,
                Planned::Put(Put { key, .. }) => Action::Put { key, row: rows.next()? },
            };
            Some(Change { row, source_order, action })
        };
        Ok(planned.into_iter().filter_map(finish).collect())
    }

    /// `own` is the message's row if it is nothing of Debezium's or Connect's, and can be decoded.
    fn plan<'a>(
        &self,
        part: &Part,
        document: Option<Document<'a>>,
        own: Option<Own<'a>>,
        (batch, row): (&RecordBatch, usize),
    ) -> Vec<Planned<'a>> {
        let done = |action| vec![Planned::Done(action)];
        let delete =
            |key: Option<String>| done(key.map_or(Action::Keyless, |key| Action::Delete { key }));
        let put = |key: Option<String>, own, is_insert| match key {
            Some(key) => Planned::Put(Put { key, own, is_insert }),
            None => Planned::Done(Action::Keyless),
        };
        let key_in = |object: Option<&Object>| {
            part.key.clone().or_else(|| key::of_members(object?, &self.key_fields))
        };
        if part.value.is_none() {
            return delete(part.key.clone());
        }
        let Some(document) = document else {
            let key = part.key.clone().or_else(|| key::of_columns(batch, row, &self.key_fields));
            return own.map_or(done(Action::Undecoded), |own| vec![put(key, own, false)]);
        };
        let Some(envelope) = document.envelope() else {
            let key = key_in(Some(&document.object));
            return match own {
                _ if document.is_deleted() => delete(key),
                _ if document.is_wrapped => {
                    vec![put(key, Own::Members(document.object, document.types), false)]
                }
                Some(own) => vec![put(key, own, false)],
                None => done(Action::Undecoded),
            };
        };
        let (old_key, new_key) =
            (key_in(envelope.before.as_ref()), key_in(envelope.after.as_ref()));
        match (envelope.operation, envelope.after) {
            (Operation::Truncate, _) => done(Action::Truncate),
            (Operation::Delete, _) => delete(old_key),
            (operation @ (Operation::Insert | Operation::Update), Some(after)) => {
                let has_new_key = old_key.is_some() && new_key.is_some() && old_key != new_key;
                let mut steps = if has_new_key { delete(old_key) } else { Vec::new() };
                let is_insert = has_new_key || operation == Operation::Insert;
                steps.push(put(new_key, Own::Members(after, envelope.row_types), is_insert));
                steps
            }
            _ => done(Action::Undecoded),
        }
    }
}
