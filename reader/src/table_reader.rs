use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use lakebed_formatter::{BoundSchema, SchemaId};
use lakebed_lake::{Snapshot, Table};
use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::{Malformed, Position};

use crate::cache::{ColdCache, Item, Key};
use crate::row_group::RowGroup;
use crate::window::{self, Window};
use crate::{Error, Result};

/// How long a reader goes on with a snapshot before it looks for other engines' changes.
const SNAPSHOT_AGE: Duration = Duration::from_secs(1);
/// How often a read starts again because the table changed under it.
const MAX_ATTEMPTS: usize = 5;

/// The lakehouse reader: entries from one topic's table.
#[derive(Clone, Debug)]
pub struct TableReader {
    table: Arc<Table>,
    cache: ColdCache,
}

/// All entries that the table has from where the read began up to `end`. Any id in between that
/// has no entry here was never offloaded, or has been deleted.
#[derive(Debug)]
pub struct ColdRead {
    pub entries: Vec<StoredEntry>,
    pub end: Position,
}

#[derive(Clone)]
struct Search {
    partition: i32,
    range: Range<Position>,
    millis: RangeInclusive<i64>,
    limit: usize,
}

impl TableReader {
    pub fn new(table: Arc<Table>, cache: ColdCache) -> Self {
        Self { table, cache }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Reads a start of `range`: one entry if there is any, and more up to `max_bytes`.
    pub async fn read(
        &self,
        partition: i32,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<ColdRead> {
        let from = range.start;
        let window = self.on_latest(|snapshot| self.window(snapshot, partition, from)).await?;
        let mut read = ColdRead { entries: Vec::new(), end: window.end.min(range.end) };
        let mut bytes = 0;
        for entry in
            &window.entries[window.entries.partition_point(|entry| entry.position < from)..]
        {
            bytes += entry.bytes.len();
            if entry.position >= read.end || (bytes > max_bytes && !read.entries.is_empty()) {
                read.end = read.end.min(entry.position);
                break;
            }
            read.entries.push(entry.clone());
        }
        Ok(read)
    }

    /// The first entry of `range` that was published at or after `millis`.
    pub async fn first_published_at(
        &self,
        partition: i32,
        range: Range<Position>,
        millis: u64,
    ) -> Result<Option<Position>> {
        let millis = i64::try_from(millis).unwrap_or(i64::MAX);
        let search = Search { partition, range, millis: millis..=i64::MAX, limit: 1 };
        Ok(self.on_latest(|snapshot| self.search(snapshot, search.clone())).await?.first().copied())
    }

    /// The first `limit` entries of `range` that were published at exactly `millis`.
    pub async fn published_at(
        &self,
        partition: i32,
        range: Range<Position>,
        millis: u64,
        limit: usize,
    ) -> Result<BTreeSet<Position>> {
        let millis = i64::try_from(millis).unwrap_or(i64::MAX);
        let search = Search { partition, range, millis: millis..=millis, limit };
        self.on_latest(|snapshot| self.search(snapshot, search.clone())).await
    }

    /// The last entry before `end` that still has a row.
    pub async fn last_before(&self, partition: i32, end: Position) -> Result<Option<StoredEntry>> {
        let Some(last) =
            self.on_latest(|snapshot| self.last_position(snapshot, partition, end)).await?
        else {
            return Ok(None);
        };
        Ok(self.read(partition, last..last.next(), 0).await?.entries.pop())
    }

    async fn last_position(
        &self,
        snapshot: Arc<Snapshot>,
        partition: i32,
        end: Position,
    ) -> Result<Option<Position>> {
        let unbroken_end = snapshot.wanted(partition).start;
        if unbroken_end < end {
            return Err(Error::NotInTable(unbroken_end));
        }
        let (mut range, mut last) = (Position::START..end, None);
        for file in window::files_in(&snapshot, partition, &range).iter().rev() {
            if !window::overlap(&file.positions, &range) {
                continue;
            }
            for group in RowGroup::all_of(&self.cache, self.table.lake(), file).await?.iter().rev()
            {
                if window::overlap(&group.bounds(), &range) {
                    let positions = group.positions().await?;
                    last = last.max(
                        positions
                            .iter()
                            .map(|run| run.position)
                            .filter(|position| *position < end)
                            .max(),
                    );
                    range.start = last.map_or(range.start, Position::next);
                }
            }
        }
        Ok(last)
    }

    /// A snapshot may lack the newest commits, or name files that have been merged and vacuumed.
    /// So work that fails is tried again for as long as there is a newer one.
    async fn on_latest<T, F: Future<Output = Result<T>>>(
        &self,
        work: impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<T> {
        let mut snapshot = self.table.snapshot(SNAPSHOT_AGE).await?;
        for _ in 1..MAX_ATTEMPTS {
            let version = snapshot.version();
            let error = match work(snapshot).await {
                Err(error) => error,
                done => return done,
            };
            snapshot = self.table.snapshot(Duration::ZERO).await?;
            if snapshot.version() == version {
                return Err(error);
            }
        }
        work(snapshot).await
    }

    async fn window(
        &self,
        snapshot: Arc<Snapshot>,
        partition: i32,
        from: Position,
    ) -> Result<Arc<Window>> {
        let key = |from| Key::Window { generation: snapshot.generation(), partition, from };
        if let Some(Item::Window(window)) =
            self.cache.items.last_in(key(Position::START)..=key(from))
            && from < window.end
        {
            return Ok(window);
        }
        // Past a hole, missing rows would pass for deleted ones.
        let unbroken_end = snapshot.wanted(partition).start;
        if from >= unbroken_end {
            return Err(Error::NotInTable(unbroken_end));
        }
        let (batches, end) = window::read_rows(
            &self.cache,
            self.table.lake(),
            &snapshot,
            partition,
            from..unbroken_end,
        )
        .await?;

        let mut ids = BTreeSet::new();
        for batch in &batches {
            ids.extend(lakebed_formatter::schemas_named_in(batch)?);
        }
        let mut schemas = HashMap::new();
        for id in ids {
            schemas.insert(id, self.schema(&snapshot, id).await?);
        }
        let rebuild = move || lakebed_formatter::rebuild_entries(&batches, &schemas);
        let (entries, error) = self.cache.platform.blocking(rebuild).await;
        let end = match (error, entries.last()) {
            (None, _) => end,
            (Some(_), Some(last_good)) => last_good.position.next(),
            (Some(error), None) => return Err(error.into()),
        };

        let bytes = entries.iter().map(|entry| size_of_val(entry) + entry.bytes.len()).sum();
        let window = Arc::new(Window { end, entries });
        self.cache.items.insert(key(from), Item::Window(window.clone()), bytes);
        Ok(window)
    }

    async fn schema(&self, snapshot: &Snapshot, id: SchemaId) -> Result<Arc<BoundSchema>> {
        let key = Key::Schema { generation: snapshot.generation(), id };
        if let Some(Item::Schema(schema)) = self.cache.items.get(&key) {
            return Ok(schema);
        }
        let file = self.table.schema_file(snapshot, &id.to_string()).await?;
        let file =
            file.ok_or_else(|| Malformed::new(format_args!("the schema file {id} is missing")))?;
        let schema = Arc::new(BoundSchema::from_file(id, &file)?);
        self.cache.items.insert(key, Item::Schema(schema.clone()), 4 * file.len());
        Ok(schema)
    }

    async fn search(&self, snapshot: Arc<Snapshot>, search: Search) -> Result<BTreeSet<Position>> {
        let (Search { partition, mut range, millis, limit }, mut found) = (search, BTreeSet::new());
        for file in window::files_in(&snapshot, partition, &range) {
            let may_match = file.publish_millis.start() <= millis.end()
                && millis.start() <= file.publish_millis.end();
            if file.positions.start >= range.end || !may_match {
                continue;
            }
            for group in RowGroup::all_of(&self.cache, self.table.lake(), &file).await? {
                if !window::overlap(&group.bounds(), &range) {
                    continue;
                }
                let (runs, times) = (group.positions().await?, group.publish_millis().await?);
                for run in runs.iter().filter(|run| {
                    times.get(run.rows.start as usize).is_some_and(|time| millis.contains(time))
                }) {
                    found.extend(Some(run.position).filter(|position| range.contains(position)));
                    if found.len() > limit {
                        found.pop_last();
                    }
                    // Once there are enough, only earlier entries matter.
                    range.end =
                        found.last().copied().filter(|_| found.len() == limit).unwrap_or(range.end);
                }
            }
        }
        match snapshot.wanted(partition).start {
            unbroken_end if unbroken_end < range.end => Err(Error::NotInTable(unbroken_end)),
            _ => Ok(found),
        }
    }
}
