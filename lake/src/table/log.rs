//! The files of a table's `_delta_log`.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::actions::{self, Action};
use crate::{Error, Lake, Result, paths};

pub(super) fn folder(table: &Path) -> Path {
    paths::join(table, "_delta_log")
}

pub(super) fn commit_path(table: &Path, version: u64) -> Path {
    paths::join(&folder(table), &format!("{version:020}.json"))
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// Each commit's size.
    pub(super) commits: BTreeMap<u64, u64>,
    /// The parts of each checkpoint, by its version and how many parts it should have.
    checkpoints: BTreeMap<(u64, usize), Vec<Path>>,
}

/// Where a replay of the log can begin: a checkpoint, or nothing before version 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Base<'a> {
    pub(super) version: Option<u64>,
    pub(super) parts: &'a [Path],
}

impl Listing {
    /// Lists the log from `version` on.
    pub(super) async fn read(lake: &Lake, table: &Path, version: u64) -> Result<Self> {
        let folder = folder(table);
        let offset = paths::join(&folder, &format!("{version:020}"));
        let mut objects = lake.store().list_with_offset(Some(&folder), &offset);
        let mut listing = Self::default();
        while let Some(object) = objects.try_next().await? {
            listing.add(&folder, object);
        }
        Ok(listing)
    }

    fn add(&mut self, folder: &Path, object: ObjectMeta) -> Option<()> {
        let name = object.location.as_ref().strip_prefix(folder.as_ref())?.strip_prefix('/')?;
        let parts: Vec<_> = name.split('.').collect();
        let version = parts[0].parse().ok().filter(|_| parts[0].len() == 20)?;
        let count = match parts[1..] {
            ["json"] => return self.commits.insert(version, object.size).map(drop),
            ["checkpoint", "parquet"] => 1,
            ["checkpoint", _, count, "parquet"] => count.parse().ok()?,
            _ => return None,
        };
        self.checkpoints.entry((version, count)).or_default().push(object.location);
        Some(())
    }

    pub(super) fn latest(&self) -> Option<u64> {
        let checkpoint = self.checkpoints.keys().next_back().map(|(version, _)| *version);
        self.commits.keys().next_back().copied().max(checkpoint)
    }

    /// The bases after which no commit is missing, oldest first.
    pub(super) fn bases(&self) -> Vec<Base<'_>> {
        let end = self.latest().map_or(0, |latest| latest + 1);
        let unbroken = self
            .commits
            .keys()
            .rev()
            .zip((0..end).rev())
            .take_while(|(found, wanted)| *found == wanted);
        let first_commit = end - unbroken.count() as u64;
        let is_usable = |((version, count), parts): &(&(u64, usize), &Vec<Path>)| {
            parts.len() == *count && version + 1 >= first_commit
        };
        let checkpoints = self
            .checkpoints
            .iter()
            .filter(is_usable)
            .map(|((version, _), parts)| Base { version: Some(*version), parts });
        (first_commit == 0)
            .then_some(Base { version: None, parts: &[] })
            .into_iter()
            .chain(checkpoints)
            .collect()
    }
}

pub(super) async fn read_checkpoint_part(lake: &Lake, path: &Path) -> Result<Vec<Action>> {
    let content = lake.get(path).await?;
    lake.platform
        .blocking(move || parse_checkpoint(content))
        .await
        .map_err(|error| Error::unreadable(path, error))
}

/// A checkpoint's rows are actions, so they go through the same parser as a commit's lines.
fn parse_checkpoint(
    content: Bytes,
) -> std::result::Result<Vec<Action>, Box<dyn std::error::Error + Send + Sync>> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(content)?;
    let is_needed = |path: &[String]| {
        ["add", "metaData", "protocol", "txn"].contains(&path[0].as_str())
            && !path.get(1).is_some_and(|name| name.ends_with("_parsed"))
    };
    let schema = builder.parquet_schema();
    let leaves =
        (0..schema.num_columns()).filter(|&leaf| is_needed(schema.column(leaf).path().parts()));
    let mask = ProjectionMask::leaves(schema, leaves);

    let mut all = Vec::new();
    for batch in builder.with_projection(mask).build()? {
        let mut lines = arrow::json::LineDelimitedWriter::new(Vec::new());
        lines.write(&batch?)?;
        lines.finish()?;
        all.extend(actions::parse(&lines.into_inner())?);
    }
    Ok(all)
}
