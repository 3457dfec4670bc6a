//! The errors of this crate, and of all crates that use it, sorted by the caller's next move.

use std::fmt::Display;

use lakebed_protocol::shell_word;

pub(crate) const REMOUNT_ADVICE: &str = "Mount the lake there again, and all goes on by itself";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Change the request or the setting, since the same one would fail again.
    Invalid,
    /// Try again after a wait. A write may or may not have happened.
    Transient,
    /// Read another copy if there is one, and else report the damage. It is never a deletion.
    Damaged,
    /// Wait until an operator ends the topic's pause.
    Paused,
    /// Show the cause and its cure. The topic's offload stands still until the cure is applied.
    Halt(Cure),
    /// Write nothing more, since another server has taken over the lake.
    Fenced,
    /// Connect again, since the topic or the server is closing.
    Closed,
}

/// What ends a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cure {
    /// An operator undoes what was done to the table, or has the topic go on in a new one.
    UndoOrNewTable,
    /// An operator runs a repair, which takes each message from the best copy that is left.
    Repair,
    /// An operator says whether to keep or to undo what another engine has changed in the rows.
    ChooseChanges,
    /// An operator puts back what the table has lost, of which Lakebed has no other copy.
    PutBack,
    /// Lakebed tries again by itself. The cause is a bug, and no operator can remove it.
    Retry,
    /// An operator brings the lake back to its folder. Lakebed then goes on by itself.
    Remount,
}

impl ErrorKind {
    /// The cure, if this is a halt.
    pub fn cure(self) -> Option<Cure> {
        match self {
            Self::Halt(cure) => Some(cure),
            _ => None,
        }
    }
}

impl Cure {
    /// The sentence that tells an operator what to do.
    pub fn advice(self, topic: impl Display) -> String {
        let topic = shell_word(topic);
        let resume = format!("`lakebed topics resume-offload {topic}`");
        match self {
            Self::UndoOrNewTable => {
                format!("Undo that and run {resume}, or add --new-table to go on in another")
            }
            Self::Repair => format!("Run `lakebed topics repair {topic}`"),
            Self::ChooseChanges => format!(
                "To write the messages again, run `lakebed topics repair {topic} --undo-changes`. To keep \
                 the changed rows and have consumers skip them, run `lakebed topics repair {topic} --keep-changes`"
            ),
            Self::PutBack => format!("Put the table's lost files back, and run {resume}"),
            Self::Retry => {
                format!("This is a bug. It is tried again after a wait, or at once with {resume}")
            }
            Self::Remount => REMOUNT_ADVICE.to_owned(),
        }
    }
}
