//! The HTTP API: Pulsar's own routes under `/admin/v2`, and what it lacks under `/lakebed/v1`.

mod failure;
mod namespaces;
mod paths;
mod policies;
mod schemas;
mod sql;
mod topics;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use failure::Failure;
use lakebed_reader::Sql;
use lakebed_topics::Engine;

type Answer<T> = Result<T, Failure>;
type EngineState = axum::extract::State<Arc<Engine>>;

pub(crate) fn routes(engine: Arc<Engine>, sql: Sql) -> Router {
    let admin = namespaces::routes()
        .merge(topics::routes())
        .merge(schemas::routes())
        .layer(middleware::from_fn(run_to_the_end));
    Router::new()
        .route("/ready", get(async || "ready\n"))
        .nest("/admin/v2", admin.with_state(engine))
        .nest("/lakebed/v1", sql::routes().with_state(sql))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such route"))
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
