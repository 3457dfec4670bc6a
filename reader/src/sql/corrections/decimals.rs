//! DataFusion reads `140.80` as a double, which is not quite that number, and so equals no decimal.
//! Where a number of the query is compared with a decimal, it is taken as it is written.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::Cast;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::sql::comparisons::compared_in;

/// A double gives back every number of up to this many characters as it was written.
const EXACT_CHARACTERS: usize = f64::DIGITS as usize;

#[derive(Debug)]
pub(super) struct CompareDecimalsExactly;

impl FunctionRewrite for CompareDecimalsExactly {
    fn name(&self) -> &str {
        "compare decimals exactly"
    }

    fn rewrite(
        &self,
        mut expression: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let sides = compared_in(&mut expression);
        let has_decimal =
            sides.iter().any(|side| side.get_type(schema).is_ok_and(|own| own.is_decimal()));
        if has_decimal {
            for side in sides {
                if let Some(decimal) = as_decimal(side) {
                    *side = decimal;
                }
            }
        }
        Ok(Transformed::new_transformed(expression, has_decimal))
    }
}

/// Makes each number whose digits a double would lose a cast of its text, which keeps them.
pub(in crate::sql) fn keep_long_numbers(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let loses_digits = |text: &str| {
        text.len() > EXACT_CHARACTERS
            && text.parse::<u64>().is_err()
            && text.parse::<f64>().is_ok_and(|double| double.to_string() != text)
    };
    let keep = |TokenWithSpan { token, span }| {
        let tokens = match token {
            Token::Number(text, _) if loses_digits(&text) => vec![
                Token::make_keyword("CAST"),
                Token::LParen,
                Token::SingleQuotedString(text),
                Token::make_keyword("AS"),
                Token::make_keyword("DOUBLE"),
                Token::RParen,
            ],
            other => vec![other],
        };
        tokens.into_iter().map(move |token| TokenWithSpan { token, span })
    };
    tokens.into_iter().flat_map(keep).collect()
}

fn as_decimal(number: &Expr) -> Option<Expr> {
    match number {
        Expr::Literal(ScalarValue::Float64(Some(double)), _) => decimal_of(&double.to_string()),
        Expr::Cast(Cast { expr, field }) if *field.data_type() == DataType::Float64 => {
            decimal_of(expr.as_literal()?.try_as_str()??)
        }
        Expr::Negative(inner) => Some(Expr::Negative(as_decimal(inner)?.into())),
        _ => None,
    }
}

/// Gives nothing for a text that no decimal holds.
fn decimal_of(text: &str) -> Option<Expr> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_plain = whole.bytes().chain(fraction.bytes()).all(|digit| digit.is_ascii_digit());
    let scale = fraction.trim_end_matches('0').len();
    let precision = (whole.trim_start_matches('0').len() + scale).max(1);
    (is_plain && precision <= DECIMAL128_MAX_PRECISION.into())
        .then(|| cast(lit(text), DataType::Decimal128(precision as u8, scale as i8)))
}
