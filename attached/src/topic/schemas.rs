//! A topic's schemas. They are fetched as soon as they are seen and kept in the lake, since the
//! cluster forgets them when they are deleted.

use std::collections::{BTreeMap, BTreeSet};

use lakebed_platform::Backoff;
use lakebed_protocol::{Schema, SchemaVersion};
use parking_lot::Mutex;

use super::{Job, Topic};
use crate::Result;
use crate::cluster::SchemaId;
use crate::topic_folder::StoredSchema;

#[derive(Debug, Default)]
pub(super) struct Schemas(Mutex<Known>);

#[derive(Debug, Default)]
struct Known {
    all: BTreeMap<SchemaId, Schema>,
    /// The schemas that have been fetched, and may not be in the lake yet.
    unsaved: BTreeSet<SchemaId>,
    /// The last schema that the cluster has now.
    latest: Option<SchemaId>,
}

impl Schemas {
    /// Adds the schemas that any process has saved in the lake.
    pub(super) async fn load(&self, topic: &Topic) -> Result<()> {
        for StoredSchema { version, created, schema } in topic.folder.durable_schemas().await? {
            self.0.lock().all.insert(SchemaId { version, created_millis: created }, schema);
        }
        Ok(())
    }

    /// Adds the schemas that the cluster has.
    pub(super) async fn fetch(&self, topic: &Topic) -> Result<()> {
        let cluster = &topic.shared.cluster;
        let mut listed = cluster.schema_ids(&topic.name).await?;
        listed.sort_unstable();
        for id in &listed {
            if !self.0.lock().all.contains_key(id)
                && let Some(schema) = cluster.schema(&topic.name, id.version).await?
            {
                let known = &mut *self.0.lock();
                known.all.insert(*id, schema);
                known.unsaved.insert(*id);
            }
        }
        self.0.lock().latest = listed.pop();
        Ok(())
    }

    pub(super) async fn save(&self, topic: &Topic) -> Result<()> {
        let unsaved = self.0.lock().unsaved.clone();
        for id in unsaved {
            let schema = self.0.lock().all[&id].clone();
            let stored = StoredSchema { version: id.version, created: id.created_millis, schema };
            topic.folder.add_schema(&stored).await?;
            self.0.lock().unsaved.remove(&id);
        }
        Ok(())
    }

    /// What a version meant at the time `published`. No version means the latest schema.
    pub(super) fn get(&self, version: Option<SchemaVersion>, published: u64) -> Option<Schema> {
        let known = self.0.lock();
        let Some(version) = version else { return known.all.get(&known.latest?).cloned() };
        let made_at = |created_millis| SchemaId { version, created_millis };
        let mut meanings = known.all.range(made_at(0)..=made_at(u64::MAX));
        // A producer's clock may be behind, so an entry can seem older than every meaning.
        let found =
            meanings.clone().rfind(|(id, _)| id.created_millis <= published).or(meanings.next());
        found.map(|(_, schema)| schema.clone())
    }

    /// A schema is saved before any row that names it, so these include all that rows needed when
    /// the topic was opened.
    pub(super) fn oldest_first(&self) -> Vec<Schema> {
        let known = self.0.lock();
        let mut all: Vec<_> = known.all.iter().collect();
        all.sort_by_key(|(id, _)| id.created_millis);
        all.into_iter().map(|(_, schema)| schema.clone()).collect()
    }

    /// The first time after `published` at which a version was given another meaning.
    pub(super) fn next_reuse(&self, published: u64) -> Option<u64> {
        let known = self.0.lock();
        let pairs = known.all.keys().zip(known.all.keys().skip(1));
        pairs
            .filter(|(earlier, later)| earlier.version == later.version)
            .map(|(_, later)| later.created_millis)
            .filter(|created| *created > published)
            .min()
    }
}

impl Topic {
    pub(super) async fn keep_schemas(&self) {
        let mut backoff = Backoff::default();
        loop {
            // What has been fetched is saved even if the rest could not be.
            let keep = async { self.schemas.fetch(self).await.and(self.schemas.save(self).await) };
            if self.report.supervisor.attempt(Job::Schemas, keep).await.is_some() {
                backoff = Backoff::default();
                self.signals.schemas_wanted.notified().await;
            } else {
                self.shared.platform.clock.sleep(backoff.next_wait()).await;
            }
        }
    }
}
