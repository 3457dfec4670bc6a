//! The catalog's keys. Each is also a path under `_lakebed/catalog/`.
//!
//! All that belongs to a topic lies under the number of its life, so nothing of a deleted topic
//! can be taken for part of a later one of the same name.

use lakebed_lake::escape;
use lakebed_protocol::{NamespaceName, SchemaVersion, TopicName};

pub(crate) const TENANTS: &str = "tenants/";
pub(crate) const NAMESPACES: &str = "namespaces/";
pub(crate) const TOPICS: &str = "topics/";
const LIVES: &str = "lives/";

pub(crate) fn tenant(name: &str) -> String {
    format!("{TENANTS}{}.json", escape(name))
}

pub(crate) fn namespace(name: &NamespaceName) -> String {
    format!("{NAMESPACES}{}/{}.json", escape(name.tenant()), escape(name.name()))
}

pub(crate) fn topic(name: &TopicName) -> String {
    let namespace = name.namespace();
    format!(
        "{TOPICS}{}/{}/{}.json",
        escape(namespace.tenant()),
        escape(namespace.name()),
        escape(name.name())
    )
}

pub(crate) fn life(life: u64) -> String {
    format!("{LIVES}{life}/")
}

pub(crate) fn schemas(life: u64) -> String {
    format!("{LIVES}{life}/schemas/")
}

pub(crate) fn schema(life: u64, version: SchemaVersion) -> String {
    format!("{}{}.json", schemas(life), version.0)
}

/// The keys of one partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PartitionKeys {
    pub(crate) life: u64,
    pub(crate) index: i32,
}

impl PartitionKeys {
    pub(crate) fn ledgers(self) -> String {
        format!("{LIVES}{}/ledgers/{}/", self.life, self.index)
    }

    pub(crate) fn ledger(self, id: u64) -> String {
        format!("{}{id}.json", self.ledgers())
    }

    pub(crate) fn subscriptions(self) -> String {
        format!("{LIVES}{}/subscriptions/{}/", self.life, self.index)
    }

    pub(crate) fn subscription(self, name: &str) -> String {
        format!("{}{}.json", self.subscriptions(), escape(name))
    }
}

pub(crate) fn is_ledger(key: &str) -> bool {
    key.starts_with(LIVES) && key.split('/').nth(2) == Some("ledgers")
}
