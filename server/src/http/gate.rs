//! What every request passes before its handler: where it comes from, who sends it, and whether they may.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::RequestExt;
use axum::extract::{MatchedPath, Path, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use lakebed_policies::Right;
use lakebed_protocol::NamespaceName;
use lakebed_topics::stats::COMPACTION_SUBSCRIPTION;

use super::paths::Details;
use super::{Answer, Failure};
use crate::Backend;
use crate::security::{Caller, Guard, Need};

/// No public name ends so.
const PRIVATE_SUFFIXES: [&str; 4] = [".localhost", ".local", ".internal", ".svc"];

/// Anybody with a token may ask. Where a namespace is named in another way, the handler checks.
const OPEN_ROUTES: [&str; 6] = [
    "/lakebed/v1/overview",
    "/admin/v2/clusters",
    "/admin/v2/brokers/",
    "/lakebed/v1/sql",
    "/lakebed/v1/ledgers/",
    "/admin/v2/non-persistent/",
];
/// What follows a namespace or a topic in the routes that any right may read.
const LOOKUPS: [&str; 5] = ["/topics", "/partitioned", "/partitions", "/schema", "/schemas"];
/// The same for the routes that consumers may read.
const CONSUMERS_READINGS: [&str; 12] = [
    "/overview",
    "/stats",
    "/partitioned-stats",
    "/internalStats",
    "/partitioned-internalStats",
    "/subscriptions",
    "/lastMessageId",
    "/messageid",
    "/ledger",
    "/history",
    "/ddl",
    "/verify",
];
/// The same for the routes that change subscriptions.
const SUBSCRIPTION_ROUTES: [&str; 4] =
    ["/subscription", "/all_subscription", "/clearBacklog", "/unsubscribe"];

#[derive(Clone)]
pub(super) struct Gate {
    pub(super) backend: Backend,
    pub(super) guard: Arc<Guard>,
}

/// Who has sent a request.
#[derive(Clone)]
pub(super) struct Pass {
    gate: Gate,
    caller: Caller,
}

impl Pass {
    pub(super) fn check(&self, need: Need) -> Answer<()> {
        self.gate
            .guard
            .check(&self.gate.backend, &self.caller, need)
            .map_err(|reason| Failure::new(StatusCode::FORBIDDEN, reason))
    }
}

/// Pulsar reads a name in a path as a form's value, in which a plus is a space.
pub(super) async fn decode_pluses(mut request: Request) -> Request {
    let (path, query) =
        (request.uri().path(), request.uri().query().map(|query| format!("?{query}")));
    if path.contains('+')
        && let Ok(uri) = (path.replace('+', "%20") + &query.unwrap_or_default()).parse()
    {
        *request.uri_mut() = uri;
    }
    request
}

pub(super) async fn admit(
    State(gate): State<Gate>,
    mut request: Request,
    next: Next,
) -> Answer<Response> {
    check_origin(&gate.guard, request.headers())
        .map_err(|reason| Failure::new(StatusCode::FORBIDDEN, reason))?;
    let authorization = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().split_at_checked(7));
    let token = authorization
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
        .map(|(_, token)| token);
    let caller = gate
        .guard
        .identify(token)
        .map_err(|reason| Failure::new(StatusCode::UNAUTHORIZED, reason))?;
    let pass = Pass { gate, caller };
    if let Some(route) =
        request.extensions().get::<MatchedPath>().filter(|_| pass.caller.role.is_some()).cloned()
    {
        let names =
            request.extract_parts::<Path<HashMap<String, String>>>().await.map(|Path(names)| names);
        let mut names = names.unwrap_or_default();
        names.insert("name".to_owned(), request.extract_parts::<Details>().await?.name);
        check_route(&pass, request.method(), route.as_str(), &names)?;
    }
    request.extensions_mut().insert(pass);
    Ok(next.run(request).await)
}

/// A page from elsewhere shows in `Origin`, unless its own name has been pointed at this server. Then
/// it shows in `Host`. It has no token, so only a server that asks for none must mind that.
fn check_origin(guard: &Guard, headers: &HeaderMap) -> Result<(), String> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, authority)| {
            text("host").is_some_and(|host| host.eq_ignore_ascii_case(authority))
        })
    };
    if !text("origin").is_none_or(is_own)
        || !matches!(text("sec-fetch-site"), None | Some("none" | "same-origin"))
    {
        return Err("a web page from another origin may not use this server".to_owned());
    }
    let is_private = |host: &str| {
        let Ok(authority) = host.to_ascii_lowercase().parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        name.parse::<IpAddr>().is_ok()
            || !name.contains('.')
            || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            || guard.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    };
    match guard.asks_for_tokens() || text("host").is_none_or(is_private) {
        true => Ok(()),
        false => {
            Err("this server is not known by that host name; --allowed-host adds one".to_owned())
        }
    }
}

/// What is not listed takes the admin of whatever the route names.
fn check_route(
    pass: &Pass,
    method: &Method,
    route: &str,
    names: &HashMap<String, String>,
) -> Answer<()> {
    let is_reading = matches!(*method, Method::GET | Method::HEAD);
    let namespace = match (names.get("tenant"), names.get("namespace")) {
        _ if OPEN_ROUTES.iter().any(|open| route.starts_with(open)) => return Ok(()),
        (Some(tenant), Some(namespace)) => NamespaceName::new(tenant, namespace)?,
        (Some(tenant), None) if is_reading => return pass.check(Need::TenantAdmin(tenant)),
        _ => return pass.check(Need::Superuser),
    };
    let rest = route
        .split_once("{topic}")
        .or(route.split_once("{namespace}"))
        .map_or("", |(_, rest)| rest);
    let first = rest.match_indices('/').nth(1).map_or(rest, |(end, _)| &rest[..end]);
    let is_namespace_itself = route == "/admin/v2/namespaces/{tenant}/{namespace}";
    pass.check(match first {
        _ if is_namespace_itself && !is_reading => Need::TenantAdmin(namespace.tenant()),
        _ if is_reading
            && (LOOKUPS.contains(&first) || (first.is_empty() && !is_namespace_itself)) =>
        {
            Need::Lookup(&namespace)
        }
        "/version" | "/compatibility" => Need::Lookup(&namespace),
        "/schema" if method == Method::POST => Need::Right(&namespace, Right::Produce),
        _ if (SUBSCRIPTION_ROUTES.contains(&first)
            && names.get("name").is_some_and(|name| name != COMPACTION_SUBSCRIPTION))
            || (is_reading && CONSUMERS_READINGS.contains(&first)) =>
        {
            Need::Right(&namespace, Right::Consume)
        }
        _ => Need::Right(&namespace, Right::Admin),
    })
}
