//! The forms of a query's answer, and those of them that are text: a table, CSV, JSON and cells.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch, StringArray};
use arrow::datatypes::{FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use bytes::Bytes;
use datafusion::execution::SendableRecordBatchStream;
use futures::stream::{self, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Pages, columnar};
use crate::Result;

/// A table's columns are as wide as their content, so a long answer is drawn in pages.
const PAGE_ROWS: usize = 1000;
/// A page of large rows ends at this size.
const PAGE_BYTES: usize = 2 << 20;
const MAX_CELL_CHARS: usize = 1000;

/// The form of a query's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Output {
    Text(Format),
    Parquet,
    /// Arrow's file format, which is also called Feather.
    Arrow,
    /// For a screen: lines of JSON, each a list of texts and nulls. The first has the columns' names.
    Cells,
}

impl FromStr for Output {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let others = [Self::Parquet, Self::Arrow, Self::Cells];
        let other = others.into_iter().find(|output| output.name() == name);
        other.or(name.parse().ok().map(Self::Text)).ok_or_else(|| {
            format!("the format {name:?} is not one of table, csv, json, parquet and arrow")
        })
    }
}

impl Output {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text(format) => format.name(),
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
            Self::Cells => "cells",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Text(Format::Table) => "text/plain; charset=utf-8",
            Self::Text(Format::Csv) => "text/csv; charset=utf-8",
            Self::Text(Format::Json) | Self::Cells => "application/x-ndjson",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Arrow => "application/vnd.apache.arrow.file",
        }
    }

    pub(super) fn render(self, batches: SendableRecordBatchStream) -> Result<Pages> {
        match self {
            Self::Text(format) => {
                Ok(paged(batches, move |page, is_first| format.page(page, is_first)))
            }
            Self::Cells => Ok(paged(batches, cells_page)),
            Self::Parquet => columnar::parquet(batches),
            Self::Arrow => columnar::arrow(batches),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Table,
    Csv,
    /// Each row is one object, on a line of its own.
    Json,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let format =
            [Self::Table, Self::Csv, Self::Json].into_iter().find(|format| format.name() == name);
        format.ok_or_else(|| format!("the format {name:?} is not one of table, csv and json"))
    }
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }

    fn page(self, batches: &[RecordBatch], is_first: bool) -> PageText {
        let mut text = Vec::new();
        match self {
            Self::Table => {
                text = format!("{}\n", arrow::util::pretty::pretty_format_batches(batches)?)
                    .into_bytes()
            }
            Self::Csv => {
                let mut writer =
                    arrow::csv::WriterBuilder::new().with_header(is_first).build(&mut text);
                batches.iter().try_for_each(|batch| writer.write(&flattened(batch)?))?;
            }
            Self::Json => {
                let mut writer = arrow::json::WriterBuilder::new()
                    .with_explicit_nulls(true)
                    .with_encoder_factory(Arc::new(NonFiniteAsText))
                    .build::<_, LineDelimited>(&mut text);
                batches.iter().try_for_each(|batch| writer.write(batch))?;
                writer.finish()?;
            }
        }
        Ok(text)
    }
}

type PageText = std::result::Result<Vec<u8>, ArrowError>;

/// `write` gets each page's rows, and whether that page is the first.
fn paged(
    batches: SendableRecordBatchStream,
    write: impl Fn(&[RecordBatch], bool) -> PageText + Send + 'static,
) -> Pages {
    let first = Pager { write, batches: Some(batches), is_first: true };
    let pages = stream::try_unfold(first, |mut pager| async move {
        let page = pager.next_page().await?;
        Ok(page.map(|page| (page, pager)))
    });
    pages.boxed()
}

/// Cuts a query's answer into pages of text.
struct Pager<Write> {
    write: Write,
    /// This is `None` once the answer has ended.
    batches: Option<SendableRecordBatchStream>,
    is_first: bool,
}

impl<Write: Fn(&[RecordBatch], bool) -> PageText> Pager<Write> {
    async fn next_page(&mut self) -> Result<Option<Bytes>> {
        let Some(mut batches) = self.batches.take() else { return Ok(None) };
        // A page begins with an empty batch, so that an answer without rows still has its header.
        let mut page = vec![RecordBatch::new_empty(batches.schema())];
        let mut rows = 0;
        let mut bytes = 0;
        let mut has_more = true;
        while has_more && rows < PAGE_ROWS && (rows == 0 || bytes < PAGE_BYTES) {
            let batch = batches.next().await.transpose()?;
            has_more = batch.is_some();
            rows += batch.as_ref().map_or(0, RecordBatch::num_rows);
            bytes += batch.as_ref().map_or(0, RecordBatch::get_array_memory_size);
            page.extend(batch);
        }
        if rows == 0 && !self.is_first {
            return Ok(None);
        }
        let text = (self.write)(&page, self.is_first)?;
        self.batches = has_more.then_some(batches);
        self.is_first = false;
        Ok(Some(text.into()))
    }
}

/// Writes each row as an object on a line, as a query's answer has it.
pub fn json_lines(batch: RecordBatch) -> std::result::Result<Vec<u8>, ArrowError> {
    Format::Json.page(&[batch], true)
}

fn cells_page(batches: &[RecordBatch], is_first: bool) -> PageText {
    let mut lines = Vec::new();
    if let Some(first) = batches.first().filter(|_| is_first) {
        let names = first.schema_ref().fields().iter().map(|field| field.name().as_str());
        lines.push(Value::from_iter(names));
    }
    let options = FormatOptions::new().with_null("null");
    for batch in batches {
        let mut rows = vec![Vec::new(); batch.num_rows()];
        for array in batch.columns() {
            let formatter = ArrayFormatter::try_new(array, &options)?;
            let nulls = array.logical_nulls();
            for (index, row) in rows.iter_mut().enumerate() {
                row.push(match nulls.as_ref().is_some_and(|nulls| nulls.is_null(index)) {
                    true => Value::Null,
                    false => clipped(formatter.value(index).try_to_string()?).into(),
                });
            }
        }
        lines.extend(rows.into_iter().map(Value::Array));
    }
    Ok(lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect())
}

fn clipped(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MAX_CELL_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}

/// CSV has no nesting, so structs, lists and maps become their text.
fn flattened(batch: &RecordBatch) -> std::result::Result<RecordBatch, ArrowError> {
    let flatten = |array: &ArrayRef| -> std::result::Result<ArrayRef, ArrowError> {
        if !array.data_type().is_nested() {
            return Ok(array.clone());
        }
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("null"))?;
        let text = |row| array.is_valid(row).then(|| formatter.value(row).to_string());
        Ok(Arc::new((0..array.len()).map(text).collect::<StringArray>()))
    };
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    RecordBatch::try_from_iter(
        names.zip(batch.columns().iter().map(flatten).collect::<std::result::Result<Vec<_>, _>>()?),
    )
}

/// JSON has no number for NaN and the infinities, and Arrow would write them as null.
#[derive(Debug)]
struct NonFiniteAsText;

struct DoubleEncoder<'a>(&'a Float64Array);

impl EncoderFactory for NonFiniteAsText {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> std::result::Result<Option<NullableEncoder<'a>>, ArrowError> {
        let doubles = array.as_primitive_opt::<Float64Type>();
        Ok(doubles.map(|doubles| {
            NullableEncoder::new(Box::new(DoubleEncoder(doubles)), array.nulls().cloned())
        }))
    }
}

impl Encoder for DoubleEncoder<'_> {
    fn encode(&mut self, index: usize, out: &mut Vec<u8>) {
        let text = match self.0.value(index) {
            f64::INFINITY => r#""Infinity""#.to_owned(),
            f64::NEG_INFINITY => r#""-Infinity""#.to_owned(),
            value if value.is_nan() => r#""NaN""#.to_owned(),
            value => format!("{value:?}"),
        };
        out.extend_from_slice(text.as_bytes());
    }
}
