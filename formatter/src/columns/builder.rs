//! Column buffers that every codec decodes straight into.
//!
//! Unlike Arrow's builders, they can take back a half-written row. A struct's members are padded
//! with nulls only when they are next written, so a column that a schema lacks costs nothing.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array,
    Int64Array, ListArray, MapArray, StringArray, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Fields};
use arrow::error::ArrowError;

use super::siblings::{self, Siblings};
use super::validity::Validity;
use super::{Binding, Column};
use crate::shape::{Leaf, Shape};

/// The keys of a map with up to this many entries are first told apart without being sorted.
const FEW_ENTRIES: usize = 16;

#[derive(Debug)]
pub(crate) struct Builder {
    pub(super) validity: Validity,
    pub(super) values: Values,
    /// How many buffers one value fills, at most.
    width: usize,
    /// Whether this is a struct in which some field has several columns.
    has_siblings: bool,
}

#[derive(Debug)]
// A tag of its own is quicker to match on than one that hides in a field.
#[repr(u8)]
pub(super) enum Values {
    Boolean(Vec<bool>),
    Date(Vec<i32>),
    Long(Vec<i64>, Leaf),
    Double(Vec<f64>),
    Decimal(Vec<i128>, DataType),
    Bytes(ByteValues, Leaf),
    Struct(Vec<Builder>, Fields),
    List(Offsets, Box<Builder>),
    Map(Box<MapValues>),
}

#[derive(Debug)]
pub(super) struct Offsets(pub(super) Vec<i32>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    fn end(&self) -> usize {
        self.0.last().map_or(0, |end| *end as usize)
    }

    /// The inner values of one outer one.
    pub(super) fn range(&self, index: usize) -> Range<usize> {
        self.0[index] as usize..self.0[index + 1] as usize
    }

    /// Returns how many inner values the `length` outer ones have.
    fn resize(&mut self, length: usize) -> usize {
        self.0.resize(length + 1, self.end() as i32);
        self.end()
    }

    fn finish(&mut self) -> OffsetBuffer<i32> {
        let offsets = take_buffer(&mut self.0);
        self.0.push(0);
        OffsetBuffer::new(offsets.into())
    }
}

#[derive(Debug, Default)]
pub(super) struct ByteValues {
    offsets: Offsets,
    bytes: Vec<u8>,
}

impl ByteValues {
    #[inline]
    pub(super) fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.offsets.0.push(self.bytes.len() as i32);
    }

    pub(super) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets.range(index)]
    }

    fn resize(&mut self, length: usize) {
        self.bytes.truncate(self.offsets.resize(length));
    }
}

#[derive(Debug)]
pub(super) struct MapValues {
    pub(super) offsets: Offsets,
    pub(super) keys: ByteValues,
    pub(super) values: Builder,
    /// For each entry, false if a later one of its map has the same key.
    pub(super) is_kept: Vec<bool>,
}

impl Builder {
    pub(crate) fn new(shape: &Shape<Column>) -> Self {
        let values = match shape {
            Shape::Leaf(Leaf::Boolean) => Values::Boolean(Vec::new()),
            Shape::Leaf(Leaf::Date) => Values::Date(Vec::new()),
            Shape::Leaf(Leaf::Double) => Values::Double(Vec::new()),
            Shape::Leaf(leaf @ (Leaf::Long | Leaf::TimeOfDay | Leaf::Timestamp)) => {
                Values::Long(Vec::new(), *leaf)
            }
            Shape::Leaf(leaf @ Leaf::Decimal { .. }) => {
                Values::Decimal(Vec::new(), leaf.data_type())
            }
            Shape::Leaf(leaf @ (Leaf::String | Leaf::Binary | Leaf::Json)) => {
                Values::Bytes(ByteValues::default(), *leaf)
            }
            Shape::Struct(columns) | Shape::Union(columns) => return Self::of_struct(columns),
            Shape::List(item) => Values::List(Offsets::default(), Box::new(Self::new(item))),
            Shape::Map(value) => Values::Map(Box::new(MapValues {
                offsets: Offsets::default(),
                keys: ByteValues::default(),
                values: Self::new(value),
                is_kept: Vec::new(),
            })),
        };
        Self { validity: Validity::default(), values, width: 1, has_siblings: false }
    }

    pub(crate) fn of_struct(columns: &[Column]) -> Self {
        let members: Vec<_> = columns.iter().map(|column| Self::new(&column.shape)).collect();
        let width = 1 + members.iter().map(|member| member.width).sum::<usize>();
        let values = Values::Struct(members, super::struct_fields(columns));
        let has_siblings = siblings::are_among(columns);
        Self { validity: Validity::default(), values, width, has_siblings }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.validity.len()
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// Drops all that was written after the first `length` values, finished or not.
    pub(crate) fn truncate(&mut self, length: usize) {
        let length = length.min(self.len());
        self.validity.truncate(length);
        self.resize_values(length);
        match &mut self.values {
            Values::Struct(members, _) => {
                members.iter_mut().for_each(|member| member.truncate(length))
            }
            Values::List(offsets, items) => items.truncate(offsets.end()),
            Values::Map(map) => {
                map.keys.resize(map.offsets.end());
                map.is_kept.truncate(map.offsets.end());
                map.values.truncate(map.offsets.end());
            }
            _ => {}
        }
    }

    /// Adds nulls until there are `length` values.
    #[inline]
    pub(crate) fn pad(&mut self, length: usize) {
        if length > self.len() {
            self.validity.append_nulls(length - self.len());
            self.resize_values(length);
        }
    }

    #[cold]
    pub(super) fn bring_to(&mut self, length: usize) {
        if self.len() > length { self.truncate(length) } else { self.pad(length) }
    }

    fn resize_values(&mut self, length: usize) {
        match &mut self.values {
            Values::Boolean(values) => values.resize(length, false),
            Values::Date(values) => values.resize(length, 0),
            Values::Long(values, _) => values.resize(length, 0),
            Values::Double(values) => values.resize(length, 0.0),
            Values::Decimal(values, _) => values.resize(length, 0),
            Values::Bytes(values, _) => values.resize(length),
            Values::Struct(..) => {}
            Values::List(offsets, _) => drop(offsets.resize(length)),
            Values::Map(map) => drop(map.offsets.resize(length)),
        }
    }

    /// Takes a struct's members, and leaves it empty.
    pub(crate) fn finish_members(&mut self) -> Result<Vec<ArrayRef>, ArrowError> {
        let length = self.len();
        self.validity.finish();
        let Values::Struct(members, _) = &mut self.values else { wrong_type() };
        finish_padded(members, length)
    }

    pub(crate) fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let length = self.len();
        let nulls = self.validity.finish();
        Ok(match &mut self.values {
            Values::Boolean(values) => {
                Arc::new(BooleanArray::new(take_buffer(values).into(), nulls))
            }
            Values::Date(values) => Arc::new(Date32Array::new(take_buffer(values).into(), nulls)),
            Values::Long(values, Leaf::Timestamp) => Arc::new(
                TimestampMicrosecondArray::new(take_buffer(values).into(), nulls)
                    .with_timezone("UTC"),
            ),
            Values::Long(values, _) => Arc::new(Int64Array::new(take_buffer(values).into(), nulls)),
            Values::Double(values) => {
                Arc::new(Float64Array::new(take_buffer(values).into(), nulls))
            }
            Values::Decimal(values, data_type) => Arc::new(
                Decimal128Array::new(take_buffer(values).into(), nulls)
                    .with_data_type(data_type.clone()),
            ),
            Values::Bytes(ByteValues { offsets, bytes }, Leaf::Binary) => {
                Arc::new(BinaryArray::try_new(offsets.finish(), take_buffer(bytes).into(), nulls)?)
            }
            Values::Bytes(ByteValues { offsets, bytes }, _) => {
                Arc::new(StringArray::try_new(offsets.finish(), take_buffer(bytes).into(), nulls)?)
            }
            Values::Struct(members, fields) => Arc::new(StructArray::try_new(
                fields.clone(),
                finish_padded(members, length)?,
                nulls,
            )?),
            Values::List(offsets, items) => {
                let items = items.finish()?;
                let field = super::list_item(items.data_type().clone());
                Arc::new(ListArray::try_new(field, offsets.finish(), items, nulls)?)
            }
            Values::Map(map) => {
                let (offsets, entries) = map.finish()?;
                let field = super::map_entries(entries.column(1).data_type().clone());
                Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?)
            }
        })
    }
}

/// Takes a buffer, and leaves one that the next batch will hardly have to grow.
fn take_buffer<T>(buffer: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(buffer, Vec::with_capacity(buffer.len() + buffer.len() / 8))
}

fn finish_padded(members: &mut [Builder], length: usize) -> Result<Vec<ArrayRef>, ArrowError> {
    members.iter_mut().for_each(|member| member.pad(length));
    members.iter_mut().map(Builder::finish).collect()
}

impl MapValues {
    /// Ends a map. Returns false if it repeats a key, of which the last value is kept.
    pub(super) fn end(&mut self) -> bool {
        let entries = self.offsets.end()..self.values.len();
        self.offsets.0.push(entries.end as i32);
        self.is_kept.resize(entries.end, true);
        if entries.len() <= FEW_ENTRIES && self.surely_differ(entries.clone()) {
            return true;
        }
        let mut order: Vec<_> = entries.collect();
        order.sort_by_key(|&index| self.keys.get(index));
        let mut is_unique = true;
        for pair in order.windows(2).filter(|pair| self.keys.get(pair[0]) == self.keys.get(pair[1]))
        {
            self.is_kept[pair[0]] = false;
            is_unique = false;
        }
        is_unique
    }

    /// Whether no two of a few keys have the same length and the same first and last bytes.
    fn surely_differ(&self, entries: Range<usize>) -> bool {
        let mut marks = [(0, None, None); FEW_ENTRIES];
        entries.enumerate().all(|(seen, entry)| {
            let key = self.keys.get(entry);
            marks[seen] = (key.len(), key.first().copied(), key.last().copied());
            !marks[..seen].contains(&marks[seen])
        })
    }

    fn finish(&mut self) -> Result<(OffsetBuffer<i32>, StructArray), ArrowError> {
        let ByteValues { mut offsets, bytes } = std::mem::take(&mut self.keys);
        let keys: ArrayRef = Arc::new(StringArray::try_new(offsets.finish(), bytes.into(), None)?);
        let values = self.values.finish()?;
        let fields = super::map_entry_fields(values.data_type().clone());
        let mut offsets = self.offsets.finish();
        let mut columns = vec![keys, values];
        let is_kept = std::mem::take(&mut self.is_kept);
        if is_kept.contains(&false) {
            let kept = |map: &[i32]| {
                is_kept[map[0] as usize..map[1] as usize].iter().filter(|kept| **kept).count()
            };
            offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(kept));
            let mask = BooleanArray::from(is_kept);
            columns = columns
                .iter()
                .map(|column| arrow::compute::filter(column, &mask))
                .collect::<Result<_, _>>()?;
        }
        Ok((offsets, StructArray::try_new(fields, columns, None)?))
    }
}

/// Where each member of a schema's struct is among the builder's.
#[derive(Debug)]
pub(crate) struct Route {
    index: usize,
    members: Vec<Route>,
    siblings: Siblings,
}

impl Route {
    /// Returns `None` if `columns` lacks one that `bindings` name.
    pub(crate) fn to_members(columns: &[Column], bindings: &[Binding]) -> Option<Vec<Self>> {
        let by_name: HashMap<_, _> =
            columns.iter().enumerate().map(|(index, column)| (&column.name, index)).collect();
        let bound = bindings.iter().map(|binding| by_name.get(&binding.column).copied());
        let bound: Vec<_> = bound.collect::<Option<_>>()?;
        let route = |((binding, &index), siblings): ((&Binding, &usize), Siblings)| {
            let members = Self::to_members(columns[index].shape.members(), &binding.members)?;
            Some(Self { index, members, siblings })
        };
        bindings.iter().zip(&bound).zip(siblings::find(columns, &bound)).map(route).collect()
    }
}

/// Where one value is written. A codec writes exactly one, of the shape that it declared.
pub(crate) struct Sink<'a> {
    builder: &'a mut Builder,
    members: &'a [Route],
}

#[cold]
fn wrong_type() -> ! {
    unreachable!("a codec wrote a value of another type than its shape has")
}

macro_rules! push {
    ($sink:ident, $variant:ident, $value:expr) => {{
        let Values::$variant(values, ..) = &mut $sink.builder.values else { wrong_type() };
        values.push($value);
        $sink.builder.validity.append_non_null();
    }};
}

impl<'a> Sink<'a> {
    pub(crate) fn new(builder: &'a mut Builder, members: &'a [Route]) -> Self {
        Self { builder, members }
    }

    pub(crate) fn null(self) {
        self.builder.pad(self.builder.len() + 1);
    }

    #[inline]
    pub(crate) fn boolean(self, value: bool) {
        push!(self, Boolean, value)
    }

    /// Writes a long, a time of day or a timestamp.
    #[inline(always)]
    pub(crate) fn long(self, value: i64) {
        push!(self, Long, value)
    }

    #[inline]
    pub(crate) fn date(self, days: i32) {
        push!(self, Date, days)
    }

    #[inline]
    pub(crate) fn double(self, value: f64) {
        push!(self, Double, value)
    }

    #[inline]
    pub(crate) fn decimal(self, unscaled: i128) {
        push!(self, Decimal, unscaled)
    }

    #[inline]
    pub(crate) fn string(self, value: &str) {
        self.binary(value.as_bytes());
    }

    #[inline]
    pub(crate) fn binary(self, value: &[u8]) {
        push!(self, Bytes, value)
    }

    /// A member of the struct being written. Writing it again replaces it; leaving it out is null.
    #[inline(always)]
    pub(crate) fn member(&mut self, index: usize) -> Sink<'_> {
        let row = self.builder.len();
        let route = &self.members[index];
        let Values::Struct(members, _) = &mut self.builder.values else { wrong_type() };
        let builder = &mut members[route.index];
        if builder.len() != row {
            builder.bring_to(row);
        }
        Sink { builder, members: &route.members }
    }

    /// Whether a member of the struct being written has been written.
    #[inline]
    pub(crate) fn has_member(&self, index: usize) -> bool {
        let Values::Struct(members, _) = &self.builder.values else { wrong_type() };
        members[self.members[index].index].len() > self.builder.len()
    }

    /// The column of JSON text that a member of the struct being written has beside its own.
    #[inline]
    pub(crate) fn json_sibling(&mut self, index: usize) -> Option<Sink<'_>> {
        let sibling = self.members[index].siblings.json_text?;
        let row = self.builder.len();
        let Values::Struct(members, _) = &mut self.builder.values else { wrong_type() };
        let builder = &mut members[sibling];
        builder.bring_to(row);
        Some(Sink { builder, members: &[] })
    }

    #[inline]
    pub(crate) fn end_struct(mut self) {
        if self.builder.has_siblings {
            self.fill_siblings();
        }
        self.builder.validity.append_non_null();
    }

    fn fill_siblings(&mut self) {
        let row = self.builder.len();
        let Values::Struct(members, _) = &mut self.builder.values else { wrong_type() };
        for route in self.members {
            for &sibling in &route.siblings.numbers {
                if let Ok([from, to]) = members.get_disjoint_mut([route.index, sibling]) {
                    siblings::fill(from, row, to);
                }
            }
        }
    }

    /// How many buffers each item of this list or map fills.
    pub(crate) fn item_width(&self) -> usize {
        match &self.builder.values {
            Values::List(_, items) => items.width,
            Values::Map(map) => 1 + map.values.width,
            _ => wrong_type(),
        }
    }

    #[inline]
    pub(crate) fn item(&mut self) -> Sink<'_> {
        let Values::List(_, builder) = &mut self.builder.values else { wrong_type() };
        Sink { builder, members: self.members }
    }

    pub(crate) fn end_list(self) {
        let Values::List(offsets, items) = &mut self.builder.values else { wrong_type() };
        offsets.0.push(items.len() as i32);
        self.builder.validity.append_non_null();
    }

    #[inline]
    pub(crate) fn entry(&mut self, key: &str) -> Sink<'_> {
        let Values::Map(map) = &mut self.builder.values else { wrong_type() };
        map.keys.push(key.as_bytes());
        Sink { builder: &mut map.values, members: self.members }
    }

    /// Returns false if the map repeats a key, and so has lost a value.
    #[must_use]
    pub(crate) fn end_map(self) -> bool {
        let Values::Map(map) = &mut self.builder.values else { wrong_type() };
        self.builder.validity.append_non_null();
        map.end()
    }
}
