//! What is checked before a topic gets its subscription.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use lakebed_protocol::{Position, TopicName};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use super::{Report, Schemas, Topic, open_tables};
use crate::hazards::{self, Hazards};
use crate::notes::TopicNotes;
use crate::shared::Shared;
use crate::{Error, Result, Start};

impl Topic {
    /// Subscribes to `indexes`, unless that would do harm. `start` is for those that have no rows yet.
    pub(crate) async fn admit(
        shared: Arc<Shared>,
        name: TopicName,
        indexes: &BTreeSet<i32>,
        start: Start,
        report: Arc<Report>,
        ended: CancellationToken,
    ) -> Result<Arc<Self>> {
        let (cluster, stats) =
            (&shared.cluster, shared.cluster.admin.all_stats(&name, indexes).await?);
        let Some((_, first)) = stats.first_key_value().filter(|(index, _)| **index <= 0) else {
            return Err(Error::NotFound(format!("the first partition of {name}")));
        };
        let life = first.created;
        if life == 0 {
            return Err(Error::Setup(format!(
                "the stats of {name} have no topicCreationTimeStamp, without which it cannot be told from an earlier topic \
                 of its name; the broker is too old"
            )));
        }
        let hazards = Hazards::read(cluster, &name, first).await?;
        report.set_warnings(&name, hazards.warnings());

        let cold = open_tables(&shared, &name, life).await?;
        // A table that is halted still needs the subscription, which keeps its messages.
        let has_rows = match cold.table().snapshot(Duration::ZERO).await {
            Ok(table) => table.partitions(),
            Err(lakebed_lake::Error::Halted { .. } | lakebed_lake::Error::Unreadable { .. }) => {
                stats.keys().copied().collect()
            }
            Err(error) => return Err(error.into()),
        };
        let mut starts =
            hazards::starts(cluster, &name, &stats, start, shared.owner.attached).await?;
        for (index, start) in &mut starts {
            if has_rows.contains(index) || !cold.earlier().is_empty() {
                *start = Position::START;
            }
        }
        let is_subscribed =
            stats.values().any(|stats| stats.subscriptions.contains_key(&shared.subscription));
        if !is_subscribed && !shared.settings.ignores_quotas {
            let backlogs = starts
                .iter()
                .map(|(index, start)| (*index, cold.committed(*index).max(*start)))
                .collect();
            hazards::check_quotas(
                cluster,
                &name,
                &backlogs,
                &hazards.quotas,
                shared.platform.clock.now(),
            )
            .await?;
        }

        let notes = TopicNotes::new(&shared.lake, &name, life);
        let (schemas, cold) = (Schemas::default(), RwLock::new(cold));
        let (partitions, signals, resumed) = Default::default();
        let topic = Arc::new(Self {
            shared,
            name,
            life,
            notes,
            schemas,
            cold,
            partitions,
            signals,
            report,
            resumed,
            ended,
        });
        topic.schemas.load(&topic).await?;
        topic.apply_container_size();
        starts.into_iter().for_each(|(index, start)| topic.add_partition(index, start));
        Ok(topic)
    }
}
