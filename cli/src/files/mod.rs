//! Files of records, each of which becomes one Avro value.

mod avro_file;
mod avro_schema;
mod cell;
mod csv;
mod csv_layout;
mod encoder;
mod inference;
mod input;
mod json_lines;
mod lines;
mod numbers;
mod parquet_file;
mod spelling;
#[cfg(test)]
mod tests;
mod text_file;
mod times;

pub(crate) use avro_schema::{AvroSchema, take_bytes, take_long};
pub(crate) use cell::field_name;
use indicatif::ProgressBar;
pub(crate) use input::{Format, Input};
pub(crate) use lines::read_whole;
pub(crate) use text_file::{Target, TextFlags};

use crate::Result;

/// Is handed each value in turn.
pub(crate) type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Values of one schema, yet to be read. An error says where it arose.
pub(crate) struct Records {
    pub(crate) schema: AvroSchema,
    pub(crate) read: Box<dyn FnOnce(Take) -> Result<()> + Send>,
}

/// Text files are looked through, and share a schema. The others are opened one by one.
pub(crate) fn open(
    inputs: Vec<Input>,
    format: Option<Format>,
    flags: TextFlags,
    target: Target,
    progress: ProgressBar,
) -> Result<Box<dyn Iterator<Item = Result<Records>> + Send>> {
    let with_format = |input: Input| Ok((input.format(format)?, input));
    let inputs = inputs.into_iter().map(with_format).collect::<Result<Vec<_>>>()?;
    let is_text = |(format, _): &(Format, _)| matches!(format, Format::Csv | Format::Jsonl);
    if inputs.iter().all(is_text) {
        return Ok(Box::new([Ok(text_file::open(inputs, flags, target, progress)?)].into_iter()));
    }
    if inputs.iter().any(is_text) {
        return Err("send Avro and Parquet files apart from text files".into());
    }
    if target.is_given {
        return Err(
            "Avro and Parquet files have their own schema, so --schema does not apply".into()
        );
    }
    Ok(Box::new(inputs.into_iter().map(move |(format, input)| {
        let name = input.name.clone();
        let Records { schema, read } = match format {
            Format::Avro => avro_file::open(input, &progress),
            _ => parquet_file::open(input, &progress),
        }
        .map_err(within(&name))?;
        Ok(Records { schema, read: Box::new(move |take| read(take).map_err(within(name))) })
    })))
}

/// Says in an error where it arose.
pub(crate) fn within<E: std::fmt::Display>(
    place: impl std::fmt::Display,
) -> impl FnOnce(E) -> crate::Error {
    move |error| format!("{place}: {error}").into()
}
