//! Rewrites the forms of SQL that DataFusion answers wrongly into ones that it answers rightly.
//! A request to forget erases what its condition selects, so a wrong answer can lose data.

mod casts;
pub(super) mod decimals;
mod in_lists;
mod in_subqueries;
mod multisets;
mod times;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;

pub(super) const OPAQUE: &str = "opaque";

pub(super) fn register(state: &mut SessionState) -> Result<()> {
    state.register_function_rewrite(Arc::new(times::CompareInMicroseconds))?;
    state.register_function_rewrite(Arc::new(decimals::CompareDecimalsExactly))?;
    state.register_function_rewrite(Arc::new(in_lists::KeepListsApart))?;
    // The rest run after DataFusion has given each expression its type, and has added its own casts.
    let casts = ApplyFunctionRewrites::new(vec![Arc::new(casts::CastExactly)]);
    state.add_analyzer_rule(Arc::new(casts));
    state.add_analyzer_rule(Arc::new(in_subqueries::HeedNulls));
    state.add_analyzer_rule(Arc::new(multisets::CountEqualRows));
    Ok(())
}

/// The same value, inside a function that the optimiser does not look through.
fn opaque(value: Expr, data_type: DataType) -> Expr {
    let same = Arc::new(|arguments: &[ColumnarValue]| Ok(arguments[0].clone()));
    create_udf(OPAQUE, vec![data_type.clone()], data_type, Volatility::Immutable, same)
        .call(vec![value])
}
