//! JSON functions and operators. They are a library's, and here get bytes too, and the precedence
//! that PostgreSQL's users expect.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, try_cast,
};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Value, visit_expressions_mut};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use datafusion_functions_json::{JSON_UNION_DATA_TYPE, functions};

use super::comparisons::compared_in;

pub(super) const USE_OF_VALUES: &str = "take its text with ->>, or cast it, as in (a->'b')::double";
const OPERATORS: [BinaryOperator; 5] = [
    BinaryOperator::Arrow,
    BinaryOperator::LongArrow,
    BinaryOperator::HashArrow,
    BinaryOperator::HashLongArrow,
    BinaryOperator::Question,
];

/// The parser would read `a->>'b' = 'c'` as `a ->> ('b' = 'c')`. So each operator is parsed as a
/// product with a mark, `a * $->> * 'b'`, which [`restore_operators`] turns back.
pub(super) fn mark_operators(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut marked = Vec::with_capacity(tokens.len());
    let mut follows_a_value = false;
    for TokenWithSpan { token, span } in tokens {
        let is_operator = match &token {
            Token::Arrow | Token::LongArrow | Token::HashArrow | Token::HashLongArrow => true,
            Token::Placeholder(text) => text == "?" && follows_a_value,
            _ => false,
        };
        follows_a_value = match token {
            Token::Whitespace(_) => follows_a_value,
            Token::Word(_) | Token::SingleQuotedString(_) | Token::Number(..) => true,
            Token::RParen | Token::RBracket => true,
            _ => false,
        };
        let replacement = match is_operator {
            true => vec![Token::Mul, Token::Placeholder(format!("${token}")), Token::Mul],
            false => vec![token],
        };
        marked.extend(replacement.into_iter().map(|token| TokenWithSpan { token, span }));
    }
    marked
}

pub(super) fn restore_operators(statement: &mut ast::Statement) {
    let _ = visit_expressions_mut(statement, |expression| {
        if let ast::Expr::BinaryOp { left, op, .. } = expression
            && let ast::Expr::BinaryOp { left: document, right: mark, .. } = &mut **left
            && let ast::Expr::Value(mark) = &**mark
            && let Value::Placeholder(mark) = &mark.value
            && let Some(operator) = OPERATORS.into_iter().find(|one| format!("${one}") == *mark)
        {
            *op = operator;
            **left = std::mem::replace(&mut **document, ast::Expr::value(Value::Null));
            bind_to_nearest(expression);
        }
        ControlFlow::<()>::Continue(())
    });
}

/// As a product, `a || b->>'c'` has been read as `(a || b)->>'c'`, which would quietly be null.
fn bind_to_nearest(access: &mut ast::Expr) {
    let null = || ast::Expr::value(Value::Null);
    if let ast::Expr::BinaryOp { left: document, .. } = access
        && let ast::Expr::BinaryOp { left, op, right } = &mut **document
        && !OPERATORS.contains(op)
    {
        let (left, op) = (std::mem::replace(&mut **left, null()).into(), op.clone());
        **document = std::mem::replace(&mut **right, null());
        let right = std::mem::replace(access, null()).into();
        *access = ast::Expr::BinaryOp { left, op, right };
    }
}

pub(super) fn register(state: &mut SessionState) -> Result<()> {
    // These come first, so that the library's own planner and rewrites see text.
    state.register_expr_planner(Arc::new(BytesAsText))?;
    state.register_function_rewrite(Arc::new(BytesAsText))?;
    datafusion_functions_json::register_all(state)?;
    let takes_a_document = |name: &str| {
        name.starts_with("json_") && !["json_from_scalar", "json_union_to_text"].contains(&name)
    };
    let mut functions: Vec<_> = state.scalar_functions().values().cloned().collect();
    functions.retain(|function| takes_a_document(function.name()));
    for function in functions {
        state.register_udf(Arc::new(ScalarUDF::from(AlsoOnBytes(function))))?;
    }
    Ok(())
}

/// `->` gives a union of JSON's types, which no output format has. An answer has its JSON text.
pub(super) fn with_values_as_text(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Sort(sort) = node {
            refuse_values(sort.expr.iter().map(|key| &key.expr), sort.input.schema())?;
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let is_value = |field: &FieldRef| *field.data_type() == *JSON_UNION_DATA_TYPE;
    if !plan.schema().fields().iter().any(is_value) {
        return Ok(plan);
    }
    let columns = plan.schema().iter().map(|(relation, field)| {
        let column = Expr::from((relation, field));
        match is_value(field) {
            true => functions::json_union_to_text(column).alias(field.name()),
            false => column,
        }
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::from(plan).project(columns)?.build()
}

/// DataFusion would compare only the values of one JSON type, so that 2.5 is not more than 1.
fn refuse_values<'a>(
    compared: impl IntoIterator<Item = &'a Expr>,
    schema: &DFSchema,
) -> Result<()> {
    let is_value =
        |side: &Expr| side.get_type(schema).is_ok_and(|own| own == *JSON_UNION_DATA_TYPE);
    match compared.into_iter().any(is_value) {
        true => plan_err!("a JSON value cannot be compared or sorted; {USE_OF_VALUES}"),
        false => Ok(()),
    }
}

fn is_binary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// Bytes that are not UTF-8 become null, as text that is not JSON does.
fn as_text(document: Expr, schema: &DFSchema) -> Expr {
    if !document.get_type(schema).is_ok_and(|data_type| is_binary(&data_type)) {
        return document;
    }
    let name = document.qualified_name().1;
    try_cast(document, DataType::Utf8View).alias(name)
}

#[derive(Debug)]
struct BytesAsText;

impl ExprPlanner for BytesAsText {
    fn plan_binary_op(
        &self,
        mut operation: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        // The library would take PostgreSQL's '{a,b}' for one key.
        if matches!(operation.op, BinaryOperator::HashArrow | BinaryOperator::HashLongArrow)
            && operation.right.get_type(schema).is_ok_and(|path| path.is_string())
        {
            return plan_err!("{} takes its path as a list, such as ['a', 'b']", operation.op);
        }
        if OPERATORS.contains(&operation.op) {
            operation.left = as_text(operation.left, schema);
        }
        Ok(PlannerResult::Original(operation))
    }
}

impl FunctionRewrite for BytesAsText {
    fn name(&self) -> &str {
        "bytes as text"
    }

    fn rewrite(
        &self,
        mut expression: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        refuse_values(compared_in(&mut expression).into_iter().map(|side| &*side), schema)?;
        if let Expr::ScalarFunction(call) = &mut expression
            && let Some(AlsoOnBytes(function)) = call.func.inner().downcast_ref()
            && let Some(document) = call.args.first_mut()
        {
            *document = as_text(std::mem::take(document), schema);
            call.func = function.clone();
            return Ok(Transformed::yes(expression));
        }
        Ok(Transformed::no(expression))
    }
}

/// Stands for one of the library's functions while a query is planned, which would refuse bytes.
/// [`BytesAsText`] then puts the function itself in its place.
#[derive(Debug, PartialEq, Eq, Hash)]
struct AlsoOnBytes(Arc<ScalarUDF>);

impl ScalarUDFImpl for AlsoOnBytes {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let mut fields = arguments.arg_fields.to_vec();
        if let Some(document) = fields.first_mut().filter(|field| is_binary(field.data_type())) {
            *document = Arc::new((**document).clone().with_data_type(DataType::Utf8View));
        }
        self.0.return_field_from_args(ReturnFieldArgs { arg_fields: &fields, ..arguments })
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(arguments)
    }
}
