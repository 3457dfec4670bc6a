//! The verbs that drive a topic's offload by hand.

use std::time::Duration;

use lakebed_protocol::{PartitionName, Position};
use serde_json::{Value, json};

use crate::admin_client::{AdminClient, Api};
use crate::{Result, output, units};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const WARNINGS: [&str; 3] = ["offloadOff", "lastUpkeepError", "hint"];

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Offload what a topic has now, whatever its thresholds say
    Offload {
        topic: PartitionName,
        /// Keep about this much of each partition back, such as 10M
        #[arg(long, short, value_name = "SIZE", default_value = "0", value_parser = units::bytes)]
        size_threshold: u64,
    },
    /// Print whether each partition's offload is up to date, on, off, paused, failing or halted. Fails if the offload does
    OffloadStatus {
        topic: PartitionName,
        /// First wait for the offload that was asked for
        #[arg(long, short)]
        wait_complete: bool,
    },
    /// Stop all commits to a topic's table, for another engine to write undisturbed
    PauseOffload { topic: PartitionName },
    /// End a pause, or a halt whose cause is gone
    ResumeOffload {
        topic: PartitionName,
        /// Leave a halted table as it is, and go on in the next: <topic>~2
        #[arg(long)]
        new_table: bool,
    },
}

impl Verb {
    pub(crate) async fn run(&self, client: &AdminClient) -> Result<()> {
        match self {
            Self::Offload { topic, size_threshold } => {
                for partition in partitions(client, topic).await? {
                    offload(client, &partition, *size_threshold).await?;
                }
                Ok(())
            }
            Self::OffloadStatus { topic, wait_complete } => {
                let mut outcome = Ok(());
                let mut warnings = std::collections::BTreeSet::new();
                for partition in partitions(client, topic).await? {
                    let mut status = status(client, &partition, *wait_complete).await?;
                    status["topic"] = partition.to_string().into();
                    output::report(describe(&partition, &status), &status)?;
                    let notes = WARNINGS.map(|member| status[member].as_str());
                    warnings.extend(notes.into_iter().flatten().map(str::to_owned));
                    if status["status"] == "ERROR" {
                        outcome = Err(status["lastError"].as_str().unwrap_or_default().into());
                    } else if *wait_complete && status["status"] == "RUNNING" {
                        outcome = Err("the offload cannot complete while it is paused".into());
                    }
                }
                warnings.iter().for_each(output::warn);
                outcome
            }
            Self::PauseOffload { topic } => {
                client.post(client.topic_url(Api::Lakebed, topic, &["pauseOffload"])?, ()).await
            }
            Self::ResumeOffload { topic, new_table } => {
                let mut url = client.topic_url(Api::Lakebed, topic, &["resumeOffload"])?;
                url.set_query(new_table.then_some("newTable=true"));
                client.post(url, ()).await
            }
        }
    }
}

async fn partitions(client: &AdminClient, name: &PartitionName) -> Result<Vec<PartitionName>> {
    let metadata = client.get(client.topic_url(Api::Pulsar, name, &["partitions"])?).await?;
    Ok(match metadata["partitions"].as_i64() {
        Some(count @ 1..) => (0..count as i32).map(|index| name.topic.partition(index)).collect(),
        _ => vec![name.clone()],
    })
}

async fn offload(client: &AdminClient, partition: &PartitionName, kept_bytes: u64) -> Result<()> {
    let stats = client.get(client.topic_url(Api::Pulsar, partition, &["internalStats"])?).await?;
    let bound = first_kept(stats["ledgers"].as_array().map_or(&[], Vec::as_slice), kept_bytes);
    if bound == Position::START {
        return output::report(
            format_args!("Nothing to offload for {partition}"),
            &json!({"topic": partition.to_string(), "before": null}),
        );
    }
    let id = json!({"ledgerId": bound.ledger, "entryId": bound.entry, "partitionIndex": partition.index});
    client.put(client.topic_url(Api::Pulsar, partition, &["offload"])?, id).await?;
    output::report(
        format_args!("Offload triggered for {partition} for messages before {bound}"),
        &json!({"topic": partition.to_string(), "before": bound.to_string()}),
    )
}

/// Returns the bound after which there are at most `bytes`, going by each ledger's average entry.
fn first_kept(ledgers: &[Value], mut bytes: u64) -> Position {
    for ledger in ledgers.iter().rev() {
        let number = |name: &str| ledger[name].as_u64().unwrap_or(0);
        let entries = number("entries");
        let size = number("size");
        if size > bytes {
            let kept = u128::from(entries) * u128::from(bytes) / u128::from(size);
            return Position::new(number("ledgerId"), entries - kept as u64);
        }
        bytes -= size;
    }
    Position::START
}

async fn status(client: &AdminClient, partition: &PartitionName, waits: bool) -> Result<Value> {
    loop {
        let status = client.get(client.topic_url(Api::Pulsar, partition, &["offload"])?).await?;
        if !waits || status["status"] != "RUNNING" || status["paused"] == true {
            return Ok(status);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn describe(partition: &PartitionName, status: &Value) -> String {
    let state = match status["status"].as_str() {
        _ if status["halted"] == true => "is halted",
        Some("ERROR") => "fails",
        _ if status["paused"] == true => "is paused",
        _ if status["offloadOff"].is_string() => "is off",
        Some("SUCCESS" | "NOT_RUN") if status["unoffloadedEntries"] == 0 => "is up to date",
        _ => "is on",
    };
    let last_run = match status["status"].as_str() {
        Some("RUNNING") if status["paused"] != true => "; an offload is currently running",
        Some("SUCCESS") => "; the last offload was a success",
        _ => "",
    };
    let line = format!(
        "Offload {state} for {partition}{last_run}; entries not in the table: {}",
        status["unoffloadedEntries"]
    );
    // All partitions share the current table, so it is told of once, after the first.
    match status.get("currentTable").filter(|_| partition.index <= 0) {
        Some(current) => format!("{line}\n{}", describe_current(current)),
        None => line,
    }
}

fn describe_current(current: &Value) -> String {
    let number = |member: &str| current[member].as_u64().unwrap_or(0);
    format!(
        "The topic's current table has {} rows, and is {} s and about {} messages behind; \
         messages without a key: {}, undecoded: {}",
        number("rows"),
        number("lagSeconds"),
        number("behindRows"),
        number("keylessMessages"),
        number("undecodedMessages"),
    )
}
