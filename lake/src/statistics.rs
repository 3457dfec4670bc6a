//! The statistics by which engines skip a file. A bound that some engine could misread is left
//! out, since a missing bound only costs time and a wrong one loses rows.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{max, max_string, min, min_string};
use arrow::datatypes::{
    ArrowNumericType, DataType, Date32Type, Fields, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use chrono::{DateTime, SecondsFormat};
use serde_json::{Value, json};

/// Engines look at the first 32 columns, counting those in structs.
const COLUMNS: usize = 32;
const MAX_TEXT_BYTES: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Statistics {
    rows: usize,
    columns: Vec<ColumnStatistics>,
}

#[derive(Debug)]
struct ColumnStatistics {
    path: Vec<String>,
    nulls: usize,
    bounds: Option<(Bound, Bound)>,
    has_usable_bounds: bool,
}

#[derive(Clone, Debug, PartialEq, PartialOrd)]
enum Bound {
    Integer(i64),
    Double(f64),
    Date(i32),
    Timestamp(i64),
    Text(String),
}

impl Statistics {
    pub(crate) fn add(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows();
        self.add_columns(batch.schema_ref().fields(), batch.columns(), &[], &mut 0);
    }

    fn add_columns(
        &mut self,
        fields: &Fields,
        arrays: &[ArrayRef],
        parent: &[String],
        next: &mut usize,
    ) {
        for (field, array) in fields.iter().zip(arrays) {
            if *next == COLUMNS {
                return;
            }
            let path = [parent, std::slice::from_ref(field.name())].concat();
            if let Some(members) = array.as_struct_opt() {
                self.add_columns(members.fields(), members.columns(), &path, next);
                continue;
            }
            if *next == self.columns.len() {
                self.columns.push(ColumnStatistics {
                    path,
                    nulls: 0,
                    bounds: None,
                    has_usable_bounds: true,
                });
            }
            self.columns[*next].add(array);
            *next += 1;
        }
    }

    pub(crate) fn to_json(&self) -> String {
        let mut json =
            json!({"numRecords": self.rows, "minValues": {}, "maxValues": {}, "nullCount": {}});
        for column in &self.columns {
            let mut set = |part: &str, value: Value| {
                *column.path.iter().fold(&mut json[part], |json, name| &mut json[name]) = value;
            };
            set("nullCount", column.nulls.into());
            let bounds = column.bounds.as_ref().filter(|_| column.has_usable_bounds);
            if let Some((low, high)) =
                bounds.and_then(|(low, high)| low.to_json(0).zip(high.to_json(999)))
            {
                set("minValues", low);
                set("maxValues", high);
            }
        }
        json.to_string()
    }
}

impl ColumnStatistics {
    fn add(&mut self, array: &ArrayRef) {
        self.nulls += array.null_count();
        if array.null_count() == array.len() || !self.has_usable_bounds {
            return;
        }
        let Some((low, high)) = bounds(array) else {
            self.has_usable_bounds = false;
            return;
        };
        let known = self.bounds.get_or_insert_with(|| (low.clone(), high.clone()));
        if low < known.0 {
            known.0 = low;
        }
        if high > known.1 {
            known.1 = high;
        }
    }
}

/// Decimals have none: some engines read statistics as doubles.
fn bounds(array: &ArrayRef) -> Option<(Bound, Bound)> {
    fn of<T: ArrowNumericType>(
        array: &ArrayRef,
        bound: impl Fn(T::Native) -> Option<Bound>,
    ) -> Option<(Bound, Bound)> {
        let array = array.as_primitive::<T>();
        bound(min(array)?).zip(bound(max(array)?))
    }
    match array.data_type() {
        DataType::Int32 => of::<Int32Type>(array, |value| Some(Bound::Integer(value.into()))),
        DataType::Int64 => of::<Int64Type>(array, |value| Some(Bound::Integer(value))),
        // Engines disagree on where NaN sorts, and on whether the two zeros are equal.
        DataType::Float64 => {
            of::<Float64Type>(array, |value| value.is_normal().then_some(Bound::Double(value)))
        }
        DataType::Date32 => of::<Date32Type>(array, |days| Some(Bound::Date(days))),
        DataType::Timestamp(..) => {
            of::<TimestampMicrosecondType>(array, |micros| Some(Bound::Timestamp(micros)))
        }
        DataType::Utf8 => {
            let bound = |text: Option<&str>| {
                text.filter(|text| text.len() <= MAX_TEXT_BYTES)
                    .map(|text| Bound::Text(text.to_owned()))
            };
            bound(min_string(array.as_string::<i32>()))
                .zip(bound(max_string(array.as_string::<i32>())))
        }
        _ => None,
    }
}

impl Bound {
    /// Delta keeps times to the millisecond: `round_up_micros` makes an upper bound of one.
    fn to_json(&self, round_up_micros: i64) -> Option<Value> {
        Some(match self {
            Self::Integer(value) => json!(value),
            Self::Double(value) => json!(value),
            Self::Text(text) => json!(text),
            Self::Date(days) => json!(
                DateTime::from_timestamp(i64::from(*days) * 86_400, 0)?.date_naive().to_string()
            ),
            Self::Timestamp(micros) => {
                let time = DateTime::from_timestamp_millis(
                    micros.checked_add(round_up_micros)?.div_euclid(1000),
                )?;
                json!(
                    Some(time.to_rfc3339_opts(SecondsFormat::Millis, true))
                        .filter(|text| !text.starts_with('+'))?
                )
            }
        })
    }
}
