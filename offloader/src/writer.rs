//! The lakehouse writer: a container to Parquet files, and those to one commit.

use std::sync::Arc;

use lakebed_formatter::{Columns, RowWriter, SchemaChoice, SchemaChoices};
use lakebed_lake::{Append, DataFileWriter, EncodedFile, Outcome, Snapshot};
use lakebed_platform::Platform;
use lakebed_protocol::Malformed;
use lakebed_protocol::entry::StoredEntry;
use lakebed_reader::TableReader;

use crate::container::{Container, Part};
use crate::schemas::Schemas;
use crate::{Result, Source, earlier_chunks};

#[derive(Debug)]
pub(crate) struct Writer {
    platform: Platform,
    reader: TableReader,
    schemas: Schemas,
}

impl Writer {
    pub(crate) fn new(platform: Platform, reader: TableReader) -> Self {
        Self { platform, reader, schemas: Schemas::default() }
    }

    /// `container` was filled for `base`.
    pub(crate) async fn write(
        &mut self,
        source: &dyn Source,
        base: &Snapshot,
        mut container: Container,
    ) -> Result<Outcome> {
        let (table, mut columns) =
            (self.reader.table().clone(), Columns::from_text(base.columns())?);
        let mut parts = Vec::new();
        for part in std::mem::take(&mut container.parts) {
            parts.push((self.choose_schemas(source, base, &part, &mut columns).await?, part));
        }

        let mut append = Append {
            spans: Vec::new(),
            files: Vec::new(),
            schema: columns.row_schema(),
            columns: columns.to_text(),
        };
        let columns = Arc::new(columns);
        for (choices, part) in parts {
            append.spans.push(part.span);
            let (columns, chunks) =
                (columns.clone(), earlier_chunks::find(&self.reader, &part).await?);
            let file =
                self.platform.blocking(move || encode(part, &chunks, &columns, &choices)).await?;
            append.files.push(table.upload(base, file).await?);
        }
        self.platform.crash_points.pass("offload/uploaded")?;

        source.prepare_commit().await?;
        let outcome = table.append(base, &append).await?;
        self.platform.crash_points.pass("offload/committed")?;
        Ok(outcome)
    }

    async fn choose_schemas(
        &mut self,
        source: &dyn Source,
        base: &Snapshot,
        part: &Part,
        columns: &mut Columns,
    ) -> Result<SchemaChoices> {
        let mut choices = SchemaChoices::new();
        for version in part.schema_versions() {
            let choice = match (
                source.schema(version, part.span.partition, part.entries[0].position).await?,
                version,
            ) {
                (Some(schema), _) => {
                    self.schemas.bind(schema, columns, self.reader.table(), base).await?
                }
                (None, None) => SchemaChoice::Bytes,
                (None, Some(version)) => SchemaChoice::Undecodable(Malformed::new(format_args!(
                    "the topic has no schema version {}",
                    version.0
                ))),
            };
            choices.insert(version, choice);
        }
        Ok(choices)
    }
}

fn encode(
    part: Part,
    earlier_chunks: &[StoredEntry],
    columns: &Columns,
    choices: &SchemaChoices,
) -> Result<EncodedFile> {
    let mut file = DataFileWriter::new(part.span.partition, &columns.row_schema())?;
    let mut output = |batch| file.write(&batch);
    let mut rows = RowWriter::new(part.span.partition, columns, choices, &mut output);
    earlier_chunks.iter().for_each(|chunk| rows.recall_chunk(chunk));
    part.entries.into_iter().try_for_each(|entry| rows.push(&entry))?;
    rows.finish()?;
    Ok(file.finish()?)
}
