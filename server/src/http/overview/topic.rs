//! What the console shows of one topic, beside its line in the list.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use lakebed_policies::Policies;
use lakebed_protocol::TopicName;
use lakebed_topics::Error;
use lakebed_topics::stats::OFFLOAD_SUBSCRIPTION;
use serde::Serialize;
use serde_json::{Value, json};

use super::Sources;
use crate::AnyBackend;
use crate::backend::VersionedSchema;
use crate::http::paths::TopicPath;
use crate::http::{Answer, schemas};

const MAX_PARTITIONS: usize = 64;
const MAX_LEDGERS: usize = 100;
const MAX_SCHEMAS: usize = 20;
const MAX_SUBSCRIPTIONS: usize = 100;

pub(super) async fn overview(
    State(Sources { backend, throughput }): State<Sources>,
    TopicPath(name): TopicPath,
) -> Answer<Json<Value>> {
    let all = backend.schemas(&name).await?;
    let described = all.iter().rev().take(MAX_SCHEMAS).map(|VersionedSchema { version, schema }| {
        json!({"version": version, "type": schema.kind, "data": schemas::text_of(schema)})
    });
    let own = backend.own_policies(name.namespace(), Some(&name)).await?;
    let mut applied = Policies::from(backend.effective(name.namespace(), &own));
    applied.layout = backend.layout(&name).or(applied.layout);
    let mut subscriptions = Vec::from_iter(subscriptions(&backend, &name)?.into_values());
    let subscription_count = subscriptions.len();
    subscriptions.sort_by_key(|subscription| Reverse(subscription.backlog_entries));
    subscriptions.truncate(MAX_SUBSCRIPTIONS);
    Ok(Json(json!({
        "subscriptions": subscriptions,
        "subscriptionCount": subscription_count,
        "partitions": ledgers(&backend, &name)?,
        "schemas": described.collect::<Vec<_>>(),
        "policies": policies(&applied),
        "throughput": throughput.series(|other| *other == name),
    })))
}

/// A subscription, summed over all partitions.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    name: String,
    backlog_entries: u64,
    backlog_bytes: u64,
    /// The most that any partition has. An attached process does not know.
    consumers: Option<usize>,
}

fn subscriptions(backend: &AnyBackend, name: &TopicName) -> Answer<BTreeMap<String, Subscription>> {
    let mut all = BTreeMap::<String, Subscription>::new();
    let mut add = |name: &str, entries: u64, bytes: u64, consumers: Option<usize>| {
        let new = || Subscription { name: name.to_owned(), ..Subscription::default() };
        let total = all.entry(name.to_owned()).or_insert_with(new);
        total.backlog_entries += entries;
        total.backlog_bytes += bytes;
        total.consumers = total.consumers.max(consumers);
    };
    match backend {
        AnyBackend::Standalone(engine) => {
            let partitions = engine.topic(name)?.partitions();
            for (name, stats) in partitions.iter().flat_map(|one| one.stats().subscriptions) {
                add(&name, stats.msg_backlog, stats.backlog_size, Some(stats.consumers.len()));
            }
        }
        AnyBackend::Attached(cold) => {
            let status = cold.attached().topic_status(name).map_err(Error::from)?;
            for (name, lag) in &*status.other_subscriptions {
                add(name, lag.entries, lag.bytes, None);
            }
        }
        AnyBackend::ReadOnly(_) => {}
    }
    all.remove(OFFLOAD_SUBSCRIPTION);
    Ok(all)
}

/// Describes each partition's ledgers. Only a standalone server has any to show.
fn ledgers(backend: &AnyBackend, name: &TopicName) -> Answer<Vec<Value>> {
    let AnyBackend::Standalone(engine) = backend else { return Ok(Vec::new()) };
    let partitions = engine.topic(name)?.partitions().into_iter().take(MAX_PARTITIONS);
    let described = partitions.map(|partition| {
        let (ledgers, earlier) = partition.ledger_overviews(MAX_LEDGERS);
        json!({"index": partition.name().index, "ledgers": ledgers, "earlierLedgers": earlier})
    });
    Ok(described.collect())
}

fn policies(applied: &Policies) -> Value {
    json!({
        "offloadBytes": applied.offload_threshold_bytes,
        "offloadSeconds": applied.offload_threshold_seconds,
        "deletionLagMillis": applied.deletion_lag_millis,
        "commitIntervalMillis": applied.commit_interval_millis,
        "containerBytes": applied.container_bytes,
        "readPriority": applied.read_priority.map(|priority| priority.to_string()),
        "layout": applied.layout,
        "codec": applied.codec,
        "retentionMinutes": applied.retention.map(|retention| retention.minutes()),
        "retentionMegabytes": applied.retention.map(|retention| retention.megabytes()),
        "ttlSeconds": applied.message_ttl_seconds,
        "deduplication": applied.is_deduplicated,
        "dataManagedByPulsar": applied.is_data_managed,
        "upkeep": applied.has_upkeep,
        "inferJson": applied.infers_json,
        "iceberg": applied.has_iceberg,
        "currentTable": applied.current_table.unwrap_or_default(),
        "currentIntervalMillis": applied.current_interval_millis,
        "currentKey": applied.current_key,
    })
}
