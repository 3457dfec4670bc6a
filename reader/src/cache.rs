use std::sync::Arc;

use lakebed_formatter::{BoundSchema, SchemaId};
use lakebed_lake::DeletionVector;
use lakebed_platform::{Cache, MemoryUse, Platform};
use lakebed_protocol::Position;
use object_store::path::Path;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use crate::row_group::RowRun;
use crate::window::Window;

/// What all readers of a process share. Nothing in it goes stale: files and schemas never change,
/// and a table whose rows do has another generation.
#[derive(Clone, Debug)]
pub struct ColdCache {
    pub(crate) platform: Platform,
    pub(crate) items: Arc<Cache<Key, Item>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Footer(Path),
    Positions(Path, Option<DeletionVector>, usize),
    Schema { generation: u64, id: SchemaId },
    Window { generation: u64, partition: i32, from: Position },
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Footer(ArrowReaderMetadata),
    Positions(Arc<[RowRun]>),
    Schema(Arc<BoundSchema>),
    Window(Arc<Window>),
}

impl ColdCache {
    pub fn new(platform: Platform) -> Self {
        Self { items: Arc::new(Cache::new(platform.memory.pool(MemoryUse::ColdCache))), platform }
    }
}
