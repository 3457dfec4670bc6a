use lakebed_protocol::{Schema, SchemaType};
use serde_json::{Value, json};

use super::key_value::key_value;
use super::support::*;
use crate::{check_can_read, check_schema, is_same_schema};

fn with_field(field: Value) -> Schema {
    avro(record_of(&[("outer", json!({"type": "record", "name": "Inner", "fields": [field]}))]))
}

fn of_type(kind: Value) -> Schema {
    with_field(json!({"name": "a", "type": kind}))
}

#[test]
fn the_reason_names_the_field() {
    let colour = |name, symbols| of_type(json!({"type": "enum", "name": name, "symbols": symbols}));
    let int = || of_type(json!("int"));
    let optional_record =
        |name| of_type(json!(["null", named_record(name, &[("x", json!("int"))])]));
    let text = || Schema::new(SchemaType::String, "");
    for (reader, writer, problem) in [
        (of_type(json!("double")), int(), ""),
        (of_type(json!(["null", "long"])), int(), ""),
        (of_type(json!("bytes")), of_type(json!("string")), ""),
        (with_field(json!({"name": "b", "type": "int", "default": 0})), int(), ""),
        (with_field(json!({"name": "b", "type": "int", "aliases": ["a"]})), int(), ""),
        (colour("E", json!(["X"])), colour("E", json!(["X", "Y"])), ""),
        (optional_record("P"), optional_record("Q"), ""),
        (
            colour("F", json!(["X"])),
            colour("E", json!(["X"])),
            "field outer.a: E cannot be read as F",
        ),
        (int(), of_type(json!("long")), "field outer.a: long cannot be read as int"),
        (int(), of_type(json!(["null", "int"])), "field outer.a: null cannot be read as int"),
        (
            of_type(json!(["null", "string"])),
            int(),
            "field outer.a: its union has no branch for int",
        ),
        (
            with_field(json!({"name": "b", "type": "int"})),
            int(),
            "field outer.b: it has no default, and the other schema lacks it",
        ),
        (text(), int(), "AVRO cannot be read as STRING"),
        (
            key_value("INLINE", text(), int()),
            key_value("INLINE", text(), of_type(json!("long"))),
            "value: field outer.a: long cannot be read as int",
        ),
        (
            key_value("INLINE", text(), int()),
            key_value("SEPARATED", text(), int()),
            "one KeyValue schema is inline, and the other separated",
        ),
    ] {
        assert_eq!(
            check_can_read(&reader, &writer)
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default(),
            problem
        );
    }
}

#[test]
fn a_recursive_schema_reads_itself() {
    let schema =
        Schema::new(SchemaType::Avro, include_str!("../../../testdata/schemas/everything.avsc"));
    assert_eq!(check_can_read(&schema, &schema), Ok(()));
}

#[test]
fn spacing_does_not_make_another_schema() {
    let definition = record_of(&[("a", json!("int"))]);
    assert!(is_same_schema(
        &avro(definition.clone()),
        &Schema::new(SchemaType::Avro, format!("{definition:#}"))
    ));
    assert!(!is_same_schema(
        &avro(definition.clone()),
        &Schema::new(SchemaType::Json, definition.to_string())
    ));
    assert!(is_same_schema(
        &Schema::new(SchemaType::String, "null"),
        &Schema::new(SchemaType::String, "")
    ));
}

#[test]
fn a_broken_schema_is_refused_with_its_cause() {
    let twice = record_of(&[("a", json!("int")), ("a", json!("int"))]);
    let nested = key_value("INLINE", Schema::new(SchemaType::String, ""), avro(json!("nothing")));
    for (schema, cause) in [
        (Schema::new(SchemaType::Avro, "{"), "EOF while parsing"),
        (Schema::new(SchemaType::Json, "[".repeat(1000)), "recursion limit"),
        (
            of_type(json!("Unknown")),
            r#"field "outer": field "a": the type "Unknown" is not defined"#,
        ),
        (avro(named_record(&"n".repeat(1025), &[])), "a name has over 1024 bytes"),
        (
            avro(record_of(&[(&"n".repeat(3 << 20), named_record("I", &[("a", json!("int"))]))])),
            "paths have over 4 MiB",
        ),
        (
            with_field(json!({"name": "a", "type": "int", "aliases": vec!["b"; 17]})),
            "over 16 aliases",
        ),
        (avro(twice), r#"R has "a" twice"#),
        (avro(json!({"type": "fixed", "name": "F", "size": -1})), r#""size" is missing"#),
        (Schema::new(SchemaType::Protobuf, "?"), "the Avro schema is not valid"),
        (
            Schema::new(
                SchemaType::ProtobufNative,
                r#"{"fileDescriptorSet":"","rootMessageTypeName":"M"}"#,
            ),
            r#"no message "M""#,
        ),
        (Schema::new(SchemaType::KeyValue, [0, 0, 0, 9]), "cut off"),
        (nested, "value: the Avro schema is not valid"),
    ] {
        let error = check_schema(&schema).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
