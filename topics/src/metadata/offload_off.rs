//! What an operator is told where no threshold is in force. It is no fault, and so would look healthy.

use lakebed_policies::{Effective, Policies};
use lakebed_protocol::{NamespaceName, TopicName, shell_word};

use super::Namespaces;

pub(super) fn as_they_arrive() -> Policies {
    Policies { offload_threshold_bytes: Some(0), ..Policies::default() }
}

/// `group` is the command that sets the policies of such a level.
fn warning(group: &str, level: impl std::fmt::Display) -> String {
    format!(
        "Offload is off for {level}, so its new messages stay on this server's disk. To switch it \
         on, run `lakebed {group} set-offload-threshold {} --size 0`",
        shell_word(&level)
    )
}

impl Namespaces {
    /// Says so if offload is off for the topics of a namespace that have no threshold of their own.
    pub fn offload_off(&self, name: &NamespaceName) -> Option<String> {
        let is_on = self.effective(name, &Policies::default()).threshold.is_on();
        (!is_on).then(|| warning("namespaces", name))
    }

    /// Says so if offload is off for a topic that has set `own`. The command is for the level that decides.
    pub(crate) fn offload_off_for(&self, topic: &TopicName, own: &Policies) -> Option<String> {
        let is_on = self.effective(topic.namespace(), own).threshold.is_on();
        let of_namespace = || (!is_on).then(|| warning("namespaces", topic.namespace()));
        switched_off_by(topic, own).or_else(of_namespace)
    }
}

/// Says so if a topic's own policies switch its offload off, whatever its namespace has.
pub(crate) fn switched_off_by(topic: &TopicName, own: &Policies) -> Option<String> {
    let can_be_on = Effective::resolve(&[own, &as_they_arrive()]).threshold.is_on();
    (!can_be_on).then(|| warning("topics", topic))
}

/// Logs a warning unless it held before too.
pub(crate) fn log_if_new(before: Option<String>, now: Option<String>) {
    if let (None, Some(warning)) = (before, now) {
        tracing::warn!("{warning}");
    }
}
