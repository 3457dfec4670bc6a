use std::sync::Arc;

use lakebed_platform::Platform;
use lakebed_protocol::{Malformed, PartitionName, Schema, SchemaVersion, UNPARTITIONED};

use super::credentials::Authenticator;
use super::{Access, Brokers, tls};
use crate::Result;

const MAX_PARTITIONS: u32 = 100_000;

/// Sends and reads whole entries, at a Pulsar cluster or a Lakebed.
#[derive(Clone, Debug)]
pub struct Client(pub(super) Arc<Brokers>);

impl Client {
    /// It connects when it must, and trusts the system's authorities too.
    pub fn new(platform: &Platform, access: &Access) -> Result<Self> {
        let authenticator = Arc::new(Authenticator::new(platform, access)?);
        Ok(Self(Arc::new(Brokers::new(access, tls::for_any_server(access)?, authenticator))))
    }

    pub async fn max_message_bytes(&self) -> Result<usize> {
        self.0.max_message_bytes().await
    }

    /// A partition stands for itself, as does a topic that has none.
    pub async fn partitions(
        &self,
        name: &PartitionName,
        may_create: bool,
    ) -> Result<Vec<PartitionName>> {
        if name.index != UNPARTITIONED {
            return Ok(vec![name.clone()]);
        }
        match self.0.partition_count(name, may_create).await? {
            0 => Ok(vec![name.clone()]),
            count @ ..=MAX_PARTITIONS => {
                Ok((0..count as i32).map(|index| name.topic.partition(index)).collect())
            }
            count => Err(Malformed::new(format_args!("{name} has {count} partitions")).into()),
        }
    }

    /// No version means the latest.
    pub async fn schema(
        &self,
        topic: &PartitionName,
        version: Option<SchemaVersion>,
    ) -> Result<Option<Schema>> {
        self.0.schema(topic, version).await
    }
}
