//! An Avro schema unrolled into a tree with one node for each column.

use std::collections::HashMap;
use std::sync::Arc;

use super::decimal::Decimal;
use super::definition::{Definition, Kind, Type, TypeId};
use super::similar_names::SimilarNames;
use crate::codec::scalars::TimeUnit;
use crate::codec::{Reading, Result};
use crate::limits::{ColumnBudget, MAX_COLUMN_DEPTH};
use crate::shape::{Leaf, Member, Shape};

pub(super) const DURATION_MEMBERS: [&str; 3] = ["months", "days", "milliseconds"];
const CONNECT_DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

#[derive(Debug)]
// A tag of its own is quicker to match on than one that hides in a field.
#[repr(u8)]
pub(in crate::codec) enum Node {
    Null,
    Boolean,
    Int,
    /// Java's `char`, in JSON.
    Character,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Arc<Symbols>),
    Date,
    TimeOfDay(TimeUnit),
    Timestamp(TimeUnit),
    Decimal(Decimal),
    /// A UUID in 16 fixed bytes.
    Uuid,
    Duration,
    Record(Record),
    Array(Box<Node>),
    Map(Box<Node>),
    /// A union of one type and, usually, null.
    Optional {
        null_branch: Option<i64>,
        value_branch: i64,
        value: Box<Node>,
    },
    /// A union of several types. `branches` leaves out null.
    Union {
        null_branch: Option<usize>,
        branches: Vec<Field>,
    },
    /// What has no column type: a type inside itself, an empty record, or what nests too deep.
    Text(TypeId),
}

/// What an Avro schema describes the types of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::codec) enum Format {
    Binary,
    Json,
}

#[derive(Debug)]
pub(in crate::codec) struct Record {
    pub(in crate::codec) fields: Vec<Field>,
    pub(in crate::codec) indexes: HashMap<String, usize>,
    /// This is empty but in JSON.
    pub(in crate::codec) similar_names: SimilarNames,
    /// JSON's order of members numbers this record's start and then each of its fields from here,
    /// so that no two records share a number.
    pub(in crate::codec) first_predecessor: usize,
}

#[derive(Debug)]
pub(in crate::codec) struct Field {
    pub(in crate::codec) name: String,
    pub(super) aliases: Vec<String>,
    pub(in crate::codec) node: Node,
}

#[derive(Debug)]
pub(in crate::codec) struct Symbols {
    pub(in crate::codec) names: Vec<String>,
    pub(in crate::codec) indexes: HashMap<String, usize>,
}

impl Node {
    pub(in crate::codec) fn plan(
        definition: &Definition,
        format: Format,
        reading: Reading,
    ) -> Result<Self> {
        let mut planner = Planner {
            definition,
            path: Vec::new(),
            enums: HashMap::new(),
            format,
            reading,
            predecessors: 0,
            budget: ColumnBudget::default(),
        };
        planner.node(definition.root)
    }

    pub(in crate::codec) fn shape(&self) -> Shape {
        let members = |fields: &[Field]| {
            let member = |field: &Field| Member {
                aliases: field.aliases.clone(),
                ..Member::new(&field.name, field.node.shape())
            };
            fields.iter().map(member).collect()
        };
        Shape::Leaf(match self {
            Self::Boolean => Leaf::Boolean,
            Self::Int | Self::Character | Self::Long => Leaf::Long,
            Self::Float | Self::Double => Leaf::Double,
            Self::Bytes | Self::Fixed(_) => Leaf::Binary,
            Self::Null | Self::String | Self::Enum(_) | Self::Uuid => Leaf::String,
            Self::Date => Leaf::Date,
            Self::TimeOfDay(_) => Leaf::TimeOfDay,
            Self::Timestamp(_) => Leaf::Timestamp,
            Self::Decimal(decimal) => decimal.leaf(),
            Self::Text(_) => Leaf::Json,
            Self::Duration => {
                return Shape::Struct(
                    DURATION_MEMBERS.map(|name| Member::new(name, Shape::Leaf(Leaf::Long))).into(),
                );
            }
            Self::Record(record) => return Shape::Struct(members(&record.fields)),
            Self::Union { branches, .. } => return Shape::Union(members(branches)),
            Self::Array(item) => return Shape::List(Box::new(item.shape())),
            Self::Map(value) => return Shape::Map(Box::new(value.shape())),
            Self::Optional { value, .. } => return value.shape(),
        })
    }
}

struct Planner<'a> {
    definition: &'a Definition,
    /// The types that enclose the one being planned.
    path: Vec<TypeId>,
    enums: HashMap<TypeId, Arc<Symbols>>,
    format: Format,
    reading: Reading,
    predecessors: usize,
    budget: ColumnBudget,
}

impl Planner<'_> {
    fn node(&mut self, id: TypeId) -> Result<Node> {
        let definition = self.definition;
        if let Kind::Union(branches) = &definition[id].kind
            && let Some(index) = definition.sole_value_branch(branches)
        {
            let null_branch = definition.null_branch(branches).map(|index| index as i64);
            let value = Box::new(self.node(branches[index])?);
            return Ok(Node::Optional { null_branch, value_branch: index as i64, value });
        }
        if self.format == Format::Json
            && self.reading.follows_writers
            && let Some(leaf) = as_its_writer_spells(&definition[id])
        {
            return Ok(leaf);
        }
        let as_java_writes =
            java_json_leaf(&definition[id]).filter(|_| self.format == Format::Json);
        if let Some(leaf) = logical(&definition[id]).or(as_java_writes).or_else(|| self.leaf(id)) {
            return Ok(leaf);
        }
        if self.path.contains(&id) || self.path.len() == MAX_COLUMN_DEPTH {
            return Ok(Node::Text(id));
        }
        self.path.push(id);
        let node = self.nested(id);
        self.path.pop();
        node
    }

    fn leaf(&mut self, id: TypeId) -> Option<Node> {
        Some(match &self.definition[id].kind {
            Kind::Null => Node::Null,
            Kind::Boolean => Node::Boolean,
            Kind::Int => Node::Int,
            Kind::Long => Node::Long,
            Kind::Float => Node::Float,
            Kind::Double => Node::Double,
            Kind::Bytes => Node::Bytes,
            Kind::String => Node::String,
            Kind::Fixed(size) => Node::Fixed(*size),
            Kind::Enum(symbols) => {
                let index = || Symbols {
                    names: symbols.clone(),
                    indexes: symbols.iter().cloned().zip(0..).collect(),
                };
                Node::Enum(self.enums.entry(id).or_insert_with(|| Arc::new(index())).clone())
            }
            Kind::Array(_) | Kind::Map(_) | Kind::Union(_) | Kind::Record(_) => return None,
        })
    }

    fn nested(&mut self, id: TypeId) -> Result<Node> {
        let definition = self.definition;
        Ok(match &definition[id].kind {
            Kind::Array(item) => {
                match java_map_value(&definition[*item]).filter(|_| self.format == Format::Json) {
                    Some(value) => Node::Map(Box::new(self.node(value)?)),
                    None => Node::Array(Box::new(self.node(*item)?)),
                }
            }
            Kind::Map(value) => Node::Map(Box::new(self.node(*value)?)),
            Kind::Record(fields) if !fields.is_empty() => {
                let fields = fields
                    .iter()
                    .map(|field| self.field(&field.name, &field.aliases, field.type_id));
                let fields = fields.collect::<Result<Vec<_>>>()?;
                let indexes = fields.iter().map(|field| field.name.clone()).zip(0..).collect();
                let first_predecessor = self.predecessors;
                self.predecessors += fields.len() + 1;
                let similar_names = match self.format {
                    Format::Json => SimilarNames::of(&fields),
                    Format::Binary => SimilarNames::default(),
                };
                Node::Record(Record { fields, indexes, similar_names, first_predecessor })
            }
            Kind::Union(branches) if branches.len() > 1 => {
                let null_branch = definition.null_branch(branches);
                let named = definition[id].branch_names.iter().zip(branches).enumerate();
                let values = named.filter(|(index, _)| Some(*index) != null_branch);
                let branches = values.map(|(_, (name, &branch))| self.field(name, &[], branch));
                Node::Union { null_branch, branches: branches.collect::<Result<_>>()? }
            }
            _ => Node::Text(id),
        })
    }

    fn field(&mut self, name: &str, aliases: &[String], id: TypeId) -> Result<Field> {
        self.budget.enter_column(
            name.len() + aliases.iter().map(|alias| alias.len() + 1).sum::<usize>(),
        )?;
        let node = self.node(id)?;
        self.budget.leave_column();
        Ok(Field { node, name: name.to_owned(), aliases: aliases.to_vec() })
    }
}

/// What JSON holds for a type that names its writer. Only a reading that follows writers knows these.
pub(in crate::codec) fn as_its_writer_spells(of: &Type) -> Option<Node> {
    if of.connect_name.as_deref() == Some(CONNECT_DECIMAL)
        && let Some(Node::Decimal(decimal)) = logical(of)
    {
        return Some(Node::Decimal(Decimal { is_base64: true, ..decimal }));
    }
    if !matches!(&of.kind, Kind::Record(fields) if fields.is_empty()) {
        return None;
    }
    Some(match (&*of.namespace, &*of.name) {
        ("java.time", "OffsetDateTime" | "ZonedDateTime" | "Instant" | "LocalDateTime")
        | ("java.util", "Calendar" | "GregorianCalendar") => Node::Timestamp(TimeUnit::Millis),
        ("java.time", "LocalDate") => Node::Date,
        ("java.time", "LocalTime") | ("java.sql", "Time") => Node::TimeOfDay(TimeUnit::Millis),
        _ => return None,
    })
}

/// What Java's JSON holds where its schema says otherwise.
fn java_json_leaf(of: &Type) -> Option<Node> {
    match (&of.kind, of.java_class.as_deref(), &*of.namespace, &*of.name) {
        (Kind::Int, Some("java.lang.Character"), ..) => Some(Node::Character),
        (Kind::Array(_), Some("[C"), ..) => Some(Node::String),
        (Kind::Record(fields), _, "java.util", "Date")
        | (Kind::Record(fields), _, "java.sql", "Date" | "Timestamp") => {
            fields.is_empty().then_some(Node::Timestamp(TimeUnit::Millis))
        }
        _ => None,
    }
}

/// A map whose keys are not strings is an array of pairs in Java's schema, and an object in its JSON.
fn java_map_value(item: &Type) -> Option<TypeId> {
    let Kind::Record(fields) = &item.kind else { return None };
    let is_pair = item.namespace == "org.apache.avro.reflect" && item.name.starts_with("Pair");
    fields.iter().find(|field| is_pair && field.name == "value").map(|field| field.type_id)
}

/// As the specification says, a logical type that is unknown or does not fit is ignored.
fn logical(of: &Type) -> Option<Node> {
    Some(match (of.logical.as_deref()?, &of.kind) {
        ("date", Kind::Int) => Node::Date,
        ("time-millis", Kind::Int) => Node::TimeOfDay(TimeUnit::Millis),
        ("time-micros", Kind::Long) => Node::TimeOfDay(TimeUnit::Micros),
        ("timestamp-millis" | "local-timestamp-millis", Kind::Long) => {
            Node::Timestamp(TimeUnit::Millis)
        }
        ("timestamp-micros" | "local-timestamp-micros", Kind::Long) => {
            Node::Timestamp(TimeUnit::Micros)
        }
        ("timestamp-nanos" | "local-timestamp-nanos", Kind::Long) => {
            Node::Timestamp(TimeUnit::Nanos)
        }
        ("decimal", Kind::Bytes) => Node::Decimal(Decimal::new(of.precision, of.scale?, None)?),
        ("decimal", Kind::Fixed(size)) => {
            Node::Decimal(Decimal::new(of.precision, of.scale?, Some(*size))?)
        }
        ("uuid", Kind::Fixed(16)) => Node::Uuid,
        ("duration", Kind::Fixed(12)) => Node::Duration,
        _ => return None,
    })
}
