//! The answer to `DESCRIBE`, with types as `docs/reference/schemas.md` names them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion_functions_json::JSON_UNION_DATA_TYPE;

use crate::Result;

pub(super) fn columns(schema: &Schema) -> Result<RecordBatch> {
    let column = |text: fn(&Field) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(schema.fields().iter().map(|field| text(field))))
    };
    Ok(RecordBatch::try_from_iter([
        ("column_name", column(|field| field.name().clone())),
        ("data_type", column(|field| type_name(field.data_type()))),
        ("is_nullable", column(|field| if field.is_nullable() { "YES" } else { "NO" }.to_owned())),
    ])?)
}

fn type_name(data_type: &DataType) -> String {
    let name = match data_type {
        DataType::Boolean => "boolean",
        DataType::Int32 => "int",
        DataType::Int64 => "long",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "string",
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "binary",
        DataType::Date32 | DataType::Date64 => "date",
        DataType::Timestamp(..) => "timestamp",
        DataType::Decimal128(precision, scale) => return format!("decimal({precision},{scale})"),
        DataType::Dictionary(_, value) => return type_name(value),
        DataType::List(item) | DataType::LargeList(item) => {
            return format!("array<{}>", type_name(item.data_type()));
        }
        DataType::Map(entries, _) => {
            return format!("map<{}>", members(entries.data_type(), |_, type_name| type_name));
        }
        DataType::Struct(_) => {
            return format!("struct<{}>", members(data_type, |name, of| format!("{name}: {of}")));
        }
        // An answer has a JSON value's text.
        value if *value == *JSON_UNION_DATA_TYPE => "string",
        // No table has the other types, but a query can compute them.
        other => return other.to_string().to_lowercase(),
    };
    name.to_owned()
}

fn members(of_struct: &DataType, describe: fn(&str, String) -> String) -> String {
    let DataType::Struct(fields) = of_struct else { return String::new() };
    let each = fields.iter().map(|field| describe(field.name(), type_name(field.data_type())));
    each.collect::<Vec<_>>().join(", ")
}
