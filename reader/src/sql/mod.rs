//! DataFusion over the lake's tables, and in a server their warm tails.
//! A topic is `tenant.namespace.topic`, and its current table has `_current` after that.
//!
//! A query has two sides. The [`planner`] reads the lake and computes, and may do so in a
//! [`process`] of its own. The [`desk`] stays with the server, and answers the planner's
//! [`questions`] about rights and warm entries.

mod batch_size;
mod columnar;
mod comparisons;
mod corrections;
mod deletions;
mod describe;
mod desk;
mod failure;
mod format;
mod hiding;
mod json;
mod late_doubles;
mod near;
mod planner;
mod process;
mod providers;
mod questions;
mod scans;
mod search;
mod statement;
mod tail;
mod threads;
mod views;

use std::sync::Arc;

use bytes::Bytes;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use desk::{Desk, Readable};
pub use format::{Format, Output, json_lines};
use futures::stream::BoxStream;
use lakebed_lake::AsOf;
use lakebed_protocol::NamespaceName;
pub use near::quoted;
use planner::{Planner, Query};
use process::Processes;
pub use process::{QUERY_PROCESS_ARGUMENT, QueryBounds, run_query_process};
pub use search::{Found, Haystack, LooseEntries, Selection};
pub use statement::Script;
use threads::Threads;

use crate::{Result, Tables};

/// An answer, piece by piece. Dropping it ends the query.
type Pages = BoxStream<'static, Result<Bytes>>;

#[derive(Clone)]
pub struct Sql {
    tables: Tables,
    is_readable: Readable,
    place: Place,
}

/// Where queries run.
#[derive(Clone)]
enum Place {
    Threads(Arc<Threads>, Arc<Planner>),
    Processes(Arc<Processes>),
    /// In the caller's task, so that the order of a simulation's events does not depend on threads.
    Simulation(Arc<Planner>),
}

impl Sql {
    /// Runs queries on threads of this process. Sorts and aggregates spill beyond `memory` bytes,
    /// but nothing bounds what else a query takes. [`Self::in_processes`] does.
    pub fn new(tables: Tables, memory: usize) -> Result<Self> {
        let planner = Planner {
            lake: tables.lake().clone(),
            runtime: RuntimeEnvBuilder::new().with_memory_limit(memory, 1.0).build_arc()?,
            memory,
            memory_limit: "its memory".to_owned(),
            max_operators: threads::MAX_OPERATORS,
        };
        let place = match tables.platform().is_simulated() {
            true => Place::Simulation(planner.into()),
            false => Place::Threads(Arc::new(Threads::start()?), planner.into()),
        };
        Ok(Self::in_place(tables, place))
    }

    /// Runs each query in a child process of this program, which must call [`run_query_process`]
    /// when its one argument is [`QUERY_PROCESS_ARGUMENT`].
    pub fn in_processes(tables: Tables, bounds: QueryBounds) -> Result<Self> {
        let processes = Processes::new(&tables, bounds)?;
        Ok(Self::in_place(tables, Place::Processes(Arc::new(processes))))
    }

    fn in_place(tables: Tables, place: Place) -> Self {
        Self { tables, is_readable: Arc::new(|_| true), place }
    }

    /// Limits queries to the namespaces that a user may read.
    pub fn limited_to(
        self,
        is_readable: impl Fn(&NamespaceName) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { is_readable: Arc::new(is_readable), ..self }
    }

    /// Does what [`Self::answer`] does, for an answer in text.
    pub fn query(&self, query: String, as_of: Option<AsOf>, format: Format) -> Pages {
        self.answer(query, as_of, Output::Text(format))
    }

    /// Runs one statement that changes nothing, and streams its answer. With `as_of`, it sees that
    /// state of each table, and nothing warm.
    pub fn answer(&self, text: String, as_of: Option<AsOf>, output: Output) -> Pages {
        let desk = Desk::new(self.tables.clone(), self.is_readable.clone());
        self.run(Query { text, as_of, output, search: None }, desk)
    }

    fn run(&self, query: Query, desk: Desk) -> Pages {
        match &self.place {
            Place::Threads(threads, planner) => threads.run(planner.answer(query, Arc::new(desk))),
            Place::Processes(processes) => processes.run(query, desk),
            Place::Simulation(planner) => planner.answer(query, Arc::new(desk)),
        }
    }
}
