//! What a topic's name stands for in a query.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::Schema;
use datafusion::catalog::{
    CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider, TableProvider,
};
use datafusion::common::{ResolvedTableReference, ScalarValue, TableReference};
use datafusion::error::DataFusionError;
use datafusion::prelude::{SessionContext, ident, lit};
use deltalake::DeltaTable;
use lakebed_formatter::{Columns, SchemaId};
use lakebed_lake::{AsOf, Lake, TableFolder, TableRef};
use lakebed_protocol::{NamespaceName, TopicName};
use parking_lot::Mutex;

use super::batch_size::Width;
use super::hiding::without_hidden;
use super::late_doubles::with_late_doubles;
use super::questions::{LivePlan, Opened, Question, Server};
use super::scans::widening::widening_function;
use super::tail::Tail;
use crate::{Error, Result};

type Provider = Arc<dyn TableProvider>;

/// The topics of one query.
pub(super) struct Providers {
    lake: Lake,
    pub(super) server: Arc<dyn Server>,
    as_of: Option<AsOf>,
    tail_widths: Mutex<Vec<Width>>,
    past_versions: Mutex<Vec<PastVersion>>,
    origins: Mutex<BTreeMap<TopicName, Origin>>,
}

/// Where a query gets a topic's rows from, and so the schemas that they name.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) folder: Option<TableFolder>,
    pub(super) tail_schemas: Vec<(SchemaId, String)>,
    pub(super) columns: Columns,
}

/// A table that a query reads as it once was.
#[derive(Clone)]
pub(super) struct PastVersion {
    pub(super) topic: TopicName,
    pub(super) folder: TableFolder,
    pub(super) version: u64,
}

impl Providers {
    pub(super) fn new(lake: Lake, server: Arc<dyn Server>, as_of: Option<AsOf>) -> Self {
        Self {
            lake,
            server,
            as_of,
            tail_widths: Mutex::default(),
            past_versions: Mutex::default(),
            origins: Mutex::default(),
        }
    }

    pub(super) fn tail_widths(&self) -> Vec<Width> {
        self.tail_widths.lock().clone()
    }

    pub(super) fn past_versions(&self) -> Vec<PastVersion> {
        self.past_versions.lock().clone()
    }

    /// The origin of a name that has been registered. A current table has none.
    pub(super) fn origin(&self, reference: &TableReference) -> Option<Origin> {
        self.origins.lock().get(&topic_of(&resolved(reference))?).cloned()
    }

    /// The answer to `SHOW TABLES`.
    pub(super) async fn names(&self) -> Result<RecordBatch> {
        let names: Vec<TopicName> = self.server.tell(Question::Names).await?;
        let column = |part: fn(&TopicName) -> &str| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(names.iter().map(part)))
        };
        Ok(RecordBatch::try_from_iter([
            ("table_catalog", column(|name| name.namespace().tenant())),
            ("table_schema", column(|name| name.namespace().name())),
            ("table_name", column(TopicName::name)),
        ])?)
    }

    /// Makes a name stand for its topic, unless no topic can have that name.
    pub(super) async fn register(
        &self,
        context: &SessionContext,
        reference: TableReference,
    ) -> Result<()> {
        let name = resolved(&reference);
        if &*name.schema == "information_schema" {
            return Err(Error::Query(
                "only SHOW TABLES and DESCRIBE tell of the tables".to_owned(),
            ));
        }
        let Some(topic) = topic_of(&name) else { return Ok(()) };

        register_namespace(context, &reference)?;
        if !context.table_exist(reference.clone())? {
            context.register_table(reference, self.of_topic(context, topic).await?)?;
        }
        Ok(())
    }

    async fn of_topic(&self, context: &SessionContext, topic: TopicName) -> Result<Provider> {
        let question = Question::Open { topic: topic.clone(), wants_tail: self.as_of.is_none() };
        let (provider, origin) = match self.server.tell(question).await? {
            Opened::Denied => return Err(Error::Denied(topic.namespace().clone())),
            Opened::Live(plan) => {
                let columns = Columns::from_text(Some(&plan.columns))?;
                let origin = Origin {
                    folder: plan.table.as_ref().map(|(table, _)| self.lake.table_folder(table)),
                    tail_schemas: plan.schema_files.clone(),
                    columns: columns.clone(),
                };
                (self.of_both_tiers(context, topic.clone(), plan, columns).await?, origin)
            }
            Opened::Stored => {
                let folder = self.lake.newest_table(&topic).await?;
                let (provider, columns) = self.of_stored(context, &topic, folder.as_ref()).await?;
                (provider, Origin { folder, tail_schemas: Vec::new(), columns })
            }
            Opened::Current(owner) => {
                let folder = self.lake.current_table(&owner).await?;
                return Ok(self.of_stored(context, &topic, folder.as_ref()).await?.0);
            }
        };
        let provider = with_late_doubles(context, provider, &origin.columns);
        self.origins.lock().insert(topic, origin);
        provider
    }

    pub(super) async fn of_reference(
        &self,
        context: &SessionContext,
        table: &TableRef,
    ) -> Result<Provider> {
        let (provider, columns) = of_table(context, &self.lake.table_folder(table), None).await?;
        with_late_doubles(context, provider, &columns)
    }

    pub(super) async fn of_loose(
        &self,
        context: &SessionContext,
        name: TopicName,
    ) -> Result<Provider> {
        let plan: LivePlan = self.server.tell(Question::OpenLoose).await?;
        let columns = Columns::from_text(Some(&plan.columns))?;
        let provider = self.of_both_tiers(context, name, plan, columns.clone()).await?;
        with_late_doubles(context, provider, &columns)
    }

    async fn of_stored(
        &self,
        context: &SessionContext,
        name: &TopicName,
        folder: Option<&TableFolder>,
    ) -> Result<(Provider, Columns)> {
        let folder = folder.ok_or_else(|| Error::NoTable(name.clone()))?;
        let Some(as_of) = self.as_of else { return of_table(context, folder, None).await };
        let version = folder.version(as_of).await?;
        let past = PastVersion { topic: name.clone(), folder: folder.clone(), version };
        self.past_versions.lock().push(past);
        of_table(context, folder, Some(version)).await
    }

    async fn of_both_tiers(
        &self,
        context: &SessionContext,
        topic: TopicName,
        plan: LivePlan,
        columns: Columns,
    ) -> Result<Provider> {
        let stretches = plan.parts.iter().flat_map(|part| &part.stretches);
        self.tail_widths
            .lock()
            .extend(stretches.map(|one| Width { rows: one.messages, bytes: one.inflated_bytes }));
        let grown = columns.row_schema();
        let Some((table, version)) = &plan.table else {
            return Ok(Arc::new(Tail::new(self.server.clone(), topic, plan, columns, grown)?));
        };
        let folder = self.lake.table_folder(table);
        let (table, is_damaged) = folder.for_queries_with_damage(Some(*version)).await?;
        if is_damaged {
            self.server.tell::<()>(Question::DamagedCheckpoint { topic: topic.clone() }).await?;
        }
        let cold = provider_of(context, &folder, &table).await?;
        if plan.parts.is_empty() {
            return Ok(cold);
        }

        let stored = cold.schema();
        let committed = Columns::from_text(plan.committed_columns.as_deref())?.row_schema();
        let mut fields = Vec::new();
        let mut values = Vec::new();
        for field in stored.fields() {
            let before = committed.fields().find(field.name()).map(|(_, field)| field);
            let now = grown.fields().find(field.name()).map(|(_, field)| field);
            if let Some(wider) = now.filter(|_| now != before) {
                let function = widening_function(field.data_type(), wider.data_type());
                values.push(function.call(vec![ident(field.name())]).alias(field.name()));
                fields.push(wider.clone());
            } else {
                values.push(ident(field.name()));
                fields.push(field.clone());
            }
        }
        let added = grown.fields().iter().filter(|new| stored.fields().find(new.name()).is_none());
        for field in added {
            values.push(lit(ScalarValue::try_new_null(field.data_type())?).alias(field.name()));
            fields.push(field.clone());
        }
        let schema = Arc::new(Schema::new(fields));
        let tail = Tail::new(self.server.clone(), topic, plan, columns, schema)?;
        let tail = context.read_table(Arc::new(tail))?;
        Ok(context.read_table(cold)?.select(values)?.union(tail)?.into_view())
    }
}

fn resolved(reference: &TableReference) -> ResolvedTableReference {
    let default = NamespaceName::public_default();
    reference.clone().resolve(default.tenant(), default.name())
}

fn topic_of(name: &ResolvedTableReference) -> Option<TopicName> {
    TopicName::new(NamespaceName::new(&name.catalog, &name.schema).ok()?, &name.table).ok()
}

/// No table can be registered before its catalog and its schema are.
pub(super) fn register_namespace(context: &SessionContext, table: &TableReference) -> Result<()> {
    let name = resolved(table);
    let catalog = context.catalog(&name.catalog).unwrap_or_else(|| {
        let catalog: Arc<dyn CatalogProvider> = Arc::new(MemoryCatalogProvider::new());
        context.register_catalog(&*name.catalog, catalog.clone());
        catalog
    });
    if catalog.schema(&name.schema).is_none() {
        catalog.register_schema(&name.schema, Arc::new(MemorySchemaProvider::new()))?;
    }
    Ok(())
}

async fn of_table(
    context: &SessionContext,
    folder: &TableFolder,
    version: Option<u64>,
) -> Result<(Provider, Columns)> {
    let table = folder.for_queries(version).await?;
    // A query needs the columns only to fill some of them, and does not fail for want of that.
    let columns = Columns::from_text(TableFolder::columns_of(&table)).unwrap_or_default();
    Ok((provider_of(context, folder, &table).await?, columns))
}

async fn provider_of(
    context: &SessionContext,
    folder: &TableFolder,
    table: &DeltaTable,
) -> Result<Provider> {
    table.update_datafusion_session(&context.state()).map_err(DataFusionError::from)?;
    without_hidden(context, table.table_provider().await?, folder.hidden_in(table).await?)
}
