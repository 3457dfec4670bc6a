use std::collections::BTreeMap;
use std::sync::Arc;

use lakebed_platform::Timestamp;
use lakebed_protocol::{Schema, SchemaVersion};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::catalog::{Changes, Urgency, keys};
use crate::shared::Shared;
use crate::{Error, Result};

const MAX_VERSIONS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SchemaRecord {
    pub version: SchemaVersion,
    pub created: Timestamp,
    pub schema: Schema,
}

/// The schemas of one topic, which all its partitions share.
#[derive(Debug)]
pub struct Registry {
    shared: Arc<Shared>,
    life: u64,
    closed: CancellationToken,
    versions: RwLock<BTreeMap<SchemaVersion, Arc<SchemaRecord>>>,
    pub(crate) changing: tokio::sync::Mutex<()>,
}

impl Registry {
    pub(crate) fn load(shared: Arc<Shared>, life: u64, closed: CancellationToken) -> Result<Self> {
        let records = shared.catalog.load::<SchemaRecord>(&keys::schemas(life))?;
        let versions = RwLock::new(
            records.into_iter().map(|record| (record.version, Arc::new(record))).collect(),
        );
        Ok(Self { shared, life, closed, versions, changing: Default::default() })
    }

    /// The schema of a version, or the latest for `None`.
    pub fn get(&self, version: Option<SchemaVersion>) -> Option<Arc<SchemaRecord>> {
        let versions = self.versions.read();
        version.map_or(versions.values().next_back(), |version| versions.get(&version)).cloned()
    }

    /// The version of a schema, which is a new one unless the topic has an equal schema.
    pub async fn register(&self, schema: Schema) -> Result<SchemaVersion> {
        let _one_at_a_time = self.changing.lock().await;
        let known: Vec<_> = self.versions.read().values().cloned().collect();
        if let Some(equal) =
            known.iter().find(|known| lakebed_formatter::is_same_schema(&known.schema, &schema))
        {
            return Ok(equal.version);
        }
        if self.closed.is_cancelled() {
            return Err(Error::Closed);
        }
        if known.len() >= MAX_VERSIONS {
            return Err(Error::NotAllowed(format!(
                "a topic has at most {MAX_VERSIONS} schema versions"
            )));
        }
        let version = SchemaVersion(known.last().map_or(0, |latest| latest.version.0 + 1));
        let record = SchemaRecord { version, created: self.shared.platform.clock.now(), schema };
        self.shared
            .catalog
            .write(Changes::default().put(keys::schema(self.life, version), &record), Urgency::Now)
            .await?;
        self.versions.write().insert(version, Arc::new(record));
        Ok(version)
    }
}
