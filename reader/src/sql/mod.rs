//! DataFusion over the lake's tables. A topic is `tenant.namespace.topic`.

mod format;

use std::sync::Arc;

use bytes::Bytes;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider};
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::execution::context::SQLOptions;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionContext;
use deltalake::delta_datafusion::DeltaSessionContext;
pub use format::Format;
use futures::stream::BoxStream;
use lakebed_lake::Lake;
use lakebed_platform::MemoryPool;
use lakebed_protocol::{NamespaceName, TopicName};

use crate::{Error, Result};

/// Planning recurses over an expression, so a query's length is what bounds its depth.
const MAX_QUERY_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Sql {
    lake: Lake,
    runtime: Arc<RuntimeEnv>,
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::Query(error.strip_backtrace())
    }
}

impl Sql {
    /// All queries together stay within `memory`. Sorts and aggregates spill beyond it.
    pub fn new(lake: Lake, memory: &MemoryPool) -> Result<Self> {
        Ok(Self {
            lake,
            runtime: RuntimeEnvBuilder::new()
                .with_memory_limit(memory.capacity(), 1.0)
                .build_arc()?,
        })
    }

    /// Runs one statement that changes nothing, and streams its answer as text.
    pub async fn query(
        &self,
        query: &str,
        format: Format,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(Error::Query(format!(
                "the query is longer than the limit of {MAX_QUERY_BYTES} bytes"
            )));
        }
        let context = self.context();
        let state = context.state();
        let statement =
            state.sql_to_statement(query, &state.config_options().sql_parser.dialect)?;
        for reference in state.resolve_table_references(&statement)? {
            self.register(&context, reference).await?;
        }
        let plan = context.state().statement_to_plan(statement).await?;
        SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false)
            .verify_plan(&plan)?;
        Ok(format.render(context.execute_logical_plan(plan).await?.execute_stream().await?))
    }

    fn context(&self) -> SessionContext {
        let mut state = DeltaSessionContext::with_runtime_env(self.runtime.clone()).state();
        let (catalog, default) =
            (&mut state.config_mut().options_mut().catalog, NamespaceName::public_default());
        (catalog.default_catalog, catalog.default_schema) =
            (default.tenant().to_owned(), default.name().to_owned());
        SessionContext::new_with_state(state)
    }

    /// A name that is no topic's is left for the planner, which knows its own table functions.
    async fn register(&self, context: &SessionContext, reference: TableReference) -> Result<()> {
        let default = NamespaceName::public_default();
        let name = reference.clone().resolve(default.tenant(), default.name());
        let topic = NamespaceName::new(&name.catalog, &name.schema)
            .and_then(|namespace| TopicName::new(namespace, &name.table));
        let Ok(topic) = topic else { return Ok(()) };
        let Some(table) = self.lake.newest_table(&topic).await? else {
            return match context.state().table_functions().contains_key(&*name.table) {
                true => Ok(()),
                false => Err(Error::Query(format!(
                    "{topic} has no table: the topic is unknown, or none of it is offloaded yet"
                ))),
            };
        };

        let catalog = context.catalog(&name.catalog).unwrap_or_else(|| {
            let catalog: Arc<dyn CatalogProvider> = Arc::new(MemoryCatalogProvider::new());
            context.register_catalog(&*name.catalog, catalog.clone());
            catalog
        });
        if catalog.schema(&name.schema).is_none() {
            catalog.register_schema(&name.schema, Arc::new(MemorySchemaProvider::new()))?;
        }
        if !context.table_exist(reference.clone())? {
            table.update_datafusion_session(&context.state()).map_err(DataFusionError::from)?;
            context.register_table(reference, table.table_provider().await?)?;
        }
        Ok(())
    }
}
