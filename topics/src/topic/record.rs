//! What the catalog has of a topic.

use std::sync::Arc;

use lakebed_lake::{Identity, TableRef};
use lakebed_policies::Policies;
use lakebed_protocol::{TopicName, UNPARTITIONED};
use lakebed_reader::{ColdTier, EarlierTable};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::catalog::{Changes, Urgency, keys};
use crate::purge::Doomed;
use crate::shared::Shared;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TopicRecord {
    pub(crate) name: TopicName,
    /// Tells this topic from an earlier one of the same name.
    pub(crate) life: u64,
    /// 0 for a topic without partitions.
    pub(crate) partitions: u32,
    /// Known from shortly after its first commit.
    pub(crate) table: Option<TableRef>,
    #[serde(default)]
    pub(crate) earlier_tables: Vec<EarlierTable>,
    pub(crate) policies: Policies,
    #[serde(default)]
    pub(crate) is_paused: bool,
}

impl TopicRecord {
    pub(crate) fn partition_indexes(&self) -> impl Iterator<Item = i32> + use<> {
        if self.partitions == 0 { UNPARTITIONED..0 } else { 0..self.partitions as i32 }
    }

    /// Deletes it, and all that belongs to it. Its tables go soon after, if it manages them.
    pub(crate) async fn delete(self, shared: &Shared) -> Result<()> {
        let Self { name, life, table, earlier_tables, policies, .. } = self;
        let mut changes = shared
            .catalog
            .deletion_of(&keys::life(life))
            .delete(keys::topic(&name))
            .delete(keys::reservation(&name));
        let is_data_managed =
            shared.namespaces.effective(name.namespace(), &policies).is_data_managed;
        if is_data_managed || shared.catalog.has_any(&keys::compactions(life)) {
            let earlier = earlier_tables.into_iter().filter(|earlier| !earlier.is_lost);
            let tables = earlier
                .map(|earlier| earlier.table)
                .chain(table)
                .filter(|_| is_data_managed)
                .collect();
            changes = changes.put(keys::doomed(life), &Doomed { name, life, tables });
        }
        shared.catalog.write(changes, Urgency::Now).await?;
        shared.purger.has_work.notify_one();
        Ok(())
    }

    pub(super) fn open_tables(&self, shared: &Shared) -> Arc<ColdTier> {
        let Shared { lake, cold_cache, ownership, .. } = shared;
        let identity = Identity {
            source: ownership.lake_id.clone(),
            topic: self.name.clone(),
            life: self.life,
            continues: None,
        };
        ColdTier::new(
            lake,
            cold_cache,
            identity,
            self.table.clone(),
            &self.earlier_tables,
            ownership.epoch,
        )
    }

    pub(super) fn put(&self, changes: Changes) -> Changes {
        changes.put(keys::topic(&self.name), self)
    }
}
