//! The lakehouse writer: a container to Parquet files, and those to one commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::Schema;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use lakebed_formatter::{Columns, Inference, RowWriter, VALUE_BYTES, looks_like_json};
use lakebed_lake::{Append, EncodedFile, FileSeries, Outcome, Snapshot, UploadedFile};
use lakebed_platform::{Platform, Workspace};
use lakebed_policies::{Codec, Effective, Layout};
use lakebed_reader::{Binder, Observed, TableReader, observe};

use crate::container::{Container, Part, Payloads};
use crate::slices::{CONCURRENT_FILES, Prepared, slices_of};
use crate::{Result, Source};

/// A file is ended once it has this size.
pub(crate) const MAX_FILE_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub(crate) struct Writer {
    platform: Platform,
    reader: TableReader,
    binder: Binder,
}

/// Where and how a container's files are written.
#[derive(Clone, Copy)]
struct Target<'a> {
    base: &'a Snapshot,
    layout: Layout,
    codec: Codec,
}

/// What is done at a message that its inferred schema would grow for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NewShape {
    /// Its row keeps `__raw`.
    Keep,
    Stop,
}

struct Stored {
    files: Vec<UploadedFile>,
    /// Whether the work has stopped at a new shape, so that the files lack rows.
    has_stopped: bool,
}

impl Writer {
    pub(crate) fn new(platform: Platform, reader: TableReader) -> Self {
        Self { platform, reader, binder: Binder::default() }
    }

    /// Encodes, uploads and commits a container, which must have been filled for `base`.
    pub(crate) async fn write(
        &mut self,
        source: &dyn Source,
        base: &Snapshot,
        mut container: Container,
        policies: &Effective,
    ) -> Result<Outcome> {
        // Until its first commit, the table may yet turn out to belong in another folder, which
        // lacks the schema files that the binder remembers.
        if base.version().is_none_or(|version| version == 0) {
            self.binder = Binder::default();
        }
        let mut columns = Columns::from_text(base.columns())?;
        let mut parts = Vec::new();
        let spans = container.parts.iter().map(|part| part.span).collect();
        for part in std::mem::take(&mut container.parts) {
            parts.push(self.prepare(source, base, part, &mut columns).await?);
        }
        let layout = base.layout().unwrap_or(policies.layout);
        let target = Target { base, layout, codec: policies.codec };
        let files = if policies.infers_json {
            self.store_inferring(target, parts, &mut columns).await?
        } else {
            self.hint_at_inference(&parts);
            self.store(target, parts, &columns, NewShape::Keep).await?.files
        };
        let table = self.reader.table();
        let platform = &self.platform;
        platform.crash_points.pass("offload/uploaded")?;

        source.prepare_commit().await?;
        let append = Append {
            spans,
            files,
            schema: columns.row_schema(),
            columns: columns.to_text(),
            layout,
        };
        let lost: Vec<_> = append.spans.iter().flat_map(|span| source.lost_in(*span)).collect();
        let outcome = table.append_with_losses(base, &append, &lost).await?;
        platform.crash_points.pass("offload/committed")?;
        Ok(outcome)
    }

    /// Writes by the table's inferred schema, which nearly always fits. Only if it does not are the
    /// entries read for their shapes, and then written again.
    async fn store_inferring(
        &mut self,
        target: Target<'_>,
        mut parts: Vec<Prepared>,
        columns: &mut Columns,
    ) -> Result<Vec<UploadedFile>> {
        if self.use_inferred(target.base, &mut parts, columns).await? {
            let stored = self.store(target, parts.clone(), columns, NewShape::Stop).await?;
            if !stored.has_stopped {
                return Ok(stored.files);
            }
            if !stored.files.is_empty() {
                self.reader.table().discard(target.base, &stored.files).await?;
            }
        }
        let max_payload = self.platform.memory.workspace().max_payload_bytes();
        let mut inference = Inference::new(columns, max_payload);
        for Prepared { choices, earlier_chunks, entries, .. } in &parts {
            let observed = Observed { choices, earlier_chunks, entries };
            inference = observe(&self.platform, inference, observed).await;
        }
        inference.finish(columns);
        self.use_inferred(target.base, &mut parts, columns).await?;
        Ok(self.store(target, parts, columns, NewShape::Keep).await?.files)
    }

    async fn use_inferred(
        &mut self,
        base: &Snapshot,
        parts: &mut [Prepared],
        columns: &mut Columns,
    ) -> Result<bool> {
        let table = self.reader.table();
        let file = |name: String, new: Bytes| async move {
            table.ensure_schema_file(base, &name, new).await
        };
        let choices = parts.iter_mut().map(|part| &mut part.choices).collect();
        Ok(self.binder.use_inferred(choices, columns, file).await?)
    }

    /// Looks at one message of each commit, until one is a JSON object that has no columns.
    fn hint_at_inference(&self, parts: &[Prepared]) {
        let table = self.reader.table();
        let is_json = |part: &Prepared| looks_like_json(&part.choices, &part.entries[0]);
        if table.hint().is_none() && parts.first().is_some_and(is_json) {
            let topic = lakebed_protocol::shell_word(table.topic());
            table.set_hint(Some(format!(
                "The messages look like JSON. For columns, run `lakebed topics set-lake-policy \
                 {topic} --infer-json true`, and for the rows so far `lakebed topics retype {topic}`."
            )));
        }
    }

    /// Encodes and uploads.
    async fn store(
        &self,
        Target { base, layout, codec }: Target<'_>,
        parts: Vec<Prepared>,
        columns: &Columns,
        at_new_shape: NewShape,
    ) -> Result<Stored> {
        let jobs = slices_of(parts, layout);
        let schema = &base.schema_to_append(columns.row_schema());
        let columns = Arc::new(columns.clone());
        let stop = (at_new_shape == NewShape::Stop).then(Arc::<AtomicBool>::default);
        let table = self.reader.table();
        let platform = &self.platform;
        let workspace = platform.memory.workspace();
        let max_payload = workspace.max_payload_bytes();
        let store = |parts: Vec<Prepared>| {
            let columns = columns.clone();
            let stop = stop.clone();
            async move {
                let memory = workspace.reserve(working_bytes(&parts, &columns, schema)).await;
                let series = FileSeries::new(schema.clone(), layout, codec, MAX_FILE_BYTES)
                    .with_fault_points(platform.fault_points.clone());
                let work = move || {
                    let _held = memory;
                    encode(parts, &columns, series, max_payload, stop.as_deref())
                };
                let files = platform.background(work).await?;
                let uploads = files.into_iter().map(|file| table.upload(base, file));
                Result::Ok(futures::future::try_join_all(uploads).await?)
            }
        };
        let files =
            stream::iter(jobs).map(store).buffered(CONCURRENT_FILES).boxed().try_concat().await?;
        Ok(Stored { files, has_stopped: stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) })
    }

    /// Adds the columns that a part needs. Its schemas' files are durable when this returns.
    async fn prepare(
        &mut self,
        source: &dyn Source,
        base: &Snapshot,
        part: Part,
        columns: &mut Columns,
    ) -> Result<Prepared> {
        let table = self.reader.table();
        let file = |name: String, new: Bytes| async move {
            table.ensure_schema_file(base, &name, new).await
        };
        let Part { span, entries, schema_versions, has_chunks, payloads, .. } = part;
        let first = (span.partition, entries[0].position);
        let choices = self.binder.choose(source, first, schema_versions, columns, file).await?;
        let times = lakebed_formatter::chunked_messages_begun_before(if has_chunks {
            &entries
        } else {
            &[]
        });
        let earlier_chunks = self.reader.earlier_chunks(&span, times).await?;
        let partition = span.partition;
        Ok(Prepared { partition, entries, has_chunks, payloads, choices, earlier_chunks })
    }
}

fn working_bytes(parts: &[Prepared], columns: &Columns, schema: &Schema) -> usize {
    let payloads = || parts.iter().map(|part| part.payloads);
    let in_hand = |payloads: Payloads| match columns.has_collections() {
        true => payloads.largest_bytes.max(payloads.largest_message_bytes * VALUE_BYTES),
        false => payloads.largest_bytes,
    };
    FileSeries::working_bytes(schema, payloads().map(|part| part.total_bytes).sum())
        + Workspace::COPIES * payloads().map(in_hand).max().unwrap_or(0)
}

/// With `stop`, a new shape sets that, and all jobs that share it end without a file.
fn encode(
    parts: Vec<Prepared>,
    columns: &Columns,
    mut series: FileSeries,
    max_payload_bytes: usize,
    stop: Option<&AtomicBool>,
) -> Result<Vec<EncodedFile>> {
    let mut files = Vec::new();
    let mut output = |batch| series.write(&batch).map(|full| files.extend(full));
    for Prepared { partition, entries, choices, earlier_chunks, .. } in parts {
        let mut rows = RowWriter::new(partition, columns, &choices, &mut output)
            .inflating_at_most(max_payload_bytes);
        earlier_chunks.iter().for_each(|chunk| rows.recall_chunk(chunk));
        for entry in entries {
            rows.push(&entry)?;
            if let Some(stop) = stop
                && (rows.has_met_new_shape() || stop.load(Ordering::Relaxed))
            {
                stop.store(true, Ordering::Relaxed);
                return Ok(Vec::new());
            }
        }
        rows.finish()?;
    }
    files.extend(series.finish()?);
    Ok(files)
}
