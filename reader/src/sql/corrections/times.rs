//! DataFusion compares a timestamp with a text, a date or `now()` in nanoseconds, which end in the
//! year 2262. Tables have microseconds up to the year 9999, so comparisons are made in those.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Case, Cast};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast};

use crate::sql::comparisons::compared_in;

#[derive(Debug)]
pub(super) struct CompareInMicroseconds;

impl FunctionRewrite for CompareInMicroseconds {
    fn name(&self) -> &str {
        "compare in microseconds"
    }

    fn rewrite(
        &self,
        mut expression: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let mut is_changed = align(compared_in(&mut expression), schema);
        is_changed |= align(combined_in(&mut expression), schema);
        Ok(Transformed::new_transformed(expression, is_changed))
    }
}

/// Gives values that need one type that of the stored time among them. Tells if there is one.
fn align(sides: Vec<&mut Expr>, schema: &DFSchema) -> bool {
    let types: Vec<_> = sides.iter().map(|side| side.get_type(schema).ok()).collect();
    let zone_in = |wanted: TimeUnit| {
        types.iter().flatten().find_map(|own| match own {
            DataType::Timestamp(unit, zone) if *unit == wanted => Some(zone.clone()),
            _ => None,
        })
    };
    let has_date = types.contains(&Some(DataType::Date32));
    let beside_a_date = || zone_in(TimeUnit::Nanosecond).filter(|_| has_date);
    let Some(zone) = zone_in(TimeUnit::Microsecond).or_else(beside_a_date) else { return false };
    let common = DataType::Timestamp(TimeUnit::Microsecond, zone);
    for (side, own) in sides.into_iter().zip(&types) {
        let is_in_nanoseconds = matches!(own, Some(DataType::Timestamp(TimeUnit::Nanosecond, _)));
        if is_in_nanoseconds || own.as_ref().is_some_and(is_text_or_date) {
            *side = cast(with_casts_to_microseconds(std::mem::take(side), schema), common.clone());
        }
    }
    true
}

/// The values of which an expression picks one, or takes the difference.
fn combined_in(expression: &mut Expr) -> Vec<&mut Expr> {
    const PICKERS: [&str; 5] = ["coalesce", "greatest", "least", "nullif", "nvl"];
    match expression {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) => vec![left, right],
        Expr::ScalarFunction(call) if PICKERS.contains(&call.name()) => {
            call.args.iter_mut().collect()
        }
        Expr::Case(Case { when_then_expr, else_expr, .. }) => {
            let results = when_then_expr.iter_mut().map(|(_, then)| &mut **then);
            results.chain(else_expr.as_deref_mut()).collect()
        }
        _ => Vec::new(),
    }
}

fn is_text_or_date(data_type: &DataType) -> bool {
    data_type.is_string() || matches!(data_type, DataType::Date32 | DataType::Date64)
}

/// `TIMESTAMP '9999-12-31'` is a cast to nanoseconds, which would fail by itself. So is
/// `AT TIME ZONE`, whose zone must stay.
fn with_casts_to_microseconds(side: Expr, schema: &DFSchema) -> Expr {
    // A number that is cast to a timestamp counts in that one's unit.
    let is_time = |own: DataType| is_text_or_date(&own) || matches!(own, DataType::Timestamp(..));
    if let Expr::Cast(Cast { expr, field }) = &side
        && let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
        && expr.get_type(schema).is_ok_and(is_time)
    {
        let time = with_casts_to_microseconds((**expr).clone(), schema);
        return cast(time, DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
    }
    side
}
