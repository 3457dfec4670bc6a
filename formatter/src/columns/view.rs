//! Columns as a codec reads them back: in its own schema's order, whatever the file's is.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, StringArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use lakebed_protocol::Malformed;

use super::Binding;
use super::by_name::members_by_name;
use crate::leading::Leading;
use crate::shape::{Leaf, Member, Shape};

#[derive(Debug)]
pub(crate) struct View {
    nulls: Option<NullBuffer>,
    values: Values,
}

#[derive(Debug)]
// A tag of its own is quicker to match on than one that hides in a field.
#[repr(u8)]
enum Values {
    Boolean(BooleanBuffer),
    Date(ScalarBuffer<i32>),
    Long(ScalarBuffer<i64>),
    Double(ScalarBuffer<f64>),
    Decimal(ScalarBuffer<i128>),
    String(StringArray),
    Binary(BinaryArray),
    Struct(Vec<View>),
    List(OffsetBuffer<i32>, Box<View>),
    Map(OffsetBuffer<i32>, Box<MapViews>),
}

#[derive(Debug)]
struct MapViews {
    keys: View,
    values: View,
}

impl View {
    pub(crate) fn of_members(
        array: &StructArray,
        members: &[Member],
        bindings: &[Binding],
    ) -> Result<Self, Malformed> {
        let columns = members_by_name(array);
        let view = |(member, binding): (&Member, &Binding)| {
            let in_column =
                |error| Malformed::new(format_args!("column {:?}: {error}", binding.column));
            let column =
                columns.get(binding.column.as_str()).ok_or_else(|| Malformed::new("it is missing"));
            column
                .and_then(|column| Self::new(column, &member.shape, &binding.members))
                .map_err(in_column)
        };
        let members = members.iter().zip(bindings).map(view).collect::<Result<_, _>>()?;
        Ok(Self { nulls: array.nulls().cloned(), values: Values::Struct(members) })
    }

    pub(crate) fn new(
        array: &ArrayRef,
        shape: &Shape,
        bindings: &[Binding],
    ) -> Result<Self, Malformed> {
        let wrong_type = || Malformed::new(format_args!("it has the type {}", array.data_type()));
        let values = match shape {
            Shape::Leaf(leaf) => leaf_values(array, *leaf)?,
            Shape::Struct(members) | Shape::Union(members) => {
                return Self::of_members(
                    array.as_struct_opt().ok_or_else(wrong_type)?,
                    members,
                    bindings,
                );
            }
            Shape::List(item) => {
                let list = array.as_list_opt::<i32>().ok_or_else(wrong_type)?;
                Values::List(
                    list.offsets().clone(),
                    Box::new(Self::new(list.values(), item, bindings)?),
                )
            }
            Shape::Map(value) => {
                let map = array.as_map_opt().ok_or_else(wrong_type)?;
                let keys = Self::new(map.keys(), &Shape::Leaf(Leaf::String), &[])?;
                Values::Map(
                    map.offsets().clone(),
                    Box::new(MapViews { keys, values: Self::new(map.values(), value, bindings)? }),
                )
            }
        };
        Ok(Self { nulls: array.logical_nulls(), values })
    }

    #[inline]
    pub(crate) fn at(&self, row: usize) -> Cell<'_> {
        Cell { view: self, row }
    }
}

/// Another engine's rewrite may have chosen another Arrow type for the same values.
fn leaf_values(array: &ArrayRef, leaf: Leaf) -> Result<Values, Malformed> {
    let array = arrow::compute::cast(array, &leaf.data_type()).map_err(Malformed::new)?;
    Ok(match leaf {
        Leaf::Boolean => Values::Boolean(array.as_boolean().values().clone()),
        Leaf::Long | Leaf::TimeOfDay => {
            Values::Long(array.as_primitive::<Int64Type>().values().clone())
        }
        Leaf::Timestamp => {
            Values::Long(array.as_primitive::<TimestampMicrosecondType>().values().clone())
        }
        Leaf::Date => Values::Date(array.as_primitive::<Date32Type>().values().clone()),
        Leaf::Double => Values::Double(array.as_primitive::<Float64Type>().values().clone()),
        Leaf::Decimal { .. } => {
            Values::Decimal(array.as_primitive::<Decimal128Type>().values().clone())
        }
        Leaf::String | Leaf::Json => Values::String(array.as_string().clone()),
        Leaf::Binary => Values::Binary(array.as_binary().clone()),
    })
}

/// One value. Asking a null for its content is an error: somebody has changed the row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell<'a> {
    view: &'a View,
    row: usize,
}

#[cold]
fn missing() -> Malformed {
    Malformed::new("a value that the message needs is null")
}

macro_rules! get {
    ($cell:ident, $pattern:pat => $value:expr) => {
        match &$cell.view.values {
            $pattern if !$cell.is_null() => Ok($value),
            _ => Err(missing()),
        }
    };
}

impl<'a> Cell<'a> {
    #[inline]
    pub(crate) fn is_null(self) -> bool {
        self.view.nulls.as_ref().is_some_and(|nulls| nulls.is_null(self.row))
    }

    #[inline]
    pub(crate) fn boolean(self) -> Result<bool, Malformed> {
        get!(self, Values::Boolean(values) => values.value(self.row))
    }

    #[inline]
    pub(crate) fn long(self) -> Result<i64, Malformed> {
        get!(self, Values::Long(values) => values[self.row])
    }

    #[inline]
    pub(crate) fn date(self) -> Result<i32, Malformed> {
        get!(self, Values::Date(values) => values[self.row])
    }

    #[inline]
    pub(crate) fn double(self) -> Result<f64, Malformed> {
        get!(self, Values::Double(values) => values[self.row])
    }

    #[inline]
    pub(crate) fn decimal(self) -> Result<i128, Malformed> {
        get!(self, Values::Decimal(values) => values[self.row])
    }

    #[inline]
    pub(crate) fn string(self) -> Result<&'a str, Malformed> {
        get!(self, Values::String(values) => values.value(self.row))
    }

    /// Gives what [`Self::string`] does, for a caller that only copies it.
    #[inline(always)]
    pub(crate) fn string_to_copy(self) -> Result<Leading<'a>, Malformed> {
        let values = get!(self, Values::String(values) => values)?;
        let Range { start, end } = self.inner_rows(values.offsets());
        Ok(Leading::new(&values.value_data()[start..], end - start))
    }

    #[inline]
    pub(crate) fn binary(self) -> Result<&'a [u8], Malformed> {
        get!(self, Values::Binary(values) => values.value(self.row))
    }

    #[inline]
    pub(crate) fn member(self, index: usize) -> Result<Self, Malformed> {
        get!(self, Values::Struct(members) => members[index].at(self.row))
    }

    #[inline]
    pub(crate) fn members(self) -> Result<impl Iterator<Item = Self> + use<'a>, Malformed> {
        get!(self, Values::Struct(members) => members.iter().map(move |member| member.at(self.row)))
    }

    /// The one member of a union that is set, with its index.
    pub(crate) fn chosen_member(self) -> Result<(usize, Self), Malformed> {
        let members = get!(self, Values::Struct(members) => members)?;
        let mut cells = members.iter().map(|member| member.at(self.row)).enumerate();
        cells.find(|(_, cell)| !cell.is_null()).ok_or_else(missing)
    }

    #[inline]
    pub(crate) fn items(self) -> Result<impl ExactSizeIterator<Item = Self> + use<'a>, Malformed> {
        get!(self, Values::List(offsets, items) => self.inner_rows(offsets).map(|row| items.at(row)))
    }

    /// A map's keys and values.
    pub(crate) fn entries(
        self,
    ) -> Result<impl ExactSizeIterator<Item = (Self, Self)> + use<'a>, Malformed> {
        get!(self, Values::Map(offsets, views) => {
            self.inner_rows(offsets).map(|row| (views.keys.at(row), views.values.at(row)))
        })
    }

    /// One key and value of a map.
    pub(crate) fn entry(self, index: usize) -> Result<(Self, Self), Malformed> {
        let (offsets, views) = get!(self, Values::Map(offsets, views) => (offsets, views))?;
        let row = self.inner_rows(offsets).nth(index).ok_or_else(missing)?;
        Ok((views.keys.at(row), views.values.at(row)))
    }

    #[inline(always)]
    fn inner_rows(self, offsets: &OffsetBuffer<i32>) -> Range<usize> {
        offsets[self.row] as usize..offsets[self.row + 1] as usize
    }
}
