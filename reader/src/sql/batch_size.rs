//! DataFusion's batches have a fixed number of rows, however large those are. This finds a number
//! that fits a query's memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::prelude::SessionConfig;
use futures::future::join_all;
use parquet::file::metadata::RowGroupMetaData;

use super::scans::scan_in;
use crate::Result;
use crate::footprint::decoded_bytes;

/// The footers of this many of a scan's files are read first. The scan finds them in its cache.
const SAMPLED_FILES: usize = 16;
/// A batch is held by several operators at once, in their queues, and as the text of an answer.
const BATCHES_IN_MEMORY: usize = 8;

/// Some rows, and what they take once they are decoded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Width {
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

/// How many of the widest rows fit a batch, if that is fewer than usual.
pub(super) fn fitting(
    mut widths: Vec<Width>,
    memory: usize,
    usual: &SessionConfig,
) -> Option<usize> {
    let row_bytes = |width: &Width| width.bytes.div_ceil(width.rows.max(1)).max(1);
    widths.sort_by_key(|width| Reverse(row_bytes(width)));
    let mut room = (memory / BATCHES_IN_MEMORY / usual.target_partitions()) as u64;
    let mut rows = 0;
    for width in widths {
        if width.bytes > room {
            let rows = (rows + room / row_bytes(&width)).max(1) as usize;
            return Some(rows).filter(|rows| *rows < usual.batch_size());
        }
        room -= width.bytes;
        rows += width.rows;
    }
    None
}

/// The widths of the row groups in some of the files that a plan reads, in the columns that it reads.
pub(super) async fn sample_files(plan: &Arc<dyn ExecutionPlan>) -> Result<Vec<Width>> {
    let mut scans = Vec::new();
    plan.apply(|node| {
        scans.extend(scan_in(node).cloned());
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(join_all(scans.iter().map(sample_scan)).await.concat())
}

async fn sample_scan(scan: &FileScanConfig) -> Vec<Width> {
    let source = scan.file_source();
    let schema = source.table_schema().table_schema();
    let read = source.projection().map(|projection| projection.column_indices());
    let fields = schema.fields().iter().enumerate().filter(|(index, field)| {
        read.as_ref().is_none_or(|read| read.contains(index)) && !field.data_type().is_primitive()
    });
    let columns: BTreeSet<_> = fields.map(|(_, field)| field.name()).collect();
    let readers = source.downcast_ref::<ParquetSource>();
    let readers = readers.and_then(ParquetSource::parquet_file_reader_factory);
    let Some(readers) = readers.filter(|_| !columns.is_empty()) else { return Vec::new() };

    let mut files: Vec<_> = scan.file_groups.iter().flat_map(|group| group.iter()).collect();
    files.sort_by_key(|file| (Reverse(stored_row_bytes(file)), file.path()));
    files.dedup_by_key(|file| file.path().clone());
    let step = files.len().div_ceil(SAMPLED_FILES).max(1);
    // A file that cannot be read is the scan's to report.
    let footers = files.into_iter().step_by(step).map(|file| async move {
        let whole = PartitionedFile { range: None, ..file.clone() };
        let reader = readers.create_reader(0, whole, None, &ExecutionPlanMetricsSet::new());
        reader.ok()?.get_metadata(None).await.ok()
    });
    let footers: Vec<_> = footers.collect();
    let width = |group: &RowGroupMetaData| {
        let chunks = group.columns().iter().filter(|chunk| {
            chunk.column_path().parts().first().is_some_and(|name| columns.contains(name))
        });
        let bytes = chunks.map(decoded_bytes).fold(0, i64::saturating_add);
        Width { rows: group.num_rows().max(0) as u64, bytes: bytes.max(0) as u64 }
    };
    let footers = join_all(footers).await;
    footers.iter().flatten().flat_map(|footer| footer.row_groups()).map(width).collect()
}

fn stored_row_bytes(file: &PartitionedFile) -> u64 {
    let rows = file.statistics.as_ref().and_then(|all| all.num_rows.get_value().copied());
    file.object_meta.size / rows.unwrap_or(1).max(1) as u64
}
