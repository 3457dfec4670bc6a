//! Chooses the next stretch of a partition to replay, and finds its rows.
//!
//! Rows are found by position through the log's statistics, never by a file's name or order. After
//! a Z-order all files overlap, and each window then takes a few rows from each.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use lakebed_lake::{DataFile, Lake, Snapshot};
use lakebed_protocol::Position;
use lakebed_protocol::entry::StoredEntry;

use crate::Result;
use crate::cache::ColdCache;
use crate::row_group::{RowGroup, RowRun};

const MAX_WINDOW_BYTES: usize = 8 << 20;
/// A window ends early rather than wait for many small files.
const ENOUGH_ROW_GROUPS: usize = 16;
const CONCURRENT_READS: usize = 4;

/// All entries that the table has in a range.
#[derive(Debug)]
pub(crate) struct Window {
    pub(crate) end: Position,
    pub(crate) entries: Vec<StoredEntry>,
}

pub(crate) fn overlap(a: &Range<Position>, b: &Range<Position>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The files that may hold a part of `range`, by where they start.
pub(crate) fn files_in(
    snapshot: &Snapshot,
    partition: i32,
    range: &Range<Position>,
) -> Vec<Arc<DataFile>> {
    let may_hold = |file: &&Arc<DataFile>| {
        file.partition.is_none_or(|own| own == partition) && overlap(&file.positions, range)
    };
    let mut files: Vec<_> = snapshot.files().filter(may_hold).cloned().collect();
    files.sort_by_key(|file| file.positions.start);
    files
}

struct Selected {
    run: RowRun,
    group: usize,
    bytes: usize,
}

/// Reads the rows of a start of `range` that is about a window's size, and says where that ends.
pub(crate) async fn read_rows(
    cache: &ColdCache,
    lake: &Lake,
    snapshot: &Snapshot,
    partition: i32,
    mut range: Range<Position>,
) -> Result<(Vec<RecordBatch>, Position)> {
    let max_bytes = MAX_WINDOW_BYTES.min(cache.items.capacity() / 8);
    let (mut groups, mut selected) = (Vec::new(), Vec::<Selected>::new());
    for file in files_in(snapshot, partition, &range) {
        let start = file.positions.start;
        if groups.len() >= ENOUGH_ROW_GROUPS
            && selected.first().is_some_and(|first| first.run.position < start)
        {
            range.end = range.end.min(start);
        }
        if start >= range.end {
            break;
        }
        for group in RowGroup::all_of(cache, lake, &file).await? {
            if !overlap(&group.bounds(), &range) {
                continue;
            }
            let (runs, row_bytes) = (group.positions().await?, group.row_bytes());
            let select = |run: &RowRun| Selected {
                run: run.clone(),
                group: groups.len(),
                bytes: run.rows.len() * row_bytes,
            };
            selected.extend(runs.iter().filter(|run| range.contains(&run.position)).map(select));
            groups.push(group);
            range.end = cut_to_size(&mut selected, max_bytes).unwrap_or(range.end);
        }
    }

    let mut rows = vec![Vec::new(); groups.len()];
    for Selected { run, group, .. } in
        selected.into_iter().filter(|selected| selected.run.position < range.end)
    {
        rows[group].push(run.rows.start as usize..run.rows.end as usize);
    }
    rows.iter_mut().for_each(|rows| rows.sort_by_key(|rows| rows.start));
    let reads: Vec<_> = groups.into_iter().zip(rows).filter(|(_, rows)| !rows.is_empty()).collect();
    let batches = stream::iter(reads)
        .map(|(group, rows)| async move { group.rows(rows).await })
        .buffered(CONCURRENT_READS);
    Ok((batches.try_concat().await?, range.end))
}

/// Keeps the first entries, whole, until they reach `max_bytes`. Returns the first that it drops.
fn cut_to_size(selected: &mut Vec<Selected>, max_bytes: usize) -> Option<Position> {
    selected.sort_by_key(|selected| selected.run.position);
    let (mut kept, mut bytes) = (0, 0);
    for entry in selected.chunk_by(|a, b| a.run.position == b.run.position) {
        if kept > 0 && bytes >= max_bytes {
            break;
        }
        kept += entry.len();
        bytes += entry.iter().map(|selected| selected.bytes).sum::<usize>();
    }
    selected.drain(kept..).next().map(|dropped| dropped.run.position)
}
