//! Schema definitions, and the check of their compatibility.

#![no_main]

use lakebed_formatter::{check_can_read, check_schema, is_same_schema};
use lakebed_fuzz::{Table, everything, protobuf};
use lakebed_protocol::{Schema, SchemaType};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut with_numbers = everything(SchemaType::Protobuf);
    with_numbers
        .properties
        .insert("__PARSING_INFO__".to_owned(), String::from_utf8_lossy(input).into_owned());
    let by_type = [SchemaType::Avro, SchemaType::Json, SchemaType::KeyValue]
        .map(|kind| Schema::new(kind, input));
    for schema in by_type
        .into_iter()
        .chain([protobuf(input, "Order"), with_numbers])
        .filter(|schema| check_schema(schema).is_ok())
    {
        assert!(is_same_schema(&schema, &schema));
        drop(check_can_read(&schema, &everything(schema.kind)));
        drop(check_can_read(&schema, &schema));
        if let Some(table) = Table::of(schema) {
            [&[0; 16], &[2; 16], &b"{}"[..], &[]]
                .into_iter()
                .for_each(|payload| table.check_payload(payload));
        }
    }
});
