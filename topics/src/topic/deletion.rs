//! A topic's deletion.
//!
//! A topic that has been closed cannot be opened again without the lake. So a deletion that may be
//! refused does its last offload while the topic still runs, with new producers barred.

use super::Topic;
use crate::context::{BarredProducers, TopicContext};
use crate::metadata::TopicRecord;
use crate::{Error, Result};

/// While this is held, the topic gets no entry that its last offload has not seen.
pub(crate) struct PreparedDeletion {
    /// No offload is needed for a table that goes with its topic.
    has_offloaded: bool,
    _barred: BarredProducers,
}

impl Topic {
    /// Gives a table that stays what is due. If this fails, the topic goes on as before.
    pub(crate) async fn prepare_deletion(&self) -> Result<PreparedDeletion> {
        let barred = self.context.producer_bar.hold();
        self.refuse_if_in_use()?;
        if self.context.is_forgetting() {
            return Err(Error::Conflict(format!(
                "a request to forget messages of {0} is not complete, and would end with the topic; \
                 wait with `lakebed topics forget-status {1} --wait-complete`, or force the deletion",
                self.name(),
                lakebed_protocol::shell_word(self.name())
            )));
        }
        let keeps_table = self.keeps_table();
        if keeps_table {
            // A producer that has just left may have sends that are not appended yet.
            for partition in self.partitions() {
                partition.log.wait_for_queued_sends().await?;
            }
            self.context.driver.drain_and_confirm(self).await?;
        }
        Ok(PreparedDeletion { has_offloaded: keeps_table, _barred: barred })
    }

    /// Deletes it, unless a consumer or a policy has come in the way since it was prepared.
    pub(crate) async fn delete(&self, prepared: &PreparedDeletion) -> Result<()> {
        self.refuse_if_in_use()?;
        if self.keeps_table() && !prepared.has_offloaded {
            return Err(Error::Conflict(format!(
                "the policies of {} have changed during its deletion; delete it again",
                self.name()
            )));
        }
        self.context.driver.stop_between_commits(self.close()).await;
        self.delete_closed().await
    }

    /// Offloads most of what a forced deletion would, without closing the topic. Its failure is left
    /// for that deletion to meet again and report.
    pub(crate) async fn prepare_forced_deletion(&self) {
        if self.keeps_table() {
            self.context.driver.drain_and_confirm(self).await.ok();
        }
    }

    /// Deletes it despite its clients, and although its last offload fails.
    pub(crate) async fn delete_by_force(&self) -> Result<()> {
        let driver = &self.context.driver;
        driver.stop_between_commits(self.close()).await;
        if self.keeps_table()
            && let Err(error) = driver.drain_and_confirm(self).await
        {
            tracing::warn!(%error, topic = %self.name(), "a deleted topic's last entries are not in its table");
        }
        self.delete_closed().await
    }

    fn keeps_table(&self) -> bool {
        !self.context.policies().is_data_managed
    }

    fn refuse_if_in_use(&self) -> Result<()> {
        let is_in_use = self.partitions().iter().any(|partition| partition.has_clients());
        if is_in_use { Err(Error::InUse(self.name().to_string())) } else { Ok(()) }
    }

    /// Deletes its records, and then its warm ledgers.
    async fn delete_closed(&self) -> Result<()> {
        let TopicContext { shared, record, .. } = &*self.context;
        // No record of the topic may be written after the deletion, or it would stay for good.
        self.registry.close().await;
        for partition in self.partitions() {
            partition.subscriptions.stop_saving().await;
        }
        let record = TopicRecord { table: self.context.table_ref(), ..record.last_version().await };
        shared.purger.delete_records(record, &shared.namespaces).await?;
        for partition in self.partitions() {
            partition.delete_warm_copies().await?;
        }
        Ok(())
    }
}
