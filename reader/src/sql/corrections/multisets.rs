//! For `EXCEPT ALL` and `INTERSECT ALL`, DataFusion asks only whether the other side has a row, and
//! not how often. With equal rows numbered on each side, that is the right question.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Distinct, Expr, ExprFunctionExt, Join, JoinType, LogicalPlan, LogicalPlanBuilder, ident,
};
use datafusion::optimizer::AnalyzerRule;

const LEFT_NUMBER: &str = "number among equal rows, left";
const RIGHT_NUMBER: &str = "number among equal rows, right";

#[derive(Debug)]
pub(super) struct CountEqualRows;

impl AnalyzerRule for CountEqualRows {
    fn name(&self) -> &str {
        "count equal rows"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let corrected = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Join(join) if is_of_multisets(&join) => {
                with_numbers(join).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(corrected?.data)
    }
}

/// Before a plan is optimised, only `EXCEPT` and `INTERSECT` take a null for equal to another.
fn is_of_multisets(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_)))
}

fn with_numbers(mut join: Join) -> Result<LogicalPlan> {
    let columns = join.schema.columns().into_iter().map(Expr::Column);
    let (left_keys, right_keys) = join.on.iter().cloned().unzip();
    join.left = numbered(join.left, left_keys, LEFT_NUMBER)?;
    join.right = numbered(join.right, right_keys, RIGHT_NUMBER)?;
    join.on.push((ident(LEFT_NUMBER), ident(RIGHT_NUMBER)));
    LogicalPlanBuilder::from(LogicalPlan::Join(join).recompute_schema()?).project(columns)?.build()
}

fn numbered(rows: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> Result<Arc<LogicalPlan>> {
    let number = row_number().partition_by(keys).build()?.alias(name);
    Ok(LogicalPlanBuilder::from(rows).window([number])?.build()?.into())
}
