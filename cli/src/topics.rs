use lakebed_protocol::{NamespaceName, PartitionName};
use url::Url;

use crate::admin_client::AdminClient;
use crate::{Result, output};

#[derive(clap::Args)]
pub(crate) struct Topics {
    #[command(flatten)]
    client: AdminClient,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List a namespace's topics, with each partition by itself
    List { namespace: NamespaceName },
    /// List a namespace's partitioned topics
    ListPartitionedTopics { namespace: NamespaceName },
    /// Make a topic without partitions
    Create { topic: PartitionName },
    /// Make a topic with partitions
    CreatePartitionedTopic {
        topic: PartitionName,
        /// How many partitions it has
        #[arg(long, short)]
        partitions: u32,
    },
    /// Delete a topic and its warm data. Its table gets what is due, and stays
    Delete(Deletion),
    /// Delete a partitioned topic and its warm data. Its table gets what is due, and stays
    DeletePartitionedTopic(Deletion),
    /// Print a topic's traffic, producers and subscriptions
    Stats { topic: PartitionName },
    /// Print a topic's ledgers, and which tier holds each
    StatsInternal { topic: PartitionName },
    /// Print the stats of all partitions
    PartitionedStats { topic: PartitionName },
    /// Print the ledgers of all partitions
    PartitionedStatsInternal { topic: PartitionName },
}

#[derive(clap::Args)]
struct Deletion {
    topic: PartitionName,
    /// Go on although it has clients, or the lake fails
    #[arg(long, short)]
    force: bool,
}

impl Topics {
    pub(crate) async fn run(self) -> Result<()> {
        let report = match &self.verb {
            Verb::Create { topic } => return self.client.put(self.url(topic, &[])?, ()).await,
            Verb::CreatePartitionedTopic { topic, partitions } => {
                return self.client.put(self.url(topic, &["partitions"])?, *partitions).await;
            }
            Verb::Delete(deletion) => return self.delete(deletion, &[]).await,
            Verb::DeletePartitionedTopic(deletion) => {
                return self.delete(deletion, &["partitions"]).await;
            }
            Verb::List { namespace } => self.namespace_url(namespace, &[]),
            Verb::ListPartitionedTopics { namespace } => {
                self.namespace_url(namespace, &["partitioned"])
            }
            Verb::Stats { topic } => self.url(topic, &["stats"]),
            Verb::StatsInternal { topic } => self.url(topic, &["internalStats"]),
            Verb::PartitionedStats { topic } => self.url(topic, &["partitioned-stats"]),
            Verb::PartitionedStatsInternal { topic } => {
                self.url(topic, &["partitioned-internalStats"])
            }
        };
        output::json(&self.client.get(report?).await?)
    }

    async fn delete(&self, deletion: &Deletion, rest: &[&str]) -> Result<()> {
        let mut url = self.url(&deletion.topic, rest)?;
        url.set_query(deletion.force.then_some("force=true"));
        self.client.delete(url).await
    }

    fn namespace_url(&self, name: &NamespaceName, rest: &[&str]) -> Result<Url> {
        self.client.admin(&[&["persistent", name.tenant(), name.name()], rest].concat())
    }

    fn url(&self, name: &PartitionName, rest: &[&str]) -> Result<Url> {
        self.namespace_url(name.topic.namespace(), &[&[&*name.local_name()], rest].concat())
    }
}
