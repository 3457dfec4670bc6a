//! All that is known about tenants, namespaces, topics and schemas, and the catalog that keeps it.

pub(crate) mod catalog;
mod fence;
pub(crate) mod keys;
mod named_locks;
mod namespaces;
pub(crate) mod offload_off;
pub(crate) mod properties;
mod purge;
mod registry;
mod topic_record;

pub(crate) use catalog::{Catalog, Changes, Urgency};
pub(crate) use named_locks::{NameGuard, NamedLocks};
pub use namespaces::Namespaces;
pub(crate) use namespaces::{NamespaceRecord, TenantRecord};
pub use properties::Properties;
pub(crate) use purge::{Purger, Tombstone};
pub(crate) use registry::current_schemas;
pub use registry::{Registry, SchemaRecord};
pub(crate) use topic_record::TopicRecord;
