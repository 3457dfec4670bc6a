use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, StructArray};
use lakebed_protocol::Malformed;

use crate::codec::ReplayNotes;
use crate::columns::view::View;
use crate::envelope::recipe::Recipe;
use crate::envelope::view::Row;
use crate::{BoundSchema, SchemaId};

/// Gives each row's payload: from `__raw`, or else from the columns of its schema.
pub(crate) struct Payloads<'a> {
    batches: &'a [RecordBatch],
    schemas: &'a HashMap<SchemaId, Arc<BoundSchema>>,
    views: HashMap<ViewKey, Arc<View>>,
    /// The view that was used last, which the next row nearly always needs too.
    current: Option<SchemaView<'a>>,
    encoded: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ViewKey {
    /// An index into the record batches.
    batch: usize,
    schema: SchemaId,
}

/// The columns of one record batch, as one schema reads them.
struct SchemaView<'a> {
    key: ViewKey,
    schema: &'a BoundSchema,
    view: Arc<View>,
}

impl<'a> Payloads<'a> {
    pub(crate) fn new(
        batches: &'a [RecordBatch],
        schemas: &'a HashMap<SchemaId, Arc<BoundSchema>>,
    ) -> Self {
        Self { batches, schemas, views: HashMap::new(), current: None, encoded: Vec::new() }
    }

    /// `batch` is the index of the record batch that has `row`.
    #[inline(always)]
    pub(crate) fn of<'s>(
        &'s mut self,
        batch: usize,
        row: Row<'s>,
        recipe: &Recipe,
    ) -> Result<&'s [u8], Malformed> {
        if !row.raw().is_null() {
            return row.raw().binary();
        }
        let Some(id) = recipe.schema else { return Ok(&[]) };
        let key = ViewKey { batch, schema: id };
        let SchemaView { schema, view, .. } = match &self.current {
            Some(current) if current.key == key => current,
            _ => {
                let next = self.view(key)?;
                self.current.insert(next)
            }
        };
        let notes = row.notes();
        let mut notes = ReplayNotes::new(if notes.is_null() { &[] } else { notes.binary()? });
        self.encoded.clear();
        schema.compiled.codec.encode(view.at(row.index), &mut notes, &mut self.encoded)?;
        Ok(&self.encoded)
    }

    fn view(&mut self, key: ViewKey) -> Result<SchemaView<'a>, Malformed> {
        let ViewKey { batch, schema: id } = key;
        let schema = self
            .schemas
            .get(&id)
            .ok_or_else(|| Malformed::new(format_args!("its schema {id} is missing")))?;
        if let Some(view) = self.views.get(&key) {
            return Ok(SchemaView { key, schema, view: view.clone() });
        }
        let columns = StructArray::from(self.batches[batch].clone());
        let view = Arc::new(View::of_members(
            &columns,
            schema.compiled.codec.members(),
            &schema.bindings,
        )?);
        self.views.insert(key, view.clone());
        Ok(SchemaView { key, schema, view })
    }
}
