//! A router to which no route can be added without the right that it takes.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::MethodRouter;

use super::access::{Access, AccessByMethod};
use super::gate::{self, Gate};
use super::{Answer, Failure};
use crate::AnyBackend;
use crate::security::Guard;

/// The methods are those of axum's `Router`, but `route` also takes a right.
pub(super) struct Routes<S = ()> {
    router: Router<S>,
    access: AccessTable,
}

/// What each route has declared, by its whole path as axum's `MatchedPath` gives it.
#[derive(Default)]
pub(super) struct AccessTable(HashMap<String, AccessByMethod>);

impl AccessTable {
    /// A route that is missing here takes an admin, so that a mistake never opens one.
    pub(super) fn of(&self, route: &str, method: &Method) -> Access {
        self.0.get(route).map_or(Access::Admin, |access| access.of(method))
    }

    fn declare(&mut self, route: String, access: AccessByMethod) {
        assert!(!self.0.contains_key(&route), "{route} must declare all its methods in one place");
        self.0.insert(route, access);
    }
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    pub(super) fn new() -> Self {
        Self { router: Router::new(), access: AccessTable::default() }
    }

    pub(super) fn route(
        mut self,
        path: &str,
        access: impl Into<AccessByMethod>,
        handlers: MethodRouter<S>,
    ) -> Self {
        self.access.declare(path.to_owned(), access.into());
        Self { router: self.router.route(path, handlers), ..self }
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        for (path, access) in other.access.0 {
            self.access.declare(path, access);
        }
        Self { router: self.router.merge(other.router), ..self }
    }

    pub(super) fn nest(mut self, prefix: &str, inner: Self) -> Self {
        for (path, access) in inner.access.0 {
            // axum serves a nested "/" at the prefix itself, without a slash.
            let suffix = if path == "/" { "" } else { &path };
            self.access.declare(format!("{prefix}{suffix}"), access);
        }
        Self { router: self.router.nest(prefix, inner.router), ..self }
    }

    pub(super) fn with_state<Outer>(self, state: S) -> Routes<Outer> {
        Routes { router: self.router.with_state(state), access: self.access }
    }

    /// Applies [`run_to_the_end`] to the routes that have been added so far.
    pub(super) fn running_to_the_end(self) -> Self {
        Self { router: self.router.layer(middleware::from_fn(run_to_the_end)), ..self }
    }
}

impl Routes {
    /// Puts the gate before every route. This is the only way to get a router that can be served.
    pub(super) fn guarded<T: 'static>(
        self,
        backend: AnyBackend,
        guard: Arc<Guard>,
        unknown_path: impl Handler<T, ()>,
    ) -> Router {
        // A test holds the OpenAPI document against these lines.
        for (route, access) in &self.access.0 {
            tracing::debug!("serving the route {route} with {access:?}");
        }
        let gate = Arc::new(Gate { backend, guard, access: self.access });
        self.router.fallback(unknown_path).layer(middleware::from_fn_with_state(gate, gate::admit))
    }
}

/// Runs a handler in a task of its own, so that a client that hangs up leaves no change half made.
pub(super) async fn run_to_the_end(request: Request, next: Next) -> Answer<Response> {
    tokio::spawn(next.run(request))
        .await
        .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}
