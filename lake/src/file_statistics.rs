//! The statistics by which engines skip a file. A bound that some engine could misread is left
//! out, since a missing bound only costs time and a wrong one loses rows.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Fields, Float64Type};
use chrono::{DateTime, SecondsFormat};
use lakebed_protocol::column;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics as Footer;
use serde_json::{Value, json};

/// Engines look at the first 32 columns, counting those in structs.
const COLUMNS: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Statistics {
    rows: usize,
    /// The nulls of `__error` are stated even in a wide table, so that the log counts its errors.
    rows_without_error: Option<usize>,
    columns: Vec<ColumnStatistics>,
}

#[derive(Debug)]
struct ColumnStatistics {
    path: Vec<String>,
    data_type: DataType,
    nulls: usize,
    /// The bounds of each batch that has a double. Those of other types are in the file's footer.
    doubles: Vec<Option<Bounds>>,
}

/// The least and the greatest of some values.
#[derive(Clone, Debug)]
struct Bounds {
    min: Bound,
    max: Bound,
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
        if let Some(errors) = batch.column_by_name(column::ERROR) {
            *self.rows_without_error.get_or_insert(0) += errors.null_count();
        }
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
                    data_type: array.data_type().clone(),
                    nulls: 0,
                    doubles: Vec::new(),
                });
            }
            self.columns[*next].add(array);
            *next += 1;
        }
    }

    pub(crate) fn to_json(&self, groups: &[RowGroupMetaData]) -> String {
        let mut json =
            json!({"numRecords": self.rows, "minValues": {}, "maxValues": {}, "nullCount": {}});
        for column in &self.columns {
            let mut set = |part: &str, value: Value| {
                *column.path.iter().fold(&mut json[part], |json, name| &mut json[name]) = value;
            };
            set("nullCount", column.nulls.into());
            if let Some(Bounds { min, max }) = column.bounds(groups)
                && let Some(min) = min.to_json(0)
                && let Some(max) = max.to_json(999)
            {
                set("minValues", min);
                set("maxValues", max);
            }
        }
        if let Some(nulls) = self.rows_without_error {
            json["nullCount"][column::ERROR] = nulls.into();
        }
        json.to_string()
    }
}

impl ColumnStatistics {
    fn add(&mut self, array: &ArrayRef) {
        self.nulls += array.null_count();
        let Some(doubles) = array.as_primitive_opt::<Float64Type>() else { return };
        // Engines disagree on where NaN sorts, and on whether the two zeros are equal.
        let bound = |value: f64| value.is_normal().then_some(Bound::Double(value));
        let bounds = |(min, max)| Some(Bounds { min: bound(min)?, max: bound(max)? });
        self.doubles.extend(min(doubles).zip(max(doubles)).map(bounds));
    }

    /// Returns `None` if there is no value, or if some part of the file has no usable bounds.
    fn bounds(&self, groups: &[RowGroupMetaData]) -> Option<Bounds> {
        let mut parts = self.doubles.clone();
        for group in groups.iter().filter(|_| self.data_type != DataType::Float64) {
            let is_own = |chunk: &&ColumnChunkMetaData| chunk.column_path().parts() == self.path;
            let footer = group.columns().iter().find(is_own)?.statistics()?;
            if footer.null_count_opt() != Some(group.num_rows() as u64) {
                parts.push(self.bounds_in(footer));
            }
        }
        let join = |a: Bounds, b: Bounds| Bounds {
            min: if b.min < a.min { b.min } else { a.min },
            max: if b.max > a.max { b.max } else { a.max },
        };
        parts.into_iter().collect::<Option<Vec<_>>>()?.into_iter().reduce(join)
    }

    /// Returns `None` where engines could misread the bounds. So a text that the footer has cut
    /// short gives none, and decimals have none, since some engines read statistics as doubles.
    fn bounds_in(&self, footer: &Footer) -> Option<Bounds> {
        let bound = |plain: &[u8]| {
            let int = || plain.try_into().ok().map(i32::from_le_bytes);
            let long = || plain.try_into().ok().map(i64::from_le_bytes);
            match self.data_type {
                DataType::Int32 => Some(Bound::Integer(int()?.into())),
                DataType::Int64 => Some(Bound::Integer(long()?)),
                DataType::Date32 => Some(Bound::Date(int()?)),
                DataType::Timestamp(..) => Some(Bound::Timestamp(long()?)),
                DataType::Utf8 => Some(Bound::Text(str::from_utf8(plain).ok()?.to_owned())),
                _ => None,
            }
        };
        let min = footer.min_bytes_opt().filter(|_| footer.min_is_exact())?;
        let max = footer.max_bytes_opt().filter(|_| footer.max_is_exact())?;
        Some(Bounds { min: bound(min)?, max: bound(max)? })
    }
}

impl Bound {
    /// Delta keeps times to the millisecond. An upper bound must be rounded up, by a
    /// `round_up_micros` of 999, or engines would skip the rows of its last millisecond.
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Date32Array, Float64Array, Int64Array, StringArray};
    use parquet::file::properties::{EnabledStatistics, WriterProperties};

    use super::*;
    use crate::encoding::{ParquetFile, ROW_GROUP_ROWS};

    #[test]
    fn bounds_cover_every_row_group_or_are_left_out() {
        let batch = |rows: usize, long: Option<i64>, text: &str, double: f64| {
            let texts = |text| Arc::new(StringArray::from(vec![text; rows])) as ArrayRef;
            let columns: [(_, ArrayRef); 6] = [
                ("long", Arc::new(Int64Array::from(vec![long; rows]))),
                ("day", Arc::new(Date32Array::from(vec![long.map(|days| days as i32); rows]))),
                ("short", texts(&text[..1])),
                ("once_long", texts(text)),
                ("double", Arc::new(Float64Array::from(vec![rows as f64; rows]))),
                ("once_nan", Arc::new(Float64Array::from(vec![double; rows]))),
            ];
            let columns = columns.map(|(name, array)| (name, array, true));
            RecordBatch::try_from_iter_with_nullable(columns).unwrap()
        };
        let batches = [
            batch(ROW_GROUP_ROWS, Some(3), "m", 1.0),
            batch(ROW_GROUP_ROWS, None, "a", 2.0),
            batch(1, Some(-1), &"z".repeat(65), f64::NAN),
        ];
        let properties =
            WriterProperties::builder().set_statistics_enabled(EnabledStatistics::Chunk);
        let mut file = ParquetFile::new(batches[0].schema(), properties.build()).unwrap();
        let mut statistics = Statistics::default();
        for batch in &batches {
            statistics.add(batch);
            file.write(batch).unwrap();
        }
        file.write_checksums().unwrap();
        assert_eq!(file.row_groups().len(), 3);

        let found: Value = serde_json::from_str(&statistics.to_json(file.row_groups())).unwrap();
        let least = json!({"long": -1, "day": "1969-12-31", "short": "a", "double": 1.0});
        let greatest = json!({"long": 3, "day": "1970-01-04", "short": "z", "double": 262_144.0});
        assert_eq!((&found["minValues"], &found["maxValues"]), (&least, &greatest));
        assert_eq!(found["nullCount"]["long"], ROW_GROUP_ROWS);
    }
}
