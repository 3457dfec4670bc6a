//! The HTTP API: Pulsar's own routes under `/admin/v2`, and what it lacks under `/lakebed/v1`.

mod attached;
mod console;
mod failure;
mod gate;
mod lake_policies;
mod ledgers;
mod listener;
mod messages;
mod messaging;
mod metrics;
mod namespaces;
mod offload;
mod paths;
mod policies;
mod rights;
mod schemas;
mod sql;
mod storage;
mod subscriptions;
mod tables;
mod tenants;
mod topics;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use failure::Failure;
use lakebed_reader::Sql;
use lakebed_topics::Engine;
pub(crate) use listener::serve;

use crate::Backend;
use crate::security::Guard;
use crate::throughput::Throughput;

type Answer<T> = Result<T, Failure>;
type BackendState = axum::extract::State<Backend>;
type EngineState = axum::extract::State<Arc<Engine>>;

pub(crate) fn routes(
    backend: Backend,
    sql: Sql,
    guard: Arc<Guard>,
    throughput: Arc<Throughput>,
) -> Router {
    let (admin, status, no_route) = match &backend {
        Backend::Standalone(engine) => {
            let routes = tenants::routes()
                .merge(namespaces::routes())
                .merge(topics::routes())
                .merge(schemas::routes());
            (
                routes.with_state(engine.clone()),
                storage::routes()
                    .layer(middleware::from_fn(run_to_the_end))
                    .with_state(engine.clone()),
                "there is no such route; docs/compatibility.md lists those that Lakebed has",
            )
        }
        Backend::Attached(cold) => (
            attached::pulsar_routes().with_state(cold.clone()),
            attached::own_routes().merge(ledgers::routes()).with_state(cold.clone()),
            "there is no such route: this Lakebed is attached to a cluster, which administers its own topics",
        ),
    };
    let topic = offload::controls()
        .merge(lake_policies::own_routes())
        .merge(messaging::own_routes())
        .layer(middleware::from_fn(run_to_the_end))
        .merge(tables::routes());
    let namespace = lake_policies::own_routes()
        .merge(messaging::own_routes())
        .merge(rights::own_routes())
        .layer(middleware::from_fn(run_to_the_end));
    let own = Router::new()
        .nest("/namespaces/{tenant}/{namespace}", namespace)
        .nest("/persistent/{tenant}/{namespace}/{topic}", topic)
        .with_state(backend.clone());
    let console =
        console::routes().with_state(console::Sources { backend: backend.clone(), throughput });
    let health = get(metrics::health).with_state(backend.clone());
    let guarded = Router::new()
        .route("/metrics", get(metrics::metrics).with_state(backend.clone()))
        .nest("/admin/v2", admin.layer(middleware::from_fn(run_to_the_end)))
        .nest("/lakebed/v1", own.merge(status).merge(console).merge(sql::routes().with_state(sql)))
        .fallback(async move |uri: Uri| {
            not_offered(uri.path()).unwrap_or(Failure::new(StatusCode::NOT_FOUND, no_route))
        })
        .layer(middleware::from_fn_with_state(gate::Gate { backend, guard }, gate::admit));
    console::files()
        .route("/ready", get(async || "ready\n"))
        .route("/health", health)
        .fallback_service(guarded)
        .layer(middleware::map_request(gate::decode_pluses))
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

/// A client that hangs up must not leave a change half made.
async fn run_to_the_end(request: Request, next: Next) -> Answer<Response> {
    tokio::spawn(next.run(request))
        .await
        .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

/// Pulsar's clients do not always say that their body is JSON.
fn json_body<T: serde::de::DeserializeOwned>(body: &[u8]) -> Answer<T> {
    serde_json::from_slice(body).map_err(|error| {
        Failure::new(StatusCode::BAD_REQUEST, format_args!("the body is not valid: {error}"))
    })
}

/// An empty body means the defaults.
fn optional_body<T: Default + serde::de::DeserializeOwned>(body: &[u8]) -> Answer<T> {
    if body.is_empty() {
        Ok(T::default())
    } else {
        json_body::<Option<T>>(body).map(Option::unwrap_or_default)
    }
}
