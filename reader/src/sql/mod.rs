//! DataFusion over the lake's tables. A topic is `tenant.namespace.topic`.

mod format;
mod widening;
mod workers;

use std::sync::Arc;

use bytes::Bytes;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider};
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::context::SQLOptions;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use deltalake::delta_datafusion::DeltaSessionContext;
pub use format::Format;
use futures::stream::BoxStream;
use lakebed_lake::Lake;
use lakebed_platform::MemoryPool;
use lakebed_protocol::{NamespaceName, TopicName};
use workers::Workers;

use crate::{Error, Result};

const MAX_QUERY_BYTES: usize = 1 << 20;
/// Planning recurses over an expression, in time that grows faster than its depth.
const MAX_QUERY_OPERATORS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Sql {
    planner: Planner,
    workers: Arc<Workers>,
}

#[derive(Clone, Debug)]
struct Planner {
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
        let runtime =
            RuntimeEnvBuilder::new().with_memory_limit(memory.capacity(), 1.0).build_arc()?;
        Ok(Self { planner: Planner { lake, runtime }, workers: Arc::new(Workers::start()?) })
    }

    /// Runs one statement that changes nothing, and streams its answer as text.
    pub fn query(&self, query: String, format: Format) -> BoxStream<'static, Result<Bytes>> {
        let planner = self.planner.clone();
        self.workers.run(async move { Ok(format.render(planner.execute(&query).await?)) })
    }
}

fn check_size(query: &str) -> Result<()> {
    let is_operator = |token: &&Token| match token {
        Token::Word(word) => !matches!(word.keyword, Keyword::NoKeyword | Keyword::AS),
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Whitespace(_) => false,
        Token::Comma | Token::Period | Token::LParen | Token::RParen => false,
        _ => true,
    };
    // What cannot be split into tokens is the parser's to report.
    let tokens = || Tokenizer::new(&GenericDialect, query).tokenize().unwrap_or_default();
    if query.len() > MAX_QUERY_BYTES
        || tokens().iter().filter(is_operator).count() > MAX_QUERY_OPERATORS
    {
        return Err(Error::Query(format!(
            "the query has over 1 MiB, or over {MAX_QUERY_OPERATORS} keywords and operators; IN (…) takes long lists"
        )));
    }
    Ok(())
}

impl Planner {
    async fn execute(&self, query: &str) -> Result<SendableRecordBatchStream> {
        check_size(query)?;
        let context = self.context();
        let state = context.state();
        let statement =
            state.sql_to_statement(query, &state.config_options().sql_parser.dialect)?;
        let mut unknown = None;
        for reference in state.resolve_table_references(&statement)? {
            unknown = unknown.or(self.register(&context, reference).await?);
        }
        let plan =
            context.state().statement_to_plan(statement).await.map_err(|error| match unknown {
                Some(topic) => Error::Query(format!(
                    "{topic} has no table: the topic is unknown, or none of it is offloaded yet"
                )),
                None => error.into(),
            })?;
        SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false)
            .verify_plan(&plan)?;
        let plan = widening::with_widening(context.state().create_physical_plan(&plan).await?)?;
        Ok(execute_stream(plan, context.task_ctx())?)
    }

    fn context(&self) -> SessionContext {
        let mut state = DeltaSessionContext::with_runtime_env(self.runtime.clone()).state();
        let (catalog, default) =
            (&mut state.config_mut().options_mut().catalog, NamespaceName::public_default());
        (catalog.default_catalog, catalog.default_schema) =
            (default.tenant().to_owned(), default.name().to_owned());
        SessionContext::new_with_state(state)
    }

    /// Returns the topic, if the name is one's and it has no table.
    async fn register(
        &self,
        context: &SessionContext,
        reference: TableReference,
    ) -> Result<Option<TopicName>> {
        let default = NamespaceName::public_default();
        let name = reference.clone().resolve(default.tenant(), default.name());
        if &*name.schema == "information_schema" {
            return Err(Error::Query(
                "tables cannot be listed in SQL; use `lakebed topics list`".to_owned(),
            ));
        }
        let topic = NamespaceName::new(&name.catalog, &name.schema)
            .and_then(|namespace| TopicName::new(namespace, &name.table));
        let is_function = context.state().table_functions().contains_key(&*name.table);
        let Ok(topic) = topic else { return Ok(None) };
        let Some(table) = self.lake.newest_table(&topic).await? else {
            return Ok(Some(topic).filter(|_| !is_function));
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
        Ok(None)
    }
}
