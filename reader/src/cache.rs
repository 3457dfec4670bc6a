//! The cold cache: blocks, footers, positions, schemas and windows, and the limits that all readers
//! share.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use lakebed_formatter::{BoundSchema, SchemaId};
use lakebed_lake::DeletionVector;
use lakebed_platform::{Cache, MemoryUse, Pin, Platform};
use lakebed_protocol::Position;
use object_store::path::Path;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use tokio::sync::Semaphore;

use crate::row_group::Positions;
use crate::window::Window;
use crate::{Error, Result};

const MAX_REQUESTS: usize = 64;
/// A plan holds one row group's positions outside the budget, if the cache has no room for them.
const MAX_PLANS: usize = 16;
const MAX_WINDOW_LOADS: usize = 16;
pub(crate) const MAX_FILE_CHECKS: usize = 16;
const WINDOW_BYTES: RangeInclusive<usize> = 128 << 10..=8 << 20;
/// A replay that reads ahead is reckoned at this many windows' worth of the cache: it keeps five
/// windows, and twice as much of the files that they come from.
const WINDOWS_PER_REPLAY: usize = 16;
/// Each window decodes whole pages, so smaller ones than this cost far more for each row. Replays
/// give up reading ahead before their windows shrink below it.
const THRIFTY_WINDOW_BYTES: usize = 512 << 10;

/// What all readers of a process share. Nothing in it goes stale: files and schemas never change,
/// and a table whose rows do has another generation.
#[derive(Clone, Debug)]
pub struct ColdCache {
    pub(crate) platform: Platform,
    pub(crate) limits: Arc<Limits>,
    items: Arc<Items>,
    scope: Arc<Scope>,
    /// If set, all that goes through this handle is pinned there.
    pins: Option<Pins>,
}

type Items = Cache<ScopedKey, Item>;

/// The derived order keeps the keys of one scope together, so that they can be removed as a range.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ScopedKey {
    scope: u64,
    /// No item has the key `None`, which stands for the start of its scope.
    key: Option<Key>,
}

/// A part of the cache that is emptied when its last handle is dropped.
#[derive(Debug)]
struct Scope {
    number: u64,
    items: Arc<Items>,
}

impl Scope {
    fn key(&self, key: Key) -> ScopedKey {
        ScopedKey { scope: self.number, key: Some(key) }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let start_of = |scope| ScopedKey { scope, key: None };
        self.items.remove_range(start_of(self.number)..start_of(self.number + 1));
    }
}

pub(crate) type Pins = Arc<Mutex<Vec<Pin>>>;

#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) requests: Semaphore,
    pub(crate) plans: Semaphore,
    pub(crate) window_loads: Semaphore,
    pub(crate) file_checks: Semaphore,
    /// Each replay holds a clone of this, so that its count says how many there are.
    pub(crate) replays: Arc<()>,
    scopes: AtomicU64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Block { file: Path, index: u64 },
    Checksums(Path),
    Footer(Path),
    Positions { file: Path, deletion_vector: Option<DeletionVector>, row_group: usize },
    Schema { generation: u64, id: SchemaId },
    Window { generation: u64, partition: i32, from: Position },
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Block(Pending<Bytes>),
    /// The checksum of each block of a file.
    Checksums(Arc<[u32]>),
    Footer(ArrowReaderMetadata),
    Positions(Arc<Positions>),
    Schema(Arc<BoundSchema>),
    Window(Window),
}

impl ColdCache {
    pub fn new(platform: Platform) -> Self {
        let limits = Arc::new(Limits {
            requests: Semaphore::new(MAX_REQUESTS),
            plans: Semaphore::new(MAX_PLANS),
            window_loads: Semaphore::new(MAX_WINDOW_LOADS),
            file_checks: Semaphore::new(MAX_FILE_CHECKS),
            replays: Arc::default(),
            scopes: AtomicU64::new(0),
        });
        let items = Arc::new(Cache::new(platform.memory.pool(MemoryUse::ColdCache)));
        Self {
            platform,
            limits,
            scope: Arc::new(Scope { number: 0, items: items.clone() }),
            items,
            pins: None,
        }
    }

    /// Makes a cache in the same memory that knows nothing yet, and leaves nothing behind.
    pub(crate) fn scratch(&self) -> Self {
        let number = self.limits.scopes.fetch_add(1, Ordering::Relaxed) + 1;
        Self { scope: Arc::new(Scope { number, items: self.items.clone() }), ..self.clone() }
    }

    /// The size of a new window. It shrinks as replays join, or they would push each other's
    /// windows out of the cache.
    pub(crate) fn window_bytes(&self) -> usize {
        let share = self.items.capacity() / self.replays();
        let least = if self.is_crowded() { THRIFTY_WINDOW_BYTES.min(share / 2) } else { 0 };
        (share / WINDOWS_PER_REPLAY).max(least).clamp(*WINDOW_BYTES.start(), *WINDOW_BYTES.end())
    }

    /// Whether each replay has room for only its current window.
    pub(crate) fn is_crowded(&self) -> bool {
        let replays = self.replays();
        replays > 1
            && self.items.capacity() / replays < THRIFTY_WINDOW_BYTES * WINDOWS_PER_REPLAY / 2
    }

    fn replays(&self) -> usize {
        (Arc::strong_count(&self.limits.replays) - 1).max(1)
    }

    pub(crate) fn pinning_in(&self, pins: Option<Pins>) -> Self {
        Self { pins, ..self.clone() }
    }

    /// Adds an item, and returns whether there was room for it.
    pub(crate) fn insert(&self, key: Key, item: Item, bytes: usize) -> bool {
        self.items.insert(self.scope.key(key), item, bytes).map(|pin| self.keep(pin)).is_some()
    }

    pub(crate) fn clear(&self) {
        self.items.remove_range(..);
    }

    pub(crate) fn get(&self, key: Key) -> Option<Item> {
        self.last_between(key.clone(), key)
    }

    pub(crate) fn last_between(&self, first: Key, last: Key) -> Option<Item> {
        let (item, pin) = self.items.pin_last_in(self.scope.key(first)..=self.scope.key(last))?;
        self.keep(pin);
        Some(item)
    }

    fn keep(&self, pin: Pin) {
        if let Some(pins) = &self.pins {
            pins.lock().push(pin);
        }
    }
}

pub(crate) type SharedResult<T> = std::result::Result<T, Arc<Error>>;

/// What a task is fetching. It is cached from the start, so that nobody fetches it again.
#[derive(Clone, Debug)]
pub(crate) struct Pending<T>(Shared<oneshot::Receiver<SharedResult<T>>>);

impl<T: Clone> Pending<T> {
    pub(crate) fn new() -> (oneshot::Sender<SharedResult<T>>, Self) {
        let (sender, receiver) = oneshot::channel();
        (sender, Self(receiver.shared()))
    }

    pub(crate) async fn wait(self) -> Result<T> {
        Ok(self.0.await.map_err(|_| Error::Abandoned)??)
    }

    pub(crate) fn if_ready(&self) -> Option<Result<T>> {
        self.clone().wait().now_or_never()
    }
}
