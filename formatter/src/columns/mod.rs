//! The table's record columns: how they grow, are filled, and are read back.

pub(crate) mod builder;
pub(crate) mod by_name;
mod doubles;
mod evolution;
pub(crate) mod naming;
mod siblings;
mod validity;
pub(crate) mod view;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, SchemaRef};
pub use doubles::LateDouble;
pub(crate) use evolution::Binding;
use lakebed_protocol::Malformed;
use serde::{Deserialize, Serialize};

use crate::codec::InferredSchema;
use crate::envelope;
use crate::shape::Shape;

/// The union of all schemas that a table has seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Columns(pub(crate) Vec<Column>, #[serde(skip)] Option<InferredSchema>);

/// The text of columns that have an inferred schema, which so changes in the same commit as they
/// do. Releases that know only the list cannot read this, and stop rather than drop the schema.
#[derive(Serialize, Deserialize)]
struct WithInferred<C, I> {
    columns: C,
    inferred: I,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// The names that the field which fills it has had, with the newest last.
    fields: Vec<String>,
    /// The Protobuf number of the field that fills it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    number: Option<u32>,
    #[serde(rename = "type")]
    pub(crate) shape: Shape<Column>,
}

impl Columns {
    /// Reads what [`Self::to_text`] wrote. No text means no columns.
    pub fn from_text(text: Option<&str>) -> Result<Self, Malformed> {
        let read = match text {
            None => Ok(Self::default()),
            Some(text) if text.starts_with('{') => serde_json::from_str(text)
                .map(|WithInferred { columns, inferred }| Self(columns, Some(inferred))),
            Some(text) => serde_json::from_str(text),
        };
        read.map_err(Malformed::new)
    }

    pub fn to_text(&self) -> String {
        let text = match self.inferred() {
            Some(inferred) => serde_json::to_string(&WithInferred { columns: &self.0, inferred }),
            None => serde_json::to_string(&self.0),
        };
        text.expect("columns are plain data")
    }

    /// The schema of the table's JSON objects that came without one.
    pub(crate) fn inferred(&self) -> Option<&InferredSchema> {
        self.1.as_ref()
    }

    pub fn has_inferred(&self) -> bool {
        self.inferred().is_some()
    }

    pub(crate) fn set_inferred(&mut self, schema: InferredSchema) {
        self.1 = Some(schema);
    }

    /// Whether any column, at any depth, is a list or a map.
    pub fn has_collections(&self) -> bool {
        fn is_among(columns: &[Column]) -> bool {
            columns.iter().any(|column| match &column.shape {
                Shape::Leaf(_) => false,
                Shape::Struct(members) | Shape::Union(members) => is_among(members),
                Shape::List(_) | Shape::Map(_) => true,
            })
        }
        is_among(&self.0)
    }

    /// All columns of a row: the position, the record, and the envelope.
    pub fn row_schema(&self) -> SchemaRef {
        envelope::row_schema(&struct_fields(&self.0))
    }
}

/// How many columns these are, at all depths.
pub(crate) fn count(columns: &[Column]) -> usize {
    columns.iter().map(|column| 1 + count(column.shape.members())).sum()
}

pub(crate) fn struct_fields(columns: &[Column]) -> Fields {
    columns.iter().map(|column| Field::new(&column.name, data_type(&column.shape), true)).collect()
}

fn data_type(shape: &Shape<Column>) -> DataType {
    match shape {
        Shape::Leaf(leaf) => leaf.data_type(),
        Shape::Struct(columns) | Shape::Union(columns) => DataType::Struct(struct_fields(columns)),
        Shape::List(item) => DataType::List(list_item(data_type(item))),
        Shape::Map(value) => DataType::Map(map_entries(data_type(value)), false),
    }
}

// The inner names below are the ones that the Parquet format prescribes.

pub(crate) fn list_item(item: DataType) -> FieldRef {
    Arc::new(Field::new("element", item, true))
}

pub(crate) fn map_entries(value: DataType) -> FieldRef {
    Arc::new(Field::new("key_value", DataType::Struct(map_entry_fields(value)), false))
}

pub(crate) fn map_entry_fields(value: DataType) -> Fields {
    [Field::new("key", DataType::Utf8, false), Field::new("value", value, true)]
        .into_iter()
        .collect()
}
