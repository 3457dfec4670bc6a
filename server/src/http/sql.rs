//! The route that runs a SQL query, and streams its rows.

use axum::body::Body;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Extension, Json};
use futures::{StreamExt, TryStreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use lakebed_policies::Right;
use lakebed_reader::{Format, Output, Sql};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access::CheckedByHandler;
use super::gate::Principal;
use super::routes::Routes;
use super::{Answer, Failure};
use crate::security::Need;

const ERROR_TRAILER: &str = "lakebed-error";
const MAX_TRAILER_CHARS: usize = 1000;

pub(super) fn routes() -> Routes<Sql> {
    Routes::new().route("/sql", CheckedByHandler, post(query))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Query {
    query: String,
    format: Option<String>,
    /// The table version, or the time, at which the query reads.
    as_of: Option<Value>,
}

/// Once the first page is sent, the status can no longer tell of an error. A later error goes in a
/// trailer. For a client that takes no trailers, the answer is broken off, so that it cannot pass
/// for a whole one. A browser takes none, so an answer of cells ends with an object that has the `reason`.
async fn query(
    State(sql): State<Sql>,
    Extension(principal): Extension<Principal>,
    headers: HeaderMap,
    request: Result<Json<Query>, JsonRejection>,
) -> Answer<impl IntoResponse> {
    principal.check(Need::Somewhere(Right::Consume))?;
    let Json(request) =
        request.map_err(|rejection| Failure::new(rejection.status(), rejection.body_text()))?;
    let format = request.format.map_or(Ok(Output::Text(Format::Json)), |name| name.parse());
    let format = format.map_err(Failure::bad_request)?;
    let as_of =
        request.as_of.map(|value| value.as_str().map_or(value.to_string(), str::to_owned).parse());
    let as_of = as_of.transpose().map_err(Failure::bad_request)?;
    let sql = sql.limited_to(move |namespace| {
        principal.check(Need::Right(namespace, Right::Consume)).is_ok()
    });
    let mut pages = sql.answer(request.query, as_of, format);
    let first = pages.try_next().await?;
    let takes_trailers = headers.get(header::TE).is_some_and(|value| value == "trailers");
    let frames = stream::iter(first.map(Ok)).chain(pages).map(move |page| match page {
        Ok(page) => Ok(Frame::data(page)),
        Err(error) if format == Output::Cells => {
            Ok(Frame::data(format!("{}\n", json!({"reason": error.to_string()})).into()))
        }
        Err(error) if takes_trailers => Ok(Frame::trailers(error_trailer(&error.to_string()))),
        Err(error) => {
            tracing::warn!(%error, "a query failed after its first rows");
            Err(error)
        }
    });
    let headers = [(header::CONTENT_TYPE, format.media_type()), (header::TRAILER, ERROR_TRAILER)];
    Ok((headers, Body::new(StreamBody::new(frames))))
}

fn error_trailer(reason: &str) -> HeaderMap {
    let line: String = reason
        .chars()
        .take(MAX_TRAILER_CHARS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    let value =
        HeaderValue::from_bytes(line.as_bytes()).unwrap_or(HeaderValue::from_static("failed"));
    [(HeaderName::from_static(ERROR_TRAILER), value)].into_iter().collect()
}
