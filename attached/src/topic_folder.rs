//! What attached processes keep of a topic, in `_lakebed/attached/topics/`: its lives, and for each
//! the tables that are its own and its schemas. No object there ever changes.

use std::collections::BTreeMap;

use lakebed_lake::{Lake, TableRef, WriteOnceFolder, escape};
use lakebed_protocol::{Schema, SchemaVersion, TopicName};
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSchema {
    pub(crate) version: SchemaVersion,
    /// A forced deletion lets version numbers start again, so this time is part of the object's name.
    pub(crate) created: u64,
    pub(crate) schema: Schema,
}

#[derive(Clone, Debug)]
pub(crate) struct TopicFolder {
    root: WriteOnceFolder,
    path: String,
}

/// One topic of a name, from its making to its deletion.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Life {
    pub(crate) number: u64,
    /// When its first partition's metadata was made, or 0 if the cluster could not tell.
    pub(crate) created: u64,
}

/// The lives that a name has had.
#[derive(Debug)]
pub(crate) struct Lives {
    root: WriteOnceFolder,
    path: String,
}

impl Life {
    pub(crate) fn was_made_at(self, millis: u64) -> bool {
        millis > 0 && millis == self.created
    }
}

impl Lives {
    pub(crate) fn new(lake: &Lake, topic: &TopicName) -> Self {
        Self { root: lake.attached_folder(), path: lives_of(topic) }
    }

    /// Oldest first. Only the last record is read: the others' folders have their times as names,
    /// and so have those of Lakebed 0.1, which keeps no such record.
    pub(crate) async fn all(&self) -> Result<Vec<Life>> {
        let folders = self.root.folders_in(&self.path).await?;
        let numbers = folders.iter().filter_map(|name| name.parse().ok());
        let mut lives: BTreeMap<u64, _> =
            numbers.map(|number| (number, Life { number, created: number })).collect();
        let last = self.root.last::<Life>(&format!("{}/after", self.path)).await?;
        lives.extend(last.map(|life| (life.number, life)));
        Ok(lives.into_values().collect())
    }

    /// Returns false if another process has said first which life follows `last`.
    pub(crate) async fn begin(&self, next: Life, last: Option<Life>) -> Result<bool> {
        let last = last.map_or(0, |last| last.number);
        Ok(self.root.create(&format!("{}/after/{last:020}.json", self.path), &next).await?)
    }
}

impl TopicFolder {
    pub(crate) fn new(lake: &Lake, topic: &TopicName, life: u64) -> Self {
        Self { root: lake.attached_folder(), path: format!("{}/{life}", lives_of(topic)) }
    }

    /// The topic's first table has the number 0.
    pub(crate) async fn table(&self, number: usize) -> Result<Option<TableRef>> {
        Ok(self.root.get(&self.table_path(number)).await?)
    }

    pub(crate) async fn add_table(&self, number: usize, table: &TableRef) -> Result<()> {
        self.root.create(&self.table_path(number), table).await?;
        Ok(())
    }

    pub(crate) async fn schemas(&self) -> Result<Vec<StoredSchema>> {
        Ok(self.root.all(&self.schemas_path()).await?)
    }

    /// For a process that will commit rows which name them.
    pub(crate) async fn durable_schemas(&self) -> Result<Vec<StoredSchema>> {
        Ok(self.root.all_durably(&self.schemas_path()).await?)
    }

    /// The schemas by their versions, oldest first.
    pub(crate) async fn schemas_in_order(&self) -> Result<Vec<(SchemaVersion, Schema)>> {
        let mut all = self.schemas().await?;
        all.sort_by_key(|stored| (stored.created, stored.version));
        Ok(all.into_iter().map(|stored| (stored.version, stored.schema)).collect())
    }

    pub(crate) async fn add_schema(&self, stored: &StoredSchema) -> Result<()> {
        let path = format!("{}/{}-{}.json", self.schemas_path(), stored.version.0, stored.created);
        self.root.create(&path, stored).await?;
        Ok(())
    }

    fn schemas_path(&self) -> String {
        format!("{}/schemas", self.path)
    }

    fn table_path(&self, number: usize) -> String {
        format!("{}/tables/{number}.json", self.path)
    }
}

fn lives_of(topic: &TopicName) -> String {
    let namespace = topic.namespace();
    let [tenant, namespace, name] =
        [namespace.tenant(), namespace.name(), topic.name()].map(escape);
    format!("topics/{tenant}/{namespace}/{name}")
}
