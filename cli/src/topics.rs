use clap::ArgMatches;
use lakebed_protocol::{NamespaceName, PartitionName, TopicName};
use url::Url;

use crate::admin_client::{AdminClient, Api};
use crate::{
    Result, adopt, ddl, forget, messaging, offload, output, policies, repair, retype, subscriptions,
};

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
    List {
        #[arg(default_value = "public/default")]
        namespace: NamespaceName,
    },
    /// List a namespace's partitioned topics
    ListPartitionedTopics {
        #[arg(default_value = "public/default")]
        namespace: NamespaceName,
    },
    /// Make a topic without partitions
    Create { topic: PartitionName },
    /// Make a topic with partitions
    CreatePartitionedTopic {
        topic: PartitionName,
        /// How many partitions it has
        #[arg(long, short)]
        partitions: u32,
    },
    /// Give a partitioned topic more partitions
    UpdatePartitionedTopic {
        topic: PartitionName,
        /// How many it is to have
        #[arg(long, short)]
        partitions: u32,
    },
    /// Print how many partitions a topic has
    GetPartitionedTopicMetadata { topic: PartitionName },
    /// Have a topic's clients connect again
    Unload { topic: PartitionName },
    /// Delete a topic and its warm data. Its table stays, unless its data is managed by Pulsar
    Delete(Deletion),
    /// Delete a partitioned topic and its warm data. Its table stays, unless its data is managed by Pulsar
    DeletePartitionedTopic(Deletion),
    /// Print a topic's traffic, sizes, producers and subscriptions
    Stats { topic: PartitionName },
    /// Print a topic's ledgers, and which tier holds each
    StatsInternal { topic: PartitionName },
    /// Print the stats of all partitions
    PartitionedStats { topic: PartitionName },
    /// Print the ledgers of all partitions
    PartitionedStatsInternal { topic: PartitionName },
    #[command(flatten)]
    Subscription(subscriptions::Verb),
    #[command(flatten)]
    Offload(offload::Verb),
    /// Read all of a topic, and mend what is damaged from the best copies that are left
    Repair(repair::Repair),
    #[command(flatten)]
    Retype(retype::Verb),
    #[command(flatten)]
    Forget(forget::Verb),
    /// Take over the ledgers that another offloader has stored, and print its objects that are no longer needed
    Adopt(adopt::Adopt),
    /// Print the last commits of a topic's table, newest first and one JSON object a line
    History {
        topic: PartitionName,
        /// How many to print
        #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 100)]
        limit: usize,
    },
    /// Print the statements that register a topic's table, with a view of its records alone
    Ddl(ddl::Ddl),
    #[command(flatten)]
    Policy(policies::Verb<TopicName>),
    #[command(flatten)]
    Messaging(messaging::Verb<TopicName>),
}

#[derive(clap::Args)]
struct Deletion {
    topic: PartitionName,
    /// Go on although it has clients, its offload is paused, or the lake fails
    #[arg(long, short)]
    force: bool,
}

impl Topics {
    pub(crate) fn prefer_flags(&mut self, matches: &ArgMatches) {
        if let (Verb::Ddl(ddl), Some((_, matches))) = (&mut self.verb, matches.subcommand()) {
            ddl.prefer_flags(matches);
        }
    }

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
            Verb::UpdatePartitionedTopic { topic, partitions } => {
                return self.client.post(self.url(topic, &["partitions"])?, *partitions).await;
            }
            Verb::Unload { topic } => {
                return self.client.put(self.url(topic, &["unload"])?, ()).await;
            }
            Verb::Subscription(verb) => return verb.run(&self.client).await,
            Verb::Messaging(verb) => return verb.run(&self.client).await,
            Verb::Offload(verb) => return verb.run(&self.client).await,
            Verb::Repair(repair) => return repair.run(&self.client).await,
            Verb::Retype(verb) => return verb.run(&self.client).await,
            Verb::Forget(verb) => return verb.run(&self.client).await,
            Verb::Adopt(adopt) => return adopt.run(&self.client).await,
            Verb::Policy(verb) => return verb.run(&self.client).await,
            Verb::History { topic, limit } => return self.history(topic, *limit).await,
            Verb::Ddl(ddl) => return ddl.run(&self.client).await,
            Verb::List { namespace } => self.namespace_url(namespace, &[]),
            Verb::ListPartitionedTopics { namespace } => {
                self.namespace_url(namespace, &["partitioned"])
            }
            Verb::GetPartitionedTopicMetadata { topic } => self.url(topic, &["partitions"]),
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
        self.client.delete_forcing(self.url(&deletion.topic, rest)?, deletion.force).await
    }

    async fn history(&self, topic: &PartitionName, limit: usize) -> Result<()> {
        let mut url = self.client.topic_url(Api::Lakebed, topic, &["history"])?;
        url.set_query(Some(&format!("limit={limit}")));
        self.client.get(url).await?.as_array().into_iter().flatten().try_for_each(output::line)
    }

    fn namespace_url(&self, name: &NamespaceName, rest: &[&str]) -> Result<Url> {
        self.client.url(Api::Pulsar, &[&["persistent", name.tenant(), name.name()], rest].concat())
    }

    fn url(&self, name: &PartitionName, rest: &[&str]) -> Result<Url> {
        self.client.topic_url(Api::Pulsar, name, rest)
    }
}
