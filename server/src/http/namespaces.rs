use std::sync::Arc;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use bytes::Bytes;
use lakebed_policies::{Policies, UNSET};
use lakebed_protocol::NamespaceName;
use lakebed_topics::Engine;
use serde_json::{Value, json};

use super::paths::NamespacePath;
use super::{Answer, EngineState, Failure, json_body, topics};

const CLUSTER: &str = "standalone";

pub(super) fn routes() -> Router<Arc<Engine>> {
    let size = Setting {
        field: |policies| &mut policies.offload_threshold_bytes,
        unset: Some(UNSET),
        written: StatusCode::NO_CONTENT,
    };
    let time = Setting {
        field: |policies| &mut policies.offload_threshold_seconds,
        unset: Some(UNSET),
        written: StatusCode::OK,
    };
    let lag = Setting {
        field: |policies| &mut policies.deletion_lag_millis,
        unset: None,
        written: StatusCode::NO_CONTENT,
    };
    let namespace = Router::new()
        .route("/", get(policies).put(create))
        .route("/topics", get(topics::list))
        .route("/offloadThreshold", size.routes())
        .route("/offloadThresholdInSeconds", time.routes())
        .route("/offloadDeletionLagMs", lag.routes());
    Router::new()
        .route("/clusters", get(async || Json([CLUSTER])))
        .route("/tenants", get(async |engine: EngineState| Json(engine.namespaces().tenants())))
        .route("/tenants/{tenant}", get(tenant).put(create_tenant))
        .route("/namespaces/{tenant}", get(list))
        .nest("/namespaces/{tenant}/{namespace}", namespace)
}

fn check_tenant(engine: &Engine, tenant: &String) -> Answer<()> {
    match engine.namespaces().tenants().contains(tenant) {
        true => Ok(()),
        false => Err(Failure::new(
            StatusCode::NOT_FOUND,
            format_args!("the tenant {tenant} does not exist"),
        )),
    }
}

async fn tenant(engine: EngineState, Path(tenant): Path<String>) -> Answer<Json<Value>> {
    check_tenant(&engine, &tenant)
        .map(|()| Json(json!({"adminRoles": [], "allowedClusters": [CLUSTER]})))
}

async fn create_tenant(engine: EngineState, Path(tenant): Path<String>) -> Answer<StatusCode> {
    NamespaceName::check_part(&tenant)?;
    engine.namespaces().create_tenant(&tenant).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list(engine: EngineState, Path(tenant): Path<String>) -> Answer<Json<Vec<NamespaceName>>> {
    check_tenant(&engine, &tenant).map(|()| Json(engine.namespaces().of_tenant(&tenant)))
}

async fn create(engine: EngineState, NamespacePath(name): NamespacePath) -> Answer<StatusCode> {
    engine.namespaces().create(name).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn policies(engine: EngineState, NamespacePath(name): NamespacePath) -> Answer<Json<Value>> {
    let policies = engine.namespaces().policies(&name)?;
    Ok(Json(json!({
        "replication_clusters": [CLUSTER],
        "offload_threshold": policies.offload_threshold_bytes.unwrap_or(UNSET),
        "offload_threshold_in_seconds": policies.offload_threshold_seconds.unwrap_or(UNSET),
        "offload_deletion_lag_ms": policies.deletion_lag_millis,
    })))
}

/// A policy that is one number, with Pulsar's habits for it.
#[derive(Clone, Copy)]
struct Setting {
    field: fn(&mut Policies) -> &mut Option<i64>,
    /// What is read where it is not set. `None` is an empty body.
    unset: Option<i64>,
    written: StatusCode,
}

impl Setting {
    fn routes(self) -> MethodRouter<Arc<Engine>> {
        let read = async move |engine: EngineState, NamespacePath(name)| -> Answer<_> {
            let value = (self.field)(&mut engine.namespaces().policies(&name)?).or(self.unset);
            Ok(value.map_or_else(|| ().into_response(), |value| Json(value).into_response()))
        };
        let write =
            async move |engine: EngineState, NamespacePath(name), body: Bytes| -> Answer<_> {
                let value = json_body(&body)?;
                engine.change_policies(&name, |policies| *(self.field)(policies) = value).await?;
                Ok(self.written)
            };
        let clear = async move |engine: EngineState, NamespacePath(name)| -> Answer<_> {
            engine.change_policies(&name, |policies| *(self.field)(policies) = None).await?;
            Ok(StatusCode::NO_CONTENT)
        };
        get(read).put(write).delete(clear)
    }
}
