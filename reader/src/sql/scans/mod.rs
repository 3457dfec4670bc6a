//! Plans a query so that its scans of Parquet files read old files rightly, and decode no more than
//! it needs.

mod guarding;
mod narrowing;
mod used_members;
pub(super) mod widening;

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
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
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use used_members::UsedMembers;

/// A filter also runs within its scan, which then decodes the other columns only for the rows that
/// pass, if the scan has this many columns for each of the filter's. With fewer, that costs more
/// than it spares.
const COLUMNS_FOR_EACH_FILTERED: usize = 3;

/// `plan` must have been optimised.
pub(super) async fn physical_plan(
    state: &SessionState,
    plan: &LogicalPlan,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut rules = state.physical_optimizers().to_vec();
    rules.insert(0, Arc::new(Step::Disarm));
    rules.push(Arc::new(Step::Complete(UsedMembers::of(plan)?.into())));
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    let state = builder.with_physical_optimizer_rules(rules).build();
    guarding::with_guarded_filters(state.query_planner().create_physical_plan(plan, &state).await?)
}

/// What is done to each scan, before and after DataFusion's own rules.
#[derive(Debug)]
enum Step {
    /// DataFusion removes a filter that its scan has taken on. But a scan passes over, in silence,
    /// each condition that it cannot run on some file, such as one on a struct that is cast. So no
    /// scan takes a filter on until those rules have run, and every filter stays above its scan.
    Disarm,
    Complete(Arc<UsedMembers>),
}

impl PhysicalOptimizerRule for Step {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        with_each_scan(plan, |scan| match self {
            Self::Disarm => Some(filtering_rows(scan, |_| false)),
            Self::Complete(used) => {
                // `deltalake` sets its own adapter on each scan, so these are put around it.
                let inner = Arc::new(widening::Factory(scan.expr_adapter_factory.clone()?));
                let adapter = Arc::new(narrowing::Factory { inner, used: used.clone() });
                Some(filtering_rows(scan, gains_from_filtering).with_expr_adapter(Some(adapter)))
            }
        })
    }

    fn name(&self) -> &str {
        "lakebed_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Has a scan filter its rows or not. One that stays as it is keeps its very source, which
/// `deltalake` demands where there are deletion vectors.
fn filtering_rows(
    scan: &FileScanConfig,
    is_wanted: fn(&ParquetSource) -> bool,
) -> FileScanConfigBuilder {
    let builder = FileScanConfigBuilder::from(scan.clone());
    let Some(source) = scan.file_source().downcast_ref::<ParquetSource>() else { return builder };
    let is_on = source.table_parquet_options().global.pushdown_filters;
    match is_wanted(source) {
        same if same == is_on => builder,
        other => builder.with_source(Arc::new(source.clone().with_pushdown_filters(other))),
    }
}

fn gains_from_filtering(source: &ParquetSource) -> bool {
    let schema = source.table_schema();
    // Only a scan with deletion vectors has a virtual column, which numbers its rows.
    let has_vectors = !schema.virtual_columns().is_empty();
    // A scan may pass over the very condition that guards one which can fail.
    let filter = source.filter().filter(|filter| !guarding::can_fail(filter));
    let filtered = filter.map_or(0, |filter| collect_columns(&filter).len());
    let most_filtered = schema.file_schema().fields().len() / COLUMNS_FOR_EACH_FILTERED;
    !has_vectors && (1..=most_filtered).contains(&filtered)
}

/// The scan of files that a plan's node is, if it is one.
pub(super) fn scan_in(node: &Arc<dyn ExecutionPlan>) -> Option<&FileScanConfig> {
    node.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

/// Replaces each scan of files for which `change` gives another.
fn with_each_scan(
    plan: Arc<dyn ExecutionPlan>,
    change: impl Fn(&FileScanConfig) -> Option<FileScanConfigBuilder>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let changed = plan.transform_up(|node| {
        Ok(match scan_in(&node).and_then(&change) {
            Some(scan) => Transformed::yes(DataSourceExec::from_data_source(scan.build()) as _),
            None => Transformed::no(node),
        })
    });
    Ok(changed?.data)
}

/// Puts what `convert` makes around each column whose field differs between two schemas. `convert`
/// is given the column, its field in `from`, and its field in `to`.
fn converting_columns(
    expression: Arc<dyn PhysicalExpr>,
    from: &Schema,
    to: &Schema,
    convert: impl Fn(Arc<dyn PhysicalExpr>, &FieldRef, &FieldRef) -> Arc<dyn PhysicalExpr>,
) -> Result<Arc<dyn PhysicalExpr>> {
    let converted = expression.transform_up(|node| {
        let fields = node.downcast_ref::<Column>().and_then(|column| {
            Some((from.fields().find(column.name())?.1, to.fields().find(column.name())?.1))
        });
        Ok(match fields {
            Some((from, to)) if from != to => Transformed::yes(convert(node, from, to)),
            _ => Transformed::no(node),
        })
    });
    Ok(converted?.data)
}
