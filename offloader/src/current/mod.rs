//! Keeps a topic's current table, which has one row for each key.
//!
//! A *step* reads the topic's next confirmed messages ([`history`]), folds them into each key's last
//! state ([`gathering`], [`fold`]), and commits new rows, the hiding of old ones and its [`progress`]
//! together ([`step`]). So no reader sees a key twice, and no crash or second process applies a message
//! twice. An [`index`] says where each key's row is, so that a step costs what has changed.

mod assembly;
mod erasing;
mod files;
mod fold;
mod gathering;
mod history;
mod index;
mod keys;
mod progress;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use erasing::Eraser;
use files::Destination;
use fold::{Fold, Version};
use gathering::{Gathered, Gathering};
use history::History;
use keys::{Keys, LiveFile, Losses};
use lakebed_formatter::CurrentColumns;
use lakebed_lake::{BoundedFile, CurrentStats, Outcome, Snapshot, Span, Table, TableRef};
use lakebed_platform::{MemoryPool, MemoryUse, Platform};
use lakebed_policies::{CurrentMode, Effective};
use lakebed_protocol::Position;
use lakebed_reader::{ColdTier, TableReader};
use progress::Progress;
use step::{Edit, Step, next_merge};

use crate::upkeep::{Cleaning, WORKING_BYTES};
use crate::{CommitGuard, Error, Result};

/// A step reads rows of about this size at most, and holds them in several forms.
const MAX_STEP_BYTES: usize = 16 << 20;
const FORMS_OF_A_ROW: usize = 5;
/// Files are small, since one that loses a row is written again, at once or in the end.
const MAX_FILE_BYTES: usize = 32 << 20;
/// Each round may replace every file, so old ones are not kept for as long as a topic's are.
const MAX_VACUUM_AFTER: Duration = Duration::from_hours(1);
/// How many deleted rows are remembered for a change of key that a step has cut in two.
const REMEMBERED_DELETIONS: usize = 8;
/// A message waits this many commit intervals, and this long besides, for one of another partition.
const INTERVALS_OF_PATIENCE: u32 = 4;
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct CurrentTable {
    platform: Platform,
    memory: MemoryPool,
    reader: TableReader,
    /// The id of the topic's first table, and the fields of the key.
    origin: String,
    keys: Option<Keys>,
    /// The rows that repeat a key, until the next commit hides them.
    doubled: Losses,
    deleted: BTreeMap<i64, Version>,
    cleaning: Cleaning,
}

/// What a step has done.
pub(crate) struct Stepped {
    pub(crate) messages: u64,
    /// Whether another step has work to do at once.
    pub(crate) has_more: bool,
}

/// The topic's first table, after which the current one is named.
pub(crate) fn first_table(tables: &ColdTier) -> Option<TableRef> {
    let earlier = tables.earlier().first().map(|(earlier, _)| earlier.table.clone());
    earlier.or_else(|| tables.table().last_snapshot()?.reference())
}

pub(crate) fn origin_of(first: &TableRef, policies: &Effective) -> String {
    format!("{}/{}", first.id, policies.current_key)
}

pub(crate) fn vacuum_after(policies: &Effective) -> Duration {
    policies.vacuum_after.min(MAX_VACUUM_AFTER)
}

/// For each partition, the bound before which `table`, a current one, has taken in every message.
pub(crate) fn applied_ends(table: &Table) -> BTreeMap<i32, Position> {
    Progress::of(&table.last_snapshot().unwrap_or_default()).ends
}

impl CurrentTable {
    /// Opens the current table. One that is left of another topic's table is dropped.
    pub(crate) async fn open(
        platform: &Platform,
        tables: &ColdTier,
        first: &TableRef,
        origin: String,
    ) -> Result<Self> {
        let mut table = tables.table().current_table(first);
        let found = table.snapshot(Duration::ZERO).await?;
        if found.version().is_some() && found.current_origin() != Some(&origin) {
            if let Some(key) = found.current_origin().and_then(|own| own.strip_prefix(&first.id)) {
                return Err(Error::OtherCurrentKey(key.trim_start_matches('/').to_owned()));
            }
            table.drop_current().await?;
            table = tables.table().current_table(first);
        }
        Ok(Self {
            platform: platform.clone(),
            memory: platform.memory.pool(MemoryUse::Upkeep),
            reader: tables.newest().of_table(table.into()),
            origin,
            keys: None,
            doubled: Losses::new(),
            deleted: BTreeMap::new(),
            cleaning: Cleaning::new(platform.clone()),
        })
    }

    pub(crate) fn origin(&self) -> &str {
        &self.origin
    }

    pub(crate) fn table(&self) -> &Arc<Table> {
        self.reader.table()
    }

    /// Takes in the next confirmed messages, if there are any.
    pub(crate) async fn apply(
        &mut self,
        tables: &ColdTier,
        guard: &dyn CommitGuard,
        policies: &Effective,
    ) -> Result<Stepped> {
        let base = self.table().writable_snapshot().await?;
        let before = Progress::of(&base);
        let pending = pending_spans(tables, &before);
        if pending.is_empty() {
            return Ok(Stepped { messages: 0, has_more: false });
        }
        let max_bytes = MAX_STEP_BYTES.min(self.memory.capacity() / (2 * FORMS_OF_A_ROW));
        let _memory = self.memory.reserve(FORMS_OF_A_ROW * max_bytes + self.file_bytes()).await;
        self.read_keys(&base).await?;
        // A failure forgets these, since a vacuum may have taken their files.
        let deleted = std::mem::take(&mut self.deleted);
        let platform = self.platform.clone();
        let history = History::new(
            &platform,
            tables,
            policies.current_key,
            CurrentColumns::new(&base.fields()),
        );
        let Some(keys) = &mut self.keys else { return Ok(Stepped { messages: 0, has_more: true }) };
        let mut gathering = Gathering {
            history: &history,
            keys,
            reader: &self.reader,
            progress: &before,
            deleted: &deleted,
            max_bytes,
            now: platform.clock.now(),
            patience: policies.commit_interval * INTERVALS_OF_PATIENCE + LEAST_PATIENCE,
        };
        let Gathered { fold, progress, truncated } = Box::pin(gathering.run(&pending)).await?;
        if pending.iter().all(|span| progress.end(span.partition) == span.from) {
            self.deleted = deleted;
            return Ok(Stepped { messages: 0, has_more: false });
        }

        let is_truncated = truncated.is_some();
        let mut losses = self.doubled.clone();
        for (file, rows) in truncated.into_iter().flatten() {
            *losses.entry(file).or_default() |= rows;
        }
        let edit = Edit::new(&fold, losses);
        let is_committed =
            self.commit(&base, history.columns(), edit, &progress, (guard, policies)).await?;
        if is_committed {
            self.remember_deletions(&fold);
        }
        if is_truncated {
            self.keys = None;
        }
        let messages = if is_committed { progress.messages - before.messages } else { 0 };
        let has_more =
            is_committed && pending.iter().any(|span| progress.end(span.partition) < span.to);
        Ok(Stepped { messages, has_more })
    }

    /// Makes one merge or one change of mode, if any is due.
    pub(crate) async fn tidy(
        &mut self,
        guard: &dyn CommitGuard,
        policies: &Effective,
    ) -> Result<()> {
        let known = self.table().last_snapshot().unwrap_or_default();
        let wants_vectors = policies.current_table == CurrentMode::Vectors;
        let is_in_other_mode = known.allows_vectors() != wants_vectors;
        let mut files = next_merge(&known, wants_vectors, self.file_bytes() as u64);
        files.retain(|_| policies.has_upkeep || is_in_other_mode);
        let needs_commit =
            !files.is_empty() || is_in_other_mode || !known.unsettled_rewrites().is_empty();
        if known.version().is_none() || !needs_commit {
            return Ok(());
        }
        let _memory = self.memory.reserve(2 * self.file_bytes() + WORKING_BYTES).await;
        self.read_keys(&known).await?;
        let mut edit = Edit::new(&Fold::default(), self.doubled.clone());
        if self.doubled.is_empty() {
            let numbered = self.keys.iter().flat_map(|keys| &keys.files);
            let is_chosen = |live: &LiveFile| files.iter().any(|file| file.path == live.file.path);
            edit.merged =
                numbered.filter(|(_, live)| is_chosen(live)).map(|(number, _)| *number).collect();
        }
        let columns = CurrentColumns::new(&known.fields());
        self.commit(&known, columns, edit, &Progress::of(&known), (guard, policies)).await.map(drop)
    }

    /// Confirms the commits that have stood for a commit interval, and cleans up behind them.
    pub(crate) async fn confirm_and_clean(&mut self, policies: &Effective) -> Result<()> {
        let table = self.reader.table();
        table.confirm(policies.commit_interval).await?;
        if policies.has_upkeep && table.confirmed_version().is_some() {
            self.cleaning.run(table, vacuum_after(policies)).await?;
        }
        Ok(())
    }

    /// All but the figures of time, which the driver has.
    pub(crate) fn stats(&self, tables: &ColdTier) -> CurrentStats {
        let table = self.table().last_snapshot().unwrap_or_default();
        let (progress, totals) = (Progress::of(&table), self.table().stats());
        let mut stats = CurrentStats::default();
        stats.version = totals.version;
        stats.iceberg_version = totals.iceberg_version;
        stats.files = totals.files;
        stats.bytes = totals.bytes;
        stats.replaced_bytes = totals.replaced_bytes;
        stats.rows = table.files().filter_map(|file| file.visible_rows()).sum();
        stats.applied_messages = progress.messages;
        stats.keyless_messages = progress.keyless;
        stats.undecoded_messages = progress.undecoded;
        let source = tables.table().last_snapshot().unwrap_or_default();
        stats.behind_rows =
            pending_spans(tables, &progress).iter().map(|span| rows_in(&source, span).max(1)).sum();
        stats
    }

    async fn read_keys(&mut self, table: &Snapshot) -> Result<()> {
        if self.keys.as_ref().is_none_or(|keys| !keys.is_of(table)) {
            // The old index gives its memory back first.
            self.keys = None;
            let (keys, doubled) = Box::pin(Keys::read(&self.platform, &self.reader, table)).await?;
            (self.keys, self.doubled) = (Some(keys), doubled);
        }
        Ok(())
    }

    /// Returns false if another process has committed first.
    async fn commit(
        &mut self,
        base: &Snapshot,
        columns: CurrentColumns,
        edit: Edit,
        progress: &Progress,
        (guard, policies): (&dyn CommitGuard, &Effective),
    ) -> Result<bool> {
        let destination = Destination {
            platform: &self.platform,
            reader: &self.reader,
            base,
            schema: &columns.schema(),
            codec: policies.codec,
            file_bytes: self.file_bytes(),
        };
        let wants_vectors = policies.current_table == CurrentMode::Vectors;
        let step = Step { destination, guard, origin: &self.origin, wants_vectors };
        let Some(keys) = &mut self.keys else { return Ok(false) };
        let outcome = Box::pin(step.commit(keys, edit, progress)).await?;
        let is_committed = outcome == Outcome::Committed;
        if is_committed {
            self.doubled.clear();
        }
        Ok(is_committed)
    }

    fn remember_deletions(&mut self, fold: &Fold) {
        let last = fold.deleted.iter().rev().take(REMEMBERED_DELETIONS);
        self.deleted = last.map(|(order, row)| (*order, fold.resolved(row))).collect();
    }

    fn file_bytes(&self) -> usize {
        file_bytes(&self.memory)
    }
}

fn file_bytes(memory: &MemoryPool) -> usize {
    MAX_FILE_BYTES.min(memory.capacity() / 4)
}

/// What is confirmed in the topic's tables, and not in the current one.
fn pending_spans(tables: &ColdTier, progress: &Progress) -> Vec<Span> {
    let mut partitions =
        BTreeSet::from_iter(tables.table().last_snapshot().unwrap_or_default().partitions());
    partitions.extend(tables.earlier().iter().flat_map(|(earlier, _)| earlier.ends.keys()));
    let span = |partition| Span {
        partition,
        from: progress.end(partition),
        to: tables.confirmed(partition),
    };
    partitions.into_iter().map(span).filter(|span| span.from < span.to).collect()
}

/// About how many rows of `span` a table has. A file that lies partly in it counts by its entries.
fn rows_in(table: &Snapshot, span: &Span) -> u64 {
    let share = |found: BoundedFile| {
        let (bounds, file) = (found.bounds, found.file);
        let rows =
            file.rows.unwrap_or(0) / file.spans().map_or(1, |spans| spans.len().max(1) as u64);
        let entries = |from: Position| bounds.end.entry.saturating_sub(from.entry).max(1) as f64;
        match bounds.start < span.from && bounds.start.ledger == bounds.end.ledger {
            true => (rows as f64 * entries(span.from) / entries(bounds.start)) as u64,
            false => rows,
        }
    };
    table.files_in(span.partition, span.range()).map(share).sum()
}
