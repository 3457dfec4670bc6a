//! Casts between numbers that change the value, which DataFusion drops or computes inexactly.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, StringArray, StructArray, new_empty_array,
};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type};
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Cast, TryCast};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, Volatility, create_udf};

use super::opaque;

#[derive(Debug)]
pub(super) struct CastExactly;

impl FunctionRewrite for CastExactly {
    fn name(&self) -> &str {
        "cast exactly"
    }

    fn rewrite(
        &self,
        mut expression: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let may_give_null = matches!(expression, Expr::TryCast(_));
        let (Expr::Cast(Cast { expr: value, field })
        | Expr::TryCast(TryCast { expr: value, field })) = &mut expression
        else {
            return Ok(Transformed::no(expression));
        };
        let Ok(from) = value.get_type(schema) else { return Ok(Transformed::no(expression)) };
        let to = field.data_type().clone();

        // The optimiser would turn `amount::int = 140` into `amount = 140.00`.
        if let Some((before, after)) = scale_of(&from).zip(scale_of(&to))
            && (after < before || may_give_null)
        {
            return Ok(Transformed::yes(opaque(expression, to)));
        }

        // Arrow multiplies a double by a power of ten, and so makes 140.800000000000011 of 140.8.
        let as_text = with_digits(&new_empty_array(&from), &to)?.data_type().clone();
        if as_text == from {
            return Ok(Transformed::no(expression));
        }
        // DataFusion tells functions apart by their names.
        let name = format!("digits for {to}");
        let write = Arc::new(move |arguments: &[ColumnarValue]| {
            Ok(with_digits(&ColumnarValue::values_to_arrays(arguments)?[0], &to)?.into())
        });
        let digits = create_udf(&name, vec![from], as_text, Volatility::Immutable, write);
        **value = digits.call(vec![std::mem::take(&mut **value)]);
        Ok(Transformed::yes(expression))
    }
}

/// How many digits an exact type of number has after its point.
fn scale_of(data_type: &DataType) -> Option<i8> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(*scale)
        }
        other => other.is_integer().then_some(0),
    }
}

/// Writes each float that is to become a decimal as the shortest text that means it.
fn with_digits(values: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    let scale = scale_of(wanted).filter(|_| wanted.is_decimal());
    let retyped = |field: &Field, values: &ArrayRef| {
        Arc::new(field.clone().with_data_type(values.data_type().clone()))
    };
    Ok(match (values.data_type(), wanted, scale.and_then(|scale| scale.try_into().ok())) {
        (DataType::Float32, _, Some(scale)) => texts(values.as_primitive::<Float32Type>(), scale),
        (DataType::Float64, _, Some(scale)) => texts(values.as_primitive::<Float64Type>(), scale),
        (DataType::List(_), DataType::List(wanted), _) => {
            let (field, offsets, items, nulls) = values.as_list::<i32>().clone().into_parts();
            let items = with_digits(&items, wanted.data_type())?;
            Arc::new(ListArray::try_new(retyped(&field, &items), offsets, items, nulls)?)
        }
        (DataType::Struct(_), DataType::Struct(wanted), _) => {
            let (fields, mut members, nulls) = values.as_struct().clone().into_parts();
            for (field, member) in fields.iter().zip(&mut members) {
                if let Some((_, wanted)) = wanted.find(field.name()) {
                    *member = with_digits(member, wanted.data_type())?;
                }
            }
            let fields = fields.iter().zip(&members).map(|(field, member)| retyped(field, member));
            let fields = fields.collect();
            Arc::new(StructArray::try_new_with_length(fields, members, nulls, values.len())?)
        }
        _ => values.clone(),
    })
}

/// Keeps one digit beyond `scale` to round by, since Arrow refuses a very long fraction.
fn texts(floats: impl IntoIterator<Item = Option<impl ToString>>, scale: usize) -> ArrayRef {
    let shortened = |mut text: String| {
        if let Some(point) = text.find('.') {
            text.truncate(point + 1 + scale + 1);
        }
        text
    };
    let texts = floats.into_iter().map(|float| Some(shortened(float?.to_string())));
    Arc::new(texts.collect::<StringArray>())
}
