#![no_main]

use std::sync::LazyLock;

use lakebed_fuzz::{Table, everything, tables};
use lakebed_protocol::SchemaType;

static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| tables([everything(SchemaType::Avro)]));

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    TABLES.iter().for_each(|table| table.check_payload(payload));
});
