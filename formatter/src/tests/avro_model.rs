//! Random Avro schemas and values, and what their columns must hold according to `apache-avro`.

use apache_avro::types::Value as Avro;
use fastrand::Rng;
use serde_json::{Value, json};

use super::support::{double, long, sized};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// A primitive, perhaps with a logical type.
    Leaf(&'static str, Option<&'static str>),
    Fixed,
    Enum,
    Decimal,
    Array(Box<Type>),
    Map(Box<Type>),
    /// Null may come anywhere among the branches, or not at all.
    Union(Vec<Type>),
    Record(Vec<(String, Type)>),
}

const NULL: Type = Type::Leaf("null", None);
const PRIMITIVES: [&str; 7] = ["boolean", "int", "long", "float", "double", "bytes", "string"];
const LOGICAL: [(&str, &str); 9] = [
    ("int", "date"),
    ("int", "time-millis"),
    ("long", "time-micros"),
    ("long", "timestamp-millis"),
    ("long", "timestamp-micros"),
    ("long", "timestamp-nanos"),
    ("long", "local-timestamp-millis"),
    ("long", "local-timestamp-micros"),
    ("long", "local-timestamp-nanos"),
];

impl Type {
    pub(super) fn random_record(random: &mut Rng, depth: u32) -> Self {
        Self::Record(
            (0..random.usize(1..5))
                .map(|index| (format!("f{index}"), Self::random(random, depth)))
                .collect(),
        )
    }

    pub(super) fn random(random: &mut Rng, depth: u32) -> Self {
        match random.u8(..if depth == 0 { 9 } else { 16 }) {
            0..4 => Self::Leaf(PRIMITIVES[random.usize(..PRIMITIVES.len())], None),
            4..6 => LOGICAL.map(|(base, logical)| Self::Leaf(base, Some(logical)))
                [random.usize(..LOGICAL.len())]
            .clone(),
            6 => Self::Fixed,
            7 => Self::Enum,
            8 => Self::Decimal,
            9 => Self::Array(Box::new(Self::random(random, depth - 1))),
            10 => Self::Map(Box::new(Self::random(random, depth - 1))),
            11 | 12 => Self::random_record(random, depth - 1),
            _ => {
                let mut branches = Vec::<Self>::new();
                while branches.is_empty() || random.u8(..3) == 0 {
                    let branch = Self::random(random, depth - 1);
                    if !matches!(branch, Self::Union(_))
                        && branches.iter().all(|other| other.label() != branch.label())
                    {
                        branches.push(branch);
                    }
                }
                if random.u8(..4) > 0 {
                    branches.insert(random.usize(..=branches.len()), NULL);
                }
                Self::Union(branches)
            }
        }
    }

    pub(super) fn label(&self) -> &'static str {
        match self {
            Self::Leaf(base, _) => base,
            Self::Decimal => "bytes",
            Self::Fixed => "F",
            Self::Enum => "E",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
            Self::Record(_) => "R",
        }
    }

    pub(super) fn definition(&self) -> Value {
        self.define(&mut 0)
    }

    /// Each named type gets a namespace of its own.
    fn define(&self, names: &mut u32) -> Value {
        *names += 1;
        let name = format!("n{names}.{}", self.label());
        match self {
            Self::Leaf(base, None) => json!(base),
            Self::Leaf(base, logical) => json!({"type": base, "logicalType": logical}),
            Self::Fixed => json!({"type": "fixed", "name": name, "size": 3}),
            Self::Enum => json!({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}),
            Self::Decimal => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 3})
            }
            Self::Array(item) => json!({"type": "array", "items": item.define(names)}),
            Self::Map(value) => json!({"type": "map", "values": value.define(names)}),
            Self::Union(branches) => branches.iter().map(|branch| branch.define(names)).collect(),
            Self::Record(fields) => {
                let fields = fields
                    .iter()
                    .map(|(name, field)| json!({"name": name, "type": field.define(names)}));
                json!({"type": "record", "name": name, "fields": fields.collect::<Value>()})
            }
        }
    }

    /// An ordinary value, with its blocks as Go writes them or as the others do.
    pub(super) fn random_value(&self, random: &mut Rng, as_go: bool) -> Vec<u8> {
        let blocks = |items: Vec<Vec<u8>>| {
            let block = |items: &[Vec<u8>]| match as_go {
                true => [long(-(items.len() as i64)), sized(items.concat())].concat(),
                false => [long(items.len() as i64), items.concat()].concat(),
            };
            items.chunks(if as_go { 100 } else { usize::MAX }).flat_map(block).chain([0]).collect()
        };
        let count = |random: &mut Rng, of: &Self| {
            if matches!(of, Self::Leaf(..)) && random.u8(..20) == 0 {
                200 + random.usize(..2)
            } else {
                random.usize(..4)
            }
        };
        match self {
            Self::Leaf("null", _) => Vec::new(),
            Self::Leaf("boolean", _) => vec![random.bool().into()],
            Self::Leaf("int", None) => long(i64::from(random.i32(..) >> random.u8(..32))),
            Self::Leaf("int", _) => long(random.i64(-700_000..2_000_000)),
            Self::Leaf("long", None) => long(random.i64(..) >> random.u8(..64)),
            Self::Leaf("long", _) => long(random.i64(-1 << 45..1 << 47)),
            Self::Leaf("float", _) => [random.f32() - 0.5, f32::NAN, -0.0, f32::INFINITY]
                [random.usize(..4)]
            .to_le_bytes()
            .into(),
            Self::Leaf("double", _) => [random.f64() * 1e30, f64::NAN, -0.0, f64::MIN]
                [random.usize(..4)]
            .to_le_bytes()
            .into(),
            Self::Leaf("bytes", _) => {
                sized((0..random.u8(..6)).map(|_| random.u8(..)).collect::<Vec<_>>())
            }
            Self::Leaf(..) => {
                sized((0..random.u8(..6)).map(|_| random.char(..)).collect::<String>())
            }
            Self::Fixed => vec![random.u8(..); 3],
            Self::Enum => long(random.i64(0..3)),
            Self::Decimal => {
                sized(&(random.i64(..) >> random.u8(..64)).to_be_bytes()[random.usize(..8)..])
            }
            Self::Array(item) => {
                blocks((0..count(random, item)).map(|_| item.random_value(random, as_go)).collect())
            }
            Self::Map(value) => {
                let keys = (0..count(random, value)).rev().map(|key| sized(key.to_string()));
                blocks(keys.map(|key| [key, value.random_value(random, as_go)].concat()).collect())
            }
            Self::Union(branches) => {
                let index = random.usize(..branches.len());
                [long(index as i64), branches[index].random_value(random, as_go)].concat()
            }
            Self::Record(fields) => {
                fields.iter().flat_map(|(_, field)| field.random_value(random, as_go)).collect()
            }
        }
    }

    /// What the columns must hold for a payload, by the independent decoder.
    pub(super) fn expected(&self, mut payload: &[u8]) -> Value {
        let schema = apache_avro::Schema::parse(&self.definition()).unwrap();
        let reader =
            apache_avro::reader::datum::GenericDatumReader::builder(&schema).build().unwrap();
        self.columns_of(reader.read_value(&mut payload).unwrap())
    }

    fn columns_of(&self, value: Avro) -> Value {
        let time = |micros: i128| match micros {
            -62_135_596_800_000_000..253_402_300_800_000_000 => json!(micros as i64),
            _ => Value::Null,
        };
        let members = |members: Vec<(String, Value)>| {
            members.into_iter().filter(|(_, value)| !value.is_null()).collect()
        };
        match (self, value) {
            (_, Avro::Null) => Value::Null,
            (_, Avro::Boolean(value)) => json!(value),
            (_, Avro::Int(value)) => json!(value),
            (_, Avro::Long(value) | Avro::TimeMicros(value)) => json!(value),
            (_, Avro::Float(value)) => double(value.into()),
            (_, Avro::Double(value)) => double(value),
            (_, Avro::Bytes(bytes) | Avro::Fixed(_, bytes)) => json!(hex::encode(bytes)),
            (_, Avro::String(text) | Avro::Enum(_, text)) => json!(text),
            (_, Avro::Date(days)) => {
                json!(Some(days).filter(|days| (-719_162..=2_932_896).contains(days)))
            }
            (_, Avro::TimeMillis(millis)) => json!(i64::from(millis) * 1000),
            (_, Avro::TimestampMillis(millis) | Avro::LocalTimestampMillis(millis)) => {
                time(i128::from(millis) * 1000)
            }
            (_, Avro::TimestampMicros(micros) | Avro::LocalTimestampMicros(micros)) => {
                time(micros.into())
            }
            (_, Avro::TimestampNanos(nanos) | Avro::LocalTimestampNanos(nanos)) => {
                time(nanos.div_euclid(1000).into())
            }
            (_, Avro::Decimal(decimal)) => {
                let digits = num_bigint::BigInt::from_signed_bytes_be(
                    &Vec::try_from(&decimal).unwrap_or_default(),
                )
                .to_string();
                json!(Some(digits).filter(|digits| digits.trim_start_matches('-').len() <= 20))
            }
            (Self::Array(item), Avro::Array(items)) => {
                items.into_iter().map(|value| item.columns_of(value)).collect()
            }
            (Self::Map(item), Avro::Map(items)) => {
                items.into_iter().map(|(key, value)| (key, item.columns_of(value))).collect()
            }
            (Self::Union(branches), Avro::Union(index, value)) => {
                let branch = &branches[index as usize];
                match branches.iter().filter(|branch| **branch != NULL).count() > 1
                    && *branch != NULL
                {
                    true => members(vec![(branch.label().to_owned(), branch.columns_of(*value))]),
                    false => branch.columns_of(*value),
                }
            }
            (Self::Record(fields), Avro::Record(values)) => members(
                fields
                    .iter()
                    .zip(values)
                    .map(|((_, field), (name, value))| (name, field.columns_of(value)))
                    .collect(),
            ),
            other => panic!("{other:?}"),
        }
    }
}
