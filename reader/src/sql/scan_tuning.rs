//! Has each scan of Parquet files decode no more than its query needs.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{
    FileScanConfig, FileScanConfigBuilder, FileSource, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_adapter::{PhysicalExprAdapter, PhysicalExprAdapterFactory};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use super::used_members::UsedMembers;

/// A filter runs within its scan, which then decodes the other columns only for the rows that pass,
/// if the scan has this many columns for each of the filter's. With fewer, that costs more than it
/// spares.
const COLUMNS_FOR_EACH_FILTERED: usize = 3;

/// `plan` must have been optimised.
pub(super) async fn physical_plan(
    state: &SessionState,
    plan: &LogicalPlan,
) -> Result<Arc<dyn ExecutionPlan>> {
    // This rule comes first, since a later one removes each filter that its scan has taken on.
    let mut rules = state.physical_optimizers().to_vec();
    rules.insert(0, Arc::new(ScanTuning(UsedMembers::of(plan)?.into())));
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    let state = builder.with_physical_optimizer_rules(rules).build();
    state.query_planner().create_physical_plan(plan, &state).await
}

#[derive(Debug)]
struct ScanTuning(Arc<UsedMembers>);

impl PhysicalOptimizerRule for ScanTuning {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        with_each_scan(plan, |scan| self.tuned(scan))
    }

    fn name(&self) -> &str {
        "scan_tuning"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl ScanTuning {
    fn tuned(&self, scan: &FileScanConfig) -> Option<FileScanConfigBuilder> {
        let source = scan.file_source().downcast_ref::<ParquetSource>()?;
        let columns = source.table_schema().file_schema().fields();
        let is_narrowed = columns.iter().any(|field| self.0.narrowed(field) != *field);
        let filtered = source.filter().map_or(0, |filter| collect_columns(&filter).len());
        let mut tuned = FileScanConfigBuilder::from(scan.clone());
        // A scan cannot run a filter on a struct that is cast, as a narrowed one is.
        if is_narrowed || columns.len() < COLUMNS_FOR_EACH_FILTERED * filtered {
            tuned = tuned.with_source(Arc::new(source.clone().with_pushdown_filters(false)));
        }
        if is_narrowed {
            let inner = scan.expr_adapter_factory.clone()?;
            tuned =
                tuned.with_expr_adapter(Some(Arc::new(Factory { inner, used: self.0.clone() })));
        }
        Some(tuned)
    }
}

/// Replaces each scan of files for which `change` gives another.
pub(super) fn with_each_scan(
    plan: Arc<dyn ExecutionPlan>,
    change: impl Fn(&FileScanConfig) -> Option<FileScanConfigBuilder>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let changed = plan.transform_up(|node| {
        let source = node.downcast_ref::<DataSourceExec>().map(DataSourceExec::data_source);
        Ok(match source.and_then(|source| change(source.downcast_ref::<FileScanConfig>()?)) {
            Some(scan) => Transformed::yes(DataSourceExec::from_data_source(scan.build()) as _),
            None => Transformed::no(node),
        })
    });
    Ok(changed?.data)
}

/// DataFusion reads only those members of a file's struct that the table's has. So it is told of a
/// table with narrowed structs, and each is cast back to its own type, with nulls for the rest.
#[derive(Debug)]
struct Factory {
    inner: Arc<dyn PhysicalExprAdapterFactory>,
    used: Arc<UsedMembers>,
}

impl PhysicalExprAdapterFactory for Factory {
    fn create(&self, table: SchemaRef, file: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        let narrow = |field: &FieldRef| {
            let narrowed = self.used.narrowed(field);
            let stored = file.fields().find(field.name());
            let can_cast = stored.is_some_and(|(_, stored)| shares_members(stored, &narrowed));
            if can_cast { narrowed } else { field.clone() }
        };
        let narrowed = Arc::new(Schema::new(table.fields().iter().map(narrow).collect::<Vec<_>>()));
        Ok(Arc::new(Adapter { inner: self.inner.create(narrowed.clone(), file)?, table, narrowed }))
    }
}

/// DataFusion refuses to cast a struct that has none of the wanted members, as an old file's may.
fn shares_members(stored: &FieldRef, wanted: &FieldRef) -> bool {
    let (DataType::Struct(stored), DataType::Struct(wanted)) =
        (stored.data_type(), wanted.data_type())
    else {
        return true;
    };
    let shared = wanted.iter().filter_map(|member| Some((stored.find(member.name())?.1, member)));
    let shared: Vec<_> = shared.collect();
    !shared.is_empty() && shared.into_iter().all(|(stored, wanted)| shares_members(stored, wanted))
}

#[derive(Debug)]
struct Adapter {
    inner: Arc<dyn PhysicalExprAdapter>,
    table: SchemaRef,
    narrowed: SchemaRef,
}

impl PhysicalExprAdapter for Adapter {
    fn rewrite(&self, expression: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        let cast =
            expression.transform_up(|node| {
                Ok(match differing_fields(&node, &self.narrowed, &self.table) {
                    Some((_, own)) => Transformed::yes(Arc::new(CastExpr::new_with_target_field(
                        node, own, None,
                    )) as _),
                    None => Transformed::no(node),
                })
            });
        self.inner.rewrite(cast?.data)
    }
}

/// The field that `node` names in each of two schemas, if it is a column and the two differ.
pub(super) fn differing_fields(
    node: &Arc<dyn PhysicalExpr>,
    one: &Schema,
    other: &Schema,
) -> Option<(FieldRef, FieldRef)> {
    let name = node.downcast_ref::<Column>()?.name();
    let (one, other) = (one.fields().find(name)?.1, other.fields().find(name)?.1);
    (one != other).then(|| (one.clone(), other.clone()))
}
