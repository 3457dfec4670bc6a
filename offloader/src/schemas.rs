//! Gives each schema of a container its columns, and its file in the table.

use std::collections::HashMap;
use std::sync::Arc;

use lakebed_formatter::{BoundSchema, Columns, CompiledSchema, SchemaChoice};
use lakebed_lake::{Snapshot, Table};
use lakebed_protocol::{Malformed, Schema, SchemaType};

use crate::Result;

const MAX_REMEMBERED: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Schemas {
    /// Those whose files are known to be in the table.
    stored: HashMap<Schema, Arc<BoundSchema>>,
}

impl Schemas {
    /// Adds the columns that `schema` needs. Its file is durable when this returns.
    pub(crate) async fn bind(
        &mut self,
        schema: Schema,
        columns: &mut Columns,
        table: &Table,
        base: &Snapshot,
    ) -> Result<SchemaChoice> {
        if schema.kind == SchemaType::None {
            return Ok(SchemaChoice::Bytes);
        }
        if self.stored.len() >= MAX_REMEMBERED {
            self.stored.clear();
        }
        if let Some(bound) =
            self.stored.get(&schema).filter(|bound| bound.extend(columns) == Ok(true))
        {
            return Ok(SchemaChoice::Decode(bound.clone()));
        }
        let compiled = match CompiledSchema::new(schema.clone()) {
            Ok(compiled) => Arc::new(compiled),
            Err(reason) => return Ok(SchemaChoice::Undecodable(reason)),
        };
        for id in compiled.ids() {
            let planned = BoundSchema::plan(id, compiled.clone(), columns);
            let file =
                table.ensure_schema_file(base, &id.to_string(), planned.to_file().into()).await?;
            let bound = Arc::new(BoundSchema::from_file(id, &file)?);
            match bound.extend(columns) {
                Ok(false) => continue,
                // Until the first commit, the table may yet turn out to belong in another folder.
                Ok(true) if base.version().is_some() => {
                    drop(self.stored.insert(schema, bound.clone()))
                }
                Ok(true) => {}
                Err(reason) => return Ok(SchemaChoice::Undecodable(reason)),
            }
            return Ok(SchemaChoice::Decode(bound));
        }
        Ok(SchemaChoice::Undecodable(Malformed::new(
            "none of its schema's mappings fits the table",
        )))
    }
}
