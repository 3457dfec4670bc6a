//! What an operator asks of an engine as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use lakebed_protocol::TopicName;
use lakebed_storage_core::Collected;

use super::Engine;
use crate::Result;
use crate::context::Shared;
use crate::stats::{Counters, Overview};
use crate::topic::Topic;

const CONCURRENT_DRAINS: usize = 256;

impl Engine {
    pub async fn overviews(&self) -> BTreeMap<TopicName, Overview> {
        let mut overviews: BTreeMap<_, _> = (self.topics.read().iter())
            .filter_map(|(name, topic)| Some((name.clone(), topic.as_ref().err()?.overview())))
            .collect();
        for topic in self.available_topics() {
            overviews.insert(topic.name().clone(), topic.overview().await);
        }
        overviews
    }

    pub async fn overview(&self, name: &TopicName) -> Option<Overview> {
        let topic = match self.topics.read().get(name)? {
            Ok(topic) => topic.clone(),
            Err(unopened) => return Some(unopened.overview()),
        };
        Some(topic.overview().await)
    }

    /// Each topic's counters, which cost less than its overview.
    pub fn counters(&self) -> BTreeMap<TopicName, Counters> {
        self.available_topics()
            .iter()
            .map(|topic| (topic.name().clone(), topic.counters()))
            .collect()
    }

    /// What garbage collection has done since the start.
    pub fn collected(&self) -> Collected {
        self.shared.bookie.collected()
    }

    /// Fails while no topic can take a message.
    pub fn check_writable(&self) -> Result<()> {
        let Shared { catalog, bookie, .. } = &*self.shared;
        catalog.fence.check_claimed()?;
        Ok(bookie.check_writable().and(bookie.check_room()).and(bookie.check_responsive())?)
    }

    /// Commits what is due, for as long as `patience` lasts. What is left waits on the disk.
    pub async fn drain(&self, patience: Duration) {
        if patience.is_zero() || self.shared.catalog.fence.check().is_err() {
            return;
        }
        let opener = self.opener();
        let open = self.available_topics().into_iter().map(|topic| topic.name().clone());
        let names = stream::iter(Vec::from_iter(open.chain(opener.waiting_with_work())));
        let drained = names.for_each_concurrent(CONCURRENT_DRAINS, async |name| {
            if let Err(error) = self.drain_topic(&name).await {
                tracing::warn!(%error, topic = %name, "what is due waits for the next start");
            }
        });
        tokio::select! {
            () = drained => {}
            () = self.platform().clock.sleep(patience) => {
                tracing::warn!("the drain has run out of time, and what is still due waits for the next start");
            }
        }
    }

    async fn drain_topic(&self, name: &TopicName) -> Result<()> {
        self.open_topic(name).await?;
        let topic = self.topic(name)?;
        let driver = &topic.context.driver;
        if driver.status().is_offloading() { driver.drain(&*topic).await } else { Ok(()) }
    }

    pub(super) fn available_topics(&self) -> Vec<Arc<Topic>> {
        self.topics.read().values().flatten().cloned().collect()
    }
}
