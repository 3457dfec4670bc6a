//! One interface for all modes, so that most handlers need not know which one runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::FromRef;
use lakebed_platform::Platform;
use lakebed_policies::{Effective, Layout, Policies, Right};
use lakebed_protocol::{
    NamespaceName, PartitionName, Schema, SchemaVersion, TopicName, UNPARTITIONED,
};
use lakebed_reader::Tables;
use lakebed_topics::stats::{Counters, Overview};
use lakebed_topics::{
    ColdTopics, Engine, Error, Forget, ForgetAnswer, ForgetStatus, ReadOnly, Repair, Repaired,
    Result, RetypeStatus,
};

/// What the ports serve: a standalone broker, or a process attached to a cluster.
#[derive(Clone, Debug)]
pub enum Backend {
    Standalone(Arc<Engine>),
    Attached(Arc<ColdTopics>),
}

/// A [`Backend`], or a read-only server. Programs match on that type, so it cannot grow.
#[derive(Clone, Debug)]
pub(crate) enum AnyBackend {
    Standalone(Arc<Engine>),
    Attached(Arc<ColdTopics>),
    ReadOnly(Arc<ReadOnly>),
}

impl From<Backend> for AnyBackend {
    fn from(backend: Backend) -> Self {
        match backend {
            Backend::Standalone(engine) => Self::Standalone(engine),
            Backend::Attached(cold) => Self::Attached(cold),
        }
    }
}

fn read_only() -> Error {
    Error::NotAllowed("this Lakebed is read-only; ask the server that writes the lake".to_owned())
}

pub(crate) struct VersionedSchema {
    pub(crate) version: SchemaVersion,
    pub(crate) schema: Schema,
}

impl AnyBackend {
    /// Gives the standalone broker. It fails in the other modes, which take no messages.
    pub(crate) fn engine(&self) -> Result<&Arc<Engine>> {
        match self {
            Self::Standalone(engine) => Ok(engine),
            Self::Attached(_) => Err(Error::NotAllowed(
                "this Lakebed is attached to a cluster and only replays; produce to the cluster"
                    .to_owned(),
            )),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    pub(crate) fn platform(&self) -> &Platform {
        match self {
            Self::Standalone(engine) => engine.platform(),
            Self::Attached(cold) => cold.attached().platform(),
            Self::ReadOnly(server) => server.platform(),
        }
    }

    pub(crate) fn tables(&self) -> Tables {
        match self {
            Self::Standalone(engine) => engine.tables(),
            Self::Attached(cold) => cold.attached().tables(),
            Self::ReadOnly(server) => server.tables(),
        }
    }

    pub(crate) fn rights(&self, namespace: &NamespaceName, role: &str) -> BTreeSet<Right> {
        match self {
            Self::Standalone(engine) => engine.namespaces().rights(namespace, role),
            Self::Attached(cold) => cold.attached().rights(namespace, role),
            Self::ReadOnly(server) => server.rights(namespace, role),
        }
    }

    /// The namespaces in which a role can have a right.
    pub(crate) fn namespaces(&self) -> Vec<NamespaceName> {
        match self {
            Self::Standalone(engine) => {
                let all = engine.namespaces();
                all.tenants().iter().flat_map(|tenant| all.of_tenant(tenant)).collect()
            }
            Self::Attached(cold) => cold.attached().namespaces(),
            Self::ReadOnly(server) => server.namespaces(),
        }
    }

    /// An attached process knows nothing of tenants.
    pub(crate) fn administers(&self, tenant: &str, role: &str) -> bool {
        match self {
            Self::Standalone(engine) => {
                engine.namespaces().admin_roles(tenant).is_ok_and(|roles| roles.contains(role))
            }
            Self::Attached(_) => false,
            Self::ReadOnly(server) => server.administers(tenant, role),
        }
    }

    pub(crate) async fn overviews(&self) -> BTreeMap<TopicName, Overview> {
        match self {
            Self::Standalone(engine) => engine.overviews().await,
            Self::ReadOnly(server) => server.overviews().await,
            Self::Attached(cold) => cold
                .attached()
                .status()
                .topics
                .into_iter()
                .map(|(name, status)| (name, status.into()))
                .collect(),
        }
    }

    pub(crate) async fn overview(&self, name: &TopicName) -> Option<Overview> {
        match self {
            Self::Standalone(engine) => engine.overview(name).await,
            Self::ReadOnly(server) => server.overviews().await.remove(name),
            Self::Attached(cold) => cold.attached().topic_status(name).ok().map(Into::into),
        }
    }

    pub(crate) async fn counters(&self) -> BTreeMap<TopicName, Counters> {
        match self {
            Self::Standalone(engine) => engine.counters(),
            Self::ReadOnly(_) => BTreeMap::new(),
            Self::Attached(_) => self
                .overviews()
                .await
                .into_iter()
                .map(|(name, topic)| (name, topic.counters))
                .collect(),
        }
    }

    /// Tells what keeps the whole process from its work, if anything does.
    pub(crate) fn problem(&self) -> Option<String> {
        match self {
            Self::Standalone(engine) => {
                engine.check_writable().err().map(|error| error.to_string())
            }
            Self::Attached(cold) => cold.attached().last_error(),
            Self::ReadOnly(server) => server.last_error(),
        }
    }

    /// Returns once a topic is open, if it is the standalone broker's and can be.
    pub(crate) async fn open_topic(&self, topic: &TopicName) -> Result<()> {
        match self {
            Self::Standalone(engine) => engine.open_topic(topic).await,
            Self::Attached(_) | Self::ReadOnly(_) => Ok(()),
        }
    }

    /// Gives all of a topic's schemas, the oldest first.
    pub(crate) async fn schemas(&self, topic: &TopicName) -> Result<Vec<VersionedSchema>> {
        self.open_topic(topic).await?;
        let all = match self {
            Self::Standalone(engine) => {
                let records = engine.registry(topic)?.all();
                records.iter().map(|record| (record.version, record.schema.clone())).collect()
            }
            Self::Attached(cold) => cold.attached().history(topic).await?.schemas().await?,
            Self::ReadOnly(server) => server.schemas(topic).await?,
        };
        Ok(all.into_iter().map(|(version, schema)| VersionedSchema { version, schema }).collect())
    }

    /// The count is 0 if `name` is a partition, or a topic without partitions.
    pub(crate) async fn partition_count(&self, name: &PartitionName) -> Result<u32> {
        self.open_topic(&name.topic).await?;
        match self {
            Self::Standalone(engine) if name.index == UNPARTITIONED => {
                Ok(engine.topic(&name.topic)?.partition_count())
            }
            Self::Standalone(engine) => engine.topic(&name.topic)?.partition(name.index).map(|_| 0),
            Self::Attached(cold) => cold.partition_count(name).await,
            Self::ReadOnly(server) => server.partition_count(name).await,
        }
    }

    pub(crate) async fn partitions_in(
        &self,
        namespace: &NamespaceName,
    ) -> Result<Vec<PartitionName>> {
        Ok(match self {
            Self::Standalone(engine) => engine.partitions_in(namespace)?,
            Self::ReadOnly(server) => server.partitions_in(namespace).await?,
            Self::Attached(cold) => {
                let topics = cold.attached().status().topics;
                let own = topics.iter().filter(|(name, _)| name.namespace() == namespace);
                own.flat_map(|(name, status)| {
                    status.partitions.keys().map(|index| name.partition(*index))
                })
                .collect()
            }
        })
    }

    /// Finds the schema of a version, or the latest schema for `None`.
    pub(crate) async fn schema(
        &self,
        topic: &TopicName,
        version: Option<SchemaVersion>,
    ) -> Result<Option<VersionedSchema>> {
        self.open_topic(topic).await?;
        Ok(match self {
            Self::Standalone(engine) => engine.registry(topic)?.get(version).map(|record| {
                VersionedSchema { version: record.version, schema: record.schema.clone() }
            }),
            Self::Attached(_) | Self::ReadOnly(_) => {
                let mut all = self.schemas(topic).await?.into_iter();
                all.rfind(|one| version.is_none_or(|version| version == one.version))
            }
        })
    }

    /// Gives the policies that a namespace, or a topic in it, has set itself and not inherited.
    pub(crate) async fn own_policies(
        &self,
        namespace: &NamespaceName,
        topic: Option<&TopicName>,
    ) -> Result<Policies> {
        match (self, topic) {
            (Self::Standalone(engine), None) => engine.namespaces().policies(namespace),
            (Self::Standalone(engine), Some(topic)) => Ok(engine.topic(topic)?.own_policies()),
            (Self::Attached(cold), _) => Ok(cold.attached().own_policies(namespace, topic).await?),
            (Self::ReadOnly(server), _) => server.own_policies(namespace, topic).await,
        }
    }

    pub(crate) fn effective(&self, namespace: &NamespaceName, own: &Policies) -> Effective {
        match self {
            Self::Standalone(engine) => engine.namespaces().effective(namespace, own),
            Self::Attached(cold) => cold.attached().effective(namespace, own),
            Self::ReadOnly(server) => server.effective(namespace, own),
        }
    }

    pub(crate) async fn change_policies(
        &self,
        namespace: &NamespaceName,
        topic: Option<&TopicName>,
        change: impl Fn(&mut Policies),
    ) -> Result<()> {
        match (self, topic) {
            (Self::Standalone(engine), None) => engine.change_policies(namespace, change).await,
            (Self::Standalone(engine), Some(topic)) => {
                engine.topic(topic)?.change_policies(change).await
            }
            (Self::Attached(cold), _) => {
                Ok(cold.attached().change_policies(namespace, topic, change).await?)
            }
            (Self::ReadOnly(_), _) => Err(read_only()),
        }
    }

    /// Gives the layout of a topic's table, or `None` while it has no table.
    pub(crate) fn layout(&self, topic: &TopicName) -> Option<Layout> {
        match self {
            Self::Standalone(engine) => engine.topic(topic).ok()?.layout(),
            Self::Attached(cold) => cold.attached().layout(topic),
            Self::ReadOnly(server) => server.layout(topic),
        }
    }

    pub(crate) async fn pause_offload(&self, topic: &TopicName) -> Result<()> {
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.pause_offload().await,
            Self::Attached(cold) => Ok(cold.attached().pause_offload(topic).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    pub(crate) async fn repair(&self, topic: &TopicName, repair: Repair) -> Result<Repaired> {
        match self {
            Self::Standalone(engine) => engine.repair(topic, repair).await,
            Self::Attached(cold) => Ok(cold.attached().repair(topic, repair).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    pub(crate) async fn retype(&self, topic: &TopicName) -> Result<RetypeStatus> {
        self.open_topic(topic).await?;
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.retype().await,
            Self::Attached(cold) => Ok(cold.attached().retype(topic).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    pub(crate) async fn retype_status(&self, topic: &TopicName) -> Result<RetypeStatus> {
        self.open_topic(topic).await?;
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.retype_status().await,
            Self::Attached(cold) => Ok(cold.attached().retype_status(topic).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    pub(crate) async fn forget(&self, topic: &TopicName, forget: Forget) -> Result<ForgetAnswer> {
        self.open_topic(topic).await?;
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.forget(forget).await,
            Self::Attached(cold) => Ok(cold.attached().forget(topic, forget).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    pub(crate) async fn forget_status(&self, topic: &TopicName) -> Result<ForgetStatus> {
        self.open_topic(topic).await?;
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.forget_status().await,
            Self::Attached(cold) => Ok(cold.attached().forget_status(topic).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }

    /// A read-only server serves what others have published.
    pub(crate) async fn publish_iceberg(&self, topic: &TopicName) -> Result<()> {
        self.open_topic(topic).await?;
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.publish_iceberg().await,
            Self::Attached(cold) => Ok(cold.attached().publish_iceberg(topic).await?),
            Self::ReadOnly(_) => Ok(()),
        }
    }

    pub(crate) async fn resume_offload(&self, topic: &TopicName, in_new_table: bool) -> Result<()> {
        match self {
            Self::Standalone(engine) => engine.topic(topic)?.resume_offload(in_new_table).await,
            Self::Attached(cold) => Ok(cold.attached().resume_offload(topic, in_new_table).await?),
            Self::ReadOnly(_) => Err(read_only()),
        }
    }
}

/// This lets a handler that takes an `AnyBackend` stand among the routes whose state is an `Engine`.
impl FromRef<Arc<Engine>> for AnyBackend {
    fn from_ref(engine: &Arc<Engine>) -> Self {
        Self::Standalone(engine.clone())
    }
}

impl FromRef<Arc<Engine>> for Backend {
    fn from_ref(engine: &Arc<Engine>) -> Self {
        Self::Standalone(engine.clone())
    }
}
