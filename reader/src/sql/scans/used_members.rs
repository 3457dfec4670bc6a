//! Which members of its structs a query uses, so that a scan can leave the others unread.
//!
//! Columns are known here by their names alone. Two of one name count as one, which only reads more.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// For each column, the paths within it at which all is used. An empty path is the whole column.
#[derive(Debug, Default)]
pub(super) struct UsedMembers {
    paths: HashMap<String, HashSet<Vec<String>>>,
    /// Whether the query has a step that may use a column without naming it.
    is_unknown: bool,
}

impl UsedMembers {
    pub(super) fn of(plan: &LogicalPlan) -> Result<Self> {
        let plan = match plan {
            LogicalPlan::Explain(explain) => &explain.plan,
            LogicalPlan::Analyze(analyze) => &analyze.input,
            query => query,
        };
        let mut used = Self::default();
        plan.schema().fields().iter().for_each(|field| used.add(field.name(), Vec::new()));
        plan.apply(|step| {
            used.is_unknown |= !names_all_that_it_uses(step);
            step.apply_expressions(|expression| match (step, expression) {
                // This hands a column on under its name, by which later steps will use it.
                (LogicalPlan::Projection(_), Expr::Column(_)) => Ok(TreeNodeRecursion::Continue),
                _ => expression.apply(|part| Ok(used.note(part))),
            })
        })?;
        Ok(used)
    }

    /// The field with only the members that are used.
    pub(super) fn narrowed(&self, field: &FieldRef) -> FieldRef {
        match self.paths.get(field.name()).filter(|_| !self.is_unknown) {
            Some(paths) => narrowed(field, paths.iter().map(Vec::as_slice).collect()),
            None => field.clone(),
        }
    }

    fn note(&mut self, part: &Expr) -> TreeNodeRecursion {
        if let Some((column, path)) = member_access(part) {
            self.add(column, path);
            return TreeNodeRecursion::Jump;
        }
        self.is_unknown |= matches!(
            part,
            Expr::ScalarSubquery(_)
                | Expr::InSubquery(_)
                | Expr::Exists(_)
                | Expr::SetComparison(_)
        );
        TreeNodeRecursion::Continue
    }

    fn add(&mut self, column: &str, path: Vec<String>) {
        self.paths.entry(column.to_owned()).or_default().insert(path);
    }
}

fn names_all_that_it_uses(step: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    let names = |plan: &LogicalPlan| -> Vec<_> {
        plan.schema().fields().iter().map(|field| field.name().clone()).collect()
    };
    match step {
        TableScan(_) | Projection(_) | Filter(_) | Aggregate(_) | Window(_) | Sort(_)
        | Limit(_) | Join(_) | Unnest(_) | EmptyRelation(_) | Values(_) => true,
        // These two hand columns on by their places, and so may rename them.
        Union(_) | SubqueryAlias(_) => {
            step.inputs().iter().all(|input| names(input) == names(step))
        }
        _ => false,
    }
}

/// The column and the path of `column.member.member`. A bare column has an empty path.
fn member_access(expression: &Expr) -> Option<(&str, Vec<String>)> {
    match expression {
        Expr::Column(column) => Some((&column.name, Vec::new())),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (outer, members) = call.args.split_first()?;
            let (column, mut path) = member_access(outer)?;
            for member in members {
                path.push(member.as_literal()?.try_as_str()??.to_owned());
            }
            Some((column, path))
        }
        _ => None,
    }
}

fn narrowed(field: &FieldRef, paths: Vec<&[String]>) -> FieldRef {
    let DataType::Struct(members) = field.data_type() else { return field.clone() };
    let within = |member: &FieldRef| {
        let own = paths.iter().filter_map(|path| path.strip_prefix(&[member.name().clone()]));
        let own: Vec<_> = own.collect();
        (!own.is_empty()).then(|| narrowed(member, own))
    };
    let kept: Vec<_> = members.iter().filter_map(within).collect();
    if kept.is_empty() || paths.iter().any(|path| path.is_empty()) {
        return field.clone();
    }
    field.as_ref().clone().with_data_type(DataType::Struct(kept.into())).into()
}
