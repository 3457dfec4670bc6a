//! The routes that make, show and delete a namespace. All its other routes join them here.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::routing::{delete, get, post, put};
use bytes::Bytes;
use lakebed_policies::{Policies, UNSET};
use lakebed_topics::Engine;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access::{Admin, Lookup, ManageSubscription, TenantAdmin};
use super::brokers::{BUNDLE, bundles};
use super::clusters::{CLUSTER, check_clusters, set_replication};
use super::lake_policies::RetentionBody;
use super::paths::{Force, NamespacePath};
use super::quotas::{QuotaBody, QuotaKind};
use super::routes::Routes;
use super::{
    Answer, BackendState, EngineState, lake_policies, optional_body, permissions, policies, quotas,
    subscriptions, topics,
};

pub(super) fn routes() -> Routes<Arc<Engine>> {
    let namespace = policies::of_namespace()
        .merge(lake_policies::pulsar_routes())
        .merge(quotas::pulsar_routes())
        .merge(permissions::pulsar_routes())
        .route("/removeOffloadPolicies", Admin, delete(lake_policies::remove_offload))
        .route(
            "/",
            Admin.to_read().otherwise(TenantAdmin),
            get(all_policies).put(create).delete(remove),
        )
        .route("/replication", Admin, get(async || Json([CLUSTER])).post(set_replication))
        .merge(of_all_topics())
        .nest(&format!("/{BUNDLE}"), of_all_topics())
        .route("/bundles", Admin, get(list_bundles))
        .route("/topics", Lookup.to_read(), get(list_topics));
    Routes::new().nest("/namespaces/{tenant}/{namespace}", namespace)
}

/// These are the same for a namespace and for its one bundle.
fn of_all_topics() -> Routes<Arc<Engine>> {
    Routes::new()
        .route("/clearBacklog", ManageSubscription, post(subscriptions::clear_backlogs))
        .route("/clearBacklog/{name}", ManageSubscription, post(subscriptions::clear_backlogs))
        .route("/unsubscribe/{name}", ManageSubscription, post(subscriptions::unsubscribe_all))
        .route("/unload", Admin, put(unload))
}

async fn unload(engine: EngineState, NamespacePath(name): NamespacePath) -> Answer<StatusCode> {
    let partitions = subscriptions::partitions_in(&engine, &name).await?;
    partitions.iter().for_each(|partition| partition.disconnect_clients());
    Ok(StatusCode::NO_CONTENT)
}

async fn list_bundles(
    engine: EngineState,
    NamespacePath(name): NamespacePath,
) -> Answer<Json<Value>> {
    Ok(engine.namespaces().policies(&name).map(|_| Json(bundles()))?)
}

#[derive(Deserialize)]
struct Listing {
    mode: Option<String>,
}

async fn list_topics(
    backend: BackendState,
    namespace: NamespacePath,
    listing: Result<Query<Listing>, QueryRejection>,
) -> Answer<Json<Vec<String>>> {
    let wants_none = listing?.mode.as_deref() == Some("NON_PERSISTENT");
    let all = topics::list(backend, namespace).await?;
    Ok(if wants_none { Json(Vec::new()) } else { all })
}

/// The policies that a new namespace can be given. The others are passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NewNamespace {
    replication_clusters: Option<Vec<String>>,
    retention_policies: Option<RetentionBody>,
    message_ttl_in_seconds: Option<u32>,
    #[serde(rename = "deduplicationEnabled")]
    is_deduplicated: Option<bool>,
    compaction_threshold: Option<u64>,
    backlog_quota_map: Option<BTreeMap<QuotaKind, QuotaBody>>,
}

async fn create(
    engine: EngineState,
    NamespacePath(name): NamespacePath,
    body: Bytes,
) -> Answer<StatusCode> {
    let body: NewNamespace = optional_body(&body)?;
    check_clusters(&body.replication_clusters.unwrap_or_default())?;
    let mut policies = Policies {
        retention: body.retention_policies.map(RetentionBody::checked).transpose()?,
        message_ttl_seconds: body.message_ttl_in_seconds,
        is_deduplicated: body.is_deduplicated,
        compaction_threshold_bytes: body.compaction_threshold,
        ..Policies::default()
    };
    body.backlog_quota_map
        .into_iter()
        .flatten()
        .for_each(|(kind, quota)| kind.set(quota, &mut policies));
    engine.namespaces().create(name, policies).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn remove(
    engine: EngineState,
    NamespacePath(name): NamespacePath,
    Force(force): Force,
) -> Answer<StatusCode> {
    engine.delete_namespace(&name, force).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn all_policies(
    engine: EngineState,
    NamespacePath(name): NamespacePath,
) -> Answer<Json<Value>> {
    let policies = engine.namespaces().policies(&name)?;
    Ok(Json(json!({
        "replication_clusters": [CLUSTER],
        "bundles": bundles(),
        "auth_policies": {"namespace_auth": permissions::as_in_pulsar(policies.rights.clone())},
        "backlog_quota_map": quotas::quotas(policies.clone()),
        "deduplicationEnabled": policies.is_deduplicated,
        "compaction_threshold": policies.compaction_threshold_bytes,
        "offload_threshold": policies.offload_threshold_bytes.unwrap_or(UNSET),
        "offload_threshold_in_seconds": policies.offload_threshold_seconds.unwrap_or(UNSET),
        "offloadOff": engine.namespaces().offload_off(&name),
        "offload_deletion_lag_ms": policies.deletion_lag_millis,
        "retention_policies": policies.retention.map(RetentionBody::from),
        "message_ttl_in_seconds": policies.message_ttl_seconds,
        "schema_compatibility_strategy": policies.schema_compatibility.map_or(json!(policies::UNDEFINED), |strategy| json!(strategy)),
        "is_allow_auto_update_schema": policies.allows_schema_auto_update,
        "schema_validation_enforced": policies.is_schema_enforced.unwrap_or(false),
    })))
}
