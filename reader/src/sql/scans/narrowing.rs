//! Leaves the members that a query does not use unread.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_expr_adapter::{PhysicalExprAdapter, PhysicalExprAdapterFactory};

use super::converting_columns;
use super::used_members::UsedMembers;

/// DataFusion reads only those members of a file's struct that the table's has. So it is told of a
/// table with narrowed structs, and each is cast back to its own type, with nulls for the rest.
#[derive(Debug)]
pub(super) struct Factory {
    pub(super) inner: Arc<dyn PhysicalExprAdapterFactory>,
    pub(super) used: Arc<UsedMembers>,
}

impl PhysicalExprAdapterFactory for Factory {
    fn create(&self, table: SchemaRef, file: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        let narrow = |field: &FieldRef| {
            let narrowed = Some(self.used.narrowed(field)).filter(|narrowed| narrowed != field)?;
            let (_, stored) = file.fields().find(field.name())?;
            shares_members(stored, &narrowed).then_some(narrowed)
        };
        let fields = table.fields().iter().map(|field| narrow(field).unwrap_or(field.clone()));
        let fields: Fields = fields.collect();
        if fields == *table.fields() {
            return self.inner.create(table, file);
        }
        let narrowed = Arc::new(Schema::new(fields));
        Ok(Arc::new(Adapter { inner: self.inner.create(narrowed.clone(), file)?, table, narrowed }))
    }
}

/// DataFusion refuses to cast a struct that has none of the wanted members, as an old file's may.
fn shares_members(stored: &FieldRef, wanted: &FieldRef) -> bool {
    let (DataType::Struct(stored), DataType::Struct(wanted)) =
        (stored.data_type(), wanted.data_type())
    else {
        return true;
    };
    let shared = wanted.iter().filter_map(|member| Some((stored.find(member.name())?.1, member)));
    let shared: Vec<_> = shared.collect();
    !shared.is_empty() && shared.into_iter().all(|(stored, wanted)| shares_members(stored, wanted))
}

#[derive(Debug)]
struct Adapter {
    inner: Arc<dyn PhysicalExprAdapter>,
    table: SchemaRef,
    narrowed: SchemaRef,
}

impl PhysicalExprAdapter for Adapter {
    fn rewrite(&self, expression: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        let cast = converting_columns(expression, &self.narrowed, &self.table, |column, _, own| {
            Arc::new(CastExpr::new_with_target_field(column, own.clone(), None))
        });
        self.inner.rewrite(cast?)
    }
}
