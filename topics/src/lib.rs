//! Topics across both tiers. The [`Engine`] puts the bookie, the offloader and the reader together,
//! and knows nothing of sockets, so a test can run all of it on a simulated machine.

mod catalog;
mod engine;
mod error;
mod namespaces;
mod ownership;
mod partition;
mod producer;
mod registry;
mod shared;
pub mod stats;
mod subscription;
#[cfg(test)]
mod tests;
mod tiering;
mod topic;

pub use engine::{Creation, Engine};
pub use error::{Error, Result};
pub use namespaces::Namespaces;
pub use partition::{LastMessage, Partition};
pub use producer::{Producer, Receipt};
pub use registry::{Registry, SchemaRecord};
pub use shared::Settings;
pub use subscription::{Acknowledgement, Consumer, Delivery, SeekTarget, Subscribe};
pub use topic::Topic;
