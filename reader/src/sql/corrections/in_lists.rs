//! DataFusion merges two `IN` lists of one value as if they were sets. That is wrong where the value
//! is null, or an item is null or not a constant.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Cast, InList};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::opaque;

#[derive(Debug)]
pub(super) struct KeepListsApart;

impl FunctionRewrite for KeepListsApart {
    fn name(&self) -> &str {
        "keep lists apart"
    }

    fn rewrite(&self, test: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        Ok(match test {
            // DataFusion reads `a IN ((SELECT …))` as `a IN (SELECT …)`.
            Expr::InList(InList { ref list, .. })
                if !matches!(list[..], [Expr::ScalarSubquery(_)]) && !list.iter().all(is_value) =>
            {
                Transformed::yes(opaque(test, DataType::Boolean))
            }
            Expr::BinaryExpr(mut both) if may_cancel_out(&both) => {
                *both.right = opaque(*both.right, DataType::Boolean);
                Transformed::yes(Expr::BinaryExpr(both))
            }
            other => Transformed::no(other),
        })
    }
}

/// Whether an item is a constant other than null.
fn is_value(item: &Expr) -> bool {
    match item {
        Expr::Literal(value, _) => !value.is_null(),
        Expr::Cast(Cast { expr: inner, .. }) | Expr::Negative(inner) => is_value(inner),
        _ => false,
    }
}

/// Whether the merged list could be empty, so that it is true or false even of a null.
fn may_cancel_out(BinaryExpr { left, op, right }: &BinaryExpr) -> bool {
    let is_negated = matches!(**right, Expr::Not(_) | Expr::InList(InList { negated: true, .. }));
    (*op == Operator::And || (*op == Operator::Or && is_negated))
        && tested_by(right).is_some_and(|value| tested_by(left) == Some(value))
}

/// The value of the one `IN` that DataFusion can make of a condition.
fn tested_by(condition: &Expr) -> Option<&Expr> {
    match condition {
        Expr::InList(InList { expr, .. }) => Some(expr),
        Expr::Not(inner) => tested_by(inner),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            Some(if left.any_column_refs() { left } else { right })
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            tested_by(right).filter(|value| tested_by(left) == Some(value))
        }
        _ => None,
    }
}
