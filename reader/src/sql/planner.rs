//! From a query's text to its answer.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::TableReference;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::context::SQLOptions;
use datafusion::execution::object_store::DefaultObjectStoreRegistry;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use deltalake::delta_datafusion::DeltaSessionContext;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use lakebed_lake::{AsOf, Lake};
use lakebed_protocol::NamespaceName;
use serde::{Deserialize, Serialize};

use super::failure::{Explainer, lacks_a_file};
use super::providers::Providers;
use super::questions::Server;
use super::search::{self, Search};
use super::{Output, Pages, batch_size, corrections, describe, json, scans, statement, views};
use crate::{Error, Result};

/// Each thread of a scan holds a row group, and each of a sort its own reserve.
const MEMORY_PER_THREAD: usize = 48 << 20;
const MAX_ATTEMPTS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Query {
    pub(super) text: String,
    pub(super) as_of: Option<AsOf>,
    pub(super) output: Output,
    /// A query that has one has no text, and its answer is what that finds.
    pub(super) search: Option<Search>,
}

#[derive(Clone)]
pub(super) struct Planner {
    pub(super) lake: Lake,
    pub(super) runtime: Arc<RuntimeEnv>,
    /// The memory beyond which a query that runs alone spills.
    pub(super) memory: usize,
    /// What an error calls the limit on memory.
    pub(super) memory_limit: String,
    pub(super) max_operators: usize,
}

/// How many threads a query with this much memory uses.
pub(super) fn threads_for(memory: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (memory / MEMORY_PER_THREAD).clamp(1, cores)
}

impl Planner {
    /// A vacuum or a request to forget may delete a file under a query. One that has given nothing yet
    /// then begins again, on the table as it is now.
    pub(super) fn answer(&self, query: Query, server: Arc<dyn Server>) -> Pages {
        let planner = self.clone();
        let answer = async move {
            let mut attempts = 0;
            loop {
                attempts += 1;
                let (first, rest) =
                    planner.attempt(query.clone(), server.clone()).into_future().await;
                if attempts == MAX_ATTEMPTS
                    || !matches!(&first, Some(Err(error)) if lacks_a_file(error))
                {
                    return stream::iter(first).chain(rest);
                }
            }
        };
        answer.flatten_stream().boxed()
    }

    fn attempt(&self, query: Query, server: Arc<dyn Server>) -> Pages {
        let planner = self.clone();
        let providers = Arc::new(Providers::new(self.lake.clone(), server, query.as_of));
        let explainer =
            Explainer { providers: providers.clone(), memory_limit: self.memory_limit.clone() };
        let pages = async move {
            if let Some(search) = query.search {
                let found = Box::pin(search::find(&planner, &providers, search)).await?;
                return Ok(stream::iter([Ok(found)]).boxed());
            }
            let batches = planner.execute(&query.text, &providers).await?;
            query.output.render(batches)
        };
        let explained = pages.try_flatten_stream().or_else(move |error| {
            let explainer = explainer.clone();
            async move { explainer.explain(error).await }.map(Err)
        });
        explained.fuse().boxed()
    }

    async fn execute(
        &self,
        text: &str,
        providers: &Providers,
    ) -> Result<SendableRecordBatchStream> {
        let statement = statement::parse(text, self.max_operators)?;
        let context = self.context()?;
        if statement::is_show_tables(&statement) {
            return stream_of(&context, providers.names().await?).await;
        }
        let plan = match logical_plan(&context, statement, providers).await? {
            LogicalPlan::DescribeTable(table) => {
                return stream_of(&context, describe::columns(&table.schema)?).await;
            }
            plan => json::with_values_as_text(plan)?,
        };
        self.run(&context, plan, providers).await
    }

    pub(super) async fn run(
        &self,
        context: &SessionContext,
        plan: LogicalPlan,
        providers: &Providers,
    ) -> Result<SendableRecordBatchStream> {
        let mut state = context.state();
        let plan = state.optimize(&plan)?;
        let mut physical = scans::physical_plan(&state, &plan).await?;
        let mut widths = providers.tail_widths();
        widths.extend(batch_size::sample_files(&physical).await?);
        if let Some(rows) = batch_size::fitting(widths, self.memory, state.config()) {
            *state.config_mut() = state.config().clone().with_batch_size(rows);
            physical = scans::physical_plan(&state, &plan).await?;
        }
        Ok(execute_stream(physical, state.task_ctx())?)
    }

    pub(super) fn context(&self) -> Result<SessionContext> {
        // Each table that a query loads registers a store, which must go when the query does.
        let runtime = RuntimeEnvBuilder::from_runtime_env(&self.runtime)
            .with_object_store_registry(Arc::new(DefaultObjectStoreRegistry::new()))
            .build_arc()?;
        let mut state = DeltaSessionContext::with_runtime_env(runtime).state();
        let options = state.config_mut().options_mut();
        let default = NamespaceName::public_default();
        options.catalog.default_catalog = default.tenant().to_owned();
        options.catalog.default_schema = default.name().to_owned();
        options.execution.target_partitions = threads_for(self.memory);
        // A scan would keep each value that its filter has seen, to spare decoding the few that pass.
        options.execution.parquet.max_predicate_cache_size = Some(0);
        // If DataFusion pushes the access to a struct's field through the union of table and tail,
        // it takes the field from another column.
        options.optimizer.enable_leaf_expression_pushdown = false;
        json::register(&mut state)?;
        corrections::register(&mut state)?;
        Ok(SessionContext::new_with_state(state))
    }
}

pub(super) async fn logical_plan(
    context: &SessionContext,
    mut statement: Statement,
    providers: &Providers,
) -> Result<LogicalPlan> {
    for call in views::take_calls(&mut statement)? {
        providers.register(context, call.topic.clone()).await?;
        call.register(context, providers).await?;
    }
    let mut unknown = None;
    for reference in context.state().resolve_table_references(&statement)? {
        match providers.register(context, reference.clone()).await {
            // The name may yet turn out to mean something other than a topic, so the error is
            // kept for the case that planning fails.
            Err(error @ (Error::NoTable(_) | Error::Denied(_))) => {
                unknown = unknown.or(Some(error).filter(|_| !is_function(context, &reference)))
            }
            other => other?,
        }
    }
    let plan = context.state().statement_to_plan(statement).await;
    let plan = plan.map_err(|error| unknown.unwrap_or(error.into()))?;
    let only_queries =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    only_queries.verify_plan(&plan).map_err(|_| statement::refusal_to_create())?;
    Ok(plan)
}

fn is_function(context: &SessionContext, reference: &TableReference) -> bool {
    context.state().table_functions().contains_key(reference.table())
}

async fn stream_of(
    context: &SessionContext,
    rows: RecordBatch,
) -> Result<SendableRecordBatchStream> {
    Ok(context.read_batch(rows)?.execute_stream().await?)
}
