//! One topic's Delta table.
//!
//! Rows get there in this order: schema files, data files, the commit, and later its confirmation.
//! A crash before the commit leaves files that no commit names, and a crash after it leaves
//! progress that says what not to offer again.

mod actions;
mod commit;
mod follower;
mod log;
mod metadata;
mod progress;
mod snapshot;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
pub use commit::{Append, Outcome};
use commit::{Author, Change};
use deltalake::kernel::Add;
use follower::{Follower, Verdict};
use lakebed_protocol::{Position, column};
pub use metadata::{Identity, TableRef};
use object_store::path::Path;
use parking_lot::RwLock;
pub use progress::Span;
pub use snapshot::{DataFile, Snapshot};
use tokio::time::Instant;

use crate::{EncodedFile, Error, Lake, Result, UploadedFile, paths};

const MAX_COMMIT_ATTEMPTS: usize = 32;

#[derive(Debug)]
pub struct Table {
    lake: Lake,
    identity: Identity,
    epoch: u64,
    /// Held across requests to the store.
    state: tokio::sync::Mutex<State>,
    /// A copy for those who must not wait for the store.
    published: RwLock<Published>,
}

#[derive(Debug)]
struct State {
    reference: Option<TableRef>,
    follower: Option<Follower>,
}

#[derive(Debug, Default)]
struct Published {
    snapshot: Option<(Arc<Snapshot>, Instant)>,
    confirmed: BTreeMap<i32, Position>,
}

impl Table {
    /// A handle that has read nothing yet. The first commit creates the table, unless `known`
    /// says which table it already is. Commits carry `epoch`, and fail once a higher one has.
    pub fn new(lake: Lake, identity: Identity, known: Option<TableRef>, epoch: u64) -> Self {
        let state = State { reference: known, follower: None };
        Self { lake, identity, epoch, state: state.into(), published: RwLock::default() }
    }

    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    /// The table as it was when it was last read or written.
    pub fn last_snapshot(&self) -> Option<Arc<Snapshot>> {
        self.published.read().snapshot.as_ref().map(|(snapshot, _)| snapshot.clone())
    }

    /// The table as it was at most `max_age` ago.
    pub async fn snapshot(&self, max_age: Duration) -> Result<Arc<Snapshot>> {
        let now = self.lake.platform.clock.instant();
        if let Some((snapshot, _)) =
            self.published.read().snapshot.as_ref().filter(|(_, read)| now - *read < max_age)
        {
            return Ok(snapshot.clone());
        }
        Ok(self.refresh(&mut *self.state.lock().await).await?.snapshot.clone())
    }

    /// The bound before which every entry of a partition is in a confirmed commit.
    pub fn confirmed(&self, partition: i32) -> Position {
        self.published.read().confirmed.get(&partition).copied().unwrap_or_default()
    }

    /// The table as it is now, if it is still this writer's to add to and rely on.
    pub async fn writable_snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self.snapshot(Duration::ZERO).await?;
        self.check_writable(&snapshot).map(|()| snapshot)
    }

    pub async fn upload(&self, base: &Snapshot, file: EncodedFile) -> Result<UploadedFile> {
        let path = format!(
            "{}={}/part-{}.parquet",
            column::PARTITION,
            file.partition,
            uuid::Uuid::new_v4()
        );
        let size = file.content.len() as i64;
        self.lake.put(&paths::join(&base.folder, &path), file.content).await?;
        Ok(UploadedFile(Add {
            path,
            size,
            partition_values: [(column::PARTITION.to_owned(), Some(file.partition.to_string()))]
                .into(),
            modification_time: self.lake.platform.clock.now().0 as i64,
            data_change: true,
            stats: Some(file.statistics),
            ..Add::default()
        }))
    }

    /// Commits rows that were made from `base`, if they are still what the table wants. After an
    /// error the commit may have landed; the next snapshot says.
    pub async fn append(&self, base: &Snapshot, append: &Append) -> Result<Outcome> {
        self.commit(&mut *self.state.lock().await, &Change::Append { append, base }).await
    }

    /// Closes a hole that nobody can fill any more. Its entries then count as deleted.
    pub async fn give_up(&self, span: Span) -> Result<Outcome> {
        self.commit(&mut *self.state.lock().await, &Change::GiveUp(span)).await
    }

    /// Shuts out the writers from before `epoch`, unless a commit already has, or there is no table.
    pub async fn fence(&self, epoch: u64) -> Result<()> {
        self.commit(&mut *self.state.lock().await, &Change::Fence { epoch }).await.map(drop)
    }

    /// Reads back the commits that have stood for `age`. Returns when the next will have.
    pub async fn confirm(&self, age: Duration) -> Result<Option<Instant>> {
        let state = &mut *self.state.lock().await;
        if state.follower.is_none() && state.reference.is_some() {
            self.refresh(state).await?;
        }
        let (now, mut is_fresh) = (self.lake.platform.clock.instant(), false);
        loop {
            let next = state.follower.as_ref().and_then(|follower| follower.next_confirmation(age));
            let Some(follower) =
                state.follower.as_mut().filter(|_| next.is_some_and(|next| next <= now))
            else {
                return Ok(next);
            };
            if !std::mem::replace(&mut is_fresh, true) {
                self.check_writable(&self.refresh(state).await?.snapshot)?;
                continue;
            }
            match follower.read_back(&self.lake).await? {
                Verdict::Confirmed => self.publish(follower),
                Verdict::Replaced => {
                    tracing::warn!(topic = %self.identity.topic, "another writer has overwritten a commit");
                    state.follower = None;
                    return Ok(self.refresh(state).await?.next_confirmation(age));
                }
                Verdict::Incomplete { spans, files } => {
                    tracing::warn!(topic = %self.identity.topic, ?files, "a commit has lost a file");
                    if self.commit(state, &Change::Void { spans: &spans, files: &files }).await?
                        == Outcome::Superseded
                    {
                        return Err(self.halted(format!(
                            "a file is missing among {files:?}, and the others have been rewritten"
                        )));
                    }
                }
            }
        }
    }

    pub async fn schema_file(&self, base: &Snapshot, name: &str) -> Result<Option<Bytes>> {
        self.lake.get_if_present(&schema_path(base, name)).await
    }

    /// Stores a schema file unless there is one of that name. Returns the one that is stored.
    pub async fn ensure_schema_file(
        &self,
        base: &Snapshot,
        name: &str,
        content: Bytes,
    ) -> Result<Bytes> {
        self.lake.get_or_create(&schema_path(base, name), content).await
    }

    async fn commit(&self, state: &mut State, change: &Change<'_>) -> Result<Outcome> {
        let (commit_id, clock) = (&uuid::Uuid::new_v4().to_string(), &self.lake.platform.clock);
        for _ in 0..MAX_COMMIT_ATTEMPTS {
            let follower = self.refresh(state).await?;
            if follower.has_commit(commit_id) {
                return Ok(Outcome::Committed);
            }
            self.check_writable(&follower.snapshot)?;
            if !change.fits(&follower.snapshot) {
                return Ok(Outcome::Superseded);
            }
            let author =
                Author { identity: &self.identity, epoch: self.epoch, commit_id, now: clock.now() };
            let content = Bytes::from(actions::to_lines(&change.actions(follower, &author)));
            let path = log::commit_path(&follower.snapshot.folder, follower.next_version());
            if self.lake.put_if_absent(&path, content.clone()).await? {
                follower.apply(&content, clock.instant())?;
                self.publish(follower);
                state.reference = follower.snapshot.reference();
                return Ok(Outcome::Committed);
            }
        }
        Err(Error::Contended(MAX_COMMIT_ATTEMPTS))
    }

    async fn refresh<'a>(&self, state: &'a mut State) -> Result<&'a mut Follower> {
        let is_current = match &mut state.follower {
            Some(follower) => follower.catch_up(&self.lake).await?,
            None => false,
        };
        let follower = match state.follower.take().filter(|_| is_current) {
            Some(follower) => follower,
            None => self.find(state.reference.as_ref()).await?,
        };
        let found = follower.snapshot.reference();
        if let Some(known) = state.reference.as_ref().filter(|known| Some(*known) != found.as_ref())
        {
            return Err(self.halted(format!(
                "{} no longer holds the table {}; put that table back",
                known.folder, known.id
            )));
        }
        if let Some(problem) = metadata::reading_problem(&follower.snapshot) {
            return Err(self.halted(problem));
        }
        state.reference = found;
        self.publish(&follower);
        Ok(state.follower.insert(follower))
    }

    /// Loads this topic's table, or else the first free name for it.
    async fn find(&self, known: Option<&TableRef>) -> Result<Follower> {
        if let Some(known) = known {
            return Follower::load(&self.lake, &paths::join(&Path::default(), &known.folder)).await;
        }
        let mut number = 1;
        loop {
            let follower =
                Follower::load(&self.lake, &paths::table_folder(&self.identity.topic, number))
                    .await?;
            if follower.snapshot.version.is_none() || self.identity.owns(&follower.snapshot) {
                return Ok(follower);
            }
            number += 1;
        }
    }

    fn publish(&self, follower: &Follower) {
        let snapshot = Some((follower.snapshot.clone(), self.lake.platform.clock.instant()));
        *self.published.write() = Published { snapshot, confirmed: follower.confirmed.clone() };
    }

    fn check_writable(&self, snapshot: &Snapshot) -> Result<()> {
        if let Some(epoch) =
            snapshot.progress.number(progress::EPOCH_TXN).filter(|epoch| *epoch > self.epoch)
        {
            return Err(Error::Fenced(epoch));
        }
        metadata::writing_problem(snapshot).map_or(Ok(()), |problem| Err(self.halted(problem)))
    }

    fn halted(&self, reason: String) -> Error {
        Error::Halted { table: self.identity.topic.to_string(), reason }
    }
}

fn schema_path(snapshot: &Snapshot, name: &str) -> Path {
    paths::join(&snapshot.folder, &format!("_lakebed/schemas/{name}.json"))
}

/// A number that no snapshot in this process has had, so caches can be shared between tables.
fn next_generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// Of these folders, the one whose table was created last.
pub(crate) async fn newest(lake: &Lake, folders: Vec<Path>) -> Result<Option<Path>> {
    if let [only] = &folders[..] {
        return Ok(log::Listing::read(lake, only, 0).await?.latest().map(|_| only.clone()));
    }
    let mut tables = Vec::new();
    for folder in folders {
        let snapshot = Follower::load(lake, &folder).await?.snapshot;
        tables.extend(snapshot.metadata.as_ref().map(|metadata| (metadata.created_time, folder)));
    }
    Ok(tables.into_iter().max().map(|(_, folder)| folder))
}
