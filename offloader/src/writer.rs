//! The lakehouse writer: a container to Parquet files, and those to one commit.

use std::sync::Arc;

use lakebed_formatter::{Columns, RowWriter, SchemaChoice, SchemaChoices};
use lakebed_lake::{Append, DataFileWriter, EncodedFile, Outcome, Snapshot, Table};
use lakebed_platform::Platform;
use lakebed_protocol::Malformed;

use crate::container::{Container, Part};
use crate::schemas::Schemas;
use crate::{Result, Source};

#[derive(Debug)]
pub(crate) struct Writer {
    platform: Platform,
    table: Arc<Table>,
    schemas: Schemas,
}

impl Writer {
    pub(crate) fn new(platform: Platform, table: Arc<Table>) -> Self {
        Self { platform, table, schemas: Schemas::default() }
    }

    /// `container` was filled for `base`.
    pub(crate) async fn write(
        &mut self,
        source: &dyn Source,
        base: &Snapshot,
        mut container: Container,
    ) -> Result<Outcome> {
        let mut columns = Columns::from_text(base.columns())?;
        let mut choices = SchemaChoices::new();
        // Messages without a version come last, so that columns stand in the order of versions.
        let versions = container.schema_versions();
        for version in
            versions.iter().filter(|version| version.is_some()).chain(versions.get(&None))
        {
            let choice = match (source.schema(*version).await?, version) {
                (Some(schema), _) => {
                    self.schemas.bind(schema, &mut columns, &self.table, base).await?
                }
                (None, None) => SchemaChoice::Bytes,
                (None, Some(version)) => SchemaChoice::Undecodable(Malformed::new(format_args!(
                    "the topic has no schema version {}",
                    version.0
                ))),
            };
            choices.insert(*version, choice);
        }

        let mut append = Append {
            spans: Vec::new(),
            files: Vec::new(),
            schema: columns.row_schema(),
            columns: columns.to_text(),
        };
        let format = Arc::new((columns, choices));
        for part in std::mem::take(&mut container.parts) {
            append.spans.push(part.span);
            let format = format.clone();
            let file = self.platform.blocking(move || encode(part, &format.0, &format.1)).await?;
            append.files.push(self.table.upload(base, file).await?);
        }
        self.platform.crash_points.pass("offload/uploaded")?;

        source.prepare_commit().await?;
        let outcome = self.table.append(base, &append).await?;
        self.platform.crash_points.pass("offload/committed")?;
        Ok(outcome)
    }
}

fn encode(part: Part, columns: &Columns, choices: &SchemaChoices) -> Result<EncodedFile> {
    let mut file = DataFileWriter::new(part.span.partition, &columns.row_schema())?;
    let mut output = |batch| file.write(&batch);
    let mut rows = RowWriter::new(part.span.partition, columns, choices, &mut output);
    part.entries.into_iter().try_for_each(|entry| rows.push(&entry))?;
    rows.finish()?;
    Ok(file.finish()?)
}
