use std::sync::Arc;

use serde_json::{Value, json};

use super::support::*;
use crate::{BoundSchema, Columns, CompiledSchema};

fn records(rows: Vec<Value>) -> Value {
    rows.iter().map(record).collect()
}

#[test]
fn s1_two_versions_alternate_in_one_container() {
    let mut table = Table::of(avro(record_of(&[("a", json!("long"))])));
    table.register(avro(record_of(&[("a", json!("long")), ("b", json!("string"))])));
    let v2 = |a, b| plain_entry(1, &[long(a), sized(b)].concat());
    let rows = table.offload(&[
        plain_entry(0, &long(1)),
        v2(2, "x"),
        plain_entry(0, &long(3)),
        v2(4, "y"),
    ]);
    assert_eq!(records(rows), json!([{"a": 1}, {"a": 2, "b": "x"}, {"a": 3}, {"a": 4, "b": "y"}]));
}

#[test]
fn dropped_and_reordered_fields_keep_their_columns() {
    let mut table = Table::of(avro(record_of(&[
        ("a", json!("int")),
        ("b", json!("int")),
        ("c", json!("int")),
    ])));
    let before = table.columns.clone();
    table.register(avro(record_of(&[("c", json!("long")), ("a", json!("int"))])));
    assert_eq!(table.columns, before);
    assert_eq!(
        table.exact_record([long(1 << 40), long(1)].concat()),
        json!({"a": 1, "c": 1_i64 << 40})
    );
}

#[test]
fn a_mapping_whose_names_have_gone_to_another_type_is_not_accepted() {
    let plan = |kind: &str, columns: &Columns| {
        let compiled =
            Arc::new(CompiledSchema::new(avro(record_of(&[("x", json!(kind))]))).unwrap());
        BoundSchema::plan(compiled.ids().next().unwrap(), compiled, columns)
    };
    let mut columns = Columns::default();
    let never_committed = plan("long", &columns);
    assert_eq!(plan("string", &columns).extend(&mut columns), Ok(true));
    let before = columns.clone();
    assert_eq!((never_committed.extend(&mut columns), &columns), (Ok(false), &before));
    assert_eq!(plan("long", &columns).extend(&mut columns), Ok(true));
}
