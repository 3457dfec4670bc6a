//! Within a larger condition, DataFusion takes `a IN (SELECT …)` for false where it is null. The
//! opposite then holds for rows that it must not select.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::{
    BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, exists, lit, when,
};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub(super) struct HeedNulls;

/// Where an expression stands in its condition.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Only `AND` is above it.
    Top,
    /// Only `AND` and `OR` are above it, so that false selects the same rows as null.
    Alternative,
    Operand,
}

impl AnalyzerRule for HeedNulls {
    fn name(&self) -> &str {
        "heed nulls in subqueries"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let corrected = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Filter(_) | LogicalPlan::Join(_) => {
                node.map_expressions(|condition| heeding_nulls(condition, Place::Top))
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(corrected?.data)
    }
}

fn heeding_nulls(expression: Expr, place: Place) -> Result<Transformed<Expr>> {
    let place_below = match expression {
        // `IN` would miss the count of 0 that an outer row without partners gets. `=` has it.
        Expr::InSubquery(InSubquery { expr, subquery, negated })
            if is_one_total(&subquery.subquery) =>
        {
            let compare = if negated { Expr::not_eq } else { Expr::eq };
            return Ok(Transformed::yes(compare(*expr, Expr::ScalarSubquery(subquery))));
        }
        Expr::InSubquery(test) if !is_right_as_it_is(&test, place) => {
            return three_valued(test).map(Transformed::yes);
        }
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => place,
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) if place != Place::Operand => {
            Place::Alternative
        }
        _ => Place::Operand,
    };
    expression.map_children(|child| heeding_nulls(child, place_below))
}

fn is_one_total(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_one_total(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        _ => false,
    }
}

fn is_right_as_it_is(test: &InSubquery, place: Place) -> bool {
    match test.negated {
        true => place == Place::Top && test.subquery.outer_ref_columns.is_empty(),
        false => place != Place::Operand,
    }
}

fn three_valued(InSubquery { expr: value, mut subquery, negated }: InSubquery) -> Result<Expr> {
    // DataFusion needs a table's name for a computed column, but panics at one around an outer column.
    if subquery.outer_ref_columns.is_empty() {
        let named = LogicalPlanBuilder::from(subquery.subquery).alias("items of IN")?;
        subquery.subquery = named.build()?.into();
    }
    let item = Expr::Column(Column::from(subquery.subquery.schema().qualified_field(0)));
    let has_null = has_row(&subquery, item.is_null())?;
    let is_unknown = has_null.or(value.clone().is_null().and(has_row(&subquery, lit(true))?));
    let is_found = Expr::InSubquery(InSubquery::new(value, subquery, false));
    when(is_found, lit(!negated))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(negated))
}

fn has_row(subquery: &Subquery, condition: Expr) -> Result<Expr> {
    let mut rows = LogicalPlanBuilder::from(subquery.subquery.clone()).filter(condition)?;
    // Without a key to join on, each of the subquery's rows would meet each row outside it.
    if subquery.outer_ref_columns.is_empty() {
        rows = rows.limit(0, Some(1))?;
    }
    Ok(exists(Arc::new(rows.build()?)))
}
