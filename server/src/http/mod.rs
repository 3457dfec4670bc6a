//! The HTTP API: Pulsar's own routes under `/admin/v2`, what it lacks under `/lakebed/v1`, and
//! the catalogs.
//!
//! Each route declares its right beside its path and its handlers (`routes.rs`, `access.rs`), and
//! the gate enforces it before any handler runs (`gate.rs`).

mod access;
mod adoption;
mod attached;
mod backlogs;
mod body;
mod broker_plugin;
mod brokers;
mod catalogs;
mod clusters;
mod compaction;
mod console;
mod failure;
mod forgetting;
mod gate;
mod health;
mod lake_policies;
mod level;
mod listener;
mod lookup;
mod messages;
mod metrics;
mod namespaces;
mod offload;
mod origin;
mod overview;
mod own_urls;
mod paths;
mod permissions;
mod policies;
mod properties;
mod quotas;
mod read_only;
mod routes;
mod schemas;
mod sql;
mod stats;
mod storage;
mod subscriptions;
mod tables;
mod tenants;
mod topics;

use std::sync::Arc;

use access::Access::Superuser;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use axum::{Extension, Router, middleware};
use body::{json_body, optional_body};
use failure::Failure;
use lakebed_reader::Sql;
use lakebed_topics::Engine;
pub(crate) use listener::{say_starting, serve};
use routes::Routes;

use crate::AnyBackend;
use crate::addresses::Addresses;
use crate::security::Guard;
use crate::throughput::Throughput;

type Answer<T> = Result<T, Failure>;
type BackendState = axum::extract::State<AnyBackend>;
type EngineState = axum::extract::State<Arc<Engine>>;

pub(crate) fn router(
    backend: AnyBackend,
    sql: Sql,
    guard: Arc<Guard>,
    throughput: Arc<Throughput>,
    addresses: Addresses,
) -> Router {
    let metrics = get(metrics::metrics).with_state(backend.clone());
    let no_route = match backend {
        AnyBackend::Standalone(_) => {
            "there is no such route; docs/reference/openapi.yaml lists those that Lakebed has"
        }
        AnyBackend::Attached(_) => {
            "there is no such route: this Lakebed is attached to a cluster, which administers its own topics"
        }
        AnyBackend::ReadOnly(_) => {
            "there is no such route: this Lakebed is read-only; ask the server that writes the lake"
        }
    };
    let unknown_path = async move |uri: Uri| {
        not_offered(uri.path()).unwrap_or(Failure::new(StatusCode::NOT_FOUND, no_route))
    };
    let guarded = Routes::new()
        .route("/metrics", Superuser, metrics)
        .nest("/admin/v2", pulsar_routes(&backend))
        .nest("/lookup/v2", lookup::routes(&backend))
        .nest("/lakebed/v1", own_routes(&backend, sql, throughput))
        .merge(catalogs::routes().with_state(backend.clone()))
        .guarded(backend.clone(), guard, unknown_path)
        .layer(middleware::from_fn(catalogs::reword_failures))
        .layer(Extension(Arc::new(addresses)));
    routes_without_a_token(backend)
        .fallback_service(guarded)
        .layer(middleware::map_request(paths::decode_pluses))
}

/// These routes are outside the gate. None may tell of a topic, a path or an address.
fn routes_without_a_token(backend: AnyBackend) -> Router {
    console::files()
        .route("/ready", get(async || "ready\n"))
        .route("/health", get(health::health).with_state(backend))
}

fn pulsar_routes(backend: &AnyBackend) -> Routes {
    let routes: Routes = match backend {
        AnyBackend::Standalone(engine) => clusters::routes()
            .merge(brokers::routes())
            .merge(tenants::routes())
            .merge(namespaces::routes())
            .merge(topics::routes())
            .merge(schemas::routes())
            .with_state(engine.clone()),
        AnyBackend::Attached(cold) => attached::pulsar_routes().with_state(cold.clone()),
        AnyBackend::ReadOnly(_) => read_only::pulsar_routes().with_state(backend.clone()),
    };
    routes.running_to_the_end()
}

fn own_routes(backend: &AnyBackend, sql: Sql, throughput: Arc<Throughput>) -> Routes {
    let of_this_mode = match backend {
        AnyBackend::Standalone(engine) => {
            storage::routes().running_to_the_end().with_state(engine.clone())
        }
        AnyBackend::Attached(cold) => attached::own_routes()
            .merge(broker_plugin::routes())
            .merge(adoption::routes())
            .with_state(cold.clone()),
        AnyBackend::ReadOnly(_) => Routes::new(),
    };
    let topic = offload::controls()
        .merge(forgetting::routes(sql.clone()))
        .merge(lake_policies::own_routes())
        .merge(compaction::own_routes())
        .running_to_the_end()
        .merge(tables::routes());
    let namespace = lake_policies::own_routes()
        .merge(compaction::own_routes())
        .merge(permissions::own_routes())
        .running_to_the_end();
    let sources = overview::Sources { backend: backend.clone(), throughput };
    Routes::new()
        .nest("/namespaces/{tenant}/{namespace}", namespace)
        .nest("/persistent/{tenant}/{namespace}/{topic}", topic)
        .with_state(backend.clone())
        .merge(of_this_mode)
        .merge(overview::routes().with_state(sources))
        .merge(sql::routes().with_state(sql))
}

fn not_offered(path: &str) -> Option<Failure> {
    let feature = match path.strip_prefix("/admin/")?.split('/').nth(1)? {
        "functions" | "sinks" | "sink" | "sources" | "source" | "packages" | "worker"
        | "worker-stats" => "functions and connectors",
        "transactions" => "transactions",
        "non-persistent" => "non-persistent topics",
        _ => return None,
    };
    Some(Failure::not_offered(feature))
}
