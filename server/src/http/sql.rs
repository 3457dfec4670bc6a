use axum::body::Body;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, TryStreamExt, stream};
use lakebed_reader::{Format, Sql};
use serde::Deserialize;

use super::{Answer, Failure};

pub(super) fn routes() -> Router<Sql> {
    Router::new().route("/sql", post(query))
}

#[derive(Deserialize)]
struct Query {
    query: String,
    format: Option<String>,
}

/// An error after the first page can only break off the answer. The log has its cause.
async fn query(
    sql: State<Sql>,
    request: Result<Json<Query>, JsonRejection>,
) -> Answer<impl IntoResponse> {
    let Json(request) =
        request.map_err(|rejection| Failure::new(rejection.status(), rejection.body_text()))?;
    let format = request.format.map_or(Ok(Format::Json), |name| name.parse());
    let format = format.map_err(|reason| Failure::new(StatusCode::BAD_REQUEST, reason))?;
    let mut pages = sql.query(request.query, format);
    let first = pages.try_next().await?;
    let rest =
        pages.inspect_err(|error| tracing::warn!(%error, "a query failed after its first rows"));
    let content_type = match format {
        Format::Table => "text/plain; charset=utf-8",
        Format::Csv => "text/csv; charset=utf-8",
        Format::Json => "application/x-ndjson",
    };
    Ok((
        [(header::CONTENT_TYPE, content_type)],
        Body::from_stream(stream::iter(first.map(Ok)).chain(rest)),
    ))
}
