//! What `produce` tells its user.

use std::time::Instant;

use indicatif::{BinaryBytes, HumanCount};
use lakebed_protocol::PartitionName;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::router::Routing;
use super::tuning::Tuning;
use crate::{Result, output};

pub(super) struct Tally {
    began: Instant,
    counts: Mutex<Counts>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    /// Those that have their receipts, with their payloads' bytes.
    messages: u64,
    bytes: u64,
    batches: u64,
    wire_bytes: u64,
    resent_messages: u64,
    /// The last one.
    schema: Value,
    #[serde(skip)]
    offered: u64,
}

impl Tally {
    pub(super) fn new() -> Self {
        Self { began: Instant::now(), counts: Mutex::default() }
    }

    pub(super) fn count_offered(&self, messages: usize) {
        self.counts.lock().offered += messages as u64;
    }

    pub(super) fn count_resent(&self, messages: usize) {
        self.counts.lock().resent_messages += messages as u64;
    }

    pub(super) fn count_confirmed(&self, messages: usize, bytes: usize, wire_bytes: usize) {
        let counts = &mut *self.counts.lock();
        counts.messages += messages as u64;
        counts.bytes += bytes as u64;
        counts.batches += 1;
        counts.wire_bytes += wire_bytes as u64;
    }

    /// Prints it if it is new. A closed pipe is no reason not to send.
    pub(super) fn note_schema(&self, schema: Value) {
        let known = &mut self.counts.lock().schema;
        if *known != schema && !output::is_json() {
            let fields = schema["fields"].as_array().map_or(&[][..], Vec::as_slice);
            let name = |field: &Value| {
                field["name"].as_str().unwrap_or_default().escape_debug().to_string()
            };
            let width = fields.iter().map(|field| name(field).chars().count()).max().unwrap_or(0);
            let line = |field| format!("\n  {:width$}  {}", name(field), type_name(&field["type"]));
            let lines: String = fields.iter().map(line).collect();
            output::line(format_args!("Schema: {}{lines}", type_name(&schema))).ok();
        }
        *known = schema;
    }

    pub(super) fn explain(&self, tuning: &Tuning, routing: Routing) -> Result<()> {
        let mut json = json!(tuning);
        (json["routing"], json["schema"]) = (json!(routing), self.counts.lock().schema.clone());
        let flags = [
            ("max-pending", "maxPending", ""),
            ("memory", "memory", ""),
            ("batch-messages", "batchMessages", ""),
            ("batch-size", "batchSize", ""),
            ("batch-delay", "batchDelayMillis", "ms"),
            ("compression", "compression", ""),
            ("routing", "routing", ""),
        ]
        .map(|(flag, member, unit)| {
            format!("\n  --{flag} {}{unit}", json[member].to_string().trim_matches('"'))
        });
        let Tuning { message_size, partitions, .. } = tuning;
        let text = format!(
            "For messages of {message_size} bytes, and {partitions} partition(s):{}",
            flags.concat()
        );
        output::report(text, &json)
    }

    pub(super) fn print(&self, topic: &PartitionName) -> Result<()> {
        let (counts, seconds) = (self.counts.lock(), self.began.elapsed().as_secs_f64());
        if counts.resent_messages > 0 {
            output::warn(format_args!(
                "{} went out again after a lost connection; without deduplication, the topic may have some twice",
                messages(counts.resent_messages)
            ));
        }
        let text = format!(
            "Sent {} to {topic} in {seconds:.1} s: {}, or {} on the wire",
            messages(counts.messages),
            BinaryBytes(counts.bytes),
            BinaryBytes(counts.wire_bytes)
        );
        let mut json = json!(*counts);
        (json["topic"], json["seconds"]) = (topic.to_string().into(), seconds.into());
        output::report(text, &json)
    }

    /// For a run that has failed.
    pub(super) fn so_far(&self) -> String {
        let counts = self.counts.lock();
        match (counts.messages, counts.offered - counts.messages) {
            (0, 0) => "Nothing was sent".to_owned(),
            (sent, 0) => format!("Sent before that: {}", messages(sent)),
            (sent, open) => {
                format!(
                    "Sent before that: {}, and perhaps {} more",
                    messages(sent),
                    HumanCount(open)
                )
            }
        }
    }
}

fn messages(count: u64) -> String {
    format!("{} message{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn type_name(schema: &Value) -> String {
    match schema {
        Value::String(name) => name.clone(),
        Value::Array(branches) => {
            let names = branches.iter().filter(|branch| *branch != "null").map(type_name);
            names.collect::<Vec<_>>().join(" or ")
        }
        _ if schema["type"] == "array" => format!("array of {}", type_name(&schema["items"])),
        _ => schema.get("logicalType").or(schema.get("type")).map(type_name).unwrap_or_default(),
    }
}
