//! How an attached process's topics fare.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use lakebed_attached::Status;
use lakebed_topics::{ColdTopics, Error, OffloadState, OffloadStatus};
use serde_json::{Value, json};

use super::access::Access::{Admin, Lookup, Superuser};
use super::paths::PartitionPath;
use super::routes::Routes;
use super::{Answer, offload, topics};

pub(super) type ColdState = State<Arc<ColdTopics>>;

pub(super) fn own_routes() -> Routes<Arc<ColdTopics>> {
    Routes::new().route(
        "/attached",
        Superuser,
        get(async |cold: ColdState| -> Json<Status> { Json(cold.attached().status()) }),
    )
}

/// Of Pulsar's routes, an attached process has only those that `lakebed topics offload-status`
/// needs.
pub(super) fn pulsar_routes() -> Routes<Arc<ColdTopics>> {
    let topic = Routes::new().route("/partitions", Lookup.to_read(), get(partition_count)).route(
        "/offload",
        Admin,
        get(offload_status),
    );
    Routes::new().nest("/persistent/{tenant}/{namespace}/{topic}", topic)
}

async fn partition_count(
    cold: ColdState,
    PartitionPath(name): PartitionPath,
) -> Answer<Json<Value>> {
    // A topic that was refused has no history, and still an error to show.
    let is_chosen = cold.attached().topic_status(&name.topic).is_ok();
    match cold.partition_count(&name).await {
        Err(Error::NoSuchTopic(_)) if is_chosen => Ok(Json(topics::partition_metadata(0))),
        count => Ok(Json(topics::partition_metadata(count?))),
    }
}

/// Offload counts as running for as long as the cluster has entries that are not confirmed.
async fn offload_status(
    cold: ColdState,
    PartitionPath(name): PartitionPath,
) -> Answer<Json<Value>> {
    let topic = cold.attached().topic_status(&name.topic).map_err(Error::from)?;
    let partition = topic.partitions.get(&name.index);
    let lag = partition.and_then(|partition| partition.lag_entries);
    let state = match lag {
        _ if topic.last_error.is_some() => OffloadState::Error,
        _ if partition.is_none() && !topic.partitions.is_empty() => {
            return Err(Error::NoSuchTopic(name.to_string()).into());
        }
        Some(0) => OffloadState::Success,
        _ => OffloadState::Running,
    };
    let status = OffloadStatus {
        state,
        last_error: topic.last_error,
        is_paused: topic.paused,
        offloaded_end: partition.map(|partition| partition.confirmed).unwrap_or_default(),
        entries_left: lag.unwrap_or(0),
    };
    let mut body = offload::status_body(status, name.index, topic.table_stats.hint);
    body["halted"] = topic.halted.into();
    if let Some(current) = topic.table_stats.current {
        body["currentTable"] = json!(current);
    }
    Ok(Json(body))
}
