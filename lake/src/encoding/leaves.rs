//! Makes the writer of each leaf column, and feeds it.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowLeafColumn, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};

use super::column::Column;
use super::compressor::Compressor;
use super::levels::{self, LeafRows};
use super::numbers::Numbers;
use super::texts::Texts;
use super::values::Values;

/// The leaves of one file.
pub(super) struct Leaves {
    schema: SchemaRef,
    descriptor: SchemaDescriptor,
    properties: WriterPropertiesPtr,
    compressor: Compressor,
    leaves: Vec<Leaf>,
    /// The leaves of each top-level field.
    pub(super) by_field: Vec<Range<usize>>,
}

struct Leaf {
    data_type: DataType,
    /// The index of the member to take in each of Parquet's groups, from the root to this leaf.
    route: Vec<usize>,
}

pub(super) enum LeafWriter {
    Own(Box<Column>),
    General(Box<ArrowColumnWriter>),
}

/// One top-level column of a batch.
pub(super) struct FieldRows<'a> {
    batch: &'a RecordBatch,
    field: usize,
    /// All its leaves, once a writer of either kind has asked for one.
    own_leaves: Vec<LeafRows>,
    general_leaves: Vec<ArrowLeafColumn>,
}

impl<'a> FieldRows<'a> {
    pub(super) fn new(batch: &'a RecordBatch, field: usize) -> Self {
        Self { batch, field, own_leaves: Vec::new(), general_leaves: Vec::new() }
    }
}

impl LeafWriter {
    /// About how many bytes it holds in memory.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Own(column) => column.bytes(),
            Self::General(column) => column.get_estimated_total_bytes(),
        }
    }
}

impl Leaves {
    /// The file's properties must give all columns the same codec, since they share one compressor.
    pub(super) fn new(schema: SchemaRef, file: &SerializedFileWriter<Vec<u8>>) -> Result<Self> {
        let descriptor = file.schema_descr().clone();
        let mut types = Vec::new();
        let by_field = schema.fields().iter().map(|field| {
            let first = types.len();
            add_leaf_types(field.data_type(), &mut types);
            first..types.len()
        });
        let by_field = by_field.collect();
        let mut routes = Vec::new();
        add_routes(descriptor.root_schema(), &mut Vec::new(), &mut routes);
        let leaf = |(data_type, route)| Leaf { data_type, route };
        Ok(Self {
            leaves: types.into_iter().zip(routes).map(leaf).collect(),
            compressor: Compressor::new(file.properties().compression(&"".into()))?,
            properties: file.properties().clone(),
            schema,
            descriptor,
            by_field,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.leaves.len()
    }

    pub(super) fn begin(&self, index: usize) -> Result<LeafWriter> {
        let (column, leaf) = (self.descriptor.column(index), &self.leaves[index]);
        let statistics = self.properties.statistics_enabled(column.path());
        Ok(match self.own_values(&column, &leaf.data_type, statistics) {
            Some(values) => LeafWriter::Own(Column::new(column, statistics, values).into()),
            None => LeafWriter::General(self.general_writer(&column, leaf)?.into()),
        })
    }

    fn own_values(
        &self,
        column: &ColumnDescriptor,
        data_type: &DataType,
        statistics: EnabledStatistics,
    ) -> Option<Box<dyn Values>> {
        let (path, physical) = (column.path(), column.physical_type());
        let has_dictionary = self.properties.dictionary_enabled(path);
        let needs_page_bounds = statistics == EnabledStatistics::Page;
        if column.max_def_level() >= levels::PRESENT.into() {
            None
        } else if Numbers::takes(data_type, physical)
            && !(needs_page_bounds && *data_type == DataType::Float64)
        {
            Some(Box::new(Numbers::new(physical, self.properties.encoding(path), has_dictionary)))
        } else if Texts::takes(data_type) && !needs_page_bounds {
            let has_bounds = statistics == EnabledStatistics::Chunk;
            let false_hits =
                self.properties.bloom_filter_properties(path).map(|filter| filter.fpp());
            Some(Box::new(Texts::new(has_dictionary, has_bounds, false_hits)))
        } else {
            None
        }
    }

    /// The `parquet` crate makes writers only for all of a schema's leaves at once, each with a
    /// compressor of its own. So it is given a schema that has only this leaf.
    fn general_writer(&self, column: &ColumnDescriptor, leaf: &Leaf) -> Result<ArrowColumnWriter> {
        let alone = keep_only(&self.descriptor.root_schema_ptr(), &leaf.route);
        let file = SerializedFileWriter::new(std::io::sink(), alone, self.properties.clone())?;
        let schema = Schema::new(vec![Field::new(column.name(), leaf.data_type.clone(), true)]);
        let factory = ArrowRowGroupWriterFactory::new(&file, schema.into());
        Ok(factory.create_column_writers(0)?.remove(0))
    }

    pub(super) fn write(
        &mut self,
        index: usize,
        writer: &mut LeafWriter,
        rows: &mut FieldRows,
    ) -> Result<()> {
        let (field, array) = (self.schema.field(rows.field), rows.batch.column(rows.field));
        let place = index - self.by_field[rows.field].start;
        match writer {
            LeafWriter::Own(column) => {
                if rows.own_leaves.is_empty() {
                    rows.own_leaves = levels::leaves_of(field, array);
                }
                column.write(&rows.own_leaves[place], array.len(), &mut self.compressor)
            }
            LeafWriter::General(column) => {
                if rows.general_leaves.is_empty() {
                    rows.general_leaves = compute_leaves(field, array)?;
                }
                column.write(&rows.general_leaves[place])
            }
        }
    }

    pub(super) fn end(
        &mut self,
        writer: LeafWriter,
        group: &mut SerializedRowGroupWriter<Vec<u8>>,
    ) -> Result<()> {
        match writer {
            LeafWriter::Own(column) => {
                let chunk = column.close(&mut self.compressor)?;
                group.append_column(&chunk.content, chunk.description)
            }
            LeafWriter::General(column) => column.close()?.append_to_row_group(group),
        }
    }
}

/// How many leaf columns a file of this schema has.
pub(crate) fn leaf_count(schema: &Schema) -> usize {
    let mut types = Vec::new();
    schema.fields().iter().for_each(|field| add_leaf_types(field.data_type(), &mut types));
    types.len()
}

fn add_leaf_types(data_type: &DataType, types: &mut Vec<DataType>) {
    match data_type {
        DataType::Struct(members) => {
            members.iter().for_each(|member| add_leaf_types(member.data_type(), types))
        }
        DataType::List(inner) | DataType::Map(inner, _) => add_leaf_types(inner.data_type(), types),
        leaf => types.push(leaf.clone()),
    }
}

fn add_routes(node: &Type, route: &mut Vec<usize>, routes: &mut Vec<Vec<usize>>) {
    if node.is_primitive() {
        return routes.push(route.clone());
    }
    for (index, member) in node.get_fields().iter().enumerate() {
        route.push(index);
        add_routes(member, route, routes);
        route.pop();
    }
}

/// The type with only the members on one route.
fn keep_only(node: &TypePtr, route: &[usize]) -> TypePtr {
    let Some((first, rest)) = route.split_first() else { return node.clone() };
    let fields = vec![keep_only(&node.get_fields()[*first], rest)];
    Arc::new(Type::GroupType { basic_info: node.get_basic_info().clone(), fields })
}
