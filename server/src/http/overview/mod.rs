//! The two routes that give the console what it shows.

mod listing;
mod state;
mod topic;

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Extension, Json};
use lakebed_policies::Right;
use listing::{Listing, Options};
use serde::Serialize;

use super::access::Access::{CheckedByHandler, Consume};
use super::gate::Principal;
use super::routes::Routes;
use super::{Answer, health};
use crate::AnyBackend;
use crate::security::Need;
use crate::throughput::{Series, Throughput};

#[derive(Clone)]
pub(super) struct Sources {
    pub(super) backend: AnyBackend,
    pub(super) throughput: Arc<Throughput>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    version: &'static str,
    attached: bool,
    read_only: bool,
    /// It is `None` on a server that asks for no token.
    role: Option<String>,
    problem: Option<String>,
    throughput: Series,
    #[serde(flatten)]
    listing: Listing,
}

pub(super) fn routes() -> Routes<Sources> {
    Routes::new().route("/overview", CheckedByHandler, get(overview)).route(
        "/persistent/{tenant}/{namespace}/{topic}/overview",
        Consume.to_read(),
        get(topic::overview),
    )
}

/// Shows only the topics that the caller may consume.
async fn overview(
    State(Sources { backend, throughput }): State<Sources>,
    Extension(principal): Extension<Principal>,
    options: Result<Query<Options>, QueryRejection>,
) -> Answer<Json<Overview>> {
    let Query(options) = options?;
    let mut topics = match &options.topic {
        Some(name) => {
            backend.overview(name).await.map(|one| (name.clone(), one)).into_iter().collect()
        }
        None => backend.overviews().await,
    };
    topics.retain(|name, _| principal.check(Need::Right(name.namespace(), Right::Consume)).is_ok());
    Ok(Json(Overview {
        version: env!("CARGO_PKG_VERSION"),
        attached: matches!(backend, AnyBackend::Attached(_)),
        read_only: matches!(backend, AnyBackend::ReadOnly(_)),
        role: principal.role().map(str::to_owned),
        problem: problem(&backend, &principal),
        throughput: throughput.series(|name| topics.contains_key(name)),
        listing: options.list(topics),
    }))
}

/// Only a superuser learns the cause, which may name any topic or path.
fn problem(backend: &AnyBackend, principal: &Principal) -> Option<String> {
    if principal.check(Need::Superuser).is_err() {
        return health::vague_problem(backend).map(str::to_owned);
    }
    backend.problem().or_else(|| match backend {
        AnyBackend::Standalone(engine) => engine.left_tables().into_iter().next(),
        AnyBackend::Attached(cold) => {
            let first = cold.attached().status().namespace_errors.pop_first();
            first.map(|(namespace, cause)| format!("{namespace} cannot be listed: {cause}"))
        }
        AnyBackend::ReadOnly(_) => None,
    })
}
