//! The routes that start, pause, resume and repair a topic's offload, retype its table, and tell how
//! those fare.

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::routing::post;
use bytes::Bytes;
use lakebed_protocol::Position;
use lakebed_topics::{ChangedRows, OffloadStatus, Repair, Repaired, RetypeStatus};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access::Admin;
use super::paths::{PartitionPath, TopicPath};
use super::routes::Routes;
use super::topics::partition;
use super::{Answer, BackendState, EngineState, json_body};
use crate::AnyBackend;

pub(super) fn controls() -> Routes<AnyBackend> {
    Routes::new()
        .route("/pauseOffload", Admin, post(pause))
        .route("/resumeOffload", Admin, post(resume))
        .route("/repair", Admin, post(repair))
        .route("/retype", Admin, post(retype).get(retype_status))
}

async fn pause(backend: BackendState, TopicPath(name): TopicPath) -> Answer<StatusCode> {
    backend.pause_offload(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResumeOptions {
    #[serde(default)]
    new_table: bool,
}

async fn resume(
    backend: BackendState,
    TopicPath(name): TopicPath,
    options: Result<Query<ResumeOptions>, QueryRejection>,
) -> Answer<StatusCode> {
    backend.resume_offload(&name, options?.new_table).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RepairOptions {
    #[serde(default)]
    accept_loss: bool,
    changes: Option<ChangedRows>,
}

async fn repair(
    backend: BackendState,
    TopicPath(name): TopicPath,
    options: Result<Query<RepairOptions>, QueryRejection>,
) -> Answer<Json<Repaired>> {
    let Query(options) = options?;
    let mut repair = Repair::default();
    repair.accepts_loss = options.accept_loss;
    repair.changes = options.changes;
    Ok(Json(backend.repair(&name, repair).await?))
}

async fn retype(backend: BackendState, TopicPath(name): TopicPath) -> Answer<Json<RetypeStatus>> {
    Ok(Json(backend.retype(&name).await?))
}

async fn retype_status(
    backend: BackendState,
    TopicPath(name): TopicPath,
) -> Answer<Json<RetypeStatus>> {
    Ok(Json(backend.retype_status(&name).await?))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageId {
    ledger_id: i64,
    entry_id: i64,
}

/// Starts the offload of every message before the one whose id is in the body.
pub(super) async fn request(
    engine: EngineState,
    PartitionPath(name): PartitionPath,
    body: Bytes,
) -> Answer<StatusCode> {
    let MessageId { ledger_id, entry_id } = json_body(&body)?;
    let bound = Position::new(ledger_id.max(0) as u64, entry_id.max(0) as u64);
    partition(&engine, &name)?.request_offload(bound)?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn status(
    engine: EngineState,
    PartitionPath(name): PartitionPath,
) -> Answer<Json<Value>> {
    let partition = partition(&engine, &name)?;
    let mut body = status_body(partition.offload_status(), name.index, partition.hint());
    body["halted"] = partition.is_halted().into();
    if let Some(warning) = partition.offload_off() {
        body["offloadOff"] = warning.into();
    }
    if let Some(error) = partition.upkeep_error() {
        body["lastUpkeepError"] = error.into();
    }
    if let Some(current) = partition.current_stats() {
        body["currentTable"] = json!(current);
    }
    Ok(Json(body))
}

pub(super) fn status_body(status: OffloadStatus, partition: i32, hint: Option<String>) -> Value {
    let Position { ledger, entry } = status.offloaded_end;
    let mut body = json!({
        "status": status.state,
        "lastError": status.last_error.unwrap_or_default(),
        "firstUnoffloadedMessage": {"ledgerId": ledger, "entryId": entry, "partitionIndex": partition},
        "paused": status.is_paused,
        "unoffloadedEntries": status.entries_left,
    });
    if let Some(hint) = hint {
        body["hint"] = hint.into();
    }
    body
}
