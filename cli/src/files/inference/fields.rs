//! What has been seen of columns, as Avro fields and as warnings.

use serde_json::{Value, json};

use super::{Column, Kind};
use crate::files::cell::field_name;
use crate::files::spelling::Spelling;

impl Column {
    /// The Avro fields of its members, each with what the user should know of it.
    pub(in crate::files) fn fields(
        &self,
        spelling: &Spelling,
        records: &mut usize,
    ) -> Vec<(Value, Vec<String>)> {
        let field = |(name, column): &(String, Self)| {
            let mut warnings = Vec::new();
            let kind = column.avro_type(name, spelling, records, &mut warnings);
            (json!({"name": field_name(name), "type": ["null", kind], "default": null}), warnings)
        };
        self.members.iter().map(field).collect()
    }

    /// `records` counts those that have been named.
    fn avro_type(
        &self,
        name: &str,
        spelling: &Spelling,
        records: &mut usize,
        warnings: &mut Vec<String>,
    ) -> Value {
        let is_time = self.kinds.iter().any(|(kind, _)| kind.is_time());
        let reading = if is_time { spelling.is_day_first } else { spelling.has_decimal_comma };
        let reading = reading.unwrap_or(self.kinds[0].0 == Kind::Text);
        let (kind, cause) = &self.kinds[usize::from(reading)];
        if let Some((first, Some(disguise))) = &self.first {
            warnings.extend(disguise.warning(name).map(|warning| first.says(&warning)));
        }
        match (kind, &self.item) {
            (Kind::Long | Kind::WideLong, _) => json!("long"),
            (Kind::Double, _) => json!("double"),
            (Kind::Boolean, _) => json!("boolean"),
            (Kind::Date, _) => json!({"type": "int", "logicalType": "date"}),
            (Kind::Micros, _) => json!({"type": "long", "logicalType": "timestamp-micros"}),
            (Kind::Nanos, _) if !self.has_far_time => {
                json!({"type": "long", "logicalType": "timestamp-nanos"})
            }
            (Kind::List, Some(item)) => {
                json!({"type": "array", "items": ["null", item.avro_type(name, spelling, records, warnings)]})
            }
            (Kind::Record, _) if !self.members.is_empty() => {
                *records += 1;
                let name = format!("Record{records}");
                let (fields, inner): (Vec<_>, Vec<_>) =
                    self.fields(spelling, records).into_iter().unzip();
                warnings.extend(inner.concat());
                json!({"type": "record", "name": name, "fields": fields})
            }
            _ => {
                warnings.extend(cause.iter().filter(|_| self.typed >= self.untyped).map(|cause| {
                    cause.says(&format!(
                        "makes the column {name:?} text, though most of it is not; see --null and --schema"
                    ))
                }));
                json!("string")
            }
        }
    }

    /// For the member that has this name as a field, if that is text.
    pub(in crate::files) fn null_word_warning(&self, field: &str) -> Option<String> {
        let is_it = |name: &str| field_name(name).to_lowercase() == field.to_lowercase();
        let (name, column) = self.members.iter().find(|(name, _)| is_it(name))?;
        Some(column.null_word.as_ref()?.says(&format!(
            "is read as null in the text column {name:?}; if it is text, such as Namibia's code, \
             give --null ''"
        )))
    }
}
