//! DataFusion reads an old file whose struct lacks newer fields, unless that struct is inside a
//! map. This fills the gap, with nulls for what the file lacks.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_adapter::{PhysicalExprAdapter, PhysicalExprAdapterFactory};

use super::converting_columns;
use crate::widen::widen;

#[derive(Debug)]
pub(super) struct Factory(pub(super) Arc<dyn PhysicalExprAdapterFactory>);

impl PhysicalExprAdapterFactory for Factory {
    fn create(&self, table: SchemaRef, file: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        let wider = |field: &FieldRef| {
            let (_, wanted) = table.fields().find(field.name())?;
            (has_struct_in_map(wanted.data_type(), false) && wanted != field)
                .then(|| wanted.clone())
        };
        // The inner adapter is told that the file has the wide columns already.
        let widened = Arc::new(Schema::new(
            file.fields()
                .iter()
                .map(|field| wider(field).unwrap_or(field.clone()))
                .collect::<Vec<_>>(),
        ));
        Ok(Arc::new(Adapter { inner: self.0.create(table, widened.clone())?, file, widened }))
    }
}

#[derive(Debug)]
struct Adapter {
    inner: Arc<dyn PhysicalExprAdapter>,
    file: SchemaRef,
    widened: SchemaRef,
}

impl PhysicalExprAdapter for Adapter {
    fn rewrite(&self, expression: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        let rewritten = self.inner.rewrite(expression)?;
        converting_columns(rewritten, &self.file, &self.widened, |column, narrow, wide| {
            let function = widening_function(narrow.data_type(), wide.data_type()).into();
            let options = Arc::default();
            Arc::new(ScalarFunctionExpr::new(
                "widen",
                function,
                vec![column],
                wide.clone(),
                options,
            ))
        })
    }
}

pub(in crate::sql) fn widening_function(narrow: &DataType, wide: &DataType) -> ScalarUDF {
    let target = wide.clone();
    let apply =
        move |arguments: &[ColumnarValue]| Ok(widen(&arguments[0].to_array(1)?, &target)?.into());
    create_udf("widen", vec![narrow.clone()], wide.clone(), Volatility::Immutable, Arc::new(apply))
}

fn has_struct_in_map(data_type: &DataType, is_in_map: bool) -> bool {
    match data_type {
        DataType::Struct(fields) => {
            is_in_map || fields.iter().any(|field| has_struct_in_map(field.data_type(), false))
        }
        DataType::List(item) => has_struct_in_map(item.data_type(), is_in_map),
        DataType::Map(entries, _) => {
            matches!(entries.data_type(), DataType::Struct(pair) if pair.iter().any(|field| has_struct_in_map(field.data_type(), true)))
        }
        _ => false,
    }
}
