//! A topic's state in one word, and what an operator is to do about it.

use lakebed_protocol::{TopicName, shell_word};
use lakebed_topics::stats::Overview;
use serde::{Deserialize, Serialize};

/// The alert `LakebedOffloadLags` has the same limit.
const BEHIND_AFTER_SECONDS: u64 = 600;

/// The worst comes first, and a topic has the first that is true of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum TopicState {
    Halted,
    Problem,
    Paused,
    Behind,
    Off,
    Offloading,
    KeptWarm,
    InLake,
    Empty,
}

impl TopicState {
    pub(super) fn of(topic: &Overview) -> Self {
        match () {
            () if topic.halted => Self::Halted,
            () if !topic.problems.is_empty() => Self::Problem,
            () if topic.paused => Self::Paused,
            () if is_behind(topic) => Self::Behind,
            () if topic.offload_off.is_some() => Self::Off,
            () if topic.lag_bytes > Some(0) => Self::Offloading,
            () if topic.waiting_bytes > Some(0) => Self::KeptWarm,
            () if topic.table.version.is_some() => Self::InLake,
            () => Self::Empty,
        }
    }

    pub(super) fn needs_attention(self) -> bool {
        self <= Self::Off
    }
}

fn is_behind(topic: &Overview) -> bool {
    topic.lag_seconds > Some(BEHIND_AFTER_SECONDS)
}

/// All that is wrong with a topic. A command stands between backticks.
pub(super) fn causes(name: &TopicName, topic: &Overview) -> Vec<String> {
    let mut causes = topic.problems.clone();
    if topic.paused {
        causes.push(format!(
            "An operator has paused offload, so nothing reaches the table. To go on, run \
             `lakebed topics resume-offload {}`",
            shell_word(name)
        ));
    } else if causes.is_empty() && is_behind(topic) {
        causes.push(format!(
            "Messages have waited for their commit for over {} minutes: more arrives than the cores \
             convert, or the store is slow. To see each partition, run `lakebed topics offload-status {}`",
            BEHIND_AFTER_SECONDS / 60,
            shell_word(name)
        ));
    }
    causes.extend(topic.offload_off.clone());
    causes
}
