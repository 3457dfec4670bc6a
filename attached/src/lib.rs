//! Offloads the topics of a real Pulsar cluster.
//!
//! A process keeps nothing of its own. The cluster spreads partitions over all that have joined its
//! Failover subscription, and the tables' logs decide what each has yet to commit.

mod attached;
mod backlog_policies;
mod client_compat;
mod cluster;
mod controls;
mod detach;
mod discovery;
mod error;
mod intake;
mod onlooker;
mod owner;
mod pattern;
mod plugin;
mod search;
mod shared;
mod survey;
#[cfg(test)]
mod tests;
mod topic;
mod topic_folder;

pub use attached::{Attached, History, Status};
pub use client_compat::{Client, Producer, Reader};
pub use detach::detach;
pub use error::{Error, Result};
pub use lakebed_client::{Access, Credentials, OAuth2, Reading, Secret, ServiceUrl, Start};
pub use onlooker::{Onlooker, SeenTopic};
pub use pattern::TopicPattern;
pub use plugin::{Adoption, AdoptionOptions, Freed, LedgerName, Ledgers, OldLedger, Origin};
pub use shared::{Attachment, Settings};
pub use survey::{DryRun, Findings, Survey, dry_run};
pub use topic::{Lag, PartitionStatus, TopicStatus};
