//! One partition, put together from its parts. Each request goes to the part whose job it is.

use std::sync::Arc;
use std::time::Duration;

use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::{Mask, PartitionName, Position};

use crate::Result;
use crate::broker::{
    BacklogCount, BacklogQuotas, COMPACTION_SUBSCRIPTION, ClientLabels, Consumer, CursorSaver,
    Produce, Producer, Producers, SeekTarget, Subscribe, Subscriptions,
};
use crate::compaction::{Compaction, CompactionStatus};
use crate::context::TopicContext;
use crate::log::{Chain, LastMessage, Log, OffloadStatus};
use crate::metadata::Properties;

#[derive(Debug)]
pub struct Partition {
    pub(crate) log: Arc<Log>,
    pub(crate) compaction: Arc<Compaction>,
    pub(crate) producers: Arc<Producers>,
    pub(crate) subscriptions: Arc<Subscriptions>,
    pub(super) quotas: Arc<BacklogQuotas>,
}

impl Partition {
    /// Loads its parts from the catalog, and starts its writer.
    pub(super) fn start(
        context: Arc<TopicContext>,
        cursor_saver: Arc<CursorSaver>,
        index: i32,
        chain: Chain,
    ) -> Result<Arc<Self>> {
        let log = Log::start(context, index, chain);
        let compaction = Compaction::load(log.clone())?;
        let producers = Producers::load(log.clone())?;
        let subscriptions = Subscriptions::load(log.clone(), compaction.clone(), cursor_saver)?;
        let quotas = BacklogQuotas::new(log.clone(), producers.clone(), subscriptions.clone());
        Ok(Arc::new(Self { log, compaction, producers, subscriptions, quotas }))
    }

    pub fn name(&self) -> &PartitionName {
        &self.log.name
    }

    /// The last message that a consumer can get.
    pub async fn last_message(&self) -> Result<Option<LastMessage>> {
        self.log.last_message().await
    }

    /// The first entry that was published at or after `millis`, or else the partition's end.
    pub async fn first_published_at(&self, millis: u64) -> Result<Position> {
        self.log.first_published_at(millis).await
    }

    /// Returns `None` if there is no such id, or its rows are deleted.
    pub async fn entry(&self, position: Position) -> Result<Option<StoredEntry>> {
        self.log.entry(position).await
    }

    /// The entry that has `others` before it, or else the last.
    pub fn position_from_start(&self, others: u64) -> Option<Position> {
        let chain = self.log.chain();
        chain.entry_after(others).or(chain.last_before(Position::END))
    }

    /// The entry that has `others` after it.
    pub fn position_from_end(&self, others: u64) -> Option<Position> {
        let chain = self.log.chain();
        let count = chain.entries_in(Position::START..Position::END);
        chain.entry_after(count.checked_sub(others)?.checked_sub(1)?)
    }

    /// The size of the entries from `bound` on. For a part of a ledger, it goes by the average entry.
    pub fn bytes_from(&self, bound: Position) -> u64 {
        self.log.chain().bytes_in(bound..Position::END)
    }

    /// Makes the entries before `bound` due, whatever the thresholds say, until the server stops.
    pub fn request_offload(&self, bound: Position) -> Result<()> {
        self.log.request_offload(bound)
    }

    pub fn offload_status(&self) -> OffloadStatus {
        self.log.offload_status()
    }

    /// Says so if the topic's offload is off, with the command that switches it on.
    pub fn offload_off(&self) -> Option<String> {
        self.log.context.offload_off()
    }

    pub fn is_halted(&self) -> bool {
        self.log.context.is_halted()
    }

    /// What would make the topic's table more useful, with the command for it.
    pub fn hint(&self) -> Option<String> {
        self.log.context.cold().table().hint()
    }

    /// How the topic's current table stands, if it has one.
    pub fn current_stats(&self) -> Option<lakebed_lake::CurrentStats> {
        self.log.context.cold().table().stats().current
    }

    /// Why a job beside offload fails: upkeep, the current table, Iceberg or an outside catalog.
    pub fn upkeep_error(&self) -> Option<String> {
        self.log.context.upkeep_error().map(|error| error.to_string())
    }

    /// The compaction runs in the background.
    pub fn request_compaction(&self) -> Result<()> {
        self.compaction.request()
    }

    pub fn compaction_status(&self) -> CompactionStatus {
        self.compaction.status()
    }

    pub fn producer(self: &Arc<Self>, request: Produce) -> Result<Producer> {
        self.labelled_producer(request, ClientLabels::default())
    }

    pub fn labelled_producer(
        self: &Arc<Self>,
        request: Produce,
        labels: ClientLabels,
    ) -> Result<Producer> {
        let shared = &self.log.context.shared;
        shared.catalog.fence.check_claimed()?;
        shared.bookie.check_room()?;
        self.quotas.check()?;
        self.producers.connect(request, labels)
    }

    pub async fn subscribe(self: &Arc<Self>, request: Subscribe) -> Result<Consumer> {
        self.subscribe_labelled(request, ClientLabels::default(), Properties::default()).await
    }

    /// As in Pulsar, a subscription that exists keeps the properties that it has.
    pub async fn subscribe_labelled(
        self: &Arc<Self>,
        request: Subscribe,
        labels: ClientLabels,
        properties: Properties,
    ) -> Result<Consumer> {
        self.subscriptions.subscribe(request, labels, properties).await
    }

    /// The subscriptions of readers are among them.
    pub fn subscription_names(&self) -> Vec<String> {
        let own = self.subscriptions.all().into_iter().map(|one| one.name().to_owned());
        own.chain(self.compaction.view().map(|_| COMPACTION_SUBSCRIPTION.to_owned())).collect()
    }

    /// Returns false if it exists already.
    pub async fn create_subscription(&self, name: &str, start: SeekTarget) -> Result<bool> {
        self.create_subscription_with(name, start, Properties::default()).await
    }

    /// Returns false, and changes nothing, if it exists already.
    pub async fn create_subscription_with(
        &self,
        name: &str,
        start: SeekTarget,
        properties: Properties,
    ) -> Result<bool> {
        self.subscriptions.create(name, start, properties).await
    }

    pub fn subscription_properties(&self, name: &str) -> Result<Properties> {
        Ok(self.subscriptions.get(name)?.properties())
    }

    pub async fn set_subscription_properties(
        &self,
        name: &str,
        properties: Properties,
    ) -> Result<()> {
        self.subscriptions.set_properties(name, properties).await
    }

    /// Reads and counts what a subscription has not acknowledged, from `from` on.
    pub async fn count_backlog(&self, name: &str, from: Position) -> Result<BacklogCount> {
        self.subscriptions.get(name)?.count_backlog(&self.log, from).await
    }

    /// As in Pulsar, deleting `__compaction` deletes the compacted view.
    pub async fn delete_subscription(&self, name: &str, force: bool) -> Result<()> {
        match name {
            COMPACTION_SUBSCRIPTION => match self.compaction.delete_view().await? {
                true => Ok(()),
                false => Err(crate::Error::NoSuchSubscription(name.to_owned())),
            },
            _ => self.subscriptions.delete(&self.subscriptions.get(name)?, None, force).await,
        }
    }

    pub async fn reset_cursor(
        self: &Arc<Self>,
        name: &str,
        target: SeekTarget,
        unacknowledged: &[u64],
    ) -> Result<()> {
        let subscription = self.subscriptions.get(name)?;
        let to = self.subscriptions.locate(target).await?;
        self.subscriptions.move_cursor(&subscription, to, &Mask::from_words(unacknowledged)).await
    }

    /// Acknowledges all before `bound`.
    pub async fn skip_to(&self, name: &str, bound: Position) -> Result<()> {
        self.subscriptions.skip_to(&self.subscriptions.get(name)?, bound).await
    }

    /// Acknowledges the first `entries` that are not acknowledged yet.
    pub async fn skip(&self, name: &str, entries: u64) -> Result<()> {
        self.skip_to(name, self.unacknowledged_after(name, entries)?.unwrap_or(Position::END)).await
    }

    pub async fn skip_older_than(&self, name: &str, age: Duration) -> Result<()> {
        let backlog = self.subscriptions.get(name)?.backlog_start()..Position::END;
        self.skip_to(name, self.log.first_younger_than(age, backlog).await?).await
    }

    /// The unacknowledged entry that follows `others` of its kind.
    pub fn unacknowledged_after(&self, name: &str, others: u64) -> Result<Option<Position>> {
        Ok(self.subscriptions.get(name)?.unacknowledged_after(others, &self.log))
    }

    /// Applies the backlog quotas before their time.
    pub async fn apply_quotas(&self) -> Result<()> {
        self.quotas.apply(&self.log.context.policies()).await
    }

    /// Closes every producer and consumer, whose clients then connect again.
    pub fn disconnect_clients(&self) {
        self.producers.disconnect_all();
        self.producers.admit_waiting();
        self.subscriptions.disconnect_all();
    }

    pub(super) fn has_clients(&self) -> bool {
        self.producers.has_connected() || self.subscriptions.has_consumers()
    }

    /// Deletes all that the bookie holds of a partition whose records are deleted.
    pub(super) async fn delete_warm_copies(&self) -> Result<()> {
        let ledgers = self.log.warm_ledgers();
        let view = self.compaction.view().map(|view| view.blocks_in_bookie());
        for positions in ledgers.into_iter().chain(view) {
            self.log.delete_warm_copy(positions).await?;
        }
        Ok(())
    }
}
