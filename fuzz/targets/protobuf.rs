#![no_main]

use std::sync::LazyLock;

use lakebed_fuzz::{DESCRIPTORS, Table, protobuf, tables};

static TABLES: LazyLock<Vec<Table>> =
    LazyLock::new(|| tables(["Order", "Legacy"].map(|root| protobuf(DESCRIPTORS, root))));

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    TABLES.iter().for_each(|table| table.check_payload(payload));
});
