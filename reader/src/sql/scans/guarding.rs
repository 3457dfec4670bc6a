//! Lets one condition of a filter guard another, as in `d <> 0 AND n / d > 1`.
//!
//! DataFusion changes the order of conditions, and may compute each of them for all rows.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Literal, case};
use datafusion::physical_expr::{
    PhysicalExpr, ScalarFunctionExpr, conjunction, conjunction_opt, split_conjunction,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};

use crate::sql::corrections::OPAQUE;

type Condition = Arc<dyn PhysicalExpr>;

/// Has each filter compute a condition that can fail only for the rows that pass those before it.
pub(super) fn with_guarded_filters(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let guarded = plan.transform_up(|node| {
        let Some(filter) = node.downcast_ref::<FilterExec>() else {
            return Ok(Transformed::no(node));
        };
        let conditions = split_conjunction(filter.predicate()).into_iter().cloned();
        let (fallible, plain): (Vec<_>, Vec<_>) = conditions.partition(can_fail);
        let mut whole = conjunction_opt(plain);
        for condition in fallible {
            whole = Some(match whole {
                Some(guard) => case(None, vec![(guard, condition)], None)?,
                None => condition,
            });
        }
        let filter = FilterExecBuilder::from(filter).with_predicate(conjunction(whole)).build()?;
        Ok(Transformed::yes(Arc::new(filter) as _))
    });
    Ok(guarded?.data)
}

pub(super) fn can_fail(expression: &Condition) -> bool {
    let divides = |binary: &BinaryExpr| {
        matches!(binary.op(), Operator::Divide | Operator::Modulo)
            && !binary.right().is::<Literal>()
    };
    let computes = |call: &ScalarFunctionExpr| !["get_field", OPAQUE].contains(&call.name());
    expression.is::<CastExpr>()
        || expression.downcast_ref().is_some_and(divides)
        || expression.downcast_ref().is_some_and(computes)
        || expression.children().into_iter().any(can_fail)
}
