//! KeyValue payloads, inline and separated, with each primitive type as the value.

#![no_main]

use std::sync::LazyLock;

use lakebed_fuzz::{Table, tables};
use lakebed_protocol::{KeyValueSchema, Schema, SchemaType};

#[rustfmt::skip]
const VALUES: [(&str, &str); 17] = [
    ("BYTES", ""), ("BOOLEAN", ""), ("INT8", ""), ("INT16", ""), ("INT64", ""), ("FLOAT", ""),
    ("DOUBLE", ""), ("TIMESTAMP", ""), ("INSTANT", ""), ("LOCAL_DATE", ""), ("LOCAL_TIME", ""),
    ("LOCAL_DATE_TIME", ""), ("STRING", "UTF-8"), ("STRING", "UTF-16"), ("STRING", "UTF-16LE"),
    ("STRING", "ISO-8859-1"), ("STRING", "Shift_JIS"),
];

fn schema(encoding: &str, (value, charset): (&str, &str)) -> Schema {
    let properties = format!(r#"{{"__charset":"{charset}"}}"#);
    let properties = [
        ("kv.encoding.type", encoding),
        ("key.schema.type", "INT32"),
        ("value.schema.type", value),
        ("value.schema.properties", &properties),
    ];
    let properties = properties.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    Schema {
        properties,
        ..Schema::new(SchemaType::KeyValue, KeyValueSchema::join_data(Default::default()))
    }
}

static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    tables(
        VALUES
            .into_iter()
            .flat_map(|value| ["INLINE", "SEPARATED"].map(|encoding| schema(encoding, value))),
    )
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((choice, payload)) = input.split_first() {
        TABLES[usize::from(*choice) % TABLES.len()].check_payload(payload);
    }
});
