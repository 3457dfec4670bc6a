//! What a schema registry needs to know of schemas.

use lakebed_protocol::{Schema, SchemaType};
use serde_json::Value;

/// Whether two schemas deserve one version number. Spacing makes no difference to a definition in
/// JSON, and a type without a definition ignores whatever a client sends as one.
pub fn is_same_schema(a: &Schema, b: &Schema) -> bool {
    let parsed = |schema: &Schema| serde_json::from_slice::<Value>(&schema.data).ok();
    a.kind == b.kind
        && match a.kind {
            SchemaType::Avro
            | SchemaType::Json
            | SchemaType::Protobuf
            | SchemaType::ProtobufNative => {
                a.data == b.data || parsed(a).is_some_and(|a| Some(a) == parsed(b))
            }
            SchemaType::KeyValue | SchemaType::External => a == b,
            _ => true,
        }
}
